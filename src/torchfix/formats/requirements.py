"""One requirement, as pip, Poetry or conda writes it."""

import re
from operator import eq, ge, gt, le, lt, ne
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.formats.located import Located
from torchfix.formats.text_file import TextFile
from torchfix.model.versions import Release, release

Dialect = Literal["pip", "poetry", "conda"]
Role = Literal["required", "extra", "group", "build", "constraint"]

_PIP = (
    r"(?s)(?P<written>(?P<name>[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(?:\[(?P<extras>[^][]*)\]\s*)?"
    r"(?:@\s*(?P<url>\S+)\s*|(?P<version>\(?[<>=~!${][^;]*))?)(?:;(?P<marker>.*))?"
)
_WHEEL = r"(?:\S*/)?(\w+)-(\d[^-/]*)-[^/\s]+\.whl(?:[#?]\S*)?"
_CONDA = (
    r"\s*(?:(?P<channel>\S+)::)?(?P<name>[A-Za-z0-9][\w.-]*)\s*"
    r"(?P<specifier>(?:[<>=~!]*\s*[\d*${][^\s=,|]*(?:\s*[,|]\s*)?)*)(?:[\s=]+\S+)?\s*"
)
_CLAUSE = (
    r"\s*(?:(===|[<>=~!]=|[<>=~^])\s*)?"
    r"v?(\d{1,9}(?:\.\d{1,9})*(?:\.?\*|(?:[.-]?[a-z]|\+)[\w.+-]*)?)(?![\d.])\s*,?"
)
_COMPARE = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}
_MAX_NUMBERS = 8


class Clause(NamedTuple):
    """One comparison of a specifier, such as `>=1.2`."""

    operator: str  # One of PEP 440's, Poetry's `^` or `~`, or conda's `=`.
    version: Located

    def admits(self, version: str) -> bool:
        """By the numbers alone, so `==2.4.0a0` admits 2.4.0."""
        own, asked = _numbers(self.version.text), _numbers(version)
        operator = self.operator.replace("===", "==")
        if operator == "=" or (operator in ("==", "!=") and "*" in self.version.text):
            return _starts_with(asked, own) != (operator == "!=")
        if operator in ("^", "~", "~="):
            fixed = {"^": 1 if own[0] else 2, "~": 2, "~=": len(own) - 1}[operator]
            return _padded(asked) >= _padded(own) and _starts_with(asked, own[:fixed])
        # A post-release comes after the release of its numbers.
        theirs, ours = "post" in version, "post" in self.version.text
        return bool(_COMPARE[operator]((_padded(asked), theirs), (_padded(own), ours)))

    def standard(self) -> list[str]:
        """The same in PEP 440's terms, without a local label."""
        public, own = self.version.text.partition("+")[0], _numbers(self.version.text)
        if self.operator in ("^", "~"):
            fixed = 1 if self.operator == "^" and own[0] else 2
            return [f">={public}", f"=={'.'.join(map(str, own[:fixed]))}.*"]
        if self.operator == "=" or "*" in public:
            operator = "==" if self.operator == "=" else self.operator
            return [operator + ".".join(map(str, own)) + (".*" if operator in ("==", "!=") else "")]
        return [self.operator.replace("===", "==") + public]

    def stops_before(self, version: str) -> bool:
        """Whether it admits neither that version nor any later one."""
        if self.operator in (">", ">=", "!=") or release(self.version.text) > release(version):
            return False
        return not self.admits(version)


def _numbers(version: str) -> Release:
    return tuple(map(int, re.split(r"[^\d.]", version)[0].rstrip(".").split(".")))


def _padded(numbers: Release) -> Release:
    return (*numbers, *[0] * (_MAX_NUMBERS - len(numbers)))


def _starts_with(numbers: Release, start: Release) -> bool:
    return _padded(numbers)[: len(start)] == start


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
    origin: Path | None = None  # The file that holds it, if another one pulls it in,
    line: int | None = None  # and its line there.

    @property
    def text(self) -> str:
        if self.dialect == "poetry":
            return f'{self.name} = "{self.specifier or self.source}"'
        return " ".join(self.written.text.split())

    def alternatives(self) -> list[list[Clause]] | None:
        """Poetry and conda can join specifiers with "or". None if it is not a valid one."""
        options = [self.specifier] if self.dialect == "pip" else self.specifier.findall(r"[^|]+")
        parsed = [self._parsed(option.strip()) for option in options]
        valid = [clauses for clauses in parsed if clauses is not None]
        return (valid or [[]]) if len(valid) == len(parsed) else None

    def floor(self) -> Release:
        """The oldest version that it admits, or `()`."""
        return min(
            max((release(c.version.text) for c in option if c.operator[0] not in "<!"), default=())
            for option in self.alternatives() or [[]]
        )

    def stops_before(self, version: str) -> bool:
        """Whether it admits neither that version nor a later one."""
        options = self.alternatives() or [[]]
        return all(any(clause.stops_before(version) for clause in option) for option in options)

    def clauses(self) -> list[Clause]:
        """Those of all its alternatives."""
        return [clause for option in self.alternatives() or [] for clause in option]

    def line_in(self, file: TextFile) -> int | None:
        """Where its version is written, or else its name."""
        texts = (*(clause.version for clause in self.clauses()), self.written)
        return next(filter(None, map(file.line_of, texts)), None)

    def _parsed(self, specifier: Located) -> list[Clause] | None:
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
    line = line.strip()
    if wheel := re.fullmatch(_WHEEL, line.text):
        name = line[wheel.start(1) : wheel.end(2)]
        return Requirement(normalised(wheel[1]), name, Located(""), source=line.text)
    if not (match := re.fullmatch(_PIP, line.text)):
        return None
    specifier = line.group(match, "version").strip().without(r"^\(|\)$").strip()
    if ")" in specifier.text:
        return None
    return Requirement(
        normalised(match["name"]),
        line.group(match, "written").strip(),
        specifier,
        extras=tuple(sorted(map(normalised, re.findall(r"[^\s,]+", match["extras"] or "")))),
        marker=(match["marker"] or "").strip(),
        source=match["url"] or "",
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
