"""The project's files, as places that a value can come from."""

from collections.abc import Iterator
from pathlib import Path

from torchfix.api import Code, Facts, Module, Project, Referent, named, open_file

MAX_FILES = 200  # Parsed for one search. What lies beyond them counts as not seen.
_MAX_CALLING_FILES = 12  # What a function that is used everywhere is given says nothing.


class Files(Facts):
    """Those of one folder. Tests are left out, except for the one that is being read."""

    def __init__(self, project: Project, folder: Path, home: Module | None = None) -> None:
        super().__init__()
        self.project = project
        self.folder = folder
        self._home = home  # The files that are opened through one share what is known of them.

    def open(self, path: Path) -> Code | None:
        neighbours = self._home and self._home.neighbours
        module = neighbours.open(path) if neighbours else open_file(self.project, path, {})
        self._home = self._home or module
        return Code(module, module.tree.root) if module else None

    def paths_with(self, word: str, *more: str | tuple[str, ...]) -> list[Path]:
        """Those that have all of these whole words. Of a tuple, one is enough."""
        return self.project.recent(_paths_with, self.folder, word, *more)

    def having(self, word: str, *more: str, limit: int = MAX_FILES) -> Iterator[Code]:
        """The same, opened. None of them if they are more than `limit`."""
        paths = self.paths_with(word, *more)
        return filter(None, map(self.open, paths if len(paths) <= limit else ()))

    def defines_function(self, name: str) -> bool:
        return bool(name) and self.project.fact(_defines_function, self.folder, name)

    def calling(self, name: str, home: Path) -> Iterator[Code]:
        """Those that may call what `home` defines. A common name has to come with its module's."""
        is_common = len(self.paths_with(name)) > _MAX_CALLING_FILES
        stem = home.parent.name if home.stem == "__init__" else home.stem
        more = [stem] if is_common and stem.isidentifier() else []
        return self.having(name, *more, limit=_MAX_CALLING_FILES)

    def imports_with(self, word: str) -> set[str]:
        """The imported dotted names of which the word is a part."""
        imports = self.project.graph.under(str(self.folder))
        files = (file for file in imports.naming(word) if not self.project.is_test(Path(file)))
        return {
            name
            for file in files
            for name in imports.names[file].split()
            if word in name.split(".")
        }

    def lookup(self, name: str, importer: Path) -> list[Code | str]:
        """What binds an imported name in the project, or else its name outside of it."""
        file = self.open(importer)
        return _bound(
            file.module.neighbours.lookup(name) if file and file.module.neighbours else []
        )

    def named(self, code: Code) -> list[Code | str]:
        """The same for an expression, with the file's own functions and classes."""
        imported = (
            self.lookup(name, code.path) for name in code.module.meanings(code.node) if name
        )
        return [each for found in imported for each in found] or named(code)


def _bound(found: list[Referent]) -> list[Code | str]:
    return [each for each in found if isinstance(each, str) or (each and each.name)]


def _paths_with(project: Project, folder: Path, *wanted: str | tuple[str, ...]) -> list[Path]:
    start = len(str(project.root))
    paths = project.files_with(folder, *wanted)
    return [path for path in paths if "test" not in str(path)[start:] or not project.is_test(path)]


def _defines_function(project: Project, folder: Path, name: str) -> bool:
    definition = rf"def[\s\\]+{name}\b"  # Nothing else can stand between the two words.
    return any(
        project.mentions(p, (definition,)) for p in project.recent(_paths_with, folder, name)
    )
