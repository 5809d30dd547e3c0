"""The reviewed days as they were, and as replayed under a suggestion."""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import BINS_PER_DAY
from dosefit.physiology.type1.inputs import BINS_PER_STEP
from dosefit.record import Series
from dosefit.record.metrics import CgmMetrics, cgm_metrics
from dosefit.replay.band import replayed_mmol_l
from dosefit.settings.observed import Observed
from dosefit.settings.replayed import Replays
from dosefit.settings.result import ReplayedDay
from dosefit.settings.schedules import Schedules


@dataclass(frozen=True)
class Outcomes:
    """The policy checks the same figures that the result shows."""

    observed: Observed
    replays: Replays

    def metrics(self, suggested: Schedules) -> CgmMetrics:
        return cgm_metrics(Series(self.observed.readings.t_min, self._glucose_mmol_l(suggested)))

    def days(self, suggested: Schedules) -> tuple[ReplayedDay, ...]:
        diary, replayed = self.replays.diary, self._glucose_mmol_l(suggested)

        def of_day(first: int, glucose: Floats | None) -> tuple[float | None, ...]:
            t_min = diary.t_min[first : first + BINS_PER_DAY : BINS_PER_STEP]
            values = self.observed.near(t_min, glucose).round(2)
            return tuple(np.where(np.isnan(values), np.array(None), values))

        return tuple(
            ReplayedDay(
                start=self.observed.record.clock.to_datetime(diary.t_min[first]),
                observed_mmol_l=of_day(first, None),
                glucose_mmol_l=of_day(first, replayed),
            )
            for first in range(0, len(diary.t_min), BINS_PER_DAY)
            if diary.used[first : first + BINS_PER_DAY].any()
        )

    def _glucose_mmol_l(self, suggested: Schedules) -> Floats:
        readings, steps_min = self.observed.readings, self.replays.diary.t_min[::BINS_PER_STEP]
        change = np.interp(readings.t_min, steps_min, self.replays.change_mmol_l(suggested))
        # Rounding errors of the run must not move a reading over a threshold.
        return replayed_mmol_l(readings.values, change.round(6))
