import json

import pytest

from harness import contents, torchfix, write
from proof.run import NEW, OLD, RELEASES
from proof.torches import PROGRAMS, before_and_after, fixed_definitions, shell

pytestmark = pytest.mark.proves("TOR502")

# Under these, 2.15 picks GPU 1. Every call below selects GPU 3, or reads LOCAL_RANK itself.
TORCHRUN = {"LOCAL_RANK": "1", "RANK": "5"}
CALLS = {
    "selected_before": {
        "fix_slot_and_not_rank": "3, 5",
        "fix_whole_expression": "7",
        "fix_spawn_worker": "3",
        "fix_no_backend": "3",
        "fix_device_variable": "3",
        "fix_device_string": "3",
        "fix_device_string_with_text_index": "",
        "fix_argument_of_unknown_type": "'cuda:3'",
        "fix_index_that_may_be_negative": "3",
        "fix_negative_index_ruled_out": "",
        "fix_any_accelerator": "",
    },
    "selected_after": {
        "fix_parameter": "3",
        "fix_inlined_with_its_default": "",
        "fix_attribute_set_on_each_branch": "Namespace(url=None)",
    },
    "guards": {
        "fix_upper_case_and_later_test": "3, True",
        "fix_cpu_device_is_rejected": "3, True",
        "fix_device_and_backend_in_branches": "3, True",
        "fix_default_backend": "3",
        "fix_unknown_backend": "Namespace(gpu=3, backend='NCCL')",
    },
    "other_evidence": {
        "fix_device_keyword": "-1",
        "fix_default_device": "3",
        "fix_gpu_may_be_a_device": "torch.device('cuda', 3)",
        "fix_backend_may_be_none": "3",
        "fix_backend_from_a_mapping": "3, Namespace(config={'backend': 'nccl'})",
    },
}
# These name their GPU without making it current. 2.14 follows their tensors, which a fake cannot.
ONLY_NAMED = {
    *("fix_device_variable", "fix_device_string", "fix_any_accelerator", "fix_device_keyword"),
    *("fix_cpu_device_is_rejected", "fix_device_and_backend_in_branches", "fix_default_device"),
}


def program(statement, gpus=4):
    return (
        f"from argparse import Namespace\nimport torch, fake_gpus\nfake_gpus.install({gpus})\n"
        "torch.ones = torch.set_default_device = lambda *_, **__: None\n"
        f"{statement}\nresult = fake_gpus.gpu()"
    )


def test_no_fixed_shape_is_left_out():
    listed = {fixture: fixed_definitions(f"before/TOR502/{fixture}.py") for fixture in CALLS}
    assert listed == {fixture: list(calls) for fixture, calls in CALLS.items()}


@pytest.mark.parametrize(("fixture", "function"), [(f, name) for f in CALLS for name in CALLS[f]])
def test_binds_the_programs_own_gpu(torches, tmp_path, fixture, function):
    before, after = before_and_after(tmp_path, f"before/TOR502/{fixture}.py")
    arguments = CALLS[fixture][function]
    code = program(f"import {fixture}\n{fixture}.{function}({arguments})")
    wanted = 1 if arguments in ("", "Namespace(url=None)") else 3
    original = torches.on_each(code, before, (OLD, NEW), **TORCHRUN)
    assert original[OLD].value == (0 if function in ONLY_NAMED else wanted)
    assert original[NEW].value == 1
    assert [run.value for run in torches.on_each(code, after, **TORCHRUN).values()] == [wanted] * 3


