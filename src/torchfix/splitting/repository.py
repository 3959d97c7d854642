"""A git repository, reached without touching its work tree, its index or HEAD."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from torchfix.model.errors import UsageError
from torchfix.project.git import fields, git, git_root, run_git

# No program of the repository's is run but its filters, and a temporary index is a plain one.
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "log.showSignature=false",
)


def joined(names: Iterable[str]) -> bytes:
    """For the standard input of a command with `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


class Repository:
    def __init__(self, path: Path) -> None:
        root = git_root(path)
        if root is None:
            raise UsageError(f"{path} is not in a git repository, and split makes branches")
        self.root = root
        self.git_directory = self.git("rev-parse", "--absolute-git-dir").removesuffix("\n")
        head = git(str(root), "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
        if head is None:
            raise UsageError(f"{root} has no commit for the branches to start from")
        self.head = head.decode().strip()
        self.branch = self.git("branch", "--show-current").strip()  # Empty if HEAD is detached.

    def git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> str:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        if "GIT_INDEX_FILE" in variables:
            settings += "-c", "core.sparseCheckout=false"
        directory = variables.get("GIT_WORK_TREE", str(self.root))
        try:
            result = run_git(directory, *settings, *arguments, stdin=stdin, **variables)
        except OSError as error:
            raise UsageError(f"cannot run git: {error.strerror}") from error
        if result.returncode:
            said = " ".join(os.fsdecode(result.stderr).split())
            raise UsageError(f"git {arguments[0]} failed: {said}")
        return os.fsdecode(result.stdout)

    @cached_property
    def modes(self) -> dict[str, str]:
        """Of every file in HEAD."""
        entries = fields(self.git("ls-tree", "-r", "-z", self.head))
        return {entry.partition("\t")[2]: entry[:6] for entry in entries}

    def text(self, name: str) -> str:
        return self.git("cat-file", "blob", f"{self.head}:{name}").removeprefix("\ufeff")

    def is_ahead_of(self, remote: str, branch: str) -> bool:
        """Whether HEAD has commits that the remote's branch lacked at the last fetch."""
        pushed = f"refs/remotes/{remote}/{branch}"
        return bool(git(str(self.root), "rev-list", "-1", f"{pushed}..{self.head}", "--"))

    def is_unpublished(self, remote: str) -> bool:
        """Whether HEAD has commits that none of the remote's branches had at the last fetch."""
        return bool(self.git("rev-list", "-1", self.head, "--not", f"--remotes={remote}", "--"))

    def uncommitted(self, suspects: Iterable[str]) -> set[str]:
        """The tracked files that differ from HEAD, and the `suspects` that HEAD lacks."""
        options = "--porcelain -z --untracked-files=no --no-renames --ignore-submodules"
        found = {entry[3:] for entry in fields(self.git("status", *options.split()))}
        # `git status` overlooks the edits to a file that is marked assume-unchanged.
        with self._temporary_index() as variables:
            self._stage(suspects, variables, "--info-only", "--remove")
            return found | self._staged(variables).keys()

    def store(self, contents: Mapping[str, bytes]) -> dict[str, str]:
        """Writes the blobs that `git add` would, and gives the ids of those that are new."""
        attributes = fields(
            self.git("check-attr", "-z", "--stdin", "filter", stdin=joined(contents))
        )
        filters = dict(zip(attributes[::3], attributes[2::3], strict=True))
        plain = {n: data for n, data in contents.items() if filters[n] in ("unspecified", "unset")}
        # How line ends are stored depends on the index, which `git hash-object` does not read.
        with self._temporary_index() as variables, tempfile.TemporaryDirectory() as tree:
            for name, data in plain.items():
                Path(tree, name).parent.mkdir(parents=True, exist_ok=True)
                Path(tree, name).write_bytes(data)
            self._stage(plain, variables | {"GIT_WORK_TREE": tree, "GIT_DIR": self.git_directory})
            blobs = self._staged(variables)
        # A filter may be a script in the real work tree, so it must run there.
        for name in contents.keys() - plain.keys():
            command = "hash-object", "-w", "--stdin", f"--path={name}"
            blobs[name] = self.git(*command, stdin=contents[name]).strip()
        return blobs

    @contextmanager
    def _temporary_index(self) -> Iterator[dict[str, str]]:
        with tempfile.TemporaryDirectory() as directory:
            variables = {"GIT_INDEX_FILE": os.path.join(directory, "index")}
            self.git("read-tree", self.head, stdin=b"", **variables)
            yield variables

    def _stage(self, names: Iterable[str], variables: dict[str, str], *options: str) -> None:
        self.git(
            "update-index", "--add", *options, "-z", "--stdin", stdin=joined(names), **variables
        )

    def _staged(self, variables: dict[str, str]) -> dict[str, str]:
        """The blob of each file that this index has changed."""
        raw = fields(
            self.git("diff-index", "--cached", "-z", self.head, "--", stdin=b"", **variables)
        )
        return {name: line.split()[3] for line, name in zip(raw[::2], raw[1::2], strict=True)}
