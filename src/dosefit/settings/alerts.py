"""What a reader must know before acting on a review, most urgent first, and the notes on it."""

from collections.abc import Iterator, Sequence

from dosefit.core.results import Alert
from dosefit.physiology.type1.uncertainty import MOSTLY_PRIOR
from dosefit.record import Record
from dosefit.record.lows import later_low_alerts, serious_low_alerts
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY
from dosefit.settings import limits
from dosefit.settings.doubts import Doubt
from dosefit.settings.options import OPTIONS
from dosefit.settings.policy import Evidence, is_withheld_cut
from dosefit.settings.readings import Lows
from dosefit.settings.result import SettingsResult
from dosefit.settings.schedules import NAMES, Setting

_GOOD_FROM_DAYS, LAPSED_DAYS = 10, 3
_MUCH_UNLOGGED_G_PER_DAY = 20
_MOST_HIGH_PERCENT = 25
_ORIGINS = {"option": "as typed", "export": "in the export", "habit": "that the doses suggest"}
_BY_DELIVERY = {
    "closed_loop": "The pump sets its own rate, so these are the rates of its profile and not "
    "those delivered. Some closed loops ignore the profile while they are in automatic mode.",
    "pen": "The long-acting dose is the day's total. Keep its timing as it is.",
}


def alerts_on(
    result: SettingsResult,
    record: Record,
    lows: Lows,
    doubts: Sequence[Doubt],
    evidence: Sequence[Evidence],
    mostly_prior: bool,
) -> tuple[Alert, ...]:
    found = [
        *_frequent_lows(result, record, lows),
        *(("doubtful_setting", doubt_message(d, result.current_from[d.setting])) for d in doubts),
        *_on_advice(result, record, evidence),
        *_on_input(result, record),
    ]
    if mostly_prior and any(block.advice != "keep" for block in result.blocks):
        found.append(("mostly_prior", MOSTLY_PRIOR))
    urgent = *serious_low_alerts(record, lows.serious), *later_low_alerts(record)
    return *urgent, *(Alert(code=c, message=text) for c, text in found)


def lows_come_first(alerts: Sequence[Alert]) -> bool:
    return any(alert.code in ("very_low_glucose", "frequent_lows") for alert in alerts)


def doubt_message(doubt: Doubt, origin: str) -> str:
    name, option = NAMES[doubt.setting].lower(), OPTIONS[doubt.setting].name
    effect = "It is not reviewed." if doubt.unreviewed else "If it is wrong, so is its suggestion."
    return (
        f"The {name} {_ORIGINS[origin]} {doubt.finding}. {effect} Check it, and give the real one "
        f"with {option}. If it is right, take the difference to the clinic."
    )


def _frequent_lows(result: SettingsResult, record: Record, lows: Lows) -> Iterator[tuple[str, str]]:
    percent, days = result.observed.low_percent, ""
    if percent <= limits.MOST_LOW_PERCENT:
        percent, days = lows.recent.metrics.low_percent, ", with the days that were not replayed"
    if percent > limits.MOST_LOW_PERCENT:
        yield (
            "frequent_lows",
            f"Glucose was under {record.unit.show(LOW_MMOL_L)} for {percent:.1f} % of the "
            f"time{days}. The goal is under {limits.MOST_LOW_PERCENT:g} %, so the lows come first.",
        )


