"""TOR502 creates no hang, overlooks no NCCL group, and says nothing of gloo."""

import json

import pytest

from harness import torchfix, write
from torchfix_codemods.rules.distributed import _subgroups

HEAD = "import argparse\nimport os\n\nimport torch\nimport torch.distributed as dist\n\n"
START = 'torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))\ndist.init_process_group("nccl")\n'


def verdicts(directory, **sources):
    """For each finding, the reason that it has no fix, or else the safety of the fix."""
    write(directory, {f"{name}.py": HEAD + source for name, source in sources.items()})
    result = torchfix(directory, "--select", "TOR502", "--output-format", "json")
    assert result.status != 2, result.err
    return [
        (r["fix"] or {}).get("applicability") or r["no_fix_reason"] for r in json.loads(result.out)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "if dist.get_rank() == 0:\n        return dist.new_group([0])",
        "if dist.get_rank():\n        return\n    dist.new_group([0])",
        "me = dist.get_rank()\n    if me < 2:\n        dist.new_group([0, 1])",
        "return [dist.new_group(g) for g in groups if rank in g]",
        "match rank:\n        case 0:\n            dist.new_group([0])",
        "dist.new_group([0], use_local_synchronization=True)",
        "if rank == 0:\n        dist.distributed_c10d._new_process_group_helper(1, 0, [0])",
    ],
)
@pytest.mark.parametrize("layout", ["same file", "imported", "two imports away", "sibling"])
def test_a_group_of_some_ranks_rules_out_the_fix(tmp_path, body, layout):
    side = f"def side(rank, groups):\n    {body}\n"
    files = {
        "same file": {"a": side + START},
        "imported": {"a": f"import groups\n{START}", "groups": side},
        "two imports away": {"a": f"import b\n{START}", "b": "import groups\n", "groups": side},
        "sibling": {"a": START, "main": "import a, groups\n", "groups": side},
    }
    (reason,) = verdicts(tmp_path, **files[layout])
    assert "can hang" in reason
    assert reason.startswith("on line" if layout == "same file" else "in groups.py:")


@pytest.mark.parametrize("call", ["groups.side()", "groups.Side()", "middle.outer()"])
def test_the_rank_test_is_in_another_file_than_the_group(tmp_path, call):
    (reason,) = verdicts(
        tmp_path,
        a=f"import groups, middle\n{START}if dist.get_rank() == 0:\n    {call}\n",
        middle="from groups import side as make\ndef outer():\n    make()\n",
        groups="def side():\n    dist.new_group([0])\n"
        "class Side:\n    def __init__(self):\n        dist.new_group([0])\n",
    )
    assert reason.startswith("on line 11")


@pytest.mark.parametrize(
    "other",
    [
        {"groups": "dist.new_group([0], use_local_synchronization=False)\n"},
        {"groups": 'dist.new_group(backend="gloo")\n'},
        {"groups": "if rank > 7:\n    raise ValueError\ndist.new_group([0])\n"},
        {"groups": "", "unrelated": "if rank == 0:\n    dist.new_group([0])\n"},
    ],
)
def test_groups_that_every_rank_makes_and_other_programs(tmp_path, other):
    assert verdicts(tmp_path, a=f"import groups\n{START}", **other) == ["safe"]


def test_a_gloo_group_of_some_ranks_makes_it_unsafe(tmp_path):
    assert verdicts(tmp_path, a=START + 'dist.new_group([0], backend="gloo")\n') == ["unsafe"]


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ('dist.init_process_group("nccl", device_id=None)', "it is None"),
        ('dist.init_process_group("nccl", **{"device_id": None})', "it is None"),
        ("def start(device=None):\n    INIT\nstart()", "`device` may be None"),
        ("def start(device):\n    INIT\nstart(None)", "`device` may be None"),
        ("device = gpu if eager else None\nINIT", "`eager` can leave it None"),
        ("def start(device=None):\n    INIT\nstart(gpu)", None),
        ("def start(device=None):\n    if device is None:\n        device = gpu\n    INIT", None),
        ("def start(device=None):\n    assert device\n    INIT", None),
        ("device = gpu if torch.cuda.is_available() else None\nINIT", None),
        ("device = None\nif on:\n    torch.cuda.set_device(0)\n    device = gpu\nINIT", None),
    ],
)
def test_a_device_that_may_be_none_is_not_bound(tmp_path, source, why):
    source = source.replace("INIT", 'dist.init_process_group("nccl", device_id=device)')
    found = verdicts(tmp_path, a=source + "\n")
    assert [reason.partition(";")[0] for reason in found] == [why] * bool(why)


