"""The pass over project files, such as requirements, Dockerfiles and CI configuration."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from torchfix.analysis.triggers import Vocabulary
from torchfix.api.rules import AnyRule, Context, TextRule
from torchfix.engine.passes import Extent, Pass
from torchfix.formats.noqa import text_covers, text_with_noqa
from torchfix.formats.requirements_files import OF_ANOTHER_FORMAT, named_as_requirements
from torchfix.formats.source_files import source_suffix
from torchfix.formats.text_file import TextFile
from torchfix.model.edits import Edit, ReplaceText, Span
from torchfix.model.errors import SourceError
from torchfix.model.reports import Report
from torchfix.project.project import Project

_SCRIPT_BLOCK = (
    rb"(?:^|[\r\n]|\xef\xbb\xbf)# /// script(?:(?:\r\n?|\n)#[^\r\n]*)+(?<=# ///)(?![^\r\n])"
)


def project_file_patterns(rules: Iterable[AnyRule]) -> frozenset[str]:
    return frozenset(r.files for r in rules if isinstance(r, TextRule) and not r.signs)


def read_as(source: bytes, context: Context) -> Path | None:
    """The name under which rules know a project file. None if the file is not one."""
    path = context.path
    patterns = project_file_patterns(context.known_rules)
    if _matches(patterns, str(path)):
        return path
    if source_suffix(path, source) == ".py":  # With metadata, as in PEP 723.
        has_block = b"# /// script" in source and re.search(_SCRIPT_BLOCK, source)
        return path.with_name("pyproject.toml") if has_block else None
    if source.startswith(b"#!") or path.name.endswith(OF_ANOTHER_FORMAT):
        return None  # Spares reading the project.
    if str(path) in context.project.fact(_included, patterns):
        return path.with_name("requirements.txt")
    return None


def _matches(patterns: frozenset[str], name: str) -> bool:
    return any(re.search(pattern, name.replace(os.sep, "/")) for pattern in patterns)


def _included(project: Project, patterns: frozenset[str]) -> set[str]:
    return named_as_requirements(project.names(), partial(_matches, patterns))


class TextPass(Pass):
    @cached_property
    def _file(self) -> TextFile:
        return TextFile(self.context.path, self.source)

    def reports(self) -> Iterator[tuple[TextRule, Report, Extent]]:
        try:
            file = self._file
        except SourceError:
            if self.context.project.library.name.encode() in self.source.lower().replace(
                b"\0", b""
            ):
                raise
            return  # A binary file that only has the name of a project file.
        vocabulary, name = Vocabulary(file.text), read_as(self.source, self.context)
        for rule in self.context.rules():
            if isinstance(rule, TextRule) and not rule.signs and name and rule.reads(name):
                for report in self._run(rule, file, vocabulary):
                    first, last = map(file.position, cast(Span, report.node))
                    if not text_covers(file, rule.code, first[0]):
                        yield rule, report, Extent(*first, *last, file.lines[first[0] - 1])

    def rewrite(self, edits: Sequence[Edit]) -> bytes:
        return self._file.replacing(cast("Sequence[ReplaceText]", edits))

    def with_noqa(self) -> bytes:
        return self.rewrite([text_with_noqa(self._file, (f.code for f in self.findings))])
