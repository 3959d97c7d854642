"""Which shell scripts may install something, by their text. Most only train, and are many."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from torchfix.api.project_files import open_text

_WORDS = ("install", "sync", "develop", "conda", "mamba", "tox", "uv", "torch", "TORCH")
_INSTALLS = (
    r"(?i:pip|conda|mamba|poetry|pdm|setup\.py|\$).{0,200}\s(?:install|sync|develop)(?![\w./=-])"
    r"|(?:conda|mamba)\b.{0,200}(?:create|update)|\b(?:tox|uvx?)\b"
    r"|pytorch\.org|torch-backend|TORCH_BACKEND"
)
_IDLE_LINE = r"\n[ \t]*(?:#.*|echo [^>|&;\n]*(?!.))"
_LONGEST_NAME = 255


def installing_scripts(scripts: Iterable[Path]) -> set[Path]:
    """With those that may run one of them."""
    found: list[Path] = []
    others: dict[Path, str] = {}
    callers: dict[str, list[Path]] = defaultdict(list)
    for file in filter(None, map(open_text, scripts)):
        text = re.sub(_IDLE_LINE, "", f"\n{file.text}").replace("\\\n", " ")
        stems = _stems_in(text)
        if _installs(text) or any(re.search(r"[$`)}]", stem) for stem in stems):
            found.append(file.path)
        elif stems:
            others[file.path] = text
            for stem in stems:
                callers[stem].append(file.path)
    for path in found:
        for caller in callers[path.stem]:
            if caller in others and _may_reach(caller, others[caller], path):
                del others[caller]
                found.append(caller)
    return set(found)


def _installs(text: str) -> bool:
    words = [word for word in _WORDS if word in text]
    lines = text.split("\n") if words else []
    return any(re.search(_INSTALLS, line) for word in words for line in lines if word in line)


def _stems_in(text: str) -> set[str]:
    """Of the scripts that it names."""
    ends = {before[-_LONGEST_NAME:] for before in text.split(".sh")[:-1]}
    return {re.split(r"""[\s/"'=]""", end)[-1] for end in ends}


def _may_reach(caller: Path, text: str, script: Path) -> bool:
    """It has to name each folder on the way down from one that holds both."""
    own, folders = caller.parts, script.parts[:-1]
    shared = next((n for n, each in enumerate(folders) if own[n : n + 1] != (each,)), len(folders))
    return all(folder in text for folder in folders[shared:])
