"""Uploads as `Predictions`, shared between sessions in a cache that is bounded in bytes."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa
import streamlit as st

from calibkit.audit.study import Memo
from calibkit.core.predictions import Origin, Predictions
from calibkit.core.table import Table
from calibkit.core.text import as_text
from calibkit.errors import InputError
from calibkit.reading.limits import MEGABYTE, configured
from calibkit.reading.reader import open_table, predictions_from
from calibkit.service.admission import actor_for
from calibkit.service.permissions import Actor
from calibkit.service.registry import Registry
from calibkit.service.uploads import Uploads, sweep
from calibkit.store.database import default_folder, opened
from calibkit.store.uploads import Upload

PREVIEW_ROWS = 6
PREVIEW_COLUMNS = 40
# An audit's remembered results come to a few times its predictions, and the map comparison to this much more.
RESULTS_FACTOR = 5
RESULTS_BYTES = 24 * MEGABYTE


@dataclass
class Loaded:
    """`table` is kept only for a file that is read without roles, such as a later batch."""

    data: Predictions | None = None
    table: Table | None = None
    error: InputError | None = None
    columns: list[str] = field(default_factory=list)
    preview: pd.DataFrame | None = None
    memo: Memo = field(default_factory=Memo)

    @property
    def size(self) -> int:
        table = self.data.table if self.data else self.table
        cells = sum(column.nbytes for column in table.columns.values()) if table else 0
        arrays = self.data.proba.nbytes + 32 * len(self.data) if self.data else cells
        return cells + RESULTS_FACTOR * arrays + RESULTS_BYTES


class Cache:
    def __init__(self) -> None:
        self._entries: OrderedDict[object, Loaded] = OrderedDict()
        self._lock = threading.Lock()
        # Reading needs several times a file's size for a moment, so only two files are read at once.
        self._readers = threading.Semaphore(2)

    def get(self, upload: Upload, with_roles: bool) -> Loaded:
        # Streamlit's own hashing samples large values and can confuse two files. This key holds their SHA-256.
        key = replace(upload, token="", expires=0.0), with_roles
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        with self._readers, st.spinner("Reading the file"):
            loaded = _load(upload, with_roles)
            self._admit(key, loaded)
        return loaded

    def _admit(self, key: object, loaded: Loaded) -> None:
        budget = configured("CALIBKIT_CACHE_MB", 1000) * MEGABYTE
        with self._lock:
            self._entries[key] = loaded
            # The newest two always stay: a page may need an audit and a batch, however large.
            while len(self._entries) > 2 and sum(each.size for each in self._entries.values()) > budget:
                self._entries.popitem(last=False)
        pa.default_memory_pool().release_unused()


@st.cache_resource(show_spinner=False)
def _cache() -> Cache:
    return Cache()


@st.cache_resource(show_spinner=False, ttl=600)
def sweep_now_and_then() -> None:
    sweep(opened(default_folder()))


def actor() -> Actor:
    """Raises `Denied` for someone who is not let in."""
    return actor_for(opened(default_folder()), st.user.to_dict())


def uploads() -> Uploads:
    return Uploads(opened(default_folder()), actor())


def registry() -> Registry:
    return Registry(opened(default_folder()), actor())


def load(upload: Upload, with_roles: bool = True) -> Loaded:
    return _cache().get(upload, with_roles)


def _load(upload: Upload, with_roles: bool) -> Loaded:
    loaded, store = Loaded(), uploads()
    try:
        table = open_table(
            store.path(upload.file), upload.options, store.path(upload.labels_file) if upload.labels_file else None
        )
        loaded.columns = list(table.columns)
        head = {name: as_text(table.columns[name].slice(0, PREVIEW_ROWS)) for name in loaded.columns[:PREVIEW_COLUMNS]}
        loaded.preview = pd.DataFrame(
            {name: [cell[:200] for cell in cells.to_pylist()] for name, cells in head.items()}
        )
        if with_roles:
            origin = Origin(upload.name, upload.file, upload.labels_name or "")
            loaded.data = replace(predictions_from(table, upload.options), origin=origin)
        else:
            loaded.table = table
    except InputError as error:
        # A traceback would keep the whole table alive.
        error.__context__ = None
        loaded.error = error.with_traceback(None)
    return loaded
