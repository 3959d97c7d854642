"""Writes the expected results in `fixtures/`, and the generated pages. Read the diff afterwards.

Given folder names such as `TOR501`, it rewrites only those cases.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import CASES, FIXTURES, REPOSITORY, contents, copy_case, options_for, torchfix, write
from reference import PAGES
from rollouts import tickets


def transcript(case, directory):
    """Checks and then fixes a case, and returns what was said about places in it."""
    options = options_for(case)
    said = torchfix(directory, *options).out
    said += torchfix(directory, "--fix", "--unsafe-fixes", *options).err
    return "".join(line for line in said.splitlines(keepends=True) if re.search(r"\d: TOR", line))


def main(families):
    for side in ("after", "findings"):
        for family in families or [""]:
            shutil.rmtree(FIXTURES / side / family, ignore_errors=True)
    for case in CASES:
        if families and case.split("/")[0] not in families:
            continue
        with tempfile.TemporaryDirectory() as name:
            directory = copy_case(case, Path(name))
            write(
                FIXTURES / "findings",
                {f"{case.removesuffix('.py')}.txt": transcript(case, directory)},
            )
            after = FIXTURES / "after" / case
            write(after.parent if case.endswith(".py") else after, contents(directory))
    if not families:
        write(REPOSITORY / "docs", {name: page() for name, page in PAGES.items()})
        with tempfile.TemporaryDirectory() as name:
            write(FIXTURES, {"demo-plan.txt": torchfix(tickets(Path(name)), "plan").out})


if __name__ == "__main__":
    main(sys.argv[1:])
