"""Every row of the tables of changes, against the release that it names and the one before."""

import pytest

from proof.run import ANCIENT
from torchfix_codemods.releases.changes import change_of, keyword_changes
from torchfix_codemods.releases.names import HIDDEN_MEMBERS, NAMES
from torchfix_codemods.releases.parameters import (
    DEFAULTS,
    DROPPED,
    OBLIVIOUS_METHODS,
    PASSED_ON,
)
from torchfix_codemods.releases.settings import MEMBERS, SETTINGS
from torchfix_codemods.releases.table import COMPANIONS

ADVICE = NAMES | SETTINGS | MEMBERS
# It warns only while Inductor generates GPU code.
UNSEEN = {"torch._inductor.config.triton.use_block_ptr"}

PROGRAM = """
import importlib, inspect, re, sys, types, warnings
import torch
torch.set_warn_always(True)
A, v, layer = torch.eye(2), torch.ones(2), torch.nn.Linear(2, 2)
script = lambda: torch.jit.script(torch.nn.ReLU()).eval()
ARGUMENTS = {
    "range": (0, 2), "lu_solve": (A, A, v.int()), "ger": (v, v), "weight_norm": (layer,),
    "set_default_tensor_type": (torch.FloatTensor,), "UpsamplingNearest2d": (2,),
    "set_autocast_gpu_dtype": (torch.half,), "set_autocast_cpu_dtype": (torch.bfloat16,),
    "init_rpc": ("worker", "no such backend"), "_check_is_size": (1,),
}

def find(name):
    found, path = None, []
    for part in name.split("."):
        path.append(part)
        if found is torch.autograd.profiler_util.FunctionEvent:
            found = found(1, "event", 1, 1, 2)
        try:
            found = getattr(found, part)
        except AttributeError:
            found = importlib.import_module(".".join(path))
    return found

def status(name):
    # A module warns only when it is first imported.
    if "_fsspec_filesystem" in name:
        sys.modules.pop("torch.distributed.checkpoint._fsspec_filesystem", None)
        vars(importlib.import_module("torch.distributed.checkpoint")).pop("_fsspec_filesystem", None)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            find(name.rpartition(".")[0].removesuffix("._fsspec_filesystem"))
    except ImportError:
        return "removed"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = find(name)
        except ImportError:
            return "removed"
        if name.endswith(".reduce_op"):
            found.SUM
        elif callable(found) and not re.search("Fsspec|reduce_event", name):
            own = ARGUMENTS.get(name.rpartition(".")[2])
            for arguments in [own] if own else [(), (A,), (A, A), (A, A, A)]:
                try:
                    found(*arguments)
                except Exception as error:
                    if "is now removed" in str(error):
                        return "removed"
    said = (str(w.message) for w in caught if "importlib" not in str(w.message))
    words = "deprecat|integrated functorch|now calls|renamed|will be removed"
    return "deprecated" if any(re.search(words, text) for text in said) else "quiet"

def signature(name):
    try:
        parameters = inspect.signature(find(name)).parameters.values()
    except ImportError:
        return {}
    return {p.name: [None if p.kind == p.KEYWORD_ONLY else i, repr(p.default).partition(" at ")[0]] for i, p in enumerate(parameters)}
"""


def ask(torches, directory, expression):
    runs = torches.on_each(f"{PROGRAM}\nresult = {expression}", directory)
    return {release.rpartition(".")[0]: run.value for release, run in runs.items()}


def expected(name, release):
    change = change_of(name, release)
    return change.status if change and change.status in ("removed", "deprecated") else "quiet"


def test_each_name_has_its_status_on_each_release(torches, tmp_path):
    names = sorted(ADVICE.keys() - UNSEEN)
    wrong = {
        (name, release, status)
        for release, statuses in ask(torches, tmp_path, f"list(map(status, {names}))").items()
        for name, status in zip(names, statuses, strict=True)
        if release == "2.15" or name.partition(".")[0] not in COMPANIONS  # Only it has them.
        if status != expected(name, release)
    }
    assert not wrong, "\n".join(map(str, sorted(wrong)))


def test_hidden_members_are_gone(torches, tmp_path):
    found = ask(torches, tmp_path, f"[status(name) for name in {list(HIDDEN_MEMBERS)}]")
    assert {status for each in found.values() for status in each} == {"removed"}


def test_replacements_exist_and_are_quiet(torches, tmp_path):
    names = sorted({row.new for row in ADVICE.values() if row.new})
    found = ask(torches, tmp_path, f"{{name: status(name) for name in {names}}}")
    assert found["2.15"] == dict.fromkeys(names, "quiet")
    assert {found["2.16"][name] for name in names if name.startswith("torch.")} == {"quiet"}


@pytest.fixture(scope="module")
def signatures(torches, tmp_path_factory):
    names = [name for row in DROPPED + DEFAULTS for name in row.callables]
    return ask(
        torches, tmp_path_factory.mktemp("torch"), f"{{name: signature(name) for name in {names}}}"
    )


def before_and_at(signatures, row, name):
    earlier = {"2.15": "2.14", "2.16": "2.15"}.get(row.since)
    return signatures[earlier][name] if earlier else None, signatures[row.since][name]


def test_dropped_parameters(signatures):
    for row in DROPPED:
        for name in set(row.callables) - PASSED_ON.keys():
            for release in signatures if name.startswith("torch.") else ["2.15"]:
                change = keyword_changes(name, release).get(row.keyword)
                is_gone = bool(change) and change.status == "removed"
                assert signatures[release][name] or name.endswith(".Sampler"), name
                assert (row.keyword not in signatures[release][name]) == is_gone, (name, release)


def test_old_positions_of_dropped_parameters(torches, tmp_path):
    places = {name: (row.keyword, at) for row in DROPPED for name, at in row.positions.items()}
    code = f"{PROGRAM}\nresult = {{name: list(signature(name)) for name in {list(places)}}}"
    found = torches.run(ANCIENT, code, tmp_path).value
    assert {name: (old[-1], len(old) - 1) for name, old in found.items()} == places


def test_changed_defaults(signatures):
    for row in DEFAULTS:
        for name in row.callables:
            before, after = before_and_at(signatures, row, name)
            assert before[row.keyword][1] != after[row.keyword][1], name
            assert row.position in (None, after[row.keyword][0]), name


def test_methods_that_lost_size_oblivious(torches, tmp_path):
    owners = (
        "torch.fx.experimental.symbolic_shapes.ShapeEnv",
        "torch.fx.experimental.sym_node.SymNode",
    )
    code = f"[any('size_oblivious' in signature(owner + '.' + m) for owner in {owners}) for m in {OBLIVIOUS_METHODS}]"
    found = ask(torches, tmp_path, code)
    assert (all(found["2.15"]), any(found["2.16"])) == (True, False)
