"""Any supported source to a `Table`. The content decides the format, never the file's name."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.reading.delimited import open_text, read_delimited, text_encoding
from calibkit.reading.folder.engine import Engine
from calibkit.reading.folder.listing import is_folder, open_folder
from calibkit.reading.limits import check_size
from calibkit.reading.records import read_records
from calibkit.reading.typed import read_frame, read_parquet
from calibkit.reading.workbook import read_workbook
from calibkit.wording import quote

Source: TypeAlias = str | Path | pd.DataFrame
DAMAGE = (
    OSError,
    EOFError,
    UnicodeError,
    NotImplementedError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def read_table(source: Source, sheet: str | None = None, engine: Engine | None = None) -> Table:
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    if not isinstance(source, str | Path):
        raise InputError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    if is_folder(source):
        return open_folder(source).whole(engine or Engine())
    content = read_bytes(Path(source))
    try:
        return _from_bytes(content, sheet)
    except DAMAGE as error:
        raise InputError(f"The file is damaged or cut off, and cannot be read ({error}). Export it again.") from None


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {quote(path, 200)}: {error.strerror}.") from None


def _from_bytes(content: bytes, sheet: str | None) -> Table:
    if content.startswith(b"\x1f\x8b"):
        content = _decompress(content)
    if content.startswith(b"PAR1"):
        return read_parquet(content)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, sheet)
    encoding = text_encoding(content)
    is_json = open_text(content, encoding).read(4096).lstrip("[ \t\n").startswith("{")
    table = read_records(open_text(content, encoding)) if is_json else read_delimited(content, encoding)
    if encoding == "cp1252":
        return table.noting("Read as Western Windows text. If names look garbled, save the file as UTF-8.")
    return table


def _decompress(content: bytes) -> bytes:
    # Counted first, so that an oversized file is refused without ever being held in memory.
    size = 0
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while chunk := stream.read(2**22):
            size += len(chunk)
            check_size(size)
    return gzip.decompress(content)
