"""Limits on the input, which a host can change through the environment."""

import os

from calibkit.errors import InputError

MEGABYTE = 2**20


def configured(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or int(text) == 0:
        raise InputError(f'{variable} must be a whole number above 0. It is "{text}".')
    return int(text)


def max_megabytes() -> int:
    return configured("CALIBKIT_MAX_MB", 1024)


def check_size(size: int) -> None:
    if size > max_megabytes() * MEGABYTE:
        raise InputError(
            f"The file is larger than the limit of {max_megabytes():,} MB, counted after decompression. "
            "Use a random sample of its rows, or raise CALIBKIT_MAX_MB."
        )


def check_width(columns: int) -> None:
    limit = configured("CALIBKIT_MAX_COLUMNS", 10_000)
    if columns > limit:
        raise InputError(
            f"The file has {columns:,} columns, and the limit is {limit:,}. "
            "Keep only the predictions, labels and groups, or raise CALIBKIT_MAX_COLUMNS."
        )
