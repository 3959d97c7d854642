import pytest

from torchfix.formats.located import Located
from torchfix.formats.requirements import pip_requirement

GAP = " " * 100_000  # A parser that backtracks over it never returns.


def read(line):
    return pip_requirement(Located.whole(line))


@pytest.mark.parametrize(
    ("line", "written", "specifier", "marker"),
    [
        ("Torch == 2.4", "Torch == 2.4", "== 2.4", ""),
        ("torch[a] (>=1,<2) ; os_name == 'nt'", "torch[a] (>=1,<2)", ">=1,<2", "os_name == 'nt'"),
        ("torch @ https://a/b;c ; x", "torch @ https://a/b;c", "", "x"),
        ("torch[${MORE}]==${VERSION}", "torch[${MORE}]==${VERSION}", "==${VERSION}", ""),
        ("torch=1.4", "torch=1.4", "=1.4", ""),
    ],
)
def test_the_parts_keep_their_places(line, written, specifier, marker):
    found = read(line)
    assert (found.name, found.written.text, found.marker) == ("torch", written, marker)
    assert "".join(line[offset] for offset in found.specifier.offsets) == specifier


@pytest.mark.parametrize("line", ["numpy_1.26", "numpy[_a", "numpy @ a_b", "numpy(_1"])
def test_a_long_gap_in_what_is_no_requirement(line):
    assert read(line.replace("_", GAP)) is None


def test_a_long_gap_in_a_version():
    assert read(f"torch{GAP}=={GAP}2.4").floor() == (2, 4, 0)
    assert read(f"torch==2.4{GAP}x").alternatives() is None
    assert read(f"torch=={GAP}x").alternatives() is None
