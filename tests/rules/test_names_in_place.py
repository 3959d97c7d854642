"""A rewritten name works where it stands, whichever rule wrote it."""

import pytest

from harness import contents, fixed, torchfix, write

AUTOCAST = "from torch.cuda.amp import autocast\n"
BLOCK = "with autocast():\n        pass\n"
NEW_BLOCK = 'with torch.amp.autocast("cuda", dtype=torch.float16):\n        pass\n'
SCALER = "import torch\n\nscaler = torch.cuda.amp.GradScaler(enabled=False)\n"
TESTS = [
    "assert type(scaler) is torch.cuda.amp.GradScaler\n",
    "assert scaler.__class__ == torch.cuda.amp.GradScaler\n",
    "assert type(scaler) in [int, torch.cuda.amp.GradScaler]\n",
    "assert isinstance(scaler, torch.cuda.amp.GradScaler)\n",
    "KINDS = (torch.cuda.amp.GradScaler,)\nassert isinstance(scaler, KINDS)\n",
    "match scaler:\n    case torch.cuda.amp.GradScaler():\n        pass\n",
]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if debug:\n        import torch\n    ", ""),
        ("", "    import torch\n\n    torch.ones(1)\n"),
    ],
)
def test_a_local_torch_is_imported_before_its_use(tmp_path, before, after):
    text = fixed(tmp_path, f"{AUTOCAST}\n\ndef step(debug):\n    {before}{BLOCK}{after}")
    assert f"    import torch\n\n    {NEW_BLOCK}" in text
    assert text.count("\n    import torch\n") == 1


def test_an_import_in_another_function_is_not_relied_on(tmp_path):
    late = "def late():\n    global torch\n    import torch\n"
    text = fixed(tmp_path, f"{AUTOCAST}\n\n{late}\n\ndef step():\n    {BLOCK}")
    assert text.startswith("import torch\n")


def test_an_import_further_down_moves_up(tmp_path):
    text = fixed(tmp_path, f"{AUTOCAST}\n\ndef step():\n    {BLOCK}\n\nstep()\nimport torch\n")
    assert text == f"import torch\n\n\ndef step():\n    {NEW_BLOCK}\n\nstep()\n"


def test_two_anchors_share_one_import(tmp_path):
    source = f"{AUTOCAST}from torch.cuda.amp import GradScaler\n\nGradScaler()\nif x:\n    {BLOCK}"
    assert fixed(tmp_path, source) == (
        f'import torch\n\ntorch.amp.GradScaler("cuda")\nif x:\n    {NEW_BLOCK}'
    )


def test_a_moved_import_does_not_repeat_one(tmp_path):
    new = "from torch.utils.data import default_collate\n"
    old = new.replace("data ", "data._utils.collate ")
    assert fixed(tmp_path, f"{new}{old}default_collate([])\n", "--select", "TOR105") == (
        f"{new}default_collate([])\n"
    )


def test_the_authors_own_repeated_import_stays(tmp_path):
    source = "import torch\nimport torch\n\ntorch.cuda.amp.GradScaler()\n"
    assert fixed(tmp_path, source).count("import torch\n") == 2


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ('"""\n    >>> bool(autocast)\n    True\n    """', True),
        ('"""\n    >>> if True:\n    ...     autocast\n    """', True),
        ("# type: () -> autocast", True),
        ('"""\n    >>> from torch import autocast\n    >>> autocast\n    """', False),
        ('"""Runs under autocast."""', False),
    ],
)
def test_an_import_that_only_text_uses(tmp_path, text, is_kept):
    result = fixed(tmp_path, f"{AUTOCAST}\n\ndef f():\n    {text}\n    {BLOCK}")
    assert (AUTOCAST in result, NEW_BLOCK in result) == (is_kept, True)


@pytest.mark.parametrize("test", TESTS)
def test_a_class_and_its_test_change_together_or_not_at_all(tmp_path, test):
    assert fixed(tmp_path, SCALER + test) == SCALER + test
    assert "cuda.amp" not in fixed(tmp_path, SCALER + test, "--unsafe-fixes")
    kept = SCALER + test.replace("\n", "  # noqa\n")
    assert fixed(tmp_path, kept, "--unsafe-fixes") == kept


