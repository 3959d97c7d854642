"""`torchfix split`: the options, the order of the steps, and what is said about them."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from torchfix.cli.options import POSITIVE, discovery_for, option, selection_options
from torchfix.model.errors import UsageError
from torchfix.model.wording import count
from torchfix.output.plain import Stream
from torchfix.output.streams import open_stream
from torchfix.splitting import descriptions
from torchfix.splitting.branches import Branches, Update
from torchfix.splitting.codeowners import LOCATIONS, read_codeowners
from torchfix.splitting.commands import OTHER_COMMITS, publishing_script
from torchfix.splitting.folder import Folder
from torchfix.splitting.groups import (
    INDEX,
    Group,
    Subject,
    by_directory,
    by_each,
    by_owner,
    by_rule,
    make_groups,
)
from torchfix.splitting.merging import with_conditions
from torchfix.splitting.remotes import Route, find_route
from torchfix.splitting.repository import Repository
from torchfix.splitting.survey import Survey
from torchfix.splitting.titles import FIELDS, check_form, with_titles
from torchfix.splitting.work import Piece
from torchfix_codemods.rollout import pull_requests

_EPILOG = (
    "Standard output is a shell script that pushes the branches and opens the pull requests. "
    f"It refuses to publish any other commit, unless it is run with {OTHER_COMMITS}.\n\n"
    "Exit status: 0 done; 1 a branch was kept as it was; 2 a usage error, or a file that could "
    "not be processed."
)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_CUTS = ("owner", "directory", "rule")


@click.command(epilog=_EPILOG)
@click.argument("paths", nargs=-1)
@option(
    "--by KEYS",
    "What each branch is for: owner, directory, rule, or several, as in owner,directory. "
    "Default: owner, from CODEOWNERS.",
    default="owner",
)
@option("--out DIR", "The folder for the descriptions. Required, except with --dry-run.", _FOLDER)
@option("--max-files N", "Cut larger groups into parts.", POSITIVE)
@option("--dry-run", "Show the groups, and write nothing.")
@option(
    "--depth N", "For --by directory: levels from the root. Default: one below PATHS.", POSITIVE
)
@click.option("--dialect", type=click.Choice(LOCATIONS), help="Of CODEOWNERS. Default: detected.")
@option("--remote NAME", "To push to. Default: origin.", default="origin")
@option(
    "--upstream NAME",
    "The remote that gets the pull requests. Default: the one that gh would choose.",
)
@option(
    "--title FORM",
    f"Of each commit and pull request, with any of {', '.join(f'{{{f}}}' for f in FIELDS)}. "
    f"Default: {pull_requests.TITLE}.",
    default=pull_requests.TITLE,
)
@option("--preamble FILE", "Markdown to put at the top of each description.", _FILE)
@selection_options
def split(
    paths: tuple[str, ...],
    by: str,
    out: Path | None,
    max_files: int | None,
    dry_run: bool,
    depth: int | None,
    dialect: str | None,
    remote: str,
    upstream: str | None,
    title: str,
    preamble: Path | None,
    jobs: int,
    **settings: Any,
) -> int:
    """Commit the fixes for PATHS to one branch for each group, and describe each for review.

    The work tree, the index and the current branch stay as they are, and nothing is sent.
    """
    if not (out or dry_run):
        raise click.UsageError("give --out DIR for the descriptions, or --dry-run")
    keys = list(dict.fromkeys(key.strip() for key in by.split(",")))
    if not set(keys) <= set(_CUTS):
        raise click.UsageError(f"--by takes {', '.join(_CUTS)}, or several with commas, not {by!r}")
    if (depth and "directory" not in keys) or (dialect and "owner" not in keys):
        raise click.UsageError("--depth is for --by directory, and --dialect for --by owner")
    check_form(title)
    opening = _read_preamble(preamble) if preamble else ""
    log, stdout = open_stream(sys.stderr), Stream(sys.stdout)
    named = [Path(os.path.realpath(path)) for path in paths or (".",)]
    repository = Repository(named[0])
    branches = Branches(repository, remote)
    root, route = repository.root, find_route(repository, remote, upstream)
    cuts: dict[str, Callable[[Piece], Subject]] = {
        "rule": by_rule,
        "directory": partial(by_directory, depth or _depth_below(named, root)),
    }
    if "owner" in keys:
        name, codeowners = read_codeowners(repository, dialect)
        log.note(f"the owners are from {name}, as --dialect {codeowners.dialect}.")
        cuts["owner"] = partial(by_owner, codeowners)

    discovery = discovery_for(settings, paths)
    survey = Survey(repository, discovery, log)
    pieces = survey.pieces(paths or (".",), jobs)
    subject_of = partial(by_each, [cuts[key] for key in keys])
    groups = make_groups(pieces, subject_of, max_files, branches.by_file() if max_files else {})
    groups = with_titles(groups, title, pull_requests.topic, lambda n: survey.context(n).target)
    files = (file for piece in pieces for file in piece)
    work = [(survey.context(f.name), f.outcome.fixed, f.outcome.remaining) for f in files]
    rivals = branches.rivals([group for group in groups if group.changed])
    groups = with_conditions(groups, pull_requests.waits(work), rivals, root)
    to_commit = [group for group in groups if group.changed]
    if dry_run or not out:
        objections = {group.branch: branches.objection(group.branch) for group in to_commit}
        updates = {name: Update("kept", reason) for name, reason in objections.items() if reason}
        _list_groups(groups, stdout)
    else:
        docs = {rule.name: rule.doc for rule in discovery.rules.all()}
        pages = {
            n: page for g in groups for n, page in descriptions.pages(g, docs, opening).items()
        }
        folder = Folder(out, [*pages, f"{INDEX}.md"])
        updates = branches.update(to_commit)
        kept = {g.name for g in to_commit if updates[g.branch].state == "kept"}
        folder.write(pages | descriptions.index(groups, updates, repository.head[:12]), kept)
        for group in groups:
            update = updates.get(group.branch)
            log.line(f"{update.state if update else '':<10}{_heading(group)}")
        for command in publishing_script(repository, route, out, to_commit, updates):
            stdout.raw(os.fsencode(f"{command}\n"))

    for warning in _route_warnings(repository, route) if to_commit else ():
        log.warning(warning)
    _warn(to_commit, updates, branches.stale(to_commit), max_files, log)
    log.line(_summary(groups, None if dry_run else out), "bold")
    return 2 if survey.errors else int(any(update.reason for update in updates.values()))


def _read_preamble(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig").strip("\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise UsageError(f"--preamble: cannot read {path}: {cause}") from error
    if len(text.encode()) > (limit := descriptions.MAX_BODY // 2):
        raise UsageError(f"--preamble: {path} is over {limit} bytes, half of a whole description")
    return text


def _route_warnings(repository: Repository, route: Route) -> Iterator[str]:
    if repository.is_unpublished(route.remote):
        yield (
            f"HEAD has commits that {route.remote} lacks, so the script will push nothing "
            f"until you push them, or run it with {OTHER_COMMITS}"
        )
    if repository.is_ahead_of(route.upstream, route.base_branch):
        yield (
            f"HEAD has commits that {route.upstream}/{route.base_branch} lacks, "
            "and every pull request would hold them too"
        )
    if route.fork and route.base and route.fork.owner == route.base.owner:
        yield (
            f"gh cannot open a pull request between two repositories of {route.base.owner}; "
            "push to a user's fork, or give --remote and --upstream the same name"
        )


def _depth_below(named: Sequence[Path], root: Path) -> int:
    common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in named]))
    return max(len(common.parts) - len(root.parts), 0) + 1


def _heading(group: Group) -> str:
    changed, fixed, left = group.counts()
    if not changed:
        return f"{group.name} (no branch): {left} left"
    return f"{group.branch}: {count(changed, 'file')}, {fixed} fixed, {left} left"


def _list_groups(groups: Sequence[Group], stream: Stream) -> None:
    for group in groups:
        items = (f"[{item}]" for subject in group.subject.chain() for item in subject.items)
        stream.line(" ".join([_heading(group), *items]))
        for file in group.files:
            stream.line(f"  {file.name}{' (by hand)' if file.new is None else ''}")


def _warn(
    groups: Sequence[Group],
    updates: Mapping[str, Update],
    stale: Sequence[str],
    max_files: int | None,
    log: Stream,
) -> None:
    warnings = [f"{name} is left as it is: {u.reason}" for name, u in updates.items() if u.reason]
    warnings += [
        f"{group.branch} is over --max-files, because the files of one fix stay together"
        for group in groups
        if max_files and len(group.changed) > max_files
    ]
    if len(groups) > 1 and any(group.has_users_codemod for group in groups):
        warnings.append(descriptions.MAY_DEPEND)
    if waiting := sum(bool(group.conditions) for group in groups):
        warnings.append(f"{waiting} of {len(groups)} branches cannot be merged alone")
    for warning in warnings:
        log.warning(warning)
    if stale:
        command = shlex.join(["git", "branch", "-D", *stale])
        log.note(f"to delete the branches that only an earlier run made: {command}")


def _summary(groups: Sequence[Group], out: Path | None) -> str:
    if not groups:
        return "Nothing to change."
    changed, fixed, left = map(sum, zip(*(group.counts() for group in groups), strict=True))
    ending = f"Start at {out / INDEX}.md." if out else "Nothing was written."
    return (
        f"{count(len(groups), 'group')}: {count(fixed, 'fix')} in {count(changed, 'file')}; "
        f"{left} left. {ending}"
    )
