"""`dosefit dose`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from dosefit.cli.people import PathsArgument, Shared, option, switch, with_shared_options
from dosefit.cli.terminal import say_error
from dosefit.core.errors import InputError
from dosefit.core.files import REPORT

if TYPE_CHECKING:
    from dosefit.core.results import Refusal, Result
    from dosefit.dosing import DoseResult
    from dosefit.record import Record


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    method: Annotated[
        Literal["robust", "paper"], typer.Option(help="paper: Engell 2022, for fasting studies.")
    ] = "robust",
    prescription: Annotated[
        Path | None, option("FILE.toml", "The prescription. The options below overrule it.")
    ] = None,
    current_dose: Annotated[
        list[str] | None, option("HH:MM=U", "A prescribed injection. Repeat it for each.")
    ] = None,
    dose_since: Annotated[str | None, option("DATE", "When that dose was prescribed.")] = None,
    weight: Annotated[float | None, option("KG", "Body weight.")] = None,
    target: Annotated[
        float | None, option("G", "Fasting target: 4.4 to 10 mmol/L (5.8), or 80 to 180 mg/dL.")
    ] = None,
    most: Annotated[float | None, option("U", "The highest dose, of a whole day.")] = None,
    max_step: Annotated[
        float | None, option("U", "Raise the dose by no more than this at once.")
    ] = None,
    next_visit: Annotated[
        int | None, option("DAYS", "For how long the sheet is to last (28).")
    ] = None,
    notes_read: Annotated[
        bool, switch("--notes-read", "The diary's notes are read, and allow a rise.")
    ] = False,
    new_to_insulin: Annotated[
        bool, switch("--new-to-insulin", "No basal insulin was taken before the record.")
    ] = False,
    inject_at: Annotated[
        list[str] | None, option("HH:MM", "The time of the injection. Repeatable for a start.")
    ] = None,
    three_quarters: Annotated[
        bool, switch("--three-quarters", "End the plan at 75 % of the estimate at most.")
    ] = False,
    check_on_pump: Annotated[
        bool, switch("--check-on-pump", "Try the dose on the pump for a day first.")
    ] = False,
    study: Annotated[
        bool, switch("--study", "Give a dose for each person in a table of several.")
    ] = False,
    sheet: Annotated[
        Path | None, option("FILE.html", "Write the patient's page, one for each person.")
    ] = None,
) -> list["Result"]:
    """Give the next basal dose in type 2 diabetes, and a sheet to follow until the next visit."""
    from dosefit.dosing import estimate_dose
    from dosefit.dosing.prescription import target_in_mmol_l

    def answer(record: "Record") -> "Result":
        one_persons = prescription or current_dose
        if one_persons and (len(paths) > 1 or (study and len(shared.person or ()) != 1)):
            message = "A prescription is one person's. Give one person, or a column for it."
            raise InputError("bad_option", message)
        return estimate_dose(
            record,
            method,
            prescription=prescription,
            current_dose=_doses(current_dose) if current_dose else None,
            dose_since=dose_since,
            weight_kg=weight,
            target_mmol_l=None if target is None else target_in_mmol_l(target),
            most_u=most,
            max_step_u=max_step,
            next_visit_days=next_visit,
            notes_read=notes_read,
            new_to_insulin=new_to_insulin,
            inject_at=inject_at or None,
            three_quarters=three_quarters,
            check_on_pump=check_on_pump,
            today=shared.today,
        )

    remedy = "Choose one with --person ID, or add --study for a dose for each."
    outputs, inputs = [(sheet, REPORT)], [prescription] if prescription else []
    answers = shared.answers("dose", paths, answer, outputs, inputs, None if study else remedy)
    results = shared.show(answers, overview_first=True)
    if sheet:
        from dosefit.report import write_sheet
        from dosefit.report.answers.patient_page import why_none

        write_sheet(sheet, results, show_names=shared.show_names)
        for result in results:
            if why := why_none(cast("DoseResult | Refusal", result)):
                say_error(f"{result.source}: no sheet to follow. The patient's page says: {why}")
    return results


def _doses(written: list[str]) -> dict[str, float]:
    doses_u: dict[str, float] = {}
    for one in written:
        time, _, units = one.partition("=")
        try:
            doses_u[time.strip().zfill(5)] = float(units)
        except ValueError:
            message = f"--current-dose {one}: write it as HH:MM=U, such as 22:00=30."
            raise InputError("bad_option", message) from None
    if len(doses_u) < len(written):
        raise InputError("bad_option", "--current-dose names a time twice. Give each time once.")
    return doses_u
