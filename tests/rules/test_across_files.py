"""Evidence from the files that a file imports."""

import json
import os

import pytest

from harness import SET, torchfix, write
from torchfix.cli.built_in import rule_set
from torchfix.project import project, searching
from torchfix.run import workers

COMPLEX = "import torch\ndef made(x):\n    return torch.fft.fft(x)\n"
REAL = "import torch\ndef made(x):\n    return torch.ones(3)\n"
ALLOWS = """import torch._dynamo
from torch.nested._internal.nested_tensor import NestedTensor, _rebuild_njt
{}torch.serialization.add_safe_globals([NestedTensor, _rebuild_njt])
"""
ALWAYS = ALLOWS.format("")
SUBCLASS = "import torch\nclass Lion(torch.optim.Optimizer): ...\n"
START = 'import torch\ndef start():\n    torch.distributed.init_process_group("nccl")\n'
PACKAGED = "[project]\n"


def sorting(line, call="made"):
    return f"{line}\ntry: {call}(x).sort()\nexcept RuntimeError: pass\n"


def passing_on(module):
    return f"import {module}\ndef made(x):\n    return {module}.made(x)\n"


def found(directory, *paths):
    result = torchfix(directory, "--select", "TOR50", "--output-format", "json", *paths)
    assert result.status != 2, result.err
    return json.loads(result.out)


def codes(directory, files, name):
    write(directory, {"pyproject.toml": PACKAGED} | files)
    return [record["code"] for record in found(directory, name)]


FOLLOWED = {
    "module": {"app/a.py": sorting("import lib as m", "m.made"), "lib.py": COMPLEX},
    "beside a script": {"app/a.py": sorting("from lib import made"), "app/lib.py": COMPLEX},
    "relative": {"app/a.py": sorting("from ..lib import made"), "lib.py": COMPLEX},
    "star": {"app/a.py": sorting("from lib import *"), "lib.py": COMPLEX},
    "namespace": {"app/a.py": sorting("from ns.lib import made"), "ns/lib.py": COMPLEX},
    "src": {"app/a.py": sorting("from lib import made"), "src/lib/__init__.py": COMPLEX},
    "re-export that hides its module": {
        "app/a.py": sorting("from lib import made"),
        "lib/__init__.py": "from .made import made\n",
        "lib/made.py": COMPLEX,
    },
    "re-export by a star": {
        "app/a.py": sorting("from lib import made"),
        "lib/__init__.py": "from .inner import *\n",
        "lib/inner.py": COMPLEX,
    },
    "two levels": {
        "app/a.py": sorting("from one import made"),
        "one.py": passing_on("two"),
        "two.py": COMPLEX,
    },
    "three levels": {
        "app/a.py": sorting("from one import made"),
        "one.py": passing_on("two"),
        "two.py": passing_on("three"),
        "three.py": COMPLEX,
    },
    "another sub-project": {
        "app/a.py": sorting("from lib import made"),
        "libs/lib/pyproject.toml": PACKAGED,
        "libs/lib/src/lib.py": COMPLEX,
    },
    "the nearer namesake": {
        "app/a.py": sorting("from lib import made"),
        "app/src/lib.py": COMPLEX,
        "lib.py": REAL,
    },
    "one of two definitions": {
        "app/a.py": sorting("from lib import made"),
        "lib.py": COMPLEX + "if flag:\n    made = other\n",
    },
    "saved on Windows": {
        "app/a.py": sorting("from lib import made"),
        "lib.py": "\ufeff" + COMPLEX.replace("\n", "\r\n"),
    },
}
NOT_FOLLOWED = {
    "real": {"lib.py": REAL},
    "no torch": {"lib.py": "def made(complex_x):\n    return complex_x * 1j\n"},
    "cycle": {"lib.py": passing_on("two"), "two.py": passing_on("lib")},
    "cycle of re-exports": {"lib.py": "from two import made", "two.py": "from lib import made"},
    "broken": {"lib.py": COMPLEX + "def ("},
    "a directory": {"lib.py/lib.py": COMPLEX},
    "another's script": {"other/lib.py": COMPLEX},
    "two sub-projects offer it": {
        f"{name}/{file}": COMPLEX for name in "bc" for file in ("setup.py", "lib.py")
    },
}


@pytest.mark.parametrize("layout", FOLLOWED)
def test_import_is_followed_without_listing_the_project(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(searching, "list_files", None)
    # A second handler rules out the fix, whose safety rests on the whole program.
    files = FOLLOWED[layout] | {"app/a.py": FOLLOWED[layout]["app/a.py"] + "except TypeError: pass"}
    assert codes(tmp_path, files, "app/a.py") == ["TOR503"]


@pytest.mark.parametrize("layout", NOT_FOLLOWED)
def test_import_gives_no_evidence(tmp_path, layout):
    files = NOT_FOLLOWED[layout] | {"app/a.py": sorting("from lib import made")}
    assert codes(tmp_path, files, "app/a.py") == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "lib.py")
    assert codes(tmp_path, {"a.py": sorting("from lib import made")}, "a.py") == []


