"""What spares a file its analysis must not hide what its tree would show."""

import ast
import contextlib

import pytest

from harness import FIXTURES, torchfix, write
from layouts import reformatted
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.analysis.triggers import Uses, Vocabulary, words_in
from torchfix.api import Rule
from torchfix.project.import_names import imported_names
from torchfix_codemods.rules import all_rules

LION = "import torch\n\n\nclass Lion(torch.optim.Optimizer):\n    pass\n"
HIDDEN = [
    ("TOR504", "from lion import Lion\n\nLion(set(\n    model.parameters()\n), 0.1)\n"),
    (
        "TOR504",
        "from lion import Lion\n\nown = set(\nmodel.parameters())\nLion(own, 0.1)\n",
    ),
    ("TOR554", "iter(loader).next(  # the first\n)\n"),
    (
        "TOR562",
        "try:\n    from os import (\n        path,\n    )\n"
        "    from torch.testing import assert_close\n"
        "    from torch.testing._core import _get_default_tolerance\n"
        "except ImportError:\n    from torch.testing import assert_allclose as assert_close\n",
    ),
]


@pytest.mark.parametrize(("code", "text"), HIDDEN)
def test_layout_hides_no_finding(code, text, tmp_path):
    found = torchfix(write(tmp_path, {"a.py": text, "lion.py": LION}), "--select", code)
    assert f" {code} " in found.out


def test_words_are_whole_and_as_python_reads_them():
    assert words_in("a.b_c(größe, '\ufb01t')  # d") == {"a", "b_c", "größe", "fit", "d"}
    assert not Vocabulary("torch.loads").meets(Uses("torch.load"))


def test_rules_on_python_are_triggered_by_words_alone():
    triggers = [each for rule in all_rules() if isinstance(rule, Rule) for each in rule.triggers]
    choices = [one for each in triggers for one in (each if isinstance(each, tuple) else [each])]
    assert [one for one in choices if isinstance(one, str) and not one.isidentifier()] == []


IMPORTS = [
    "from a import (b,  # import c,\n d)",
    "x = 1; import a\nif x: from b import c",
    "from a \\\n  import b\nimport c, \\\n  d",
    "from.a import(b, # )\n c)\nimport\td",
    '"""\nimport a\n"""\nimport b',
    '"""\n# """; import a',
    'x = \'"""\'\nimport a  # \\\nimport b',
    "important = reimport = 1  # import a\ndef f():\n\x0c    from .. import *",
    "try:\r    import \ufb01\rexcept E:\r    pass",
]


def test_the_graph_has_the_imports_that_the_tree_has():
    sources = [text.encode() for text in IMPORTS]
    for path in sorted((FIXTURES / "before").rglob("*.py")):
        with contextlib.suppress(SyntaxError):
            nodes = ast.walk(ast.parse(path.read_bytes()))
            lines = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
            sources += path.read_bytes(), reformatted("\n".join([*lines, ""]), path.name).encode()
    for source in sources:
        assert imported_names(source) == sorted({*Module(parse(source)).scopes.imported_names})
