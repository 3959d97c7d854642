"""The rules' options, and what they take from the project."""

import pytest

from harness import LOAD, fixed, torchfix, write

NESTED = "import torch as t\nx = t.nested.nested_tensor([])\n"
LOOKALIKE = "import torch\n# torch.nested.nested_tensor()\nclass NestedTensor: ...\n"


@pytest.mark.parametrize(
    ("choice", "neighbour", "wrapped"),
    [
        ("always", LOOKALIKE, True),
        ("auto", LOOKALIKE, False),
        ("auto", NESTED, True),
        ("never", NESTED, False),
    ],
)
def test_nested_tensors(tmp_path, choice, neighbour, wrapped):
    write(tmp_path, {"a.py": LOAD, "pkg/b.py": neighbour})
    result = torchfix(tmp_path, "a.py", "--diff", "--wrap-loads", choice)
    assert ("safe_globals" in result.out) == wrapped


def test_our_fix_is_no_sign_of_nested_tensors_and_its_imports_are_reused(tmp_path):
    again = fixed(tmp_path, LOAD) + "\nother = torch.load('b.pt')\n"
    assert fixed(tmp_path, again, "--wrap-loads", "auto") == again
    twice = fixed(tmp_path, again)
    assert (twice.count("import _DimRange"), twice.count("\nwith ")) == (1, 2)


@pytest.mark.parametrize(
    ("body", "widened"),
    [
        ("x.sort()", True),
        ("model(torch.stack(x))", True),
        ("x.abs().sort()", False),
        ("torch.randn(3).sort()", False),
        ("connect(x)", False),
    ],
)
def test_complex_tensors_always(tmp_path, body, widened):
    source = f"import torch\ndef f(x):\n  try: {body}\n  except RuntimeError: pass\n"
    assert fixed(tmp_path, source) == source
    assert ("TypeError" in fixed(tmp_path, source, "--complex-tensors", "always")) == widened


def test_complex_value_survives_many_conditional_updates(tmp_path):
    source = "import torch\nz = torch.fft.fft(x)\n" + "if c: z = z + z\n" * 300
    assert "TypeError" in fixed(tmp_path, source + "try: z.sort()\nexcept RuntimeError: pass\n")


def test_importer_counts_alone_and_among_many(tmp_path):
    setup = 'import torch\ntorch.distributed.init_process_group("nccl")\n'
    write(tmp_path, {f"src/pkg/m{n}.py": setup for n in range(6)} | {"src/pkg/__init__.py": ""})
    write(
        tmp_path,
        {"run/main.py": "import torch\nfrom pkg import (\n  m5,\n)\ntorch.cuda.set_device(1)\n"},
    )
    (line,) = [line for line in torchfix(tmp_path).out.splitlines() if "Not fixed" in line]
    assert "chosen in run/main.py:5" in line
    assert torchfix(tmp_path, "src/pkg/m5.py").out.startswith(line)
