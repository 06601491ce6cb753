"""The data folder and its format. Every change is one transaction, so a crash leaves it whole."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import platformdirs

from calibkit.errors import InputError

# Entry n takes the store from format n to n + 1. Released entries never change: add one.
MIGRATIONS = (
    (
        """CREATE TABLE uploads (
            token TEXT PRIMARY KEY, name TEXT NOT NULL, file TEXT NOT NULL, labels_name TEXT, labels_file TEXT,
            roles TEXT NOT NULL, expires REAL NOT NULL)""",
        """CREATE TABLE audits (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, notes TEXT NOT NULL, author TEXT NOT NULL, saved TEXT NOT NULL,
            version TEXT NOT NULL, outcome TEXT NOT NULL, level TEXT NOT NULL,
            file_name TEXT NOT NULL, file TEXT NOT NULL, labels_name TEXT, labels_file TEXT,
            roles TEXT NOT NULL, settings TEXT NOT NULL, summary TEXT NOT NULL, export TEXT, sections TEXT NOT NULL)""",
        """CREATE TABLE reviews (
            number INTEGER PRIMARY KEY, audit TEXT NOT NULL REFERENCES audits ON DELETE CASCADE,
            decision TEXT NOT NULL, reviewer TEXT NOT NULL, comment TEXT NOT NULL, time TEXT NOT NULL)""",
        "CREATE INDEX reviews_by_audit ON reviews (audit)",
        "CREATE TRIGGER audits_are_immutable BEFORE UPDATE ON audits BEGIN SELECT RAISE(ABORT, 'immutable'); END",
        "CREATE TRIGGER reviews_are_immutable BEFORE UPDATE ON reviews BEGIN SELECT RAISE(ABORT, 'append-only'); END",
        """CREATE TRIGGER reviews_go_only_with_their_audit BEFORE DELETE ON reviews
            WHEN EXISTS (SELECT 1 FROM audits WHERE id = OLD.audit) BEGIN SELECT RAISE(ABORT, 'append-only'); END""",
    ),
)
FORMAT = len(MIGRATIONS)


def default_folder() -> Path:
    return Path(os.environ.get("CALIBKIT_DATA_DIR") or platformdirs.user_data_dir("calibkit"))


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = folder / "files"
        with _storage_errors():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.files.mkdir(exist_ok=True)
        with self.transaction() as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise InputError(
                    f"The data folder has format {found}, which is newer than this calibkit reads ({FORMAT}). "
                    "It was left untouched. Upgrade calibkit, or restore a backup."
                )
            for version, statements in enumerate(MIGRATIONS[found:], found + 1):
                for statement in statements:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {version}")

    @contextmanager
    def transaction(self, writing: bool = True) -> Iterator[sqlite3.Connection]:
        with _storage_errors(), closing(self._connect()) as connection:
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            # Closing without this commit rolls everything back.
            yield connection
            connection.execute("COMMIT")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.folder / "calibkit.sqlite", timeout=30, isolation_level=None)
        connection.row_factory = sqlite3.Row
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(
            f"The data folder cannot be used: {cause}. Nothing was saved or changed. "
            "Ask the host to check its free disk space and permissions."
        ) from None
