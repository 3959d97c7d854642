import pytest

from harness import SET, SET_FIXED, fixed, write

INIT = 'import torch\ntorch.cuda.set_device(0)\ntorch.distributed.init_process_group("nccl")\n'


@pytest.mark.parametrize("unit", ["\t", "  ", "    "])
def test_new_code_takes_the_indentation_and_quotes(tmp_path, unit):
    result = fixed(tmp_path, f"import torch\ndef f():\n{unit}return torch.load('a')\n")
    assert f"\n{unit}if __version__ < '2.6':" in result
    assert result.endswith(f"():\n{unit * 2}return torch.load('a')\n")


def test_block_keeps_its_own_indentation_in_a_mixed_file(tmp_path):
    result = fixed(tmp_path, "import torch\nif a:\n\tb\ndef f():\n  return torch.load(p)\n")
    assert result.endswith("():\n    return torch.load(p)\n")


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        ({}, 3),
        ({"pyproject.toml": "[tool.black]\nline-length = 79\n"}, 5),
        ({"ruff.toml": "line-length = 79\n"}, 5),
        ({"setup.cfg": "[flake8]\nmax-line-length = 79\n"}, 5),
        (
            {
                "pyproject.toml": "[tool.torchfix]\nline-length = 99\n",
                "ruff.toml": "line-length = 79",
            },
            3,
        ),
    ],
)
def test_line_length(tmp_path, files, lines):
    source = INIT.replace("(0)", "(10)")  # The fixed call is 80 wide.
    assert fixed(write(tmp_path, files), source).count("\n") == lines


def test_a_chain_that_gets_too_long_is_broken(tmp_path):
    source = "import torch\n\ngrid = torch.stack(torch.meshgrid(rows, columns)).flatten(1)\n"
    settings = {"pyproject.toml": "[tool.torchfix]\nline-length = 64\n"}
    expected = source.replace("columns)", 'columns, indexing="ij")\n').replace("k(", "k(\n    ")
    assert fixed(write(tmp_path, settings), source) == expected


@pytest.mark.parametrize(
    "oddity",
    [
        "try: pass\nexcept E :\n    pass\n",
        "\fx = 1\n",
        "x = 1  \r\ny = 2\n",
        "x = 1 + \\\n  2\n# the end \\\n",
    ],
)
def test_bytes_that_libcst_would_change_are_kept(tmp_path, oddity):
    assert fixed(tmp_path, SET + oddity) == SET_FIXED + oddity
