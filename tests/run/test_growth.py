"""Work grows in step with the input. Calls are counted here; the benchmark measures time."""

import cProfile
import re
import sys
from unittest import mock

import pytest

from harness import REPOSITORY, torchfix

with mock.patch.object(sys, "path", [str(REPOSITORY / "benchmarks"), *sys.path]):
    from growth import SHAPES

STEP = 12
# Each load still climbs its chain, or meets every save. Both have a limit.
STEEPER = ("`elif`s in a chain", "files of one package that save and load")


def calls(shape, size, folder):
    """Without those of the libraries that print code, which would drown the others."""
    shape.write(size, folder)
    with cProfile.Profile(builtins=False) as profile:
        result = torchfix(folder, *shape.arguments, "-j1")
    assert re.search(shape.shows, result.out), result
    counted = r"torchfix|difflib|ast\.py|pathlib"
    return sum(e.callcount for e in profile.getstats() if re.search(counted, e.code.co_filename))


@pytest.mark.parametrize("name", SHAPES)
def test_more_of_the_same_costs_the_same(tmp_path, name):
    _, one, two, three = (calls(SHAPES[name], n * STEP or 2, tmp_path / str(n)) for n in range(4))
    assert three - two <= (1.1 if name in STEEPER else 1.025) * (two - one) + 100
