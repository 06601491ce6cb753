"""Whole processes, start-up included."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd

import calibkit as ck
from benchmarks.files import only_read_csv, oversized, predictions
from benchmarks.measure import header, in_turn, peak_megabytes, row, target, timed

CALIBKIT = Path(sys.executable).with_name("calibkit")


def audit(path: Path, exit_code: int = 0) -> float:
    return peak_megabytes(CALIBKIT, "audit", path, "--json", exit_code=exit_code)


def read(path: Path) -> float:
    return peak_megabytes(sys.executable, "-c", "import calibkit, sys; calibkit.read(sys.argv[1])", path)


def run() -> None:
    def show(job: str, measured: tuple[float, float], goal: str = "") -> None:
        row(job, f"{measured[0]:.2f}", f"{measured[1]:,.0f}", goal)

    header("Process", "Seconds", "Peak MB", "Target")
    path = predictions(1_000_000, 10)
    base, reading, whole = in_turn(*(partial(job, path) for job in (only_read_csv, read, audit)))
    show("`pandas.read_csv`, 1M × 10", base)
    show("`calibkit.read`", reading, target(f"{reading[0] / base[0]:.2f}× that; at most 2×", reading[0] <= 2 * base[0]))
    is_met = whole[0] <= 6 * base[0] and whole[1] < 1000
    show("`audit --json`", whole, target(f"{whole[0] / base[0]:.1f}× that; at most 6× and 1 GB", is_met))

    (bare, _), (ours, _) = in_turn(partial(pd.read_csv, path), partial(ck.read, path))
    row(
        "`calibkit.read` without start-up",
        f"{ours:.2f}",
        "",
        target(f"{ours / bare:.2f}× `read_csv`; at most 2×", ours <= 2 * bare),
    )

    two, regression = in_turn(*(partial(audit, predictions(1_000_000, classes)) for classes in (2, 0)))
    show("`audit --json`, 1M binary", two)
    show("1M regression", regression, target("no slower than binary", regression[0] <= two[0]))
    tenfold = timed(partial(audit, predictions(10_000_000, 2)))
    growth = max(large / small for large, small in zip(tenfold, two, strict=True))
    show("10M binary", tenfold, target(f"grows {growth:.1f}×; about 10× at most", growth <= 12))
    show("50k × 1,000", timed(partial(audit, predictions(50_000, 1000))))
    refusal = timed(partial(audit, oversized(), exit_code=2))
    show("Refusing a gzip that unpacks to 2 GB", refusal, target("within seconds", refusal[0] < 10))