@pytest.mark.parametrize("test", TESTS)
def test_a_test_in_another_file(tmp_path, test):
    old = contents(write(tmp_path, {"a.py": SCALER, "b.py": f"import torch\n\n{test}"}))
    torchfix(tmp_path, "--fix")
    assert "the fix in `b.py`" in torchfix(tmp_path, "--fix", "--unsafe-fixes", "a.py").out
    assert contents(tmp_path) == old
    assert torchfix(tmp_path, "--fix", "--unsafe-fixes").status == 0


@pytest.mark.parametrize("table", ["HOOKS = {CLASS: save}", "HOOKS[CLASS] = save"])
def test_a_class_that_keys_a_table_stays(tmp_path, table):
    table = table.replace("CLASS", "torch.cuda.amp.grad_scaler.GradScaler")
    old = contents(write(tmp_path, {"a.py": SCALER, "b.py": f"import torch\n\n{table}\n"}))
    result = torchfix(tmp_path, "--fix", "--unsafe-fixes")
    assert (contents(tmp_path), "b.py relies on the old class" in result.out) == (old, True)


CARELESS = '''"""Writes names without asking."""
from torchfix.api import Fix, Replace, Report, Rule

def check(module, context):
    for use in module.uses("old"):
        yield Report(use, "old", Fix([Replace(use, "next(torch.ones(1))")]))

rule = Rule("MY001", "old", __doc__, (), check)
'''


@pytest.mark.parametrize(
    ("source", "refused"),
    [
        ("import torch\nold\n", None),
        ("def f():\n    import torch\n    old\n", None),
        ("old\n", "torch"),
        ("if TYPE_CHECKING:\n    import torch\nold\n", "torch"),
        ("import torch\ndef f(torch):\n    old\n", "torch"),
        ("import torch\ndef f():\n    old\n    import torch\n", "torch"),
        ("import torch\ndef f(next):\n    old\n", "next"),
    ],
)
def test_any_rule_is_held_to_the_names_at_its_place(tmp_path, source, refused):
    write(tmp_path, {"rule.py": CARELESS, "a.py": source})
    result = torchfix(tmp_path, "--fix", "--codemod", "rule.py", "a.py")
    assert (f"the fix needs `{refused}`" in result.out, result.status) == (bool(refused),) * 2


ASKS = "    return x if torch.is_autocast_cpu_enabled() else -x\n"


@pytest.mark.parametrize(
    ("source", "is_fixed"),
    [
        (f"@torch.jit.script\ndef f(x):\n{ASKS}", False),
        (f"def f(x):\n{ASKS}\ndef g(x):\n    return f(x)\n\ng = torch.jit.script(g)\n", False),
        (f"class A:\n  def forward(self, x):\n{ASKS}\nnet = A()\ntorch.jit.script(net)\n", False),
        (f"@torch.jit.ignore\ndef f(x):\n{ASKS}\n@torch.jit.script\ndef g(x):\n    f(x)\n", True),
        (f"@torch.jit.script\ndef f(x):\n  if not torch.jit.is_scripting():\n{ASKS}", True),
    ],
)
def test_scripted_code_gets_only_what_compiles(tmp_path, source, is_fixed):
    text = fixed(tmp_path, f"import torch\n\n{source}", "--unsafe-fixes")
    assert ('is_autocast_enabled("cpu")' in text) == is_fixed


def test_code_that_another_file_may_script(tmp_path):
    source = f"import torch\n\ndef f(x):\n{ASKS}"
    write(tmp_path, {"export.py": "import a, torch\n\ntorch.jit.script(a.f)\n"})
    assert fixed(tmp_path, source) == source
    assert "check that export.py does not script this" in torchfix(tmp_path, "a.py").out
    (tmp_path / "export.py").unlink()
    assert fixed(tmp_path, source) != source
