"""What `dosefit replay` shows."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.wording import wall_time, with_and
from dosefit.record import Clock, GlucoseUnit
from dosefit.record.metrics import BRIDGED_GAP_MIN, CgmMetrics
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.replay.result import ReplayPoint, ReplayResult
from dosefit.replay.therapy import TherapyChange
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import day_view
from dosefit.report.drawing.record import reading_notes
from dosefit.report.section import Fact, Figure, Section, Table, View, counted

_MOST_ROWS = 16


def describe(result: ReplayResult, view: View) -> Section:
    unit, before, after = view.unit, result.observed, result.replayed
    facts = outcome_facts(before, after, unit)
    return Section(
        topic="Replay",
        verdict="Caution" if result.alerts else "Replay",
        tone="caution" if result.alerts else "answer",
        headline=headline(result, unit),
        facts=[*facts, *extremes(result, view)],
        rests_on=(
            "This person's responses to insulin and food, learned from "
            f"{counted(result.days_learned_from, 'day')}. What they do not explain stays as it "
            "was. Research software: do not dose from this."
        ),
        notes=result.notes,
        overview={fact.label: f"{fact.value} ({fact.detail})" for fact in facts},
        body=[*view.draw(result, _figure), metrics_of(result, unit), hours_table(result, view)],
        diagnostics=[reading_notes(view)],
        settings={"Change": _change_in_words(result)},
    )


def headline(result: ReplayResult, unit: GlucoseUnit) -> str:
    before, after = result.observed, result.replayed
    return (
        f"From {wall_time(result.start)} to {wall_time(result.end)}, "
        f"with {_change_in_words(result)}: mean "
        f"glucose goes from {unit.number(before.mean_mmol_l)} to {unit.show(after.mean_mmol_l)}"
        f"{' while the change acts' * (result.metrics_until > result.end)}."
    )


def _change_in_words(result: ReplayResult) -> str:
    factors = ("basal", result.basal_factor), ("boluses", result.bolus_factor)
    parts = [
        f"{name} at {factor:.0%}".replace("%", " %") for name, factor in factors if factor != 1
    ]
    for label, entries in (("U", result.bolus_changes), ("g", result.carb_changes)):
        parts += [
            f"{abs(e.amount):g} {label} {'less' if e.amount < 0 else 'more'} at {e.time:%H:%M}"
            for e in entries
        ]
    return with_and(parts) or "no change"


def outcome_facts(before: CgmMetrics, after: CgmMetrics, unit: GlucoseUnit) -> list[Fact]:
    return [
        Fact(label, f"{getattr(after, name):.1f} %", f"was {getattr(before, name):.1f} %")
        for label, name in (
            ("In range, replayed", "in_range_percent"),
            (f"Under {unit.number(LOW_MMOL_L)}, replayed", "low_percent"),
        )
    ]


def extremes(result: ReplayResult, view: View) -> list[Fact]:
    points = _scored(result)
    facts = []
    for label, pick in (("Lowest, replayed", min), ("Highest, replayed", max)):
        point = pick(points, key=lambda p: p.glucose_mmol_l)
        detail = f"at {wall_time(point.time)}, 90 % band {view.between(point.low, point.high)}"
        facts.append(Fact(label, view.unit.show(point.glucose_mmol_l), detail))
    return facts


def metric_rows(columns: Sequence[CgmMetrics], unit: GlucoseUnit) -> list[list[str]]:
    low, very_low, high = map(unit.number, (LOW_MMOL_L, VERY_LOW_MMOL_L, HIGH_MMOL_L))
    shares = {
        f"In range, {low} to {high}": "in_range_percent",
        f"Under {low}": "low_percent",
        f"Under {very_low}": "very_low_percent",
        f"Over {high}": "high_percent",
        "Coefficient of variation": "cv_percent",
    }
    return [
        [f"Mean, {unit}", *(unit.number(m.mean_mmol_l) for m in columns)],
        *([label, *(f"{getattr(m, x):.1f} %" for m in columns)] for label, x in shares.items()),
        ["Glycemia risk index", *(f"{m.gri:.0f}" for m in columns)],
    ]


def metrics_of(result: ReplayResult, unit: GlucoseUnit) -> Table:
    columns = result.observed, result.replayed, result.replayed_low, result.replayed_high
    return Table(
        f"Before and after, up to {wall_time(result.metrics_until)}",
        ["", "Observed", "Replayed", "Band's lower edge", "Band's upper edge"],
        metric_rows(columns, unit),
        f"The change in insulin is {result.insulin_change_u:+z.1f} U in all.",
    )


def hours_table(result: ReplayResult, view: View) -> Table:
    points, rows = _scored(result), []
    hours = np.array([(p.time - result.start).total_seconds() / 3600 for p in points])
    for first in np.unique(hours // (hours[-1] // _MOST_ROWS + 1), return_index=True)[1]:
        point = points[first]
        glucose = map(view.unit.number, (point.observed_mmol_l, point.glucose_mmol_l))
        rows.append([wall_time(point.time), *glucose, view.between(point.low, point.high)])
    return Table(f"Readings, {view.unit}", ["Time", "Observed", "Replayed", "90 % band"], rows)


def wall_min(moment: datetime) -> float:
    """The x of a time on an axis of dates."""
    return Clock().to_minutes(moment)


def _scored(result: ReplayResult) -> list[ReplayPoint]:
    return [point for point in result.trace if point.time <= result.metrics_until]


def _figure(result: ReplayResult, view: View) -> Figure:
    to_min, record = view.clock.to_minutes, view.record
    start_min, _ = period_min = to_min(result.start), to_min(result.end)
    last_min = min(to_min(result.metrics_until), start_min + view.detail_days * MIN_PER_DAY)
    points = [point for point in result.trace if to_min(point.time) <= last_min] or result.trace[:1]
    x = np.array([wall_min(point.time) for point in points])

    def column(name: str) -> tuple[Floats, Floats]:
        return plot.broken(x, np.array([getattr(p, name) for p in points]), BRIDGED_GAP_MIN)

    traces = [
        plot.band("90 % band", *column("low"), column("high")[1], plot.INK),
        plot.line("Replayed", *column("glucose_mmol_l"), plot.INK, dash="dash"),
    ]
    if record is None:
        traces.append(plot.line("Observed", *column("observed_mmol_l"), width=1.5))
    entries = [
        tuple((entry.time, entry.amount) for entry in changes)
        for changes in (result.bolus_changes, result.carb_changes)
    ]
    asked = TherapyChange(
        result.start, result.end, result.basal_factor, result.bolus_factor, *entries
    )
    changed = None
    with suppress(InputError):  # a saved result may be shown beside another record
        changed = record and asked.applied_to(record, period_min)
    cut = last_min < to_min(result.metrics_until)
    caption = f"Only the first {view.detail_days} days are drawn." * cut
    first_min = start_min - MIN_PER_H
    opens_min = first_min, min(last_min, start_min + 1.5 * MIN_PER_DAY)
    return day_view(view, first_min, last_min, "The replay", caption, traces, changed, opens_min)
