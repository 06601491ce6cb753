"""The flags that turn a verdict into an exit code."""

import sys
from collections.abc import Callable, Sequence

import click

from calibkit.errors import InputError
from calibkit.report.terminal import printable


def gate_options(command: Callable[..., None]) -> Callable[..., None]:
    gate = click.option("--gate", is_flag=True, help="Exit with 1 if the verdict is a failure.")
    strict = click.option("--strict", is_flag=True, help="With --gate, an inconclusive verdict fails too.")
    return gate(strict(command))


def require_gate(gate: bool, strict: bool) -> None:
    if strict and not gate:
        raise InputError("--strict only tightens the gate. Add --gate.")


def close_gate(codes: Sequence[str]) -> None:
    """Exits with 1 if any finding stops the gate."""
    if codes:
        click.echo(printable(f"The gate failed: {', '.join(codes)}."), err=True)
        sys.exit(1)
