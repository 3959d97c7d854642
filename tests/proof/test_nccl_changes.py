"""FSDP2 runs for real, on a fake group. NCCL is real up to the constructor of its backend."""

import pytest

from harness import FIXTURES
from proof.run import NEW, NEXT, OLD
from proof.torches import before_and_after, fixed_definitions
from torchfix_codemods.rules.distributed._nccl_classes import (
    BACK_IN_2_16,
    GONE,
    GONE_FROM_BOTH_CLASSES,
)

ALONE = "dict(store=dist.HashStore(), rank=0, world_size=1)"


def values(runs):
    return [run.value for run in runs.values()]


REDUCED_IN = """
import torch, torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.fsdp._fully_shard._fsdp_collectives import DefaultReduceScatter
from torch.testing._internal.distributed.fake_pg import FakeStore
from functools import partial
from inspect import signature
import policies

class Spy(DefaultReduceScatter):
    def __call__(self, output_tensor, input_tensor, **options):
        result.append(str(input_tensor.dtype))

result = []
dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
mesh = init_device_mesh("cpu", (2,))
policies.fsdp.fully_shard = partial(fully_shard, mesh=mesh)
for name in {names}:
    net = policies.NET = torch.nn.Linear(2, 2)
    shard = getattr(policies, name)
    shard(mesh) if "mesh" in signature(shard).parameters else shard()
    net.set_custom_reduce_scatter(Spy())
    net(torch.ones(2)).sum().backward()
"""


@pytest.mark.proves("TOR510")
def test_gradients_are_reduced_as_on_2_14(torches, tmp_path):
    fixture = "before/TOR510/policies.py"
    before, after = before_and_after(tmp_path, fixture, "--select", "TOR510")
    for folder in (before, after):
        (folder / "library.py").write_text("NET = pick_dtype = None\n")
    names = fixed_definitions(fixture)
    code = REDUCED_IN.format(names=names)
    half, full = ["torch.bfloat16"] * len(names), ["torch.float32"] * len(names)
    assert values(torches.on_each(code, before, (OLD, NEW))) == [half, full]
    assert values(torches.on_each(code, after)) == [half] * 3


# `fake_gpus` shows which class PyTorch constructs. An instance of the real one needs no GPU until
# it is initialised.
DEFAULT_BACKEND = """
import torch.distributed as dist, fake_gpus
classes = {name: getattr(dist, name) for name in ("ProcessGroupNCCL", "ProcessGroupNCCL2")}
fake_gpus.install()
dist.init_process_group("nccl")
cls = classes[fake_gpus.state["backend"]]
backend = cls.__new__(cls)
"""


@pytest.mark.proves("TOR511")
def test_class_tests_see_the_default_backend(torches, tmp_path):
    fixture = "before/TOR511/class_tests.py"
    before, after = before_and_after(tmp_path, fixture, "--select", "TOR511")
    names = fixed_definitions(fixture)
    code = f"import class_tests\n{DEFAULT_BACKEND}"
    code += f"result = [getattr(class_tests, name)(backend) for name in {names}]"
    yes, no = [True] * len(names), [False] * len(names)
    assert values(torches.on_each(code, before)) == [yes, no, yes]
    assert values(torches.on_each(code, after)) == [yes] * 3


def test_lost_members_are_exactly_those_in_the_table(torches, tmp_path):
    code = f"{DEFAULT_BACKEND}result = [dir(cls), dir(classes['ProcessGroupNCCL'])]"
    (old, _), (new, class_in_new), (following, _) = values(torches.on_each(code, tmp_path))
    assert set(old) - set(new) == {*GONE, *BACK_IN_2_16}
    assert set(old) - set(following) == set(GONE)
    assert set(old) - set(class_in_new) == GONE_FROM_BOTH_CLASSES


MESH = """
import runpy, torch, torch.distributed as dist, fake_gpus
fake_gpus.install()
torch.cuda.current_device = lambda: fake_gpus.state["current"]
torch.cuda.is_initialized = lambda: True
dist.device_mesh.init_process_group = dist.init_process_group
dist.DeviceMesh._init_process_groups = staticmethod(lambda *_, **__: [])
runpy.run_path("{script}", run_name="__main__")
result = fake_gpus.gpu()
"""


@pytest.mark.proves("TOR514")
@pytest.mark.parametrize("script", sorted(p.name for p in FIXTURES.glob("before/TOR514/fix_*")))
def test_mesh_gets_the_scripts_own_gpu(torches, tmp_path, script):
    before, after = before_and_after(tmp_path, f"before/TOR514/{script}")
    code = MESH.format(script=script)
    assert values(torches.on_each(code, before, LOCAL_RANK="1")) == [3, 1, 1]
    code += "result = result, fake_gpus.state['timeout']"
    assert values(torches.on_each(code, after, LOCAL_RANK="1")) == [[3, 1800]] * 3


@pytest.mark.proves("TOR517")
@pytest.mark.parametrize("name", ["unsafe_gloo_fallback", "unsafe_tuple_and_optional_device"])
def test_fallback_to_gloo_runs(torches, tmp_path, name):
    options = ("--select", "TOR517", "--unsafe-fixes")
    before, after = before_and_after(tmp_path, "before/TOR517/fallbacks.py", *options)
    code = f"import fallbacks, torch.distributed as dist\nfallbacks.{name}(**{ALONE})\n"
    code += "result = dist.get_backend()"
    no_gpu = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    errors = [run.error for run in torches.on_each(code, before, **no_gpu).values()]
    assert errors == [None, "RuntimeError", "RuntimeError"]
    assert values(torches.on_each(code, after, **no_gpu)) == ["gloo"] * 3


@pytest.mark.proves("TOR518")
@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("unsafe_backend", "AssertionError"),
        ("unsafe_assignment", None),
        ("unsafe_one_of_several", None),
    ],
)
def test_rollback_ends_in_2_16(torches, tmp_path, name, error):
    options = ("--select", "TOR518", "--unsafe-fixes", "--target", "2.16")
    before, after = before_and_after(tmp_path, "before/TOR518/rollback_in_2_16.py", *options)
    code = f"import fake_gpus, rollback_in_2_16\nfake_gpus.install()\nrollback_in_2_16.{name}()\n"
    code += "result = fake_gpus.state['backend']"
    assert torches.run(NEW, code, before).value == "ProcessGroupNCCL"
    assert torches.run(NEXT, code, before)[:2] == (None if error else "ProcessGroupNCCL2", error)
    assert values(torches.on_each(code, after, (NEW, NEXT))) == ["ProcessGroupNCCL2"] * 2
