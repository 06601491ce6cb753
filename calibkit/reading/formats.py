"""Any supported source to a `Table`. The content decides the format, never the file's name."""

import datetime
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from calibkit.core.table import NO_ROWS, Table, arrow_column
from calibkit.errors import InputError, Question, require_choice
from calibkit.reading.delimited import open_text, read_delimited, text_encoding
from calibkit.reading.grid import HEAD_ROWS, find_header, table_from_rows
from calibkit.reading.limits import check_size, check_width
from calibkit.wording import listing, quote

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


def read_table(source: Source, sheet: str | None = None) -> Table:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | Path):
        raise InputError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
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
        return _from_parquet(content)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(content, sheet)
    encoding = text_encoding(content)
    is_json = open_text(content, encoding).read(4096).lstrip("[ \t\n").startswith("{")
    table = _from_json(open_text(content, encoding)) if is_json else read_delimited(content, encoding)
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


def _from_parquet(content: bytes) -> Table:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    check_width(file.metadata.num_columns)
    check_size(sum(group.total_byte_size for group in groups))
    # Parquet's own encodings compress too, so the cells are counted as well.
    check_size(8 * sum(group.column(i).num_values for group in groups for i in range(group.num_columns)))
    parsed = file.read().flatten()
    parsed.validate(full=True)
    return _typed_table(parsed.column_names, parsed.columns)


def _from_frame(frame: pd.DataFrame) -> Table:
    check_width(frame.shape[1])
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return _typed_table([str(name) for name in frame.columns], [arrow_column(cells) for _, cells in frame.items()])


def _typed_table(names: list[str], cells: list[pa.ChunkedArray]) -> Table:
    if not cells or not len(cells[0]):
        raise InputError(NO_ROWS)
    # Bytes need not be text, and no role can use them.
    cells = [
        pa.chunked_array([[None if cell is None else cell.decode(errors="replace") for cell in column.to_pylist()]])
        if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
        else column
        for column in cells
    ]
    return Table.of(names, cells, np.arange(len(cells[0])) + 1)


def _from_workbook(content: bytes, sheet: str | None) -> Table:
    if content.startswith(b"PK"):
        check_size(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    notices = []
    if sheet is None:
        sheets = {name: workbook.get_sheet_by_name(name) for name in workbook.sheet_names}
        filled = [name for name, cells in sheets.items() if cells.height > 1]
        tables = [name for name in filled if sheets[name].width > 1] or filled
        if not tables:
            raise InputError(NO_ROWS)
        if len(tables) > 1:
            choices = {name: {"sheet": name} for name in tables}
            raise Question(f"Which sheet holds the predictions: {listing(tables)}?", "Name it with --sheet.", choices)
        sheet = tables[0]
        notices = [f"Read the sheet {quote(sheet)}."] if len(sheets) > 1 else []
    require_choice("sheet", sheet, workbook.sheet_names)
    cells = workbook.get_sheet_by_name(sheet)
    check_width(cells.width)
    rows = [[_cell_text(cell) for cell in row] for row in cells.to_python(skip_empty_area=False)]
    return table_from_rows(find_header(rows[:HEAD_ROWS]), rows).noting(*notices)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _from_json(stream: io.TextIOWrapper) -> Table:
    columns: dict[str, list[str]] = {}
    row_numbers: list[int] = []
    for number, record in _json_records(stream):
        for name, cell in _flatten(record):
            column = columns.setdefault(name, [])
            column += [""] * (len(row_numbers) - len(column))
            column[len(row_numbers) :] = [cell]
        row_numbers.append(number)
        check_width(len(columns))
    if not columns:
        raise InputError(NO_ROWS)
    cells = [pa.chunked_array([column + [""] * (len(row_numbers) - len(column))]) for column in columns.values()]
    if len(row_numbers) == 1 < len(columns) and all(
        re.search(r"\.\d+$", name) or cell[0][:1] == "[" for name, cell in columns.items()
    ):
        raise InputError('The JSON holds one entry for each column. Save one for each row: to_json(orient="records").')
    return Table.of(list(columns), cells, np.array(row_numbers))


def _json_records(stream: io.TextIOWrapper) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object on each line, or one list of objects. Numbers stay as they were written."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    for number, line in enumerate(stream, 1):
        if not line.strip():
            continue
        is_list = line.lstrip().startswith("[")
        try:
            records = decoder.decode(line + stream.read()) if is_list else [decoder.decode(line)]
        except (ValueError, RecursionError):
            records = [None]
        if not all(isinstance(record, dict) for record in records):
            raise InputError(f"Line {number} is not a whole JSON object. JSON Lines has one object on each line.")
        yield from enumerate(records, number)


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, f"[{', '.join(map(str, value))}]"
        else:
            yield prefix + name, "" if value is None else str(value)
