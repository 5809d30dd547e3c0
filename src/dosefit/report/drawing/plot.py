"""Plotly figures as plain dicts, since importing and validating its classes takes a second."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dosefit.core.arrays import Floats, runs
from dosefit.record import GlucoseUnit
from dosefit.report.section import Figure

Spec = dict[str, Any]

# Okabe and Ito's colours, which the colour-blind can tell apart. Dashes and symbols repeat what
# they say, for grey print.
BLUE, RED, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
ORANGE, SKY, INK, GREY = "#e69f00", "#56b4e9", "#1b2733", "#7a8691"
_COLOURS = BLUE, RED, GREEN, INK, PURPLE, ORANGE, SKY
_DASHES = "solid", "dash", "dot", "dashdot", "longdash"
_SYMBOLS = "circle", "square", "diamond", "triangle-up", "x", "triangle-down"

TIME_OF_DAY_AXIS = {
    "range": [0, 24],
    "tickvals": list(range(0, 25, 6)),
    "ticktext": [f"{hour:02}:00" for hour in range(0, 25, 6)],
    "hoverformat": ".1f",
}
DATES = {"type": "date", "hoverformat": "%a %e %b %Y, %H:%M"}
"""An axis whose traces give x in minutes since 1970 on the person's wall clock."""
MARKED = {"mode": "lines+markers"}
FROM_ZERO = {"rangemode": "tozero"}
_AXIS = {"gridcolor": "#e8ecef", "zerolinecolor": "#b6bfc7", "automargin": True}
_GAP_PX, _FRAME_PX = 22, 56


