"""The requirements and images that a text names, found by their own shape and not by its format."""

import re
from collections.abc import Iterable, Iterator, Sequence

from torchfix.api import TextFile
from torchfix.api.project_files import Located, Requirement, conda_requirement, pip_requirement
from torchfix_codemods.jobs.installers import from_channels
from torchfix_codemods.jobs.job import Image
from torchfix_codemods.jobs.unparsed.live_text import REACH, SOURCE, live_text, stretches

_NEAR = 1000  # Characters: the lines of one command, or of one mapping.
_USE = r"\$?\{\{? *(?:\w+\.)?(\w+) *(?::?-([\w.:/+-]+))?\}\}?|\$\((\w+)\)|\$(\w+)"
_SET = (
    r"""(?m)(?<![\w.$-])(?<!\$\{)(\w+)["']?(?: *: *str)?[ \t]*(?::?=|\?=|: )[ \t]*["']?"""
    r"""(?:\$\{\w+:?-["']?)?([\w][\w.:/#+-]*)(?=["'}]|[ \t]*$)"""
)
_CLAUSE = r"(?:===?|[<>~!]=|[<>]) ?\d[\w.*+]*"
_INSTALLS = (
    r"(?i)install|pip|conda|mamba|\buvx?\b|require(?:ments|s\b(?!\())|packages|dep(?:s|end)|extras"
)
_ARGUMENTS = r" (?:\\\r?\n|[^\n;&|])*"
_CLONE = f"git clone{_ARGUMENTS}"
_CONDA_COMMAND = f"(?:conda|mamba) +(?:install|create){_ARGUMENTS}"
_CONDA_WORD = r"""-(?:[cnp]|-channel|-name) +\S+|(?<!\S)(pytorch(?:-nightly)?)(?![^\s"'])"""
_ITEM = r"""[ \t]*(?:[rf]?["'\[(]|\]|$)"""
_NAME = r"(?<![\w./#:@-])(?:\w+://)?((?:[\w.-]+(?::\d+)?[/#])*[a-z][\w.-]*)"
_SAVED_BY_ENROOT = r"nvidia[+_]([a-z]+)[+:_](\d\d\.\d\d(?:-py3)?)"
_TAG = r"""(?m)^([ \t-]*)["']?(?:new|image)?_?(?i:tag|version)["']? *[:=] *["']?(\w[\w.-]*)"""
_NAME_KEYS = ("newName", "repository", "image", "imageName")
_REPOSITORY = (
    r"""["']?(newName|repository|image|imageName|name|registry)["']? *[:=] *["']?([\w.:/-]+)"""
)


class Taken(set[int]):
    """The offsets of the text that is accounted for, so that nothing counts twice."""

    def __init__(self, texts: Iterable[Located]) -> None:
        super().__init__(offset for text in texts for offset in text.offsets)

    def claim(self, text: Located) -> bool:
        if is_free := text.is_here and self.isdisjoint(set(text.offsets) - {-1}):
            self.update(text.offsets)
        return is_free


def on_lines_with(
    words: Iterable[str], pattern: str, text: Located, reach: int = 0
) -> Iterator[re.Match[str]]:
    """Many times quicker than a search of the whole text. Most patterns are never compiled."""
    for first, last in stretches(text.text, words, reach):
        yield from re.compile(pattern).finditer(text.text, first, last)


def expanded(file: TextFile, words: tuple[str, ...]) -> Located:
    """The live text, with each variable that the file gives one value replaced by that."""
    text, values = live_text(file, words), dict[str, Located | None]()
    # Only those matter that hold one of the words, or are used near such a word or variable.
    holders = [match[1].lower() for match in on_lines_with(words, _SET, text)]
    uses = on_lines_with((*words, *holders), _USE, text, _NEAR)
    used = {(use[1] or use[3] or use[4]).lower() for use in uses}
    for match in on_lines_with(used, _SET, text):
        if match[1].lower() in used:
            old = values.get(match[1], new := text.group(match, 2))
            values[match[1]] = old if old and old.text == new.text else None

    def value(use: re.Match[str]) -> Located:
        known = values.get(use[1] or use[3] or use[4])
        return known or text.group(use, 2 if use[2] else 0)

    return text.sub(_USE, value) if used else text


def requirements(file: TextFile, text: Located, names: Sequence[str]) -> Iterator[Requirement]:
    """Those of these packages that have a version, a conda channel or a git tag, or are a wheel."""
    return filter(None, _requirements(file, text, names))


