"""Whole processes, start-up included."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd

import calibkit as ck
from benchmarks.files import only_read_csv, oversized, predictions, weighted
from benchmarks.measure import header, in_turn, peak_megabytes, row, target, timed

CALIBKIT = Path(sys.executable).with_name("calibkit")


def audit(path: Path, *flags: str, exit_code: int = 0) -> float:
    return peak_megabytes(CALIBKIT, "audit", path, "--json", *flags, exit_code=exit_code)


def python(code: str, *arguments: Path) -> float:
    return peak_megabytes(sys.executable, "-c", code, *arguments)


def run() -> None:
    def show(job: str, measured: tuple[float, float], goal: str = "") -> None:
        row(job, f"{measured[0]:.2f}", f"{measured[1]:,.0f}", goal)

    def against(measured: tuple[float, float], base: tuple[float, float], most: float) -> str:
        return target(f"{measured[0] / base[0]:.2f}× that; at most {most}×", measured[0] <= most * base[0])

    header("Process", "Seconds", "Peak MB", "Target")
    bare, small = in_turn(partial(python, "import pandas"), partial(audit, predictions(1000, 2)), rounds=15)
    show("`import pandas`", bare)
    show("`audit --json`, 1,000 rows", small, against(small, bare, 2))

    path = predictions(1_000_000, 10)
    base, reading, whole = in_turn(
        partial(only_read_csv, path),
        partial(python, "import calibkit, sys; calibkit.read(sys.argv[1])", path),
        partial(audit, path),
        rounds=9,
    )
    show("`pandas.read_csv`, 1M × 10", base)
    show("`calibkit.read`", reading, against(reading, base, 1.5))
    show("`audit --json`", whole, f"{against(whole, base, 4)}; {target('700 MB', whole[1] <= 700)}")

    in_pandas, in_ours = in_turn(partial(pd.read_csv, path), partial(ck.read, path))
    goal = target(f"{in_ours[0] / in_pandas[0]:.2f}× `read_csv`; at most 2×", in_ours[0] <= 2 * in_pandas[0])
    row("`calibkit.read` without start-up", f"{in_ours[0]:.2f}", "", goal)

    two, weighed, regression = in_turn(
        partial(audit, predictions(1_000_000, 2)),
        partial(audit, weighted(1_000_000), "--sample-weight", "w"),
        partial(audit, predictions(1_000_000, 0)),
    )
    show("`audit --json`, 1M binary", two)
    show("With `--sample-weight`", weighed, against(weighed, two, 1.5))
    show("1M regression", regression, target("no slower than binary", regression[0] <= two[0]))
    tenfold = timed(partial(audit, predictions(10_000_000, 2)))
    growth = max(large / small for large, small in zip(tenfold, two, strict=True))
    show("10M binary", tenfold, target(f"grows {growth:.1f}×; about 10× at most", growth <= 12))
    show("50k × 1,000", timed(partial(audit, predictions(50_000, 1000))))
    refusal = timed(partial(audit, oversized(), exit_code=2))
    show("Refusing a gzip that unpacks to 2 GB", refusal, target("within seconds", refusal[0] < 10))
