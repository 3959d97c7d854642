import pytest

from harness import SET, SET_FIXED, fixed, write

INIT = 'import torch\ntorch.cuda.set_device(0)\ntorch.distributed.init_process_group("nccl")\n'


@pytest.mark.parametrize("unit", ["\t", "  ", "    "])
def test_new_code_takes_the_indentation_and_quotes(tmp_path, unit):
    result = fixed(tmp_path, f"import torch\ndef f():\n{unit}return torch.load('a')\n")
    assert f"\n{unit * 2}[\n{unit * 3}(_DimRange, 'torch." in result
    assert result.endswith(f"\n{unit}):\n{unit * 2}return torch.load('a')\n")


def test_block_keeps_its_own_indentation_in_a_mixed_file(tmp_path):
    result = fixed(tmp_path, "import torch\nif a:\n\tb\ndef f():\n  return torch.load(p)\n")
    assert result.endswith("\n  ):\n    return torch.load(p)\n")


@pytest.mark.parametrize(
    ("files", "lines"),
    [
        ({}, 3),
        ({"pyproject.toml": "[tool.black]\nline-length = 79\n"}, 5),
        ({"ruff.toml": "line-length = 79\n"}, 5),
        ({".pre-commit-config.yaml": '- id: ruff-format\n  args: [--line-length, "79"]\n'}, 5),
        ({".pre-commit-config.yaml": "- id: black\n  args:\n    - -l\n    - '79'\n"}, 5),
        ({".pre-commit-config.yaml": "- id: black\n- id: isort\n  args: [--line-length=79]\n"}, 3),
        ({"setup.cfg": "[yapf]\nbased_on_style = pep8\n", "ruff.toml": "line-length = 80"}, 5),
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


ALIGNED = "f(a,\n  b)\n"
HANGING = "f(\n    a, b)\n"
BLACK = f"y = f(\n    {'a' * 42}, {'b' * 40}\n)\n"  # It would fit in 100 columns.
LONG = "a" * 50


@pytest.mark.parametrize(
    ("other", "before", "after"),
    [
        (
            "",
            "torch.ger(a,\n          f(b,\n            c), g(\n                d))",
            "torch.outer(a,\n            f(b,\n              c), g(\n                  d))",
        ),
        (
            "",
            "if torch.qr(a,  # one\n            # two\n"
            "            out=b,\n            ):\n    pass",
            "if torch.linalg.qr(a,  # one\n                   # two\n"
            "                   out=b,\n                   ):\n    pass",
        ),
        (
            ALIGNED,
            f"{'y' * 14} = torch.meshgrid({LONG}, b)",
            f'{"y" * 14} = torch.meshgrid({LONG}, b,\n{" " * 32}indexing="ij")',
        ),
        (
            ALIGNED,
            f"{'y' * 18} = torch.qr({LONG}aaaaaaa,\n{' ' * 30}out=b)",
            f"{'y' * 18} = torch.linalg.qr(\n    {LONG}aaaaaaa,\n    out=b)",
        ),
        (
            HANGING,
            f"torch.meshgrid(\n    {LONG}, {'b' * 30})",
            f'torch.meshgrid(\n    {LONG}, {"b" * 30},\n    indexing="ij")',
        ),
        (
            HANGING,
            f"torch.meshgrid(\n    {LONG} if b else {LONG},\n    {LONG}, {'b' * 30})",
            f"torch.meshgrid(\n    {LONG} if b else {LONG},\n"
            f'    {LONG}, {"b" * 30}, indexing="ij")',
        ),
        (ALIGNED, "torch.qr(\n    a, True\n)", "torch.linalg.qr(\n    a\n)"),
        (
            BLACK,
            f"{'y' * 21} = torch.qr(\n    {'a' * 45}, some=True\n)",
            f"{'y' * 21} = torch.linalg.qr({'a' * 45})",
        ),
        (ALIGNED, f"{'y' * 20} = torch.qr({LONG})  # type: ignore", None),
    ],
)
def test_an_edited_statement_is_laid_out_as_the_file_is(tmp_path, other, before, after):
    after = after or before.replace("qr", "linalg.qr")
    source = f"import torch\n\n{other}{{}}\n"
    result = fixed(tmp_path, source.format(before), "--line-length=88", "--select=ALL")
    assert result == source.format(after)


def test_black_keeps_its_own_line_length_where_a_linter_allows_more(tmp_path):
    source = f"import torch\n\n{BLACK}{'y' * 22} = torch.qr({LONG})\n"
    result = fixed(write(tmp_path, {".flake8": "[flake8]\nmax-line-length = 100\n"}), source)
    assert result.endswith(f"torch.linalg.qr(\n    {LONG}\n)\n")
