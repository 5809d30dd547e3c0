"""What the clinician is told of a dose."""

from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.wording import wall_time
from dosefit.dosing.history.fasting import fasting_readings
from dosefit.dosing.history.screening import HISTORY_DAYS
from dosefit.dosing.result import DoseResult, PlannedInjection
from dosefit.dosing.safety import policy
from dosefit.physiology import dose_response, fasting
from dosefit.physiology.injections import dialled_u
from dosefit.record import GlucoseUnit, Series
from dosefit.record.clock import minute_of_day
from dosefit.record.lows import find_lows
from dosefit.record.metrics import is_below
from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, VERY_LOW_MMOL_L
from dosefit.report.answers import titration
from dosefit.report.answers.patient_page import is_stale, patient_page
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import RANGE_MMOL_L, shaded_range
from dosefit.report.drawing.record import record_figures
from dosefit.report.section import (
    Fact,
    Figure,
    Section,
    Table,
    View,
    counted,
    duration,
    words,
)
from dosefit.statespace import Parameter

_METHODS = {"robust": "robust (the default)", "paper": "paper (Engell et al. 2022)"}
_RULES = {rule.name: rule.says for rule in policy.RULES}
_RULES["three_quarters"] = "The dose stays within three quarters of the estimate, as asked."


def describe(result: DoseResult, view: View) -> Section:
    assert result.target_mmol_l and result.data_start and result.data_end
    span = duration((result.data_end - result.data_start).total_seconds() / 60)
    settings = {
        "Method": _METHODS[result.method],
        "Fasting target": view.unit.show(result.target_mmol_l),
        "Weight": f"{result.weight_kg:g} kg" if result.weight_kg else "not given",
        "Basal insulin": result.long_acting_insulin,
        "Reason code": result.reason,
    }
    period, facts = since_last_visit(result, view.unit)
    is_papers = result.method == "paper"
    # Without the record, the unit of the patient's meter is not known.
    has_page = result.sheet and view.record and view.detail_days
    return Section(
        topic="Basal insulin dose",
        verdict=verdict(result),
        tone="caution" if result.status == "fallback" or is_stale(result) else "answer",
        premise=regimen(result),
        headline=headline(result, view.unit),
        large=next_doses(result),
        reasons=reasons(result),
        facts_title=period,
        facts=facts,
        patient_page=patient_page(result, view.unit) if has_page else None,
        body=[
            *([] if is_papers else view.draw(result, _fasting_and_dose)),
            *tables(result, view.unit),
            *(view.draw(result, _record) if is_papers else []),
        ],
        small_print=[
            *filter(None, [estimate(result, view.unit)]),
            *(f"Note: {note}" for note in (result.suggested_reading, *result.notes) if note),
            *(f"In reading: {note}" for note in (view.record.notes if view.record else ())),
            f"This rests on {span} of glucose and insulin. {result.assumes}",
            result.not_for,
        ],
        diagnostics=[
            _injections(result),
            *([] if is_papers else view.draw(result, _record)),
            *view.draw(result, _dose_curve),
            *_diagnostics(result, view),
        ],
        settings={name: value for name, value in settings.items() if value},
    )


def _fasting_and_dose(result: DoseResult, view: View) -> Figure | list[Figure]:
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
    lows_at = record.clock.wall_min(np.array(list(lows)))
    ends = record.clock.wall_min(np.array([first_min, now_min]))
    glucose = [
        plot.line("Fasting", *plot.broken(*shown(found.mornings), 3.5 * MIN_PER_DAY), width=1)
        | plot.MARKED
        | {"marker": {"size": 6}},
        plot.points("Before dinner", *shown(dinners), plot.PURPLE, symbol="square", size=6),
        plot.points("Other reading", *shown(others), plot.GREY, symbol="diamond-open", size=5),
        plot.points("Low", lows_at, list(lows.values()), plot.RED, symbol="triangle-down", size=11),
        plot.line("Fasting target", ends, [result.target_mmol_l] * 2, plot.GREEN, dash="dash"),
    ]
    injected = Series(record.long_acting_u.t_min, dialled_u(record, record.long_acting_u))
    doses = [plot.stems("Injection", *shown(injected), plot.INK, "square")]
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
    return plot.figure(
        "Fasting glucose and dose",
        f"The dashed line is the fasting target, {view.unit.show(result.target_mmol_l)}.",
        "",
        plot.glucose_panel(view.unit, glucose, height_px=220),
        plot.Panel("Dose, U", doses, 90, plot.FROM_ZERO | {"nticks": 4}),
        x_axis=plot.DATES,
    )


