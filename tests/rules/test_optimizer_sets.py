"""TOR504 makes a list only of what is not needed as a set, and trusts only a set that it sees."""

import pytest

from findings import records, verdicts
from harness import fixed, torchfix

HEAD = "from torch.optim import SGD\n"
GROUP = '{"params": set(net.parameters())}'
LESS = "set(net.parameters()) - set(head.parameters())"


@pytest.mark.parametrize(
    ("before", "frozen"),
    [
        ("if given is None: given = set()", "given"),
        ("frozen = given or set()", "frozen"),
        ("self.frozen = set()", "self.frozen"),
        ("def pick(): return set() if given else [given]\n    got = pick()", "got"),
        ("pass", "declared"),
    ],
)
def test_what_a_method_subtracts_is_made_a_set(tmp_path, before, frozen):
    source = f"{HEAD}def make(self, given, declared: set):\n    {before}\n"
    source += f"    return SGD(set(net.parameters()).difference({frozen}))\n"
    assert f"excluded = set({frozen})" in fixed(tmp_path, source)


@pytest.mark.parametrize(
    "source",
    [
        "SGD(set(every := net.parameters()) - set(frozen))",
        "SGD(set(remaining) - set(remaining))",
        f"def make(lr):\n    log(SGD({LESS}), locals())",
    ],
)
def test_what_cannot_become_a_comprehension(tmp_path, source):
    assert "SGD(list(set(" in fixed(tmp_path, f"{HEAD}{source}\n")


def test_a_star_import_carries_no_new_variable(tmp_path):
    files = {"a.py": f"{HEAD}SGD({LESS})\n", "b.py": "excluded = []\nfrom a import *\n"}
    assert verdicts(tmp_path, "TOR504", files) == ["safe"]
    torchfix(tmp_path, "--fix")
    assert "\n_excluded = " in (tmp_path / "a.py").read_text()


def test_parameters_of_what_another_file_puts_together(tmp_path):
    (tmp_path / "b.py").write_text("pair = SimpleNamespace(parameters=lambda: [w, w])\n")
    source = f"{HEAD}def make(net): return SGD(set(net.parameters()))\n"
    assert "dict.fromkeys" in fixed(tmp_path, source)


def test_parameters_of_what_a_caller_puts_together(tmp_path):
    source = f"import types\n{HEAD}def pair(): return types.SimpleNamespace(**parts)\n"
    source += "def make(net): return SGD(set(net.parameters()))\nmake(pair())\n"
    assert "dict.fromkeys" in fixed(tmp_path, source)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (f"groups = [{GROUP}]\ngroups.append(other)\nSGD(groups)", [("breaks", "safe")]),
        (f"groups = [{GROUP}]\nfor g in groups: clean(g)\nSGD(groups)", [("warns", None)]),
        (f"groups = same = [{GROUP}]\nclean(same)\nSGD(groups)", [("warns", None)]),
        (f"groups = [g := {GROUP}]\nclean(g)\nSGD(groups)", [("warns", None)]),
        (f'head = {GROUP}\nhead["params"] = [*head["params"]]\nSGD([head])', []),
        (f"GROUPS = [{GROUP}]\ndef make(): return SGD(GROUPS)", [("warns", None)]),
        (
            "class Own(SGD):\n    def __init__(self, groups):\n"
            f"        super().__init__([clean(g) for g in groups])\nOwn([{GROUP}])",
            [("warns", None)],
        ),
        (
            f"class Own(SGD):\n    def add_param_group(self, group): pass\nOwn([{GROUP}])",
            [("warns", None)],
        ),
        (
            "def pick(name):\n    if not name: return set()\n    return net.get_parameter(name)\n"
            'SGD([{"params": pick("weight")}])',
            [("warns", "unsafe")],
        ),
        ('def make(protos: SetPrototypes): return SGD([{"params": protos}])', []),
    ],
)
def test_a_set_in_a_group_breaks_only_if_torch_gets_it(tmp_path, source, expected):
    found = records(tmp_path, "TOR504", {"a.py": f"{HEAD}{source}\n"})
    assert [(r["severity"], (r["fix"] or {}).get("applicability")) for r in found] == expected


@pytest.mark.parametrize(
    ("own", "given", "expected"),
    [
        ("class Own(SGD):\n    def __init__(self, ps):\n        if ps: pass", "set(a)", "safe"),
        (
            "class Own(SGD):\n    def __init__(self, ps):\n        if ps: pass",
            "set(a) if a else None",
            "unsafe",
        ),
        ("class Own(SGD):\n    def __init__(self, *a): super().__init__(*a)", "set(a)", "safe"),
        ("class Own(SGD):\n    def __init__(self, *a): super().__init__(a[0] - b)", "set(a)", None),
        ("from mixins import Mixin\nclass Own(Mixin, SGD): pass", "set(a)", None),
        ("Own = Other if flag else SGD", "set(a)", None),
    ],
)
def test_a_class_that_gets_the_set_first(tmp_path, own, given, expected):
    assert verdicts(tmp_path, "TOR504", {"a.py": f"{HEAD}{own}\nOwn({given})\n"}) == [expected]


@pytest.mark.parametrize(
    "source",
    [
        "def make(chosen): return SGD(chosen)\nmake(set(net.parameters()))",
        'parts = {"all": set(net.parameters())}\nSGD(parts["all"])',
        'group = {"lr": 1}\ngroup["params"] = set(net.parameters())\nSGD([group])',
    ],
)
def test_a_set_is_followed_through_calls_and_containers(tmp_path, source):
    assert len(records(tmp_path, "TOR504", {"a.py": f"{HEAD}{source}\n"})) == 1
