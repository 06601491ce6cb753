"""Models whose true ECE is known, for the tests and for benchmarks/verdict.py."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logit

from calibkit.metrics.binning import evidence_of
from calibkit.metrics.evidence import judge
from calibkit.metrics.rare import rare_check
from tests.support import event

POPULATION = 400_000


@dataclass(frozen=True)
class Shape:
    """`logits` gives the true ones, and `said` turns a true chance into the model's probability.

    With `truth`, the logits are the model's, and it turns the model's probability into the true chance.
    """

    logits: object = lambda rng: rng.standard_t(5, POPULATION)
    said: object = lambda chance: chance
    truth: object = None
    # Rows of a cluster lie in one bin or many, and share part of their luck.
    cluster_rows: int = 1
    is_rare: bool = False


def scaled(factor=1.0, shift=0.0):
    return lambda chance: expit(factor * logit(chance) + shift)


def rare(rng):
    return rng.normal(-5, 1.2, POPULATION)


def near_one(rng):
    return rng.normal(4, 2, POPULATION)


SHAPES = {
    "Calibrated": Shape(),
    "Too high": Shape(said=scaled(shift=0.255)),
    "Over-confident": Shape(said=scaled(1.38)),
    "Under-confident": Shape(said=scaled(0.69)),
    "Wiggly": Shape(truth=lambda p: p + 0.4 * p * (1 - p) * np.sin(6 * np.pi * p)),
    "Alternating by bin": Shape(truth=lambda p: p + 0.25 * p * (1 - p) * (-1) ** np.ceil(15 * p)),
    "One bin": Shape(truth=lambda p: p + 0.42 * (np.ceil(15 * p) == 8)),
    "One constant": Shape(lambda rng: np.zeros(POPULATION), scaled(shift=0.2)),
    "Piled near 1, over-confident": Shape(near_one, scaled(shift=1.6)),
    "Piled near 1, under-confident": Shape(near_one, scaled(shift=-0.8)),
    "Rare, too low": Shape(rare, scaled(shift=-0.29), is_rare=True),
    "Rare, too high": Shape(rare, scaled(shift=0.29), is_rare=True),
    "Rare, over-confident": Shape(rare, scaled(1.4, 1.4), is_rare=True),
    "Clusters of 10, too high": Shape(said=scaled(shift=0.255), cluster_rows=10),
    "Clusters of 50, over-confident": Shape(said=scaled(1.38), cluster_rows=50),
}
# The model, the rows, the right verdict at a tolerance of 0.05, and how often it must be reached.
POWER = {
    "Calibrated": (Shape(), 1500, "pass", 0.6),
    "ECE 0.084, over-confident": (Shape(said=scaled(1.8)), 2000, "fail", 0.75),
    "ECE 0.082, too high": (Shape(said=scaled(shift=0.42)), 3000, "fail", 0.8),
}


@cache
def population(shape):
    """What the model says, in rising order, and the true chance."""
    first = expit(np.sort(shape.logits(np.random.default_rng(1)))).clip(1e-12, 1 - 1e-12)
    return (first, shape.truth(first)) if shape.truth else (shape.said(first), first)


def true_ece(said, chance, edges):
    totals = np.append(0, np.cumsum(chance - said))
    return np.abs(np.diff(totals[np.searchsorted(said, edges, "right")], prepend=0)).sum() / len(said)


def draw(shape, rows, rng):
    said, chance = population(shape)
    drawn, luck, cluster = rng.integers(POPULATION, size=rows), rng.random(rows), None
    if shape.cluster_rows > 1:
        cluster = np.arange(rows) // shape.cluster_rows
        luck = np.where(rng.random(rows) < 0.5, rng.random(rows)[cluster], luck)
    return event(said[drawn], luck < chance[drawn], cluster=cluster)


def power(name, rng, runs):
    shape, rows, right, _ = POWER[name]
    return np.mean([judge(evidence_of(draw(shape, rows, rng), 15, "width"), 0.05) == right for _ in range(runs)])


def error_rates(name, rows, rng, runs):
    """With the tolerance right at the truth: false passes, false fails, and how often the interval holds it."""
    shape, found = SHAPES[name], []
    truth = true_ece(*population(shape), np.linspace(0, 1, 16)[1:])
    for _ in range(runs):
        drawn = draw(shape, rows, rng)
        if shape.is_rare:
            evidence = rare_check(drawn, tolerance=1, relative=0.25).evidence
            truth = true_ece(*population(shape), np.append(evidence.table.upper[:-1], 1))
        else:
            evidence = evidence_of(drawn, 15, "width")
        found.append((evidence.upper_bound < truth, evidence.lower_bound() > truth))
    passed, failed = np.mean(found, axis=0)
    return passed, failed, 1 - passed - failed
