"""The report of `dosefit settings`: what to change and why, and then the replayed days."""

from typing import TYPE_CHECKING

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.metrics import BRIDGED_GAP_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.report import plot
from dosefit.report import settings_tables as tables
from dosefit.report.day_view import day_view
from dosefit.report.episodes import cause_table, episode_table
from dosefit.report.record import RANGE_MMOL_L, reading_notes, shaded_range
from dosefit.report.replay import outcome_facts, wall_min
from dosefit.report.section import Fact, Figure, Section, View, counted
from dosefit.settings import limits
from dosefit.settings.schedules import NAMES, Setting

if TYPE_CHECKING:
    from dosefit.settings.result import Hourly, SettingsResult


def describe(result: "SettingsResult", view: View) -> Section:
    unit, alerts = view.unit, [alert.message for alert in result.alerts]
    changes = sum(block.advice != "keep" for block in result.blocks)
    facts = [
        Fact("Changes", str(changes), f"of {counted(len(result.blocks), 'time block')}"),
        *outcome_facts(result.observed, result.replayed, unit),
        Fact("Insulin, estimated", f"{result.daily_insulin_u:.0f} U", "a day"),
    ]
    return Section(
        topic="Review of settings",
        alerts=alerts,
        verdict="Change" if changes else "No change",
        tone="caution" if alerts else "answer",
        headline=tables.headline(result),
        reasons=tables.causes(result),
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
            cause_table(result.episode_causes),
            tables.evidence(result, unit),
            _usual_day(result, view),
            *tables.schedules(result, unit),
            tables.outcome(result, unit),
            _days(result, view),
        ],
        diagnostics=[
            episode_table(result.episodes, unit),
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
        ("Observed", "Replayed"), glucose, (plot.BLUE, plot.INK), strict=True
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
            panels.append(plot.Panel(f"{NAMES[setting]},\n{label}", lines, 80))
    caption = f"Medians, with the 10th to 90th percentiles. {shaded_range(view)}"
    return plot.figure("The usual day", caption, "", *panels, x_axis=plot.TIME_OF_DAY)


def _days(result: "SettingsResult", view: View) -> Figure:
    x, observed, replayed = _columns(result).reshape(3, -1)
    end_min = view.clock.to_minutes(result.end) if view.record else wall_min(result.end)
    start_min = end_min - min(np.ptp(x), view.detail_days * MIN_PER_DAY)
    shown = x >= x[-1] - (view.detail_days + 1) * MIN_PER_DAY

    def line(name: str, mmol_l: Floats, colour: str, dash: str) -> plot.Spec:
        return plot.line(
            name, *plot.broken(x[shown], mmol_l[shown], BRIDGED_GAP_MIN), colour, dash=dash
        )

    traces = [] if view.record else [line("Observed", observed, plot.BLUE, "solid")]
    if any(block.advice != "keep" for block in result.blocks):
        traces.append(line("Replayed", replayed, plot.INK, "dash"))
    opens_min = end_min - MIN_PER_DAY, end_min
    return day_view(
        view, start_min, end_min, "The replayed days", glucose=traces, opens_min=opens_min
    )