def _dose_curve(result: DoseResult, view: View) -> Figure | list[Figure]:
    if not (curve := result.curve):
        return []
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


def _injections(result: DoseResult) -> Table:
    """Only if one of them is not read as the usual dose."""
    rows = []
    if any(one.kind != "usual" for one in result.recent_injections):
        for one in reversed(result.recent_injections):
            dose = "?" if one.units is None else f"{one.units:g} U"
            rows.append([wall_time(one.time), dose, one.insulin, one.kind])
    return Table("The last injections", ["Time", "Dose", "Insulin", "Read as"], rows)


def _record(result: DoseResult, view: View) -> list[Figure]:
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


def _diagnostics(result: DoseResult, view: View) -> list[Table]:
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


def _parameter_row(parameter: Parameter, value: float, view: View) -> list[str]:
    scale = view.unit.per_mmol_l if parameter.unit.startswith("mmol/L") else 1
    unit = "" if parameter.unit == "1" else parameter.unit.replace("mmol/L", view.unit)
    values = (f"{scale * x:.3g}" for x in (value, parameter.default))
    return [words(parameter.name.removesuffix("_min")), *values, unit]


def _days(result: DoseResult) -> int:
    return result.days_between_injections or 1


def _product(result: DoseResult, one: PlannedInjection) -> str:
    return f"of {result.brand or one.insulin} at {one.time_of_day or 'the usual time'}"


def regimen(result: DoseResult) -> str:
    """What was taken to be the regimen, and from where."""
    if result.usual_injections:
        named = " and ".join(
            f"{i.units:g} U {_product(result, i)}" for i in result.usual_injections
        )
        often = "once a week" if _days(result) > 1 else "each day"
        source = "as prescribed" if result.regimen_from == "prescription" else "from the diary"
        return f"Regimen so far, {source}: {named}, {often}."
    usual_u = round(result.usual_u_per_day or 0, 1)
    if not usual_u:
        return "Regimen so far: no basal insulin."
    source = "the pump's log" if result.regimen_from == "pump" else "the record"
    return f"Regimen so far, from {source}: {usual_u:g} U of basal insulin a day."


def _changes_u(result: DoseResult) -> list[float]:
    """Of each injection. Empty if there were none before."""
    now, before = result.injections or (), result.usual_injections
    if len(now) != len(before):
        return []
    return [new.units - old.units for new, old in zip(now, before, strict=True)]


def verdict(result: DoseResult) -> str:
    if result.method == "paper":
        return "Paper's estimate"
    if is_stale(result):
        return "Not for today"
    if not result.start_u_per_day:
        return "No insulin"
    if not (changes_u := _changes_u(result)):
        return "Start" if result.regimen_from in ("none", "pump") else "Dose"
    rises, falls = max(changes_u) > 0, min(changes_u) < 0
    return "Change" if rises and falls else "Raise" if rises else "Lower" if falls else "Keep"


def next_doses(result: DoseResult) -> list[Fact]:
    if not result.start_u_per_day:
        return []
    if not result.injections:  # saved by version 0.1.0
        dose = f"{result.start_u_per_day:g} U"
        return [Fact("Next dose", dose, f"of {result.long_acting_insulin}")]
    doses, changes_u = [], _changes_u(result)
    label = f"Next dose as of {result.data_end:%Y-%m-%d}" if is_stale(result) else "Next dose"
    for position, one in enumerate(result.injections):
        detail = _product(result, one)
        if len(result.injections) == 1:
            detail += f" on {result.next_injection_at:%a %Y-%m-%d}"
            detail += ", then once a week" * (_days(result) > 1)
        if changes_u and (change_u := changes_u[position]):
            detail += f", {'up' if change_u > 0 else 'down'} from {one.units - change_u:g} U"
        elif changes_u:
            detail += ", as before"
        doses.append(Fact(label, f"{one.units:g} U", detail))
    return doses


def headline(result: DoseResult, unit: GlucoseUnit) -> str:
    if result.method == "paper":
        dose, target = f"{result.estimate_u_per_day:.1f} U", unit.show(result.target_mmol_l or 0)
        return f"The paper's method gives {dose} a day for a fasting glucose of {target}."
    lines = [f"{dose.label}: {dose.value} {dose.detail}." for dose in next_doses(result)]
    return "\n".join(lines) or "No basal insulin is advised now."


