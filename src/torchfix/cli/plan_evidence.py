"""Runs the check that a plan is built on, and spells the commands that repeat it."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torchfix import engine
from torchfix.api.rules import Context
from torchfix.cli.options import discovery_for
from torchfix.config.selection import DEFAULT, selected
from torchfix.config.settings import SettingsLoader
from torchfix.formats.source_files import is_source
from torchfix.model.errors import UsageError
from torchfix.model.findings import Finding, Outcome
from torchfix.model.wording import display_name
from torchfix.output.streams import open_stream
from torchfix.project.git import git_root
from torchfix.project.listing import list_files
from torchfix.project.project import find_root
from torchfix.run.results import outcomes_of, unreadable
from torchfix.run.workers import Action, project_at, run_all
from torchfix.splitting.codeowners import codeowners_in
from torchfix_codemods import checkpoints
from torchfix_codemods.rollout.evidence import Evidence
from torchfix_codemods.rollout.source_facts import may_have_facts, source_facts
from torchfix_codemods.rules import all_rules

_FOREIGN = "it is generated or vendored, and does not pass a check; name it to see why"
_SELECTORS = ("select", "extend_select", "ignore")


def gather(
    directory: Path, options: Mapping[str, Any], jobs: int, dialect: str | None
) -> tuple[Evidence, set[Path]]:
    """The evidence, and those of its unread files that are not at fault."""
    discovery = discovery_for(options, [str(directory)])
    loader, rules = discovery.loader, discovery.rules
    targets = discovery.targets([str(directory)])
    if not targets and not discovery.unreadable:
        raise UsageError(f"{display_name(directory)}: no Python or project files to plan for")
    if any(target.settings.baseline for target in targets):
        options = {**options, "baseline": False}  # It would hide what the commands are to show.
    errors = unreadable(discovery)
    skipped: dict[Path, str] = {}
    findings: dict[Path, Sequence[Finding]] = {}
    observed = {}
    check = partial(engine.check, observer=partial(source_facts, directory))
    checked = outcomes_of(discovery, check, targets, jobs)
    outcomes = open_stream(sys.stderr).track(checked, len(targets))
    for outcome, target in zip(outcomes, targets, strict=True):
        if discovery.leaves_alone(target, outcome):
            outcome = Outcome(skipped=None if outcome.is_clean() else _FOREIGN, observed=())
        findings[target.path], observed[target.path] = outcome.findings, outcome.observed
        if reason := outcome.error or outcome.skipped:
            (errors if outcome.error else skipped)[target.path] = reason
    cached = [t for t in targets if observed.get(t.path, ()) is None and t.path not in errors]
    again = run_all(partial(_observe, check), cached, jobs)
    observed |= {target.path: each.observed for target, each in zip(cached, again, strict=True)}
    root = find_root(directory, directory)
    listed = list(map(Path, list_files(directory)))
    files = _without_excluded(listed, directory, loader)

    def context_of(folder: Path) -> Context:
        project = project_at(root, rules.library)
        return Context(folder / "setup.py", loader.for_directory(folder), project)

    top = git_root(directory) or root
    owners_file, codeowners = codeowners_in(top, dialect) or (None, None)

    def owners_of(path: Path) -> tuple[str, ...]:
        if not (codeowners and path.is_relative_to(top)):
            return ()
        return tuple(sorted(codeowners.of(path.relative_to(top).as_posix())))

    evidence = Evidence(
        directory=directory,
        root=root,
        files=files,
        excluded=len(listed) - len(files),
        findings=findings,
        unread=errors | skipped,
        checkpoints={
            path: checkpoints.inspect(path)  # `discovery_for` has refused unreadable ones.
            for given in options["checkpoints"]
            for path in checkpoints.find_checkpoints(Path(os.path.realpath(given)), [])
        },
        inspect_command=shlex.join(["torchfix", "inspect", "--", *options["checkpoints"]]),
        observed={path: facts for path, facts in observed.items() if facts},
        context=context_of,
        switched_off=lambda folder: _switched_off(loader.for_directory(folder).rules),
        name=display_name,
        codeowners=owners_file,
        owners=owners_of,
        check_command=lambda path, codes: _check_command(
            path, _selectors(codes, loader.for_directory(path).rules), options
        ),
    )
    return evidence, set(skipped)


def _observe(check: Action, source: bytes, context: Context) -> Outcome:
    """For a file whose findings came from the cache, so no rule has to run."""
    is_wanted = is_source(context.path) and may_have_facts(context.path, source)
    return check(source, context._replace(known_rules=())) if is_wanted else Outcome()


def _without_excluded(files: list[Path], directory: Path, loader: SettingsLoader) -> list[Path]:
    own = loader.for_directory(directory)
    if own.excludes(directory, directory, is_directory=True):  # Naming it overrides that.
        return files
    files = [path for path in files if not own.excludes(path, directory)]
    return [p for p in files if not loader.for_directory(p.parent).excludes(p, directory)]


def _switched_off(running: frozenset[str]) -> set[str]:
    off = selected([DEFAULT], [], all_rules()) - running
    return {rule.code for rule in all_rules() if rule.name in off}


def _selectors(codes: Sequence[str], running: frozenset[str]) -> list[str]:
    """Names, where a code would also select a rule that the plan did not run."""
    selectors = []
    for code in codes:
        names = {rule.name for rule in all_rules() if rule.code == code}
        selectors += [code] if names <= running else sorted(names & running) or [code]
    return selectors


def _check_command(path: Path, select: Sequence[str], options: Mapping[str, Any]) -> str:
    """With the options that the plan was given, so that the two agree."""
    if select:
        options = {**options, **dict.fromkeys(_SELECTORS), "select": select}
    name = display_name(path)
    name = f"./{name}" if name.startswith("-") else name
    return shlex.join(["torchfix", "check", *_flags(options), name])


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for key, value in options.items():
        flag = key.replace("_", "-")
        if key == "no_cache":
            continue
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        elif isinstance(value, dict):
            yield from (f"--{flag}={where}:{rule}" for where in value for rule in value[where])
        elif key in ("checkpoints", "codemod", "trace"):
            yield from (f"--{flag}={path}" for path in value)
        elif value is not None:
            yield f"--{flag}={','.join(value) if isinstance(value, list) else value}"
