"""One requirement, as pip, Poetry or conda writes it."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.formats.located import Located
from torchfix.model.versions import Release, release

Dialect = Literal["pip", "poetry", "conda"]
Role = Literal["required", "extra", "group", "build", "constraint"]

# Where the version starts. A URL has none, and may hold a `;`.
_BEFORE_VERSION = r"(?:\[[^\][]*\]|@\s*\S+|\((?![<>=~!${])|[^(<>=~!${;])*"
_CONDA = (
    r"\s*(?:(?P<channel>\S+)::)?(?P<name>[A-Za-z0-9][\w.-]*)\s*"
    r"(?P<specifier>(?:[<>=~!]*\s*[\d*${][^\s=,|]*(?:\s*[,|]\s*)?)*)(?:[\s=]+\S+)?\s*"
)
_CLAUSE = (
    r"\s*(?:(===|[<>=~!]=|[<>=~^])\s*)?"
    r"v?(\d{1,9}(?:\.\d{1,9})*(?:\.?\*|(?:[.-]?[a-z]|\+)[\w.+-]*)?)(?![\d.])\s*,?"
)


class Clause(NamedTuple):
    """One comparison of a specifier, such as `>=1.2`."""

    operator: str  # One of PEP 440's, Poetry's `^` or `~`, or conda's `=`.
    version: Located

    def admits(self, version: str) -> bool:
        from packaging.specifiers import Specifier

        written, operator = self.version.text, self.operator
        numbers = re.split(r"[^\d.]", written)[0].rstrip(".").split(".")
        own = ".".join(numbers)
        if operator in ("^", "~"):
            fixed = 1 if operator == "^" and numbers[0] != "0" else 2
            clauses = [f">={own}", f"=={'.'.join(numbers[:fixed])}.*"]
        elif operator == "=" or (operator in ("==", "!=") and "*" in written):
            clauses = [f"{'!=' if operator == '!=' else '=='}{own}.*"]
        else:
            clauses = [f"{operator.replace('===', '==')}{own}"]
        return all(Specifier(clause).contains(version) for clause in clauses)

    def stops_before(self, version: str) -> bool:
        """Whether it admits neither that version nor any later one."""
        if self.operator in (">", ">=", "!=") or release(self.version.text) > release(version):
            return False
        return not self.admits(version)


class Requirement(NamedTuple):
    """One package that a file asks for."""

    name: str  # Normalised.
    written: Located  # Without its marker. Of a Poetry dependency, only the constraint.
    specifier: Located
    dialect: Dialect = "pip"
    extras: tuple[str, ...] = ()
    marker: str = ""
    source: str = ""  # A URL, or a conda channel.
    role: Role = "required"
    group: str = ""  # The extra or dependency group that holds it.
    origin: Path | None = None  # The file that holds it, if another one pulls it in.

    @property
    def text(self) -> str:
        if self.dialect == "poetry":
            return f'{self.name} = "{self.specifier or self.source}"'
        return " ".join(self.written.text.split())

    def alternatives(self) -> list[list[Clause]] | None:
        """Poetry and conda can join specifiers with "or". None if it is not a valid one."""
        options = [self.specifier] if self.dialect == "pip" else self.specifier.findall(r"[^|]+")
        parsed = [self._clauses(option.strip()) for option in options]
        valid = [clauses for clauses in parsed if clauses is not None]
        return (valid or [[]]) if len(valid) == len(parsed) else None

    def floor(self) -> Release:
        """The oldest version that it admits, or `()`."""
        return min(
            max((release(c.version.text) for c in option if c.operator[0] not in "<!"), default=())
            for option in self.alternatives() or [[]]
        )

    def _clauses(self, specifier: Located) -> list[Clause] | None:
        if specifier.text in ("*", "=*") and self.dialect != "pip":
            return []
        clauses, done = [], 0
        while done < len(specifier.text):
            if not (match := re.compile(_CLAUSE).match(specifier.text, done)):
                return None
            operator, done = match[1] or "", match.end()
            if self.dialect == "pip" and operator in ("", "=", "~", "^"):
                return None
            if operator == "~=" and not re.match(r"\d+\.\d", match[2]):
                return None
            if not operator or (operator == "=" and self.dialect == "poetry"):
                operator = "=="
            clauses.append(Clause(operator, specifier.group(match, 2)))
        return clauses


def normalised(name: str) -> str:
    """A package's name as PyPI compares it."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def pip_requirement(line: Located) -> Requirement | None:
    """One line as pip reads it. A version or marker that pip refuses, such as `==$V`, is kept."""
    import packaging.requirements

    line = line.strip()
    if wheel := re.fullmatch(r"(?:\S*/)?(\w+)-(\d[^-/]*)-[^/\s]+\.whl(?:[#?]\S*)?", line.text):
        name = line[wheel.start(1) : wheel.end(2)]
        return Requirement(normalised(wheel[1]), name, Located(""), source=line.text)
    head = next(line.findall(_BEFORE_VERSION)).text
    plain = re.sub(r"\[[^\][${]*[${][^\][]*\]", "", head)  # Without extras from a variable.
    try:
        parsed = packaging.requirements.Requirement(plain)
    except packaging.requirements.InvalidRequirement:
        return None
    version, _, marker = line.text[len(head) :].partition(";")
    written = line[: len(head + version)].strip()
    specifier = written[len(head) :].without(r"^\(|\)$").strip()
    if ")" in specifier.text:
        return None
    return Requirement(
        normalised(parsed.name),
        written,
        specifier,
        extras=tuple(sorted(map(normalised, parsed.extras))),
        marker=marker.strip(),
        source=parsed.url or "",
    )


def conda_requirement(line: Located) -> Requirement | None:
    """One entry of a conda environment or command."""
    if not (match := re.match(_CONDA, line.text)):
        return None
    name = normalised(match["name"])
    return Requirement(
        "torch" if name in ("pytorch", "pytorch-cpu", "pytorch-gpu") else name,
        line.strip(),
        line.group(match, "specifier").strip(),
        "conda",
        source=match["channel"] or "",
    )
