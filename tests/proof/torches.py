"""Running programs on real PyTorch, before and after torchfix."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import FIXTURES, contents, torchfix, write
from proof.run import RELEASES, python_for

PROGRAMS = FIXTURES / "programs"
# The machine's own settings must not decide an outcome.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("TORCH_", "PYTHON"))
    and name not in ("LOCAL_RANK", "RANK", "WORLD_SIZE")
}


class Run(NamedTuple):
    result: object  # What the program left in its variable `result`.
    error: str | None
    details: str
    warnings: list[str]

    @property
    def value(self):
        assert self.error is None, self.details
        return self.result


def require(release):
    if python := python_for(release):
        return python
    message = f"torch {release} is not installed; run tests/proof/run.py"
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


class Torches:
    def __init__(self):
        self._servers = {}

    def run(self, release, code, directory, **environment):
        """In a new process that has done nothing but import torch."""
        if release not in self._servers:
            command = [require(release), Path(__file__).with_name("forkserver.py")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._servers[release] = subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes)
        server = self._servers[release]
        request = {
            "code": code,
            "directory": str(directory),
            "environment": environment,
            "path": [str(directory), str(PROGRAMS)],
        }
        print(json.dumps(request), file=server.stdin, flush=True)
        return Run(**json.loads(server.stdout.readline()))

    def on_each(self, code, directory, releases=RELEASES, **environment):
        for release in releases:
            require(release)
        with ThreadPoolExecutor(len(releases)) as pool:
            runs = pool.map(lambda r: self.run(r, code, directory, **environment), releases)
            return dict(zip(releases, runs, strict=True))

    def close(self):
        for server in self._servers.values():
            server.communicate()


def shell(release, command, directory, **environment):
    """The output of a command that is run with this release's `python` and `torchrun`."""
    path = f"{require(release).parent}{os.pathsep}{os.environ['PATH']}"
    finished = subprocess.run(
        command,
        shell=True,
        cwd=directory,
        env=ENVIRONMENT | environment | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def before_and_after(directory, files, *options):
    """Two folders: the files as given (or a fixture's), and as torchfix really rewrites them."""
    files = contents(FIXTURES / files) if isinstance(files, str) else files
    before, after = write(directory / "before", files), write(directory / "after", files)
    result = torchfix(after, "--fix", *options)
    assert result.status != 2, result.err
    assert contents(after) != contents(before)
    return before, after


def fixed_definitions(fixture):
    """The names of the `fix_…` functions and classes in a fixture."""
    lines = (FIXTURES / fixture).read_text("utf-8").splitlines()
    names = (line.split()[1] for line in lines if line.startswith(("def fix_", "class fix_")))
    return [name.partition("(")[0].rstrip(":") for name in names]
