"""The report of `dosefit forecast`. The terminal prints its headline and its tables too."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from dosefit.forecast.alerts import FALL, direction
from dosefit.forecast.result import PATH_TITLES
from dosefit.record.record import SENSOR_RANGE_MMOL_L
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L
from dosefit.report.forecast_charts import parts_figure, paths_figure
from dosefit.report.record import reading_notes, record_figures
from dosefit.report.section import Fact, Figure, Section, Table, View, duration, local_time, percent

if TYPE_CHECKING:
    from dosefit.forecast.result import ForecastPoint, ForecastResult

_VERDICTS = {
    "risk_of_low": "Risk of a low",
    "risk_of_high": "Risk of a high",
    "no_basal_insulin": "Risk of ketones",
}


def describe(result: "ForecastResult", view: View) -> Section:
    unit, leading = view.unit, getattr(result, result.more_dangerous)
    at, last = {point.minutes: point for point in leading}, leading[-1]
    facts = [
        Fact("Last reading", unit.show(result.last_glucose_mmol_l), local_time(result.origin)),
        *(
            Fact(
                f"After {duration(m)}",
                unit.show(at[m].glucose_mmol_l),
                f"90 % band {_band(at[m], view)}",
            )
            for m in (60, 180)
        ),
        Fact(
            f"Low within {duration(last.minutes)}",
            _chance(last.p_low),
            f"and {_chance(at[60].p_low)} within an hour",
        ),
    ]
    verdict = "What if" if what_if(result) else "Forecast"
    whose = {True: "this person's", False: "the population's"}
    return Section(
        topic="Glucose forecast",
        alerts=[alert.message for alert in result.alerts],
        verdict=_VERDICTS.get(result.alerts[0].code, "Caution") if result.alerts else verdict,
        tone="caution" if result.alerts else "answer",
        headline=headline(result, view),
        facts=facts,
        rests_on=(
            f"The readings, insulin and food up to {local_time(result.origin)}, with "
            f"{whose[result.personal_forecast]} patterns and {whose[result.personal_curves]} "
            "response curves. It cannot know of later meals, doses or exercise. Do not dose by it."
        ),
        warnings=result.notes,
        overview={fact.label: fact.value for fact in facts},
        body=[paths_figure(result, view), *path_tables(result, view), *_record(result, view)],
        diagnostics=[parts_figure(leading, view), reading_notes(view)],
        settings={"What if": what_if(result) or "nothing"},
    )


def what_if(result: "ForecastResult") -> str:
    taken = [f"{result.bolus_u:g} U"] * bool(result.bolus_u)
    taken += [f"{result.carbs_g:g} g of carbs"] * bool(result.carbs_g)
    if result.basal_u_per_h is not None and result.basal_minutes:
        lasting = duration(result.basal_minutes)
        taken.append(f"a basal rate of {result.basal_u_per_h:g} U/h for {lasting}")
    return " and ".join(taken)


def headline(result: "ForecastResult", view: View) -> str:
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


def path_tables(result: "ForecastResult", view: View) -> list[Table]:
    """The more dangerous path first."""
    low, high = view.unit.number(LOW_MMOL_L), view.unit.number(HIGH_MMOL_L)
    header = [
        "Minutes",
        str(view.unit),
        "90 % band",
        f"Under {low} by then",
        f"Over {high} by then",
    ]
    names = sorted(PATH_TITLES, key=lambda name: name != result.more_dangerous)
    return [Table(PATH_TITLES[name], header, _rows(getattr(result, name), view)) for name in names]


def _rows(path: Sequence["ForecastPoint"], view: View) -> list[list[str]]:
    number = view.unit.number
    return [
        [
            str(p.minutes),
            number(p.glucose_mmol_l),
            _band(p, view),
            *map(_chance, (p.p_low, p.p_high)),
        ]
        for p in path
    ]


def _chance(share: float) -> str:
    """Never a flat 0 or 100 %."""
    return "under 1 %" if share < 0.01 else "over 99 %" if share > 0.99 else percent(share)


def _band(point: "ForecastPoint", view: View) -> str:
    return f"{view.unit.number(point.low)} to {view.unit.number(point.high)}"


def _record(result: "ForecastResult", view: View) -> list[Figure]:
    """As it stood then, since `at` can name a time long past."""
    if not view.record:
        return []
    origin_min = view.clock.to_minutes(datetime.fromisoformat(result.origin))
    return record_figures(replace(view, record=view.record.until(origin_min + 0.01)))
