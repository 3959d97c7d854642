"""A stale `noqa` goes only where its file's format takes it for a comment."""

import pytest

from harness import torchfix, write


@pytest.mark.parametrize(
    ("name", "text", "is_data"),
    [
        ("run.sh", "cat <<EOF\nb NOQA\nEOF\n", True),
        ("run.sh", "cat <<EOF\nb\nEOF\nls NOQA\n", False),
        ("run.sh", "echo 'a\nNOQA\nb'\n", True),
        ("run.sh", "echo a\\ NOQA\n", True),
        ("run.sh", "echo a \\ NOQA\nls\n", True),
        ("run.sh", "echo 'a' NOQA\n", False),
        ("a.py", "NOQA\n\n# coding: latin-1\n", True),
        ("conf.yaml", "a: |\n  text NOQA\n", True),
        ("conf.yaml", "a: text NOQA\n", False),
        ("pyproject.toml", "a = '''\ntext NOQA\n'''\n", True),
        ("Makefile", "X = 1 NOQA\n", True),
        ("Makefile", "define X\n\tls NOQA\nendef\n", True),
        ("Makefile", "all:\n\tX=1 ls NOQA\n", False),
    ],
)
def test_stale_noqa(tmp_path, name, text, is_data):
    text = text.replace("NOQA", "# noqa: TOR602")
    result = torchfix(write(tmp_path, {name: text}), "--fix")
    assert ("noqa" in (tmp_path / name).read_text(), "TOR701" in result.out) == (is_data, is_data)
