import ast
from unittest import mock

import pytest

from torchfix.analysis import parsing

DEFINITION = "@mark\ndef f(x):\n    return 'é', x\n\n\n"


@pytest.mark.parametrize(
    "middle",
    [
        "",
        'text = """\n\ndef f():\n"""\n',
        "@mark\n\n",
        "x = (a\n\n@b)\n",
        "x = a \\\nor b\n" * 9,
        "if a: b\nelif c: d\nelse: e\n" * 9,
        "try: a\nexcept E: b\nelse: c\nfinally: d\n" * 9,
    ],
)
def test_parsing_in_pieces_gives_the_same_tree(monkeypatch, middle):
    monkeypatch.setattr(parsing, "_PIECE", 1)
    text = DEFINITION * 3 + middle + DEFINITION * 3
    pieces, whole = parsing.parse(text.encode()).root, ast.parse(text)
    assert ast.dump(pieces, include_attributes=True) == ast.dump(whole, include_attributes=True)


@pytest.mark.parametrize("head", ["", 'text = """\n' + "a\n" * 80 + '"""\n'])
def test_the_parser_never_holds_a_large_file_at_once(monkeypatch, head):
    monkeypatch.setattr(parsing, "_PIECE", 100)
    with mock.patch.object(ast, "parse", wraps=ast.parse) as parser:
        root = parsing.parse((head + "x = f(1)\n" * 1000).encode()).root
    assert len(root.body) == 1000 + bool(head)
    assert max(len(call.args[0].lstrip()) for call in parser.call_args_list) < 500
