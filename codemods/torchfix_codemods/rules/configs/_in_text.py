"""Configs in YAML, and in JSON, which the same parser reads."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from torchfix.api import Context, Edit, ReplaceText, SourceError, Span, TextFile
from torchfix.api.project_files import Entries, Located, load_yaml_stream, nested, strings
from torchfix_codemods.rules.configs._recipes import NAME_KEYS, TAG, UNKNOWN, Config, Node, Recipe

_QUOTES = ('"', "'")
# Those of YAML 1.1, which OmegaConf reads.
_WORDS: dict[str, bool | None] = {"null": None, "~": None}
_WORDS |= dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


class TextConfig(Config):
    def __init__(self, file: TextFile, context: Context) -> None:
        super().__init__(context)
        self._text, self._is_json = file.text, file.suffix.lower() == ".json"
        self._parts = list(nested(file.fact(_documents)))
        self._contents: dict[int, Any] = {}
        self._in_braces: set[int] = set()

    def recipes(self) -> Iterator[Recipe]:
        mappings = [part for part in self._parts if isinstance(part, Entries)]
        labels = {id(value): key for mapping in mappings for key, value in mapping.items()}
        group = self.context.path.parent.name  # Hydra knows a whole file by its folder.
        for mapping in mappings:
            node, label = self._node(mapping), labels.get(id(mapping), group)
            for key in NAME_KEYS:
                if key in node.value and isinstance(node.value[key].value, str):
                    yield Recipe(node, key, label)

    def _node(self, part: Any, key: Located | None = None) -> Node:
        if id(part) not in self._contents:
            self._contents[id(part)] = self._content(part)
        place = next((text.span for text in strings(part) if text), Span(0, 0))  # Or of its start.
        return Node(place, self._contents[id(part)], key.span if key else None)

    def _content(self, part: Any) -> Any:
        if isinstance(part, list):
            return [*map(self._node, part)]
        if isinstance(part, Entries):
            nodes = {key: self._node(value, part.places[key]) for key, value in part.items()}
            if name := part.tag.search(r"^!(?:new|name|apply):(.+)"):  # As in HyperPyYAML.
                nodes[TAG] = Node(name.span, name.text)
            self._in_braces.update([id(nodes)] * part.is_flow)
            return nodes
        if not part or "${" in part.text:
            return UNKNOWN
        if not self._text.endswith(_QUOTES, 0, part.span.start):
            if (word := part.text.lower()) in _WORDS:
                return _WORDS[word]
            for number in (int, float):
                with suppress(ValueError):
                    return number(word)
        return part.text

    def replace(self, node: Node, value: object) -> list[Edit]:
        assert isinstance(node.place, Span)
        if isinstance(value, str) and self._text[slice(*node.place)] != node.value:
            return []
        if re.search(r"!\S+\s+(?:&\S+\s+)?\Z", self._text[: node.place.start][-80:]):
            return []  # Its tag names the old type.
        return [ReplaceText(node.place, value if isinstance(value, str) else json.dumps(value))]

    def rename(self, holder: Node, key: str, new: str) -> list[Edit]:
        return self.replace(Node(holder.value[key].key, key), new)

    def drop(self, holder: Node, key: str) -> list[Edit]:
        text, node = self._text, holder.value[key]
        if isinstance(node.value, list | dict):
            return []
        if not re.fullmatch(r"""["']?\s*:\s*["']?""", text[node.key.end : node.place.start]):
            return []  # It has an anchor or a tag.
        first = node.key.start - text.endswith(_QUOTES, 0, node.key.start)
        last = node.place.end + text.endswith(_QUOTES, 0, node.place.start)
        if not (after := re.compile(r"(\s*,)[ \t]*|[ \t]*(?=[\n#}]|\Z)").match(text, last)):
            return []  # Only its start was found.
        before, edits = text[:first].rstrip(), []
        if id(holder.value) in self._in_braces:
            is_comment = not self._is_json and " #" in " " + before.rpartition("\n")[2]
            if not after[1] and before.endswith(",") and not is_comment:  # The last entry.
                return self._cut(len(before) - 1, last)
        elif len(holder.value) == 1 and isinstance(holder.key, Span):  # Or it would be null.
            colon = text.index(":", holder.key.end) + 1
            if not re.compile(r"[ \t]*(?:#.*)?\n").match(text, colon):
                return []
            edits.append(ReplaceText(Span(colon, colon), " {}"))
        column = first - text.rfind("\n", 0, first) - 1
        if re.compile(rf".*\n\s*? {{{column + 1},}}#").match(text, last):
            return []  # A block of text above would take that comment in.
        if before.endswith("-") and "\n" not in text[len(before) : first]:  # The next moves up.
            return self._cut(first, len(text) - len(text[last:].lstrip()))
        return [*edits, *self._cut(first, after.end())]

    def _cut(self, first: int, last: int) -> list[Edit]:
        """With its line, if nothing else is on that."""
        start, end = self._text.rfind("\n", 0, first) + 1, f"{self._text}\n".index("\n", last)
        if (self._text[start:first] + self._text[last:end]).strip():
            return [ReplaceText(Span(first, last), "")]
        return [ReplaceText(Span(start - 1, end) if start else Span(0, end + 1), "")]


def _documents(file: TextFile) -> list[Any]:
    if file.suffix.lower() != ".json":
        return load_yaml_stream(file.text)
    try:  # Only JSON may escape a character as two surrogates.
        return load_yaml_stream(re.sub(r"\\u[dD]", r"\\u0", file.text))
    except SourceError as error:
        raise type(error)(str(error).replace("YAML", "JSON")) from error