def reasons(result: DoseResult) -> list[str]:
    """Why the next dose is what it is."""
    changes_u, tables = _changes_u(result), result.sheet.tables if result.sheet else ()
    said = [
        f"Glucose {titration.READINGS[table.reading]} is above its target."
        for table, change_u in zip(tables, changes_u, strict=False)
        if change_u > 0
    ]
    said += [_RULES.get(name, f"The limit is {words(name)}.") for name in result.limited_by]
    if changes_u and not said and result.status != "fallback":
        lower = min(changes_u) < 0
        said = [
            "The readings show that less will do." if lower else "The readings ask for no change."
        ]
    if result.sheet and result.plan and result.plan[0].route == "pump":
        said.append(f"Before any injection: {result.plan[0].instruction}")
    if result.sheet and result.regimen_from == "pump":
        said.append("Stop the pump's basal at the first injection.")
    return said + [f"There is no estimate. {result.message}"] * (result.status == "fallback")


def since_last_visit(result: DoseResult, unit: GlucoseUnit) -> tuple[str, list[Fact]]:
    """A title, and its figures."""
    end = f"record ends on {result.data_end:%Y-%m-%d}"
    if (since := result.since_last_visit) is None:
        return f"The {end}.", []

    def glucose(label: str, mmol_l: float | None, detail: str) -> Fact:
        return Fact(label, unit.show(mmol_l) if mmol_l else "No reading", detail, bool(mmol_l))

    target = f"the target is {unit.show(result.target_mmol_l or 0)}"
    mornings = counted(since.fasting_readings, "morning")
    severe = f"{since.very_lows} of them severe or under {unit.show(VERY_LOW_MMOL_L)}"
    facts = [
        glucose("Fasting, last week", since.last_week_fasting_mmol_l, target),
        glucose("Fasting, whole period", since.mean_fasting_mmol_l, f"the mean of {mornings}"),
        Fact(
            "Lows", str(since.lows), severe if since.very_lows else f"under {unit.show(LOW_MMOL_L)}"
        ),
    ]
    if since.doses_due:
        facts.append(Fact("Missed doses", str(since.missed_doses), f"of {since.doses_due} due"))
    return f"Since {since.start:%Y-%m-%d} (the {end})", facts


def estimate(result: DoseResult, unit: GlucoseUnit) -> str:
    """A fallback repeats its dose as the estimate, which must not be shown as one."""
    if result.method == "paper":
        return "The method gives no interval, so its uncertainty is not known."
    if result.status == "fallback" or not result.interval_u_per_day:
        return ""
    doses_u_per_day = result.estimate_u_per_day or 0, *result.interval_u_per_day
    middle, low, high = (f"{_days(result) * dose:.0f}" for dose in doses_u_per_day)
    return (
        f"In time, about {middle} U a {'week' if _days(result) > 1 else 'day'} may hold fasting "
        f"glucose at {unit.show(result.target_mmol_l or 0)} (90 % interval {low} to {high} U). "
        "This is an estimate, and not a dose to take."
    )


def tables(result: DoseResult, unit: GlucoseUnit) -> Sequence[Table]:
    if result.sheet is None:
        return [_plan(result, unit)] * bool(result.start_u_per_day)
    found, several = [], len(result.sheet.tables) > 1
    for number, table in enumerate(result.sheet.tables, 1):
        which = f"{table.time_of_day} injection" if table.time_of_day else f"injection {number}"
        reach = f"up to {table.most_u:g} U" if titration.can_rise(table) else "no rise"
        low = f"under {unit.show(LOW_MMOL_L)}" + " before the next injection" * several
        found.append(
            Table(
                f"Until the next visit{f', {which}' * several}: {reach}",
                [titration.heading(table, unit), "Dose"],
                titration.lines(table, unit),
                titration.rules(table, result.sheet.valid_days, unit, low),
                half_width=several,
            )
        )
    return found


def _plan(result: DoseResult, unit: GlucoseUnit) -> Table:
    """Of a result that was saved before there were sheets."""
    if not (steps := result.plan):
        return Table("The plan", [], [])
    hold, cut = unit.show(steps[0].hold_below_mmol_l), unit.show(steps[0].cut_below_mmol_l)
    in_all = " a day in all" * (len(result.injections or ()) > 1)
    rows = [
        [str(s.day), s.instruction, f"{round(_days(result) * s.cut_to_u_per_day, 1):g} U{in_all}"]
        for s in steps
    ]
    caption = f"Step up only while fasting glucose is {hold} or more. " * (len(steps) > 1)
    caption += f"After any reading under {cut}, treat it, cut the dose as shown, and hold. "
    caption += "Run this again with the new readings before each change."
    return Table("The plan", ["From day", "What to do", "After a low"], rows, caption)
