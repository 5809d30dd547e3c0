"""What `dosefit inspect` and `dosefit convert` show."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from dosefit.readers.inspection import FingerStick, Inspection
from dosefit.record import GlucoseUnit
from dosefit.record.metrics import CgmMetrics
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY
from dosefit.report.answers.comparison import comparison_table, days_compared, findings
from dosefit.report.drawing.record import glucose_profile, record_figures
from dosefit.report.section import (
    Figure,
    GlucoseProfile,
    Section,
    Table,
    View,
    counted,
    duration,
    local_time,
)


def describe(result: Inspection, view: View) -> Section:
    unit, metrics = view.unit, result.metrics
    overview = {"Days": str(len(result.days))}
    if metrics:
        headline = (
            f"Glucose was in range {metrics.in_range_percent:.0f} % of the time, "
            f"low {metrics.low_percent:.1f} % and high {metrics.high_percent:.0f} %."
        )
        overview |= {
            "In range": f"{metrics.in_range_percent:.0f} %",
            "Low": f"{metrics.low_percent:.1f} %",
            "Mean": unit.show(metrics.mean_mmol_l),
            "Variability": f"{metrics.cv_percent:.0f} %",
        }
    else:
        headline = f"The record has {counted(result.meter_readings, 'finger-stick')} and no sensor."
        if result.finger_sticks:
            low = sum(stick.is_low for stick in result.finger_sticks)
            headline += f" {low or 'None'} {'were' if low > 1 else 'was'} low."
            overview |= {"Finger-sticks": str(result.meter_readings), "Low finger-sticks": str(low)}
        if result.mean_meter_mmol_l:
            overview["Mean"] = unit.show(result.mean_meter_mmol_l)
    reasons, body = list[str](), list[Figure | Table]()
    if comparison := result.comparison:
        headline, *reasons = findings(comparison, unit)
        body = [comparison_table(comparison, unit), *view.draw(comparison, days_compared)]
        overview["Change"] = "beyond chance" if comparison.glucose_differs else "may be chance"
    periods = [
        [local_time(period.start), local_time(period.end), duration(period.minutes)]
        for period in result.unknown_basal
    ]
    body += [
        Table(f"What was read ({result.format})", [], totals(result, view)),
        Table("Dropped, repaired or assumed", [], [[note] for note in result.notes]),
        _last_rows("Periods of unknown basal", ["From", "To", "Length"], periods, view),
        *record_figures(view, with_profile=bool(comparison)),
    ]
    details, is_aside = tables(result, view), comparison or result.kind == "convert"
    # One profile of two periods would stand before the answer, and describe neither.
    has_profile = view.detail_days and not comparison
    return Section(
        topic="Glucose and insulin record",
        profile=_profile(result, metrics, view) if metrics and has_profile else None,
        verdict="Compared" if comparison else "Read",
        reasons=reasons,
        headline=headline,
        overview=overview,
        body=body if is_aside else [*body, *details],
        diagnostics=details if is_aside else [],
    )


def _profile(result: Inspection, metrics: CgmMetrics, view: View) -> GlucoseProfile:
    days = [day.day for day in result.days if day.readings] or [day.day for day in result.days]
    if view.record and view.record.excluded:
        kept = view.record.to_learn_from()
        view, wall_min = replace(view, record=kept), kept.clock.wall_min(kept.sensor_mmol_l().t_min)
        days = np.unique(wall_min // MIN_PER_DAY).astype("datetime64[D]").tolist()
    without = ", ".join(result.excluded_days).replace("..", " to ")
    period = f"{days[0]} to {days[-1]}" + f", without {without}" * bool(without)
    return glucose_profile(metrics, len(days), period, view)


def totals(result: Inspection, view: View) -> list[tuple[str, str]]:
    unit, sticks = view.unit, result.finger_sticks
    sensor, meter = counted(result.readings, "reading"), counted(result.meter_readings, "reading")
    if result.start and result.end and result.mean_glucose_mmol_l:
        sensor += f" from {view.local_time(result.start)} to {view.local_time(result.end)}"
        sensor += f", mean {unit.show(result.mean_glucose_mmol_l)}"
    if result.low_markers or result.high_markers:
        sensor += f"; also {result.low_markers} Low and {result.high_markers} High"
    if sticks:
        meter += f" from {local_time(sticks[0].time)} to {local_time(sticks[-1].time)}"
        if result.mean_meter_mmol_l:
            meter += f", mean {unit.show(result.mean_meter_mmol_l)}"
        meter += f"; {sum(stick.is_low for stick in sticks)} under {unit.number(LOW_MMOL_L)}"
    basal = _amount(result.basal_u, " U")
    if result.basal_u is None:
        basal = f"unknown in part or whole; {_amount(result.known_basal_u)} U is known"
    elif view.record and not view.record.has_pump:
        basal = "no pump"
    long_acting = f" ({result.long_acting_insulin})" if result.long_acting_insulin else ""
    meals = f"; meals of unknown size: {result.unsized_meals}" if result.unsized_meals else ""
    return [
        ("Sensor", sensor),
        ("Meter", meter),
        ("Boluses", f"{_amount(result.bolus_u, ' U')} ({result.insulin})"),
        ("Pump basal", basal),
        ("Long-acting", f"{_amount(result.long_acting_u, ' U')}{long_acting}"),
        ("Carbs", f"{_amount(result.carbs_g, ' g')}{meals}"),
    ]


def tables(result: Inspection, view: View) -> list[Table]:
    unit = view.unit
    lows = [[local_time(s.time), _stick(s, unit)] for s in result.finger_sticks if s.is_low]
    sticks = [
        [day, ", ".join(f"{stick.time[11:16]} {_stick(stick, unit)}" for stick in of_day)]
        for day, of_day in groupby(result.finger_sticks, lambda stick: stick.time[:10])
    ]
    sensor = slice(None if result.metrics else 0)  # a diary has no use for the sensor's columns
    days = [
        [
            str(day.day),
            *[str(day.readings), _glucose(day.mean_glucose_mmol_l, unit)][sensor],
            *map(_amount, (day.bolus_u, day.basal_u, day.long_acting_u, day.carbs_g)),
        ]
        for day in result.days
    ]
    amounts = "Bolus, U", "Basal, U", "Long-acting, U", "Carbs, g"
    header = ["Day", *["Readings", f"Mean, {unit}"][sensor], *amounts]
    remarks = [
        [local_time(remark.time), remark.text + " (read as a low)" * remark.reports_low]
        for remark in result.remarks
    ]
    return [
        _last_rows(f"Finger-sticks under {unit.show(LOW_MMOL_L)}", [], lows, view),
        _last_rows("Remarks in the file", [], remarks, view),
        Table("CGM metrics", ["", "Value", "Goal", "Events"], _metric_rows(result, unit)),
        _last_rows(f"Finger-sticks by day, {unit}", [], sticks, view),
        _last_rows("Daily totals", header, days, view),
    ]


def _metric_rows(result: Inspection, unit: GlucoseUnit) -> list[list[str]]:
    if not (m := result.metrics):
        return []
    very_low, low, tight, high, very_high = map(unit.number, (3.0, 3.9, 7.78, 10.0, 13.88))
    return [
        ["Sensor active", f"{m.coverage_percent:.0f} %", "over 70 % of 14 days", ""],
        [f"Over {very_high}", f"{m.very_high_percent:.1f} %", "under 5 %",
         f"{m.very_high_events} ({m.extended_high_events} extended)"],
        [f"Over {high}", f"{m.high_percent:.1f} %", "under 25 %", f"{m.high_events}"],
        [f"{low} to {high} {unit}", f"{m.in_range_percent:.1f} %", "over 70 %", ""],
        [f"{low} to {tight}", f"{m.tight_range_percent:.1f} %", "", ""],
        [f"Under {low}", f"{m.low_percent:.1f} %", "under 4 %",
         f"{m.low_events} ({m.extended_low_events} extended)"],
        [f"Under {very_low}", f"{m.very_low_percent:.1f} %", "under 1 %", f"{m.very_low_events}"],
        ["CV", f"{m.cv_percent:.1f} %", "36 % or less", ""],
        ["GMI", f"{m.gmi_percent:.1f} %", "", ""],
        ["GRI", f"{m.gri:.0f}", "", ""],
        ["LBGI, HBGI", f"{m.lbgi:.1f}, {m.hbgi:.1f}", "", ""],
    ]  # fmt: skip


def _last_rows(title: str, header: Sequence[str], rows: list[list[str]], view: View) -> Table:
    is_cut = len(rows) > view.most_rows
    more = f": the last {view.most_rows} of {len(rows):,}" * is_cut
    return Table(title + more, header, rows[-view.most_rows :], is_cut=is_cut)


def _stick(stick: FingerStick, unit: GlucoseUnit) -> str:
    number = unit.number(stick.mmol_l)
    if stick.other_unit:
        return f"{number} (typed in the other unit)"
    return (stick.shown_as or number) + " (after a meal)" * (stick.mark == "after a meal")


def _glucose(mmol_l: float | None, unit: GlucoseUnit) -> str:
    return "-" if mmol_l is None else unit.number(mmol_l)


def _amount(value: float | None, unit: str = "") -> str:
    return "unknown" if value is None else f"{value:.2f}".rstrip("0").rstrip(".") + unit
