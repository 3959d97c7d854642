"""`# noqa` comments, read and written the way ruff does."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from torchfix.analysis.module import Module
from torchfix.analysis.parsing import parse
from torchfix.analysis.tree import end, start
from torchfix.formats import documents
from torchfix.formats.shell import shell_commands
from torchfix.formats.source_files import is_native
from torchfix.formats.text_file import TextFile
from torchfix.model.edits import ReplaceText, Span
from torchfix.model.errors import SourceError

_CODE = r"[A-Z]+[0-9]+"
_CODES = r"(?:\s*:\s*(?P<codes>(?:[A-Z]+[0-9]+[\s,]*)+)|(?!\s*:)(?![\w-]))"
_ON_LINE = rf"#\s*(?i:noqa){_CODES}"
_FOR_FILE = rf"#\s*(?:flake8|torchfix)\s*:\s*(?i:noqa){_CODES}"

# Of the files that no parser reads, those in which a comment is known to start with `//` or `#`.
_SLASHES = (
    r".*\.(?:go|[cm]?[jt]sx?|java|scala|kts?|rs|cs|groovy|gradle|(?:lib|j)sonnet|cue|bicep|nf)"
)
_HASHES = r".*\.(?:py|pyw|tf|tfvars|hcl|bzl|bazel|toml|ini|cfg|mk|cmake|ps1)|BUILD|WORKSPACE"


class Suppressions:
    def __init__(self, module: Module, by_code_only: bool = False) -> None:
        self._module = module
        self._by_code_only = by_code_only
        self._has_any = "noqa" in module.text.lower()

    def cover(self, code: str, line: int) -> bool:
        if not self._has_any:
            return False
        if self._any_names(self._for_file, code):
            return True
        line = self.comment_line(line)
        if "noqa" not in self._module.lines[line - 1].lower():  # Spares tokenizing the file.
            return False
        comment = self._module.comments.get(line, "")
        return self._any_names(re.finditer(_ON_LINE, comment), code)

    def _any_names(self, matches: Iterable[re.Match[str]], code: str) -> bool:
        return any(_names(m, code) for m in matches if m["codes"] or not self._by_code_only)

    def comment_line(self, line: int) -> int:
        return self._string_ends.get(line, line)

    @cached_property
    def _for_file(self) -> list[re.Match[str]]:
        module = self._module
        if not re.search(_FOR_FILE, module.text):
            return []
        own_line = (c for n, c in module.comments.items() if module.lines[n - 1].lstrip() == c)
        return [match for comment in own_line if (match := re.match(_FOR_FILE, comment))]

    @cached_property
    def _string_ends(self) -> dict[int, int]:
        """A line that ends in a string or a backslash takes its comment from further down."""
        module = self._module
        continued = {n for n, line in enumerate(module.lines[:-1], 1) if line.endswith("\\")}
        for node in module.tree.all(ast.Constant, ast.JoinedStr):
            first, last = start(node)[0], end(node)[0]
            if first != last and module.code(node).endswith(('"""', "'''")):
                continued.update(range(first, last))
        ends: dict[int, int] = {}
        for line in sorted(continued, reverse=True):
            ends[line] = ends.get(line + 1, line + 1)
        return ends


def with_noqa(source: bytes, module: Module, findings: Iterable[tuple[int, str]]) -> bytes:
    """Adds each code to its line's `noqa` list, or to a new one after any other comment."""
    suppressions, codes = Suppressions(module), defaultdict(set)
    for number, code in findings:
        codes[suppressions.comment_line(number)].add(code)
    lines = source.splitlines(keepends=True)
    for number, wanted in codes.items():
        line, listed = lines[number - 1], ", ".join(sorted(wanted))
        existing = re.search(_ON_LINE, module.comments.get(number, ""))
        if existing and existing["codes"]:
            old = existing[0].rstrip(", \t").encode()
            at, text = line.rindex(old) + len(old), f", {listed}"
        else:
            at, text = len(line.rstrip()), f"  # noqa: {listed}"
        lines[number - 1] = line[:at] + text.encode() + line[at:]
    new = b"".join(lines)
    if ast.dump(parse(new).root) != ast.dump(module.tree.root):
        raise SourceError("a comment would land inside a string")
    return new


def file_noqa(codes: Iterable[str]) -> str:
    return f"# torchfix: noqa: {', '.join(sorted(set(codes)))}"


def text_with_noqa(file: TextFile, codes: Iterable[str]) -> ReplaceText:
    """A last line that covers the file. Elsewhere a comment could end a continued command."""
    name, line = file.path.name, f"{file_noqa(codes)}\n"
    takes_hash = (
        file.is_parsed or re.fullmatch(_HASHES, name) or re.search(r"(?m)^#[ !]", file.text)
    )
    if is_native(name):
        line = line.replace("#", "//")
    elif not file.is_parsed and (re.fullmatch(_SLASHES, name) or name.startswith("Jenkinsfile")):
        line = f"// {line}"
    elif name == ".python-version" or not takes_hash:
        raise SourceError("not all tools allow a comment in this file; use per-file-ignores")
    return ReplaceText(
        Span(len(file.text), len(file.text)), ("\n" if file.lines[-1] else "") + line
    )


