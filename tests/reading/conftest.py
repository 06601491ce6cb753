import re

import pytest

import calibkit as ck


@pytest.fixture
def file_of(write):
    """In a file's text, | is a line break, and a line that ends in " xN" stands for N rows."""

    def written(text, name="predictions.csv"):
        lines = text.replace("|", "\n") + "\n"
        return write(re.sub(r"(?m)^(.*) x(\d+)\n", lambda row: f"{row[1]}\n" * int(row[2]), lines), name)

    return written


@pytest.fixture
def read(file_of):
    def reading(text, copies=1, **roles):
        header, *rows = text.split("|")
        if "labels" in roles:
            roles["labels"] = file_of(roles["labels"], "labels.csv")
        return ck.read(file_of("|".join([header, *rows * copies])), **roles)

    return reading