def _on_advice(
    result: SettingsResult, record: Record, evidence: Sequence[Evidence]
) -> Iterator[tuple[str, str]]:
    if result.replayed.gri > result.observed.gri:
        yield (
            "more_highs",
            "The cuts are for the lows, and the replay has more highs in return. Once the lows "
            "are gone, review again for the highs.",
        )
    kept = (e for e, block in zip(evidence, result.blocks, strict=True) if block.advice == "keep")
    if any(map(is_withheld_cut, kept)):
        yield (
            "near_lows",
            "Glucose often nears a low. If it takes food to keep lows away, the basal insulin may "
            "be too high: ask the clinic. A cut replays worse with any such food left in, so it "
            "is not suggested.",
        )
    factors = result.suggested.correction_mmol_l_per_u
    drop_mmol_l_per_u = evidence[0].drop_mmol_l_per_u
    if factors and min(factors) < drop_mmol_l_per_u / (1 + limits.SMALLEST_CHANGE):
        yield (
            "strong_correction",
            f"One unit may lower glucose by {record.unit.show(drop_mmol_l_per_u)}, which is more "
            "than the suggested correction factor, so a full correction may overshoot. Ask the "
            "clinic about it.",
        )
    coarse = [b for b in result.blocks if b.limited_by == ("smallest_step",)]
    if coarse:
        way = "less" if any(b.chance_of_more < 0.5 for b in coarse) else "more"
        remedy = "If the pump has finer steps, give `basal_step`. Else ask"
        yield (
            "coarse_steps",
            f"The replay does better with {way} insulin, but one step of the "
            f"{NAMES[coarse[0].setting].lower()} is over a fifth of it. "
            f"{remedy if coarse[0].setting is Setting.BASAL else 'Ask'} the clinic.",
        )
    if min(result.observed.high_percent, result.replayed.high_percent) > _MOST_HIGH_PERCENT:
        yield (
            "frequent_highs",
            f"Glucose was over {record.unit.show(HIGH_MMOL_L)} for "
            f"{result.observed.high_percent:.0f} % of the time. The goal is under "
            f"{_MOST_HIGH_PERCENT} %, and these settings alone will not reach it: go through the "
            "causes of the highs with the clinic.",
        )


def _on_input(result: SettingsResult, record: Record) -> Iterator[tuple[str, str]]:
    end_min = record.clock.to_minutes(result.end)
    notes = sum(n.t_min > end_min - limits.RECENT_LOW_DAYS * MIN_PER_DAY for n in record.remarks)
    if notes and any(block.advice == "more_insulin" for block in result.blocks):
        yield (
            "unread_notes",
            f"The last weeks have notes that dosefit may not understand ({notes}). Read them in "
            "`dosefit inspect` before taking more insulin.",
        )
    later_days = (record.to_learn_from().sensor_mmol_l().t_min[-1] - end_min) / MIN_PER_DAY
    if later_days > LAPSED_DAYS:
        yield (
            "lapsed_logs",
            f"The readings go on for {later_days:.0f} days after the replayed ones, without full "
            "logs of insulin and food. The settings may have changed since.",
        )
    if result.delivery == "unknown":
        yield (
            "unknown_basal",
            "No basal rate or long-acting dose is known, so it is not reviewed, and an error in "
            "it can show as an error in the ratios. Give `basal` or `long_acting_dose`.",
        )
    if guessed := [s for s, origin in result.current_from.items() if origin == "habit"]:
        message = "Current settings were worked out from the doses. Give the real ones if they "
        message += f"differ ({', '.join(OPTIONS[setting].name for setting in guessed)})."
        if result.delivery == "closed_loop" and Setting.BASAL in guessed:
            message += " The basal profile is only an estimate: apply the changes in percent to "
            message += "the pump's own rates, and do not enter these."
        yield "estimated_settings", message
    if result.days < _GOOD_FROM_DAYS:
        yield "few_days", f"Only {result.days:.0f} days were replayed. Fourteen would tell more."


def notes_on(result: SettingsResult) -> tuple[str, ...]:
    notes = [_BY_DELIVERY.get(result.delivery, "")]
    if result.current.carb_ratio_g_per_u is None:
        notes.append("Carb ratios need at least three meals logged with both grams and a bolus.")
    if result.current.correction_mmol_l_per_u is None:
        first = "The suggestion is a cautious first value, only for someone who has none."
        if result.suggested.correction_mmol_l_per_u is None:
            first = "No first value is suggested so soon after a serious low."
        notes.append(
            "The current correction factor is unknown: "
            f"give `correction_factor` to have it reviewed. {first}"
        )
    if result.unlogged_food_g_per_day > _MUCH_UNLOGGED_G_PER_DAY:
        notes.append(
            "The model puts rises with no logged food down to about "
            f"{result.unlogged_food_g_per_day:.0f} g a day. Their highs were not counted as a "
            "need for more insulin."
        )
    return tuple(filter(None, notes))