def _requirements(
    file: TextFile, text: Located, names: Sequence[str]
) -> Iterator[Requirement | None]:
    is_source = re.fullmatch(SOURCE, file.path.name)
    name = "|".join(name.replace("-", "[-_]") for name in names)
    words = {each.partition("-")[0] for each in names}
    pins = rf"(?<![\w./`$-])(?:{name})(?:\[[\w,-]*\])? ?{_CLAUSE}(?: ?, ?{_CLAUSE})*"
    for match in on_lines_with(words, rf"{pins}(?: *; *(?:python_|sys_|platform_).*)?", text):
        if _is_installed(text.text, match, bool(is_source)):
            written = text.group(match)
            if (quote := text.text[match.start() - 1]) in "\"'":
                written = written[: len(written.text.partition(quote)[0])]
            yield pip_requirement(written)
    for match in on_lines_with([".whl"], rf"(?<![\w-])(?:{name})-\d[\w.+%]*-[\w.-]+\.whl", text):
        yield pip_requirement(text.group(match))
    conda = rf"(?<![\w./`$-])(?:pytorch::)?(?:pytorch(?:==?|<=?)|(?:{name})=)\d[\w.*]*"
    for match in on_lines_with(words, conda, text):
        if re.search(r"conda|mamba|(?:^|\n)[ \t]*- $", _command_before(text.text, match.start())):
            yield conda_requirement(text.group(match))
    yield from _unpinned_by_conda(text)
    yield from _cloned(text, name)
    if file.path.suffix == ".toml":
        entry = rf"""(?m)^(pytorch(?:-[cg]pu)?|{name}) *= *(?:\{{ *version *= *)?["']([^"'\n]+)"""
        for match in re.finditer(entry, text.text):
            yield conda_requirement(Located.join([text.group(match, 1), text.group(match, 2)], " "))


def _unpinned_by_conda(text: Located) -> Iterator[Requirement]:
    """With no version, it is the channel that decides which torch comes."""
    for command in text.findall(_CONDA_COMMAND):
        channels = re.findall(r"(?:-c|--channel)[ =]+([\w-]+)", command.text)
        for word in re.finditer(_CONDA_WORD, command.text):
            if word[1] and (found := conda_requirement(command.group(word, 1))):
                yield from_channels(found, channels)


def _cloned(text: Located, name: str) -> Iterator[Requirement | None]:
    """A release's tag that is checked out to be built, as if it were pinned."""
    for command in text.findall(_CLONE):
        repository = command.search(rf"(?i)/(?:py(?=torch))?({name})\.git\b")
        tag = command.search(r" (?:-b|--branch)[ =]+v(\d+\.\d[\w.]*)")
        if repository and tag:
            yield pip_requirement(Located.join([repository, tag], "=="))


def _command_before(text: str, offset: int) -> str:
    """From the start of its line, or of the lines that it continues."""
    start = text.rfind("\n", 0, offset) + 1
    while start and offset - start < REACH:
        above = text.rfind("\n", 0, start - 1) + 1
        if not text[above:start].rstrip().endswith(("\\", "`", "^")):
            break
        start = above
    return text[start:offset]


def _is_installed(text: str, pin: re.Match[str], is_source: bool) -> bool:
    """The same words may be a test of the version, or part of a sentence."""
    before = _command_before(text, pin.start())
    if re.search(_INSTALLS, before):
        return "uninstall" not in before and not re.search(r"(?i)cache\(.$", before)
    if not is_source:
        return bool(re.search(r"""(?:^|[-=:\[,("'])[ \t]*$|[=<]=\S+ +$""", before))
    if not re.match(_ITEM, before):
        return False
    for line in reversed(text[max(pin.start() - REACH, 0) : pin.start()].split("\n")[:-1]):
        if re.search(_INSTALLS, line) or not re.match(_ITEM, line):
            return bool(re.search(_INSTALLS, line))
    return False


def images(text: Located, words: Sequence[str]) -> Iterator[Image]:
    """Those with one of the words in their name or tag."""
    for match in on_lines_with(words, rf"{_NAME}:(\w[\w.-]*)", text):
        yield Image(match[1].replace("#", "/"), text.group(match, 2))
    for match in re.finditer(_SAVED_BY_ENROOT, text.text):
        yield Image(f"nvidia/{match[1]}", text.group(match, 2))
    for match in on_lines_with(("tag", "version"), _TAG, text):
        # As in Helm, Kustomize and Bazel, where the name and the tag are keys side by side.
        keys = dict(_beside(text.text, match.start(), len(match[1])))
        name = next(filter(None, map(keys.get, _NAME_KEYS)), "")
        if not name and re.search("[tT]ag", match[0]):
            name = keys.get("name", "")
        name = "/".join(filter(None, (keys.get("registry"), name))) if name else ""
        if name and any(word in f"{name}:{match[2]}".lower() for word in words):
            yield Image(re.sub(r":[\w.-]+$", "", name), text.group(match, 2))


def _beside(text: str, start: int, column: int) -> Iterator[tuple[str, str]]:
    """The other keys of the mapping that has one on the line at `start`."""
    own, *below = text[start : start + 1000].split("\n")
    above = [] if "-" in own[:column] else text[max(start - 1000, 0) : start].split("\n")[::-1]
    for lines, goes_up in ((above, True), (below, False)):
        for line in filter(str.strip, lines):
            indent = line[:column].strip()
            if indent and not (indent == "-" and goes_up):
                break
            if key := re.match(_REPOSITORY, line[column:]):
                yield key[1], key[2]
            if indent:
                break
