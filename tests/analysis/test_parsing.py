"""A file that no rule needs is cleared by another parser, which must be as strict."""

import random

import pytest

from harness import REPOSITORY, torchfix, write
from torchfix.analysis.parsing import Parsed, parse
from torchfix.model.errors import SourceError

SOURCES = sorted((REPOSITORY / "src/torchfix/model").glob("*.py"))
SLIPS = [
    *"()[]{}:,=*'\"\\\t \n#@.0!$?`;é\xa0\f",
    *("print ", "lambda ", "0777", 'ur"x"', 'f"{', "del ", ":=", "<>", "\n\t", 'b"é"', '"\\x"'),
]


def verdict(read):
    try:
        read()
    except SourceError as error:
        return str(error)
    return None


@pytest.mark.parametrize("seed", range(5))
def test_a_slip_gives_the_same_error_with_and_without_a_tree(seed):
    chance, errors = random.Random(seed), 0
    for _ in range(100):
        text = chance.choice(SOURCES).read_text("utf-8")
        at = chance.randrange(len(text))
        source = (text[:at] + chance.choice(SLIPS) + text[at + chance.randrange(3) :]).encode()
        expected = verdict(lambda: parse(source))  # noqa: B023
        assert verdict(Parsed(source).validate) == expected, source
        errors += bool(expected)
    assert errors > 20


@pytest.mark.parametrize("link", ["+1", ".a", "()"])
def test_a_long_chain_in_a_file_without_torch_is_refused(tmp_path, link):
    result = torchfix(write(tmp_path, {"deep.py": "x = a" + link * 75_000 + "\n"}))
    assert "deep.py: nested deeper than the limit" in result.err


def test_a_tab_among_spaces_is_an_error_without_a_tree():
    source = b"class A:\n    a = 1\n   \tb = 2\n"
    assert verdict(Parsed(source).validate) == verdict(lambda: parse(source)) is not None
