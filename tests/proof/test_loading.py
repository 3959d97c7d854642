import shutil

import pytest

from harness import FIXTURES
from proof.run import ANCIENT, NEW, NEXT, OLD, RELEASES
from proof.torches import before_and_after, fixed_definitions, shell
from torchfix_codemods.rules.loading._fixing.doubts import READ_BY_DYNAMO

pytestmark = pytest.mark.proves("TOR501")

ROWS = [[0, 1], [0, 1, 2]]
READER = {"reader.py": "import torch\n\n\ndef read(path):\n    return torch.load(path)\n"}
FORMS = pytest.mark.parametrize("minimum", ["2.14", "2.4"], ids=["block", "added-once"])


def reading(path):
    return f"from reader import read\nresult = [row.tolist() for row in read({str(path)!r})['x'].unbind()]"


@pytest.fixture(scope="module")
def saved(torches, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for release in RELEASES:
        code = f"""
import torch
for layout in ("jagged", "strided"):
    x = torch.nested.nested_tensor([torch.arange(2), torch.arange(3)], layout=getattr(torch, layout))
    torch.save({{"x": x, "w": 1}}, f"{{layout}}-{release}.pt")
torch.save({{"x": torch.eye(2)}}, "plain.pt")
"""
        assert torches.run(release, code, folder).error is None
    return folder


@FORMS
@pytest.mark.parametrize("layout", ["jagged", "strided"])
def test_checkpoint_from_2_14(torches, saved, tmp_path, layout, minimum):
    before, after = before_and_after(tmp_path, READER, "--min-torch", minimum)
    program = reading(saved / f"{layout}-{OLD}.pt")
    # Even 2.14 reads its own jagged files only after something has imported dynamo.
    working = f"import torch._dynamo\n{program}" if layout == "jagged" else program
    original = torches.on_each(working, before, (OLD, NEW))
    assert original[OLD].value == ROWS
    assert original[NEW].error == "UnpicklingError"
    assert [run.value for run in torches.on_each(program, after).values()] == [ROWS] * 3


@pytest.mark.parametrize("writer", [NEW, NEXT])
@pytest.mark.parametrize("layout", ["jagged", "strided"])
def test_checkpoint_from_a_later_release(torches, saved, tmp_path, layout, writer):
    before, after = before_and_after(tmp_path, READER)
    program = reading(saved / f"{layout}-{writer}.pt")
    assert torches.run(NEW, program, before).error == "UnpicklingError"
    runs = torches.on_each(program, after)
    assert runs[NEW].value == runs[NEXT].value == ROWS
    if layout == "jagged":  # No rewrite lets 2.14 read these.
        assert runs[OLD].error == "AttributeError"
    else:
        assert runs[OLD].value == ROWS


def test_in_a_newly_started_interpreter(saved, tmp_path):
    program = reading(saved / f"jagged-{OLD}.pt") + "\nprint(result)\n"
    _, after = before_and_after(tmp_path, READER | {"main.py": program})
    assert [shell(release, "python main.py", after) for release in RELEASES] == [f"{ROWS}\n"] * 3


def test_a_load_imports_nothing_under_a_tests_patch(torches, saved, tmp_path):
    """The patch forgets what was imported under it, and dynamo cannot be imported twice."""
    _, after = before_and_after(tmp_path, READER)
    program = f"""
import sys
from unittest import mock
import reader

result = 0
for _ in range(2):
    with mock.patch.dict(sys.modules, wandb=mock.Mock()):
        reader.read({str(saved / f"jagged-{OLD}.pt")!r})
        result += 1
"""
    assert {run.value for run in torches.on_each(program, after).values()} == {2}


@FORMS
@pytest.mark.parametrize("own_entries", ["[Namespace]", "[Namespace, NestedTensor, _rebuild_njt]"])
def test_allowlist_loses_nothing(torches, saved, tmp_path, minimum, own_entries):
    _, after = before_and_after(tmp_path, READER, "--min-torch", minimum)
    program = f"""
from argparse import Namespace
import torch
import reader
from torch.nested._internal.nested_tensor import NestedTensor, _rebuild_njt

torch.serialization.add_safe_globals({own_entries})
old, random_state = set(torch.serialization.get_safe_globals()), torch.get_rng_state()
reader.read({str(saved / f"jagged-{OLD}.pt")!r})
new = set(torch.serialization.get_safe_globals())
result = len(old - new), new == old, torch.equal(random_state, torch.get_rng_state())
"""
    for run in torches.on_each(program, after).values():
        lost, is_as_before, same_random_state = run.value
        assert (lost, same_random_state) == (0, True)
        assert is_as_before or minimum == "2.4"


@pytest.mark.parametrize("content", ["argparse.Namespace(a=1)", "jagged"])
def test_loads_in_threads(torches, saved, tmp_path, content):
    reader = (
        READER["reader.py"]
        + """
from concurrent.futures import ThreadPoolExecutor
def read_all(paths):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(read, paths))
"""
    )
    files, path = {"reader.py": reader}, saved / f"jagged-{OLD}.pt"
    if content != "jagged":
        files["train.py"] = f"import argparse, torch\ntorch.save({content}, 'a.pt')\n"
        path = "a.pt"
    _, after = before_and_after(tmp_path, files)
    assert content == "jagged" or torches.run(OLD, "import train", after).error is None
    program = f"import sys, reader\nsys.setswitchinterval(1e-6)\nresult = len(reader.read_all([{str(path)!r}] * 300))"
    assert [run.value for run in torches.on_each(program, after).values()] == [300] * 3


def test_round_trip_copies_any_model(torches, tmp_path):
    before, after = before_and_after(tmp_path, "before/TOR501/round_trips.py")
    program = """
import torch, round_trips
net = torch.nn.Sequential(torch.nn.GRU(1, 1))
result = [str(copy) == str(net) for copy in (round_trips.fix_copy(net), round_trips.fix_copy_in_a_block(net, "cpu"))]
"""
    assert torches.run(NEW, program, before).error == "UnpicklingError"
    runs = torches.on_each(program, after, (ANCIENT, *RELEASES))
    assert [run.value for run in runs.values()] == [[True, True]] * 4


def test_project_that_supports_2_4(torches, saved, tmp_path):
    before, after = before_and_after(tmp_path, "before/TOR501/fix_old_torch_declared")
    program = (
        reading(saved / "plain.pt")
        + "\nimport sys\nresult = result, 'torch._dynamo' in sys.modules"
    )
    runs = [torches.run(ANCIENT, program, folder) for folder in (before, after)]
    assert runs[0].value == runs[1].value == [[[1, 0], [0, 1]], False]
    assert runs[0].warnings == runs[1].warnings


@pytest.mark.parametrize("fixture", ["statements", "names", "allowlists"])
def test_every_shape(torches, saved, tmp_path, fixture):
    name = f"before/TOR501/{fixture}.py"
    before, after = before_and_after(tmp_path, name)
    for folder in (before, after):  # The files that the fixtures name themselves.
        shutil.copy(saved / f"strided-{OLD}.pt", folder / "a\nb")
        shutil.copy(saved / "plain.pt", folder / "a.pt")
    functions = fixed_definitions(name)
    program = f"""
import inspect, types
path = {str(saved / f"strided-{OLD}.pt")!r}
import {fixture} as fixture
given = dict(paths=[path], new=True, flag=True, plain=False, names=[], net=types.SimpleNamespace(load_state_dict=len))
result = []
for name in {functions}:
    function = getattr(fixture, name)
    parameters = [p for p in inspect.signature(function).parameters if p != "options"]
    try:
        result.append(repr(function(*(given.get(p, path) for p in parameters))))
    except Exception as error:
        result.append(type(error).__name__)
"""
    original = torches.on_each(program, before, (OLD, NEW))
    assert not any(text.endswith("Error") for text in original[OLD].value)
    assert original[NEW].value == ["UnpicklingError"] * len(functions)
    assert [run.value for run in torches.on_each(program, after).values()] == [
        original[OLD].value
    ] * 3


def test_loads_that_no_block_can_hold(torches, saved, tmp_path):
    before, after = before_and_after(tmp_path, "before/TOR501/beyond_a_block.py")
    program = f"""
import beyond_a_block as loads
paths = [{str(saved / f"strided-{OLD}.pt")!r}]
lazy = loads.fix_generator_expression, loads.fix_passed_as_value, loads.fix_yield
files = [*(next(each(paths)) for each in lazy), loads.fix_lambda()(*paths), loads.fix_partial()(*paths)]
result = [file["w"] for file in files]
"""
    assert torches.run(NEW, program, before).error == "UnpicklingError"
    assert [run.value for run in torches.on_each(program, after).values()] == [[1] * 5] * 3


def test_shared_helper_whatever_is_imported_first(torches, saved, tmp_path):
    """The fixture's `compat` holds the helper, loads a file itself and imports `paths`."""
    before, after = before_and_after(tmp_path, "before/TOR501/fix_shared_helper")
    program = f"""
import importlib, sys
result = []
for name in ("shop.paths", "shop.reader", "shop.optional", "shop.imports_it", "name_is_taken"):
    for loaded in [module for module in sys.modules if module.startswith("shop")]:
        del sys.modules[loaded]
    x = importlib.import_module(name).read({str(saved / f"jagged-{OLD}.pt")!r})["x"]
    result.append([row.tolist() for row in x.unbind()])
"""
    assert torches.run(NEW, program, before).error == "UnpicklingError"
    assert [run.value for run in torches.on_each(program, after).values()] == [[ROWS] * 5] * 3


def test_allowed_by_an_imported_module(torches, saved):
    folder = FIXTURES / "before/TOR501/leave_allowed_by_an_import"
    program = (
        f"import sys\nsys.dont_write_bytecode = True\nsys.path.append({str(folder / 'src')!r})\n"
    )
    program += reading(saved / f"jagged-{OLD}.pt").replace("reader", "train", 1)
    assert torches.run(NEW, program, folder).value == ROWS


READ_ON_IMPORT = """
import os, subprocess, sys
program = '''
import os, torch
read, usual = set(), type(os.environ).__getitem__
type(os.environ).__getitem__ = lambda self, key: read.add(key) or usual(self, key)
import torch._dynamo
print(*read)
'''
result = subprocess.check_output([sys.executable, "-c", program], text=True).split()
"""


def test_the_variables_that_dynamo_reads_on_import_are_known(torches, tmp_path):
    read = torches.run(NEW, READ_ON_IMPORT, tmp_path).value
    assert "TORCHINDUCTOR_CACHE_DIR" in read
    assert [name for name in read if not READ_BY_DYNAMO.fullmatch(name)] == []
