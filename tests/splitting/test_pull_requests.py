"""Titles, the preamble, what is promised of a merge, and the commands from a fork."""

import shlex

import pytest

from harness import LOAD, SET, git, write

BY = "--by=directory"
NEEDS_2_3 = "import torch\n\nscaler = torch.cuda.amp.GradScaler()\n"
BY_HAND = (
    "import torch\ntorch.cuda.set_device(3)\ntorch.distributed.init_process_group(**options)\n"
)
BREAKS = "import torch\n\ntorch.qr(x)\n"
ALONE = "It can be merged alone."


def titles(repo):
    return {name: repo.git("log", "-1", "--format=%s", tip) for name, tip in repo.tips().items()}


def test_a_title_says_what_changes_and_where(repo):
    files = {"CODEOWNERS": "* @a\n/lib/ @b\n/lib/z.py @c\n", "lib/z.py": LOAD + SET}
    files |= dict.fromkeys(["lib/io/x.py", "lib/io/y.py"], LOAD)
    files |= dict.fromkeys(["jobs/x/a.py", "jobs/x/b.py", "tools/a.py", "zoo/a.py"], SET)
    result = repo.commit(files).split("--target=2.16")
    assert titles(repo) == {
        "a": "Update optimizer parameters in jobs/x, tools/a.py and more for PyTorch 2.16",
        "b": "Update checkpoint loading in lib/io for PyTorch 2.16",
        "c": "Update checkpoint loading and optimizer parameters in lib/z.py for PyTorch 2.16",
    }
    for title in titles(repo).values():
        assert title in shlex.split(result.out)
        assert f"[{title}](" in repo.page("index")


def test_two_long_places_are_named_by_their_start(repo):
    names = ["backends/arm/test/models/test_nss.py", "examples/arm/quantized/training_loop.py"]
    repo.commit(dict.fromkeys(names, SET)).split("--by=rule", "--title={where}")
    assert titles(repo) == {"tor504": "backends/arm and examples/arm"}


def test_titles_differ_and_fit(repo):
    deep = "/".join(["@team #1", *["directory"] * 30, "end"])
    repo.commit({f"{deep}/{n}.py": SET for n in range(4)}).split(BY, "--max-files=2")
    where = "_team _1/directory/directory/directory/directory/.../end"
    assert list(titles(repo).values()) == [
        f"Update optimizer parameters in {where} for PyTorch 2.15 ({name})"
        for name in ("team-1", "team-1-2")
    ]
    repo.split(BY, "--max-files=2", "--title", "x" * 300)
    assert [len(title) for title in set(titles(repo).values())] == [256, 256]


def test_title_form_and_preamble(repo, tmp_path):
    preamble = write(tmp_path, {"p.md": "Part of #12, for @org/ml.\n"}) / "p.md"
    repo.commit({"a/x.py": SET, "b/x.py": BY_HAND})
    repo.split(BY, "--title", "chore({group}): {{{codes}}} $(id)", "--preamble", preamble)
    assert titles(repo) == {"a": "chore(a): {TOR504} $(id)"}
    assert {repo.page(name).split("\n\n")[1] for name in "ab"} == {"Part of #12, for @org/ml."}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--title={nope}", "the fields are {what}"),
        ("--title={what.__class__}", "the fields are"),
        ("--title={what:>9}", "the fields are"),
        ("--title={", "write a literal brace twice"),
        ("--title=a\nb", "one line"),
        ("--title= ", "one line"),
        ("--preamble=missing.md", "missing.md"),
        ("--preamble=latin.md", "latin.md: it is not UTF-8"),
        ("--preamble=long.md", "long.md is over 32768 bytes"),
        ("--by=owner,team", "not 'owner,team'"),
        ("--upstream=nope", "no remote is named nope"),
    ],
)
def test_bad_options(repo, option, message):
    repo.commit({"a/x.py": SET, "latin.md": b"\xe9", "long.md": "x" * 40_000})
    result = repo.split(BY, option)
    assert (result.status, repo.tips()) == (2, {})
    assert message in result.err


def test_by_owner_and_then_directory(repo):
    many = " ".join(f"@someone-{n}" for n in range(9))
    files = dict.fromkeys(["p/a/x.py", "p/a/own.py", "p/b/x.py", "q/c/x.py"], SET)
    repo.commit({"CODEOWNERS": f"/p/ @ml\nown.py @web\n/q/ {many}\n", **files})
    repo.split("--by=owner,directory", "--depth=2")
    branches = repo.branches()
    long = next(name for name in branches if name.startswith("someone"))
    assert "-q-c-" in long
    assert branches == {
        "ml-p-a": ["p/a/x.py"],
        "ml-p-b": ["p/b/x.py"],
        "web-p-a": ["p/a/own.py"],
        long: ["q/c/x.py"],
    }
    assert "files owned by `@ml` and in `p/a`." in repo.page("ml-p-a")


