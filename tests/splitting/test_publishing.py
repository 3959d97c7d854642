"""The script publishes split's own commits, and no others. Each remote is a local folder."""

import subprocess

import pytest

from harness import SET, git

TOLD = "--with-other-commits"
BOTH = {"main", "torchfix/a", "torchfix/b"}


@pytest.fixture
def repo(repo, tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", "remote")
    repo.commit({"a/x.py": SET, "b/x.py": SET}).git("remote", "add", "origin", "../remote")
    repo.git("push", "origin", "main")
    return repo


def script(repo, *options):
    return repo.split("--by=directory", *options).out


def run(repo, text, *arguments):
    command = ["sh", "-c", f"gh() {{ :; }}\n{text}", "publish.sh", *arguments]
    return subprocess.run(command, cwd=repo.path, capture_output=True, text=True)


def published(repo, remote="remote"):
    listed = git(repo.path.parent / remote, "for-each-ref", "--format=%(refname:short)")
    return set(listed.stdout.decode().split())


@pytest.mark.parametrize("start", [["main"], ["-c", "never-pushed"], ["--detach"]])
def test_a_commit_that_was_never_pushed(repo, start):
    repo.git("switch", *start)
    result = repo.commit({"private.txt": ""}).split("--by=directory")
    assert "the script will push nothing" in result.err
    done = run(repo, result.out)
    assert (done.returncode, published(repo)) == (1, {"main"})
    assert "origin lacks 1 commit(s)" in done.stderr
    assert (run(repo, result.out, TOLD).returncode, published(repo)) == (0, BOTH)


@pytest.mark.parametrize("start", [["main"], ["-c", "never-pushed"], ["--detach"]])
def test_what_the_remote_has_is_no_obstacle_though_it_moved_on(repo, tmp_path, start):
    repo.git("switch", *start)
    text = script(repo)
    later = git(tmp_path / "remote", "commit-tree", "-pmain", "-mlater", "main^{tree}").stdout
    git(tmp_path / "remote", "update-ref", "refs/heads/main", later.strip())
    assert (run(repo, text).returncode, published(repo)) == (0, BOTH)


def test_the_same_script_works_once_the_commits_are_pushed(repo):
    text = script(repo.commit({}))
    repo.git("push", "origin", "main")
    assert (run(repo, text).returncode, published(repo)) == (0, BOTH)


def test_a_commit_that_was_taken_off_the_remote(repo, tmp_path):
    repo.git("switch", "-c", "leak")
    repo.commit({"private.txt": ""}).git("push", "origin", "leak")
    git(tmp_path / "remote", "branch", "-D", "leak")
    assert (run(repo, script(repo)).returncode, published(repo)) == (1, {"main"})


@pytest.mark.parametrize("push_to", [[], ["../public"], ["../remote", "../public"]])
def test_history_does_not_go_to_another_repository(repo, tmp_path, push_to):
    git(tmp_path, "init", "--bare", "public")
    repo.git("remote", "add", "public", "../public")
    for url in push_to:
        repo.git("remote", "set-url", "--add", "--push", "origin", url)
    done = run(repo, script(repo, "--remote=origin" if push_to else "--remote=public"))
    assert (done.returncode, published(repo, "public"), published(repo)) == (1, set(), {"main"})


def test_a_commit_that_was_added_to_a_branch_since(repo):
    text = script(repo)
    repo.git("switch", "torchfix/b")
    done = run(repo.commit({"private.txt": ""}), text)
    assert (done.returncode, published(repo)) == (1, {"main"})
    assert "torchfix/b has changed" in done.stderr


def test_no_tag_goes_along(repo):
    repo.git("config", "push.followTags", "true")
    repo.git("tag", "-m", "not announced", "v2")
    assert (run(repo, script(repo)).returncode, published(repo)) == (0, BOTH)


def test_a_shallow_clone(repo, tmp_path):
    repo.commit({}).git("push", "origin", "main")
    git(tmp_path, "clone", "--depth=1", (tmp_path / "remote").as_uri(), "shallow")
    repo.path = tmp_path / "shallow"
    assert (run(repo, script(repo)).returncode, published(repo)) == (0, BOTH)


def test_the_name_of_a_remote_stays_text(repo):
    repo.git("remote", "rename", "origin", "$(>made)%s{}'")
    done = run(repo, script(repo.commit({}), "--remote", "$(>made)%s{}'"))
    assert "error: $(>made)%s{}' lacks 1 commit(s)" in done.stderr
    assert not (repo.path / "made").exists()


def test_a_push_that_fails_is_not_hidden_by_the_next(repo, tmp_path):
    git(tmp_path / "remote", "update-ref", "refs/heads/torchfix/a/taken", "main")
    done = run(repo, script(repo))
    assert (done.returncode, "torchfix/b" in published(repo)) == (1, True)
