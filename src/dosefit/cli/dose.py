"""`dosefit dose`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import facts_text, paragraphs, table_text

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
    new_to_insulin: Annotated[
        bool, typer.Option("--new-to-insulin", help="No basal insulin was taken before the record.")
    ] = False,
    max_step: Annotated[
        float | None, typer.Option(metavar="U", help="Raise the dose by no more than this at once.")
    ] = None,
    inject_at: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="The time of the injection.")
    ] = None,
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
    """Give the next basal dose in type 2 diabetes, with the likely final dose and a plan."""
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
            new_to_insulin=new_to_insulin,
            max_step_u=max_step,
            inject_at=inject_at,
        )

    remedy = "Choose one with --person ID, or add --study for a dose for each."
    answer_each(paths, shared, answer, _describe, if_several_people=None if study else remedy)


def _describe(result: "DoseResult", record: "Record") -> str:
    from dosefit.report import dose_text

    unit = record.unit
    notes = [f"Note: {note}" for note in dose_text.notes(result)]
    notes += [f"In reading: {note}" for note in record.notes]
    return paragraphs(
        "\n".join(f"ALERT: {message}" for message in dose_text.alerts(result)),
        "\n".join([result.source, dose_text.headline(result, unit), *dose_text.reasons(result)]),
        facts_text(dose_text.facts(result, unit)),
        table_text(dose_text.plan(result, unit)),
        "\n".join([*notes, f"Assumes: {result.assumes}", result.not_for]),
    )
