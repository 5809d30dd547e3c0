"""The report of `dosefit dose`."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.dosing.history.fasting import fasting_readings
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.physiology import dose_response, fasting
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, Series
from dosefit.record.clock import minute_of_day
from dosefit.record.lows import find_lows
from dosefit.record.metrics import is_below
from dosefit.record.units import FASTING_RANGE_MMOL_L, MIN_PER_DAY
from dosefit.report import dose_text, plot
from dosefit.report.patient_page import patient_page
from dosefit.report.record import RANGE_MMOL_L, reading_notes, record_figures, shaded_range
from dosefit.report.section import Figure, Section, Table, View, duration, words

if TYPE_CHECKING:
    from dosefit.dosing.result import DoseCurve, DoseResult
    from dosefit.statespace import Parameter

_TOPIC = "Basal insulin dose"
_METHODS = {"robust": "robust (the default)", "paper": "paper (Engell et al. 2022)"}


def describe(result: "DoseResult", view: View) -> Section:
    assert result.target_mmol_l and result.data_start and result.data_end
    span = duration((result.data_end - result.data_start).total_seconds() / 60)
    settings = {
        "Method": _METHODS[result.method],
        "Fasting target": view.unit.show(result.target_mmol_l),
        "Weight": f"{result.weight_kg:g} kg" if result.weight_kg else "not given",
        "Basal insulin": result.long_acting_insulin,
        "Reason code": result.reason,
    }
    period, facts = dose_text.since_last_visit(result, view.unit)
    is_papers = result.method == "paper"
    return Section(
        topic=_TOPIC,
        alerts=[alert.message for alert in result.alerts],
        verdict=dose_text.verdict(result),
        tone="caution" if result.status == "fallback" or dose_text.is_stale(result) else "answer",
        premise=dose_text.regimen(result),
        headline=dose_text.headline(result, view.unit),
        large=dose_text.next_doses(result),
        reasons=dose_text.reasons(result),
        facts_title=period,
        facts=facts,
        # Without the record, the unit of the patient's meter is not known.
        patient_page=patient_page(result, view.unit) if result.sheet and view.record else None,
        body=[
            *([] if is_papers else _fasting_and_dose(result, view)),
            *dose_text.tables(result, view.unit),
            _injections(result),
            *(_record(result, view) if is_papers else []),
        ],
        small_print=[
            *filter(None, [dose_text.estimate(result, view.unit)]),
            *dose_text.notes(result),
            f"This rests on {span} of glucose and insulin. {result.assumes} {result.not_for}",
        ],
        diagnostics=[
            *([] if is_papers else _record(result, view)),
            *([_dose_curve(result, result.curve, view)] if result.curve else []),
            *_diagnostics(result, view),
            reading_notes(view),
        ],
        settings={name: value for name, value in settings.items() if value},
    )


def _fasting_and_dose(result: "DoseResult", view: View) -> list[Figure]:
    if (record := view.record) is None:
        return []
    assert result.data_end and result.target_mmol_l
    now_min = max(record.span_min[1], record.clock.to_minutes(result.data_end))
    first_min = max(record.span_min[0], now_min - HISTORY_DAYS * MIN_PER_DAY)

    def shown(series: Series) -> tuple[Floats, Floats]:
        part = series.between(first_min - MIN_PER_DAY, now_min + 1)
        return record.clock.wall_min(part.t_min), part.values

    found, sticks = fasting_readings(record, now_min), record.meter_mmol_l
    tables = result.sheet.tables if result.sheet else ()
    by_dinner = any(table.reading == "before_dinner" for table in tables)
    dinners = found.before_dinners if by_dinner else Series()
    is_low = is_below(sticks.values)
    others = sticks[~is_low & ~np.isin(sticks.t_min, [*found.mornings.t_min, *dinners.t_min])]
    lows = {low.start_min: low.mmol_l for low in find_lows(record, first_min)}
    lows |= zip(sticks.t_min[is_low].tolist(), sticks.values[is_low].tolist(), strict=True)
    ends = record.clock.wall_min(np.array([first_min, now_min]))
    glucose = [
        plot.line("Fasting", *plot.broken(*shown(found.mornings), 3.5 * MIN_PER_DAY), width=1)
        | plot.MARKED
        | {"marker": {"size": 6}},
        plot.points("Before dinner", *shown(dinners), plot.PURPLE, symbol="square", size=6),
        plot.points("Other reading", *shown(others), plot.GREY, symbol="diamond-open", size=5),
        plot.points(
            "Low",
            record.clock.wall_min(np.array(list(lows))),
            list(lows.values()),
            plot.RED,
            symbol="triangle-down",
            size=11,
        ),
        plot.line("Fasting target", ends, [result.target_mmol_l] * 2, plot.GREEN, dash="dash"),
    ]
    doses = [plot.stems("Injection", *shown(_dialled_u(record)), plot.INK, "square")]
    if result.next_injection_at and result.injections:
        next_u = [one.units for one in result.injections]
        at = view.wall_min(result.next_injection_at, np.zeros(len(next_u)))
        for position, one in enumerate(result.injections):
            if one.time_of_day:
                minute = minute_of_day(one.time_of_day)
                at[position] += (minute - at[position]) % MIN_PER_DAY * (len(at) > 1)
        doses.append(
            plot.points("Next dose", at, next_u, plot.ORANGE, symbol="triangle-up", size=11)
        )
    return [
        plot.figure(
            "Fasting glucose and dose",
            f"The dashed line is the fasting target, {view.unit.show(result.target_mmol_l)}.",
            "",
            plot.glucose_panel(view.unit, glucose, height_px=220),
            plot.Panel("Dose, U", doses, 90, plot.FROM_ZERO | {"nticks": 4}),
            x_axis=plot.DATES,
        )
    ]


def _dialled_u(record: Record) -> Series:
    """A record holds only the slow part of a premixed insulin among its basal injections."""
    injected = record.long_acting_u
    names = map(record.long_acting_at, injected.t_min)
    fast_shares = np.array([long_acting_insulin(name).fast_share for name in names])
    return Series(injected.t_min, injected.values / (1 - fast_shares))


def _dose_curve(result: "DoseResult", curve: "DoseCurve", view: View) -> Figure:
    doses_u, glucose_mmol_l = curve.dose_u_per_day, curve.glucose_mmol_l
    traces = [plot.line("Expected", doses_u, glucose_mmol_l)]
    if curve.low and curve.high:
        traces.insert(0, plot.band("90 % band", doses_u, curve.low, curve.high))
    if (next_u := result.start_u_per_day) is not None:
        at = np.interp([next_u], doses_u, glucose_mmol_l)
        traces.append(
            plot.points("Next dose", [next_u], at, plot.ORANGE, symbol="triangle-up", size=12)
        )
    estimate_u = [result.estimate_u_per_day or 0.0]
    at = np.interp(estimate_u, doses_u, glucose_mmol_l)
    traces.append(plot.points("Estimate", estimate_u, at, plot.BLUE, size=10))
    if result.interval_u_per_day:
        traces[-1]["error_x"] = plot.whiskers(estimate_u, *result.interval_u_per_day)
    return plot.figure(
        "Fasting glucose against dose",
        "Where fasting glucose would settle on each daily dose. "
        + shaded_range(view, FASTING_RANGE_MMOL_L),
        "Basal insulin, U a day",
        plot.glucose_panel(view.unit, traces, FASTING_RANGE_MMOL_L, "Fasting glucose"),
        x_axis={"rangemode": "nonnegative"},
    )


def _injections(result: "DoseResult") -> Table:
    rows = [
        [
            f"{one.time:%Y-%m-%d %H:%M}",
            "?" if one.units is None else f"{one.units:g} U",
            one.insulin,
            one.kind,
        ]
        for one in reversed(result.recent_injections)
    ]
    header = ["Time", "Dose", "Insulin", "Read as"]
    irregular = any(one.kind != "usual" for one in result.recent_injections)
    return Table("The last injections", header, rows * irregular)


def _record(result: "DoseResult", view: View) -> list[Figure]:
    assert result.data_start
    fit, overlay, caption = result.fit, [], "Lows are marked in red. "
    if fit and len(fit.minutes) > 1:
        x = view.wall_min(result.data_start, np.array(fit.minutes))
        overlay = [plot.line("Model", x, fit.glucose_mmol_l, plot.INK, dash="dot", width=1.5)]
        caption += "The model's line is the fasting glucose that it expected."
    if record := view.record:
        is_diary = not (len(record.glucose_mmol_l) or record.has_pump or len(record.carbs_g))
        return [] if is_diary else record_figures(view, "The record and the fit", caption, overlay)
    panel = plot.glucose_panel(view.unit, overlay, RANGE_MMOL_L)
    return [plot.figure("The fit", "", "", panel, x_axis=plot.DATES)] if overlay else []


def _diagnostics(result: "DoseResult", view: View) -> list[Table]:
    if (fit := result.fit) is None:
        return []
    errors = fit.innovations
    model = fasting.MODEL if result.method == "paper" else dose_response.MODEL
    checks = [
        ["Points fitted", f"{errors.count:,}"],
        ["Mean error (ideal: 0)", f"{errors.mean:z.2f}"],
        ["Spread of errors (ideal: 1)", f"{errors.sd:.2f}"],
        ["Autocorrelation (ideal: 0)", f"{errors.lag_1_correlation:z.2f}"],
        ["Checks failed", ", ".join(errors.failed) or "none"],
    ]
    if result.method == "paper":
        checks.insert(0, ["Search", f"{words(fit.stop)} after {fit.passes} passes"])
    parameters = [
        _parameter_row(parameter, fit.parameters[parameter.name], view)
        for parameter in model.parameters
        if parameter.free and parameter.name in fit.parameters and "logit" not in parameter.name
    ]
    return [
        Table("Checks of the fit", [], checks, "Errors are one-step predictions, standardised."),
        Table("Fitted parameters", ["Parameter", "Fitted", "Typical", "Unit"], parameters),
    ]


def _parameter_row(parameter: "Parameter", value: float, view: View) -> list[str]:
    scale = view.unit.per_mmol_l if parameter.unit.startswith("mmol/L") else 1
    unit = "" if parameter.unit == "1" else parameter.unit.replace("mmol/L", view.unit)
    values = (f"{scale * x:.3g}" for x in (value, parameter.default))
    return [words(parameter.name.removesuffix("_min")), *values, unit]
