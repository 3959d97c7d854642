"""Since torchaudio 2.9, `load` and `save` only pass their work on to TorchCodec."""

import ast
from collections.abc import Iterator

from torchfix.api import (
    Context,
    Module,
    NoFix,
    Remark,
    Report,
    Rule,
    TextFile,
    TextRule,
    Uses,
    bind,
    is_none,
    string,
)
from torchfix_codemods.idioms.handlers import first_handler
from torchfix_codemods.idioms.version_guards import is_guarded
from torchfix_codemods.jobs.kinds import FILES

_NEEDS_TORCHCODEC = """`torchaudio.load` and `save` raise `ImportError` without `torchcodec`.

Since torchaudio 2.9 they pass their work on to that package, which torchaudio does not install.
It is reported and fixed where the project requires torchaudio. Without such a place it is reported
once for each file, until a requirements, packaging, CI or image file names `torchcodec`.
"""
_REQUIREMENT = """The project requires torchaudio and reads or writes sound, but lacks `torchcodec`.

The fix adds `torchcodec` after torchaudio, in a requirements or packaging file. It is unsafe, since
TorchCodec also needs FFmpeg's libraries on the machine. A file with hashes or that a tool wrote is
left to that tool, and a pin of torchaudio below 2.9 has to be raised first.
"""
_IGNORED = """`torchaudio.load` or `save` is given an argument that it now ignores.

Since torchaudio 2.9, `load` returns floats between -1 and 1 even with `normalize=False`, and `save`
takes the format from the file's name and chooses the encoding itself, whatever `format`, `encoding`
and `bits_per_sample` say. That changes no result if they ask for what it does anyway: a named
file's own format, or 16-bit PCM. Nothing is fixed.
"""
_LOAD, _SAVE = "torchaudio.load", "torchaudio.save"
_PARAMETERS = {
    _LOAD: ("uri", "frame_offset", "num_frames", "normalize"),
    _SAVE: ("uri", "src", "sample_rate", "channels_first", "format", "encoding", "bits_per_sample"),
}
_ADVICE = {
    _LOAD: "scale the samples back to integers",
    _SAVE: "check the file that it writes, or write it with `soundfile.write`",
}


def _check_dependency(module: Module, context: Context) -> Iterator[Report]:
    uses = (use for use in module.references(_LOAD, _SAVE) if not _has_another_way(module, use))
    if first := next(uses, None):
        from torchfix_codemods.rules.audio import _requirement  # It loads every reader of jobs.

        if context.project.fact(_requirement.is_declared, context.path.parent):
            return
        if path := _requirement.reported_in(context):
            message = f"Sound is read or written with torchaudio, so {context.project.label(path)}"
            if not context.settings.unsafe_fixes:
                yield Report(first, f"{message} needs `torchcodec`.", Remark())
        else:
            yield Report(first, _requirement.MESSAGE, _requirement.BY_HAND)


def _has_another_way(module: Module, use: ast.expr) -> bool:
    """A handler that only logs or skips the file is none: it must make the same variable."""
    handler = first_handler(module, use, "ImportError")
    made = _made(module, module.tree.statement(use))
    return is_guarded(module, use) or bool(handler and made & _made(module, handler))


def _made(module: Module, root: ast.AST) -> set[str]:
    """The variables that are given the result of a call, other than silence."""
    return {
        name.id
        for node in ast.walk(root)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if not (module.resolve(node.value.func) or "").endswith((".zeros", ".empty"))
        for name in ast.walk(node.targets[0])
        if isinstance(name, ast.Name)
    }


def _check_requirements(file: TextFile, context: Context) -> Iterator[Report]:
    from torchfix_codemods.rules.audio import _requirement  # The same.

    yield from _requirement.reports(file, context)


def _check_arguments(module: Module, context: Context) -> Iterator[Report]:
    for name, parameters in _PARAMETERS.items():
        for call in module.calls(name):
            given = bind(call, parameters)
            ignored = [key for key in parameters[4:] if key in given and not is_none(given[key])]
            normalize = module.value(given.get("normalize", call))
            if isinstance(normalize, ast.Constant) and not normalize.value:
                ignored = ["normalize"]
            if ignored and not is_guarded(module, call):
                listed = " and ".join(f"`{key}`" for key in ignored)
                message = f"since torchaudio 2.9, `{name}` ignores {listed}"
                if all(_is_done_anyway(module, key, given) for key in ignored):
                    yield Report(given[ignored[0]], message, NoFix("drop what it ignores"), "warns")
                else:
                    yield Report(given[ignored[0]], message, NoFix(_ADVICE[name]))


def _is_done_anyway(module: Module, key: str, given: dict[str, ast.expr]) -> bool:
    value = getattr(module.value(given[key]), "value", None)
    if key != "format":
        return (key, value) in (("encoding", "PCM_S"), ("bits_per_sample", 16))
    texts = map(string, module.sources(given["uri"]) if "uri" in given else ())
    return any(text and text.endswith(f".{value}") for text in texts)


_TRIGGERS = ("torchaudio", Uses(_LOAD, _SAVE))
rules = (
    Rule(
        "TOR540",
        "audio-needs-torchcodec",
        _NEEDS_TORCHCODEC,
        _TRIGGERS,
        _check_dependency,
        since="2.9",
    ),
    TextRule(
        "TOR540",
        "torchcodec-not-required",
        _REQUIREMENT,
        FILES,
        ("torchaudio",),
        _check_requirements,
        since="2.9",
    ),
    Rule(
        "TOR541",
        "ignored-audio-argument",
        _IGNORED,
        _TRIGGERS,
        _check_arguments,
        since="2.9",
        severity="changes-results",
    ),
)
