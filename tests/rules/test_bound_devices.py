"""What TOR502 writes for each kind of value, when it is safe, and when it only warns."""

import json
import re
import runpy
import sys
from unittest import mock

import pytest

from harness import torchfix, write

HEAD = "import argparse\nimport os\n\nimport torch\nimport torch.distributed as dist\n\n"
INIT = 'dist.init_process_group("nccl")\n'
START = f'torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))\n{INIT}'


def finding(directory, code="TOR502", **sources):
    write(directory, {f"{name}.py": HEAD + source for name, source in sources.items()})
    result = torchfix(directory, "--select", code, "--output-format", "json", "a.py")
    assert result.status != 2, result.err
    (record,) = json.loads(result.out)
    return record


def verdict(directory, code="TOR502", **sources):
    return (finding(directory, code, **sources)["fix"] or {}).get("applicability")


def bound(directory, **sources):
    """The `device_id` that a safe fix writes."""
    assert verdict(directory, **sources) == "safe"
    torchfix(directory, "--fix", "--select", "TOR502", "a.py")
    text = " ".join((directory / "a.py").read_text().split())
    code = re.search(r"device_id=(.*?),? ?\)(?: def .*| dist\..*| torch\..*)?$", text)[1]
    return code[2:-2] if code.startswith("( ") else code


def option(declared):
    return f"parser = argparse.ArgumentParser()\nparser.add_argument({declared})\n"


@pytest.mark.parametrize(
    ("other", "code"),
    [
        (option('"--gpu", type=int, default=-1'), 'torch.device("cuda", G) if G >= 0 else None'),
        (option('"--gpu", type=int, default=0'), 'torch.device("cuda", G) if G >= 0 else None'),
        (option('"--gpu", default="cuda:1"'), "torch.device(G) if G != -1 else None"),
        ("class Options:\n    gpu: int = -1\n", 'torch.device("cuda", G) if G >= 0 else None'),
        ("args = argparse.Namespace(gpu=2)\n", 'torch.device("cuda", G) if G >= 0 else None'),
        ("", "torch.device(G) if G != -1 else None"),
    ],
)
def test_a_setting_may_be_minus_one(tmp_path, other, code):
    source = f"import b\ndef start(args):\n    torch.cuda.set_device(args.gpu)\n    {INIT}"
    assert bound(tmp_path, a=source, b=other) == code.replace("G", "args.gpu")


@pytest.mark.parametrize(
    ("other", "guard"),
    [
        (option('"--local-rank", type=int, default=0'), ""),
        ('def fill(args):\n    args.local_rank = int(os.environ["LOCAL_RANK"])\n', ""),
        (option('"--local-rank", type=int, default=-1'), " if G >= 0 else None"),
        ('args.local_rank = int(os.getenv("LOCAL_RANK", "-1"))\n', " if G >= 0 else None"),
    ],
)
def test_a_local_rank_is_followed_to_its_default(tmp_path, other, guard):
    source = f"import b\ndef start(args):\n    torch.cuda.set_device(args.local_rank)\n    {INIT}"
    code = f'torch.device("cuda", G){guard}'.replace("G", "args.local_rank")
    assert bound(tmp_path, a=source, b=other) == code


@pytest.mark.parametrize(
    ("caught", "is_gpu_first", "expected"),
    [("ValueError", False, "unsafe"), ("Exception", False, "safe"), ("ValueError", True, "safe")],
)
def test_a_fallback_may_wait_for_the_error_of_the_call(tmp_path, caught, is_gpu_first, expected):
    lines = START.splitlines()
    source = "def setup():\n    " + "\n    ".join(lines if is_gpu_first else lines[::-1]) + "\n"
    caller = f"import a\ntry:\n    a.setup()\nexcept {caught}:\n    alone()\n"
    assert verdict(tmp_path, a=source, b=caller) == expected


def test_a_rank_that_a_scheduler_gives_needs_no_guard(tmp_path):
    source = 'def start(args):\n    args.gpu = int(os.environ["LOCAL_RANK"])\n'
    source += f"    torch.cuda.set_device(args.gpu)\n    {INIT}"
    other = "import a, submitit\nargs.gpu = submitit.JobEnvironment().local_rank\n"
    assert bound(tmp_path, a=source, b=other) == 'torch.device("cuda", args.gpu)'


