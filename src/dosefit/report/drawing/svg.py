"""A figure as a still picture, for notebooks.

Users would notice Plotly's own output in its place. The one that works offline in every notebook
embeds its script, measured at 4.7 MB against 30 kB for a whole dose here. The small one needs
Plotly's extension in whatever shows the notebook, and its own still pictures need Chrome.

This draws what the helpers of `plot` make. Other kinds of trace are shown as their points.

A notebook shows the record's last 10 days, and leaves out pictures past 250 kB.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.report.drawing.plot import BLUE, INK, Spec
from dosefit.report.section import Figure

_DATE_STEPS_MIN = (30, 60, 180, 360, 720, 1440, 2880, 10_080, 40_320, 131_040)
_LEFT_PX, _RIGHT_PX, _TOP_PX = 76, 30, 26
_GRID = 'stroke="#e8ecef"'
_DASHES = {"dash": "7 5", "dot": "2 3", "dashdot": "7 3 2 3", "longdash": "12 5"}
# From the marker's centre.
_SYMBOLS = {
    "circle": "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
    "square": "m-2-2h4v4h-4z",
    "diamond": "m0-4l4 4l-4 4l-4-4z",
    "triangle-up": "m0-3l3 5h-6z",
    "triangle-down": "m0 3l3-5h-6z",
    "x": "m-3-3l6 6m0-6l-6 6",
}


def numbers(values: Any) -> Floats:
    """Dates become minutes since 1970."""
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), np.nan, array.astype("datetime64[m]").astype(float))
    return array.astype(float)


@dataclass(frozen=True)
class Axis:
    settings: Spec
    low: float
    high: float
    length_px: float

    @classmethod
    def around(cls, settings: Spec, values: Iterable[Any], length_px: float) -> Self:
        if "range" in settings:
            low, high = numbers(settings["range"])
            return cls(settings, low, high, length_px)
        included = settings.get("autorangeoptions", {}).get("include", [])
        zero = [0] if settings.get("rangemode") == "tozero" else []
        shown = np.concatenate([numbers(part) for part in (*values, included, zero)])
        shown = shown[np.isfinite(shown)]
        low, high = (shown.min(), shown.max()) if len(shown) else (0, 1)
        margin = 0.04 * (high - low) or 0.5
        return cls(settings, low - margin, high + margin, length_px)

    @property
    def title(self) -> str:
        return str(self.settings.get("title", {}).get("text", ""))

    def px(self, values: Any) -> Floats:
        return (numbers(values) - self.low) / (self.high - self.low) * self.length_px

    def ticks(self, apart_px: float) -> list[tuple[float, str]]:
        """Each tick's place in pixels, and its label."""
        if self.settings.get("showticklabels") is False:
            return []
        is_date = self.settings.get("type") == "date"
        least = abs(self.high - self.low) * apart_px / self.length_px
        steps = [10 ** math.floor(math.log10(least)) * factor for factor in (1, 2, 5, 10)]
        if is_date:
            steps = [*_DATE_STEPS_MIN, 525_960 * math.ceil(least / 525_960)]
        step = next(step for step in steps if step >= least)
        values = step * np.arange(math.ceil(self.low / step), self.high // step + 1)
        values = numbers(self.settings.get("tickvals", values))
        labels = [f"{value:zg}" for value in values]
        if is_date:
            form = "%d %b %H:%M" if step < 1440 else "%d %b %Y"
            labels = [f"{np.datetime64(int(value), 'm').item():{form}}" for value in values]
        ticks = zip(self.px(values).tolist(), self.settings.get("ticktext", labels), strict=True)
        return [(place, label) for place, label in ticks if 0 <= place <= self.length_px]


def picture(figure: Figure) -> str:
    data, layout = figure.plot["data"], figure.plot["layout"]
    width_px, height_px = 440 if figure.half_width else 900, layout["height"]
    across = [trace["x"] if "x" in trace else [-0.5, len(trace["z"][0]) - 0.5] for trace in data]
    x = Axis.around(layout["xaxis"], across, width_px - _LEFT_PX - _RIGHT_PX)
    panels_px = height_px - _TOP_PX - (44 if x.title else 24)
    parts = [_legend(data), _text(x.length_px / 2, panels_px + 38, x.title)]
    parts += [_text(place, panels_px + 16, label) for place, label in x.ticks(95)]
    for key in filter(lambda key: key.startswith("yaxis"), layout):
        name, (bottom, top) = key.replace("axis", ""), layout[key]["domain"]
        traces = [trace for trace in data if trace["yaxis"] == name]
        extents = [values for trace in traces for values in _extent(trace)]
        y = Axis.around(layout[key], extents, (top - bottom) * panels_px)
        strips = [shape for shape in layout["shapes"] if shape["yref"] == name]
        down_px, panel = (1 - top) * panels_px, _panel(traces, strips, x, y)
        parts.append(f'<g transform="translate(0 {down_px:.0f})">{panel}</g>')
    title = escape(figure.title)
    return (
        f'<svg viewBox="{-_LEFT_PX} {-_TOP_PX} {width_px} {height_px}" font-size="12" fill="{INK}" '
        f'text-anchor="middle" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    )


def _extent(trace: Spec) -> list[Floats]:
    y, errors = numbers(trace["y"]), trace.get("error_y", {})
    if "z" in trace:
        return [y - 0.5, y + 0.5]
    if "array" in errors:
        return [y - errors["arrayminus"], y + errors["array"]]
    return [0 * y, y] if errors else [y]  # a stem starts at zero


def _panel(traces: list[Spec], strips: list[Spec], x: Axis, y: Axis) -> str:
    width, height = x.length_px, y.length_px
    outside = [f'<path d="M{place:.0f} 0V{height:.0f}" {_GRID}/>' for place, _ in x.ticks(95)]
    for place, label in y.ticks(24):
        outside.append(f'<path d="M0 {height - place:.0f}H{width}" {_GRID}/>')
        outside.append(_text(-5, height - place + 4, label, 'text-anchor="end"'))
    for row, line in enumerate(y.title.split("\n")):
        outside.append(_text(-height / 2, 14 * row - 60, line, 'transform="rotate(-90)"'))
    inside = []
    for strip in strips:
        low, high = y.px([strip["y0"], strip["y1"]])
        inside.append(_box(0, height - high, width, high - low, strip["fillcolor"]))
    inside += [(_heatmap if "z" in trace else _trace)(trace, x, y) for trace in traces]
    return f'{"".join(outside)}<svg width="{width}" height="{height:.0f}">{"".join(inside)}</svg>'


def _trace(trace: Spec, x: Axis, y: Axis) -> str:
    across, down = x.px(trace["x"]), y.length_px - y.px(trace["y"])
    shown = np.isfinite(across + down) & (np.abs(across - x.length_px / 2) <= x.length_px / 2 + 1)
    mode, parts = trace.get("mode", "markers"), []
    if "fill" in trace:
        parts.append(f'<path d="{line_path(across, down)}" fill="{escape(trace["fillcolor"])}"/>')
    if "lines" in mode:
        steps = trace["line"].get("shape") == "hv"
        corners = (across.repeat(2)[1:], down.repeat(2)[:-1]) if steps else (across, down)
        parts.append(_stroke(line_path(*corners), trace))
    if "error_y" in trace:
        ends = (y.length_px - y.px(end)[shown] for end in _extent(trace))
        bars = zip(across[shown], *ends, strict=True)
        parts.append(_stroke("".join(f"M{at:.0f} {a:.0f}V{b:.0f}" for at, a, b in bars), trace))
    if "markers" in mode:
        places = np.unique(np.rint([across[shown], down[shown]]).astype(int), axis=1)
        parts.append(_markers(places.T.tolist(), trace))
    if trace.get("meta") == "labelled":
        parts += _labels(across[shown], down[shown], np.array(trace["hovertext"])[shown].tolist())
    if "text" in mode:
        parts += map(_text, across, down, trace["text"])
    return "".join(parts)


def _labels(across: Floats, down: Floats, texts: list[str]) -> list[str]:
    """The highest marks come first, and a label that would cover another is left out."""
    free, parts = np.ones(len(texts), bool), []
    widths_px = 7 * np.array(list(map(len, texts)))
    for i in down.argsort():
        if free[i] and texts[i]:
            parts.append(_text(across[i], down[i] - 6, texts[i]))
            free &= (abs(across - across[i]) > (widths_px + widths_px[i]) / 2) | (
                down > down[i] + 12
            )
    return parts


def line_path(across: Floats, down: Floats) -> str:
    """In whole pixels and relative steps, without the points that add nothing at that size."""
    known = np.isfinite(across + down)
    starts = ~np.append(False, known[:-1])[known]
    steps = np.diff(np.rint([across[known], down[known]]).astype(int), prepend=0)
    kept = starts | steps.any(axis=0)
    moves = zip(starts[kept].tolist(), *steps[:, kept].tolist(), strict=True)
    # A move ends in a step of no length, so that a lone point can show as a dot.
    path = "".join([f"m{dx} {dy} 0 0" if start else f" {dx} {dy}" for start, dx, dy in moves])
    return path.replace(" -", "-")


def _colour(trace: Spec) -> str:
    return escape((trace.get("line") or trace.get("marker") or {}).get("color", BLUE))


def _stroke(path: str, trace: Spec) -> str:
    style = trace.get("line", {})
    return (
        f'<path d="{path}" fill="none" stroke="{_colour(trace)}" stroke-linejoin="round" '
        f'stroke-width="{style.get("width", 1)}" '
        f'stroke-dasharray="{_DASHES.get(style.get("dash"), "none")}"/>'
    )


def _markers(places: list[list[int]], trace: Spec) -> str:
    symbol = trace.get("marker", {}).get("symbol", "circle")
    shape = _SYMBOLS.get(symbol.removesuffix("-open"), _SYMBOLS["x"])
    path = "".join(f"M{across} {down}{shape}" for across, down in places)
    fill = "none" if symbol.endswith("-open") else _colour(trace)
    return f'<path d="{path}" fill="{fill}" stroke="{_colour(trace)}"/>'


def _heatmap(trace: Spec, x: Axis, y: Axis) -> str:
    width, height = np.ptp(x.px([0, 1])), np.ptp(y.px([0, 1]))
    cells = []
    for (row, column), value in np.ndenumerate(numbers(trace["z"])):
        if np.isfinite(value):
            across, down = float(x.px(column)), y.length_px - float(y.px(row))
            box = _box(
                across - width / 2, down - height / 2, width, height, trace["colorscale"][-1][1]
            )
            cells.append(f'<g opacity="{value / trace["zmax"]:.2f}">{box}</g>')
            cells.append(_text(across, down + 4, f"{value:g}"))
    return "".join(cells)


def _legend(data: list[Spec]) -> str:
    parts, left = [], 0
    for trace in filter(lambda trace: trace.get("showlegend"), data):
        if "fill" in trace:
            parts.append(_box(left, -20, 20, 9, trace["fillcolor"]))
        elif "line" in trace:
            parts.append(_stroke(f"M{left} -15h20", trace))
        else:
            parts.append(_markers([[left + 14, -15]], trace))
        parts.append(_text(left + 24, -11, trace["name"], 'text-anchor="start"'))
        left += 38 + 6 * len(trace["name"])
    return "".join(parts)


def _box(left: float, top: float, width: float, height: float, colour: str) -> str:
    path = f"M{left:.0f} {top:.0f}h{width:.0f}v{height:.0f}h{-width:.0f}z"
    return f'<path d="{path}" fill="{escape(colour)}"/>'


def _text(across: float, down: float, text: str, attributes: str = "") -> str:
    return f'<text x="{across:.0f}" y="{down:.0f}" {attributes}>{escape(text)}</text>'
