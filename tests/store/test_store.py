import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import pytest

import calibkit as ck
from calibkit.audit.audit import study_of
from calibkit.reading.reader import read_predictions
from calibkit.report.document import freeze
from calibkit.report.html import render_report
from calibkit.store.audits import Audits
from calibkit.store.database import FORMAT, Database
from calibkit.store.uploads import Uploads
from tests.support import EXAMPLES, FROZEN, HOSTILE

FILE = EXAMPLES / "three_notions.csv"
# Saves an audit, and is killed as the given SQL statement begins, or while the data file is being written.
DYING_SAVE = """
import os, signal, sys
from pathlib import Path
from tests.store.test_store import Audits, Database, FILE, Uploads, save

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

database, connect = Database(Path(sys.argv[1])), Database._connect
def watched(self):
    connection = connect(self)
    connection.execute("PRAGMA cache_size = 1")
    seen = []
    def trace(sql):
        if sql == "COMMIT" and "INTO audits" in seen[-1]:
            die()
        seen.append(sql)
    connection.set_trace_callback(trace)
    return connection
if sys.argv[2] == "commit":
    Database._connect = watched
else:
    os.fsync = die
save(database, "half", FILE.read_bytes() + b"\\n")
"""


def save(database, name, content=None, notes=""):
    upload = Uploads(database).add("notions.csv", content or FILE.read_bytes())
    return Audits(database).save(study_of(ck.Audit(ck.read(FILE), ck.Settings(alpha=0.2))), upload, name, notes, "Ada")


@pytest.fixture
def database(tmp_path):
    return Database(tmp_path / "data")


def test_a_saved_audit_opens_with_its_own_results_and_reviews(database):
    audit_id, expected = (
        save(database, HOSTILE[0], notes="'); DROP TABLE audits; --"),
        ck.Audit(ck.read(FILE), ck.Settings(alpha=0.2)),
    )
    for decision in ("reject", "approve", "comment"):
        Audits(database).review(audit_id, decision, HOSTILE[1], "why")
    saved = Audits(Database(database.folder)).open(audit_id)
    assert (saved.summary, saved.export) == (expected.summary(), expected.export().to_json())
    assert [review.decision for review in saved.report.reviews] == ["reject", "approve", "comment"]
    assert (saved.entry.name, saved.entry.decision, len(audit_id)) == (HOSTILE[0], "approve", 22)
    assert "<img src=x" not in render_report(saved.report)


def test_audits_and_reviews_cannot_be_rewritten(database):
    Audits(database).review(save(database, "a"), "approve", "Ada")
    for statement in ("UPDATE audits SET name = 'b'", "UPDATE reviews SET decision = 'reject'", "DELETE FROM reviews"):
        with pytest.raises(ck.InputError, match=r"immutable|append-only"), database.transaction() as connection:
            connection.execute(statement)


def test_search_takes_words_literally(database):
    save(database, "Churn v1", notes="100% recall")
    save(database, "Fraud v2")
    found = {text: [entry.name for entry in Audits(database).search(text)] for text in ("", "V1 churn", "%", "_")}
    assert found == {"": ["Fraud v2", "Churn v1"], "V1 churn": ["Churn v1"], "%": ["Churn v1"], "_": []}


def test_uploads_expire_but_a_saved_audit_keeps_its_file_until_it_is_deleted(database):
    uploads, audit_id = Uploads(database), save(database, "kept")
    loose = uploads.add("loose.csv", b"y,p\n1,0.5\n")
    assert uploads.find(loose.token) == loose
    with mock.patch("time.time", return_value=time.time() + 25 * 3600):
        assert uploads.find(loose.token) is None
        uploads.sweep()
        assert [path.read_bytes() for path in database.files.iterdir()] == [FILE.read_bytes()]
        Audits(database).delete(audit_id)
        uploads.sweep()
    assert not list(database.files.iterdir())
    assert Audits(database).open(audit_id) is None


@pytest.mark.parametrize("moment", ["file", "commit"])
def test_a_kill_during_a_save_leaves_earlier_audits_whole_and_no_half_one(database, moment):
    before = Audits(database).open(audit_id := save(database, "earlier"))
    run = subprocess.run(
        [sys.executable, "-c", DYING_SAVE, database.folder, moment], cwd=FROZEN.parents[1], check=False
    )
    assert run.returncode == -signal.SIGKILL
    audits = Audits(Database(database.folder))
    assert [entry.name for entry in audits.search()] == ["earlier"]
    assert render_report(audits.open(audit_id).report) == render_report(before.report)
    assert audits.open(save(database, "later", FILE.read_bytes() + b"\n")).summary == before.summary


def test_a_full_disk_gives_a_message_and_changes_nothing(database):
    audit_id, limits = save(database, "earlier"), resource.getrlimit(resource.RLIMIT_FSIZE)
    # Python ignores the signal, so a write past this size fails as it does on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, ((database.folder / "calibkit.sqlite").stat().st_size, limits[1]))
    try:
        with pytest.raises(ck.InputError, match="disk space"):
            save(database, "too much")
        with pytest.raises(ck.InputError, match="could not be stored"):
            Uploads(database).add("large.csv", b"0" * 5_000_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [entry.id for entry in Audits(database).search()] == [audit_id]
    assert len(list(database.files.iterdir())) == 1


def test_simultaneous_reviews_are_all_kept(database):
    audit_id = save(database, "busy")
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda number: Audits(database).review(audit_id, "approve", f"r{number}"), range(30)))
    assert len(Audits(database).open(audit_id).report.reviews) == 30


def test_a_newer_store_is_refused_and_left_untouched(database):
    with closing(sqlite3.connect(path := database.folder / "calibkit.sqlite")) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = path.read_bytes()
    with pytest.raises(ck.InputError, match="newer"):
        Database(database.folder)
    assert path.read_bytes() == before


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_frozen_store_opens_whole(tmp_path, version):
    shutil.unpack_archive(FROZEN / f"store-{version}.tar.gz", tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "calibkit.sqlite")) as connection:
        stored = connection.execute("SELECT id, summary, sections FROM audits").fetchall()
    database = Database(tmp_path)
    assert len(stored) == len(Audits(database).search()) > 1
    for audit_id, summary, sections in stored:
        saved = Audits(database).open(audit_id)
        assert saved.summary == json.loads(summary)
        assert json.loads(json.dumps(freeze(saved.report.sections))) == json.loads(sections)
        assert saved.report.reviews[0].reviewer in render_report(saved.report)
        assert ck.Export(json.loads(saved.export)).to_json() == saved.export
        data = read_predictions(Uploads(database).path(saved.upload.file), saved.upload.options)
        assert ck.Audit(data, saved.settings).summary("data")["sha256"] == saved.summary["data"]["sha256"]
