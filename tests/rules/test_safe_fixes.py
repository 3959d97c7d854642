"""A fix is safe only if all that it rests on is seen, and it names the release that it needs."""

import ast
import json

import pytest

from edge_programs import PROGRAMS
from harness import CASES, FIXTURES, SET, contents, options_for, torchfix, write
from torchfix import check_source
from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.api import bind, release
from torchfix_codemods.releases.changes import first_release_with


def findings(directory, *options):
    return json.loads(torchfix(directory, "--output-format", "json", *options).out)


def safety(record):
    return record["fix"]["applicability"] if record["fix"] else "none"


@pytest.mark.parametrize("name", PROGRAMS)
def test_outcome_on_an_edge_program(tmp_path, name):
    program = PROGRAMS[name]
    found = findings(write(tmp_path, program.files), "--select", program.code, "main.py")
    assert ({*map(safety, found)} or {"no finding"}) == {program.outcome}
    torchfix(tmp_path, "--fix", "--select", program.code)
    assert program.written in (tmp_path / "main.py").read_text()


SUBSET = "class Part(torch.utils.data.Subset):\n    def __getitem__(self, index): pass"
GRAPH = "torch.cuda.graph(graph, None, None, 'global', False, last)"
AS_TEXT = "is_old = torch.__version__[:3] < '2.2'"


@pytest.mark.parametrize(
    ("code", "source", "pin", "expected"),
    [
        ("TOR560", SUBSET, "==2.0.1", ["safe"]),
        ("TOR560", SUBSET, "==2.4.1", ["unsafe"]),
        ("TOR532", GRAPH, "==2.14.1", ["safe"]),
        ("TOR532", GRAPH, "", ["unsafe"]),
        ("TOR532", GRAPH, "==2.15.0", []),
        ("TOR550", AS_TEXT, "==2.4.1", ["unsafe"]),
        ("TOR550", AS_TEXT, "==2.14.1", ["unsafe"]),
        ("TOR550", AS_TEXT, ">=2.0", ["unsafe"]),
    ],
)
def test_old_behaviour_comes_back_only_for_who_has_it(tmp_path, code, source, pin, expected):
    write(tmp_path, {"a.py": f"import torch\n{source}\n", "requirements.txt": f"torch{pin}\n"})
    assert [*map(safety, findings(tmp_path, "--select", code))] == expected


@pytest.mark.parametrize(
    "source",
    [
        "import torch\ntorch.set_deterministic(d=True)\n",
        "from torch import set_deterministic\nset_deterministic(d=True)\n",
    ],
)
def test_rename_is_not_made_with_a_keyword_that_the_new_name_lacks(tmp_path, source):
    [finding] = check_source(source, tmp_path / "a.py")
    assert "does not take `d`" in finding.reason


def test_names_that_were_one_object_need_not_still_be(tmp_path):
    source = "from torch.quantization.observer import MinMaxDynamicQuantObserver as Old\nOld()\n"
    assert [finding.safety for finding in check_source(source, tmp_path / "a.py")] == ["unsafe"]


def written(module, root):
    """The dotted names under a node, and the keywords that each is passed."""
    for node in ast.walk(root):
        if name := module.resolve(node) or module.scopes.imported_by.get(node):
            yield name, None
        if isinstance(node, ast.Call) and (name := module.resolve(node.func)):
            yield from ((name, keyword) for keyword in bind(node))


def definitions(module):
    return {node.name: node for node in module.tree.root.body if hasattr(node, "name")}


def first_with(pairs, target):
    """The first release that has all these names and keywords, and the one that decides it."""
    firsts = ((first_release_with(name, target, keyword), name) for name, keyword in pairs)
    return max(((release(first or "0"), name) for first, name in firsts), default=((), ""))


# A load is wrapped under a test for what it uses.
@pytest.mark.parametrize(
    "case", [case for case in CASES if case.startswith("TOR") and not case.startswith("TOR501")]
)
def test_no_fix_writes_more_than_the_release_that_it_needs_has(tmp_path, case):
    before, after = (contents(FIXTURES / side / case) for side in ("before", "after"))
    _, code, *target = options_for(case)
    target = target[-1] if target else "2.15"
    write(tmp_path, before)
    for file in (name for name in before if name.endswith(".py") and before[name] != after[name]):
        found = check_source(before[file].decode(), tmp_path / file, select=[code], target=target)
        old, new = (Module(parse(texts[file])) for texts in (before, after))
        olds, news = ({"": m.tree.root, **definitions(m)} for m in (old, new))
        for name in olds.keys() & news.keys():
            lines = range(olds[name].lineno, olds[name].end_lineno + 1) if name else None
            own = [f for f in found if lines is None or f.line in lines]
            had = {*written(old, olds[name])}
            kept = [pair for pair in written(new, news[name]) if pair in had]
            needed, newest = first_with({*written(new, news[name])} - had, target)
            stated = [release(finding.needs_torch or "0") for finding in own]
            assert not own or needed <= max(first_with(kept, target)[0], *stated), (name, newest)


def test_builder_that_a_test_replaces(tmp_path):
    files = {
        "nets.py": "from torchvision.models import resnet18\nresnet18(pretrained=True)\n",
        "test_nets.py": "import nets\nnets.resnet18 = lambda pretrained: None\n",
    }
    assert [*map(safety, findings(write(tmp_path, files)))] == ["unsafe"]


@pytest.mark.parametrize(("imports", "is_plain"), [("", True), ("import pairs\n", False)])
def test_method_of_another_sub_project_counts_if_it_is_imported(tmp_path, imports, is_plain):
    files = {
        "lib/requirements.txt": "",
        "lib/pairs.py": "class Pair:\n    def parameters(self): pass\n",
        "app/requirements.txt": "",
        "app/a.py": imports + SET,
    }
    torchfix(write(tmp_path, files), "--fix")
    assert ("list(net.parameters())" in (tmp_path / "app/a.py").read_text()) == is_plain
