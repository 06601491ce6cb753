"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from calibkit.core.table import NO_ROWS, Table
from calibkit.errors import InputError
from calibkit.reading.grid import HEAD_ROWS, Header, find_header, table_from_columns, table_from_rows
from calibkit.reading.limits import check_width

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
SEPARATORS = [",", ";", "\t", "|"]
ONE_COLUMN = "\x1f"
ONE_NUMBER = re.compile(r'"?([+-]?(\d*[.,])?\d+(e[+-]?\d+)? ?%?|[a-z#/!0?]*)"?', re.IGNORECASE)
LONG_RUN = re.compile(r'[^,;\t|"\r\n]{101,}')
DIALECT_SAMPLE = 32_768
NOT_A_TABLE = (
    "The file is not a table that calibkit can read. "
    "Save it as CSV (UTF-8), TSV, Parquet, Excel or JSON Lines, with a header and one row for each prediction."
)
csv.field_size_limit(2**31 - 1)


def text_encoding(content: bytes) -> str:
    # Plain ASCII holds no evidence past its start, and decoding all of a large file is slow.
    sample = content[:DIALECT_SAMPLE] if content.isascii() else content
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=10, enable_fallback=False).best()
    if match is None:
        raise InputError(NOT_A_TABLE)
    return match.encoding


def open_text(content: bytes, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig" if encoding == "utf_8" else encoding)


def read_delimited(content: bytes, encoding: str) -> Table:
    sample = open_text(content, encoding).read(DIALECT_SAMPLE)
    if not sample.strip():
        raise InputError(NO_ROWS)
    if sample.count("\0") > 1:
        raise InputError(NOT_A_TABLE)
    separator = _separator(sample)
    check_width(len(next(_rows(content, encoding, separator, strict=False))))
    header = find_header(list(islice(_rows(content, encoding, separator, strict=False), HEAD_ROWS)))
    table = _regular_table(content, encoding, separator, header)
    return table or table_from_rows(header, _rows(content, encoding, separator, strict=True))


def _separator(sample: str) -> str:
    whole_lines = sample[: sample.rfind("\n") + 1] if len(sample) == DIALECT_SAMPLE else sample
    # Quoting is always that of RFC 4180: a guess at it could take an apostrophe for a quote and merge rows.
    unquoted = "\n".join((whole_lines or sample).split("\n")[:60]).translate(str.maketrans("", "", "'~\\\0"))
    # The detector's patterns take time with the square of a cell's length.
    unquoted = LONG_RUN.sub(lambda run: run[0][:100], unquoted)
    first, *rest = unquoted.strip().splitlines() or [""]
    if not any(mark in first for mark in SEPARATORS) and all(ONE_NUMBER.fullmatch(line.strip()) for line in rest):
        return ONE_COLUMN
    marks = [mark for mark in SEPARATORS if mark in sample]
    if len(marks) == 1 and rest and {line.count(marks[0]) for line in rest} == {first.count(marks[0]) or -1}:
        return marks[0]
    # Imported only where there is a choice to make, because it takes half as long to load as pandas.
    import clevercsv

    dialect = clevercsv.Detector().detect(unquoted, delimiters=marks or [" "])
    if dialect is None or not dialect.delimiter:
        raise InputError(
            "The file does not split into columns. It needs a header, then a row for each prediction, "
            "separated by commas, semicolons or tabs."
        )
    return dialect.delimiter


def _rows(content: bytes, encoding: str, separator: str, strict: bool) -> Iterator[list[str]]:
    # Hand-aligned files have spaces between a closing quote and the separator.
    padding = re.compile('" +(?=[' + re.escape(separator.strip(" ")) + "\\n]|$)")
    lines = (padding.sub('"', line) if '" ' in line else line for line in open_text(content, encoding))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    lines_read = 0
    try:
        for row in reader:
            lines_read = reader.line_num
            yield row
    except csv.Error:
        raise InputError(
            f"The quotation marks in the row on line {lines_read + 1} do not pair up, so rows would run together. "
            'Close the quote, and write a quotation mark inside a quoted cell as "".'
        ) from None


def _regular_table(content: bytes, encoding: str, separator: str, header: Header) -> Table | None:
    """The fast reading, for files in which each line is one row of the header's width. None for any other."""
    names = [str(position) for position in range(len(header.names))]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=header.skip, encoding=encoding, block_size=max(2**22, 2**15 * len(names))
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if content.find(b'"', content.find(b"\n") + 1) >= 0:
        lines = content.count(b"\n") + (not content.endswith(b"\n"))
        if lines != header.skip + len(parsed) or f'{separator} "'.encode() in content:
            return None
    return table_from_columns(header, parsed.columns)
