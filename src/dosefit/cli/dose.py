"""`dosefit dose`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table

if TYPE_CHECKING:
    from dosefit.dosing import DoseResult
    from dosefit.record import Record

# No fasting target lies near this in either unit, so the number itself tells which is meant.
_MG_DL_FROM = 35


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    method: Annotated[
        Literal["robust", "paper"], typer.Option(help="paper: Engell 2022, for fasting studies.")
    ] = "robust",
    weight: Annotated[float | None, typer.Option(metavar="KG", help="Body weight.")] = None,
    target: Annotated[
        float,
        typer.Option(metavar="G", help="Fasting target: 4.4 to 10 mmol/L, or 80 to 180 mg/dL."),
    ] = 5.8,
    three_quarters: Annotated[
        bool, typer.Option("--three-quarters", help="End the plan at 75 % of the estimate at most.")
    ] = False,
    check_on_pump: Annotated[
        bool, typer.Option("--check-on-pump", help="Try the dose on the pump for a day first.")
    ] = False,
    study: Annotated[
        bool, typer.Option("--study", help="Give a dose for each person in a table of several.")
    ] = False,
) -> None:
    """Estimate the daily basal dose in type 2 diabetes, with its interval and a plan."""
    from dosefit.dosing import estimate_dose
    from dosefit.record.units import MG_DL_PER_MMOL_L

    def answer(record: "Record") -> "DoseResult":
        return estimate_dose(
            record,
            method,
            weight_kg=weight,
            target_mmol_l=target / MG_DL_PER_MMOL_L if target >= _MG_DL_FROM else target,
            three_quarters=three_quarters,
            check_on_pump=check_on_pump,
        )

    remedy = "Choose one with --person ID, or add --study for a dose for each."
    answer_each(paths, shared, answer, _describe, if_several_people=None if study else remedy)


def _describe(result: "DoseResult", record: "Record") -> str:
    show = record.unit.show
    target = f"for a fasting glucose of {show(result.target_mmol_l or 0)}"
    lines = [result.source]
    if result.plan is None or result.interval_u_per_day is None:
        lines.append(f"Paper's estimate: {result.estimate_u_per_day:.1f} U a day {target}.")
    else:
        low, high = result.interval_u_per_day
        interval = f"90 % interval {low:.0f} to {high:.0f}"
        rows = [("Next injection", f"{result.start_u_per_day:g} U")]
        if result.status == "fallback":
            lines.append(f"Fallback: this record does not identify the dose. {result.message}")
            rows.append(("Dose needed", f"unknown ({interval} U a day) {target}"))
        else:
            rows.append(("Maintenance", f"{result.maintenance_u_per_day:g} U a day (cautious)"))
            rows.append(("Estimate", f"{result.estimate_u_per_day:.1f} U ({interval}) {target}"))
        rows.append(("Last 24 hours", f"{result.last_day_basal_u:.1f} U of basal insulin"))
        first = result.plan[0]
        lines += [
            table(rows),
            "Plan",
            table([(f"Day {step.day}", step.instruction) for step in result.plan]),
            f"  Step up only while fasting glucose is {show(first.hold_below_mmol_l)} or more.",
            f"  After any reading under {show(first.cut_below_mmol_l)}, cut by 15 % and hold.",
            "  Run this again with each new morning's readings for the next dose.",
        ]
    lines += [f"Note: {warning}" for warning in result.warnings]
    lines += [f"In reading: {note}" for note in record.notes]
    return "\n".join([*lines, f"Assumes: {result.assumes}", result.not_for])