@pytest.mark.parametrize(
    ("use", "code"),
    [
        ("torch.multiprocessing.spawn(start, nprocs=2)", 'torch.device("cuda", rank)'),
        ("for i in range(2):\n    Process(target=start, args=(i,))", 'torch.device("cuda", rank)'),
        ("start(1)\nstart(-1)", 'torch.device("cuda", rank) if rank >= 0 else None'),
        ('start("cuda:1")', "torch.device(rank)"),
        ('start(1)\nstart(torch.device("cuda", 1))', "torch.device(rank)"),
        ("start(1)\nstart(*options)", "torch.device(rank) if rank != -1 else None"),
        ("start(1)\nregister(start)", "torch.device(rank) if rank != -1 else None"),
    ],
)
def test_a_parameter_is_followed_to_its_callers(tmp_path, use, code):
    source = f"def start(rank):\n    torch.cuda.set_device(rank)\n    {INIT}"
    assert bound(tmp_path, a=source, b=f"from a import start\n{use}\n") == code


@pytest.mark.parametrize(
    ("source", "other"),
    [
        ("def start(rank, net):\n    INIT    net.to(rank)\n", "start(None, net)"),
        (
            "def start(gpu):\n    torch.cuda.set_device(gpu)\n    INIT",
            "start(torch.cuda.device(1))",
        ),
        (
            "def start(args):\n    INIT    torch.cuda.set_device(args.gpu)\n",
            "class Options:\n    @property\n    def gpu(self):\n        return dist.get_rank()\n",
        ),
        ("import b as config\nINITconfig.fill()\ntorch.cuda.set_device(config.gpu)\n", ""),
        ("import config\nfrom b import fill\nINITfill()\ntorch.cuda.set_device(config.gpu)\n", ""),
        ("def start(rank, net):\n    INIT    net.to(rank)\n", 'start("cuda", net)'),
        ("with suppress(RuntimeError):\n    torch.cuda.set_device(9)\nINIT", ""),
        (f"import b\n{START}b.tune()\n", 'def tune():\n    os.environ["NCCL_DEBUG"] = "INFO"\n'),
        ("def start():\n    INIT", 'start()\nos.environ["CUDA_VISIBLE_DEVICES"] = "1"'),
        (f'{START}os.environ["NCCL_SOCKET_IFNAME"] = "lo"\n', ""),
        (f'{START}os.environ.update(NCCL_P2P_DISABLE="1")\n', ""),
        (
            "def start():\n    INIT    torch.cuda.set_device(0)\n"
            'start()\nos.environ.setdefault("CUDA_VISIBLE_DEVICES", "1")\n',
            "",
        ),
        (
            f"{START}def both():\n    dist.all_reduce(a.cuda(0))\n    dist.all_reduce(a.cuda(1))\n",
            "",
        ),
        ("import b\nINITb.train()\n", "def train():\n    net.to(torch.device('cuda', GPUS[r]))\n"),
    ],
)
def test_what_rules_out_a_fix(tmp_path, source, other):
    files = {"a": source.replace("INIT", INIT), "b": f"from a import start\n{other}\n"}
    assert verdict(tmp_path, **files) is None


@pytest.mark.parametrize(
    ("source", "other", "gpu"),
    [
        ("GPU = 0\ndef start():\n", "a.GPU = -1", "GPU"),
        ("import b\ndef start():\n", "GPU = 0\ndef off():\n    a.b.GPU = -1", "b.GPU"),
        ("def reset(self):\n    self.gpu = 0\ndef start(self):\n", "job.gpu = -1", "self.gpu"),
        (
            "def start(args, fill):\n    args.gpu = 0\n    fill(args)\n",
            "def fill(args):\n    args.gpu = -1",
            "args.gpu",
        ),
    ],
)
def test_another_file_may_overwrite_the_index(tmp_path, source, other, gpu):
    source += f"    torch.cuda.set_device({gpu})\n    {INIT}"
    code = f'torch.device("cuda", {gpu}) if {gpu} >= 0 else None'
    assert bound(tmp_path, a=source, b=f"import a\n{other}\n") == code


def test_another_file_may_overwrite_the_backend(tmp_path):
    source = 'BACKEND = "nccl"\ndef start():\n    torch.cuda.set_device(0)\n'
    source += "    dist.init_process_group(BACKEND)\n"
    assert "in str(BACKEND)" in bound(tmp_path, a=source, b='import a\na.BACKEND = "gloo"\n')


