"""What reaches git, and what never does."""

import subprocess

import pytest

from harness import LOAD, SET, SET_FIXED, SWITCH, contents, git, torchfix, write

BY = "--by=directory"
TWO = {"a/x.py": SET, "b/x.py": SET}
CRLF = SET.replace("\n", "\r\n")


def test_merging_every_branch_gives_what_fix_and_add_give(repo):
    # Committed with CRLF before `text=auto`, so git leaves its line ends alone.
    repo.commit({"legacy/x.py": CRLF})
    repo.git("config", "filter.strip.clean", "sh tools/strip.sh")
    files = {
        ".gitattributes": "* text=auto\n/filtered/* filter=strip\n",
        ".gitignore": "*.env\n",
        "tools/strip.sh": "grep -v private",
        "filtered/x.py": SET + "# private\n",
        "windows/.gitattributes": "*.py eol=crlf\n",
        "windows/x.py": CRLF,
        "latin/x.py": b"# coding: latin-1\n# \xe9\n" + LOAD.encode(),
        "run/go.sh": "python -m torch.distributed.launch jobs/train.py\n",
        "jobs/train.py": SWITCH,
        "jobs/alone.py": SWITCH,
        "bin/tool.py": SET,
    }
    write(repo.path, files)
    (repo.path / "bin/tool.py").chmod(0o755)
    (repo.path / "link.py").symlink_to("bin/tool.py")
    result = repo.commit({}).split(BY, "--unsafe-fixes")
    assert result.status == 0, result.err
    tips = repo.tips()
    assert list(tips) == ["bin", "filtered", "jobs", "latin", "legacy", "windows"]
    assert {repo.git("rev-parse", f"{tip}^@") for tip in tips.values()} == {
        repo.git("rev-parse", "HEAD")
    }

    torchfix(repo.path, "--fix", "--unsafe-fixes")
    repo.git("add", "--force", ".")
    expected = repo.git("write-tree")
    repo.git("reset", "--hard")
    repo.git("merge", *tips.values())
    assert repo.git("rev-parse", "HEAD^{tree}") == expected


def test_autocrlf(repo):
    repo.commit({"a/x.py": SET}).git("config", "core.autocrlf", "true")
    (repo.path / "a/x.py").unlink()
    subprocess.run(["git", "checkout", "--quiet", "."], cwd=repo.path, check=True)
    assert contents(repo.path) == {"a/x.py": CRLF.encode()}
    repo.split(BY)
    assert repo.git("show", "torchfix/a:a/x.py") == SET_FIXED.strip()


def test_only_objects_and_branches_are_written_and_no_hook_runs(repo):
    write(repo.commit({**TWO, "notes": ""}).path, {"notes": "staged", "new.py": ""})
    repo.git("add", "notes")
    for hook in ("reference-transaction", "post-index-change", "pre-commit", "post-commit"):
        path = f".git/hooks/{hook}"
        (write(repo.path, {path: f"#!/bin/sh\ntouch {repo.path}/ran"}) / path).chmod(0o755)
    repo.git("config", "core.splitIndex", "true")
    tree, before = contents(repo.path), contents(repo.path / ".git")
    assert repo.split(BY).status == 0
    written = {name for name, _ in contents(repo.path / ".git").items() - before.items()}
    assert contents(repo.path) == tree
    assert {name for name in written if not name.startswith("objects/")} == {
        f"{log}refs/heads/torchfix/{name}" for log in ("", "logs/") for name in "ab"
    }
    assert repo.branches() == {"a": ["a/x.py"], "b": ["b/x.py"]}


def test_a_detached_sparse_linked_work_tree(repo):
    repo.commit(TWO).git("worktree", "add", "--detach", "../linked")
    git(repo.path / "../linked", "sparse-checkout", "set", "--sparse-index", "a")
    result = repo.split(BY, within="../linked/a")
    assert (result.status, repo.branches()) == (0, {"a": ["a/x.py"]})
    assert "--base" not in result.out


def test_the_same_input_gives_the_same_commits(repo, monkeypatch):
    first = repo.commit(TWO).split(BY)
    tips, pages = repo.tips(), contents(repo.out)
    assert repo.split(BY).err.count("unchanged ") == 2
    repo.git("branch", "-D", "torchfix/a", "torchfix/b")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00+0500")
    assert (repo.split(BY).out, repo.tips(), contents(repo.out)) == (first.out, tips, pages)


def test_a_rerun_follows_head_and_names_what_is_stale(repo):
    repo.commit(TWO).split(BY)
    write(repo.out, {"mine.md": "mine"})
    repo.git("merge", "torchfix/a")
    result = repo.split(BY)
    assert repo.git("rev-parse", "torchfix/b^") == repo.git("rev-parse", "HEAD")
    assert "git branch -D torchfix/a\n" in result.err
    assert list(contents(repo.out)) == ["b.md", "index.md", "mine.md"]


@pytest.mark.parametrize(
    "commands",
    [
        ["commit --allow-empty -m more"],
        ["rm b/x.py", "commit --amend --no-edit"],
        ["commit --amend -m reworded"],
        [],  # It is only checked out.
    ],
)
def test_a_branch_that_someone_uses_is_kept(repo, commands):
    repo.commit(TWO).split(BY)
    repo.git("worktree", "add", "../theirs", "torchfix/a")
    for command in commands + ["switch --detach"] * bool(commands):
        git(repo.path / "../theirs", *command.split())
    tips, page = repo.tips(), repo.page("a")
    result = repo.commit({"a/y.py": SET}).split(BY)
    assert result.status == 1
    assert [name for name, tip in repo.tips().items() if tip == tips[name]] == ["a"]
    assert "warning: torchfix/a is left as it is" in result.err
    assert "torchfix/a" not in result.out
    assert repo.page("a") == page


