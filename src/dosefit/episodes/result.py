"""A low or high with its likely cause, and the sum of those that share one."""

from datetime import datetime
from typing import Literal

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
