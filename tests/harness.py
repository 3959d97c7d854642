"""Shared by the tests: fixture cases, and running the command."""

import ast
import contextlib
import functools
import io
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pyflakes.checker import Checker

from torchfix import engine
from torchfix.analysis.module import Module
from torchfix.cli.main import run
from torchfix.run import rule_set, workers
from torchfix_codemods import rules

# Tests swap rules and limits, which no key of the cache covers. Its own tests turn it on.
os.environ["TORCHFIX_NO_CACHE"] = "1"
os.environ["TORCHFIX_OFFLINE"] = "1"  # The tests of resolving bring an index of their own.

REPOSITORY = Path(__file__).parents[1]
FIXTURES = REPOSITORY / "fixtures"
CASES = sorted(
    path.relative_to(FIXTURES / "before").as_posix() for path in FIXTURES.glob("before/*/*")
)
_OWN = {".git", ".torchfix_cache"}

LOAD = 'import torch\n\nstate = torch.load("a.pt")\n'
SET = "import torch\n\ntorch.optim.SGD(set(net.parameters()))\n"
SET_FIXED = SET.replace("set(", "list(")
SWITCH = 'import os\n\nos.environ["TORCH_DIST_USE_NCCL2"] = "0"\n'


class Result(NamedTuple):
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


def torchfix(directory, *arguments, stdin=b""):
    """Runs the command in this process, as if started in `directory`."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", write_through=True)
        for name, data in {"stdin": stdin, "stdout": b"", "stderr": b""}.items()
    }
    workers.project_at.cache_clear()
    rule_set.users_rules.cache_clear()
    with contextlib.ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        stack.enter_context(mock.patch.multiple(sys, **streams))
        os.chdir(directory)
        status = run([str(argument) for argument in arguments])
    out, err = (streams[name].buffer.getvalue() for name in ("stdout", "stderr"))
    return Result(status, out, err.decode())


def write(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def contents(path):
    """The bytes of a file, or of every file under a directory, by relative name."""
    if path.is_file():
        return {path.name: path.read_bytes()}
    names = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    return {n.as_posix(): (path / n).read_bytes() for n in names if _OWN.isdisjoint(n.parts)}


def copy_case(case, directory, side="before"):
    return write(directory, contents(FIXTURES / side / case))


def codes_with_a_fix():
    before, after = FIXTURES / "before", FIXTURES / "after"
    codes = {rule.code for rule in rules.all_rules()}
    return {code for code in codes if contents(before / code) != contents(after / code)}


def options_for(case):
    """A case runs the rules of its folder. One with `2_16` in its name targets that release."""
    family, name = case.split("/")
    return ["--select", family] * family.startswith("TOR") + ["--target", "2.16"] * ("2_16" in name)


def use_rules(monkeypatch, chosen):
    monkeypatch.setattr(rules, "all_rules", functools.wraps(rules.all_rules)(lambda: tuple(chosen)))


def git(directory, *arguments, stdin=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    command = [shutil.which("git"), *identity, "-c", "core.autocrlf=false", *arguments]
    return subprocess.run(command, cwd=directory, input=stdin, check=True, capture_output=True)


def check_or_die(source, context):
    """Here, where a spawned worker can import it."""
    if source == b"die":
        os._exit(1)
    return engine.check(source, context)


def fix_or_die(source, context, fix=engine.fix):
    outcome = fix(source, context)
    if context.path.name == "fatal.py":
        os.kill(os.getpid(), signal.SIGTERM)
    return outcome


def fixed(directory, source, *arguments):
    """The text of one file after `--fix`."""
    result = torchfix(write(directory, {"a.py": source}), "--fix", *arguments)
    assert result.status != 2, result.err
    return (directory / "a.py").read_bytes().decode()


def comments(parsed):
    return Counter(Module(parsed).comments.values())


def lint(parsed):
    """pyflakes' warnings, such as undefined names and unused imports, without their lines."""
    return Counter(
        (type(message).__name__, message.message_args[:1])
        for message in Checker(ast.parse(parsed.readable)).messages
        if type(message).__name__ != "ImportStarUsage"
    )
