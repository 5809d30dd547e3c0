"""`dosefit inspect`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table

if TYPE_CHECKING:
    from dosefit.readers.inspection import Inspection
    from dosefit.record import GlucoseUnit, Record
    from dosefit.record.metrics import CgmMetrics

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
    parts = [summary(result, record)]
    if periods := result.unknown_basal:
        shown = periods if everything else periods[:SHOWN_PERIODS]
        parts.append(_heading("Pump basal is unknown", len(shown), len(periods), "first"))
        parts.append(table([[_local(p.start, record), "to", _local(p.end, record)] for p in shown]))
    if result.metrics:
        parts += ["\nCGM metrics", table(_metrics(result.metrics, record.unit))]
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
    meals = f"; {result.unsized_meals} meals of unknown size" if result.unsized_meals else ""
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


def _metrics(m: "CgmMetrics", unit: "GlucoseUnit") -> list[list[str]]:
    very_low, low, tight, high, very_high = map(unit.number, (3.0, 3.9, 7.78, 10.0, 13.88))
    return [
        ["Sensor worn", f"{m.coverage_percent:.0f} %", "aim: over 70 % of 14 days", ""],
        [f"Over {very_high}", f"{m.very_high_percent:.1f} %", "aim: under 5 %",
         f"{m.very_high_events} events, {m.extended_high_events} over 2 h"],
        [f"Over {high}", f"{m.high_percent:.1f} %", "aim: under 25 %", f"{m.high_events} events"],
        [f"{low} to {high} {unit}", f"{m.in_range_percent:.1f} %", "aim: over 70 %", ""],
        [f"{low} to {tight}", f"{m.tight_range_percent:.1f} %", "", ""],
        [f"Under {low}", f"{m.low_percent:.1f} %", "aim: under 4 %",
         f"{m.low_events} events, {m.extended_low_events} over 2 h"],
        [f"Under {very_low}", f"{m.very_low_percent:.1f} %", "aim: under 1 %",
         f"{m.very_low_events} events"],
        ["CV", f"{m.cv_percent:.1f} %", "aim: under 36 %", ""],
        ["GMI", f"{m.gmi_percent:.1f} %", "", ""],
        ["GRI", f"{m.gri:.0f}", "", ""],
        ["LBGI, HBGI", f"{m.lbgi:.1f}, {m.hbgi:.1f}", "", ""],
    ]  # fmt: skip


def _heading(title: str, shown: int, total: int, which: str) -> str:
    more = f" (the {which} {shown} of {total}; --all lists them all)" if shown < total else ""
    return f"\n{title}{more}"


def _amount(value: float | None, unit: str = "") -> str:
    return "unknown" if value is None else f"{value:.2f}".rstrip("0").rstrip(".") + unit


def _local(iso: str, record: "Record") -> str:
    t_min = record.clock.to_minutes(datetime.fromisoformat(iso))
    return record.clock.to_datetime(t_min).isoformat(" ", "minutes")
