"""The words and tables of `dosefit settings`, for the terminal and the page alike."""

from itertools import groupby
from typing import TYPE_CHECKING

from dosefit.core.arrays import Bools
from dosefit.record import GlucoseUnit
from dosefit.report.episodes import cause_name, lead
from dosefit.report.replay import metric_rows
from dosefit.report.section import Table, counted
from dosefit.settings import policy
from dosefit.settings.alerts import lows_come_first
from dosefit.settings.observed import FASTING_AFTER_H
from dosefit.settings.schedules import NAMES, Block, Setting

if TYPE_CHECKING:
    from dosefit.episodes import CauseSummary
    from dosefit.settings.result import BlockReview, SettingsResult

_ORIGINS = {"option": "as typed", "export": "from the export", "habit": "from habits"}
CORRECTION_MEANS = (
    "The correction factor sizes a dose for a high and also counts the fall that a high makes "
    "unaided, so it is often two or three times the insulin sensitivity of `dosefit response`, "
    "which is one unit's own effect and is not meant for dosing."
)
_FEWEST_REPEATS = 3
_RULES = {rule.name: rule.says for rule in policy.RULES}


def in_unit(setting: Setting, result: "SettingsResult", unit: GlucoseUnit) -> tuple[float, str]:
    """The factor from a result's values to those shown, and their unit."""
    days = result.days_between_injections
    return {
        Setting.BASAL: (1.0, "U/h"),
        Setting.LONG_ACTING: (days, "U a day" if days == 1 else "U a week"),
        Setting.CARB_RATIO: (1.0, "g per U"),
        Setting.CORRECTION: (unit.per_mmol_l, f"{unit} per U"),
    }[setting]


def headline(result: "SettingsResult") -> str:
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


def causes(result: "SettingsResult") -> list[str]:
    """What lies behind the lows and highs, and what to do about the commonest."""
    if not result.episode_causes:
        return []
    lows_first = lows_come_first(result.alerts)

    def weight(one: "CauseSummary") -> tuple[bool, bool, int]:
        repeats = one.cause != "unknown" and one.count >= _FEWEST_REPEATS
        return (one.kind == "low") == lows_first, repeats, one.count

    first = max(result.episode_causes, key=weight)
    why = "with no clear cause" if first.cause == "unknown" else f"put down to {cause_name(first)}"
    return [
        lead(result.episode_causes),
        f"Look first at the {first.kind}s {why}. {first.suggestion}",
    ]


def schedules(result: "SettingsResult", unit: GlucoseUnit) -> list[Table]:
    """As they are entered in a pump."""
    tables = []
    for setting in Setting:
        if rows := _schedule_rows(result, setting, unit):
            origin = _ORIGINS.get(result.current_from.get(setting, ""))
            header = ["Hours", f"Current, {origin}" if origin else "Current", "Suggested", "Change"]
            caption = CORRECTION_MEANS * (setting is Setting.CORRECTION)
            tables.append(Table(_title(result, setting, unit), header, rows, caption))
    return tables


def changes(result: "SettingsResult", unit: GlucoseUnit) -> Table:
    """With the chief evidence, so that the first printed page can stand alone."""
    rows = []
    for block in result.blocks:
        hours = Block(block.setting, block.from_hour, block.to_hour).hours
        why = _readings(block, unit)
        if block.advice == "less_insulin":
            why = f"{block.low_percent:.0f} % low; {why}"
        rows += [
            [_title(result, block.setting, unit), *row[:-1], row[-1].split(",")[0], why]
            for row in _schedule_rows(result, block.setting, unit, hours)
            if row[-1] != "keep"
        ]
    return Table(
        "What to change",
        ["Setting", "Hours", "Current", "Suggested", "Change", "Why"],
        rows,
        f"Glucose is the median in {unit}, and the share of lows that of the worst hour. A higher "
        "carb ratio or correction factor gives less insulin. Change no other setting.",
    )


def _title(result: "SettingsResult", setting: Setting, unit: GlucoseUnit) -> str:
    profile = " profile" * (setting is Setting.BASAL and result.delivery == "closed_loop")
    return f"{NAMES[setting]}{profile}, {in_unit(setting, result, unit)[1]}"


def _schedule_rows(
    result: "SettingsResult", setting: Setting, unit: GlucoseUnit, hours: Bools | None = None
) -> list[list[str]]:
    """A row for each run of hours with the same values."""
    if not (result.suggested.of(setting) or result.current.of(setting)):
        return []
    scale = in_unit(setting, result, unit)[0]
    current, suggested = (
        one.of(setting) or [None] * 24 for one in (result.current, result.suggested)
    )
    rows = []
    for (now, new, chosen), run in groupby(
        range(24), lambda hour: (current[hour], suggested[hour], hours is None or hours[hour])
    ):
        if chosen:
            own = list(run)
            values = (
                "unknown" if now is None else _number(scale * now),
                "none" if new is None else _number(scale * new),
            )
            rows.append([_hours(own[0], own[-1] + 1), *values, _step(setting, now, new)])
    return rows


def evidence(result: "SettingsResult", unit: GlucoseUnit) -> Table:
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
        "Why",
        ["Setting", "Best in replay (90 %)", f"Median, {unit}", "Low", "Advice"],
        rows,
        "The best value is an estimate before the safety rules: do not enter it in a pump.\n"
        "Medians and lows are of the replayed days' readings. The rules count other days too.\n"
        f"Fasting is {FASTING_AFTER_H} hours after any logged food. Low is the share of low "
        "readings in the worst hour that this insulin acts on.",
    )


def outcome(result: "SettingsResult", unit: GlucoseUnit) -> Table:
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


def _readings(block: "BlockReview", unit: GlucoseUnit) -> str:
    if block.glucose_mmol_l is None:
        return {None: "seldom fasting", 0: "no such bolus"}.get(block.boluses, "too few readings")
    glucose = unit.number(block.glucose_mmol_l)
    if block.boluses is None:
        return f"{glucose} fasting"
    meals = block.setting is Setting.CARB_RATIO
    nouns = ("meal", "meals") if meals else ("bolus at a high", "boluses at a high")
    return f"{glucose} at 4 h, {counted(block.boluses, *nouns)}"


def _reason(block: "BlockReview") -> str:
    advice = block.advice.replace("_", " ")
    if block.limited_by:
        return f"{advice}: {_RULES[block.limited_by[0]]}"
    if block.advice == "keep":
        return "keep: little to gain from a step"
    if block.advice == "more_insulin":
        return f"{advice}: fewer highs"
    return f"{advice}: {'fewer lows' if block.low_percent else 'further from a low'}"
