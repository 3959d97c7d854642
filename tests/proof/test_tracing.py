"""Breaks that only a run shows, and what a trace leaves as it is."""

import os
import re
import subprocess
import sys

import pytest

from harness import FIXTURES, REPOSITORY, contents, git, torchfix, write
from proof.run import ANCIENT, NEW, NEXT, OLD
from proof.torches import ENVIRONMENT, PROGRAMS, require
from rollouts import tickets
from torchfix.formats.trace import read_trace
from torchfix_codemods.tracing import KINDS
from traces import committed

TRACED = FIXTURES / "traced"
TORCHFIX = [sys.executable, "-m", "torchfix"]
ON_TWO_GPUS = "for r in 0 1; do LOCAL_RANK=$r python -m fake_cuda main.py || s=1; done; exit $s"
# What is traced, what must pass afterwards, and the error on 2.15.
CASES = {
    "load": ("python main.py", "python main.py", "UnpicklingError"),
    "save": ("python train.py", "python train.py && python main.py", "UnpicklingError"),
    "handler": ("python main.py", "python main.py", "TypeError"),
    "optimizer": ("python main.py", "python main.py", "FutureWarning"),
    "gpu": (ON_TWO_GPUS, ON_TWO_GPUS, "AssertionError"),
    "warning": ("python main.py", "python main.py", "UserWarning"),
    "name": ("python main.py", "python main.py", "TypeError"),
}


