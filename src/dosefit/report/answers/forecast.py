"""What `dosefit forecast` shows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.alerts import FALL, direction
from dosefit.forecast.result import PATH_TITLES, ForecastPoint, ForecastResult
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_H, SENSOR_RANGE_MMOL_L
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import RANGE_MMOL_L, shaded_range
from dosefit.report.drawing.plot import Panel, Spec
from dosefit.report.drawing.record import reading_notes, record_figures
from dosefit.report.section import Fact, Figure, Section, Table, View, duration, local_time, percent

_VERDICTS = {
    "risk_of_low": "Risk of a low",
    "risk_of_high": "Risk of a high",
    "no_basal_insulin": "Risk of ketones",
}
_PATH_LOOKS = {"forecast": ("As usual", plot.BLUE), "if_no_action": ("No action", plot.RED)}
_ENTRY_LOOKS = {
    "bolus_u": ("Bolus", "U", plot.PURPLE, "triangle-down"),
    "carbs_g": ("Carbs", "g", plot.ORANGE, "triangle-up"),
    "long_acting_u": ("Long-acting", "U", plot.GREEN, "square"),
}
_LABELLED_ENTRIES = 4


def describe(result: ForecastResult, view: View) -> Section:
    unit, leading = view.unit, getattr(result, result.more_dangerous)
    at, last = {point.minutes: point for point in leading}, leading[-1]
    facts = [Fact("Last reading", unit.show(result.last_glucose_mmol_l), local_time(result.origin))]
    for point in at[60], at[180]:
        band = f"90 % band {view.between(point.low, point.high)}"
        facts.append(
            Fact(f"After {duration(point.minutes)}", unit.show(point.glucose_mmol_l), band)
        )
    soon = f"and {_chance(at[60].p_low)} within an hour"
    facts.append(Fact(f"Low within {duration(last.minutes)}", _chance(last.p_low), soon))
    verdict = "What if" if what_if(result) else "Forecast"
    whose = {True: "this person's", False: "the population's"}
    return Section(
        topic="Glucose forecast",
        verdict=_VERDICTS.get(result.alerts[0].code, "Caution") if result.alerts else verdict,
        tone="caution" if result.alerts else "answer",
        headline=headline(result, view),
        facts=facts,
        rests_on=(
            f"The readings, insulin and food up to {local_time(result.origin)}, with "
            f"{whose[result.personal_forecast]} patterns and {whose[result.personal_curves]} "
            "response curves. It cannot know of later meals, doses or exercise. "
            "Research software: do not dose from this."
        ),
        notes=result.notes,
        body=[
            *view.draw(result, paths_figure),
            *path_tables(result, view),
            *view.draw(result, _record),
        ],
        diagnostics=[*view.draw(leading, parts_figure), reading_notes(view)],
        settings={"What if": what_if(result) or "nothing"},
    )


def what_if(result: ForecastResult) -> str:
    taken = [f"{result.bolus_u:g} U"] * bool(result.bolus_u)
    taken += [f"{result.carbs_g:g} g of carbs"] * bool(result.carbs_g)
    if result.basal_u_per_h is not None and result.basal_minutes:
        lasting = duration(result.basal_minutes)
        taken.append(f"a basal rate of {result.basal_u_per_h:g} U/h for {lasting}")
    return " and ".join(taken)


def headline(result: ForecastResult, view: View) -> str:
    """Of the more dangerous path, at its lowest or highest point."""
    path = getattr(result, result.more_dangerous)
    falls = direction(path, result.last_glucose_mmol_l) == FALL
    point = (min if falls else max)(path, key=lambda p: p.glucose_mmol_l)
    taken = f"What if: {what_if(result)} at the last reading. " * bool(what_if(result))
    level = f"about {view.unit.show(point.glucose_mmol_l)}"
    if point.glucose_mmol_l < SENSOR_RANGE_MMOL_L[0]:
        point = next(p for p in path if p.glucose_mmol_l < SENSOR_RANGE_MMOL_L[0])
        level = f"under {view.unit.show(SENSOR_RANGE_MMOL_L[0])}"
    elif point.glucose_mmol_l > SENSOR_RANGE_MMOL_L[1]:
        point = next(p for p in path if p.glucose_mmol_l > SENSOR_RANGE_MMOL_L[1])
        level = f"over {view.unit.show(SENSOR_RANGE_MMOL_L[1])}"
    # An alert names its own cause.
    named = any(f"Cause: {result.cause}." in alert.message for alert in result.alerts)
    cause = f"Cause: {result.cause}. " if result.cause and not named else ""
    return (
        f"{taken}{PATH_TITLES[result.more_dangerous]}, glucose is expected to be {level} in "
        f"{duration(point.minutes)}. {cause}The chance of a low within "
        f"{duration(path[-1].minutes)} is {_chance(path[-1].p_low)}."
    )


def path_tables(result: ForecastResult, view: View) -> list[Table]:
    """The more dangerous path first."""
    number = view.unit.number
    by_then = f"Under {number(LOW_MMOL_L)} by then", f"Over {number(HIGH_MMOL_L)} by then"
    header = ["Minutes", str(view.unit), "90 % band", *by_then]

    def row(p: ForecastPoint) -> list[str]:
        chances = _chance(p.p_low), _chance(p.p_high)
        return [str(p.minutes), number(p.glucose_mmol_l), view.between(p.low, p.high), *chances]

    names = sorted(PATH_TITLES, key=lambda name: name != result.more_dangerous)
    return [Table(PATH_TITLES[n], header, list(map(row, getattr(result, n)))) for n in names]


def _chance(share: float) -> str:
    """Never a flat 0 or 100 %."""
    return "under 1 %" if share < 0.01 else "over 99 %" if share > 0.99 else percent(share)


def _record(result: ForecastResult, view: View) -> list[Figure]:
    """As it stood then, since `at` can name a time long past."""
    if not view.record:
        return []
    origin_min = view.clock.to_minutes(datetime.fromisoformat(result.origin))
    return record_figures(replace(view, record=view.record.until(origin_min + 0.01)))


def _column(points: Sequence[ForecastPoint], name: str, first: float = 0.0) -> Floats:
    """From the origin on, where the value is `first`."""
    return np.array([first, *(getattr(point, name) for point in points)])


def paths_figure(result: ForecastResult, view: View) -> Figure:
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


def _entry_marks(result: ForecastResult, view: View) -> list[Spec]:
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


def _basal_rates(result: ForecastResult, view: View) -> list[Spec]:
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


def parts_figure(points: Sequence[ForecastPoint], view: View) -> Figure:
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
