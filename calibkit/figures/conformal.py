"""Charts for prediction sets, intervals and risk control."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from calibkit.audit.loss_bound import RiskCurves
from calibkit.audit.slices import ALPHAS, AlphaCurves, Resplits
from calibkit.conformal.answers import Intervals
from calibkit.figures import theme
from calibkit.figures.theme import PERCENT, Trace, axis, figure, guide, line, numbers
from calibkit.stats.arrays import Array, BoolArray, FloatArray, IntArray

BASELINES = {
    "model": "This model",
    "all": "Every class",
    "common": "Classes with prior ≥ α",
    "prior": "Conformal on the prior",
}
# Values, and what each counts for.
Weighed = tuple[FloatArray, FloatArray]
MAX_SIZE_BARS = 30
SHOWN_THRESHOLDS = 12


def score_histogram(scores: FloatArray, thresholds: tuple[float, ...], mass: FloatArray | None = None) -> go.Figure:
    mass = None if mass is None or not np.isfinite(scores).any() else mass[np.isfinite(scores)]
    finite, marks = scores[np.isfinite(scores)], [each for each in thresholds if math.isfinite(each)]
    finite = finite if len(finite) else np.zeros(1)
    # A few extreme errors would squeeze everything else into one bar, so the end bars take them.
    low, high = np.quantile(finite[:: max(len(finite) // 20_000, 1)], [0.005, 0.985])
    low, high = min([low, *marks]), max([high, *marks])
    pad = 0.0 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 0.5
    low, high = low - pad, high + pad
    counts, edges = np.histogram(np.clip(finite, low, high), 40, (low, high), weights=mass)
    traces = [_bars((edges[:-1] + edges[1:]) / 2, counts, showlegend=False, hovertemplate="%{y:,} rows<extra></extra>")]
    for position, mark in enumerate(marks[:SHOWN_THRESHOLDS]):
        name = "Threshold" if len(thresholds) == 1 else "Thresholds"
        traces.append(
            line([mark, mark], [0, counts.max()], name, theme.ORANGE, showlegend=position == 0, hoverinfo="x")
        )
    return figure(
        traces,
        300,
        showlegend=True,
        bargap=0.05,
        xaxis=axis("Score of the truth (higher is worse)"),
        yaxis=axis("Calibration rows"),
    )


def set_sizes(sizes: IntArray, mass: FloatArray | None = None) -> go.Figure:
    step = -(-(int(sizes.max()) + 1) // MAX_SIZE_BARS)
    shares = np.bincount(sizes // step, mass, 3) / (len(sizes) if mass is None else mass.sum())
    labels: Trace = (
        {"texttemplate": "%{y:.1%}", "textposition": "outside", "cliponaxis": False} if len(shares) <= 8 else {}
    )
    bars = _bars(
        np.arange(len(shares)) * step + (step - 1) / 2, shares, hovertemplate="%{y:.1%}<extra></extra>", **labels
    )
    x = axis("Classes in the set", **({"dtick": 1} if len(shares) <= 15 and step == 1 else {}))
    return figure([bars], 300, xaxis=x, yaxis=axis("Test rows", range=[0, shares.max() * 1.15], **PERCENT))


def intervals_against_truth(bounds: Intervals, y: FloatArray, covered: BoolArray) -> go.Figure:
    """The rows come in the order of their prediction."""
    x = np.arange(1, len(y) + 1)
    span = np.ptp(y) or 1.0
    lower, upper = (
        np.where(bounds.is_empty, np.nan, np.clip(each, y.min() - span, y.max() + span))
        for each in (bounds.lower, bounds.upper)
    )
    segments = np.column_stack([lower, upper, np.full(len(y), np.nan)]).ravel()
    traces = [
        line(np.repeat(x, 3), segments, "Interval", "rgba(47, 127, 196, 0.35)", line={"width": 3}, hoverinfo="skip")
    ]
    for rows, name, colour, symbol in (
        (covered, "Truth, covered", theme.BLUE, "circle"),
        (~covered, "Truth, missed", theme.RED, "x"),
    ):
        marker = {"color": colour, "size": 5 if symbol == "circle" else 8, "symbol": symbol}
        traces.append(line(x[rows], y[rows], name, mode="markers", marker=marker, hoverinfo="y"))
    return figure(traces, 380, xaxis=axis("Test rows, from the lowest prediction to the highest"), yaxis=axis("Value"))


def across_alpha(curves: AlphaCurves, size_title: str | None = None) -> go.Figure:
    """Coverage, or with `size_title` the mean size."""
    traces = [] if size_title else [guide(ALPHAS, 1 - np.array(ALPHAS), "Target")]
    for (name, (coverage, sizes)), colour, marker in zip(
        curves.lines.items(), theme.SERIES, theme.MARKERS, strict=False
    ):
        style = {
            "mode": "lines+markers",
            "marker": {"symbol": marker, "size": 6},
            "line": {"width": 2.5 if name == "model" else 1.2},
        }
        traces.append(line(ALPHAS, sizes if size_title else coverage, BASELINES[name], colour, **style))
    y = axis(size_title, rangemode="tozero") if size_title else axis("Coverage", **PERCENT)
    return figure(traces, 360, xaxis=axis("α"), yaxis=y)


def across_splits(resplits: Resplits) -> go.Figure:
    theory, seen = resplits.theory, np.round(resplits.coverages / resplits.theory.step).astype(int)
    first = min(seen.min(), round(theory.quantile(0.001) / theory.step))
    last = max(seen.max(), round(theory.quantile(0.999) / theory.step))
    # Whole counts to a bar, or some bars would hold more possible values than others.
    width = (last - first) // 24 + 1
    counts = np.bincount((seen - first) // width, minlength=(last - first) // width + 1)
    places = theory.first + np.arange(len(theory.mass))
    shown = (first <= places) & (places <= last)
    expected = np.bincount((places[shown] - first) // width, theory.mass[shown], len(counts)) * len(seen)
    x = (first + np.arange(len(counts)) * width + (width - 1) / 2) * theory.step
    traces = [_bars(x, counts, name="Observed"), line(x, expected, "Theory", theme.ORANGE)]
    return figure(traces, 300, bargap=0.05, xaxis=axis("Coverage", **PERCENT), yaxis=axis("Splits"))


def risk_by_cutoff(curves: RiskCurves, threshold: float, alpha: float, title: str) -> go.Figure:
    cutoffs = 1 - curves.thresholds
    traces = [
        line(cutoffs, curves.calibration_risk, "Calibration rows"),
        line(cutoffs, curves.test_risk, "Test rows", theme.GREEN, line={"width": 1.5}),
        guide([0, 1], [alpha, alpha], "Bound"),
    ]
    return _by_cutoff(traces, threshold, float(curves.calibration_risk.max()), axis(title, rangemode="tozero"))


def size_by_cutoff(curves: RiskCurves, threshold: float, title: str, as_percent: bool) -> go.Figure:
    traces = [line(1 - curves.thresholds, curves.size, "Test rows", theme.GREEN)]
    return _by_cutoff(
        traces, threshold, float(curves.size.max()), axis(title, rangemode="tozero", **(PERCENT if as_percent else {}))
    )


def shift_histogram(old: Weighed, new: Weighed, title: str) -> go.Figure:
    both = np.concatenate([old[0], new[0]])
    low, high = np.nanquantile(both, [0.005, 0.995])
    edges = np.linspace(low, max(high, low + 1e-9 * max(abs(low), 1)), 26)
    traces = []
    for (values, mass), name, colour in ((old, "Calibration rows", theme.BLUE), (new, "New batch", theme.ORANGE)):
        known = ~np.isnan(values)
        shares = np.histogram(np.clip(values[known], low, high), edges, weights=mass[known])[0] / mass.sum()
        traces.append(_bars((edges[:-1] + edges[1:]) / 2, shares, colour, name=name))
    return figure(
        traces, 300, bargap=0.15, xaxis=axis(theme.literal(title, 60)), yaxis=axis("Share of rows", **PERCENT)
    )


def _by_cutoff(traces: list[Trace], threshold: float, top: float, y: dict[str, Any]) -> go.Figure:
    if math.isfinite(threshold):
        traces.append(line([1 - threshold] * 2, [0, top], "Chosen", theme.ORANGE, hoverinfo="x"))
    return figure(traces, 320, xaxis=axis("Lowest probability kept", range=[0, 1], **PERCENT), yaxis=y)


def _bars(x: Array, y: Array, colour: str = theme.BLUE, **options: Any) -> Trace:
    return {
        "type": "bar",
        "x": numbers(x),
        "y": numbers(y),
        "marker": {"color": colour, "line": {"width": 0}},
    } | options