def test_a_pin_and_the_code_that_it_reaches_wait_for_each_other(repo):
    files = {"requirements.txt": "torch==2.1.0\n", "new/x.py": NEEDS_2_3, "any/x.py": BREAKS}
    files |= {"both/x.py": NEEDS_2_3 + BREAKS, "left/x.py": BY_HAND, "warns/x.py": SET}
    result = repo.commit(files).split(BY, "--unsafe-fixes")
    assert {name for name in repo.tips() if ALONE in repo.page(name)} == {"any", "warns"}
    assert "**Merge `torchfix/root` first.** The new code here needs" in repo.page("new")
    assert "installed by:\n  - `requirements.txt:1`\n" in repo.page("new")
    assert "**Merge this together with `torchfix/root`.**" in repo.page("both")
    first, by_hand, together = repo.page("root").split("\n- [ ] ")[1:4]
    assert "`torchfix/any` first" in first
    assert by_hand.endswith("code in:\n  - `left/x.py`")
    assert "together with `torchfix/both`" in together
    assert "any order" not in repo.page("index")
    assert "| after `torchfix/root` |" in repo.page("index")
    assert "3 of 5 branches cannot be merged alone" in result.err


def test_every_pin_counts_and_another_sub_projects_does_not(repo):
    files = {"a/requirements.txt": "torch==2.1.0\n", "a/x.py": NEEDS_2_3, "b/x.py": BREAKS}
    repo.commit(files).split(BY, "--unsafe-fixes")
    assert "It waits for no other branch" in repo.page("a")
    assert "any order" in repo.page("index")
    repo.commit({"Dockerfile": "FROM python:3.12\nRUN pip install torch==2.2.0\n"})
    repo.split(BY, "--unsafe-fixes")
    assert "**Merge `torchfix/root` first.**" in repo.page("a")


@pytest.mark.parametrize(
    ("requirement", "options", "said"),
    [
        ("torch>=2.0", ["--unsafe-fixes"], "the oldest torch that is declared in"),
        ("torch==2.1.0", ["--unsafe-fixes", "a"], "is installed by"),
    ],
)
def test_a_requirement_that_no_branch_raises(repo, requirement, options, said):
    repo.commit({"requirements.txt": f"{requirement}\n", "a/x.py": NEEDS_2_3}).split(BY, *options)
    assert "**Work by hand comes first.**" in repo.page("a")
    assert f"{said}:\n  - `requirements.txt:1`" in repo.page("a")
    assert ALONE not in repo.page("a")


def test_a_new_index_waits_for_the_code(repo):
    install = "pip install torch --index-url https://download.pytorch.org/whl/cu118\n"
    repo.commit({"install.sh": install, "a/x.py": BREAKS}).split(BY, "--unsafe-fixes")
    assert "**Merge `torchfix/a` first.**" in repo.page("root")


def test_a_published_branch_of_another_run_has_the_same_file(repo, tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    repo.commit({"a/x.py": SET, "b/x.py": LOAD}).git("remote", "add", "origin", "../remote")
    repo.split("--by=rule")
    repo.git("push", "origin", "torchfix/tor504")
    repo.split(BY)
    assert "may conflict with `torchfix/tor504`" in repo.page("a")
    assert (ALONE in repo.page("a"), ALONE in repo.page("b")) == (False, True)


ORG, MINE = "https://github.com/org/lib.git", "git@github.com:me/lib.git"
FORKED = ["--head=me:torchfix/a", "--base=main", "--repo=github.com/org/lib"]
PLAIN = ["--head=torchfix/a", "--base=main"]


@pytest.mark.parametrize(
    ("settings", "options", "expected"),
    [
        ({"origin.url": ORG}, [], PLAIN),
        ({"origin.url": MINE, "upstream.url": ORG}, [], FORKED),
        ({"origin.url": ORG, "mine.url": MINE}, ["--remote=mine"], FORKED),
        ({"origin.url": ORG, "mine.url": MINE}, [], [*PLAIN, FORKED[2]]),
        ({"origin.url": MINE, "team.url": ORG}, ["--upstream=team"], FORKED),
        ({"origin.url": ORG, "origin.pushurl": MINE}, [], FORKED),
        ({"origin.url": MINE, "origin.gh-resolved": "org/lib"}, [], FORKED),
        (
            {"origin.url": ORG, "origin.gh-resolved": "base", "upstream.url": MINE},
            [],
            [*PLAIN, FORKED[2]],
        ),
        (
            {"origin.url": "work:me/lib", "upstream.url": "work:org/lib"},
            [],
            [*FORKED[:2], "--repo=org/lib"],
        ),
        (
            {
                "origin.url": "ssh://git@git.example.com:22/me/lib",
                "upstream.url": "https://x:secret@git.example.com/org/lib/",
            },
            [],
            [*FORKED[:2], "--repo=git.example.com/org/lib"],
        ),
    ],
)
def test_commands_from_a_fork(repo, settings, options, expected):
    repo.commit({"a/x.py": SET})
    for key, value in settings.items():
        repo.git("config", f"remote.{key}", value)
    words = shlex.split(repo.split(BY, *options).out)
    assert words[words.index("create") + 1 : words.index("--title")] == expected


def test_the_base_is_upstreams_branch(repo):
    repo.commit({"a/x.py": SET}).git("remote", "add", "origin", "git@github.com:org/copy")
    repo.git("remote", "add", "upstream", ORG)
    repo.git("update-ref", "refs/remotes/upstream/trunk", "HEAD")
    repo.git("branch", "--set-upstream-to=upstream/trunk")
    result = repo.commit({}).split(BY)
    assert "--base=trunk" in result.out
    assert "HEAD has commits that upstream/trunk lacks" in result.err
    assert "between two repositories of org" in result.err
