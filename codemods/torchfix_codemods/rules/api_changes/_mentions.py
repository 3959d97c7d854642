"""The names of PyTorch that a file's text may mean, found without its tree.

The index has too many names to be a trigger. This takes its place: most files mention nothing that
changed, and never pay for an index of their tree. It may list too much, but not too little.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from torchfix.api import Module
from torchfix_codemods.releases import index
from torchfix_codemods.releases.table import PACKAGES

# A pattern that is searched for begins with a literal, which is many times quicker.
_IN_PACKAGE = rf"(?:{'|'.join(PACKAGES)})\b[\w.]*"
_FROM = re.compile(
    rf"from[\s\\]+({_IN_PACKAGE})[\s\\]+import\b[ \t\\\n]*(\([^)]*|(?:\\\n|[^\n;])*)"
)
_IMPORT = re.compile(r"import[ \t\\]((?:\\\n|[^\n;])*)")
_IMPORTED = re.compile(r"(\*|[\w.]+)(?:[\s\\]+as[\s\\]+(\w+))?")
# A value of names alone: `F = torch.nn.functional`, several of them, or a choice between two.
_BEFORE_VALUE = re.compile(r"(?:=|else )[\s(\\]*(?:[\w.]+, *)*\Z")
_AFTER_VALUE = r"(?:, *[\w.]+){0,100}(?:\s+if\s|[ \t]*(?:[;:)\n]|$))"
_CHAIN = re.compile(rf"(?!\w)((?:\)*[\s\\]*\.[\s\\]*\w+)*)(?=(?P<last>{_AFTER_VALUE})?)")
_NOISE = re.compile(r"[\s\\)]+")
_MAX_ALIAS_CHAIN = 4
_MAX_TARGET_LENGTH = 400


def mentions(module: Module) -> set[str]:
    """Each in full, such as `torch.nn.functional.relu` for `F.relu`, and all that holds it."""
    text = module.spelled.code
    roots = _imported(text)
    places: dict[str, list[re.Match[str]]] = {}
    for _ in range(_MAX_ALIAS_CHAIN):
        fresh = {root: [*_chains_from(root, text)] for root in roots if root not in places}
        places |= fresh
        values = [(c, root) for root in fresh for c in fresh[root] if c["last"] is not None]
        for chain, root in sorted(values, key=lambda value: value[0].start()):
            for target in _assigned(text, chain.start() - len(root)):
                roots[target] = roots[target] | {each + _plain(chain[1]) for each in roots[root]}
    found: set[str] = set()
    for root, meanings in roots.items():
        chains = places[root] if root in places else _chains_from(root, text)
        for rest in map(_plain, {chain[1] for chain in chains} | {""} if root in text else ()):
            found.update(meaning + rest for meaning in meanings)
    for name in [*found]:
        while (name := name.rpartition(".")[0]) and name not in found:
            found.add(name)
    return found


def classes(module: Module) -> list[str]:
    """Those of which the file may have an instance."""
    return sorted({"torch.Tensor", *filter(index.is_class, module.fact(mentions))})


def _imported(text: str) -> dict[str, set[str]]:
    roots = defaultdict(set, {package: {package} for package in PACKAGES})
    for names in _IMPORT.findall(text):
        for name, local in _IMPORTED.findall(names) if "torch" in names else ():
            if local and name.partition(".")[0] in PACKAGES:
                roots[local].add(name)
    for package, names in _FROM.findall(text):
        roots["import"].add(package)  # Any word that the text has.
        for name, local in _IMPORTED.findall(names):
            for word in set(re.findall(r"\w+", text)) if name == "*" else [name]:
                if name != "*" or index.history(f"{package}.{word}"):
                    roots[local or word].add(f"{package}.{word}")
    return roots


def _assigned(text: str, at: int) -> list[str]:
    """The names that may be given the value at this place."""
    if not (opening := _BEFORE_VALUE.search(text, max(at - _MAX_TARGET_LENGTH, 0), at)):
        return []
    before = text[max(opening.start() - _MAX_TARGET_LENGTH, 0) : opening.start() + 1]
    if not before.endswith("="):  # It follows `else`.
        before = before.rpartition(" if ")[0]
    targets = before.rpartition("=")[0].rpartition("\n")[2]
    is_argument = targets.count("(") > targets.count(")") and not targets.endswith(":")
    return [] if is_argument else re.findall(r"(?<![.\w])\w+(?![.\w])", targets)


def _chains_from(root: str, text: str) -> Iterator[re.Match[str]]:
    """What follows the name at each place, such as `.nn.Linear`."""
    at = text.find(root)
    while at >= 0:
        before, at = text[at - 1 : at], at + len(root)
        if not (before.isalnum() or before in ("_", ".")) and (chain := _CHAIN.match(text, at)):
            yield chain
        at = text.find(root, at)


def _plain(chain: str) -> str:
    return _NOISE.sub("", chain)
