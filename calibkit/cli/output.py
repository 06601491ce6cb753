"""What the commands print and write."""

import json
import sys
from pathlib import Path
from typing import Any

from calibkit.core.table import Table
from calibkit.export.export import output_columns
from calibkit.reading.writing import whole_file, write_csv


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def write_rows(table: Table, added: dict[str, Any], output: Path | None) -> None:
    columns, headers = output_columns(table, added)
    if output is None:
        write_csv(sys.stdout.buffer, columns, headers)
        return
    with whole_file(output) as file:
        write_csv(file, columns, headers)
