"""The words and tables of `dosefit settings`, for the terminal and the page alike."""

from itertools import groupby
from typing import TYPE_CHECKING

from dosefit.record import GlucoseUnit
from dosefit.record.units import LOW_MMOL_L
from dosefit.report.replay import metric_rows
from dosefit.report.section import Table, counted
from dosefit.settings import limits
from dosefit.settings.schedules import Setting

if TYPE_CHECKING:
    from dosefit.settings.result import BlockReview, SettingsResult

NAMES = {
    Setting.BASAL: "Basal",
    Setting.LONG_ACTING: "Long-acting dose",
    Setting.CARB_RATIO: "Carb ratio",
    Setting.CORRECTION: "Correction factor",
}
_ORIGINS = {"option": "as typed", "export": "from the export", "habit": "from habits"}
_RULES = {
    "lows_follow": "lows follow, so no more",
    "frequent_lows": "too many lows for more",
    "fasting_in_range": "fasting glucose does not call for more",
    "setting_not_followed": "too few boluses follow this ratio",
    "correction_floor": "a lower factor could overshoot",
    "weak_evidence": "the evidence is weak",
    "largest_change": "at most a fifth at a time",
}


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
        names = [f"the {NAMES[setting].lower()}" for setting in dict.fromkeys(chosen)]
        if names:
            listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
            advice.append(f"{direction} insulin from {listed}")
    replay = f"A replay of {counted(result.days, 'day')} up to {result.end:%Y-%m-%d}"
    if not advice:
        return f"{replay} supports no change. Keep the settings."
    return f"{replay} suggests {'; and, at other times or doses, '.join(advice)}."


def alerts(result: "SettingsResult", unit: GlucoseUnit) -> list[str]:
    if (low := result.observed.low_percent) <= limits.MOST_LOW_PERCENT:
        return []
    return [
        f"Glucose was under {unit.show(LOW_MMOL_L)} for {low:.1f} % of the time. The goal is "
        f"under {limits.MOST_LOW_PERCENT:g} %, so the lows come first."
    ]


def schedules(result: "SettingsResult", unit: GlucoseUnit) -> list[Table]:
    """As they are entered in a pump: a row for each run of hours with the same values."""
    tables = []
    for setting in Setting:
        if (suggested := result.suggested.of(setting)) is None:
            continue
        scale, label = in_unit(setting, result, unit)
        pairs = zip(result.current.of(setting) or [None] * 24, suggested, strict=True)
        rows, hour = [], 0
        for (now, new), run in groupby(pairs):
            length = len(list(run))
            shown = "unknown" if now is None else _number(scale * now)
            row = [_hours(hour, hour + length), shown, _number(scale * new)]
            rows.append([*row, _step(setting, now, new)])
            hour += length
        origin = _ORIGINS.get(result.current_from.get(setting, ""))
        profile = " profile" * (setting is Setting.BASAL and result.delivery == "closed_loop")
        header = ["Hours", f"Current, {origin}" if origin else "Current", "Suggested", "Change"]
        tables.append(Table(f"{NAMES[setting]}{profile}, {label}", header, rows))
    return tables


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
                f"{block.low_percent:.1f} %",
                _reason(block),
            ]
        )
    return Table(
        "Why",
        ["Setting", "Best in replay (90 %)", f"Median, {unit}", "Low", "Advice"],
        rows,
        "The best value is an estimate before the safety rules: do not enter it in a pump. Low is "
        "the share of low readings in the worst hour that a basal acts on, or after the boluses.",
    )


def outcome(result: "SettingsResult", unit: GlucoseUnit) -> Table:
    changed = any(block.advice != "keep" for block in result.blocks)
    return Table(
        "The same days under the suggestion",
        ["", "Observed", "Replayed"],
        metric_rows([result.observed, result.replayed], unit) if changed else [],
        "Corrections, treatments of lows and a closed loop are held as they were.",
    )


def _number(value: float) -> str:
    return f"{value:.4g}" if value >= 1 else f"{round(value, 3):g}"


def _hours(first: int, last: int) -> str:
    return "all day" if (first, last) == (0, 24) else f"{first:02}:00 to {last:02}:00"


def _step(setting: Setting, now: float | None, new: float) -> str:
    if now is None:
        return "a first value"
    if new == now:
        return "keep"
    more = (new > now) == setting.is_background
    return f"{100 * (new / now - 1):+.0f} %, {'more' if more else 'less'} insulin"


def _readings(block: "BlockReview", unit: GlucoseUnit) -> str:
    if block.glucose_mmol_l is None:
        return "too few readings"
    glucose = unit.number(block.glucose_mmol_l)
    if block.doses is None:
        return f"{glucose} fasting"
    noun = "meal" if block.setting is Setting.CARB_RATIO else "correction"
    return f"{glucose} at 4 h, {counted(block.doses, noun)}"


def _reason(block: "BlockReview") -> str:
    advice = block.advice.replace("_", " ")
    if block.limited_by:
        return f"{advice}: {_RULES[block.limited_by[0]]}"
    if block.advice == "keep":
        return "keep: no step helps, given the other settings"
    return f"{advice}: {'fewer highs' if block.advice == 'more_insulin' else 'fewer lows'}"
