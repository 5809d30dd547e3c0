"""The report of `dosefit settings`: what to change and why, and then the replayed days."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.arrays import Floats
from dosefit.record.metrics import BRIDGED_GAP_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.report import plot
from dosefit.report import settings_tables as tables
from dosefit.report.record import RANGE_MMOL_L, reading_notes, shaded_range
from dosefit.report.replay import outcome_facts, wall_min
from dosefit.report.section import Fact, Figure, Section, Table, View, counted
from dosefit.settings import limits
from dosefit.settings.schedules import Setting

if TYPE_CHECKING:
    from dosefit.settings.result import Hourly, SettingsResult

_DAYS_IN_A_FIGURE = 7


def describe(result: "SettingsResult", view: View) -> Section:
    unit, alerts = view.unit, tables.alerts(result, view.unit)
    changes = sum(block.advice != "keep" for block in result.blocks)
    facts = [
        Fact("Changes", str(changes), f"of {counted(len(result.blocks), 'time block')}"),
        *outcome_facts(result.observed, result.replayed, unit),
        Fact("Insulin", f"{result.daily_insulin_u:.0f} U", "a day"),
    ]
    return Section(
        topic="Review of settings",
        alerts=alerts,
        verdict="Change" if changes else "Keep",
        tone="caution" if alerts else "answer",
        headline=tables.headline(result),
        facts=facts,
        rests_on=(
            f"The days from {result.start:%Y-%m-%d} to {result.end:%Y-%m-%d}, replayed with this "
            "person's own responses to insulin and food. Agree any change with the clinic, and "
            "review it after two weeks."
        ),
        warnings=result.notes,
        overview={fact.label: fact.value for fact in facts},
        body=[
            tables.changes(result, unit),
            tables.evidence(result, unit),
            _usual_day(result, view),
            *tables.schedules(result, unit),
            tables.outcome(result, unit),
            *_weeks(result, view),
        ],
        diagnostics=[
            Table("Left out or assumed", [], [[note] for note in result.data_notes]),
            reading_notes(view),
        ],
    )


def _columns(result: "SettingsResult") -> Floats:
    """Time, observed and replayed glucose, each as (days, readings)."""
    days = result.replayed_days
    minutes = np.linspace(0, MIN_PER_DAY, len(days[0].observed_mmol_l), endpoint=False)
    rows = [(wall_min(d.start) + minutes, d.observed_mmol_l, d.glucose_mmol_l) for d in days]
    return np.array(rows, dtype=np.float64).transpose(1, 0, 2)


def _usual_day(result: "SettingsResult", view: View) -> Figure:
    x, *glucose = _columns(result).reshape(3, -1)
    hour, known = x % MIN_PER_DAY // MIN_PER_H, ~np.isnan(glucose[0])
    hours = np.unique(hour[known])
    traces = []
    for name, values, colour in zip(
        ("Observed", "Replayed"), glucose, (plot.INK, plot.BLUE), strict=True
    ):
        by_hour = [np.percentile(values[known & (hour == h)], [10, 50, 90]) for h in hours]
        low, median, high = np.transpose(by_hour)
        traces += [
            plot.band("", hours + 0.5, low, high, colour, opacity=0.12),
            plot.line(
                name, hours + 0.5, median, colour, dash="dot" if colour == plot.INK else "solid"
            ),
        ]
    edges = np.arange(25)

    def steps(name: str, values: "Hourly", scale: float, colour: str, dash: str) -> plot.Spec:
        y = scale * np.append(values, values[-1])
        return plot.line(name, edges, y, colour, shape="hv", dash=dash)

    goal = plot.line("", [0, 24], [limits.MOST_LOW_PERCENT] * 2, plot.GREY, width=1)
    lows = steps("Observed lows", result.low_percent_by_hour, 1, plot.RED, "solid")
    panels = [
        plot.glucose_panel(view.unit, traces, RANGE_MMOL_L, height_px=220),
        plot.Panel("Low, %", [lows, goal], 60, plot.FROM_ZERO),
    ]
    for setting in (Setting.BASAL, Setting.CARB_RATIO):
        if (now := result.current.of(setting)) and (new := result.suggested.of(setting)):
            scale, label = tables.in_unit(setting, result, view.unit)
            lines = [
                steps("Current", now, scale, plot.GREY, "dash"),
                steps("Suggested", new, scale, plot.GREEN, "solid"),
            ]
            panels.append(plot.Panel(f"{tables.NAMES[setting]},\n{label}", lines, 80))
    caption = f"Medians, with the 10th to 90th percentiles. {shaded_range(view)}"
    return plot.figure("The usual day", caption, "", *panels, x_axis=plot.TIME_OF_DAY)


def _weeks(result: "SettingsResult", view: View) -> list[Figure]:
    """The latest first."""
    columns, figures = _columns(result), []
    shown_days = min(columns.shape[1], view.detail_days)
    for last in range(columns.shape[1], columns.shape[1] - shown_days, -_DAYS_IN_A_FIGURE):
        first = max(0, last - _DAYS_IN_A_FIGURE)
        x, observed, replayed = columns[:, first:last].reshape(3, -1)
        traces = [
            plot.line("Observed", *plot.broken(x, observed, BRIDGED_GAP_MIN), plot.INK, width=1),
            plot.line("Replayed", *plot.broken(x, replayed, BRIDGED_GAP_MIN), width=1.5),
        ]
        title = f"Replayed days from {result.replayed_days[first].start:%Y-%m-%d}"
        panel = plot.glucose_panel(view.unit, traces, RANGE_MMOL_L, height_px=170)
        figures.append(plot.figure(title, "", "", panel, x_axis=plot.DATES))
    return figures
