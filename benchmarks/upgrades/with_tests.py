"""Runs `torchfix upgrade --test` on the ten projects, and times a trace. Exits with 1 on a miss."""

import argparse
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from projects import HOME, Project, copy_source, offline, read_projects, variables

_TORCHFIX = [sys.executable, "-I", "-m", "torchfix"]
_MODES = {"safe": [], "unsafe": ["--unsafe-fixes"]}
_GREEN_AT_LEAST = 7
_COST_AT_MOST = 1.1
_ROUNDS = 5


class Copy(NamedTuple):
    root: Path
    command: list[str]
    variables: dict[str, str]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        options = {"cwd": self.root, "env": self.variables, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def prepare(project: Project, clone: Path, home: Path, options: list[str]) -> Copy:
    root, script = home / "project", home / "script"
    copy_source(project, clone, root)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for git in ("init -q", "remote add origin upstream", "add -Af", "commit -qm Original"):
        subprocess.run(["git", *identity, *git.split()], cwd=root, check=True)
    # Each run starts afresh, and has what the upgrade adds to the requirements, as `uv run` would.
    script.write_text(f"git clean -qdfx --exclude _safe_load.py\n{project.command}")
    preview = shutil.copytree(root, home / "preview", symlinks=True)
    subprocess.run(
        [*_TORCHFIX, "upgrade", "--offline", *options],
        cwd=preview,
        capture_output=True,
        check=False,
    )
    settings = variables(project, home, root, preview, home / "errors", bridged=False)
    return Copy(root, offline(f". {script}"), settings)


def upgrade(copy: Copy, options: list[str], kept: Path) -> tuple[bool, str]:
    """Whether the tests pass, also when they are run again without torchfix, and the verdict."""
    finished = copy.run(
        *_TORCHFIX, "upgrade", "--offline", *options, "--test", shlex.join(copy.command)
    )
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.with_suffix(".page").write_text(finished.stdout)
    kept.with_suffix(".log").write_text(finished.stderr)
    kept.with_suffix(".diff").write_text(copy.run("git", "diff").stdout)
    if finished.returncode not in (0, 1):
        sys.exit(f"torchfix failed: see {kept}.log")
    is_green = "\nTests: passed on" in finished.stdout
    if is_green and copy.run(*copy.command).returncode:
        sys.exit(f"the tests pass only under the trace: see {kept}.page")
    runs = finished.stderr.count("Test run ")
    return is_green, f"{finished.stdout.splitlines()[0].partition(': ')[2]}, in run {runs}"


def cost(copy: Copy) -> tuple[float, float]:
    """CPU seconds without and with a trace, in turns."""

    def seconds(*prefix: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        copy.run(*prefix, *copy.command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    traced = [*_TORCHFIX, "trace", "--out", str(copy.root.with_name("trace")), "--"]
    plain, slowed = zip(*((seconds(), seconds(*traced)) for _ in range(_ROUNDS)), strict=True)
    return median(plain), median(slowed)


def main() -> int:
    projects = read_projects()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with a git clone of each project")
    parser.add_argument("--only", nargs="+", choices=projects, help="judges no count")
    parser.add_argument("--cost", action="store_true", help="also time the test suites")
    arguments = parser.parse_args()
    green, ratios = dict.fromkeys(_MODES, 0), [0.0]
    print("| Project | `upgrade --test` | With `--unsafe-fixes` | Traced over plain |")
    print("|---|---|---|---|")
    for name in arguments.only or projects:
        project, cells, timing = projects[name], [], ""
        for mode, options in _MODES.items():
            with tempfile.TemporaryDirectory() as home:
                copy = prepare(project, arguments.clones / name, Path(home), options)
                is_green, verdict = upgrade(copy, options, HOME / "with-tests" / name / mode)
                green[mode] += is_green
                cells.append(verdict)
                if arguments.cost and options and "pytest " in project.command:
                    plain, traced = cost(copy)
                    ratios.append(traced / plain)
                    timing = f"{ratios[-1]:.2f} ({traced:.1f} s, {plain:.1f} s)"
        print("|", " | ".join([name, *cells, timing]), "|", flush=True)
    print(f"| Tests pass | {green['safe']} | {green['unsafe']} | |")
    is_enough = bool(arguments.only) or green["unsafe"] >= _GREEN_AT_LEAST
    return int(not is_enough or max(ratios) > _COST_AT_MOST)


if __name__ == "__main__":
    sys.exit(main())