@pytest.mark.parametrize(
    ("signature", "gpu", "given", "code"),
    [
        ("gpu: int", "gpu", 'torch.device("cuda", 1)', "torch.device(gpu)"),
        ("gpu: torch.device", "gpu", "1", 'torch.device("cuda", gpu)'),
        ("kind, i", "kind + i", '"cuda:", "1"', "torch.device(kind + i)"),
    ],
)
def test_what_is_passed_outweighs_how_it_looks(tmp_path, signature, gpu, given, code):
    source = f"def start({signature}):\n    torch.cuda.set_device({gpu})\n    {INIT}"
    assert bound(tmp_path, a=source, b=f"import a\na.start({given})\n") == code


def test_a_guard_for_one_spelling_is_reported(tmp_path):
    source = "def start(backend):\n    dist.init_process_group(\n"
    source += '        backend, device_id=gpu if backend == "nccl" else None\n    )\n'
    record = finding(tmp_path, a=source, b='import a\na.start("cpu:gloo,cuda:nccl")\n')
    assert "cpu:gloo,cuda:nccl" in record["no_fix_reason"]


PLACE = "def place(gpus, rank):\n    torch.cuda.set_device({})\n"
PATCH = 'import a\nmock = patch("torch.distributed.init_process_group"{})\n'


@pytest.mark.parametrize(
    ("source", "other", "expected"),
    [
        (f"import b\n{START}", PLACE.format("gpus[rank]"), "unsafe"),
        (f"import b\n{START}", PLACE.format("rank"), "safe"),
        (f"import b\ntorch.cuda.set_device(0)\n{INIT}", PLACE.format("rank"), "unsafe"),
        (START, "import a\n" + PLACE.format("gpus[rank]"), "unsafe"),
        (START, 'CODE = """\nimport a\n"""\n' + PLACE.format("gpus[rank]"), "safe"),
        (START + "def train(rank):\n    net.to(2 * rank + 1)\n", "", "unsafe"),
        (f"def start(args):\n    {INIT}    torch.cuda.set_device(args.device)\n", "", "unsafe"),
        (INIT + "net.cuda()\n", "", "unsafe"),
        (f"{INIT}name = f'cuda:{{rank}}'\nnet.to('cuda')\n", "", "unsafe"),
        (INIT, "", "safe"),
        (START, PATCH.format(""), "safe"),
        (START, 'patch("torch.cuda.set_device")\n', "unsafe"),
        (START, 'monkeypatch.setattr(torch.cuda, "set_device", print)\n', "unsafe"),
        (START, PATCH.format("") + 'mock.assert_called_once_with("nccl")\n', "unsafe"),
        (START, PATCH.format(", lambda backend: None"), "unsafe"),
        (START, PATCH.format(", lambda *_, **__: None"), "safe"),
        (START, "import a\ndef fake(backend): pass\ndist.init_process_group = fake\n", "unsafe"),
        (START, "import a\nm.init_process_group.assert_called_with('nccl')\n", "unsafe"),
    ],
)
def test_what_the_rest_of_the_program_does_to_its_safety(tmp_path, source, other, expected):
    assert verdict(tmp_path, a=source, b=other) == expected


@pytest.mark.parametrize(
    ("gpu", "severity"),
    [
        ('int(os.environ["LOCAL_RANK"])', "warns"),
        ("f\"cuda:{os.getenv('LOCAL_RANK', 0)}\"", "warns"),
        ('int(os.environ["SLURM_PROCID"]) % torch.cuda.device_count()', "warns"),
        ("args.local_rank", "warns"),
        ("rank % torch.cuda.device_count()", "warns"),
        ("0", "warns"),
        ("cluster.my_gpu()", "warns"),
        ("3", "breaks"),
        ("args.gpu", "breaks"),
        ("args.gpus[rank]", "breaks"),
        ("(rank + 1) % 4", "breaks"),
        ('int(os.environ["LOCAL_RANK"]) + 2', "breaks"),
        ('int(os.environ["GPU"])', "breaks"),
    ],
)
def test_it_breaks_only_a_mapping_of_ones_own(tmp_path, gpu, severity):
    source = f"def start(args, rank):\n    torch.cuda.set_device({gpu})\n    {INIT}"
    assert finding(tmp_path, a=source)["severity"] == severity


