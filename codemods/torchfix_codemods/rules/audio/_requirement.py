"""Whether a project installs torchcodec, and the edit that makes it."""

import re
from collections.abc import Iterator
from pathlib import Path

from torchfix.api import (
    Context,
    Fix,
    NoFix,
    Project,
    ReplaceText,
    Report,
    SourceError,
    Span,
    TextFile,
)
from torchfix.api.project_files import Requirement, open_text, read_manifest
from torchfix_codemods.jobs.reach import files_serving, served_by
from torchfix_codemods.jobs.reading import kind_of

MESSAGE = "since torchaudio 2.9, `load` and `save` raise `ImportError` without `torchcodec`"
BY_HAND = NoFix("add `torchcodec` to the requirements and install FFmpeg, or use `soundfile`")
_NAMED = r"(?im)^[^#\n]*\btorchcodec\b"
# The fix for `info` uses it too.
_NEEDING = ("torchaudio.load", "torchaudio.save", "torchaudio.info")


def reported_in(context: Context) -> Path | None:
    """The project file for this code that has the finding, if any does."""
    project, directory = context.project, context.path.parent
    for path in project.fact(_naming_torchaudio, directory):
        there = context._replace(path=path)
        if not (file := open_text(path)) or context.settings.excludes(path, project.root):
            continue
        try:
            if any(reports(file, there)):
                return path
        except SourceError:
            continue
    return None


def reports(file: TextFile, context: Context) -> Iterator[Report]:
    if kind_of(file) not in ("package", "requirements") or re.search(_NAMED, file.text):
        return
    project, manifest = context.project, read_manifest(file)
    directory = served_by(project, file.path)
    for found in manifest.requirements:
        if found.name != "torchaudio" or found.role in ("build", "constraint"):
            continue
        if project.fact(is_declared, directory) or not project.fact(_is_needed, directory):
            return
        # With an old pin there is no break yet. Once a fix raises it, the next pass comes here.
        options = found.alternatives() or [[]]
        if all(any(clause.stops_before("2.9.0") for clause in option) for option in options):
            continue
        if not manifest.is_locked:
            yield Report(found.written.span, MESSAGE, _fix(file, found, context))


def is_declared(project: Project, directory: Path) -> bool:
    """Whether a project file for the code there names torchcodec."""
    named = re.compile(_NAMED.encode())
    return any(named.search(project.read(path)) for path in files_serving(project, directory))


def _naming_torchaudio(project: Project, directory: Path) -> list[Path]:
    return [p for p in files_serving(project, directory) if b"torchaudio" in project.read(p)]


def _is_needed(project: Project, directory: Path) -> bool:
    modules = map(project.module, project.files_with(directory, "torchaudio"))
    return any(module and module.references(*_NEEDING) for module in modules)


def _fix(file: TextFile, found: Requirement, context: Context) -> Fix | NoFix:
    if not context.targets("2.11"):
        minor = context.target.partition(".")[2]  # Until then, each is built for one torch.
        return NoFix(f"add `torchcodec==0.{minor}.*`, and install FFmpeg")
    is_plain = found.dialect == "pip" and found.written.is_verbatim(file.text)
    if not is_plain or not (edit := _beside(file.text, found.written.span)):
        return BY_HAND
    return Fix([edit], safe=False, note="TorchCodec needs FFmpeg's libraries on the machine")


def _beside(text: str, span: Span) -> ReplaceText | None:
    """One more line, or one more string of a list, with the same marker."""
    line_start = text.rfind("\n", 0, span.start) + 1
    line_end = (text + "\n").index("\n", span.end)
    before, after = text[line_start : span.start], text[span.end : line_end]
    if not before.strip():
        marker = re.sub(r"\s+#.*|\s+$", "", after)
        is_whole = not marker or (marker.lstrip().startswith(";") and not marker.endswith("\\"))
        return _insert(line_end, f"\n{before}torchcodec{marker}") if is_whole else None
    quote = before[-1]
    rest = re.match(rf"((?:\s*;[^{quote}\\]*)?{quote})(.*)", after) if quote in "'\"" else None
    earlier = re.sub(r"(?m)#[^'\"\n]*$|^[ \t]*#.*", "", text[: span.start - 1]).rstrip()
    if not rest or not earlier.endswith(("[", ",")):
        return None
    entry = f"{quote}torchcodec{rest[1]}"
    if not before[:-1].strip() and re.fullmatch(r"\s*,\s*(#.*)?", rest[2]):
        return _insert(line_end, f"\n{before[:-1]}{entry},")
    is_item = re.match(r"\s*[,\]]", re.sub(r"#.*", "", text[span.end + len(rest[1]) :]))
    return _insert(span.end + len(rest[1]), f", {entry}") if is_item else None


def _insert(at: int, text: str) -> ReplaceText:
    return ReplaceText(Span(at, at), text)
