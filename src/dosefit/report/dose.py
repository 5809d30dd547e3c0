"""The report of `dosefit dose`."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.physiology import dose_response, fasting
from dosefit.record.units import FASTING_RANGE_MMOL_L
from dosefit.report import dose_text, plot
from dosefit.report.record import RANGE_MMOL_L, reading_notes, record_figures, shaded_range
from dosefit.report.section import Figure, Section, Table, View, duration, words

if TYPE_CHECKING:
    from dosefit.dosing.result import DoseCurve, DoseResult
    from dosefit.statespace import Parameter

_TOPIC = "Basal insulin dose"
_METHODS = {"robust": "robust (the default)", "paper": "paper (Engell et al. 2022)"}


def describe(result: "DoseResult", view: View) -> Section:
    assert result.target_mmol_l and result.data_start and result.data_end
    facts, fallback = dose_text.facts(result, view.unit), result.status == "fallback"
    span = duration((result.data_end - result.data_start).total_seconds() / 60)
    settings = {
        "Method": _METHODS[result.method],
        "Fasting target": view.unit.show(result.target_mmol_l),
        "Weight": f"{result.weight_kg:g} kg" if result.weight_kg else "not given",
        "Basal insulin": result.long_acting_insulin,
        "Rules that bound": ", ".join(result.limited_by),
        "Reason code": result.reason,
    }
    overview = {fact.label: fact.value for fact in facts if fact.known}
    if result.interval_u_per_day and not fallback:
        overview["90 % interval"] = dose_text.interval(result)
    verdict = "Paper's estimate" if result.method == "paper" else "Estimated"
    return Section(
        topic=_TOPIC,
        alerts=dose_text.alerts(result),
        verdict="Fallback: no estimate" if fallback else verdict,
        tone="caution" if fallback else "answer",
        headline=dose_text.headline(result, view.unit),
        facts=facts,
        rests_on=f"{span} of glucose and insulin. {result.assumes} {result.not_for}",
        warnings=[*dose_text.reasons(result), *dose_text.notes(result)],
        overview=overview,
        body=[
            dose_text.plan(result, view.unit),
            *_record(result, view),
            *([_dose_curve(result, result.curve, view)] if result.curve else []),
            _injections(result),
        ],
        diagnostics=[*_diagnostics(result, view), reading_notes(view)],
        settings={name: value for name, value in settings.items() if value},
    )


def _dose_curve(result: "DoseResult", curve: "DoseCurve", view: View) -> Figure:
    doses_u, glucose_mmol_l = curve.dose_u_per_day, curve.glucose_mmol_l
    traces = [plot.line("Expected", doses_u, glucose_mmol_l)]
    if curve.low and curve.high:
        traces.insert(0, plot.band("90 % band", doses_u, curve.low, curve.high))
    marks = {
        "Next dose": (result.start_u_per_day, plot.ORANGE, "triangle-up"),
        "Maintenance": (result.maintenance_u_per_day, plot.INK, "square-open"),
    }
    for name, (dose_u, colour, symbol) in marks.items():
        if dose_u is not None:
            at = np.interp([dose_u], doses_u, glucose_mmol_l)
            outline = {"width": 1.5, "color": plot.INK}
            traces.append(
                plot.points(name, [dose_u], at, colour, symbol=symbol, size=12, line=outline)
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
    if view.record:
        return record_figures(view, "The record and the fit", caption, overlay)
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
