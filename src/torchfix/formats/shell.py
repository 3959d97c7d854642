"""The simple commands of a shell script, as tree-sitter parses it. Nothing is expanded or run."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from torchfix.model.edits import Span

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_SIMPLE = ("command", "declaration_command", "unset_command", "variable_assignments")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_CHOOSERS = ("case_statement", "do_group", "function_definition", "if_statement")
_KEYWORDS = ("!", "{", "do", "elif", "else", "if", "then", "until", "while")
_STATEMENT = r"(command|statement|assignments?|definition|comment|list|pipeline)$"
_MAX_CONDITION = 200


class Word(NamedTuple):
    """One word of a command, as it is written."""

    offset: int
    raw: str
    own: str  # With `$_` for each substitution, whose commands are given by themselves.

    @property
    def span(self) -> Span:
        return Span(self.offset, self.offset + len(self.raw))

    @property
    def text(self) -> str:
        return re.sub(r"['\"]", "", self.own)


class Command(NamedTuple):
    """One simple command of a shell script, and what surrounds it."""

    words: list[Word]  # With the assignments before the program, and without redirections.
    condition: str = ""  # The test of the innermost `if` or `case` around it.
    subshell: int = -1  # Where the innermost one starts. A `cd` ends with it.
    feeds_something: bool = False  # Its output is piped, redirected or substituted.
    is_substituted: bool = False
    output: Word | None = None  # The file that it writes to.
    appends: bool = False
    document: Span | None = None  # The here-document that it reads.
    # A here-document, or text that does not parse: it may hold commands that we cannot edit.
    opaque: bool = False
    may_be_skipped: bool = False  # It is in a branch, a loop or a function, or after `&&` or `||`.


def shell_commands(script: str) -> Iterator[Command]:
    """In the order in which they are written, also from loops, functions and substitutions."""
    root = _parser().parse(_as_bytes(script)).root_node
    pending: list[tuple[Node, Command]] = [(root, Command([]))]
    while pending:
        node, around = pending.pop()
        kind = node.type
        if kind in _SIMPLE or kind in ("variable_assignment", "for_statement"):
            parts = _parts(node)
            command = _redirected(script, node, around)
            *lines, last = _lines(script, [_word(script, part) for part in parts] + command.words)
            yield from (_within(around)._replace(words=words) for words in lines if words)
            if last:
                yield command._replace(words=last, opaque=_is_broken(node, parts))
            inner = [child for part in parts for child in _substitutions(part)]
            inner += (child for child in node.named_children if child.type in _REDIRECTS)
            inner += node.children_by_field_name("body")
            pending += ((child, _within(around)) for child in reversed(inner))
        elif kind in ("heredoc_body", "herestring_redirect"):
            yield _opaque(script, node.start_byte, node.end_byte)
        else:
            if node.is_error:
                yield from _unparsed(script, node)
            pending += reversed(list(_children(script, node, around)))


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _as_bytes(script: str) -> bytes:
    """One for each character, so that offsets stay true, and without what Windows adds."""
    script = re.sub("^(\ufeff|\xef\xbb\xbf)", lambda mark: " " * len(mark[0]), script)
    script = script.replace("\\\r\n", " \\\n").replace("\r", "\n").replace("\0", " ")
    return re.sub(r"[^\x00-\x7f]", "_", script).encode() + b"\n"


def _parts(node: "Node") -> list["Node"]:
    if node.type == "variable_assignment":
        return [node]
    skipped = (*_REDIRECTS, "comment", "do_group", ";")
    return [child for child in node.children if child.type not in skipped]


def _is_broken(node: "Node", parts: list["Node"]) -> bool:
    return node.has_error and any(part.is_error or part.is_missing for part in parts)


def _unparsed(script: str, error: "Node") -> Iterator[Command]:
    """What lies between the statements that the parser could still make out."""
    done = error.start_byte
    for child in error.named_children:
        if re.search(_STATEMENT, child.type):
            yield _opaque(script, done, child.start_byte)
            done = child.end_byte
    yield _opaque(script, done, error.end_byte)


def _opaque(script: str, start: int, end: int) -> Command:
    return Command([Word(start, script[start:end], script[start:end])], opaque=True)


def _word(script: str, node: "Node") -> Word:
    raw, pieces, done = script[node.start_byte : node.end_byte], [], node.start_byte
    for inner in _substitutions(node) if "(" in raw or "`" in raw else ():
        pieces += [script[done : inner.start_byte], "$_"]
        done = inner.end_byte
    return Word(node.start_byte, raw, "".join([*pieces, script[done : node.end_byte]]))


def _lines(script: str, words: list[Word]) -> list[list[Word]]:
    """Mends two faults of the grammar.

    It parts a word at a backslash, and may run on into the next line after a long pipeline.
    """
    lines: list[list[Word]] = [[]]
    for word in (word for word in words if word.raw.strip()):
        line = lines[-1]
        between = script[line[-1].span.end : word.offset] if line else " "
        gap = re.sub(r"\\\r?\n", "", between)
        if not gap:
            first = line.pop()
            word = Word(first.offset, first.raw + between + word.raw, first.own + word.own)
        elif re.match(r"[ \t\r]*(#.*)?\n", gap):
            lines.append([])
        if lines[-1] or word.raw not in _KEYWORDS:
            lines[-1].append(word)
    return lines


def _substitutions(node: "Node") -> Iterator["Node"]:
    pending = [node]
    while pending:
        node = pending.pop()
        if node.type in (*_SUBSTITUTIONS, "subshell"):
            yield node
        else:
            pending += reversed(node.named_children)


def _within(around: Command) -> Command:
    return around._replace(words=[], output=None, appends=False, document=None)


def _children(script: str, node: "Node", around: Command) -> Iterator[tuple["Node", Command]]:
    """Each with what its place says of the commands in it."""
    kind, children, inner = node.type, node.named_children, _within(around)
    if kind in _SUBSTITUTIONS:
        inner = inner._replace(subshell=node.start_byte, feeds_something=True, is_substituted=True)
    elif kind == "subshell":
        inner = inner._replace(subshell=node.start_byte)
    tests = node.children_by_field_name("condition" if kind == "if_statement" else "value")
    for position, child in enumerate(children):
        is_last = position == len(children) - 1
        if kind in _CHOOSERS or (kind == "list" and position):
            inner, around = (each._replace(may_be_skipped=True) for each in (inner, around))
        if child.next_sibling and child.next_sibling.type == "&":
            yield child, inner._replace(subshell=child.start_byte)
        elif kind == "redirected_statement" and child.type not in _REDIRECTS:
            yield child, _redirected(script, node, around)
        elif kind in ("list", "pipeline", "negated_command") and is_last:
            yield child, around  # The grammar gives the last one's redirections to the whole.
        elif kind == "pipeline":
            yield child, inner._replace(feeds_something=True)
        elif kind in ("if_statement", "elif_clause", "case_item") and child not in tests:
            end = (tests or children[:1])[-1].end_byte
            test = script[node.start_byte : min(end, node.start_byte + _MAX_CONDITION)]
            yield child, inner._replace(condition=test)
        elif kind == "else_clause":
            yield child, inner._replace(condition="else")
        else:
            yield child, inner


def _redirected(script: str, node: "Node", command: Command) -> Command:
    """The grammar takes the arguments after a redirection for part of it; they are given back."""
    redirects = [child for child in node.named_children if child.type in _REDIRECTS]
    words = []
    for redirect in redirects:
        children = redirect.children
        redirects += (child for child in children if child.type in _REDIRECTS)
        targets = redirect.children_by_field_name("destination")
        rest = targets[1:] + redirect.children_by_field_name("argument")
        words += [_word(script, part) for part in rest]
        for child in children:
            if child.type in (">", ">>", "&>", "&>>", ">|") and targets:
                if script[redirect.start_byte : child.start_byte] in ("", "1"):
                    output, appends = _word(script, targets[0]), ">>" in child.type
                    command = command._replace(output=output, appends=appends, feeds_something=True)
            elif child.type == "heredoc_body":
                command = command._replace(document=Span(child.start_byte, child.end_byte))
            elif child.type == "pipeline":
                command = command._replace(feeds_something=True)
    return command._replace(words=words + command.words)
