"""A file that no rule needs is parsed all the same."""

import pytest

from harness import torchfix, write


@pytest.mark.parametrize("link", ["+1", ".a", "()"])
def test_a_long_chain_in_a_file_without_torch_is_refused(tmp_path, link):
    result = torchfix(write(tmp_path, {"deep.py": "x = a" + link * 75_000 + "\n"}))
    assert "deep.py: nested deeper than the limit" in result.err


def test_a_tab_among_spaces_is_an_error(tmp_path):
    result = torchfix(write(tmp_path, {"a.py": "class A:\n    a = 1\n   \tb = 2\n"}))
    assert "a.py: cannot parse line 3" in result.err
