"""The reviewed days as they were, and as replayed under the suggestion."""

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology.type1 import BINS_PER_DAY, Diary
from dosefit.physiology.type1.inputs import BINS_PER_STEP
from dosefit.record import Clock, Series
from dosefit.record.metrics import CgmMetrics, cgm_metrics
from dosefit.replay.band import replayed_mmol_l
from dosefit.settings.result import ReplayedDay


def replayed_outcome(
    diary: Diary, change_mmol_l: Floats, clock: Clock
) -> tuple[CgmMetrics, CgmMetrics, tuple[ReplayedDay, ...]]:
    """The metrics before and after a change that is given every 15 minutes, and each day."""
    observed = diary.glucose_mmol_l
    change = np.interp(diary.t_min, diary.t_min[::BINS_PER_STEP], change_mmol_l)
    replayed = replayed_mmol_l(observed, change)
    before, after = (cgm_metrics(Series(diary.t_min, g)[diary.used]) for g in (observed, replayed))

    def of_day(glucose: Floats, first: int) -> tuple[float | None, ...]:
        values = glucose[first : first + BINS_PER_DAY : BINS_PER_STEP].round(2)
        return tuple(np.where(np.isnan(values), np.array(None), values))

    days = tuple(
        ReplayedDay(
            start=clock.to_datetime(diary.t_min[first]),
            observed_mmol_l=of_day(observed, first),
            glucose_mmol_l=of_day(replayed, first),
        )
        for first in range(0, len(observed), BINS_PER_DAY)
        if diary.used[first : first + BINS_PER_DAY].any()
    )
    return before, after, days
