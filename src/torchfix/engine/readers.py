"""The passes that read a file, in the order in which they fix it.

What reads notebooks takes a twentieth of a hook's time to load, so it is imported where needed.
"""

from functools import partial

from torchfix.api.rules import STALE_NOQA, Codemod, Context
from torchfix.engine.codemod import CodemodPass
from torchfix.engine.kinds import MAX_SWEPT_BYTES, is_python, kinds_for, read_as
from torchfix.engine.passes import Reader
from torchfix.engine.python import PythonPass
from torchfix.engine.text import SweepPass, TextPass
from torchfix.formats.requirements_files import OF_ANOTHER_FORMAT
from torchfix.formats.source_files import is_notebook, source_suffix


def readers_of(source: bytes, context: Context) -> list[Reader]:
    if is_notebook(context.path):
        from torchfix.engine.notebook import NotebookPass, NotebookSweep

        readers: list[Reader] = [
            NotebookPass,
            *([NotebookSweep] if _is_swept(source, context) else []),
        ]
    else:
        readers = _for_plain_file(source, context)
    if b"TOR" in source and b"noqa" in source.lower():
        if any(rule.name == STALE_NOQA for rule in context.rules()):
            from torchfix.engine.stale import StalePass

            of_code = [PythonPass] if is_notebook(context.path) else readers
            return [*readers, partial(StalePass, of_code)]
    return readers


def _is_swept(source: bytes, context: Context) -> bool:
    path, kinds = context.path, kinds_for(tuple(context.known_rules))
    return kinds.has_sign(path, source, context.settings) and kinds.may_be_swept(str(path))


def _for_plain_file(source: bytes, context: Context) -> list[Reader]:
    path, readers = context.path, _parsing(source, context)
    fits = len(source) <= MAX_SWEPT_BYTES or PythonPass not in readers
    is_swept = fits and _is_swept(source, context)
    is_named_so = source_suffix(path, source) == ".py" or (context.from_stdin and not path.suffix)
    is_other = path.name.endswith(OF_ANOTHER_FORMAT) or path.suffix != path.suffix.lower()
    is_in_doubt = not is_named_so and (is_swept or is_other)
    if is_in_doubt and readers == [PythonPass]:
        readers = readers if is_python(source, context.project.library.name) else []
    return [*readers, SweepPass] if is_swept else readers


def _parsing(source: bytes, context: Context) -> list[Reader]:
    path, text = context.path, [TextPass] if read_as(source, context) else []
    if text and source_suffix(path, source) != ".py":
        return [TextPass]
    codemods = (rule for rule in context.rules() if isinstance(rule, Codemod) and rule.reads(path))
    return [*(partial(CodemodPass, codemod) for codemod in codemods), PythonPass, *text]
