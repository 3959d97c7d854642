"""IPython's additions to Python, swapped for calls that take the same lines, and back."""

import re
from collections.abc import Iterable

from torchfix.analysis.parsing import parse
from torchfix.model.errors import SourceError

_STAND_IN = "__torchfix_magic__"
# IPython 9's line magics and aliases, which it also takes without their `%`.
_AUTOMAGICS = (
    "alias|alias_magic|autoawait|autocall|automagic|autoreload|bookmark|cat|cd|clear|code_wrap"
    "|colors|conda|config|cp|debug|dhist|dirs|doctest_mode|ed|edit|env|gui|hist|history"
    "|killbgscripts|ldir|less|lf|lk|ll|load|load_ext|loadpy|log(?:off|on|start|state|stop)|ls"
    "|lsmagic|lx|macro|magic|mamba|man|matplotlib|micromamba|mkdir|more|mv|notebook|page|pastebin"
    "|pdb|pdef|pdoc|pfile|pinfo2?|pip3?|popd|pprint|precision|prun|psearch|psource|pushd|pwd|pycat"
    "|pylab|quickref|recall|rehashx|reload_ext|rep|rerun|reset|reset_selective|rm|rmdir|run|save"
    "|sc|set_env|store|sx|system|tb|tensorboard|time|timeit|unalias|unload_ext|uv|who|who_ls|whos"
    "|xdel|xmode"
)
_TARGET = r"""(?:[^=#'"\n]|'[^'\n]*'|"[^"\n]*")+"""
_MAGIC = re.compile(
    rf"""[ \t]*(?:(?![%!?,;/]){_TARGET}=[ \t]*(?=!|%[a-zA-Z]))?"""
    r"""(?P<magic>(?:[%!?,;/]|[^\s#'"][^#'"\n]*\?[ ]*$)(?:\\\n|.)*)""",
    re.MULTILINE,
)
_AUTOMAGIC = re.compile(rf"(?P<magic>(?:{_AUTOMAGICS}) +(?![=,(])(?:\\\n|.)*)")
_TOKEN = re.compile(
    r"""(\"""|''')(?:\\[\s\S]|[^\\])*?\1|(["'])(?:\\[\s\S]|[^\\\n])*?\2|#.*|\\\n|[][(){}\n]"""
)


class Magics:
    def __init__(self) -> None:
        self._hidden: list[str] = []

    def hide(self, cell: str) -> str:
        """A `%` or `!` is a magic only where a statement starts."""
        pieces, position = [], 0
        while position < len(cell):
            if found := _MAGIC.match(cell, position) or _automagic(cell, position):
                pieces += [cell[position : found.start("magic")], self._stand_in(found["magic"])]
                position = found.end()
            end = _end_of_statement(cell, position)
            pieces.append(cell[position:end])
            position = end
        return "".join(pieces)

    def restore(self, cell: str) -> str:
        return re.sub(rf"{_STAND_IN}\(\s*(\d+)[^)]*\)", lambda m: self._hidden[int(m[1])], cell)

    def _stand_in(self, magic: str) -> str:
        self._hidden.append(magic)
        names, line_ends = as_used(re.findall(r"\w+", magic)), "\n" * magic.count("\n")
        return f"{_STAND_IN}({len(self._hidden) - 1}, {names}{line_ends})"


def as_used(names: Iterable[str]) -> str:
    """A name in a string counts as used, so an import that only `!ls {os.sep}` needs is kept."""
    return '"{}"'.format("".join(f"{name}." for name in names))


def _automagic(cell: str, position: int) -> re.Match[str] | None:
    """`pip install torch` is one; `env if a else b`, which is Python, is not."""
    if not (found := _AUTOMAGIC.match(cell, position)):
        return None
    try:
        parse(cell[position : _end_of_statement(cell, position)].encode(errors="surrogatepass"))
    except SourceError:
        return found
    return None


def _end_of_statement(cell: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(cell, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.end()
    return len(cell)
