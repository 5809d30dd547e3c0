"""What `dosefit design` shows."""

import numpy as np

from dosefit.record import GlucoseUnit
from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L, MIN_PER_H
from dosefit.report.answers.trial import SIMULATED, scenario_settings
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import shaded_range
from dosefit.report.drawing.plot import Panel
from dosefit.report.section import (
    Fact,
    Figure,
    Section,
    Table,
    View,
    counted,
    hours_of_day,
    percent,
)
from dosefit.trial.design import Candidate, DesignResult


def describe(result: DesignResult, view: View) -> Section:
    best, original, unit = result.best, result.original, view.unit
    hours, accuracy = best.protocol.pump.hours, best.accuracy
    facts = [Fact("Duration", f"{hours} h", f"as given: {original.protocol.pump.hours} h")]
    labels = {"uncertainty": "Dose error", "overdosed": "Overdosed", "in_range": "In range"}
    for name, label in labels.items():
        now, given = (percent(getattr(one.accuracy, name), 1) for one in (best, original))
        facts.append(Fact(label, now, f"as given: {given}"))
    return Section(
        topic="Protocol design",
        verdict="Simulated" if best.within_limits else "Over a limit",
        tone="answer" if best.within_limits else "caution",
        headline=(
            f"The best protocol found takes {hours} hours on the pump, and leaves a typical error "
            f"of {percent(accuracy.uncertainty)} in the dose."
        ),
        facts=facts,
        rests_on=(
            f"{counted(len(result.tried), 'protocol')} tried on the {result.scenario.cohort.body} "
            f"simulator. These figures come from {accuracy.people} further people, who had no part "
            f"in the choice. {SIMULATED}"
        ),
        body=[
            protocol_table(result, unit),
            *view.draw(result, _study),
            comparison_table(result, unit),
        ],
        diagnostics=view.draw(result, _search),
        settings=scenario_settings(result.scenario),
    )


def protocol_table(result: DesignResult, unit: GlucoseUnit) -> Table:
    pump, meals = result.best.protocol.pump, result.best.protocol.meals
    eaten = zip(meals.at_hours, meals.carbs_g, strict=False)
    food = ", ".join(f"{g:g} g at {hours_of_day(hour)}" for hour, g in eaten) or "none"
    hours = hours_of_day(*pump.adapt_hours)
    rows = [
        ["Pump", f"{pump.hours} h from {hours_of_day(pump.start_hour)}"],
        ["Rate", f"starts at {pump.start_u_per_h:g} U/h, and is at most {pump.most_u_per_h:g} U/h"],
        ["Adapts", f"from {hours}, with gain {pump.gain:g}"],
        ["Aims at", unit.show(pump.reference_mmol_l)],
        ["Pauses", f"under {unit.show(pump.pause_below_mmol_l)}"],
        ["Meals", "as usual" if result.scenario.cohort.records else food],
    ]
    return Table("The protocol", [], rows)


def comparison_table(result: DesignResult, unit: GlucoseUnit) -> Table:
    header = ["Protocol", "Dose error", "Overdosed", "In range", "Low on the pump", "U/kg a day"]
    rows = [_row("designed", candidate, unit) for candidate in result.by_hours]
    return Table(
        f"Beside the protocol as given, on {result.best.accuracy.people} further people",
        [*header, f"Fall, {unit} an hour"],
        [*rows, _row("as given", result.original, unit)],
        f"Overdosed: the dose would settle under {unit.show(LOW_MMOL_L)}. The last two columns are "
        "the 95th percentile over people.",
    )


def _row(name: str, candidate: Candidate, unit: GlucoseUnit) -> list[str]:
    accuracy, burden = candidate.accuracy, candidate.burden
    shares = accuracy.uncertainty, accuracy.overdosed, accuracy.in_range, burden.below_3_9
    remark = "" if candidate.within_limits else " (over a limit)"
    return [
        f"{name}, {candidate.protocol.pump.hours} h{remark}",
        *(percent(share, 1) for share in shares),
        f"{burden.u_per_kg_a_day:.2f}",
        unit.number(burden.fall_mmol_l_per_h),
    ]


def _study(result: DesignResult, view: View) -> Figure:
    hours = np.array(result.minutes) / MIN_PER_H
    glucose, rates = (
        [plot.band("5 to 95 %", hours, low, high), plot.line("Median", hours, middle)]
        for low, middle, high in (result.glucose_mmol_l, result.pump_u_per_h)
    )
    return plot.figure(
        "What people go through",
        shaded_range(view, FASTING_RANGE_MMOL_L),
        f"Hours from the start at {hours_of_day(result.best.protocol.pump.start_hour)}",
        plot.glucose_panel(view.unit, glucose, FASTING_RANGE_MMOL_L, height_px=220),
        Panel("Pump, U/h", rates, 110, plot.FROM_ZERO),
    )


def _search(result: DesignResult, view: View) -> Figure:
    def marks(
        name: str, candidates: tuple[Candidate, ...], colour: str, symbol: str, size: int
    ) -> plot.Spec:
        insulin = [candidate.burden.u_per_kg_a_day for candidate in candidates]
        errors = [100 * candidate.accuracy.uncertainty for candidate in candidates]
        return plot.points(name, insulin, errors, colour, symbol=symbol, size=size)

    traces = [
        marks("Tried", result.tried, plot.GREY, "circle-open", 7),
        marks("As given", (result.original,), plot.RED, "square", 11),
        marks("Chosen", (result.best,), plot.BLUE, "star", 15),
    ]
    return plot.figure(
        "The search",
        "Those tried were judged on few people, so the best of them look better than they are.",
        "Most insulin in a day, U/kg",
        Panel("Dose error, %", traces, 220, plot.FROM_ZERO),
    )
