"""The pass that finds the `noqa` codes which suppress nothing."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import cast

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.analysis.tree import end, start
from torchfix.analysis.triggers import TRACED
from torchfix.api.rules import STALE_NOQA, AnyRule, Context, Rule, TextRule
from torchfix.config.selection import options_of
from torchfix.engine.candidates import Extent, Reported
from torchfix.engine.notebook import in_notebook
from torchfix.engine.passes import Pass, Reader
from torchfix.engine.python import PythonPass
from torchfix.formats import noqa
from torchfix.formats.noqa import Listed, Suppressions
from torchfix.formats.notebooks import Notebook
from torchfix.formats.source_files import is_notebook
from torchfix.formats.text_file import TextFile
from torchfix.model.edits import Edit, ReplaceText
from torchfix.model.errors import SourceError
from torchfix.model.reports import Fix, Report

_STATEMENT = ast.stmt | ast.ExceptHandler


class StalePass(Pass):
    def __init__(self, readers: Sequence[Reader], source: bytes, context: Context) -> None:
        """`readers` make the other passes over the file, or over a notebook's program."""
        super().__init__(source, context)
        self._readers = readers
        self._notebook = Notebook(source) if is_notebook(context.path) else None
        self._text = self._notebook.program if self._notebook else source

    def following(self, source: bytes) -> Pass:
        return StalePass(self._readers, source, self.context)

    @cached_property
    def _file(self) -> TextFile:
        return TextFile(self.context.path, self._text)

    @cached_property
    def _module(self) -> Module | None:
        return Module(parse(self._text)) if PythonPass in self._readers else None

    def reports(self) -> Iterator[Reported]:
        rule = next(rule for rule in self.context.known_rules if rule.name == STALE_NOQA)
        try:
            file = self._file
        except SourceError:
            return  # The other passes say so, where it matters.
        lists = [*noqa.lists_in(file, self._module)]
        lists = [each for each in lists if not noqa.text_covers(file, rule.code, each.line)]
        claims = {(each, code) for each in lists for code in each.codes if self._judges(each, code)}
        stale = self._unused(claims)
        for listed in lists:
            if codes := [code for code in listed.codes if (listed, code) in stale]:
                message = f"the `noqa` for {', '.join(codes)} suppresses nothing"
                doubt = self._doubt_about(listed)
                fix = Fix(noqa.without_codes(file, listed, codes), safe=not doubt, note=doubt)
                extent = Extent.in_text(file, listed.span)
                extent = in_notebook(self._notebook, extent) if self._notebook else extent
                yield rule, Report(listed.span, message, fix), extent

    def _doubt_about(self, listed: Listed) -> str | None:
        """Why taking the comment away may change what the file does."""
        file = self._file
        if file.text[file.offset(listed.line) : listed.span.start].rstrip().endswith("\\"):
            return "the line would go on in the next"
        if listed.is_alone and listed.line <= 2 and "coding" in "".join(file.lines[2:4]):
            return "a `coding` line may move up and apply"
        if not self._module and noqa.may_be_data(file, listed):
            return "it is part of a value, which changes"
        return None

    def _rules_of(self, code: str) -> list[AnyRule]:
        known = self.context.known_rules
        return [rule for rule in known if code in (rule.code, *getattr(rule, "former_codes", ()))]

    def _judges(self, listed: Listed, code: str) -> bool:
        """Whether this file's text can show that the code is not needed there."""
        rules = [r for r in self._rules_of(code) if r.code == code and code.startswith("TOR")]
        is_for_text = any(isinstance(rule, TextRule) for rule in rules)
        if not (self._module and rules):  # A script may hold the source of a Python file.
            return is_for_text
        if self._notebook and (is_for_text or self._notebook.cell_at(listed.line).read_only):
            return False
        traced = [rule for rule in rules if isinstance(rule, Rule) and takes_traces(rule)]
        if not traced or listed.is_for_file:
            return not traced
        running = _running_on(self._module, listed.line)
        return not running or any(r.settled and re.search(r.settled, running) for r in traced)

    def _unused(self, claims: set[tuple[Listed, str]]) -> set[tuple[Listed, str]]:
        """Checks the file without its comments, as it is set up and then in every other way."""
        bare = re.sub(rb"(?i)(?<=[#:\s])noqa\b", b"____", self._text)
        context = self.context
        suppressions = Suppressions(self._module) if self._module else None
        for target in (context.settings.target, *reversed(context.project.library.targets)):
            codes = {code for _, code in claims}
            rules = {rule.name: rule for code in codes for rule in self._rules_of(code)}
            options = [option for option in options_of(rules.values()) if option.choices]
            for values in product(*(option.choices for option in options)):
                if not claims:
                    return claims
                chosen = {option.name: value for option, value in zip(options, values, strict=True)}
                settings = context.settings._replace(
                    rules=frozenset(rules),
                    per_file_ignores=(),
                    target=target,
                    options={**context.settings.options, **chosen},
                )
                try:
                    found = list(self._found(bare, context._replace(settings=settings)))
                except SourceError:
                    return set()
                claims = _still_unused(claims, found, suppressions)
        return claims

    def _found(self, source: bytes, context: Context) -> Iterator[tuple[AnyRule, int]]:
        for read in (read for read in self._readers if isinstance(read, type)):  # No codemods.
            current = read(source, context)
            yield from ((rule, extent.line) for rule, _, extent in current.reports())
            if current.problems:
                raise SourceError("a rule crashed, so its findings are not known")

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        text = self._file.replacing(cast("Sequence[ReplaceText]", edits))
        return self._notebook.with_program(text) if self._notebook else text

    def with_noqa(self) -> bytes:
        return self.source


