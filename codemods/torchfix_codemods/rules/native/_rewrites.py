"""The edits that put a new name or header in the place of a lost one."""

import re
from collections.abc import Iterator

from torchfix.api import ReplaceText, Span
from torchfix_codemods.releases.native_rewrites import Rewrite
from torchfix_codemods.rules.native._syntax import Include, Source, Token
from torchfix_codemods.rules.native._units import TORCH_HEADER

_BEFORE_STATEMENT = (";", "{", "}", ")", "else")


def rewritten(source: Source, at: int, rewrite: Rewrite) -> list[ReplaceText] | None:
    """None if the call has another form than the row knows."""
    name, arguments = source.tokens[at], source.arguments(at) or []
    if (rewrite.takes and len(arguments) != rewrite.takes) or (rewrite.first and not arguments):
        return None
    words = [token.text for each in arguments for token in each]
    # `AT_CUDA_CHECK` declares an `__err` of its own.
    if "__err" in words or (rewrite.takes and any("%%" in word for word in words)):
        return None
    if rewrite.name.endswith(("_CHECK", "_INDEX", "_WARN")) and not name.macro:
        if not _takes_statement(source, at, source.behind(at), rewrite):
            return None
    edits = [ReplaceText(name.span, rewrite.name), *including(source, rewrite.header, name)]
    if rewrite.name.endswith("Stream") and source.word(at - 3) != "cudaStream_t":
        edits.append(ReplaceText(arguments[-1][-1].span, ").stream()"))  # It only converts to one.
    if rewrite.first:
        start = arguments[0][0].span.start
        edits.append(ReplaceText(Span(start, start), f"{rewrite.first}, "))
    if rewrite.drops is not None:
        if len(dropped := arguments[rewrite.drops]) != 2:  # An expression may do something.
            return None
        value, end = dropped
        edits.append(ReplaceText(value.span, ""))
        if end.text == ",":
            after = next(re.compile(r"\s*").finditer(source.text, end.span.end))
            edits.append(ReplaceText(Span(end.span.start, after.end()), ""))
    return [*edits, *_realigned(source, arguments, len(rewrite.name) - len(name.text), edits)]


def _takes_statement(source: Source, at: int, behind: int, rewrite: Rewrite) -> bool:
    """Whether the new check can stand in the place of the call that ends before `behind`."""
    if source.word(behind + 1) == "else" and rewrite.name.startswith("TORCH_"):
        return False  # `TORCH_CHECK` is a bare `if`, which no `else` may follow.
    if source.word(at).startswith("AT_"):  # These were statements too, some with their own `;`.
        return source.word(at - 1) not in ("do", ",", "(")
    is_alone = source.word(at - 1) in _BEFORE_STATEMENT and source.word(behind) == ";"
    return is_alone and source.word(at - 2) != "void"


def _realigned(
    source: Source, arguments: list[list[Token]], shift: int, edits: list[ReplaceText]
) -> Iterator[ReplaceText]:
    """Lines that stood under an opening bracket stay there."""
    text, starts = source.text, [token.span.start for argument in arguments for token in argument]
    columns = [start - text.rfind("\n", 0, start) - 1 for start in starts]
    placed = list(zip(starts, columns, strict=True))
    lines = [
        (start, column) for start, column in placed if not text[start - column : start].strip()
    ]
    stops = {
        column
        for start, column in placed
        if lines and start < lines[0][0] and text[start - 1] == "("
    }
    for start, column in lines if lines and lines[0][1] in stops else ():
        is_edited = any(edit.span.start < start <= edit.span.end for edit in edits)
        if not is_edited and "\t" not in text[start - column : start]:
            yield ReplaceText(Span(start - column, start), " " * (column + shift))


def including(source: Source, header: str | None, use: Token) -> list[ReplaceText]:
    """Beside the header that it most likely replaces, under no `#if` that the use is not under."""
    seen = [
        each
        for each in source.includes
        if each.token.span <= use.span and {*each.token.conditions} <= {*use.conditions}
    ]
    if not header or any(each.header == header for each in seen):
        return []
    # Each use must choose the same place, or the header would be added several times.
    first_code = next((t.span.start for t in source.tokens if not t.macro), len(source.text))
    leading = [each for each in source.includes if each.line.end <= first_code]
    usable = [each for each in leading if {*each.token.conditions} <= {*use.conditions}] or seen
    if not usable:
        at = source.text.rfind("\n", 0, source.tokens[0].span.start) + 1
    else:
        line = max(usable, key=_fitness).line
        text = source.text[line.start : line.end]
        at = line.end if text.endswith("\n") and "/*" not in text else line.start
    return [ReplaceText(Span(at, at), f"#include {header}\n")]


def _fitness(include: Include) -> tuple[object, ...]:
    is_old, is_of_torch = include.header.startswith("<TH"), re.match(TORCH_HEADER, include.header)
    return len(include.token.conditions), is_old, bool(is_of_torch), include.line


def without(source: Source, span: Span) -> ReplaceText:
    """A line that is left empty goes. A comment stays."""
    text = source.text
    start = text.rfind("\n", 0, span.start) + 1
    after = next(re.compile(r"[ \t]*(\n|\Z)?").finditer(text, span.end))
    if after[1] is None:
        return ReplaceText(Span(span.start, after.end()), "")
    if text[start : span.start].strip():
        return ReplaceText(Span(start + len(text[start : span.start].rstrip()), span.end), "")
    is_paragraph = text.endswith("\n\n", 0, start) and text.startswith("\n", after.end())
    is_code = text[span.start] != "#"  # Another header may take the place of one.
    return ReplaceText(Span(start, after.end() + (is_paragraph and is_code)), "")
