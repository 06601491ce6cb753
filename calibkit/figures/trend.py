"""One estimate over a model's audits."""

from collections.abc import Sequence
from dataclasses import dataclass

import plotly.graph_objects as go

from calibkit.figures import theme
from calibkit.stats.intervals import Estimate

# Each standing's colour and symbol, so that it does not rest on colour alone.
MARKS = {"pass": (theme.GREEN, "circle"), "fail": (theme.RED, "x"), "inconclusive": (theme.ORANGE, "diamond")}


@dataclass(frozen=True)
class TrendPoint:
    """`goal` is this audit's own tolerance or target, since audits may differ in it."""

    label: str
    estimate: Estimate | None
    goal: float
    standing: str


def trend(points: Sequence[TrendPoint], title: str, goal: str, names: dict[str, str], as_percent: bool) -> go.Figure:
    """`names` has the legend's words for each standing."""
    measured = {position: each.estimate for position, each in enumerate(points) if each.estimate}
    steps = [position + side for position in range(len(points)) for side in (-0.5, 0.5)]
    traces = [
        theme.guide(steps, [each.goal for each in points for _ in range(2)], goal),
        theme.line(
            list(measured),
            [each.value for each in measured.values()],
            "",
            theme.faded(theme.GREY),
            line={"width": 1.5},
            showlegend=False,
            hoverinfo="skip",
        ),
    ]
    for standing, (colour, symbol) in MARKS.items():
        if positions := [position for position in measured if points[position].standing == standing]:
            value, low, high = ([getattr(measured[at], part) for at in positions] for part in ("value", "low", "high"))
            traces.append(
                theme.line(
                    positions,
                    value,
                    names[standing],
                    mode="markers",
                    marker={"color": colour, "size": 10, "symbol": symbol},
                    error_y=theme.error_bars(value, low, high, colour) | {"thickness": 2},
                    hovertemplate="%{y:.1%}<extra></extra>" if as_percent else "%{y:.4f}<extra></extra>",
                )
            )
    labels = [theme.literal(each.label, 24) for each in points]
    ticks = {"tickmode": "array", "tickvals": list(range(len(points))), "ticktext": labels}
    return theme.figure(
        traces,
        300,
        showlegend=True,
        xaxis=theme.axis("Version", range=[-0.5, len(points) - 0.5], showgrid=False, **ticks),
        yaxis=theme.axis(title, **(theme.PERCENT if as_percent else {"rangemode": "tozero"})),
    )