def run(release, directory, *command):
    variables = {
        "PATH": f"{require(release).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{TRACED / 'site-packages'}{os.pathsep}{PROGRAMS}",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    options = {"cwd": directory, "env": ENVIRONMENT | variables, "timeout": 400}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def sh(release, directory, command):
    return run(release, directory, "sh", "-c", command)


def trace(release, directory, command):
    return run(release, directory, *TORCHFIX, "trace", "--out", "run.trace", "sh", "-c", command)


def events(directory, kind):
    return [event for event in read_trace(directory / "run.trace", KINDS) if event.kind == kind]


@pytest.mark.parametrize("kind", CASES)
def test_a_break_that_the_source_hides_is_fixed_from_a_trace(tmp_path, kind):
    traced, command, error = CASES[kind]
    by_source = write(tmp_path / "by_source", contents(TRACED / kind))
    torchfix(by_source, "--fix", "--unsafe-fixes")
    assert error in sh(NEW, by_source, command).stderr

    folder = write(tmp_path / "by_trace", contents(TRACED / kind))
    options = ["--fix", "--wrap-loads", "auto", "--trace", "run.trace"]
    options += ["--unsafe-fixes"] * (kind in ("load", "warning", "name"))
    for _ in range(1 + (kind == "warning")):  # Its first warning ends the run.
        trace(OLD, folder, traced)
        assert torchfix(folder, *options).status == 0
    for release in (OLD, NEW):
        finished = sh(release, folder, command)
        assert finished.returncode == 0, finished.stderr
    fixed = contents(folder)
    assert torchfix(folder, *options).status == 0
    assert contents(folder) == fixed


OPERATIONS = """
import torch, torch.nn.functional as F
z, real = torch.tensor([1j, 2j]), torch.ones(2, 2)
changed = [lambda n=n: getattr(torch, n)(z) for n in "sort argsort msort argmax argmin aminmax histc isposinf isneginf view_as_complex".split()]
changed += [lambda n=n: getattr(torch, n)(z, z) for n in "maximum minimum fmax fmin max min".split()]
changed += [lambda: z.topk(1), lambda: z.max(0), lambda: z.min(0), lambda: real.imag, lambda: torch.view_as_real(real)]
changed += [lambda k=k: getattr(F, f"adaptive_avg_pool{k}d")(torch.ones(3), 2) for k in (1, 2, 3)]
same = [z.max, z.median, lambda: z < z, lambda: z.clamp(0), lambda: torch.view_as_complex(real.int()), lambda: real.view(3)]
for number, operation in enumerate(changed + same):
    source = f"try:\\n    operation()\\nexcept (RuntimeError, TypeError, ValueError):\\n    print({number})\\n"
    open(f"case{number}.py", "w").write(source)
    exec(compile(source, f"case{number}.py", "exec"))
"""


@pytest.mark.parametrize("release", [OLD, NEW, NEXT])
def test_exactly_the_errors_that_changed_their_class_are_recorded(tmp_path, release):
    finished = trace(release, write(tmp_path, {"main.py": OPERATIONS}), "python main.py")
    assert finished.stdout.split() == list(map(str, range(30)))
    seen = {e.stack[-1].path.stem: e.facts["new"] for e in events(tmp_path, "changed-error")}
    assert seen == {f"case{n}": "TypeError" if n < 21 else "ValueError" for n in range(24)}


UNCHANGED = """
import contextlib, copy, inspect, io, pickle, sys, warnings
import torch

torch.manual_seed(0)
model = torch.nn.Linear(3, 2)
optimizer = torch.optim.Adam({model.weight})
model(torch.randn(3)).sum().backward()
optimizer.step()
for zipped in (True, False):
    stream = io.BytesIO()
    torch.save(model.state_dict(), stream, _use_new_zipfile_serialization=zipped)
    stream.seek(0)
    print(torch.load(stream)["weight"], stream.tell(), len(stream.getvalue()))
print(pickle.loads(pickle.dumps(copy.deepcopy(optimizer))).defaults["lr"])
print(inspect.signature(torch.optim.Optimizer), inspect.signature(torch.distributed.init_process_group))
for function in (torch.optim.Optimizer.__init__, torch.distributed.init_process_group, torch.cuda.set_device, torch.nn.parallel.DistributedDataParallel):
    print(inspect.getfullargspec(function))
print(pickle.loads(pickle.dumps(torch.cuda.set_device)) is torch.cuda.set_device, sys.path)


def guarded(x):
    with contextlib.suppress(KeyError):
        x = x + 1
    if x.ndim > 3:
        raise RuntimeError("too many")
    return x.sin()


class Refused(RuntimeError):
    def __init__(self, why):
        super().__init__(why)


def falling_back(z):
    try:
        if z.ndim:
            raise Refused("no")
    except Refused:
        z = z + 1
    print("a graph break")
    try:
        return torch._dynamo.disable(lambda: z.argmax())()
    except (RuntimeError, TypeError):
        return z.abs().argmax()


is_new = torch.__version__ >= "2.14"
print(torch.compile(falling_back, backend="eager")(torch.tensor([1j, 2j])))
print(torch.compile(guarded, backend="eager", fullgraph=is_new)(torch.ones(2)))
torch.load(io.BytesIO(stream.getvalue()[:-4]))
"""


@pytest.mark.parametrize("release", [ANCIENT, NEW])
def test_output_and_status_stay_as_they_are(tmp_path, release):
    write(tmp_path, {"main.py": UNCHANGED})
    plain, traced = (
        sh(release, tmp_path, "python main.py"),
        trace(release, tmp_path, "python main.py"),
    )
    assert "0.9093" in plain.stdout and "Warning" in plain.stderr and plain.returncode == 1
    assert (traced.returncode, traced.stdout, traced.stderr) == (1, plain.stdout, plain.stderr)
    assert {event.facts["format"] for event in events(tmp_path, "load")} == {"zip", "legacy"}


CHILDREN = """
import os, subprocess, sys
import torch

def by_subprocess(): torch.save(1, "subprocess.pt")
def by_torchrun(): torch.save(1, "torchrun.pt")
def by_spawn(_): torch.save(1, "spawn.pt")
def by_loader(batch): torch.save(1, "loader.pt")
def test_by_xdist(): torch.save(os.environ["PYTEST_XDIST_WORKER"], "xdist.pt")

if __name__ == "__main__" and "LOCAL_RANK" in os.environ:
    by_torchrun()
elif __name__ == "__main__":
    subprocess.run([sys.executable, "-c", "import main; main.by_subprocess()"], env={**os.environ, "PYTHONPATH": "."}, check=True)
    torch.multiprocessing.spawn(by_spawn)
    list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=by_loader))
"""


def test_child_processes_are_traced(tmp_path):
    command = "python main.py && torchrun --standalone --local-addr 127.0.0.1 main.py && pytest -n 1 main.py"
    finished = trace(NEW, write(tmp_path, {"main.py": CHILDREN}), command)
    assert finished.returncode == 0, finished.stderr
    functions = {event.stack[0].function for event in events(tmp_path, "save")}
    assert functions == set(re.findall(r"def (\w+)", CHILDREN))


def test_upgrade_takes_rounds_and_is_verified_only_on_the_target(tmp_path):
    files = contents(TRACED / "handler") | {"load.py": (TRACED / "load/main.py").read_bytes()}
    write(tmp_path, files | {"requirements.txt": "torch==2.14.1\n", ".gitignore": "*.pt\n"})
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "start")
    command = [*TORCHFIX, "upgrade", "--unsafe-fixes", "--test", "python load.py && python main.py"]
    on_old = run(OLD, tmp_path, *command)
    assert on_old.returncode == 1
    assert "passed on torch 2.14.1" in on_old.stdout and "does not verify" in on_old.stdout
    assert (tmp_path / "requirements.txt").read_text() == "torch==2.15.0\n"
    on_new = run(NEW, tmp_path, *command, "--allow-dirty")
    assert on_new.returncode == 0, on_new.stdout
    assert "verified by the tests" in on_new.stdout and "no test ran: none" in on_new.stdout


