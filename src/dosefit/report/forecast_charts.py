"""The figures of a forecast: both paths with the entries behind them, and the parts."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.units import LOW_MMOL_L, MIN_PER_H
from dosefit.report import plot
from dosefit.report.plot import Panel, Spec
from dosefit.report.record import RANGE_MMOL_L, shaded_range
from dosefit.report.section import Figure, View

if TYPE_CHECKING:
    from dosefit.forecast.result import ForecastPoint, ForecastResult

_PATH_LOOKS = {"forecast": ("As usual", plot.BLUE), "if_no_action": ("No action", plot.RED)}
_ENTRY_LOOKS = {
    "bolus_u": ("Bolus", "U", plot.PURPLE, "triangle-down"),
    "carbs_g": ("Carbs", "g", plot.ORANGE, "triangle-up"),
    "long_acting_u": ("Long-acting", "U", plot.GREEN, "square"),
}
_LABELLED_ENTRIES = 4


def _column(points: Sequence["ForecastPoint"], name: str, first: float = 0.0) -> Floats:
    """From the origin on, where the value is `first`."""
    return np.array([first, *(getattr(point, name) for point in points)])


def paths_figure(result: "ForecastResult", view: View) -> Figure:
    origin, now = datetime.fromisoformat(result.origin), result.last_glucose_mmol_l
    x = view.wall_min(origin, _column(result.forecast, "minutes"))
    past = view.wall_min(origin, np.array([reading.minutes for reading in result.recent]))
    readings = [reading.glucose_mmol_l for reading in result.recent]
    traces, chances = [plot.points("Sensor", past, readings, plot.INK, size=5)], []
    for key, (name, colour) in _PATH_LOOKS.items():
        if path := getattr(result, key):
            style = {"width": 3} if key == result.more_dangerous else {"dash": "dash"}
            low, middle, high = (_column(path, n, now) for n in ("low", "glucose_mmol_l", "high"))
            traces += [plot.band("", x, low, high, colour)]
            traces += [plot.line(name, x, middle, colour, **style)]
            chances.append(
                plot.line(name, x[1:], 100 * _column(path, "p_low")[1:], colour, **style)
            )
    if result.without_what_if:
        without = _column(result.without_what_if, "glucose_mmol_l", now)
        traces.append(plot.line("Without what-if", x, without, plot.GREY, dash="dot"))
    hidden = {"range": [0.3, len(_ENTRY_LOOKS) + 0.7], "showticklabels": False, "showgrid": False}
    return plot.figure(
        "The next hours",
        f"{shaded_range(view)} Each path has its 90 % band. At the bottom is the chance of a "
        f"reading under {view.unit.show(LOW_MMOL_L)} at any time up to then.",
        "",
        plot.glucose_panel(view.unit, traces, RANGE_MMOL_L),
        Panel("Entries", _entry_marks(result, view), 70, hidden),
        Panel("Basal,\nU/h", _basal_rates(result, view), 50, plot.FROM_ZERO),
        Panel("Chance of\na low, %", chances, 90, {"range": [0, 103]}),
        x_axis=plot.DATES,
    )


def _entry_marks(result: "ForecastResult", view: View) -> list[Spec]:
    """A row for each kind. An entry from before the chart starts is drawn at its edge."""
    origin, first_min = datetime.fromisoformat(result.origin), result.recent[0].minutes
    traces = []
    for row, (kind, (name, unit, colour, symbol)) in enumerate(_ENTRY_LOOKS.items(), 1):
        marks = [(e.minutes, e.amount, "") for e in result.entries if e.kind == kind]
        shown = [mark for mark in marks if mark[0] >= first_min]
        if kind == "long_acting_u" and marks and not shown:
            shown = [(first_min, marks[-1][1], f", {-marks[-1][0] / MIN_PER_H:.0f} h ago")]
        if more := getattr(result, kind, 0):
            shown.append((0, more, " (what-if)"))
        least = sorted(amount for _, amount, _ in shown)[-_LABELLED_ENTRIES:][:1]
        texts = [f"{amount:.3g} {unit}{note}" for _, amount, note in shown]
        labels = [t if m[2] or [m[1]] >= least else "" for t, m in zip(texts, shown, strict=True)]
        x = view.wall_min(origin, np.array([mark[0] for mark in shown], float))
        marked = plot.points(name, x, np.full(len(x), row), colour, symbol=symbol, size=9)
        look = {"mode": "markers+text", "textposition": "middle right", "hoverinfo": "text"}
        traces.append(marked | look | {"text": labels, "hovertext": texts})
    return traces


def _basal_rates(result: "ForecastResult", view: View) -> list[Spec]:
    rates = [(e.minutes, e.amount) for e in result.entries if e.kind == "basal_u_per_h"]
    if not rates:
        return []
    origin, end_min = datetime.fromisoformat(result.origin), result.forecast[-1].minutes
    first = max(sum(minutes <= result.recent[0].minutes for minutes, _ in rates) - 1, 0)
    minutes, u_per_h = np.transpose([*rates[first:], (end_min, rates[-1][1])])
    x = view.wall_min(origin, minutes.clip(result.recent[0].minutes, end_min))
    traces = [plot.line("", x, u_per_h, plot.GREEN, shape="hv")]
    if result.basal_u_per_h is not None and result.basal_minutes:
        x = view.wall_min(origin, np.array([0, min(result.basal_minutes, end_min)]))
        asked = [result.basal_u_per_h] * 2
        traces.append(plot.line("What-if basal", x, asked, plot.INK, dash="dot"))
    return traces


def parts_figure(points: Sequence["ForecastPoint"], view: View) -> Figure:
    hours = _column(points, "minutes") / MIN_PER_H
    traces = [
        plot.line(name.title(), hours, _column(points, f"{name}_mmol_l"), colour, dash=dash)
        for name, colour, dash in (
            ("insulin", plot.PURPLE, "solid"),
            ("carbs", plot.ORANGE, "dash"),
            ("drift", plot.GREY, "dot"),
        )
    ]
    return plot.figure(
        "What moves the leading path",
        "The three add up to its change. Drift is all that insulin and carbs leave over.",
        "Hours after the last reading",
        plot.glucose_panel(view.unit, traces, label="Change", height_px=170),
    )
