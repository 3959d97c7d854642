"""The requirements and images that a text names, found by their own shape and not by its format."""

import re
from collections.abc import Iterable, Iterator

from torchfix.api import TextFile
from torchfix.api.project_files import Located, Requirement, conda_requirement, pip_requirement
from torchfix_codemods.jobs.channels import from_channels
from torchfix_codemods.jobs.job import Image
from torchfix_codemods.jobs.unparsed.live_text import REACH, SOURCE, live_text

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
_REPOSITORY = (
    r"""["']?(newName|repository|image|imageName|name|registry)["']? *[:=] *["']?([\w.:/-]+)"""
)


def expanded(file: TextFile, words: Iterable[str]) -> Located:
    """The live text, with each variable that the file gives one value replaced by that."""
    text, values = live_text(file, words), dict[str, Located | None]()
    for match in re.finditer(_SET, text.text):
        old = values.get(match[1], new := text.group(match, 2))
        values[match[1]] = old if old and old.text == new.text else None

    def value(use: re.Match[str]) -> Located:
        known = values.get(use[1] or use[3] or use[4])
        return known or text.group(use, 2 if use[2] else 0)

    return text.sub(_USE, value)


def requirements(file: TextFile, text: Located, names: Iterable[str]) -> Iterator[Requirement]:
    """Those of these packages that have a version, a conda channel or a git tag, or are a wheel."""
    is_source = re.fullmatch(SOURCE, file.path.name)
    name = "|".join(name.replace("-", "[-_]") for name in names)
    pins = rf"(?<![\w./`$-])(?:{name})(?:\[[\w,-]*\])? ?{_CLAUSE}(?: ?, ?{_CLAUSE})*"
    for match in re.finditer(rf"""{pins}(?: *; *(?:python_|sys_|platform_)[^\n]*)?""", text.text):
        if _is_installed(text.text, match, bool(is_source)):
            written = text.group(match)
            if (quote := text.text[match.start() - 1]) in "\"'":
                written = written[: len(written.text.partition(quote)[0])]
            yield from filter(None, [pip_requirement(written)])
    for wheel in text.findall(rf"(?<![\w-])(?:{name})-\d[\w.+%]*-[\w.-]+\.whl"):
        yield from filter(None, [pip_requirement(wheel)])
    conda = rf"(?<![\w./`$-])(?:pytorch::)?(?:pytorch(?:==?|<=?)|(?:{name})=)\d[\w.*]*"
    for match in re.finditer(conda, text.text):
        if re.search(r"conda|mamba|(?:^|\n)[ \t]*- $", _command_before(text.text, match.start())):
            yield from filter(None, [conda_requirement(text.group(match))])
    yield from _unpinned_by_conda(text)
    yield from _cloned(text, name)
    if file.path.suffix == ".toml":
        entry = rf"""(?m)^(pytorch(?:-[cg]pu)?|{name}) *= *(?:\{{ *version *= *)?["']([^"'\n]+)"""
        for match in re.finditer(entry, text.text):
            words = [text.group(match, 1), Located(" "), text.group(match, 2)]
            yield from filter(None, [conda_requirement(Located.join(words))])


def _unpinned_by_conda(text: Located) -> Iterator[Requirement]:
    """With no version, it is the channel that decides which torch comes."""
    for command in text.findall(_CONDA_COMMAND):
        channels = re.findall(r"(?:-c|--channel)[ =]+([\w-]+)", command.text)
        for word in re.finditer(_CONDA_WORD, command.text):
            if word[1] and (found := conda_requirement(command.group(word, 1))):
                yield from_channels(found, channels)


def _cloned(text: Located, name: str) -> Iterator[Requirement]:
    """A release's tag that is checked out to be built, as if it were pinned."""
    for command in text.findall(_CLONE):
        repository = command.search(rf"(?i)/(?:py(?=torch))?({name})\.git\b")
        tag = command.search(r" (?:-b|--branch)[ =]+v(\d+\.\d[\w.]*)")
        if repository and tag:
            yield from filter(
                None, [pip_requirement(Located.join([repository, Located("=="), tag]))]
            )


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


def images(text: Located, words: Iterable[str]) -> Iterator[Image]:
    """Those with one of the words in their name or tag."""
    has_word = re.compile("|".join(map(re.escape, words)).lower()).search
    for found in re.finditer(".+", text.text):
        if has_word(found[0].lower()):
            line = text.group(found)
            for match in re.finditer(rf"{_NAME}:(\w[\w.-]*)", line.text):
                yield Image(match[1].replace("#", "/"), line.group(match, 2))
    for match in re.finditer(_SAVED_BY_ENROOT, text.text):
        yield Image(f"nvidia/{match[1]}", text.group(match, 2))
    for match in re.finditer(_TAG, text.text):
        # As in Helm, Kustomize and Bazel, where the name and the tag are keys side by side.
        keys = dict(_beside(text.text, match.start(), len(match[1])))
        name = next(
            filter(None, map(keys.get, ("newName", "repository", "image", "imageName"))), ""
        )
        if not name and re.search("[tT]ag", match[0]):
            name = keys.get("name", "")
        name = "/".join(filter(None, (keys.get("registry"), name))) if name else ""
        if name and has_word(f"{name}:{match[2]}".lower()):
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
