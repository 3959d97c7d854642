"""The same program in another layout: brackets, line breaks, comments and spacing, by a seed."""

import ast
import io
import random
import tokenize
from collections import defaultdict
from itertools import accumulate, pairwise

_WRAPPED = (ast.Name, ast.Attribute, ast.Call, ast.Constant, ast.Subscript, ast.Set, ast.SetComp)
_REMARKS = ("  # why", "  # a (b, 'c", '  # """ ] import d')
_NOT_CODE = {
    tokenize.COMMENT,
    tokenize.NL,
    tokenize.NEWLINE,
    tokenize.INDENT,
    tokenize.DEDENT,
    tokenize.ENDMARKER,
}


def reformatted(text, seed):
    chance = random.Random(seed)
    new = _spread(_bracketed(text, chance), chance)
    assert ast.dump(ast.parse(new)) == ast.dump(ast.parse(text))
    return new


def _bracketed(text, chance):
    source, marks = text.encode(), defaultdict(bytes)
    lines = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def wrap(first, last):
        marks[lines[first.lineno] + first.col_offset] += b"("
        marks[lines[last.end_lineno] + last.end_col_offset] += b")"

    pending = [ast.parse(text)]
    for node in pending:
        if isinstance(node, ast.AnnAssign):  # Python refuses `(self).size: int`.
            pending += filter(None, [node.annotation, node.value])
        elif not isinstance(node, ast.JoinedStr | ast.pattern):
            pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.ImportFrom):
            before = source[: lines[node.names[0].lineno] + node.names[0].col_offset]
            if before.endswith(b"import ") and node.names[0].name != "*" and chance.random() < 0.7:
                wrap(node.names[0], node.names[-1])
        elif isinstance(node, _WRAPPED) and not isinstance(getattr(node, "ctx", 0), ast.Store):
            if chance.random() < 0.25:
                wrap(node, node)
    pieces = (marks[at] + source[at:to] for at, to in pairwise([*sorted({0, *marks}), None]))
    return b"".join(pieces).decode()


def _spread(text, chance):
    lines = [0, 0, *accumulate(map(len, io.StringIO(text)))]
    pieces, done, depth, f_strings = [], 0, 0, 0
    for token, following in pairwise(tokenize.generate_tokens(io.StringIO(text).readline)):
        kind = tokenize.tok_name[token.type]
        f_strings += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
        if f_strings or {token.type, following.type} & _NOT_CODE or chance.random() < 0.6:
            continue
        gaps = ("\n", chance.choice(_REMARKS) + "\n") if depth else (" \\\n",)
        at = lines[token.end[0]] + token.end[1]
        pieces += [text[done:at], chance.choice((" ", "\t", *gaps))]
        done = at
    return "".join([*pieces, text[done:]])
