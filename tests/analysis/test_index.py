"""A tree that is indexed bit by bit answers as one that is indexed at once."""

import ast

import pytest

from torchfix.analysis.scopes import Scopes
from torchfix.analysis.tree import Tree

SOURCES = [
    "a = 'é'; b = (\n a\n); c = b",
    "@(\n a\n)\n@b\ndef f(c=d) -> e:\n g\nclass C(h, i=j): k",
    "if a: b\nelif (c := d): e\nelse: f\nfor g in h: i\nelse: j",
    "try: a\nexcept b as c: d\nelse: e\nfinally: f",
    "match a:\n case (\n [b, *c]) if d: e\n case {1: f, **g}: h",
    "a = f'''\n{b}\n{c!r:{d}}'''\ne = lambda f: [g for g in f]",
    "def f():\n global a\n a = 1\n def g():\n  b.a = 2\nimport c.d, e as a",
    "\ufb01le = 1\nprint(\ufb01le)",
    "\x0ca = 1\n# b\nb = 1 if a else c",
]


@pytest.mark.parametrize("source", SOURCES)
def test_each_first_question_gets_the_full_answer(source):
    root = ast.parse(source)
    whole = Tree(root)
    for node in whole.index:
        assert Tree(root, source).link(node) == whole.link(node)
    for word in {node.id for node in whole.all(ast.Name)} | dict(
        whole.index.writes_so_far()
    ).keys():
        assert set(Tree(root, source).index.reads(word)) == set(whole.index.reads(word))
        assert Scopes(Tree(root, source)).ending_in(word) == Scopes(whole).ending_in(word)
    assert set(Scopes(Tree(root, source)).of(root)) == set(Scopes(whole).of(root))


def test_a_statement_without_the_word_is_not_read():
    source = "a = b + 1\nc = d + 2"
    tree = Tree(ast.parse(source), source)
    tree.index.reads("b")
    assert [node.id for node in tree.index if isinstance(node, ast.Name)] == ["a", "b"]
