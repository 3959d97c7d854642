"""The places where a source uses what the target's headers lack."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from torchfix.api import Context, Edit, Fix, NoFix, ReplaceText, Report, Span, TextFile
from torchfix_codemods.releases.headers import lost_in, new_place
from torchfix_codemods.releases.native_rewrites import ADVICE, GENERIC_MACROS, REWRITES, SUCCESSORS
from torchfix_codemods.rules.native import _rewrites
from torchfix_codemods.rules.native._branches import is_compiled
from torchfix_codemods.rules.native._syntax import Include, Source, Token
from torchfix_codemods.rules.native._units import UNITS, Unit, source_of, unit_of

_LOGGING = r"glog|logging|absl|/log\b|dmlc|ceres|doctest"  # Headers that may have `CHECK_EQ`.
_STATE = r"|at::globalContext\(\)\.(?:lazyInitCUDA|getTHCState|thc_state)(?:\(\))?|NULL|nullptr"
_BY_HAND = "look for what has replaced it in the target's headers"


class Use(NamedTuple):
    at: int
    token: Token
    key: str
    since: str


def reports(file: TextFile, context: Context) -> Iterator[Report]:
    source, target = file.fact(source_of), context.target
    uses = [use for use in _uses(source, target) if is_compiled(use.token, target)]
    # A project that defines the new name does so for the releases that lack it.
    uses = [u for u in uses if u.key not in REWRITES or u.token.macro != REWRITES[u.key].name]
    includes = [
        (each, since)
        for each in source.includes
        if (since := lost_in(each.header, target)) and is_compiled(each.token, target)
    ]
    if not (uses or includes) or not (unit := file.fact(unit_of, context.project)).uses_torch:
        return
    is_own = cache(unit.defines)
    has_logging = any(re.search(_LOGGING, h) for h in unit.headers if not h.startswith("<c10/"))
    uses = [
        u for u in uses if not (is_own(u.token.text) or (has_logging and u.key in GENERIC_MACROS))
    ]
    fixes = {use.token.span: _rewrite(unit, use) for use in uses}
    if file.suffix == ".c" and "::" not in file.text:  # PyTorch compiles the others as C++.
        fixes = dict.fromkeys(fixes, NoFix("port it from C to a C++ extension"))
    for use in uses:
        if use.key == "THCState":
            fixes[use.token.span] = _without_state(source, use, uses, fixes)
    for use in uses:
        name = "::".join([*source.namespaces(use.at), use.token.text])
        name = f"Tensor::{name}" if use.key.startswith(".") else name
        message = f"`{name}` was removed in PyTorch {use.since}"
        yield Report(use.token.span, message, fixes[use.token.span], since=use.since)
    stuck = [u.token for u in uses if u.key[:2] == "TH" and isinstance(fixes[u.token.span], NoFix)]
    for include, since in includes:
        if include.header in unit.headers:
            fix = _replace_header(unit, include, since, context)
            if stuck and include.header.startswith("<TH"):
                line = file.position(stuck[0].span.start)[0]
                fix = NoFix(f"first replace its uses, such as `{stuck[0].text}` on line {line}")
            message = f"PyTorch has had no `{include.header[1:-1]}` since {since}"
            yield Report(include.token.span, message, fix, since=since)


def _uses(source: Source, target: str) -> Iterator[Use]:
    for at, token in enumerate(source.tokens):
        if token.text.isidentifier():
            for key in _keys(source, at):
                if since := lost_in(key, target):
                    yield Use(at, token, key, since)
                    break


def _keys(source: Source, at: int) -> list[str]:
    name = source.word(at)
    if source.word(at - 1) in (".", "->"):
        is_call = source.word(at + 1) in ("(", "<") and source.word(at - 3) not in (".", "->", "::")
        return [f".{name}"] if is_call and source.starts_at_tensor(source.tokens[at - 2]) else []
    if not (namespaces := source.namespaces(at)):
        return [] if name in GENERIC_MACROS and source.word(at + 1) != "(" else [name]
    is_function = namespaces in (["at"], ["torch"]) and source.word(at + 1) == "("
    keys = [f"at::{name}", f"::{name}"] if is_function else [f"::{name}"]
    return keys if source.is_of_torch(at) else []


def _advice(key: str) -> NoFix:
    return NoFix(next((text for keys, text in ADVICE.items() if re.fullmatch(keys, key)), _BY_HAND))


def _rewrite(unit: Unit, use: Use) -> Fix | NoFix:
    rewrite = REWRITES.get(use.key)
    if not rewrite or not (edits := _rewrites.rewritten(unit.source, use.at, rewrite)):
        return _advice(use.key)
    note = rewrite.doubt or unit.doubt_about(use.key, rewrite.name)
    if not note and not (unit.has_aten and _stands_alone(unit, unit.source, use.at)):
        note = "check that it is always a statement, and in braces before an `else`"
    return Fix(edits, not note, note, needs_torch=rewrite.needs)


def _stands_alone(unit: Unit, source: Source, at: int, outer: tuple[str, ...] = ()) -> bool:
    """Whether a call is a statement of a block in every build, or begins a macro that always is."""
    call, before = source.tokens[at], source.tokens[at - 1]
    behind = source.behind(at)
    following = source.tokens[behind : behind + 1]
    ends_macro = call.macro and all(token.macro != call.macro for token in following)
    if not (source.word(behind) == ";" or ends_macro):
        return False
    if before.text in (";", "{", "}"):
        return before.macro == call.macro and {*before.conditions} <= {*call.conditions}
    name = call.macro
    is_first = re.match(rf"{name} \([\w ,.]*\) {call.text} ", source.macros.get(name, ""))
    # Anything may include a header, and `##` may paste the name together.
    if not is_first or name in outer or unit.file.suffix not in UNITS or "##" in source.text:
        return False
    return all(
        _stands_alone(unit, user, place, (*outer, name))
        for user in unit.having(name)
        for place, token in enumerate(user.tokens)
        if token.text == name != token.macro
    )


def _without_state(
    source: Source, use: Use, uses: list[Use], fixes: dict[Span, Fix | NoFix]
) -> Fix | NoFix:
    """Its declaration goes together with the calls that are given it."""
    variable = source.tokens[min(use.at + 2, len(source.tokens) - 1)]
    declared = source.declaration(variable)
    if not declared or declared.node.type != "declaration" or source.word(use.at + 1) != "*":
        return _advice(use.key)
    whole = Span(*declared.node.byte_range)
    if not re.fullmatch(_STATE, declared.value) or {*",/"} & {*source.text[slice(*whole)]}:
        return _advice(use.key)
    calls = {each.at + 2: fixes[each.token.span] for each in uses}
    edits: list[Edit] = [_rewrites.without(source, whole)]
    for at, token in enumerate(source.tokens):
        if token.text == variable.text and token is not variable:
            if token.macro or source.declaration(token) == declared:
                if not isinstance(call := calls.get(at), Fix):
                    return _advice(use.key)
                edits += call.edits
    note = "it may start CUDA, or another file may use the variable"
    return Fix(edits, safe=False, note=note, needs_torch="1.1")


def _replace_header(unit: Unit, include: Include, since: str, context: Context) -> Fix | NoFix:
    source, header, (first, last) = unit.source, include.header, include.token.span
    if header.startswith("<TH"):
        successors = (new for start, new in SUCCESSORS.items() if header.startswith(start))
        new = next(successors, None if unit.has_aten else "<ATen/ATen.h>")
        directive = Span(source.text.index("#", include.line.start), last)
        edits = [_rewrites.without(source, directive)]
        edits += _rewrites.including(source, new, include.token)
        note = f"it may not compile before torch {since}"
    elif moved := new_place(header, context.target):
        edits = [ReplaceText(Span(first + 1, last - 1), moved[1:-1])]
        note = "what it declares may have moved or changed too"
    else:
        return _advice(header)
    return Fix(edits, safe=False, note=note, needs_torch=since)
