"""Shapes of input whose cost could grow faster than their size, each at one and ten times."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measuring import Command, Cost, measure

Files = dict[str, str]

_ROUNDS = 5
_SWITCH = 'import os\n\nos.environ["TORCH_DIST_USE_NCCL2"] = "0"\n'
_IMPORTS = "import argparse\n\nimport torch\n"
_SAVER = """

def save(model, path):
    torch.save({"model": model.state_dict(), "args": argparse.Namespace()}, path)
"""
_LOADER = '\n\ndef load§(path):\n    state = torch.load(path)\n    return state["args"]\n'
_AUTOCAST = "\n\ndef f§(a):\n    with torch.cuda.amp.autocast():\n        return a\n"
_REMOVED = "x§ = torch.symeig(a)"
_DIFF = ("--diff", "--unsafe-fixes")


def repeated(head: str, part: str, **others: str) -> Callable[[int], Files]:
    """One Python file. In `part`, § stands for its number."""
    return lambda size: {
        "a.py": head + "".join(part.replace("§", str(n)) for n in range(size)),
        **{f"{name}.txt": text for name, text in others.items()},
    }


def package(text: str) -> Callable[[int], Files]:
    return lambda size: {
        "package/__init__.py": "",
        **{f"package/m{n}.py": text.replace("§", str(n)) for n in range(size)},
    }


def sweep(size: int) -> Files:
    launches = (f"torchrun --nproc-per-node 8 train.py --seed {n} > log{n}\n" for n in range(size))
    return {"train.py": _SWITCH, "sweep.sh": "pip install torch==2.4.0\n" + "".join(launches)}


def pairs(size: int) -> Files:
    files = {f"run{n}.sh": f"python job{n}.py\n" for n in range(size)}
    return files | {f"job{n}.py": _SWITCH for n in range(size)}


def namesakes(size: int) -> Files:
    files = {f"job{n}/run.sh": "python train.py\n" for n in range(size)}
    return files | {f"job{n}/train.py": _SWITCH for n in range(size)}


def include_chain(size: int) -> Files:
    text = "-r {}.txt\ntorch==2.4.0\npackage{}==1.0\n"
    return {f"requirements/{n}.txt": text.format(n + 1, n) for n in range(size)}


def elif_chain(size: int) -> Files:
    arms = "    el".join(f"if x == {n}:\n        y = torch.load(x)\n" for n in range(size))
    return {"a.py": f"import torch\n\n\ndef f(x):\n    {arms}    return y\n"}


def spaces(size: int) -> Files:
    """The time of one such line is too short to measure."""
    return {"requirements.txt": f"numpy{' ' * size}1.26\n" * 400 + "torch==2.4.0\n"}


class Shape(NamedTuple):
    files: Callable[[int], Files]
    size: int
    arguments: tuple[str, ...] = _DIFF
    shows: str = r"(?m)^\+[^+]"  # What the output has, if the run took the path that is meant.

    def write(self, size: int, folder: Path) -> Path:
        """As a git repository, which `upgrade` asks for."""
        for name, text in self.files(size).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
            subprocess.run(["git", *command], cwd=folder, check=True)
        return folder


SHAPES = {
    "launches in a sweep script": Shape(sweep, 1500),
    "script and launcher pairs": Shape(pairs, 60),
    "pairs whose scripts share a name": Shape(namesakes, 60),
    "files in a `-r` chain": Shape(include_chain, 100),
    "`elif`s in a chain": Shape(elif_chain, 90),
    "spaces in a requirement": Shape(spaces, 1000),
    "files of one package that save and load": Shape(
        package(_IMPORTS + _SAVER + _LOADER), 40, shows=r"\+.*safe_globals.*Namespace"
    ),
    "`noqa` comments": Shape(
        repeated("import torch\n\n", f"{_REMOVED}  # noqa: TOR001\ny = 1  # noqa: TOR001\n"),
        500,
        (),
        "for TOR001 suppresses nothing",
    ),
    "findings under `--add-noqa`": Shape(
        repeated("import torch\n\n", f"{_REMOVED}\n"), 600, ("--add-noqa",), "Suppressed"
    ),
    "alike changes under `upgrade --test`": Shape(
        repeated("import torch\n", _AUTOCAST), 200, ("upgrade", "--test", "true"), "Tests: passed"
    ),
    "loads in one scope": Shape(
        repeated(
            f"{_IMPORTS}{_SAVER}\n\ndef resume(model, path):\n",
            '    state = torch.load(path)\n    model.load_state_dict(state["model"])\n',
        ),
        100,
    ),
    "functions that load, under an old pin": Shape(
        repeated(_IMPORTS + _SAVER, _LOADER, requirements="torch==2.4.0\n"), 100
    ),
    "saves and loads of a buffer": Shape(
        repeated(
            "import io\n\nimport torch\n",
            "\n\ndef copy§(model):\n    buffer = io.BytesIO()\n    torch.save(model, buffer)\n"
            "    buffer.seek(0)\n    return torch.load(buffer)\n",
        ),
        100,
        shows=r"\+.*weights_only=False",
    ),
    "imports of `autocast` in functions": Shape(
        repeated(
            "",
            "def f§(a):\n    from torch.cuda.amp import autocast\n\n"
            "    with autocast():\n        return a\n\n\n",
        ),
        120,
    ),
    "scripted functions under `--target 2.16`": Shape(
        repeated("import torch\n", "\n\n@torch.jit.script\ndef f§(x):\n    return x + 1\n"),
        350,
        (*_DIFF, "--target", "2.16"),
        r"-@torch.jit.script",
    ),
}


def growth(torchfix: Path) -> Iterator[tuple[str, float, str]]:
    """For each shape, how many times longer ten times its size takes, without start-up."""
    for name, shape in SHAPES.items():
        sizes = 1, (size := shape.size), 10 * size
        rounds = [[_cost(torchfix, shape, n).cpu for n in sizes] for _ in range(_ROUNDS)]
        # A busy machine only adds time, and a difference of two times magnifies that.
        start_up, small, large = map(min, zip(*rounds, strict=True))
        detail = f"{large:.2f} s for {10 * size}, {small:.2f} s for {size}, {start_up:.2f} s for 1"
        yield f"Ten times the {name}", (large - start_up) / (small - start_up), detail


def memory(torchfix: Path) -> tuple[str, float, str]:
    """Of a file just under the limit, with a finding and no `def` to divide it at."""
    shape = Shape(repeated("import torch\n\ntorch.symeig(a)\n", "x§ = torch.add(a, §)\n"), 168_000)
    own = _cost(torchfix, shape._replace(arguments=(), shows="TOR001"), shape.size).megabytes
    with tempfile.TemporaryDirectory() as name:
        parsing: Command = [sys.executable, "-c", "import ast; ast.parse(open('a.py').read())"]
        bare = measure(parsing, shape.write(shape.size, Path(name))).megabytes
    return "Memory for a 4.8 MB file, over `ast.parse`", own / bare, f"{own:.0f} MB, {bare:.0f} MB"


def _cost(torchfix: Path, shape: Shape, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        cost = measure([torchfix, *shape.arguments, "-n", "-j1"], shape.write(size, Path(name)))
    if not re.search(shape.shows, cost.output.decode()):
        sys.exit(f"{shape.arguments} no longer prints `{shape.shows}`:\n{cost.output.decode()}")
    return cost
