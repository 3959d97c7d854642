"""The cache on disk: compressed JSON by key, in one SQLite file for each project."""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from torchfix.project.listing import CACHE_FOLDER
from torchfix.project.scans import digest

Row = tuple[str, str, bytes]  # The digest of its key, its seal and its value.

_FORMAT = 2
_MAX_BYTES = 500_000_000  # Nothing is ever taken out, so beyond this it starts afresh.
_BYTES_PER_WRITE = 1_000_000
_WAIT = 2  # Seconds, for another run that is writing.
_MARKERS = {
    ".gitignore": "*\n",
    "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n",
}
_TABLE = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, seal TEXT, value BLOB);
"""


class Database:
    """No failure in here is the user's concern: the work is then done again.

    Only the main process writes. A worker hands it the `new_rows`.
    """

    def __init__(self, root: Path, salt: str) -> None:
        self._folder, self._salt = root / CACHE_FOLDER, salt
        self._path = self._folder / f"results-{_FORMAT}.sqlite"
        self._new: list[Row] = []
        self._unwritten: list[Row] = []
        self._unwritten_bytes = 0
        self._connection: sqlite3.Connection | None = None
        self._is_readable = os.path.isfile(self._path) and self._is_own()

    def recall(self, key: str) -> Any:
        if self._is_readable:
            with self._forgiving():
                query = "SELECT seal, value FROM kept WHERE key = ?"
                for seal, value in self._connect().execute(query, [digest(key)]).fetchall():
                    if seal == digest(self._salt, key, value):  # A damaged row never matches.
                        return json.loads(zlib.decompress(value))
        return None

    def keep(self, key: str, value: Any) -> None:
        data = zlib.compress(json.dumps(value).encode(), 1)
        self._new.append((digest(key), digest(self._salt, key, data), data))

    def new_rows(self) -> list[Row]:
        rows, self._new = self._new, []
        return rows

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self._unwritten.append(row)
            self._unwritten_bytes += len(row[2])
        if self._unwritten_bytes > _BYTES_PER_WRITE:
            self.close()

    def close(self) -> None:
        """Writes all in one transaction. Also before a fork, which a connection must not cross."""
        rows = self._unwritten + self.new_rows()
        self._unwritten, self._unwritten_bytes = [], 0
        # The first attempt may find it damaged, and remove it.
        for _ in range(2 if rows and self._is_own() else 0):
            with self._forgiving():
                if self._path.exists() and self._path.stat().st_size > _MAX_BYTES:
                    raise sqlite3.DatabaseError
                with self._connect() as connection:
                    connection.executescript(_TABLE)
                    connection.executemany("REPLACE INTO kept VALUES (?, ?, ?)", rows)
                break
        self._disconnect()

    def _is_own(self) -> bool:
        """A link that came with a repository must not make us write elsewhere."""
        return not (self._folder.is_symlink() or self._path.is_symlink())

    def _connect(self) -> sqlite3.Connection:
        self._connection = self._connection or sqlite3.connect(self._path, _WAIT)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            self._is_readable = False
            self._disconnect()
            # Another run may hold it, or be about to make its table.
            is_in_use = "is locked" in str(error) or "no such table" in str(error)
            if not isinstance(error, OSError) and not is_in_use:
                with contextlib.suppress(OSError):
                    self._path.unlink()


def make_folder(root: Path) -> bool:
    """Whether it is new. One that a user or a CI cache made gets the markers too."""
    folder = root / CACHE_FOLDER
    is_new = False
    with contextlib.suppress(OSError):
        folder.mkdir()
        is_new = True
    for name, text in () if folder.is_symlink() else _MARKERS.items():
        with contextlib.suppress(OSError):
            _mark(folder / name, text.encode())
    return is_new


def _mark(path: Path, line: bytes) -> None:
    """What the file holds stays, since a project may have committed it."""
    if path.is_symlink():  # git does not follow it, and nor must a write.
        path.unlink()
    held = path.read_bytes() if path.exists() else b""
    if line.strip() not in held.splitlines():
        path.write_bytes(line + held)