def _with_hashes(file: TextFile) -> list[str]:
    """Its lines, where a comment of C++ starts as one of Python does, at the same width."""
    return file.text.replace("//", "# ").split("\n") if is_native(file.path) else file.lines


def text_covers(file: TextFile, code: str, line: int) -> bool:
    """Whether a `noqa` covers the line. One alone on the line above counts too."""
    lines = file.fact(_with_hashes)
    above = lines[line - 2].lstrip(" \t/") if line > 1 else ""
    matches = [*re.finditer(_ON_LINE, lines[line - 1]), re.match(_ON_LINE, above)]
    return any(match and _names(match, code) for match in matches + file.fact(_for_text_file))


def _for_text_file(file: TextFile) -> list[re.Match[str] | None]:
    lines = (line for line in file.fact(_with_hashes) if "torchfix" in line)
    return [re.match(_FOR_FILE, line.lstrip(" \t/")) for line in lines]


def _names(match: re.Match[str], code: str) -> bool:
    return match["codes"] is None or code in re.findall(_CODE, match["codes"])


class Listed(NamedTuple):
    """A `noqa` comment with codes."""

    line: int
    span: Span  # Up to its last code.
    codes: tuple[str, ...]
    is_alone: bool  # On its line.
    is_for_file: bool


def lists_in(file: TextFile, module: Module | None) -> Iterator[Listed]:
    for number, line in enumerate(file.fact(_with_hashes), 1):
        if "noqa" not in line.lower():
            continue
        matches = list(re.finditer(f"(?={_FOR_FILE}|{_ON_LINE.replace('<codes>', '<own>')})", line))
        if module:  # A comment ends its line, so what comes before it is in a string.
            comment = module.comments.get(number, "")
            in_comment = len(re.findall(_FOR_FILE, comment) + re.findall(_ON_LINE, comment))
            matches = matches[len(matches) - in_comment :]
        for match in matches:
            before, group = line[: match.start()], "codes" if match["codes"] else "own"
            is_alone, is_for_file = not before.strip(), group == "codes"
            is_quoted = before.count('"') % 2 or before.count("'") % 2 or before[-1:].strip()
            # Without the comment, a continued command would go on into the next line.
            is_in_command = is_alone and file.lines[number - 2].endswith("\\")
            if not match[group] or (not module and (is_quoted or is_in_command)):
                continue
            if is_alone or not is_for_file:
                last = match.start(group) + len(match[group].rstrip(", \t"))
                span = Span(file.offset(number) + match.start(), file.offset(number) + last)
                codes = tuple(dict.fromkeys(re.findall(_CODE, match[group])))
                yield Listed(number, span, codes, is_alone, is_for_file)


def may_be_data(file: TextFile, listed: Listed) -> bool:
    """Whether what looks like a comment lies in a value, as its file's format reads it."""
    name, line = file.path.name, file.lines[listed.line - 1]
    if re.fullmatch(r"(?i)(gnu)?makefile.*|.*\.mk", name):
        # A variable keeps the spaces before a comment, and `define` keeps the comment too.
        blocks = re.findall(r"(?m)^ *(?:\w+ +)?(define|endef)\b", file.text[: listed.span.start])
        return blocks[-1:] == ["define"] or (line[0] != "\t" and "=" in line.partition("#")[0])
    return any(first <= listed.span.start < last for first, last in file.fact(_data))


def _data(file: TextFile) -> list[Span]:
    suffix = file.path.suffix
    if is_native(file.path):
        return [Span(*raw.span()) for raw in re.finditer(r'(?s)R"(\w*)\(.*?\)\1"', file.text)]
    if suffix not in (".yml", ".yaml", ".toml"):
        # Most files that do not parse are no scripts, unless they have a here-document.
        commands = (c for c in shell_commands(file.text) if not c.opaque or "<<" in file.text)
        return [word.span for command in commands for word in command.words]
    try:
        document = (documents.load_toml if suffix == ".toml" else documents.load_yaml)(file.text)
    except SourceError:
        return [Span(0, len(file.text))]
    return [text.span for text in documents.strings(document) if "noqa" in text.text.lower()]


def without_codes(file: TextFile, listed: Listed, codes: Collection[str]) -> list[ReplaceText]:
    """An emptied comment goes, but for the words after its codes."""
    (first, last), line_start = listed.span, file.offset(listed.line)
    if kept := [code for code in listed.codes if code not in codes]:
        first = file.text.index(listed.codes[0], first)
        return [ReplaceText(Span(first, last), ", ".join(kept))]
    line_end = line_start + len(file.lines[listed.line - 1])
    if rest := file.text[last:line_end].lstrip(" \t,:-"):
        mark = "//" if is_native(file.path) else "#"
        start = "" if rest.startswith(mark) else f"{mark} "
        return [ReplaceText(Span(first, line_end - len(rest)), start)]
    first = line_start + len(file.text[line_start:first].rstrip())
    return [ReplaceText(Span(first, min(line_end + listed.is_alone, len(file.text))), "")]
