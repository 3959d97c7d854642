"""Points the branches at the new commits, unless that would lose somebody's work."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from torchfix.model.errors import UsageError
from torchfix.project.git import fields, git
from torchfix.splitting.commits import Commit, make_commits, read_commit
from torchfix.splitting.groups import PREFIX, Group
from torchfix.splitting.repository import Repository

_FIELDS = ("refname", "worktreepath", "objectname", "tree", "parent", "contents")


class Update(NamedTuple):
    state: Literal["created", "updated", "unchanged", "kept"]
    reason: str = ""  # Why it was kept.
    replaces: str = ""  # The commit on the remote that a push may overwrite.
    commit: str = ""  # Where the branch is now, unless it was kept.


class Branches:
    """Those under `torchfix/`, here and, as of the last fetch, on the remote."""

    def __init__(self, repository: Repository, remote: str) -> None:
        self._repository, self._remote = repository, remote
        self._checked_out: dict[str, str] = {}
        self._local = self._read("refs/heads/")
        self._pushed = self._read(f"refs/remotes/{remote}/")
        # A ref is a path, so it is blocked by one below it, or by one that differs only in case.
        self._blockers = {
            top.lower(): name
            for name in (*self._pushed, *self._local)
            if (top := "/".join(name.split("/")[:2])).lower() != name
        }
        if (bare := PREFIX.rstrip("/")) in self._local | self._pushed:
            raise UsageError(f"a branch named {bare} leaves no room for {PREFIX}*; rename it")
        if (current := self._local.get(repository.branch)) and current.seal:
            raise UsageError(
                f"split made {repository.branch}; switch to the branch that it is to be merged into"
            )

    def _read(self, namespace: str) -> dict[str, Commit]:
        layout = "--format=" + "".join(f"%({field})%00" for field in _FIELDS)
        output = self._repository.git("for-each-ref", layout, namespace + PREFIX.rstrip("/"))
        found = {}
        for record in output.split("\0\n")[:-1]:
            ref, work_tree, *commit = record.split("\0")
            found[name := ref.removeprefix(namespace)] = read_commit(*commit)
            if work_tree:
                self._checked_out[name] = work_tree
        return found

    def objection(self, branch: str) -> str | None:
        """Why the branch cannot be written, whatever the commit."""
        if branch in self._blockers:
            return f"the branch {self._blockers[branch]} is in its way"
        for known, where in ((self._local, ""), (self._pushed, f" on {self._remote}")):
            if branch in known and not known[branch].seal:
                return f"it holds work{where} that torchfix did not commit"
        return None

    def update(self, groups: Sequence[Group]) -> dict[str, Update]:
        """By the name of the branch. All are written in one transaction, or none."""
        updates, transaction = {}, []
        for group, new in zip(groups, make_commits(self._repository, groups), strict=True):
            branch = group.branch
            local, pushed = self._local.get(branch), self._pushed.get(branch)
            # An equal commit may have been signed since, or made by a colleague.
            commit = next(c for c in (local, pushed, new) if c and c.seal == new.seal)
            reason = self.objection(branch)
            if not reason and commit != local and branch in self._checked_out:
                reason = f"it is checked out at {self._checked_out[branch]}"
            replaces = pushed.id if pushed and pushed != commit else ""
            if reason:
                updates[branch] = Update("kept", reason)
            elif commit == local:
                updates[branch] = Update("unchanged", "", replaces, commit.id)
            else:
                updates[branch] = Update("updated" if local else "created", "", replaces, commit.id)
                old = local.id if local else "0" * len(commit.id)
                transaction.append(f"update refs/heads/{branch} {commit.id} {old}\n")
        stdin = "".join(transaction).encode()
        self._repository.git("update-ref", "-m", "torchfix split", "--stdin", stdin=stdin)
        return updates

    def by_file(self) -> dict[str, str]:
        """The group in which an earlier run put each file. The latest run counts."""
        names = {
            tip.id: name.removeprefix(PREFIX)
            for name, tip in (self._pushed | self._local).items()
            if tip.seal
        }
        options = "--stdin --no-walk --reverse --name-only --no-renames -z --format=/%H"
        listed = (
            self._repository.git("log", *options.split(), stdin="\n".join(names).encode())
            if names
            else ""
        )
        found, group = {}, ""
        for field in fields(listed):
            if field.startswith("/"):  # No file's name does.
                group = names[field[1:]]
            else:
                found[field.removeprefix("\n")] = group
        return found

    def rivals(self, groups: Sequence[Group]) -> dict[str, set[str]]:
        """The files of each branch that this run leaves as it is, and that others may merge."""
        written = {group.branch for group in groups if not self.objection(group.branch)}
        edited = [(name, tip) for name, tip in self._local.items() if not tip.seal]
        root, head = str(self._repository.root), self._repository.head
        found: dict[str, set[str]] = {}
        for name, tip in (*self._pushed.items(), *edited):
            if name not in written:  # The diff fails if the two have no commit in common.
                listed = git(
                    root, "diff", "--name-only", "--no-renames", "-z", f"{head}...{tip.id}", "--"
                )
                found.setdefault(name, set()).update(fields(listed))
        return found

    def stale(self, groups: Sequence[Group]) -> list[str]:
        """Those that are just as an earlier run made them, and that this run has no use for."""
        wanted = {group.branch for group in groups}
        return [name for name, tip in self._local.items() if tip.seal and name not in wanted]
