"""Rewrites `fixtures/after`, `fixtures/findings` and `docs/rules.md`. Read the diff afterwards."""

import re
import shutil
import tempfile
from pathlib import Path

from harness import CASES, FIXTURES, REPOSITORY, contents, copy_case, torchfix, write
from torchfix.cli.explain import describe
from torchfix.rules import all_rules


def rule_reference():
    head = "# Rules\n\n<!-- Generated from the rules' docstrings by tests/regenerate.py. -->\n"
    return "\n".join([head, *map(describe, all_rules())])


def transcript(directory):
    """Checks and then fixes a case, and returns what was said about places in it."""
    said = torchfix(directory).out + torchfix(directory, "--fix").err
    return "".join(line for line in said.splitlines(keepends=True) if re.search(r"\d: TOR", line))


def main():
    for side in ("after", "findings"):
        shutil.rmtree(FIXTURES / side, ignore_errors=True)
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            directory = copy_case(case, Path(name))
            write(FIXTURES / "findings", {f"{case.removesuffix('.py')}.txt": transcript(directory)})
            after = FIXTURES / "after" / case
            write(after.parent if case.endswith(".py") else after, contents(directory))
    (REPOSITORY / "docs" / "rules.md").write_bytes(rule_reference().encode())


if __name__ == "__main__":
    main()
