"""A C++ or CUDA file, as tree-sitter parses it. Nothing is expanded.

Macros leave errors in a tree, so calls and directives are read from its leaves.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser

from torchfix.api import Span

_WHOLE = ("string_literal", "raw_string_literal", "char_literal")
_END_OF_DIRECTIVE = re.compile(r"(?<!\\)\n|\Z")
_DECLARATIONS = (
    "declaration",
    "parameter_declaration",
    "optional_parameter_declaration",
    "for_range_loop",
)
_TYPES = ("alias_declaration", "class_specifier", "namespace_definition", "struct_specifier")
_TENSORS = r"(?:(?:std::|c10::)?(?:vector|optional)<)?(?:::)?(?:at::|torch::)?Tensor(?:List)?>?"
_WITHOUT_FIELDS = ("reference_declarator", "structured_binding_declarator")
_PROTOTYPES = ("declaration", "field_declaration")
_SCOPES = ("compound_statement", "for_range_loop", "function_definition", "lambda_expression")


class Token(NamedTuple):
    text: str
    span: Span
    node: Node
    conditions: tuple[str, ...] = ()  # Those of the `#if`s around it.
    macro: str = ""  # The one whose definition it is in.


class Include(NamedTuple):
    header: str  # In angle brackets, however it is written.
    token: Token
    line: Span  # With its line end.


class Declaration(NamedTuple):
    type: str
    value: str  # Empty if it has none.
    node: Node
    scope: Span


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cuda.language()))


def parse(text: str) -> Node:
    """One byte stands for each character, so that offsets stay true."""
    return _parser().parse(re.sub(r"[^\x01-\x7f]", " ", text).encode() + b"\n").root_node


def _leaves(text: str, offset: int = 0) -> Iterator[Token]:
    pending = [parse(text)]
    while pending:
        node = pending.pop()
        if node.child_count and node.type not in _WHOLE:
            pending += reversed(node.children)
            continue
        first, last = node.start_byte, node.end_byte
        if node.type == "preproc_arg" and not offset:  # The body of a macro is one leaf.
            yield from _leaves(text[first:last], first)
        elif node.type != "comment" and text[first:last].strip():
            yield Token(text[first:last], Span(first + offset, last + offset), node)


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[Token] = []  # Of the code, and of the bodies of macros.
        self.includes: list[Include] = []
        self.macros: dict[str, str] = {}  # The text of each definition, by name.
        self._branches: list[list[str]] = []  # For each open `#if`, its tests so far.
        self._conditions: list[tuple[str, ...]] = [()]  # What holds at each depth.
        directive: list[Token] = []
        line_end = 0
        for token in _leaves(text):
            if directive and token.span.start >= line_end:
                self._read_directive(directive, line_end)
                directive = []
            if not directive and token.text.startswith("#"):
                line_end = next(_END_OF_DIRECTIVE.finditer(text, token.span.start)).end()
            token = token._replace(conditions=self._conditions[-1])
            (directive if token.span.start < line_end else self.tokens).append(token)
        if directive:
            self._read_directive(directive, line_end)

    def _read_directive(self, directive: list[Token], line_end: int) -> None:
        head, *rest = directive
        kind, words = head.text.lstrip("# \t"), " ".join(token.text for token in rest)
        if kind == "include" and rest:
            line = Span(self.text.rfind("\n", 0, head.span.start) + 1, line_end)
            self.includes.append(Include(f"<{rest[0].text[1:-1]}>", rest[0], line))
        elif kind == "define" and rest:
            self.macros[rest[0].text] = words
            self.tokens += (token._replace(macro=rest[0].text) for token in rest)
            guard = [f"!defined({words.removesuffix(' 1')})"]
            if self._branches[-1:] == [guard]:
                self._branches[-1] = ["1"]  # It only keeps a header from being read twice.
        elif kind in ("if", "ifdef", "ifndef"):
            test = {"if": "{}", "ifdef": "defined({})", "ifndef": "!defined({})"}[kind]
            self._branches.append([test.format(words)])
        elif kind in ("elif", "else") and self._branches:
            self._branches[-1].append(words or "1")
        elif kind == "endif" and self._branches:
            self._branches.pop()
        del self._conditions[max(len(self._branches), 1) :]
        if self._branches:
            *failed, last = self._branches[-1]
            own = (*(f"!({test})" for test in failed), *([] if last == "1" else [last]))
            self._conditions.append((*self._conditions[-1], *own))

    def word(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def arguments(self, name_at: int) -> list[list[Token]] | None:
        """Those of the call that begins there, each with the comma or bracket that ends it."""
        if self.word(name_at + 1) != "(":
            return None
        found: list[list[Token]] = [[]]
        depth = 0
        for at in range(name_at + 2, len(self.tokens)):
            found[-1].append(token := self.tokens[at])
            depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
            if depth < 0:
                return found
            if token.text == "," and not depth:
                found.append([])
        return None

    def behind(self, name_at: int) -> int:
        """The place of the first token after a call."""
        return name_at + 2 + sum(map(len, self.arguments(name_at) or ()))

    def namespaces(self, at: int) -> list[str]:
        """Those that are written before a name, outermost first."""
        found = []
        while self.word(at - 1) == "::" and self.word(at - 2).isidentifier():
            at -= 2
            found.append(self.word(at))
        return found[::-1]

    def is_of_torch(self, at: int) -> bool:
        return self.namespaces(at)[:1] in (["at"], ["c10"], ["torch"])

    def declaration(self, use: Token) -> Declaration | None:
        """That of a variable or a parameter."""
        return self._declared(use.text, use.span.start)

    def _declared(self, name: str, at: int) -> Declaration | None:
        known = reversed(self._declarations.get(name, ()))
        return next((d for d in known if d.node.start_byte <= at < d.scope.end), None)

    def starts_at_tensor(self, start: Token) -> bool:
        """Whether an expression's first name is a tensor, a list of them, or PyTorch's own."""
        name, at = start.text, start.span.start
        while (declared := self._declared(name, at)) and declared.type == "auto":
            name, at = re.split(r"\W", declared.value)[0], declared.node.start_byte - 1
        return bool(re.fullmatch(_TENSORS, declared.type)) if declared else name in ("at", "torch")

    @cached_property
    def _declarations(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for token in self.tokens:
            if token.node.type == "identifier" and not token.macro:
                if (holder := _declaring(token.node)) and holder.type in _DECLARATIONS:
                    found[token.text].append(self._described(token.node, holder))
        return found

    def _described(self, name: Node, holder: Node) -> Declaration:
        declarator = holder.child_with_descendant(name)
        value = declarator.child_by_field_name("value") if declarator else None
        scope = holder
        # The parameters of a prototype end with it.
        ends = _SCOPES if holder.type == "declaration" else (*_SCOPES, *_PROTOTYPES)
        while scope.parent and scope.type not in ends:
            scope = scope.parent
        kind = self._text_of(holder.child_by_field_name("type"))
        return Declaration(kind, self._text_of(value), holder, Span(*scope.byte_range))

    def _text_of(self, node: Node | None) -> str:
        return re.sub(r"\s", "", self.text[node.start_byte : node.end_byte]) if node else ""

    def defines(self, name: str) -> bool:
        """Whether it has its own macro, function, type or variable of that name."""
        named = (t.node for t in self.tokens if t.text == name and not t.macro)
        return name in self.macros or any(map(_is_definition, named))


def _declaring(name: Node) -> Node | None:
    """The declaration or definition that gives the name a type."""
    node = name
    while (parent := node.parent) is not None:
        if node not in parent.children_by_field_name("declarator"):
            if parent.type not in _WITHOUT_FIELDS:
                return None
        if parent.child_by_field_name("type"):
            return parent
        node = parent
    return None


def _is_definition(name: Node) -> bool:
    parent = name.parent
    if parent and parent.type in _TYPES and parent.child_by_field_name("name") == name:
        return bool(parent.child_by_field_name("body") or parent.child_by_field_name("type"))
    return _declaring(name) is not None