def test_an_equal_commit_by_someone_else_stays(repo):
    repo.commit(TWO).split(BY)
    repo.git("switch", "torchfix/a")
    repo.git("commit", "--amend", "--no-edit", "--author=other <other@example.com>")
    repo.git("switch", "main")
    tips = repo.tips()
    assert (repo.split(BY).status, repo.tips()) == (0, tips)


def test_unpushed_commits_are_pointed_out(repo):
    repo.commit(TWO).git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert "warning" not in repo.split(BY).err
    assert "HEAD has commits that origin lacks" in repo.commit({}).split(BY).err


def test_branches_that_are_in_the_way(repo):
    repo.commit({**TWO, "c/x.py": SET, "d/x.py": SET})
    for name in ("a/mine", "B", "c"):
        repo.git("branch", f"torchfix/{name}")
    assert repo.split(BY, "--dry-run").err.count("is left as it is") == 3
    assert repo.split(BY).status == 1
    assert repo.branches() == {"B": [], "a/mine": [], "c": [], "d": ["d/x.py"]}


def test_the_printed_pushes_replace_only_our_own_commits(repo, tmp_path):
    def publish():
        script = 'gh() { echo "$3"; }\n' + repo.split(BY).out
        done = subprocess.run(["sh", "-c", script], cwd=repo.path, capture_output=True, text=True)
        return [line[-1] for line in done.stdout.split()]

    git(tmp_path, "init", "--bare", "remote")
    repo.commit(TWO).git("remote", "add", "origin", "../remote")
    repo.git("push", "origin", "main")
    assert publish() == ["a", "b"]
    remote = tmp_path / "remote"
    added = git(remote, "commit-tree", "-ptorchfix/a", "-mtheirs", "torchfix/a^{tree}").stdout
    git(remote, "update-ref", "refs/heads/torchfix/a", added.strip())
    repo.commit({"more": ""}).git("push", "origin", "main")
    assert publish() == ["b"]  # split had not seen it, so the lease fails.
    assert "it holds work on origin" in repo.split(BY).err
    assert publish() == ["b"]
    assert git(remote, "rev-parse", "torchfix/a").stdout == added
    assert repo.git("rev-parse", "origin/torchfix/b^") == repo.git("rev-parse", "HEAD")


@pytest.mark.parametrize("how", ["unstaged", "staged", "hidden", "untracked", "launcher"])
def test_uncommitted_changes_stop_it(repo, how):
    repo.commit({"x.py": SWITCH, "go.sh": "python x.py\n"})
    name = {"untracked": "y.py", "launcher": "go.sh"}.get(how, "x.py")
    write(repo.path, {name: "python x.py -v\n" if how == "launcher" else SET})
    if how == "staged":
        repo.git("add", name)
        write(repo.path, {name: SWITCH})
    if how == "hidden":
        repo.git("update-index", "--assume-unchanged", name)
    result = repo.split(BY)
    assert (result.status, repo.tips(), repo.out.exists()) == (2, {}, False)
    assert f"uncommitted changes: {name}. Commit" in result.err


def test_an_edit_that_hides_a_finding_is_named(repo):
    write(repo.commit(TWO).path, {"a/x.py": SET_FIXED})
    assert "not as in HEAD: a/x.py\n" in repo.split(BY).err
    assert list(repo.tips()) == ["b"]


def test_other_repositories_stay_out(repo):
    inner = write(repo.path / "inner", {"x.py": SET, "go.sh": "python ../b/train.py\n"})
    for command in ("init", "add .", "commit -m inner"):
        git(inner, *command.split())
    (repo.path / "link.py").symlink_to(write(repo.path.parent / "far", {"x.py": SET}) / "x.py")
    result = repo.commit({"a/x.py": SET, "b/train.py": SWITCH}).split(BY)
    assert (result.status, repo.branches()) == (2, {"a": ["a/x.py"]})
    assert result.err.count("is not part of this repository") == 2
    assert "b/train.py: its fix also edits inner/go.sh" in result.err


def test_clear_errors(repo, tmp_path):
    def error(result):
        assert (result.status, result.out) == (2, "")
        return result.err.splitlines()[-1]

    assert "is not in a git repository" in error(repo.split(BY, within=".."))
    assert "has no commit" in error(repo.split(BY))
    repo.commit(TWO)
    assert "no CODEOWNERS is committed" in error(repo.split())
    assert "give --out DIR" in error(torchfix(repo.path, "split"))
    assert "--depth is for --by directory" in error(repo.split("--depth=2"))
    assert "gone: cannot read" in error(repo.split(BY, "gone"))
    write(tmp_path, {"docs/index.md": "mine"})
    assert "did not write ../docs/index.md" in error(repo.split(BY, "--out=../docs"))
    assert "cannot write to a/x.py/y" in error(repo.split(BY, "--out=a/x.py/y"))
    assert repo.tips() == {}
    repo.git("branch", "torchfix")
    assert "a branch named torchfix leaves no room" in error(repo.split(BY))
    repo.git("branch", "-D", "torchfix")
    repo.split(BY)
    repo.git("switch", "torchfix/a")
    assert "split made torchfix/a; switch" in error(repo.split(BY))


def test_git_runs_no_more_often_for_more_groups(repo, monkeypatch):
    def processes(groups):
        repo.commit({f"{n}/x.py": SET for n in range(groups)})
        calls, run = [], subprocess.run
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "run", lambda *a, **k: calls.append(a) or run(*a, **k))
            repo.split(BY)
        assert len(repo.tips()) == groups
        return len(calls)

    assert processes(1) == processes(12)