def _still_unused(
    claims: set[tuple[Listed, str]],
    found: Sequence[tuple[AnyRule, int]],
    suppressions: Suppressions | None,
) -> set[tuple[Listed, str]]:
    beside, above = set(), set()  # Where a comment covers a finding, and with which code.
    for rule, line in found:
        for code in (rule.code, *getattr(rule, "former_codes", ())):
            if isinstance(rule, Rule) and suppressions:
                beside.add((suppressions.comment_line(line), code))
            else:
                beside.add((line, code))
                above.add((line - 1, code))
    anywhere = {code for _, code in beside}
    return {
        (listed, code)
        for listed, code in claims
        if not (listed.is_for_file and code in anywhere)
        and (listed.line, code) not in beside
        and not (listed.is_alone and (listed.line, code) in above)
    }


def takes_traces(rule: Rule) -> bool:
    return any(TRACED in (each if isinstance(each, tuple) else (each,)) for each in rule.triggers)


def _running_on(module: Module, line: int) -> str:
    """The statement on a line, or the header of a block. Empty if a trace has nothing to see."""
    starting, innermost = module.fact(_statements_by_line)
    if line not in innermost:
        return ""
    holders = starting.get(line) or [innermost[line]]  # Several may share it, as in `if a: b`.
    parts = [
        node
        for holder in holders
        for node in ast.iter_child_nodes(holder)
        if not isinstance(node, _STATEMENT | ast.match_case)
    ]
    used = (n for part in parts for n in ast.walk(part) if isinstance(n, ast.Name | ast.alias))
    if all(isinstance(getattr(node, "ctx", None), ast.Store) for node in used):
        return ""
    return "\n".join(map(ast.unparse, parts))


def _statements_by_line(module: Module) -> tuple[dict[int, list[ast.AST]], dict[int, ast.AST]]:
    """Those that start on each line, and the last to start of those that span it."""
    starting: dict[int, list[ast.AST]] = {}
    innermost: dict[int, ast.AST] = {}
    statements = (node for node in ast.walk(module.tree.root) if isinstance(node, _STATEMENT))
    for statement in sorted(statements, key=start):
        first, _ = min(map(start, [statement, *getattr(statement, "decorator_list", ())]))
        starting.setdefault(first, []).append(statement)
        innermost |= dict.fromkeys(range(first, end(statement)[0] + 1), statement)
    return starting, innermost
