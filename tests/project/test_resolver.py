import ast

import pytest

from harness import write
from torchfix.api import Code, Project, ancestry, defined, definitions, open_file


def opened(root, files):
    write(root, files)
    return open_file(Project(root), root / "main.py", {})


def shown(found):
    return [f"{x.path.stem}:{x.name}" if isinstance(x, Code) else x for x in found]


CHAIN = {f"m{n}.py": f"from m{n + 1} import f\n" for n in range(12)} | {"m12.py": "def f(): ..."}


@pytest.mark.parametrize(
    ("source", "files", "expected"),
    [
        ("def f(): ...\ng = f\nuse(g)", {}, ["main:f"]),
        ("from m0 import f\nuse(f)", CHAIN, ["m12:f"]),
        ("from a import f\nuse(f)", {"a.py": "from b import f", "b.py": "from a import f"}, [None]),
        ("import a\nuse(a.nn.Module)", {"a.py": "from torch import nn"}, ["torch.nn.Module"]),
        ("from a import B\nuse(B)", {"a.py": "import torch\nB = torch.B"}, ["torch.B"]),
        ("from a import *\nfrom b import *\nuse(f)", {"a.py": "f = 1", "b.py": ""}, ["a:f"]),
        ("from a import f\nuse(f)", {"a.py": "from b import *\nf = 1", "b.py": "f = 2"}, ["a:f"]),
        ("from a import f\nuse(f)", {"a.py": "from other import *"}, [None]),
        ("from a import f\nuse(f)", {"a.py": "def ("}, [None]),
        ("from . import nothing\nuse(nothing)", {}, [None]),
        (
            "from p import f\nuse(f)",
            {"p/__init__.py": "from .f import f", "p/f.py": "f=1"},
            ["f:f"],
        ),
        ("from p import f\nuse(f)", {"p/__init__.py": "from . import f", "p/f.py": ""}, ["f:"]),
        ("try: from x import f\nexcept E: f = None\nuse(f)", {}, ["x.f"]),
        ("use(set)", {}, ["builtins.set"]),
    ],
)
def test_a_name_leads_to_its_definitions(tmp_path, source, files, expected):
    module = opened(tmp_path, {"main.py": source, **files})
    argument = module.call_of(module.uses("use")[0]).args[0]
    assert shown(definitions(Code(module, argument))) == expected


def test_a_class_leads_to_the_outside_classes_in_pythons_order(tmp_path):
    base = (
        "import torch\nclass Root(torch.optim.Optimizer):\n def step(self): ...\n"
        "class Left(Root): ...\nclass Right(Root):\n def step(self): ..."
    )
    source = "from lib import Left, Right\nclass Lion(Left, Right): ...\nuse(Lion)"
    files = {"main.py": source, "lib/__init__.py": "from .base import *", "lib/base.py": base}
    module = opened(tmp_path, files)
    found = ancestry(defined(Code(module, module.uses("Lion")[0])))
    assert shown(found.classes) == ["main:Lion", "base:Left", "base:Right", "base:Root"]
    assert (found.outside, found.is_complete) == (["torch.optim.Optimizer"], True)
    assert found.method("step").node.lineno == 6


@pytest.mark.parametrize("base", ["make()", "B", "given"])
def test_a_base_that_cannot_be_seen_leaves_the_ancestry_open(tmp_path, base):
    source = f"from b import B\ngiven = pick()\nclass A({base}): ..."
    module = opened(tmp_path, {"main.py": source, "b.py": "from main import A\nclass B(A): ..."})
    assert not ancestry(Code(module, module.tree.all(ast.ClassDef)[0])).is_complete


def test_a_search_asks_for_whole_words(tmp_path):
    write(tmp_path, {"a.py": "load(x)", "b.py": "reload, loads, x", "c.py": "y.load"})
    found = Project(tmp_path).files_with(tmp_path, "load", ("x", "z"))
    assert found == [tmp_path / "a.py"]


@pytest.mark.parametrize("words", ["load", "größe", "local-rank", ("x", "rank"), "e", "nothing"])
def test_the_index_of_words_finds_what_a_search_finds(tmp_path, monkeypatch, words):
    texts = ["load(x)", "reload_größe", "größe", "'--local-rank'", "local - rank", ""]
    write(tmp_path, {f"m{number}.py": text for number, text in enumerate(texts)})
    searched, indexed = Project(tmp_path).files_with(tmp_path, words), Project(tmp_path)
    monkeypatch.setattr("torchfix.project.words._SEARCHES_BEFORE_MARKS", 1)
    indexed.files_with(tmp_path, "first")
    assert indexed.files_with(tmp_path, words) == searched
