"""The answer of `replay_therapy`."""

from datetime import datetime
from typing import Any, Literal

from dosefit.core.results import Frozen, Result
from dosefit.record.metrics import CgmMetrics


class ReplayPoint(Frozen):
    time: datetime
    observed_mmol_l: float
    glucose_mmol_l: float
    low: float
    high: float


class ChangedAmount(Frozen):
    time: datetime
    amount: float
    """In U or grams. A negative amount was taken away."""


class ReplayResult(Result):
    kind: Literal["replay"] = "replay"
    status: Literal["ok"] = "ok"
    start: datetime
    end: datetime
    basal_factor: float
    bolus_factor: float
    bolus_changes: tuple[ChangedAmount, ...]
    carb_changes: tuple[ChangedAmount, ...]
    insulin_change_u: float
    trace: tuple[ReplayPoint, ...]
    """One point for each reading from `start` on, with its 90 % band."""
    metrics_until: datetime
    """The metrics run from `start` to `end`, or on until the change has worn off."""
    observed: CgmMetrics
    replayed: CgmMetrics
    replayed_low: CgmMetrics
    """Of the band's lower edge."""
    replayed_high: CgmMetrics
    closed_loop: bool
    days_learned_from: float

    def summary_row(self) -> dict[str, Any]:
        return super().summary_row() | metric_columns(self.observed, self.replayed)


def metric_columns(observed: CgmMetrics, replayed: CgmMetrics) -> dict[str, float]:
    return {
        f"{side}_{name}": getattr(metrics, name)
        for name in ("mean_mmol_l", "in_range_percent", "low_percent", "gri")
        for side, metrics in (("observed", observed), ("replayed", replayed))
    }
