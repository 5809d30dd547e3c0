"""The answer of `review_settings`."""

from datetime import datetime
from typing import Any, Literal, Self

import numpy as np

from dosefit.core.results import Frozen, Result
from dosefit.episodes import CauseSummary, Episode
from dosefit.record.metrics import CgmMetrics
from dosefit.replay.result import metric_columns
from dosefit.settings.current import Origin
from dosefit.settings.schedules import Schedules, Setting

Hourly = tuple[float, ...]
Delivery = Literal["pump", "closed_loop", "pen", "unknown"]


class TherapySettings(Frozen):
    """24 hourly values from midnight, or None where unknown."""

    basal_u_per_h: Hourly | None
    carb_ratio_g_per_u: Hourly | None
    correction_mmol_l_per_u: Hourly | None
    long_acting_u_per_day: float | None
    """On pens, in place of basal rates."""

    @classmethod
    def from_schedules(cls, schedules: Schedules) -> Self:
        hourly = {setting: tuple(values.tolist()) for setting, values in schedules.items()}
        return cls(
            basal_u_per_h=hourly.get(Setting.BASAL),
            carb_ratio_g_per_u=hourly.get(Setting.CARB_RATIO),
            correction_mmol_l_per_u=hourly.get(Setting.CORRECTION),
            long_acting_u_per_day=hourly.get(Setting.LONG_ACTING, [None])[0],
        )

    def of(self, setting: Setting) -> Hourly | None:
        dose_u = self.long_acting_u_per_day
        return {
            Setting.BASAL: self.basal_u_per_h,
            Setting.LONG_ACTING: None if dose_u is None else (dose_u,) * 24,
            Setting.CARB_RATIO: self.carb_ratio_g_per_u,
            Setting.CORRECTION: self.correction_mmol_l_per_u,
        }[setting]


class BlockReview(Frozen):
    """One block of hours of one setting. Values are the means of its hours."""

    setting: Setting
    from_hour: int
    to_hour: int
    advice: Literal["keep", "more_insulin", "less_insulin"]
    current: float
    suggested: float
    estimate: float
    """What does best in the replay, before any rule. It is not a suggestion."""
    interval: tuple[float, float]
    """Of the estimate, 90 %."""
    chance_of_more: float
    """That more insulin here does better than less."""
    limited_by: tuple[str, ...]
    glucose_mmol_l: float | None
    """The median reading in these hours when fasting, or four hours after the boluses."""
    low_percent: float
    """Of the replayed days' readings in the worst hour that this insulin acts on."""
    boluses: int | None
    """The meals or corrections that were replayed."""


class ReplayedDay(Frozen):
    """Every 15 minutes for 24 hours, and None where a reading does not count."""

    start: datetime
    observed_mmol_l: tuple[float | None, ...]
    glucose_mmol_l: tuple[float | None, ...]


class SettingsResult(Result):
    kind: Literal["settings"] = "settings"
    status: Literal["ok"] = "ok"
    delivery: Delivery
    current: TherapySettings
    suggested: TherapySettings
    """None also where no value is safe to suggest, which an alert or a note then says."""
    current_from: dict[Setting, Origin]
    blocks: tuple[BlockReview, ...]
    limited_by: tuple[str, ...]
    start: datetime
    end: datetime
    days: float
    daily_insulin_u: float
    """With the background insulin that is assumed where its log is missing or patchy."""
    days_between_injections: int
    """7 for a weekly insulin, whose injection is 7 times the daily dose. Else 1."""
    low_percent_by_hour: Hourly
    unlogged_food_g_per_day: float
    observed: CgmMetrics
    replayed: CgmMetrics
    """The same days, with the step from the current to the suggested settings added."""
    replayed_days: tuple[ReplayedDay, ...]
    episodes: tuple[Episode, ...] = ()
    episode_causes: tuple[CauseSummary, ...] = ()

    def summary_row(self) -> dict[str, Any]:
        means = {
            f"{side}_{key}": float(np.mean(values))
            for side, settings in (("current", self.current), ("suggested", self.suggested))
            for key, values in settings
            if values is not None
        }
        return super().summary_row() | means | metric_columns(self.observed, self.replayed)
