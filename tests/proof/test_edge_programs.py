"""The default fixes leave the result of each edge program as it was."""

import pytest

from edge_programs import PROGRAMS
from harness import torchfix, write
from proof.run import ANCIENT, NEW, OLD
from proof.torches import before_and_after

RUN = "from main import result"


@pytest.mark.parametrize("name", PROGRAMS)
def test_safe_fixes_keep_the_result(torches, tmp_path, name):
    program = PROGRAMS[name]
    before, after = (write(tmp_path / side, program.files) for side in ("before", "after"))
    assert torchfix(after, "--fix").status != 2
    originals, fixed = (torches.on_each(RUN, f, (ANCIENT, OLD, NEW)) for f in (before, after))
    assert [run.value for run in fixed.values()] == [run.value for run in originals.values()]


@pytest.mark.parametrize(
    "name", ["singular, empty, batched and complex matrices", "range whose dtype is None"]
)
def test_unsafe_fixes_keep_these_results(torches, tmp_path, name):
    folders = before_and_after(tmp_path, PROGRAMS[name].files, "--unsafe-fixes")
    original, fixed = (torches.run(NEW, RUN, folder).value for folder in folders)
    assert original and fixed == original
