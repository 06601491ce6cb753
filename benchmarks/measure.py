"""Timing and tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

MEGABYTE = 2**20
SETTLE_SECONDS = 0.2
# A process inherits its parent's peak memory, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def in_turn(*jobs: Callable[[], Any], rounds: int = 5) -> list[tuple[float, Any]]:
    """Each job's median seconds and last result. They alternate, so a busy moment slows all of them."""

    def alone(job: Callable[[], Any]) -> tuple[float, Any]:
        # The threads of BLAS and OpenMP spin for a while after a call, and would take a core from the next job.
        time.sleep(SETTLE_SECONDS)
        return timed(job)

    runs = [[alone(job) for job in jobs] for _ in range(rounds)]
    return [(statistics.median(seconds for seconds, _ in each), each[-1][1]) for each in zip(*runs, strict=True)]


def peak_megabytes(*command: Any, exit_code: int = 0) -> float:
    """Runs the command to its end."""
    done = subprocess.run([sys.executable, "-S", "-c", LAUNCHER, *command], capture_output=True, text=True)
    assert done.returncode == exit_code, done.stderr
    return int(done.stdout) / 1024


def processor_seconds() -> float:
    """Of this process and its finished children. Unlike the clock, it leaves out the wait for a busy machine."""
    return sum(os.times()[:4])


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def target(text: str, is_met: bool) -> str:
    return text if is_met else f"{text}: **missed**"


def means(values: Sequence[Sequence[float]]) -> list[str]:
    return [f"{statistics.fmean(column):.3f}" for column in zip(*values, strict=True)]
