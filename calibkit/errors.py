"""What calibkit raises when the input, not the program, is at fault."""

from collections.abc import Callable, Iterable, Mapping


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class Unavailable(InputError):
    """One analysis cannot give a number. The others still run."""


class TooFewRows(Unavailable):
    """More rows would help."""


class NotApplicable(Unavailable):
    """The method has no meaning for this kind of data, however many rows there are."""


class InvalidRows(InputError):
    """Some rows cannot be used, and the rest could go on without them."""

    def __init__(self, cause: str, count: int = 0, rows: int = 0, as_csv: Callable[[], bytes] | None = None) -> None:
        super().__init__(f"{cause}\nCorrect them, or leave those rows out with --drop-invalid.")
        self.cause = cause
        self.count = count
        self.rows = rows
        self.as_csv = as_csv


class Question(InputError):
    """Two readings are plausible. `choices` maps each one's wording to the roles that select it."""

    def __init__(self, question: str, remedy: str = "", choices: Mapping[str, Mapping[str, object]] | None = None):
        super().__init__(f"{question} {remedy}".strip())
        self.question = question
        self.choices = dict(choices or {})


def require_choice(what: str, value: object, choices: Iterable[str]) -> None:
    allowed = list(choices)
    if value not in allowed:
        raise InputError(f'"{value}" is not a valid {what}. Choose one of: {", ".join(allowed)}.')
