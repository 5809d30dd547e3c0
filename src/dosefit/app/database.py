"""The app's SQLite file: its format, its migrations, and changes that are whole or not at all."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import RLock

from dosefit.core.errors import InputError

_APPLICATION_ID = int.from_bytes(b"dose")
# The file's format version is the number of these that it has been through. Once released, one is
# never edited: a change of format is a further one.
MIGRATIONS = (
    """
    CREATE TABLE people (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, diabetes_type INTEGER NOT NULL,
        unit TEXT NOT NULL, timezone TEXT NOT NULL, simulated INTEGER NOT NULL,
        review_options TEXT NOT NULL DEFAULT '{}', revision TEXT NOT NULL,
        unlogged_after TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE imports (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, saved TEXT NOT NULL,
        summary TEXT NOT NULL, notes TEXT NOT NULL, prescribed TEXT NOT NULL,
        of_several_people INTEGER NOT NULL, removed INTEGER NOT NULL DEFAULT 0, plain_table BLOB,
        unsettled INTEGER NOT NULL
    );
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, content BLOB NOT NULL
    );
    CREATE TABLE imported_files (
        import INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, PRIMARY KEY (import, file)
    );
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, saved TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'current', time TEXT NOT NULL, kind TEXT NOT NULL, amount REAL,
        unit TEXT NOT NULL, detail TEXT NOT NULL
    );
    CREATE TABLE prescriptions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, saved TEXT NOT NULL,
        content TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0, import INTEGER
    );
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, saved TEXT NOT NULL,
        dosefit_version TEXT NOT NULL, clinician TEXT NOT NULL, reason TEXT NOT NULL,
        advised_from TEXT NOT NULL, advice TEXT NOT NULL, decided TEXT,
        prescription INTEGER NOT NULL, revision TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE read_notes (
        person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE, note TEXT NOT NULL,
        PRIMARY KEY (person, note)
    );
    CREATE TABLE submissions (digest TEXT PRIMARY KEY, location TEXT NOT NULL);
    CREATE INDEX imports_by_person ON imports (person);
    CREATE INDEX imports_by_file ON imported_files (file);
    CREATE INDEX entries_by_person ON entries (person, time);
    CREATE INDEX prescriptions_by_person ON prescriptions (person);
    CREATE INDEX decisions_by_person ON decisions (person);
    """,
)


class Database:
    """One connection, which the threads take turns on."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._sql = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            with ExitStack() as unless_opened:
                unless_opened.callback(self._sql.close)  # which undoes a migration that failed
                self._prepare()
                unless_opened.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(getattr(error, "strerror", None) or str(error)) from None

    def _prepare(self) -> None:
        self._sql.row_factory = sqlite3.Row
        version = self._format_version()
        self.path.chmod(0o600)  # its journal takes the same permissions
        # What is deleted is overwritten, and what is saved has reached the disk.
        self._sql.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA"
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self._sql.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {_APPLICATION_ID}; "
                f"PRAGMA user_version = {number}; COMMIT"
            )

    def _format_version(self) -> int:
        if not self.rows("SELECT 1 FROM sqlite_master"):
            return 0
        if self.rows("PRAGMA application_id")[0][0] != _APPLICATION_ID:
            raise self._unusable("it is another program's database")
        if (version := self.rows("PRAGMA user_version")[0][0]) > len(MIGRATIONS):
            raise self._unusable(f"its format is version {version}", "Upgrade dosefit")
        return version

    def _unusable(self, cause: str, remedy: str = "Name another file") -> InputError:
        return InputError("unreadable_file", f"Cannot open {self.path}: {cause}. {remedy}.")

    def rows(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._sql.execute(statement, values).fetchall()

    def insert(self, table: str, **values: object) -> int:
        marks = ", ".join("?" * len(values))
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})"
        with self._lock:
            return self._sql.execute(statement, [*values.values()]).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nobody else reads or writes meanwhile, and any error undoes all of it."""
        with self._lock:
            try:
                self._sql.execute("BEGIN IMMEDIATE")
                yield
                self._sql.execute("COMMIT")
            except sqlite3.OperationalError as error:
                message = f"Nothing was saved, because the data file cannot be written ({error}). "
                message += "If the disk is full, free some space and try again."
                raise InputError("not_saved", message) from None
            finally:
                self._sql.rollback()
