"""What `dosefit settings` shows: what to change and why, and then the replayed days."""

from itertools import groupby

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.episodes import CauseSummary
from dosefit.record import GlucoseUnit
from dosefit.record.metrics import BRIDGED_GAP_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.report.answers.episodes import cause_name, cause_table, episode_table, lead
from dosefit.report.answers.replay import metric_rows, outcome_facts, wall_min
from dosefit.report.drawing import plot
from dosefit.report.drawing.day_view import RANGE_MMOL_L, day_view, shaded_range
from dosefit.report.drawing.record import reading_notes
from dosefit.report.section import Fact, Figure, Section, Table, View, counted, words
from dosefit.settings import limits, policy
from dosefit.settings.alerts import lows_come_first
from dosefit.settings.readings import FASTING_AFTER_H
from dosefit.settings.result import BlockReview, Hourly, SettingsResult
from dosefit.settings.schedules import NAMES, Block, Setting

_ORIGINS = {"option": "as typed", "export": "from the export", "habit": "from habits"}
CORRECTION_MEANS = (
    "The correction factor sizes a dose for a high and also counts the fall that a high makes "
    "unaided, so it is often two or three times the insulin sensitivity of `dosefit response`, "
    "which is one unit's own effect and is not meant for dosing."
)
_FEWEST_REPEATS = 3
_RULES = {rule.name: rule.says for rule in policy.RULES}


def describe(result: SettingsResult, view: View) -> Section:
    unit = view.unit
    changes = sum(block.advice != "keep" for block in result.blocks)
    facts = [
        Fact("Changes", str(changes), f"of {counted(len(result.blocks), 'time block')}"),
        *outcome_facts(result.observed, result.replayed, unit),
        Fact("Insulin, estimated", f"{result.daily_insulin_u:.0f} U", "a day"),
    ]
    return Section(
        topic="Review of settings",
        verdict="Change" if changes else "No change",
        tone="caution" if result.alerts else "answer",
        headline=headline(result),
        reasons=causes(result),
        facts=facts,
        rests_on=(
            f"The days from {result.start:%Y-%m-%d} to {result.end:%Y-%m-%d}, replayed with this "
            "person's own responses to insulin and food. Research software: agree any change with "
            "the clinic, and review it after two weeks."
        ),
        notes=result.notes,
        body=[
            *schedules(result, unit),
            *view.draw(result, _usual_day),
            outcome(result, unit),
            *view.draw(result, _days),
        ],
        diagnostics=[
            cause_table(result.episode_causes),
            evidence(result, unit),
            episode_table(result.episodes, unit),
            reading_notes(view),
        ],
    )


def _columns(result: SettingsResult) -> Floats:
    """Time, observed and replayed glucose, each as (days, readings)."""
    days = result.replayed_days
    minutes = np.linspace(0, MIN_PER_DAY, len(days[0].observed_mmol_l), endpoint=False)
    rows = [(wall_min(d.start) + minutes, d.observed_mmol_l, d.glucose_mmol_l) for d in days]
    return np.array(rows, dtype=np.float64).transpose(1, 0, 2)


def _usual_day(result: SettingsResult, view: View) -> Figure:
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

    def steps(name: str, values: Hourly, scale: float, colour: str, dash: str) -> plot.Spec:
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
            scale, label = in_unit(setting, result, view.unit)
            lines = [
                steps("Current", now, scale, plot.GREY, "dash"),
                steps("Suggested", new, scale, plot.GREEN, "solid"),
            ]
            panels.append(plot.Panel(f"{NAMES[setting]},\n{label}", lines, 80))
    caption = f"Medians, with the 10th to 90th percentiles. {shaded_range(view)}"
    return plot.figure("The usual day", caption, "", *panels, x_axis=plot.TIME_OF_DAY_AXIS)


def _days(result: SettingsResult, view: View) -> Figure:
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


def in_unit(setting: Setting, result: SettingsResult, unit: GlucoseUnit) -> tuple[float, str]:
    """The factor from a result's values to those shown, and their unit."""
    days = result.days_between_injections
    return {
        Setting.BASAL: (1.0, "U/h"),
        Setting.LONG_ACTING: (days, "U a day" if days == 1 else "U a week"),
        Setting.CARB_RATIO: (1.0, "g per U"),
        Setting.CORRECTION: (unit.per_mmol_l, f"{unit} per U"),
    }[setting]


def headline(result: SettingsResult) -> str:
    advice = []
    for direction in ("less", "more"):
        chosen = [b.setting for b in result.blocks if b.advice == f"{direction}_insulin"]
        names = [NAMES[setting].lower() for setting in dict.fromkeys(chosen)]
        if names:
            advice.append(f"{direction} insulin ({', '.join(names)})")
    replay = f"A replay of {counted(result.days, 'day')} up to {result.end:%Y-%m-%d}"
    if not advice and "serious_low" in result.limited_by:
        return f"{replay} supports no cut, and the serious low rules out a rise."
    if not advice:
        return f"{replay} supports no change of settings."
    return f"{replay} suggests {' and '.join(advice)}."


