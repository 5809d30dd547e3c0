"""The report of `dosefit dose`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dosefit.physiology import fasting, free_living
from dosefit.record.units import FASTING_RANGE_MMOL_L
from dosefit.report import plot
from dosefit.report.record import RANGE_MMOL_L, reading_notes, record_figures, shaded_range
from dosefit.report.section import Fact, Figure, Section, Table, View, duration, words

if TYPE_CHECKING:
    from dosefit.dosing.result import DoseCurve, DoseResult, FitSummary, PlanStep
    from dosefit.statespace import Parameter

_TOPIC = "Basal insulin dose"
_METHODS = {"robust": "robust (the default)", "paper": "paper (Engell et al. 2022)"}


def describe(result: "DoseResult", view: View) -> Section:
    assert result.target_mmol_l and result.fit and result.data_start and result.data_end
    target = view.unit.show(result.target_mmol_l)
    answer = _fallback if result.status == "fallback" else _estimate if result.plan else _paper
    section = answer(result, target)
    before = Fact("Last 24 hours", f"{result.last_day_basal_u:.1f} U", "of basal insulin")
    span = duration((result.data_end - result.data_start).total_seconds() / 60)
    settings = {"Method": _METHODS[result.method], "Fasting target": target}
    settings["Weight"] = f"{result.weight_kg:g} kg" if result.weight_kg else "not given"
    optional = {"Long-acting insulin": result.long_acting_insulin, "Reason code": result.reason}
    return replace(
        section,
        facts=[*section.facts, before],
        rests_on=(
            f"{span} of glucose and insulin, up to {result.data_end:%Y-%m-%d %H:%M}. "
            f"{result.assumes} {result.not_for}"
        ),
        warnings=[*section.warnings, *result.warnings],
        overview={**section.overview, before.label: before.value},
        body=[
            *([_dose_curve(result, result.curve, view)] if result.curve else []),
            *_plan(result, view),
            *_fit(result, result.fit, view),
        ],
        diagnostics=_diagnostics(result, result.fit, view),
        settings=settings | {name: value for name, value in optional.items() if value},
    )


def _interval(result: "DoseResult") -> str:
    assert result.interval_u_per_day
    return "{:.0f} to {:.0f} U".format(*result.interval_u_per_day)


def _next_injection(result: "DoseResult") -> Fact:
    return Fact("Next injection", f"{result.start_u_per_day:g} U", result.long_acting_insulin or "")


def _estimate(result: "DoseResult", target: str) -> Section:
    dose, start = f"{result.estimate_u_per_day:.0f} U", _next_injection(result)
    end = Fact("Maintenance", f"{result.maintenance_u_per_day:g} U", "a day, where the plan ends")
    steps = f"starts at {start.value} and ends at" if start.value != end.value else "is"
    return Section(
        topic=_TOPIC,
        verdict="Estimated",
        headline=(
            f"About {dose} of basal insulin a day would hold fasting glucose at {target}. "
            f"The plan {steps} {end.value} a day."
        ),
        facts=[start, end, Fact("Estimate", dose, f"90 % interval {_interval(result)}")],
        overview={
            "Estimate": dose,
            "90 % interval": _interval(result),
            start.label: start.value,
            end.label: end.value,
        },
    )


def _fallback(result: "DoseResult", target: str) -> Section:
    """The result repeats the fallback dose as its estimate, which must not be shown as one."""
    start = _next_injection(result)
    unknown = f"for {target}, anything from {_interval(result)} a day (90 %)"
    return Section(
        topic=_TOPIC,
        verdict="Fallback: no estimate",
        tone="caution",
        headline=(
            "This record does not show what dose is needed. The plan goes on from the insulin "
            f"already taken, with {start.value} a day and ordinary titration."
        ),
        facts=[Fact("Dose needed", "Not known", unknown, known=False), start],
        warnings=[result.message or ""],
        overview={
            "Estimate": "none",
            "90 % interval": _interval(result),
            start.label: start.value,
            "Maintenance": "none",
        },
    )


def _paper(result: "DoseResult", target: str) -> Section:
    dose = f"{result.estimate_u_per_day:.1f} U"
    return Section(
        topic=_TOPIC,
        verdict="Paper's estimate",
        headline=f"The paper's method gives {dose} a day for a fasting glucose of {target}.",
        facts=[
            Fact("Estimate", dose, "a day"),
            Fact("Uncertainty", "Not known", "the method gives no interval", known=False),
        ],
        overview={"Estimate": dose},
    )


def _dose_curve(result: "DoseResult", curve: "DoseCurve", view: View) -> Figure:
    doses_u, glucose_mmol_l = curve.dose_u_per_day, curve.glucose_mmol_l
    traces = [plot.line("Expected", doses_u, glucose_mmol_l)]
    if curve.low and curve.high:
        traces.insert(0, plot.band("90 % band", doses_u, curve.low, curve.high))
    marks = {
        "Next injection": (result.start_u_per_day, plot.ORANGE, "triangle-up"),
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


def _plan(result: "DoseResult", view: View) -> list[Figure | Table]:
    if not result.plan:
        return []
    steps, show = result.plan, view.unit.show
    hold, cut = show(steps[0].hold_below_mmol_l), show(steps[0].cut_below_mmol_l)
    rows = [[str(step.day), step.instruction, f"{step.cut_to_u_per_day:g} U"] for step in steps]
    rows += [
        ["Always", f"Step up only while fasting glucose is {hold} or more.", ""],
        ["Always", f"After any reading under {cut}, cut the dose as shown, and hold.", ""],
    ]
    table = Table("The plan", ["From day", "What to do", "After a low"], rows)
    if len({step.dose_u_per_day for step in steps}) == 1:
        return [table]
    return [table, _plan_figure(result, steps)]


def _plan_figure(result: "DoseResult", steps: "tuple[PlanStep, ...]") -> Figure:
    assert result.interval_u_per_day
    days = [*(step.day for step in steps), steps[-1].day + 3]
    doses_u = [step.dose_u_per_day for step in (*steps, steps[-1])]
    ends, (low_u, high_u) = [days[0], days[-1]], result.interval_u_per_day
    traces = [
        plot.band("90 % interval", ends, [low_u] * 2, [high_u] * 2),
        plot.line("Estimate", ends, [result.estimate_u_per_day or 0.0] * 2, dash="dash"),
        plot.line("Plan", days, doses_u, plot.INK, shape="hv"),
    ]
    return plot.figure(
        "The plan beside the estimate",
        "Each step waits until the one before it has shown its effect.",
        "Day",
        plot.Panel("U a day", traces, 150, plot.FROM_ZERO),
        x_axis={"tickvals": days[:-1]},
    )


def _fit(result: "DoseResult", fit: "FitSummary", view: View) -> list[Figure]:
    assert result.data_start and result.data_end
    x = view.wall_min(result.data_start, np.array(fit.minutes))
    model = plot.line("Model", x, fit.glucose_mmol_l, plot.INK, dash="dot", width=1.5)
    caption = "The model runs on insulin and meals alone, with no correction from the readings."
    if view.record:
        end_min = view.clock.to_minutes(result.data_end)
        return record_figures(view, "The record and the fit", caption, [model], end_min)
    panel = plot.glucose_panel(view.unit, [model], RANGE_MMOL_L)
    return [plot.figure("The fit", caption, "", panel, x_axis=plot.DATES)]


def _diagnostics(result: "DoseResult", fit: "FitSummary", view: View) -> list[Table]:
    errors = fit.innovations
    model = fasting.MODEL if result.method == "paper" else free_living.MODEL
    checks = [
        ["Search", f"{words(fit.stop)} after {fit.passes} passes"],
        ["Points fitted", f"{errors.count:,}"],
        ["Mean error (ideal: 0)", f"{errors.mean:z.2f}"],
        ["Spread of errors (ideal: 1)", f"{errors.sd:.2f}"],
        ["Autocorrelation (ideal: 0)", f"{errors.lag_1_correlation:z.2f}"],
        ["Checks failed", ", ".join(errors.failed) or "none"],
    ]
    parameters = [
        _parameter_row(parameter, fit.parameters[parameter.name], view)
        for parameter in model.parameters
        if parameter.free and fit.parameters[parameter.name] != parameter.default  # it was fitted
    ]
    return [
        Table("Checks of the fit", [], checks, "Errors are one-step predictions, standardised."),
        Table("Fitted parameters", ["Parameter", "Fitted", "Typical", "Unit"], parameters),
        reading_notes(view),
    ]


def _parameter_row(parameter: "Parameter", value: float, view: View) -> list[str]:
    scale = view.unit.per_mmol_l if parameter.unit.startswith("mmol/L") else 1
    unit = "" if parameter.unit == "1" else parameter.unit.replace("mmol/L", view.unit)
    values = (f"{scale * x:.3g}" for x in (value, parameter.default))
    return [words(parameter.name.removesuffix("_min")), *values, unit]