@pytest.mark.parametrize(
    ("use", "severity"),
    [
        ('start(int(os.environ["LOCAL_RANK"]))', "warns"),
        ("torch.multiprocessing.spawn(start)", "warns"),
        ("start(GPUS[rank])", "breaks"),
    ],
)
def test_the_mapping_is_followed_to_other_files(tmp_path, use, severity):
    source = f"def start(gpu):\n    torch.cuda.set_device(gpu)\n    {INIT}"
    assert finding(tmp_path, a=source, b=f"from a import start\n{use}\n")["severity"] == severity


def test_the_usual_start_is_fixed_and_only_warns(tmp_path):
    assert finding(tmp_path, a=START)["severity"] == "warns"
    assert bound(tmp_path, a=START) == 'torch.device("cuda", int(os.environ["LOCAL_RANK"]))'


def test_a_backend_from_outside_is_not_compared_with_one_spelling(tmp_path):
    source = 'def start(slot, backend="nccl"):\n    torch.cuda.set_device(slot)\n'
    source += "    dist.init_process_group(backend)\n"
    code = bound(tmp_path, a=source, b='import a\na.start(3, "cpu:gloo,cuda:nccl")\n')
    assert code == 'torch.device("cuda", slot) if "nccl" in str(backend).lower() else None'


MESH = 'torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) + 2)\ndist.DeviceMesh("cuda", [0])\n'


@pytest.mark.parametrize(
    ("more", "other", "expected"),
    [
        ("", "", "safe"),
        ("torch.cuda.set_device(1)\n", "", None),
        ("", "if rank == 0:\n    dist.new_group([0])\n", None),
        ("", PLACE.format("rank"), "unsafe"),
    ],
)
def test_a_mesh_is_as_careful(tmp_path, more, other, expected):
    assert verdict(tmp_path, "TOR514", a=f"import b\n{MESH}{more}", b=other) == expected


@pytest.mark.parametrize(("member", "expected"), [("_group_start", "unsafe"), ("name", "safe")])
def test_a_class_test_may_guard_another_file(tmp_path, member, expected):
    source = "def is_nccl(backend):\n    return isinstance(backend, dist.ProcessGroupNCCL)\n"
    other = f"import a\nif a.is_nccl(backend):\n    backend.{member}()\n"
    assert verdict(tmp_path, "TOR511", a=source, b=other) == expected


@pytest.mark.parametrize(
    ("between", "gpu"),
    [
        ("place()", "args.gpu"),
        ("place()", 'STATE["gpu"]'),
        ("topology.info()", "args.gpu"),
        ("vars(args).update(found)", "args.gpu"),
        ("args.__dict__.update(gpu=2)", "args.gpu"),
        ("args.__dict__ = found", "args.gpu"),
        ("other.gpu = 2", "args.gpu"),
        ("for _ in steps: pass", "args.gpu"),
        ("@register\ndef step(): pass", "args.gpu"),
        ('args["gpus"].extend(range(4))', 'args["gpus"][rank]'),
        ('args["gpu"] = 2', "args[key]"),
        ("dist.broadcast_object_list(gpus)", "gpus[rank]"),
        ("same_list *= 2", "len(gpus)"),
        ("gpus.append(2)", "(gpus + [0])[0]"),
        ("gpus.insert(0, 2)\nmine = gpus", "mine[0]"),
        ("rank.fill_(2)", "int(rank + 1)"),
        ('env["LOCAL_RANK"] = "2"', 'int(os.environ["LOCAL_RANK"])'),
        ("globals().update(rank=2)", "rank"),
        ("from b import *", "rank"),
    ],
)
def test_a_gpu_is_not_read_before_what_may_change_it(tmp_path, between, gpu):
    source = f"args, gpus, rank, STATE = make()\n{INIT}{between}\ntorch.cuda.set_device({gpu})\n"
    assert "may change" in finding(tmp_path, a=source)["no_fix_reason"]


@pytest.mark.parametrize(
    ("between", "gpu"),
    [
        ('args.backend = "nccl"', "args.gpu"),
        ('os.environ["MASTER_PORT"] = "1"', "args.gpu"),
        ('print("rank {}".format(args.gpu), flush=True)', "args.gpu"),
        ('logger.info("starting")', "args.gpu"),
        ("torch.manual_seed(0)", 'int(os.environ["LOCAL_RANK"])'),
        ("prepare(args)", "rank"),
        ("prepare(args)", "rank % torch.cuda.device_count()"),
    ],
)
def test_what_cannot_change_the_gpu(tmp_path, between, gpu):
    source = f"def start(args, rank):\n    torch.cuda.set_device({gpu})\n    {between}\n    {INIT}"
    assert verdict(tmp_path, a=source) == "safe"


