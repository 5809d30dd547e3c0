"""The report of `dosefit inspect` and `dosefit convert`."""

from typing import TYPE_CHECKING

from dosefit.record import GlucoseUnit
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L
from dosefit.report.record import record_figures
from dosefit.report.section import Fact, Section, Table, View, counted, duration, local_time

if TYPE_CHECKING:
    from dosefit.readers.inspection import Day, Inspection
    from dosefit.record.metrics import CgmMetrics

_MOST_ROWS = 31
_ENOUGH_DAYS, _ENOUGH_COVERAGE_PERCENT = 14, 70


def describe(result: "Inspection", view: View) -> Section:
    unit, metrics, periods = view.unit, result.metrics, result.unknown_basal
    days = sum(day.readings > 0 for day in result.days)
    headline = f"The record has {counted(result.meter_readings, 'finger-stick')} and no sensor."
    facts, warnings = [], []
    if metrics:
        low, high = unit.show(LOW_MMOL_L), unit.show(HIGH_MMOL_L)
        headline = (
            f"Glucose was in range {metrics.in_range_percent:.0f} % of the time, "
            f"low {metrics.low_percent:.1f} % and high {metrics.high_percent:.0f} %."
        )
        facts = [
            Fact(
                "In range",
                f"{metrics.in_range_percent:.0f} %",
                f"{unit.number(LOW_MMOL_L)} to {high}",
            ),
            Fact("Low", f"{metrics.low_percent:.1f} %", f"under {low}"),
            Fact("Mean", unit.show(metrics.mean_mmol_l), f"GMI {metrics.gmi_percent:.1f} %"),
            Fact("Variability", f"{metrics.cv_percent:.0f} %", "coefficient of variation"),
        ]
        if days < _ENOUGH_DAYS or metrics.coverage_percent < _ENOUGH_COVERAGE_PERCENT:
            warnings.append("These figures may not be typical: that takes 70 % of 14 days.")
    if periods:
        unknown = duration(sum(period.minutes for period in periods))
        warnings.append(f"Pump basal is unknown for {unknown}, which is not counted as zero.")
    return Section(
        topic="Glucose and insulin record",
        verdict="Read",
        headline=headline,
        facts=facts,
        rests_on=_basis(result),
        warnings=warnings,
        overview={"Days": str(len(result.days)), **{fact.label: fact.value for fact in facts}},
        body=[
            *record_figures(view),
            Table(
                "Consensus CGM metrics",
                ["", "Value", "Usual aim", "Events"],
                metric_rows(metrics, unit) if metrics else [],
            ),
            Table(
                _some("Daily totals", "last", len(result.days)),
                [
                    "Day",
                    "Readings",
                    f"Mean, {unit}",
                    "Bolus, U",
                    "Basal, U",
                    "Long-acting, U",
                    "Carbs, g",
                ],
                [_day_row(day, unit) for day in result.days[-_MOST_ROWS:]],
            ),
        ],
        diagnostics=[
            Table("Dropped, repaired or assumed", [], [[note] for note in result.notes]),
            Table(
                _some("Periods of unknown basal", "first", len(periods)),
                ["From", "To", "Length"],
                [
                    [local_time(p.start), local_time(p.end), duration(p.minutes)]
                    for p in periods[:_MOST_ROWS]
                ],
            ),
        ],
    )


def _basis(result: "Inspection") -> str:
    readings = counted(result.readings + result.low_markers + result.high_markers, "sensor reading")
    if result.start and result.end:
        readings += f" from {local_time(result.start)} to {local_time(result.end)}"
    totals = {
        "U of pump basal": result.known_basal_u,
        "U of boluses": result.bolus_u,
        "U of long-acting insulin": result.long_acting_u,
        "g of carbs": result.carbs_g or 0,
    }
    logged = [
        f"{'an unknown number of' if total is None else f'{total:,.1f}'} {what}"
        for what, total in totals.items()
        if total != 0
    ]
    logged += [f"{counted(result.unsized_meals, 'meal')} of unknown size"] * bool(
        result.unsized_meals
    )
    return (
        f"{readings}, and {counted(result.meter_readings, 'finger-stick')}. "
        f"Logged in all: {', '.join(logged) or 'no insulin and no food'}."
    )


def metric_rows(m: "CgmMetrics", unit: GlucoseUnit) -> list[list[str]]:
    very_low, low, tight, high, very_high = map(unit.number, (3.0, 3.9, 7.78, 10.0, 13.88))
    return [
        ["Sensor worn", f"{m.coverage_percent:.0f} %", "over 70 % of 14 days", ""],
        [f"Over {very_high}", f"{m.very_high_percent:.1f} %", "under 5 %",
         f"{m.very_high_events} ({m.extended_high_events} over 2 h)"],
        [f"Over {high}", f"{m.high_percent:.1f} %", "under 25 %", f"{m.high_events}"],
        [f"{low} to {high} {unit}", f"{m.in_range_percent:.1f} %", "over 70 %", ""],
        [f"{low} to {tight}", f"{m.tight_range_percent:.1f} %", "", ""],
        [f"Under {low}", f"{m.low_percent:.1f} %", "under 4 %",
         f"{m.low_events} ({m.extended_low_events} over 2 h)"],
        [f"Under {very_low}", f"{m.very_low_percent:.1f} %", "under 1 %", f"{m.very_low_events}"],
        ["CV", f"{m.cv_percent:.1f} %", "under 36 %", ""],
        ["GMI", f"{m.gmi_percent:.1f} %", "", ""],
        ["GRI", f"{m.gri:.0f}", "", ""],
        ["LBGI, HBGI", f"{m.lbgi:.1f}, {m.hbgi:.1f}", "", ""],
    ]  # fmt: skip


def _day_row(day: "Day", unit: GlucoseUnit) -> list[str]:
    mean = "" if day.mean_glucose_mmol_l is None else unit.number(day.mean_glucose_mmol_l)
    doses_u = day.bolus_u, day.basal_u, day.long_acting_u
    doses = ["unknown" if dose_u is None else f"{dose_u:.1f}" for dose_u in doses_u]
    return [str(day.day), str(day.readings), mean, *doses, f"{day.carbs_g:.0f}"]


def _some(title: str, which: str, rows: int) -> str:
    return f"{title}: the {which} {_MOST_ROWS} of {rows:,}" if rows > _MOST_ROWS else title