@dataclass(frozen=True)
class Panel:
    """Traces that share a y axis."""

    label: str
    traces: Sequence[Spec]
    height_px: int = 260
    axis: Spec = field(default_factory=dict)
    shaded: tuple[float, float] | None = None


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def _trace(name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> Spec:
    """A trace without a name has no place in the legend."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    return {"name": name, "x": x, "y": y, "showlegend": bool(name), "legendgroup": name, **style}


def line(name: str, x: ArrayLike, y: ArrayLike, colour: str = BLUE, **style: Any) -> Spec:
    """`style` is that of a Plotly line: `width`, `dash` or `shape`."""
    return _trace(name, x, y, mode="lines", line={"color": colour, "width": 2, **style})


def nth_line(number: int, name: str, x: ArrayLike, y: ArrayLike, **style: Any) -> Spec:
    """One of several lines, each with its own pair of colour and dash."""
    colour, dash = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
    symbol = _SYMBOLS[number % len(_SYMBOLS)]
    return line(name, x, y, colour, dash=dash, **style) | {"marker": {"symbol": symbol, "size": 7}}


def broken(x: Floats, y: Floats, longest_step: float) -> tuple[Floats, Floats]:
    """With a NaN in each longer step, so that no line is drawn across it."""
    gaps = np.flatnonzero(np.abs(np.diff(x)) > longest_step) + 1
    return np.insert(x, gaps, np.nan), np.insert(y, gaps, np.nan)


def many_lines(name: str, x: ArrayLike, rows: ArrayLike, colour: str, **style: Any) -> Spec:
    """A line for each row, as one trace, which draws far faster than many."""
    ended = np.pad(np.asarray(rows, float), ((0, 0), (0, 1)), constant_values=np.nan)
    return line(name, np.tile(np.append(x, np.nan), len(ended)), ended.ravel(), colour, **style)


def points(name: str, x: ArrayLike, y: ArrayLike, colour: str = BLUE, **style: Any) -> Spec:
    """`style` is that of a Plotly marker: `symbol` or `size`."""
    marker = {"color": colour, "size": 7, **style}
    return _trace(name, x, y, mode="markers", marker=marker, cliponaxis=False)


def stems(name: str, x: ArrayLike, y: ArrayLike, colour: str, symbol: str) -> Spec:
    """Unlike bars, stems keep their width at any zoom."""
    to_zero = {"type": "percent", "value": 0, "valueminus": 100, "symmetric": False}
    stem = {**to_zero, "width": 0, "thickness": 1, "color": colour}
    return points(name, x, y, colour, symbol=symbol, size=6) | {"error_y": stem}


def labelled(trace: Spec, labels: Sequence[str]) -> Spec:
    """With a label for each mark. Whatever draws the figure places those that have room."""
    return trace | {"hovertext": list(labels), "hoverinfo": "x+text+name", "meta": "labelled"}


def whiskers(middle: ArrayLike, low: ArrayLike, high: ArrayLike) -> Spec:
    """The value of a trace's `error_x` or `error_y`."""
    middle, low, high = (np.asarray(values, float) for values in (middle, low, high))
    return {"array": high - middle, "arrayminus": middle - low, "thickness": 1.5, "width": 3}


def band(
    name: str,
    x: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    colour: str = BLUE,
    opacity: float = 0.18,
) -> Spec:
    """The area between two lines, broken wherever one is NaN."""
    edges = np.array([x, low, high], float)
    known = ~np.isnan(edges).any(axis=0)
    outline = [np.empty((2, 0))]
    for first, past in runs(known):
        run = edges[:, first:past]
        outline += [run[[0, 1]], run[[0, 2], ::-1], np.full((2, 1), np.nan)]
    fill = {"fill": "toself", "fillcolor": faded(colour, opacity), "hoverinfo": "skip"}
    return _trace(name, *np.hstack(outline), mode="none", **fill)


def spread(x: ArrayLike, percentiles: ArrayLike) -> list[Spec]:
    """From rows of the 5th, 25th, 50th, 75th and 95th percentile."""
    p5, p25, p50, p75, p95 = np.asarray(percentiles)
    return [
        band("5 to 95 %", x, p5, p95, opacity=0.15),
        band("25 to 75 %", x, p25, p75, opacity=0.35),
        line("Median", x, p50, INK),
    ]


def glucose_panel(
    unit: GlucoseUnit,
    traces: Sequence[Spec],
    shaded: tuple[float, float] | None = None,
    label: str = "Glucose",
    height_px: int = 260,
    limits: tuple[float, float] | None = None,
) -> Panel:
    """Takes everything in mmol/L, and shows it in `unit`."""
    scale = unit.per_mmol_l
    axis: Spec = {"hoverformat": ".1f"}
    if shaded:  # with a margin, so that the strip's edges show
        axis["autorangeoptions"] = {
            "include": [scale * (shaded[0] - 0.6), scale * (shaded[1] + 0.6)]
        }
    if limits:
        axis["range"] = [scale * limit for limit in limits]
    return Panel(
        f"{label}, {unit}",
        [trace | {"y": scale * trace["y"]} for trace in traces],
        height_px,
        axis,
        shaded and (scale * shaded[0], scale * shaded[1]),
    )


def figure(
    title: str,
    caption: str,
    x_label: str,
    *panels: Panel,
    x_axis: Spec | None = None,
    half_width: bool = False,
) -> Figure:
    """Panels one above the other, on one x axis. Empty traces and panels are left out."""
    panels = tuple(p for p in panels if any(map(_has_values, p.traces))) or panels[:1]
    total_px = sum(panel.height_px + _GAP_PX for panel in panels) - _GAP_PX
    layout: Spec = {"height": total_px + _FRAME_PX + _GAP_PX * bool(x_label), "shapes": []}
    data: list[Spec] = []
    in_legend, top_px = set(), total_px
    for number, panel in enumerate(panels, 1):
        suffix = str(number) if number > 1 else ""
        layout[f"yaxis{suffix}"] = _axis(panel.label, {"fixedrange": True, **panel.axis}) | {
            "domain": [(top_px - panel.height_px) / total_px, top_px / total_px]
        }
        top_px -= panel.height_px + _GAP_PX
        if panel.shaded:
            layout["shapes"].append(_shading(f"y{suffix}", *panel.shaded))
        for trace in panel.traces:
            if _has_values(trace):
                repeated = {"showlegend": False} if trace.get("name") in in_legend else {}
                data.append(trace | {"yaxis": f"y{suffix}"} | repeated)
                in_legend.add(trace.get("name"))
    layout["xaxis"] = _axis(x_label, {"anchor": f"y{suffix}", **(x_axis or {})})
    if layout["xaxis"].get("type") == "date":
        data = [trace | {"x": dates(trace["x"])} for trace in data]
    return Figure(title, caption, {"data": data, "layout": layout}, half_width)


def _has_values(trace: Spec) -> bool:
    return not np.isnan(trace["y"]).all()


def dates(wall_min: Floats) -> NDArray[np.datetime64]:
    return np.rint(wall_min).astype("datetime64[m]")


def _axis(label: str, settings: Spec) -> Spec:
    title = {"title": {"text": label, "standoff": 8}} if label else {}
    return {**_AXIS, **title, "hoverformat": ".3~r", "ticklabelstandoff": 4, **settings}


def _shading(y_axis: str, low: float, high: float) -> Spec:
    across = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    look = {"fillcolor": faded(GREEN, 0.1), "line": {"width": 0.5, "color": faded(GREEN, 0.6)}}
    return {**across, **look, "yref": y_axis, "y0": low, "y1": high}


def encoded(value: Any) -> Any:
    """A plot as JSON values. Plotly reads tags in its labels, so every string is escaped."""
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, dict):
        return {key: encoded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encoded(item) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "M":  # as text, or Plotly would move them to the reader's zone
            return [None if date == "NaT" else date for date in value.astype(str).tolist()]
        return {"dtype": "f4", "bdata": base64.b64encode(value.astype("<f4").tobytes()).decode()}
    return value