@pytest.mark.parametrize(
    "source",
    [
        f'{INIT}devices = [torch.device("cuda", i) for i in range(4)]\n',
        f'{INIT}free = sum(memory(torch.device("cuda", i)) for i in range(4))\n',
        f"{INIT}assert works, torch.cuda.set_device(2)\n",
        'torch.cuda.set_device(args.gpu)\ndist.init_process_group("nccl", timeout=advance())\n',
        "class Job:\n    @property\n    def gpu(self): return self.base\n    def start(self):\n"
        f"        torch.cuda.set_device(self.gpu)\n        self.base = 2\n        {INIT}",
        f"class Job:\n    {INIT}",
        f"def start(lr):\n    {INIT}    log(**locals())\n",
    ],
)
def test_what_cannot_be_written_at_the_call(tmp_path, source):
    assert verdict(tmp_path, a=source) is None


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("    student.to(device)\n", "unsafe"),
        ("def train(student, device):\n    student.to(device)\n", "unsafe"),
        ('    x.to("cpu").to(torch.half).to(y.device).to(rank + 2)\n', "safe"),
    ],
)
def test_a_gpu_that_is_only_named_must_be_the_only_one(tmp_path, rest, expected):
    source = f"def start(rank, device):\n    {INIT}    teacher.to(rank + 2)\n{rest}"
    assert verdict(tmp_path, a=source) == expected


@pytest.mark.parametrize("local_rank", ["", "None"])
def test_a_gloo_run_does_not_need_a_local_rank(tmp_path, monkeypatch, local_rank):
    write(tmp_path, {"a.py": f"{HEAD}def start(backend):\n    dist.init_process_group(backend)\n"})
    torchfix(tmp_path, "--fix", "--select", "TOR502")
    torch = mock.MagicMock()
    monkeypatch.setenv("LOCAL_RANK", local_rank)
    with mock.patch.dict(sys.modules, {"torch": torch, "torch.distributed": torch.distributed}):
        runpy.run_path(str(tmp_path / "a.py"))["start"]("gloo")
    torch.distributed.init_process_group.assert_called_once_with("gloo", device_id=None)


@pytest.mark.parametrize(("other", "name"), [("from a import *", "_gpu_count"), ("", "gpu_count")])
def test_a_star_import_carries_no_new_variable(tmp_path, other, name):
    assert verdict(tmp_path, a=INIT, b=other) == "safe"
    torchfix(tmp_path, "--fix", "--select", "TOR502")
    assert f"\n{name} = " in (tmp_path / "a.py").read_text()


def test_a_negated_test_is_written_once_and_plainly(tmp_path):
    backend = '"gloo" if os.name == "nt" or not torch.cuda.is_available() else "nccl"'
    select = "if torch.cuda.is_available():\n        torch.cuda.set_device(rank)\n"
    source = f"def run(rank):\n    dist.init_process_group({backend}, rank=rank)\n    {select}"
    torchfix(write(tmp_path, {"a.py": HEAD + source}), "--fix", "--select", "TOR502")
    text = " ".join((tmp_path / "a.py").read_text().split())
    assert 'if torch.cuda.is_available() and os.name != "nt" and rank >= 0 else' in text


def test_its_own_guard_against_minus_one_is_no_finding(tmp_path):
    assert "!= -1" in bound(
        tmp_path, a=f"def setup(lr):\n    torch.cuda.set_device(lr)\n    {INIT}"
    )
    assert torchfix(tmp_path, "--select", "TOR502").status == 0


@pytest.mark.parametrize("leave", ["raise SystemExit(0)", "self.skipTest('no GPU')", "yield"])
def test_a_gpu_is_not_bound_ahead_of_the_test_for_one(tmp_path, leave):
    source = "def run(self, rank):\n    dist.init_process_group(rank=rank)\n"
    source += f"    if not torch.cuda.is_available(): {leave}\n    torch.cuda.set_device(rank)\n"
    assert verdict(tmp_path, a=source) is None