@pytest.mark.parametrize(
    ("start", "files", "allowed"),
    [
        ("import one", {"one.py": ALWAYS}, True),
        ("import one", {"one.py": "import two", "two.py": ALWAYS}, True),
        ("from pkg.sub import x", {"pkg/__init__.py": ALWAYS, "pkg/sub.py": ""}, True),
        ("import one", {"one.py": ALLOWS.format("def allow(): ") + "allow()\n"}, True),
        ("import one; one.allow()", {"one.py": ALLOWS.format("def allow(): ")}, True),
        ("import one", {"one.py": ALLOWS.format("def allow(): ")}, False),
        (
            "import one; one.allow(1)",
            {"one.py": ALLOWS.format("def allow(x):\n if x: return\n ")},
            False,
        ),
        ("import one", {"one.py": ALLOWS.format("if __name__ == '__main__': ")}, False),
        ("if flag: import one", {"one.py": ALWAYS}, False),
        ("import one", {"one.py": "def f(): import two", "two.py": ALWAYS}, False),
        (
            "import one",
            {"one.py": "import two", "two.py": "import three", "three.py": ALWAYS},
            True,
        ),
        ("import one", {"one.py": ALWAYS.replace(", _rebuild_njt]", "]")}, False),
        ("import one", {"one.py": ALWAYS + "torch.serialization.clear_safe_globals()"}, False),
        ("pass", {"one.py": ALWAYS + "import a"}, False),
    ],
)
def test_allowlist_of_an_imported_module(tmp_path, start, files, allowed):
    reader = {"a.py": f"import torch\n{start}\ntorch.load('a.pt')\n"}
    assert codes(tmp_path, files | reader, "a.py") == ([] if allowed else ["TOR501"])


def test_import_below_the_load_allows_nothing(tmp_path):
    files = {"a.py": "import torch\ntorch.load('a.pt')\nimport one\n", "one.py": ALWAYS}
    assert codes(tmp_path, files, "a.py") == ["TOR501"]


@pytest.mark.parametrize(
    ("library", "use", "expected"),
    [
        (SUBCLASS, "Lion(set(net.parameters()))", ["TOR504"]),
        (SUBCLASS, "Lion(params={p for p in net.parameters()})", ["TOR504"]),
        (SUBCLASS, "class Own(Lion): ...\nOwn(set(net.parameters()))", ["TOR504"]),
        (SUBCLASS + "def chosen(n): return {n.weight}", "Lion(chosen(n), lr=1)", ["TOR504"]),
        (SUBCLASS + "def chosen(n): return [n.weight]", "Lion(chosen(n), lr=1)", []),
        ("class Lion: ...", "Lion(set(net.parameters()), lr=1)", []),
    ],
)
def test_imported_optimizer(tmp_path, library, use, expected):
    files = {"lib.py": library, "a.py": f"from lib import Lion, chosen\n{use}\n"}
    assert codes(tmp_path, files, "a.py") == expected


@pytest.mark.parametrize(
    ("importer", "counts"),
    [
        ({"one/run.py": "from pkg import groups"}, True),
        ({"one/src/pkg/run.py": "from . import (  # (why)\n groups)"}, True),
        ({"two/run.py": "from pkg.groups \\\n import start"}, True),
        ({"two/run.py": "import os; from pkg import groups"}, True),
        ({"two/run.py": "from pkg import groups", "two/pkg/groups.py": ""}, False),
        ({"two/run.py": "import pkg_groups"}, False),
    ],
)
def test_importer_that_chooses_a_gpu(tmp_path, importer, counts):
    files = {"one/setup.py": "", "one/src/pkg/__init__.py": "", "one/src/pkg/groups.py": START}
    files |= {n: f"{t}\nimport torch\ntorch.cuda.set_device(1)\n" for n, t in importer.items()}
    (record,) = found(write(tmp_path, files | {"setup.py": ""}), "one/src/pkg/groups.py")
    assert (record["fix"] is None) == counts


def test_setter_in_a_directory_that_only_a_listing_finds(tmp_path):
    files = {
        "app/a.py": "import place\n" + START + "    place.choose()\n",
        "tools/gpu/place.py": "import torch\ndef choose():\n    torch.cuda.set_device(1)\n",
    }
    (record,) = found(write(tmp_path, files), "app/a.py")
    assert record["fix"] is None


def test_call_under_a_main_guard_needs_no_importers(tmp_path, monkeypatch):
    monkeypatch.setattr("torchfix.project.import_graph.ImportGraph.importers", None)
    write(tmp_path, {"a.py": START.replace("def start()", 'if __name__ == "__main__"')})
    (record,) = found(tmp_path, "a.py")
    assert record["fix"]


def test_each_file_gets_the_same_alone_as_in_the_whole_tree(tmp_path):
    files = {"pyproject.toml": PACKAGED}
    for number in range(6):
        odd = number % 2
        own = {
            "setup.py": "",
            "lib.py": COMPLEX if odd else REAL,
            "middle.py": passing_on("lib") + sorting(""),
            "near.py": sorting("from middle import made") + "from far import *\n",
            "outer.py": passing_on("middle"),
            "far.py": sorting("from outer import made"),
            "compat.py": ALWAYS if odd else "",
            "reader.py": "import torch, compat\ntorch.load('a.pt')\n" + SET,
            "groups.py": START,
            "run.py": "import torch, groups\n" + "torch.cuda.set_device(1)\n" * odd,
        }
        files |= {f"p{number}/{name}": text for name, text in own.items()}
    whole = found(write(tmp_path, files))
    alone = [r for name in sorted(files) if name.endswith(".py") for r in found(tmp_path, name)]
    assert whole == alone == found(tmp_path, "-j", "2")
    tally = [(record["code"], bool(record["fix"])) for record in whole]
    expected = {("TOR501", True): 3, ("TOR502", True): 3, ("TOR502", False): 3, ("TOR503", True): 9}
    assert {key: tally.count(key) for key in expected} == expected


def test_only_the_latest_trees_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(project, "_PARSED_BYTES", 5000)
    for number in range(20):
        write(
            tmp_path,
            {f"lib{number}.py": COMPLEX, f"a{number}.py": sorting(f"from lib{number} import made")},
        )
    assert len(found(tmp_path, "-j", "1")) == 20
    assert 0 < len(workers.project_at(tmp_path, rule_set().library)._parsed) < 5
