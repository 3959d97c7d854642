import difflib
import random
from pathlib import Path

import pytest

from harness import git, write
from torchfix.model.changes import Change
from torchfix.model.line_diff import LineMatcher
from torchfix.output.patch import patch


def changed(old, new):
    steps = [places for step, *places in LineMatcher(old, new).get_opcodes() if step != "equal"]
    return [x for a, b, _, _ in steps for x in old[a:b]], [
        x for *_, a, b in steps for x in new[a:b]
    ]


def test_only_the_changed_ones_of_many_alike_lines_differ():
    old, new = (["def f():", line, "return", "", ""] * 5000 for line in ("old", "new"))
    assert changed(old, new) == (["old"] * 5000, ["new"] * 5000)


def test_a_blank_line_that_moves_far_does_not_shift_the_rest():
    body = [line for n in range(300) for line in (f"x{n}", "", "")]
    assert changed(["", *body], [*body, "y", ""]) == ([""], ["y", ""])


@pytest.mark.parametrize("kinds", [2, 30, 5000])
@pytest.mark.parametrize("seed", range(5))
def test_git_applies_the_patch_of_any_edit(tmp_path, seed, kinds):
    draw = random.Random(seed)
    old = [b"%d\n" % draw.randrange(kinds) for _ in range(600)]
    new = old.copy()
    for _ in range(40):
        at = draw.randrange(len(new))
        new[at : at + draw.randrange(5)] = draw.choices(old, k=draw.randrange(5))
    change = Change(Path("a"), b"".join(old), b"".join(new))
    git(write(tmp_path, {"a": change.old}), "apply", stdin=patch(change, "a"))
    assert (tmp_path / "a").read_bytes() == change.new


@pytest.mark.parametrize(
    ("old", "new"),
    [("", "a"), ("a", ""), ("a", "a"), ("a", "b"), ("abcdefghijklmn", "bcdefghijkXlmn")],
)
def test_hunks_are_written_as_difflib_does(old, new):
    old, new = ([f"{letter}\n" for letter in side] for side in (old, new))
    change = Change(Path("f"), "".join(old).encode(), "".join(new).encode())
    assert patch(change, "f").decode() == "".join(difflib.unified_diff(old, new, "a/f", "b/f"))