@pytest.mark.parametrize(
    ("fixture", "call", "gpus"),
    [
        ("guards", "fix_upper_case_and_later_test(3, False)", 0),
        ("guards", "fix_cpu_device_is_rejected(3, False)", 0),
        ("guards", "fix_device_and_backend_in_branches(3, False)", 0),
        ("guards", "fix_default_backend(3, 'gloo')", 4),
        ("guards", "fix_unknown_backend(Namespace(gpu=3, backend='gloo'))", 4),
        ("fix_nothing_selects_with_rank", "configured(Namespace(rank=0, backend='gloo'))", 0),
    ],
)
def test_guard_keeps_gloo_working(torches, tmp_path, fixture, call, gpus):
    _, after = before_and_after(tmp_path, f"before/TOR502/{fixture}.py")
    check = "assert torch.distributed.group.WORLD.bound_device_id is None"
    code = program(f"import {fixture}\n{fixture}.{call}\n{check}", gpus)
    assert [run.value for run in torches.on_each(code, after).values()] == [None] * 3


@pytest.mark.parametrize(
    ("fixture", "call"),
    [
        ("selected_before", "fix_index_that_may_be_negative()"),
        ("selected_after", "unsafe_with_fallback(-1)"),
    ],
)
def test_raises_nothing_new(torches, tmp_path, fixture, call):
    before, after = before_and_after(tmp_path, f"before/TOR502/{fixture}.py", "--unsafe-fixes")
    code = program(f"import {fixture}\n{fixture}.{call}", gpus=0 if "fallback" in call else 4)
    old, new = (
        [run[:2] for run in torches.on_each(code, folder).values()] for folder in (before, after)
    )
    assert new == old
    assert old[1][1] is None


@pytest.mark.parametrize(
    ("fixture", "call", "environment", "gpus", "picked"),
    [
        ("fix_nothing_selects", "", TORCHRUN, 4, 1),
        ("fix_nothing_selects", "", TORCHRUN, 1, 0),
        ("fix_nothing_selects", "", {"RANK": "6"}, 4, 2),
        ("fix_nothing_selects_with_rank", ".spawned(7, None)", {}, 4, 3),
        (
            "fix_nothing_selects_with_rank",
            ".configured(Namespace(rank=-1, backend='nccl'))",
            {"RANK": "6"},
            4,
            2,
        ),
    ],
)
def test_written_out_choice_is_the_one_2_15_makes(
    torches, tmp_path, fixture, call, environment, gpus, picked
):
    before, after = before_and_after(tmp_path, f"before/TOR502/{fixture}.py")
    code = program(f"import {fixture}\n{fixture}{call}", gpus)
    assert torches.run(NEW, code, before, **environment).value == picked
    assert [run.value for run in torches.on_each(code, after, **environment).values()] == [
        picked
    ] * 3


@pytest.mark.parametrize(("backend", "picked"), [("nccl", 3), ("gloo", None)])
def test_backend_overridden_by_exec(torches, tmp_path, backend, picked):
    _, after = before_and_after(tmp_path, "before/TOR502/fix_overridden_by_exec.py")
    code = program(
        f"import sys\nsys.argv[1:] = ['comm = \"{backend}\"']\nimport fix_overridden_by_exec"
    )
    assert [run.value for run in torches.on_each(code, after, LOCAL_RANK="3").values()] == [
        picked
    ] * 3


START = """\
import torch
import torch.distributed as dist


def start(slot, backend="nccl"):
    torch.cuda.set_device(slot)
    dist.init_process_group(backend)
"""


@pytest.mark.parametrize(
    "backend",
    [
        '"NCCL"',
        '"cuda:nccl"',
        '"cpu:gloo,cuda:nccl"',
        "torch.distributed.Backend.NCCL",
        "None",
    ],
)
@pytest.mark.parametrize("is_caller_seen", [True, False])
def test_every_spelling_is_bound_and_keeps_its_timeout(torches, tmp_path, backend, is_caller_seen):
    call = f"import torch, job\njob.start(3, {backend})"
    files = {"job.py": START, "main.py": call * is_caller_seen}
    before, after = before_and_after(tmp_path, files)
    code = program(call) + ", fake_gpus.state['timeout']"
    old, new = (run.value for run in torches.on_each(code, before, (OLD, NEW), **TORCHRUN).values())
    assert (old[0], new[0]) == (3, 1)
    assert [run.value for run in torches.on_each(code, after, **TORCHRUN).values()] == [old] * 3


