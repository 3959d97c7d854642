"""The shell commands that would publish the branches. Nothing here runs them."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from torchfix.project.git import git_root
from torchfix.splitting.branches import Update
from torchfix.splitting.groups import Group
from torchfix.splitting.remotes import Route
from torchfix.splitting.repository import Repository

OTHER_COMMITS = "--with-other-commits"

# It asks each address that a push goes to, since what was last fetched may be stale, or from
# another address. The fetch only brings the commits that the answer names.
_GUARD = """\
refuse() {{
  printf 'error: %s, or run this script with {flag}. Nothing was pushed.\\n' "$1" >&2
  exit 1
}}
is_at() {{
  [ "$(git rev-parse --quiet --verify "refs/heads/$1")" = "$2" ] ||
    refuse "$1 has changed since torchfix split made it. Run split again"
}}
if [ "${{1-}}" != {flag} ]; then
  remote={remote} base={base}
{branches}
  git fetch --quiet --no-tags --no-recurse-submodules -- "$remote" || exit
  urls=$(git remote get-url --push --all -- "$remote") || exit
  printf '%s\\n' "$urls" | while IFS= read -r url; do
    tips=$(git ls-remote --heads --tags -- "$url" </dev/null) || exit
    lacks=$(printf %s "$tips" | sed 's/^/^/; s/[[:space:]].*//' |
      git rev-list --count --ignore-missing --stdin "$base") || exit
    [ "$lacks" = 0 ] ||
      refuse "$remote lacks $lacks commit(s) that the branches start from. Push those first"
  done || exit
fi"""
# Settings can make a push take tags and the commits of submodules along.
_PUSH = ("git", "push", "--no-follow-tags", "--recurse-submodules=no")


def publishing_script(
    repository: Repository,
    route: Route,
    out: Path,
    groups: Sequence[Group],
    updates: Mapping[str, Update],
) -> Iterator[str]:
    ready = [group for group in groups if updates[group.branch].state != "kept"]
    if not ready:
        return
    if git_root(Path.cwd()) != repository.root:
        yield f"cd {shlex.quote(str(repository.root))} || exit"
    tips = (shlex.join(["is_at", g.branch, updates[g.branch].commit]) for g in ready)
    yield _GUARD.format(
        flag=OTHER_COMMITS,
        remote=shlex.quote(route.remote),
        base=repository.head,
        branches="\n".join(f"  {line}" for line in tips),
    )
    # gh takes a bare head for a branch of the base repository.
    owner = f"{route.fork.owner}:" if route.fork else ""
    base = [f"--base={route.base_branch}"] if route.base_branch else []
    base += [f"--repo={route.base.spelled()}"] if route.base else []
    yield "failed=0"
    for group in ready:
        branch, replaces = group.branch, updates[group.branch].replaces
        # A lease on one commit of ours cannot overwrite what someone has pushed since.
        lease = [f"--force-with-lease={branch}:{replaces}"] if replaces else []
        push = [*_PUSH, *lease, "--", route.remote, branch]
        body = ["--title", group.title, "--body-file", str(out.resolve() / f"{group.name}.md")]
        create = ["gh", "pr", "create", f"--head={owner}{branch}", *base, *body]
        yield f"{shlex.join(push)} &&\n  {shlex.join(create)} || failed=1"
    yield 'exit "$failed"'
