"""Saved audits, which never change, and their reviews, which are only added to."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from calibkit.audit import shipping
from calibkit.audit.study import Study, if_available
from calibkit.audit.summary import summary
from calibkit.audit.verdict import decision
from calibkit.core.roles import ReadOptions
from calibkit.errors import InputError, require_choice
from calibkit.report.document import Report, Review, freeze, full_report, thaw
from calibkit.settings import Settings
from calibkit.store.database import Database
from calibkit.store.uploads import Upload, new_token
from calibkit.version import __version__

DECISIONS = ("approve", "reject", "comment")
MAX_NAME = 200
MAX_TEXT = 5000
LISTED = """id, name, notes, author, saved, outcome, level, file_name,
    (SELECT decision FROM reviews WHERE audit = id AND decision != 'comment' ORDER BY number DESC LIMIT 1)
    AS decision"""


@dataclass(frozen=True)
class Entry:
    """What a list shows. `decision` is the latest approval or rejection."""

    id: str
    name: str
    notes: str
    author: str
    saved: str
    outcome: str
    level: str
    file_name: str
    decision: str | None


@dataclass(frozen=True)
class SavedAudit:
    entry: Entry
    upload: Upload
    settings: Settings
    summary: dict[str, Any]
    export: str | None
    report: Report


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def readable(time: str) -> str:
    return datetime.fromisoformat(time).strftime("%Y-%m-%d %H:%M UTC")


class Audits:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, study: Study, upload: Upload, name: str, notes: str = "", author: str = "") -> str:
        """Stores the results themselves, so that a later release shows the very numbers that were signed."""
        _check_text(name, "The audit needs a name", notes)
        outcome, export = decision(study), if_available(shipping.export, study)
        row = {
            "id": new_token(),
            "name": name.strip(),
            "notes": notes.strip(),
            "author": author.strip()[:MAX_NAME],
            "saved": now(),
            "version": __version__,
            "outcome": outcome.title,
            "level": outcome.level,
            "file_name": upload.name,
            "file": upload.file,
            "labels_name": upload.labels_name,
            "labels_file": upload.labels_file,
            "roles": json.dumps(upload.options.to_dict()),
            "settings": json.dumps(study.settings.to_dict()),
            "summary": json.dumps(summary(study), allow_nan=False),
            "export": export and export.to_json(),
            "sections": json.dumps(freeze(full_report(study).sections), allow_nan=False),
        }
        with self._database.transaction() as connection:
            if not all((self._database.files / file).exists() for file in (upload.file, upload.labels_file) if file):
                raise InputError("The upload expired before the audit could be saved. Upload the file again.")
            connection.execute(
                f"INSERT INTO audits ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values())
            )
        return str(row["id"])

    def search(self, text: str = "") -> list[Entry]:
        """Newest first. Every word must stand in the name, notes, author or file name."""
        with self._database.transaction(writing=False) as connection:
            entries = [Entry(**row) for row in connection.execute(f"SELECT {LISTED} FROM audits ORDER BY rowid DESC")]
        words = text.casefold().split()
        return [
            each
            for each in entries
            if all(word in f"{each.name} {each.notes} {each.author} {each.file_name}".casefold() for word in words)
        ]

    def open(self, audit_id: str) -> SavedAudit | None:
        with self._database.transaction(writing=False) as connection:
            listed = connection.execute(f"SELECT {LISTED} FROM audits WHERE id = ?", (audit_id,)).fetchone()
            row = connection.execute("SELECT * FROM audits WHERE id = ?", (audit_id,)).fetchone()
            query = "SELECT decision, reviewer, comment, time FROM reviews WHERE audit = ? ORDER BY number"
            reviews = [
                replace(Review(**each), time=readable(each["time"])) for each in connection.execute(query, (audit_id,))
            ]
        if row is None:
            return None
        entry, by = Entry(**listed), f" by {row['author']}" if row["author"] else ""
        byline = f"Saved {readable(entry.saved)}{by}, with calibkit {row['version']}"
        return SavedAudit(
            entry,
            Upload(
                row["file_name"],
                row["file"],
                ReadOptions.from_dict(json.loads(row["roles"])),
                row["labels_name"],
                row["labels_file"],
            ),
            Settings.from_dict(json.loads(row["settings"])),
            json.loads(row["summary"]),
            row["export"],
            Report(entry.name, thaw(json.loads(row["sections"])), byline, entry.notes, reviews),
        )

    def review(self, audit_id: str, decision: str, reviewer: str, comment: str = "") -> None:
        require_choice("decision", decision, DECISIONS)
        _check_text(reviewer, "A review needs your name", comment)
        if decision == "comment" and not comment.strip():
            raise InputError("The comment is empty.")
        with self._database.transaction() as connection:
            added = connection.execute(
                "INSERT INTO reviews (audit, decision, reviewer, comment, time) SELECT id, ?, ?, ?, "
                "? FROM audits WHERE id = ?",
                (decision, reviewer.strip(), comment.strip(), now(), audit_id),
            )
            if not added.rowcount:
                raise InputError("This audit has been deleted.")

    def delete(self, audit_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM audits WHERE id = ?", (audit_id,))


def _check_text(name: str, if_missing: str, text: str) -> None:
    if not name.strip():
        raise InputError(f"{if_missing}.")
    if len(name) > MAX_NAME or len(text) > MAX_TEXT:
        raise InputError(f"A name can have {MAX_NAME} characters, and notes or a comment {MAX_TEXT:,}. Shorten it.")
