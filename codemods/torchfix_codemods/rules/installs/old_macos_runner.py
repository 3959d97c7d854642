"""A CI job installs torch on macOS 14 or older.

Torch 2.15 needs macOS 15 for MPS. Its wheels still install on macOS 14 with Apple silicon, so a
job there that uses only the CPU keeps working, and is left alone if the project's code names no
MPS. Otherwise it only warns, since most code falls back to the CPU. There are no wheels
for older systems or Intel Macs.

The fix changes GitHub's `macos-14` to `macos-15`. It is unsafe, since runners are your policy.
There is none for Intel runners, or where the job already has macOS 15 or names the old one again.
"""

import re
from collections.abc import Iterator

from torchfix.api import Context, Fix, NoFix, Project, Report, TextFile, TextRule
from torchfix_codemods.jobs.kinds import FILES
from torchfix_codemods.releases.table import target_of

_RUNNER = r"(?i)macos-(\d\d)(?!\d)"
_NOTE = "check the tools that the new runner has installed"


def check(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.jobs import reading, requirements

    wanted = target_of(context)
    new = wanted.mps if wanted.mps.isdigit() else wanted.macos
    found = {
        version.span: (job, runner, version)
        for job in reading.jobs_in(file, context.project)
        for runner in job.runners
        if (version := runner.search(_RUNNER)) and version.is_here and int(version.text) < int(new)
        if any(requirements.brings_torch(r) for r in job.requirements)
    }
    reported = frozenset(runner.span for _, runner, _ in found.values())
    for place, (job, runner, version) in found.items():
        has_wheels = int(version.text) >= int(wanted.macos) and not runner.text.endswith("-large")
        if has_wheels and not context.project.fact(_may_use_mps):
            continue
        fix: Fix | NoFix
        if not has_wheels or not re.fullmatch(rf"{_RUNNER}(-xlarge)?", runner.text):
            fix = NoFix(f"choose a runner with macOS {new} or newer on Apple silicon")
        elif lines := reading.lines_with(
            file, f"(?i)macos-({version}|{new})", job.extent, reported
        ):
            rival = f"line {lines[0]} names macOS {version} or {new} too"
            fix = NoFix(f"{rival}; move to {new} or drop this entry")
        else:
            fix = reading.bump(file, [(version, new)], _NOTE)
        lacks = "does not support MPS" if has_wheels else "has no wheels"
        message = f"torch {wanted} {lacks} on `{runner}`"
        yield Report(place, message, fix, "warns" if has_wheels else None)


def _may_use_mps(project: Project) -> bool:
    """Lightning and accelerate pick it by themselves. A project without code may run any."""
    has_torch = False
    for source in map(project.read, project.python_files):
        if re.search(rb"mps\b|MPS|import (?:pytorch_)?lightning|accelerat", source):
            return True
        has_torch = has_torch or b"import torch" in source
    return not has_torch


rule = TextRule("TOR605", "old-macos-runner", __doc__, FILES, (_RUNNER,), check)