def causes(result: SettingsResult) -> list[str]:
    """What lies behind the lows and highs, and what to do about the commonest."""
    if not result.episode_causes:
        return []
    lows_first = lows_come_first(result.alerts)

    def weight(one: CauseSummary) -> tuple[bool, bool, int]:
        repeats = one.cause != "unknown" and one.count >= _FEWEST_REPEATS
        return (one.kind == "low") == lows_first, repeats, one.count

    first = max(result.episode_causes, key=weight)
    why = "with no clear cause" if first.cause == "unknown" else f"put down to {cause_name(first)}"
    return [
        lead(result.episode_causes),
        f"Look first at the {first.kind}s {why}. {first.suggestion}",
    ]


def schedules(result: SettingsResult, unit: GlucoseUnit) -> list[Table]:
    """As they are entered in a pump, with the chief evidence for each change."""
    tables = []
    for setting in Setting:
        if not (result.suggested.of(setting) or result.current.of(setting)):
            continue
        profile = " profile" * (setting is Setting.BASAL and result.delivery == "closed_loop")
        title = f"{NAMES[setting]}{profile}, {in_unit(setting, result, unit)[1]}"
        origin = _ORIGINS.get(result.current_from.get(setting, ""))
        header = ["Hours", f"Current, {origin}" if origin else "Current", "Suggested", "Change"]
        rows = _schedule_rows(result, setting, unit)
        header.append("Why" * any(row[-1] for row in rows))
        tables.append(
            Table(title, header, rows, CORRECTION_MEANS * (setting is Setting.CORRECTION))
        )
    return tables


def _schedule_rows(result: SettingsResult, setting: Setting, unit: GlucoseUnit) -> list[list[str]]:
    """A row for each run of hours with the same values, and the same cause of a change."""
    current, suggested = (s.of(setting) or [None] * 24 for s in (result.current, result.suggested))
    why = np.full(24, "", object)
    for block in result.blocks:
        if block.setting is setting and block.advice != "keep":
            lows = f"worst hour {block.low_percent:.0f} % low; " * (block.advice == "less_insulin")
            why[Block(setting, block.from_hour, block.to_hour).hours] = lows + _readings(
                block, unit
            )
    scale, rows, hour = in_unit(setting, result, unit)[0], [], 0
    for (now, new, cause), run in groupby(zip(current, suggested, why, strict=True)):
        first, hour = hour, hour + len(list(run))
        values = (
            "unknown" if now is None else _number(scale * now),
            "none" if new is None else _number(scale * new),
        )
        rows.append([_hours(first, hour), *values, _step(setting, now, new), cause])
    return rows


def evidence(result: SettingsResult, unit: GlucoseUnit) -> Table:
    rows = []
    for block in result.blocks:
        scale = in_unit(block.setting, result, unit)[0]
        best, low, high = (f"{scale * value:.3g}" for value in (block.estimate, *block.interval))
        rows.append(
            [
                f"{NAMES[block.setting]}, {_hours(block.from_hour, block.to_hour)}",
                f"{best} ({low} to {high})",
                _readings(block, unit),
                "-" if block.boluses == 0 else f"{block.low_percent:.1f} %",
                _reason(block),
            ]
        )
    return Table(
        "The evidence for each time block",
        ["Setting", "Best in replay (90 %)", f"Glucose, {unit}", "Low", "Advice"],
        rows,
        "The best value is an estimate before the safety rules: do not enter it in a pump.\n"
        "Medians and lows are of the replayed days' readings. The rules count other days too.\n"
        f"Fasting is {FASTING_AFTER_H} hours after any logged food. Low is the share of low "
        "readings in the worst hour that this insulin acts on.",
    )


def outcome(result: SettingsResult, unit: GlucoseUnit) -> Table:
    changed = any(block.advice != "keep" for block in result.blocks)
    return Table(
        "The same days under the suggestion",
        ["", "Observed", "Replayed"],
        metric_rows([result.observed, result.replayed], unit) if changed else [],
        "Food, treatments of lows and a closed loop's own doses are held as they were.",
    )


def _number(value: float) -> str:
    return f"{value:.4g}" if value >= 1 else f"{round(value, 3):g}"


def _hours(first: int, last: int) -> str:
    return "all day" if (first, last) == (0, 24) else f"{first:02}:00 to {last:02}:00"


def _step(setting: Setting, now: float | None, new: float | None) -> str:
    if new is None:
        return "not reviewed: see the alert"
    if now is None:
        return "a first value"
    if new == now:
        return "keep"
    more = (new > now) == setting.is_background
    return f"{100 * (new / now - 1):+.0f} %, {'more' if more else 'less'} insulin"


def _readings(block: BlockReview, unit: GlucoseUnit) -> str:
    if block.glucose_mmol_l is None:
        return {None: "seldom fasting", 0: "no such bolus"}.get(block.boluses, "too few readings")
    glucose = unit.number(block.glucose_mmol_l)
    if block.boluses is None:
        return f"median {glucose} fasting"
    meals = block.setting is Setting.CARB_RATIO
    nouns = ("meal", "meals") if meals else ("bolus at a high", "boluses at a high")
    return f"median {glucose} at 4 h, {counted(block.boluses, *nouns)}"


def _reason(block: BlockReview) -> str:
    advice = words(block.advice)
    if block.limited_by:
        return f"{advice}: {_RULES[block.limited_by[0]]}"
    if block.advice == "keep":
        return "keep: little to gain from a step"
    if block.advice == "more_insulin":
        return f"{advice}: fewer highs"
    return f"{advice}: {'fewer lows' if block.low_percent else 'further from a low'}"