def test_a_device_alone_would_shorten_the_timeout(torches, tmp_path):
    starts = ("", "device_id=torch.device('cuda', 1)")
    codes = (program(f"torch.distributed.init_process_group({start})") for start in starts)
    runs = (torches.run(NEW, f"{code}, fake_gpus.state['timeout']", tmp_path) for code in codes)
    assert [run.value[1] for run in runs] == [1800, 600]


OPTIONS = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--gpu", type=int, default=-1)
"""
WITH_OPTIONS = """\
import torch
import torch.distributed as dist

from options import parser


def start(words):
    args = parser.parse_args(words)
    torch.cuda.set_device(args.gpu)
    dist.init_process_group("nccl")
"""


@pytest.mark.parametrize(
    ("files", "arguments", "gpus", "wanted"),
    [
        ({"job.py": WITH_OPTIONS, "options.py": OPTIONS}, "[]", 4, None),
        ({"job.py": WITH_OPTIONS, "options.py": OPTIONS}, "['--gpu', '3']", 4, 3),
        ({"job.py": START}, "-1", 4, None),
        ({"job.py": START}, "-1, 'gloo'", 0, None),
        ({"job.py": START}, "3, 'gloo'", 4, None),
        ({"job.py": START}, "'cuda:3'", 4, 3),
        ({"job.py": START}, "torch.device('cuda', 3)", 4, 3),
    ],
)
def test_edge_values(torches, tmp_path, files, arguments, gpus, wanted):
    """Where no GPU is wanted, each release does what it did."""
    before, after = before_and_after(tmp_path, files)
    code = program(f"import job\njob.start({arguments})", gpus)
    old, new = (
        [run.value for run in torches.on_each(code, folder, **TORCHRUN).values()]
        for folder in (before, after)
    )
    assert new == (old if wanted is None else [wanted] * 3)


@pytest.mark.parametrize(("offset", "severity"), [("", "warns"), (" + 2", "breaks")])
def test_it_breaks_just_where_2_15_picks_another_gpu(torches, tmp_path, offset, severity):
    source = "import os\nimport torch\n"
    source += f'torch.cuda.set_device(int(os.environ["LOCAL_RANK"]){offset})\n'
    source += 'torch.distributed.init_process_group("nccl")\n'
    said = torchfix(write(tmp_path, {"job.py": source}), "--output-format", "json").out
    assert [record["severity"] for record in json.loads(said)] == [severity]
    runs = torches.on_each(program("import job"), tmp_path, (OLD, NEW), **TORCHRUN)
    assert (runs[OLD].value == runs[NEW].value) == (severity == "warns")


def torchrun(release, directory, backend, processes):
    options = f"--nproc-per-node {processes} --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    command = f"torchrun {options} --local-addr 127.0.0.1 all_reduce.py {backend}"
    return int(shell(release, command, directory, GLOO_SOCKET_IFNAME="lo"))


def test_two_processes_on_gloo(tmp_path):
    before, after = before_and_after(tmp_path, contents(PROGRAMS / "all_reduce.py"))
    assert torchrun(OLD, before, "gloo", 2) == 3
    assert [torchrun(release, after, "gloo", 2) for release in RELEASES] == [3] * 3


def test_real_nccl(torches, tmp_path):
    gpus = min(
        2, torches.run(NEW, "import torch\nresult = torch.cuda.device_count()", tmp_path).value
    )
    if not gpus:
        pytest.skip("no GPU")
    before, after = before_and_after(tmp_path, contents(PROGRAMS / "all_reduce.py"))
    total = torchrun(OLD, before, "nccl", gpus)
    assert total == gpus * (gpus + 1) // 2
    assert [torchrun(release, after, "nccl", gpus) for release in RELEASES] == [total] * 3
