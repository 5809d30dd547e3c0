"""The reviewed days as they were, and as replayed under the suggestion."""

import numpy as np

from dosefit.arrays import Floats
from dosefit.physiology.type1 import BINS_PER_DAY
from dosefit.physiology.type1.inputs import BINS_PER_STEP
from dosefit.record import Clock, Series
from dosefit.record.metrics import CgmMetrics, cgm_metrics, is_below
from dosefit.replay.band import replayed_mmol_l
from dosefit.settings.replayed import Replays
from dosefit.settings.result import ReplayedDay
from dosefit.settings.schedules import Schedules


def low_percent(replays: Replays, suggested: Schedules) -> float:
    return 100 * float(is_below(_glucose_mmol_l(replays, suggested)[replays.diary.used]).mean())


def _glucose_mmol_l(replays: Replays, suggested: Schedules) -> Floats:
    t_min = replays.diary.t_min
    change = np.interp(t_min, t_min[::BINS_PER_STEP], replays.change_mmol_l(suggested))
    return replayed_mmol_l(replays.diary.glucose_mmol_l, change)


def replayed_outcome(
    replays: Replays, suggested: Schedules, clock: Clock
) -> tuple[CgmMetrics, CgmMetrics, tuple[ReplayedDay, ...]]:
    """The metrics before and after, and each day."""
    diary = replays.diary
    observed, replayed = diary.glucose_mmol_l, _glucose_mmol_l(replays, suggested)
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
