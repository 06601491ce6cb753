"""Files that were dragged in. They expire, unless a saved audit holds them."""

import hashlib
import json
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

from calibkit.core.roles import ReadOptions
from calibkit.errors import InputError
from calibkit.reading.limits import check_size, configured
from calibkit.reading.writing import write_whole
from calibkit.store.database import Database

HOUR = 3600


@dataclass(frozen=True)
class Upload:
    """Immutable, so that a link always means the same reading of the same file. `file` is a SHA-256."""

    name: str
    file: str
    options: ReadOptions = ReadOptions()
    labels_name: str | None = None
    labels_file: str | None = None
    token: str = ""
    expires: float = 0.0


def new_token() -> str:
    return secrets.token_urlsafe(16)


class Uploads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def path(self, file: str) -> Path:
        return self._database.files / file

    def add(self, name: str, content: bytes | memoryview, options: ReadOptions = ReadOptions()) -> Upload:
        check_size(len(content))
        self.sweep()
        # Recorded before it is written, so that a sweep elsewhere never takes the file for an orphan.
        upload = self.record(Upload(name, hashlib.sha256(content).hexdigest(), options))
        if not self.path(upload.file).exists():
            try:
                write_whole(self.path(upload.file), content)
            except InputError as error:
                cause = str(error).rpartition(": ")[2]
                raise InputError(
                    f"The file could not be stored: {cause} Ask the host to check the data folder's disk."
                ) from None
        return upload

    def record(self, upload: Upload) -> Upload:
        """A new link to a stored file, with a new lifetime."""
        upload = replace(
            upload, token=new_token(), expires=time.time() + HOUR * configured("CALIBKIT_UPLOAD_HOURS", 24)
        )
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT INTO uploads VALUES (:token, :name, :file, :labels_name, :labels_file, :roles, :expires)",
                vars(upload) | {"roles": json.dumps(upload.options.to_dict())},
            )
        return upload

    def find(self, token: str) -> Upload | None:
        with self._database.transaction(writing=False) as connection:
            row = connection.execute(
                "SELECT * FROM uploads WHERE token = ? AND expires > ?", (token, time.time())
            ).fetchone()
        if row is None:
            return None
        stored = dict(row)
        return Upload(options=ReadOptions.from_dict(json.loads(stored.pop("roles"))), **stored)

    def sweep(self) -> None:
        """Remove expired uploads, the files that nothing refers to, and what a crash left half written."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM uploads WHERE expires <= ?", (time.time(),))
            rows = connection.execute(
                "SELECT file, labels_file FROM uploads UNION SELECT file, labels_file FROM audits"
            )
            in_use = {file for row in rows for file in row}
            for path in self._database.files.iterdir():
                if path.name not in in_use and not _is_being_written(path):
                    path.unlink(missing_ok=True)


def _is_being_written(path: Path) -> bool:
    try:
        return path.suffix == ".part" and path.stat().st_mtime > time.time() - HOUR
    except FileNotFoundError:
        return True
