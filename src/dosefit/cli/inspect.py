"""`dosefit inspect`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table

if TYPE_CHECKING:
    from dosefit.readers.inspection import Inspection
    from dosefit.record import Record

SHOWN_DAYS, SHOWN_PERIODS = 14, 5


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    everything: Annotated[
        bool, typer.Option("--all", help="List every day and every period of unknown basal.")
    ] = False,
) -> None:
    """Show what was read and dropped, daily totals and CGM metrics."""
    from dosefit.readers.inspection import inspect_record

    answer_each(paths, shared, inspect_record, lambda r, record: describe(r, record, everything))


def describe(result: "Inspection", record: "Record", everything: bool) -> str:
    from dosefit.report.inspection import metric_rows

    parts = [summary(result, record)]
    if periods := result.unknown_basal:
        shown = periods if everything else periods[:SHOWN_PERIODS]
        parts.append(_heading("Pump basal is unknown", len(shown), len(periods), "first"))
        parts.append(table([[_local(p.start, record), "to", _local(p.end, record)] for p in shown]))
    if result.metrics:
        header = ["", "value", "usual aim", "events"]
        parts += ["\nCGM metrics", table([header, *metric_rows(result.metrics, record.unit)])]
    days = result.days if everything else result.days[-SHOWN_DAYS:]
    rows = [["day", "readings", "mean", "bolus U", "basal U", "long-acting U", "carbs g"]]
    for day in days:
        mean = day.mean_glucose_mmol_l
        rows.append(
            [str(day.day), str(day.readings), "-" if mean is None else record.unit.number(mean)]
            + [_amount(x) for x in (day.bolus_u, day.basal_u, day.long_acting_u, day.carbs_g)]
        )
    parts += [_heading("Daily totals", len(days), len(result.days), "last"), table(rows)]
    return "\n".join(parts)


def summary(result: "Inspection", record: "Record") -> str:
    """The totals, and the notes on what was dropped or repaired."""
    sensor = f"{result.readings} readings"
    if result.start and result.end and result.mean_glucose_mmol_l:
        sensor += f" from {_local(result.start, record)} to {_local(result.end, record)}"
        sensor += f", mean {record.unit.show(result.mean_glucose_mmol_l)}"
    if result.low_markers or result.high_markers:
        sensor += f"; also {result.low_markers} Low and {result.high_markers} High"
    basal = f"{_amount(result.basal_u)} U" if record.has_pump else "no pump"
    if result.basal_u is None:
        basal = f"unknown in part or whole; {_amount(result.known_basal_u)} U is known"
    long_acting = f" ({result.long_acting_insulin})" if result.long_acting_insulin else ""
    meals = f"; meals of unknown size: {result.unsized_meals}" if result.unsized_meals else ""
    rows = [
        ["Sensor", sensor],
        ["Meter", f"{result.meter_readings} readings"],
        ["Boluses", f"{_amount(result.bolus_u, ' U')} ({result.insulin})"],
        ["Pump basal", basal],
        ["Long-acting", f"{_amount(result.long_acting_u, ' U')}{long_acting}"],
        ["Carbs", f"{_amount(result.carbs_g, ' g')}{meals}"],
    ]
    lines = [f"{result.source} ({result.format})", table(rows)]
    if result.notes:
        lines += ["\nDropped, repaired or assumed", *(f"  {note}" for note in result.notes)]
    return "\n".join(lines)


def _heading(title: str, shown: int, total: int, which: str) -> str:
    more = f" (the {which} {shown} of {total}; --all lists them all)" if shown < total else ""
    return f"\n{title}{more}"


def _amount(value: float | None, unit: str = "") -> str:
    return "unknown" if value is None else f"{value:.2f}".rstrip("0").rstrip(".") + unit


def _local(iso: str, record: "Record") -> str:
    t_min = record.clock.to_minutes(datetime.fromisoformat(iso))
    return record.clock.to_datetime(t_min).isoformat(" ", "minutes")
