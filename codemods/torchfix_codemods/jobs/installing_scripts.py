"""Which shell scripts may install something, by their text. Most only train, and are many."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from torchfix.api import Project

_WORDS = (b"install", b"sync", b"develop", b"conda", b"mamba", b"tox", b"uv", b"torch", b"TORCH")
_INSTALLS = (
    rb"(?i:pip|conda|mamba|poetry|pdm|setup\.py|\$).{0,200}\s(?:install|sync|develop)(?![\w./=-])"
    rb"|(?:conda|mamba)\b.{0,200}(?:create|update)|\b(?:tox|uvx?)\b"
    rb"|pytorch\.org|torch-backend|TORCH_BACKEND"
)
_IDLE_LINE = rb"\n[ \t]*(?:#.*|echo [^>|&;\n]*(?!.))"
_LONGEST_NAME = 255


def installing_scripts(project: Project, scripts: Iterable[Path]) -> set[Path]:
    """With those that may run one of them."""
    found: list[Path] = []
    callers: dict[str, list[tuple[Path, bytes]]] = defaultdict(list)
    for path in scripts:
        text = re.sub(_IDLE_LINE, b"", re.sub(rb"\r\n?", b"\n", b"\n" + project.read(path)))
        stems = _stems_in(text := text.replace(b"\\\n", b" "))
        if _installs(text) or any(re.search(r"[$`)}]", stem) for stem in stems):
            found.append(path)
        else:
            for stem in stems:
                callers[stem].append((path, text))
    seen = set(found)
    for path in found:
        others = []
        for caller, text in callers.pop(path.stem, ()):
            if caller not in seen and _may_reach(caller, text, path):
                seen.add(caller)
                found.append(caller)
            elif caller not in seen:
                others.append((caller, text))
        callers[path.stem] = others
    return seen


def _installs(text: bytes) -> bool:
    words = [word for word in _WORDS if word in text]
    lines = text.split(b"\n") if words else []
    return any(re.search(_INSTALLS, line) for word in words for line in lines if word in line)


def _stems_in(text: bytes) -> set[str]:
    """Of the scripts that it names."""
    ends = {before[-_LONGEST_NAME:] for before in text.split(b".sh")[:-1]}
    return {os.fsdecode(re.split(rb"""[\s/"'=]""", end)[-1]) for end in ends}


def _may_reach(caller: Path, text: bytes, script: Path) -> bool:
    """It has to name each folder on the way down from one that holds both."""
    own, folders = caller.parts, script.parts[:-1]
    shared = next((n for n, each in enumerate(folders) if own[n : n + 1] != (each,)), len(folders))
    return all(os.fsencode(folder) in text for folder in folders[shared:])
