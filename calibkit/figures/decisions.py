"""Charts for acting on a threshold and for abstaining."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from calibkit.conformal.abstention import Answering
from calibkit.figures import theme
from calibkit.figures.theme import PERCENT, axis, figure, guide, line, literal
from calibkit.metrics.net_benefit import DecisionCurve

# The accuracy of fewer answers is mostly noise.
FEWEST_ANSWERS = 20


def decision_curves(curves: Mapping[str, DecisionCurve], chosen: float | None = None) -> go.Figure:
    first = next(iter(curves.values()))
    x, top = first.thresholds, max(first.rate, 1e-6)
    limits = [-0.3 * top, 1.1 * top]
    traces = []
    for (name, curve), colour in zip(curves.items(), theme.SERIES, strict=False):
        if len(curves) <= 2:
            # Where no row is acted on, a band would be all guess.
            low, high = (np.clip(each, -top, 2 * top) * (curve.net_benefit != 0) for each in (curve.low, curve.high))
            traces.append(theme.band(x, low, high, "", theme.faded(colour, 0.16)) | {"showlegend": False})
        hover = "At %{x:.2~%}: %{y:.4f}"
        traces.append(line(x, np.maximum(curve.net_benefit, -top), literal(name), colour, hovertemplate=hover))
    traces += [
        guide(x, np.maximum(first.treat_all, -top), "Act on all"),
        line(x[[0, -1]], [0, 0], "Act on none", theme.GREY, line={"width": 1.5}, hoverinfo="skip"),
    ]
    if chosen is not None:
        style = {"width": 1.5, "dash": "dot"}
        traces.append(line([chosen] * 2, limits, "Your threshold", theme.RED, line=style, hoverinfo="skip"))
    scale = {"type": "log", "tickformat": ".3~%", "dtick": 1} if x[0] < 0.01 else {"range": [0, 1], **PERCENT}
    return figure(traces, 400, xaxis=axis("Threshold", **scale), yaxis=axis("Net benefit", range=limits))


def accuracy_by_share(curves: Mapping[str, Answering], target: float | None, chosen: float | None) -> go.Figure:
    """`chosen` is the confidence at which each curve is marked."""
    traces = [] if target is None else [guide([0, 1], [target] * 2, "Promise")]
    for (name, curve), colour in zip(curves.items(), theme.SERIES, strict=False):
        share, shown = curve.answered / curve.answered[-1], curve.answered >= min(FEWEST_ANSWERS, curve.answered[-1])
        hover = "Answers %{x:.1%}, of which %{y:.1%} are right<br>Confidence from %{customdata:.4f}"
        marks: theme.Trace = {"customdata": theme.numbers(curve.thresholds[shown]), "hovertemplate": hover}
        mode: theme.Trace = {"mode": "lines" if shown.sum() > 10 else "lines+markers"}
        traces.append(line(share[shown], curve.accuracy[shown], literal(name), colour, **marks, **mode))
        if chosen is not None and (kept := np.flatnonzero(curve.thresholds >= chosen)).size:
            dot: theme.Trace = {"mode": "markers", "marker": {"size": 12, "color": colour}, "hoverinfo": "skip"}
            traces.append(line(share[kept[-1:]], curve.accuracy[kept[-1:]], "", showlegend=False, **dot))
    x = axis("Share answered", range=[0, 1.02], **PERCENT)
    return figure(traces, 400, showlegend=True, xaxis=x, yaxis=axis("Right, of those answered", **PERCENT))