COPYING = """
import io, torch
def duplicate(net):
    buffer = io.BytesIO()
    torch.save(net, buffer)
    buffer.seek(0)
    return torch.load(buffer)
def keep(thing, path):
    torch.save(thing, path)
def read(path):
    return torch.load(path)
"""
TOY = """
import library, torch
class Toy(torch.nn.Module): pass
def test_copy(): library.duplicate(Toy())
def test_file(tmp_path):
    library.keep(Toy(), tmp_path / "a.pt")
    library.read(tmp_path / "a.pt")
"""


def test_a_class_of_the_tests_never_gets_into_the_library(tmp_path):
    write(tmp_path, {"library.py": COPYING, "test_copy.py": TOY})
    command = ["upgrade", "--allow-dirty", "--unsafe-fixes", "--test", "python -m pytest -q"]
    finished = run(NEW, tmp_path, *TORCHFIX, *command)
    text = (tmp_path / "library.py").read_text()
    assert (finished.returncode, "Toy" in text, text.count("weights_only=False")) == (1, False, 1)
    assert "library.py:12" in finished.stdout and "callers may save any class" in finished.stdout
    other = "python -c 'import library, torch; library.duplicate(torch.nn.GRU(1, 1))'"
    assert sh(NEW, tmp_path, other).returncode == 0


def test_a_need_that_only_the_tests_show_joins_the_list(tmp_path):
    main = """
import argparse, importlib, torch
best = importlib.import_module("numpy").float64(1)
torch.save({"args": argparse.Namespace(), "best": best}, "a.pt")
torch.load("a.pt")
"""
    command = ["upgrade", "--allow-dirty", "--unsafe-fixes", "--test", "python main.py"]
    finished = run(NEW, write(tmp_path, {"main.py": main}), *TORCHFIX, *command)
    assert finished.returncode == 0, finished.stdout
    assert (tmp_path / "main.py").read_text().count("safe_globals") == 1


def test_the_walk_through_is_real(tmp_path):
    page = (REPOSITORY / "docs/walk-through.md").read_text("utf-8")
    command = [*TORCHFIX, "upgrade", "--allow-dirty", "--test", "python -m pytest -q"]
    first = run(NEW, committed(tickets(tmp_path), {}), *command)
    assert first.returncode == 1 and first.stdout in page
    git(tmp_path, "apply", stdin=re.search(r"(?s)```diff\n(.*?)```", page)[1].encode())
    second = run(NEW, tmp_path, *command)
    assert second.returncode == 0 and second.stdout.splitlines()[0].partition(": ")[2] in page