@pytest.mark.parametrize(
    ("world", "group", "count"),
    [
        ('"gloo"', 'backend="nccl"', 1),
        ('"gloo"', 'backend="nccl", device_id=gpu', 0),
        ('"gloo"', "[0]", 0),
        ('"nccl", device_id=gpu', 'backend="nccl"', 0),
    ],
)
@pytest.mark.parametrize("apart", [False, True])
def test_an_nccl_group_in_a_gloo_world(tmp_path, world, group, count, apart):
    start, made = f"dist.init_process_group({world})\n", f"dist.barrier(dist.new_group({group}))\n"
    files = {"a": f"{start}import b\n", "b": made} if apart else {"a": start + made}
    assert len(verdicts(tmp_path, **files)) == count


@pytest.mark.parametrize(
    "source",
    [
        "from settings import BACKEND as backend\nINIT",
        'backend = dist.Backend("GLOO")\nINIT',
        'dist.init_process_group(**{"backend": "GLOO"})',
        'def start(backend):\n    if backend == "GLOO":\n        INIT',
        'def start(backend):\n    INIT\nstart("GLOO")',
        'def start(rank, backend="GLOO"):\n    INIT\nProcess(target=start, args=(0,))',
        'def start(rank, backend):\n    INIT\nspawn(start, args=("GLOO",))',
        'parser.add_argument("backend", choices=["GLOO", "mpi"])\nbackend = args.backend\nINIT',
        'class A:\n    def __init__(self):\n        self.backend = "GLOO"\n'
        "    def start(self):\n        dist.init_process_group(self.backend)",
    ],
)
@pytest.mark.parametrize(("backend", "count"), [("gloo", 0), ("nccl", 1)])
def test_gloo_only_code_has_no_finding(tmp_path, source, backend, count):
    source = source.replace("INIT", "dist.init_process_group(backend)").replace("GLOO", backend)
    assert len(verdicts(tmp_path, a=source + "\n", settings=f'BACKEND = "{backend}"\n')) == count


def test_the_backend_is_not_tested_twice(tmp_path):
    body = 'if backend == "nccl":\n        torch.cuda.set_device(0)\n'
    body += "    dist.init_process_group(backend)"
    torchfix(write(tmp_path, {"a.py": f"{HEAD}def start(backend):\n    {body}\n"}), "--fix")
    assert 'if backend == "nccl" else None' in (tmp_path / "a.py").read_text()


@pytest.mark.parametrize(
    "before",
    [
        "if alone:\n        torch.cuda.set_device(0)\n        return\n"
        "    torch.cuda.set_device(slot)",
        "torch.cuda.set_device(torch.cuda.device(slot))",
    ],
)
def test_a_choice_that_only_looks_like_a_rival(tmp_path, before):
    source = f'def start(alone, slot: int):\n    {before}\n    dist.init_process_group("nccl")\n'
    torchfix(write(tmp_path, {"a.py": HEAD + source}), "--fix")
    assert 'device_id=torch.device("cuda", slot) if slot >= 0' in (tmp_path / "a.py").read_text()


@pytest.mark.parametrize(("limit", "verdict"), [(2, "safe"), (1, "unsafe")])
def test_a_program_too_large_to_search_gets_no_safe_fix(tmp_path, monkeypatch, limit, verdict):
    monkeypatch.setattr(_subgroups, "MAX_PROGRAM", limit)
    groups = "def everyone():\n    return dist.new_group()\n"
    assert verdicts(tmp_path, a=f"import groups\n{START}", groups=groups) == [verdict]
