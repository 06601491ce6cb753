"""How often the verdict is right, on simulated models whose true ECE is known. tests/simulated.py has the models."""

import numpy as np

from benchmarks.measure import header, row, target
from tests.simulated import POWER, SHAPES, error_rates, power

SIZES = (200, 1000, 5000, 50_000)
RUNS = 2000


def run() -> None:
    header("Truth", "Rows", "Right verdict", "Target")
    for name, (_, rows, _, goal) in POWER.items():
        reached = power(name, np.random.default_rng(0), RUNS)
        row(name, f"{rows:,}", f"{reached:.0%}", target(f"at least {goal:.0%}", reached >= goal))
    header("Error, with the tolerance at the truth", *(f"{rows:,} rows" for rows in SIZES))
    for name in SHAPES:
        found = [error_rates(name, rows, np.random.default_rng(0), RUNS) for rows in SIZES]
        cells = (
            target(
                f"{100 * passed:.1f} / {100 * failed:.1f} / {100 * held:.1f}",
                max(passed, failed) <= 0.035 and held >= 0.94,
            )
            for passed, failed, held in found
        )
        row(name, *cells)
