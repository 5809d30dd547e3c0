"""Each low or high with its likely cause, and what a diabetes educator would suggest for each."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import numpy as np

from dosefit.core.results import Frozen
from dosefit.record.lows import SeenBy

Kind = Literal["low", "high"]
Cause = Literal[
    "late_bolus",
    "missed_bolus",
    "bolus_too_large",
    "bolus_too_small",
    "stacked_corrections",
    "overtreated_low",
    "unlogged_food",
    "basal",
    "unknown",
]
_CLUSTER_H, _CLUSTER_SHARE, _FEWEST_IN_CLUSTER = 4, 0.6, 3
_SUGGESTIONS: dict[tuple[Kind, Cause], str] = {
    ("low", "bolus_too_large"): (
        "Check the carb count of these meals, and dose only for what is surely eaten. "
        "If the counts are right, ask the clinic about smaller boluses."
    ),
    ("low", "stacked_corrections"): (
        "Give a bolus three hours to work, and subtract insulin on board from a correction. "
        "If a closed loop gave them, ask the clinic about its correction settings."
    ),
    ("low", "late_bolus"): (
        "Bolus before eating, unless glucose is low or falling. A full dose taken late outlasts "
        "the meal, so ask the clinic how to reduce a late one."
    ),
    ("low", "basal"): (
        "Ask the clinic about less basal insulin, and note any exercise or alcohol on these days."
    ),
    ("low", "unknown"): (
        "Treat each low, and note any exercise, alcohol or unlogged dose before it. If only the "
        "sensor shows them, confirm one with a finger-stick."
    ),
    ("high", "missed_bolus"): (
        "Bolus before meals and snacks, but not for food that treats a low, and log it. A reminder "
        "helps. Hours later, do not make up the full dose."
    ),
    ("high", "late_bolus"): (
        "Take the same dose before eating, unless glucose is low or falling. A larger dose does "
        "not mend a late one."
    ),
    ("high", "bolus_too_small"): (
        "Weigh these meals or check their labels for a week. If the counts are right, ask the "
        "clinic to review the carb ratio."
    ),
    ("high", "overtreated_low"): (
        "Treat a low with about 15 g of fast sugar (less for a child), and check again after "
        "15 minutes before eating more. Fewer lows will mean fewer of these highs."
    ),
    ("high", "unlogged_food"): (
        "Log all food and drink for a week. If nothing was eaten, think of a fatty meal hours "
        "before, stress, or a failing infusion set, and check ketones if glucose stays high."
    ),
    ("high", "basal"): (
        "If the pump was stopped or an injection missed, check ketones whenever that happens. "
        "Otherwise ask the clinic to review the basal insulin."
    ),
    ("high", "unknown"): (
        "A short peak after a meal often eases with an earlier bolus or slower carbs. For a long "
        "high, think of illness, the infusion set or the insulin, and check ketones."
    ),
}
_LEAD_TO_MORE_INSULIN = ("bolus_too_small", "basal")
_LOWS_FIRST = " The lows come first: raise no dose until they are dealt with."


class Episode(Frozen):
    kind: Kind
    start: datetime
    end: datetime
    extreme_mmol_l: float | None
    """None if a note gives no number."""
    extreme_at: datetime
    seen_by: SeenBy
    cause: Cause
    """Of its beginning: a long high may have been kept up by something else."""
    evidence: str
    """One sentence, with the logged times and amounts."""
    excluded: bool = False
    """Whether it began on a day that is left out of what is learned."""


class CauseSummary(Frozen):
    kind: Kind
    cause: Cause
    count: int
    hours: float
    """Out of range, in all."""
    usual_hours: tuple[int, int] | None
    """The hours of the day from and to which most of them began, if they cluster."""
    suggestion: str
    """A habit to try or a question for the clinic, and never a dose."""


def summarise_causes(
    episodes: Sequence[Episode], lows_first: bool = False
) -> tuple[CauseSummary, ...]:
    """Lows, then highs, and named causes by their time out of range. An excluded day's lows count.

    With `lows_first`, a suggestion that could lead to more insulin says to raise no dose.
    """
    groups: dict[tuple[Kind, Cause], list[Episode]] = defaultdict(list)
    for episode in episodes:
        if episode.kind == "low" or not episode.excluded:
            groups[episode.kind, episode.cause].append(episode)
    summaries = [
        CauseSummary(
            kind=kind,
            cause=cause,
            count=len(group),
            hours=sum((one.end - one.start).total_seconds() for one in group) / 3600,
            usual_hours=_usual_hours([one.start.hour for one in group]),
            suggestion=_SUGGESTIONS[kind, cause]
            + _LOWS_FIRST * (lows_first and kind == "high" and cause in _LEAD_TO_MORE_INSULIN),
        )
        for (kind, cause), group in groups.items()
    ]
    return tuple(sorted(summaries, key=lambda s: (s.kind != "low", s.cause == "unknown", -s.hours)))


def _usual_hours(hours: list[int]) -> tuple[int, int] | None:
    inside = (np.array(hours) - np.c_[sorted(set(hours))]) % 24 < _CLUSTER_H
    best = int(inside.sum(axis=1).argmax())
    if inside[best].sum() < max(_FEWEST_IN_CLUSTER, _CLUSTER_SHARE * len(hours)):
        return None
    first = sorted(set(hours))[best]
    return first, (first + _CLUSTER_H) % 24
