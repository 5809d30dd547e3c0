"""The lows and highs with their likely causes, as a sentence and as tables."""

from collections.abc import Sequence

from dosefit.core.wording import wall_time
from dosefit.episodes import CauseSummary, Episode
from dosefit.record import GlucoseUnit
from dosefit.record.units import METER_RANGE_MMOL_L, SENSOR_RANGE_MMOL_L
from dosefit.report.section import Table, counted, duration, hours_of_day

_NAMES = {
    "late_bolus": "a late bolus",
    "missed_bolus": "a missed bolus",
    "bolus_too_large": "too large a bolus",
    "bolus_too_small": "too small a bolus",
    "stacked_corrections": "stacked corrections",
    "overtreated_low": "an overtreated low",
    "unlogged_food": "unlogged food",
    "unknown": "unknown",
}
_BASAL = {"low": "too much basal", "high": "too little basal"}
_SEEN_BY = {"sensor": "one reading", "meter": "finger-stick", "note": "in a note"}
_CAUSES_IN_LEAD = 2


def cause_name(one: Episode | CauseSummary) -> str:
    return _BASAL[one.kind] if one.cause == "basal" else _NAMES[one.cause]


def lead(causes: Sequence[CauseSummary]) -> str:
    """The commonest causes of the lows, and then of the highs."""
    sentences = []
    for kind in ("low", "high"):
        own = sorted((one for one in causes if one.kind == kind), key=lambda one: -one.count)
        total = counted(sum(one.count for one in own), kind)
        named = [f"{cause_name(one)} ({one.count})" for one in own if one.cause != "unknown"]
        if named:
            plural = "s are" if len(named) > 1 else " is"
            likely = " and ".join(named[:_CAUSES_IN_LEAD])
            unknown = "".join(f"; unknown: {one.count}" for one in own if one.cause == "unknown")
            sentences.append(f"Of {total}, the commonest likely cause{plural} {likely}{unknown}.")
        elif own:
            sentences.append(f"No cause is clear for {total}.")
    return " ".join(sentences)


def cause_table(causes: Sequence[CauseSummary]) -> Table:
    rows = [
        [
            counted(one.count, one.kind),
            cause_name(one),
            f"{one.hours:.1f}",
            hours_of_day(*one.usual_hours or ()),
            one.suggestion,
        ]
        for one in causes
    ]
    header = ["Episodes", "Likely cause", "Hours", "Mostly from", "What to try"]
    caption = "A cause is a guess from the logs and the replay. Trust one that repeats."
    return Table("Lows and highs by cause", header, rows, caption)


def episode_table(episodes: Sequence[Episode], unit: GlucoseUnit) -> Table:
    """The latest first."""
    rows = [
        [
            wall_time(one.start),
            one.kind + (f", {unit.number(one.extreme_mmol_l)}" if one.extreme_mmol_l else ""),
            duration((one.end - one.start).total_seconds() / 60)
            if one.seen_by == "sensor" and one.end > one.start
            else _SEEN_BY[one.seen_by],
            cause_name(one),
            one.evidence,
        ]
        for one in reversed(episodes)
    ]
    header = ["Start", f"Extreme, {unit.value}", "Length", "Likely cause", "Evidence"]
    ends = map(unit.number, (*SENSOR_RANGE_MMOL_L, METER_RANGE_MMOL_L[0]))
    caption = "A sensor's Low and High stand as {} and {}, and a meter's LO as {}.".format(*ends)
    return Table("Each low and high", header, rows, caption)
