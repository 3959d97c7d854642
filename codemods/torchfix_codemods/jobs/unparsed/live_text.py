"""A file's text without what only talks about installs: comments, messages, help and test data."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache

from torchfix.api import TextFile
from torchfix.api.project_files import Located
from torchfix_codemods.jobs.kinds import NAMES_TORCH

REACH = 4000  # Characters around a pin that may say what it is.
_LONG = 200_000  # Characters. Most of a longer script or manifest is generated.
_ASSIGNMENT = r"\n[ \t]{0,4}(?:(?:export|local|readonly|ARG|ENV) +)?\w+ ?[:?]?=.*"
SOURCE = r".*\.(?:(?i:pyw?|ipynb)|go|[cm]?[jt]sx?|java|scala|kts?|rs|cs|rb|json)"
_GENERATED = r"(?m)^.{4000,}"
# An enclosed part stops at the next opening, or many that are never closed would take minutes.
_BLOCK = r"/\*(?s:(?!/\*).)*?\*/"
_COMMENTS = (
    r"(?<!\S)#(?!SBATCH |PBS |BSUB |COBALT |\$ -).*|(?im:^[ \t]*@?(?:rem |::).*)|(?<![^\s;,])//.*"
    rf"|(?:\{{\{{-? *|(?<!\S)(?=/\*\s)){_BLOCK}"
    r"|<!--(?s:(?!<!--).)*?-->|\{#\s(?s:(?!\{#).)*?#\}"
)
_TOLD = "description|help|summary|title|message|msg|label|placeholder|notes?|body|comment|doc"
_KEY_OF_PROSE = re.compile(rf"""[ \t-]*(?=["']?(?:{_TOLD})["']? *[:=])""")
_SAID = (
    r"(?m)^[ \t-]*name: *\w+ \w.*"  # A step's name. In Kustomize, `name` is an image.
    r"""|\b(?:echo|printf|log\w*|warn\w*|error|die|fail|message|Write-\w+)[ (]"""
    r"""(?!.*(?:>[> ]*[^& ]|\|))"""
    r"""(?:"[^"\n]*"|'[^'\n]*'|[^;&\n])*"""
    r"""|\bcat +(?:>&2 +)?<<-? *["']?(\w+)["']? *(?:>&2)?\n"""
    r"""(?=\s*(?i:usage|--?\w))(?s:(?!<<).)*?\n[ \t]*\1\b"""
    r"|(?i:\be\.g\.|\bfor example\b|\bsuch as\b).*"
)
# Each form starts with a literal, which makes the search many times quicker.
_TOKEN = (
    r'''"""(?P<long>[^"]*(?:"(?!"")[^"]*)*)"""|`(?P<raw>[^`]*)`'''
    r"""|'''(?P<long_single>[^']*(?:'(?!'')[^']*)*)'''"""
    r"""|"(?P<double>[^"\\\n]*(?:\\.[^"\\\n]*)*)"|'(?P<single>[^'\\\n]*(?:\\.[^'\\\n]*)*)'"""
)
_MAGIC = r"(?m:^[ \t]*(?P<magic>(?:[!%]|(?:pip|conda|uv) +\w)(?:\\\n|.)*))"
_COMMAND = (
    r"(?:^|&&|;|\\n)[ \t]*(?:sudo +|[!%])?"
    r"(?:(?:\S*(?:python[\d.]*|\}) -m |uv )?\S*pip[\d.]* (?:-\S+ )*install|uv (?:add|run)"
    r"|(?:conda|(?:micro)?mamba) (?:install|create)|(?:docker|podman) (?:run|pull|build)"
    r"|srun|apptainer|singularity|enroot|wget|curl|FROM|RUN|ARG|#SBATCH|(?:- )?image:)\s"
)
_PLAIN_WORD = r"(?<!\S)(?!torch)[a-zA-Z]+[,.:]?(?!\S)"
_SPACED_PIN = r"[\w\[\]-]+ *[<>=~]=? *\d[^\n]{0,80}"
_TELLS = r"(?i)(?:print\w*|error\w*|exception|warn\w*|info|debug|log|help *=|assert.*)[ (\s]*[rf]?$"
_LINK = re.compile(r"""https?://[\w./#?=&%+~-]*(?=[\s"')>\]`,])""")
_DOWNLOADS = r"whl|wheels|dist|libtorch|\.git\b"
_OTHER_CELL = r"\s*%%(?!capture|time|writefile .*\.py)"


def live_text(file: TextFile, words: Iterable[str]) -> Located:
    """Of a long file that is not source, only its variables and what is near one of the words."""
    text = Located.whole(file.text)
    if len(file.text) > _LONG and not re.fullmatch(SOURCE, file.path.name):
        assignments = ((m.start(), m.end() - 1) for m in re.finditer(_ASSIGNMENT, f"\n{file.text}"))
        kept = stretches(file.text, words, REACH, assignments)
        text = Located.join(text[first:last] for first, last in kept)
    return Located(_live(file, text.text), text.offsets)


def may_have(file: TextFile, words: Iterable[str]) -> bool:
    """Whether its live text may name torch, or have one of the words. In Python that is rare."""
    if file.suffix != ".py":
        return True
    lowered = _lowered(file.text)
    signs = [NAMES_TORCH, *(re.escape(word) for word in words if word in lowered)]
    hits = sorted(m.start() for sign in signs for m in re.finditer(sign, lowered))
    hits = [at for at in hits if not _is_in_link(lowered, at)]
    for token in re.finditer(f"#.*|{_TOKEN}", file.text) if hits else ():
        if token.start() > hits[-1]:
            break
        has_hit = hits[bisect_left(hits, token.start())] < token.end()
        if has_hit and token.lastgroup and not _only_talks(token):
            return True
    return False


def _is_in_link(text: str, at: int) -> bool:
    """One that leads to no wheel, archive or repository."""
    start = text.rfind("http", max(at - 100, 0), at)
    link = _LINK.match(text, start) if start >= 0 else None
    return bool(link and at < link.end() and not re.search(_DOWNLOADS, link[0]))


@lru_cache(2)
def _lowered(text: str) -> str:
    return text.encode("ascii", "replace").decode().lower()  # `str.lower` can change the length.


def stretches(
    text: str, words: Iterable[str], reach: int = 0, others: Iterable[tuple[int, int]] = ()
) -> Iterator[tuple[int, int]]:
    """The whole lines within reach of one of the lower-case words, and of other spans, in order."""
    lowered = _lowered(text)
    present = (word for word in words if word in lowered)
    hits = (m.start() for word in present for m in re.finditer(re.escape(word), lowered))
    done = 0
    for first, last in sorted([*others, *((max(at - reach, 0), at + reach) for at in hits)]):
        if done <= min(last, len(text) - 1):
            first = max(text.rfind("\n", done, first) + 1, done)
            done = text.find("\n", last) + 1 or len(text)
            yield first, done


def _live(file: TextFile, text: str) -> str:
    """As long as the text, with the same lines."""
    text = re.sub(_GENERATED, lambda line: _blank(line[0]), text)
    if file.suffix == ".ipynb":
        return "".join(
            _of_settings(cell) if re.match(_OTHER_CELL, cell) else _of_source(cell, f"{_MAGIC}|#.*")
            for cell in re.split(r"(?m)^(# %%\n)", text)
        )
    if file.suffix == ".py" or re.fullmatch(SOURCE, file.path.name):
        has_hashes = file.suffix in (".py", ".rb")
        return _of_source(text, "#.*" if has_hashes else f"//.*|{_BLOCK}")
    return _of_settings(text)


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _of_settings(text: str) -> str:
    lines = re.sub(_COMMENTS, lambda comment: _blank(comment[0]), text).split("\n")
    depth = None  # Of a key whose value is prose, which goes on in the lines indented under it.
    for number, line in enumerate(lines):
        if depth is not None and not line[: depth + 1].strip():
            lines[number] = " " * len(line)
        elif key := _KEY_OF_PROSE.match(line):
            depth, lines[number] = key.end(), " " * len(line)
        else:
            depth = None
    return re.sub(_SAID, lambda said: _blank(said[0]), "\n".join(lines))


def _of_source(text: str, others: str) -> str:
    """Of its strings, only values and commands stay."""

    def kept(token: re.Match[str]) -> str:
        if token.lastgroup == "magic":
            return _of_settings(token[0])
        if token[0][1:-1].isidentifier() and token.lastgroup:  # Most are, and say nothing.
            return token[0]
        if not token.lastgroup or _only_talks(token):
            return _blank(token[0])
        return _of_settings(token[0]) if "\n" in token[0] else token[0]

    return re.sub(f"{others}|{_TOKEN}", kept, text)


def _only_talks(string: re.Match[str]) -> bool:
    """A docstring, prose or a message."""
    before = string.string[max(string.start() - 80, 0) : string.start()]
    value = string[string.lastgroup or 0]
    is_long = string.lastgroup not in ("double", "single")
    if is_long and re.search(r"(?:\A|[^(,=\[\s])\s*\n[ \t]*r?$|\Ar?$", before):
        return True
    if " " in value and re.search(_PLAIN_WORD, value):
        if not (re.fullmatch(_SPACED_PIN, value) or re.search(_COMMAND, value, re.M)):
            return True
    return bool(re.search(_TELLS, before[before.rstrip("( \t\nrf").rfind("\n") + 1 :]))
