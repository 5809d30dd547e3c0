"""The report of `dosefit forecast`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from dosefit.arrays import Floats
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_H
from dosefit.report import plot
from dosefit.report.plot import Panel
from dosefit.report.record import RANGE_MMOL_L, reading_notes, record_figures, shaded_range
from dosefit.report.section import Fact, Figure, Section, Table, View, duration, local_time, percent

if TYPE_CHECKING:
    from dosefit.forecast.result import ForecastPoint, ForecastResult

_LOW_WORTH_A_WARNING = 0.2


def describe(result: "ForecastResult", view: View) -> Section:
    unit, last = view.unit, result.forecast[-1]
    at = {point.minutes: point for point in result.forecast}
    hour = at[60]
    taken = [f"{result.bolus_u:g} U"] * bool(result.bolus_u)
    taken += [f"{result.carbs_g:g} g of carbs"] * bool(result.carbs_g)
    what_if = " and ".join(taken)
    opening = "An hour after the last reading, glucose is expected to be"
    if what_if:
        opening = f"An hour after {what_if} at the last reading, glucose is expected to be"
    facts = [
        Fact("Last reading", unit.show(result.last_glucose_mmol_l), local_time(result.origin)),
        *(
            Fact(
                f"After {m} minutes",
                unit.show(at[m].glucose_mmol_l),
                f"90 % band {_band(at[m], view)}",
            )
            for m in (30, 60)
        ),
        Fact(
            "Low within an hour",
            _chance(hour.p_low),
            f"and {_chance(last.p_low)} within {duration(last.minutes)}",
        ),
    ]
    low_likely = last.p_low >= _LOW_WORTH_A_WARNING
    warning = (
        f"The chance of a reading under {unit.show(LOW_MMOL_L)} within {duration(last.minutes)} "
        f"is {_chance(last.p_low)}."
    )
    whose = {True: "this person's", False: "the population's"}
    return Section(
        topic="Glucose forecast",
        verdict="Risk of a low" if low_likely else "What if" if what_if else "Forecast",
        tone="caution" if low_likely else "answer",
        headline=(
            f"{opening} about {unit.show(hour.glucose_mmol_l)}, and very likely "
            f"{_band(hour, view)}. {warning * low_likely}"
        ),
        facts=facts,
        rests_on=(
            f"The readings, insulin and food up to {local_time(result.origin)}, with "
            f"{whose[result.personal_forecast]} patterns and {whose[result.personal_curves]} "
            "response curves. It cannot know of later meals, doses or exercise. Do not dose by it."
        ),
        warnings=result.notes,
        overview={fact.label: fact.value for fact in facts},
        body=[
            _fan(result, view),
            _parts(result.forecast, view),
            _table(result, view),
            *_record(result, view),
        ],
        diagnostics=[reading_notes(view)],
        settings={"What if": what_if or "nothing"},
    )


def _chance(share: float) -> str:
    """Never a flat 0 or 100 %."""
    return "under 1 %" if share < 0.01 else "over 99 %" if share > 0.99 else percent(share)


def _band(point: "ForecastPoint", view: View) -> str:
    return f"{view.unit.number(point.low)} to {view.unit.number(point.high)}"


def _column(points: Sequence["ForecastPoint"], name: str, first: float = 0.0) -> Floats:
    """From the origin on, where the value is `first`."""
    return np.array([first, *(getattr(point, name) for point in points)])


def _fan(result: "ForecastResult", view: View) -> Figure:
    origin = datetime.fromisoformat(result.origin)
    now, points = result.last_glucose_mmol_l, result.forecast
    x = view.wall_min(origin, _column(points, "minutes"))
    past = view.wall_min(origin, np.array([reading.minutes for reading in result.recent]))
    traces = [
        plot.points("Sensor", past, [r.glucose_mmol_l for r in result.recent], plot.INK, size=5),
        plot.band("90 % band", x, _column(points, "low", now), _column(points, "high", now)),
        plot.line("Forecast", x, _column(points, "glucose_mmol_l", now), width=2.5),
    ]
    if result.without_what_if:
        without = _column(result.without_what_if, "glucose_mmol_l", now)
        traces.append(plot.line("Without what-if", x, without, plot.GREY, dash="dash"))
    low, high = view.unit.number(LOW_MMOL_L), view.unit.number(HIGH_MMOL_L)
    chances = [
        plot.line(f"Under {low}", x[1:], 100 * _column(points, "p_low")[1:], plot.RED),
        plot.line(
            f"Over {high}", x[1:], 100 * _column(points, "p_high")[1:], plot.PURPLE, dash="dot"
        ),
    ]
    return plot.figure(
        "The next hours",
        f"{shaded_range(view)} Below: the chance of a reading beyond it at any time up to then.",
        "",
        plot.glucose_panel(view.unit, traces, RANGE_MMOL_L),
        Panel("Chance, %", chances, 90, {"range": [0, 103]}),
        x_axis=plot.DATES,
    )


def _parts(points: Sequence["ForecastPoint"], view: View) -> Figure:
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
        "What moves it",
        "The three add up to the forecast change. Drift is all that insulin and carbs leave over.",
        "Hours after the last reading",
        plot.glucose_panel(view.unit, traces, label="Change", height_px=170),
    )


def _table(result: "ForecastResult", view: View) -> Table:
    rows = [
        [
            f"{p.minutes}",
            f"{view.unit.number(p.glucose_mmol_l)} ({_band(p, view)})",
            _chance(p.p_low),
            _chance(p.p_high),
        ]
        for p in result.forecast
        if p.minutes % 30 == 0
    ]
    header = ["Minutes", f"Forecast and 90 % band, {view.unit}", "Low by then", "High by then"]
    return Table("The forecast in figures", header, rows)


def _record(result: "ForecastResult", view: View) -> list[Figure]:
    """As it stood then, since `--at` can name a time long past."""
    if not view.record:
        return []
    origin_min = view.clock.to_minutes(datetime.fromisoformat(result.origin))
    return record_figures(replace(view, record=view.record.until(origin_min + 0.01)))
