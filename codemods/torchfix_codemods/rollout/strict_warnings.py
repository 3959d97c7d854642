"""Where warnings are made errors, and how to let one message through in the same place."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from torchfix.api import Module, Project, TextFile, bind, last_name, string
from torchfix.api.plans import Place
from torchfix.api.project_files import Located, load_ini, load_toml, open_text, strings, table
from torchfix_codemods.jobs.launchers.commands import lines_with

Form = Literal["filterwarnings", "-W", "PYTHONWARNINGS", "code"]

# What `torch.ops.aten.add.out` says of an `out` that has another shape.
_MESSAGE = "An output with one or more elements was resized"
_FILTER = f"ignore:{_MESSAGE}:UserWarning"
# The last filter that matches wins, and pytest's `-W` wins over its `filterwarnings`.
REMEDIES: dict[Form, str] = {
    "filterwarnings": f"In `filterwarnings`, add `{_FILTER}` after the `error` entry. The "
    "message is a regular expression there.",
    "-W": f'After `-W error`, add `-W "{_FILTER}"`.',
    "PYTHONWARNINGS": f"To `PYTHONWARNINGS`, append `,{_FILTER}`, and quote the value.",
    "code": f'After the call, add `warnings.filterwarnings("ignore", "{_MESSAGE}", UserWarning)`.',
}

_PYTEST_TABLES: dict[str, list[tuple[str, ...]]] = {
    "pytest.toml": [("pytest",)],
    ".pytest.toml": [("pytest",)],
    "pyproject.toml": [("tool", "pytest"), ("tool", "pytest", "ini_options")],
    "pytest.ini": [("pytest",)],
    ".pytest.ini": [("pytest",)],
    "tox.ini": [("pytest",)],
    "setup.cfg": [("tool:pytest",)],
}
# A compiler's `-Werror` is told apart by its command, or by what follows, as in `-Werror=format`.
_FLAG = re.compile(
    r"""(?<![\w-])(?:-W|--pythonwarnings)[\s="',]*(?P<filter>(?:error|ignore)(?::[^\s"']*)?)"""
    r"(?![\w=-])"
)
_PYTHON = re.compile(r"(?i)python|py\.?test|addopts|coverage")
_VARIABLE = re.compile(r"""PYTHONWARNINGS["']?[\s=:]+["']?([^"'\n]*)""")
# `TORCH_WARN` raises the first, and `TORCH_WARN_DEPRECATION` the second.
_FROM_OPS = ("UserWarning", "DeprecationWarning", "Warning", "")


class Setting(NamedTuple):
    path: Path
    line: int | None
    form: Form
    text: str  # A filter: `action:message:category:module`, or a start of that.

    @property
    def parts(self) -> list[str]:
        return [field.strip() for field in [*self.text.split(":"), "", "", ""]]

    def makes_errors_of(self, *categories: str) -> bool:
        action, message, category, module = self.parts[:4]
        is_general = message in ("", ".*") and (not module or module.startswith(("torch", ".*")))
        return action == "error" and is_general and category in categories

    @property
    def fails_ops(self) -> bool:
        return self.makes_errors_of(*_FROM_OPS)

    @property
    def fails_deprecations(self) -> bool:
        return self.makes_errors_of("FutureWarning", "Warning", "")

    def place(self) -> Place:
        what = self.parts[2] if self.parts[2] not in ("", "Warning") else "warning"
        where = "" if self.form == "code" else f" in `{self.form}`"
        return Place(self.path, self.line, f"`{self.text}`{where} makes every {what} an error")


def settings_in(project: Project, path: Path) -> Iterator[Setting]:
    """For a file that may run commands."""
    if path.name in _PYTEST_TABLES and (file := open_text(path)):
        if "pytest" in path.name + file.text:
            yield from _in_pytest_settings(file)
    for line in lines_with(project, path, "error", "Werror"):
        for flag in _FLAG.finditer(code := line.code):
            if not flag[0].startswith("-We") or _is_python(code[: flag.start()]):
                yield Setting(path, line.number_of(flag), "-W", flag["filter"])
        for variable in _VARIABLE.finditer(code):
            for text in variable[1].split(","):
                yield Setting(
                    path, line.number_of(variable), "PYTHONWARNINGS", text.partition(" ")[0]
                )


def _in_pytest_settings(file: TextFile) -> Iterator[Setting]:
    tables = (load_toml if file.path.suffix == ".toml" else load_ini)(file.text)
    for options in (table(tables, *keys) for keys in _PYTEST_TABLES[file.path.name]):
        for entry in strings(options.get("filterwarnings")):
            for text in entry.findall(r"\S.*"):
                yield Setting(file.path, file.line_of(text), "filterwarnings", text.text)
        arguments = Located.join(strings(options.get("addopts")), " ")
        for text in arguments.findall(_FLAG.pattern):
            yield Setting(file.path, file.line_of(text), "-W", text.text)


def _is_python(command: str) -> bool:
    return bool(_PYTHON.search(command)) and "FLAGS" not in command


def in_conftest(path: Path, module: Module) -> Iterator[Setting]:
    for call in module.calls("warnings.simplefilter", "warnings.filterwarnings"):
        is_simple = last_name(call.func) == "simplefilter"
        given = bind(call, ["action", *(["message"] if not is_simple else []), "category"])
        action, message = (string(given.get(key)) or "" for key in ("action", "message"))
        category = ast.unparse(given["category"]) if "category" in given else ""
        yield Setting(path, call.lineno, "code", f"{action}:{message}:{category}".rstrip(":"))
