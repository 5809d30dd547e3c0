"""A record's fasting readings, beside the insulin that acted on them, as rows for the filter.

Older readings are pooled more and more, so that months cost little more than weeks.
"""

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.dosing.estimation.insulin_action import Action
from dosefit.dosing.history.fasting import DAY_STARTS_HOUR, NIGHT, Fasting
from dosefit.record.clock import clock_difference
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_H
from dosefit.statespace import Data

_DAYS_ONE_BY_ONE, _POOLS_PER_E_FOLD = 10, 6
_HOURS = np.arange(24)
_DAWN = np.exp(-0.5 * (clock_difference(_HOURS + DAY_STARTS_HOUR + 0.5, 7, 24) / 2) ** 2)
# Hours of one day share a row if they share this number: a night is one, and a fast has several.
_BLOCK = np.where(NIGHT.start > _HOURS, 2 + _HOURS // 2, 0)
_STICK_BLOCK, _BLOCKS = 1, 16


def observations(fasting: Fasting, action: Action, now_min: float) -> Data:
    """The last row has no reading. It carries the filter on to the present."""
    sensed = np.flatnonzero(fasting.is_fasting)
    at = np.concatenate([sensed, fasting.stick_hours])
    day, hour = np.divmod(at, 24)
    by_meter = np.arange(len(at)) >= len(sensed)
    mmol_l = np.concatenate([fasting.sensor_mmol_l.ravel()[sensed], fasting.sticks.values])
    columns = [
        fasting.edges_min[at] + MIN_PER_H / 2,
        np.log(mmol_l / FASTING_TARGET_MMOL_L),
        by_meter.astype(float),
        _DAWN[hour] * ~by_meter,
        *(series[at] for series in action),
    ]
    pools = _pool(len(fasting.is_fasting) - 1 - day) * _BLOCKS
    pools += np.where(by_meter, _STICK_BLOCK, _BLOCK[hour])
    count, (t_min, log_glucose, by_meter, dawn, *insulin) = _pooled(columns, pools, now_min)

    mornings = np.maximum(1, count / (3 - 2 * by_meter))
    step_min = np.ones(len(t_min))
    step_min[:-1] = np.maximum(t_min[1:] - t_min[:-1], 1)
    readings = log_glucose.copy()
    readings[-1] = np.nan
    return Data.at_knots(
        t_min,
        readings,
        log_glucose,
        step_min,
        mornings**-0.4,  # mornings running are alike, so pooling gains less than their root
        by_meter * (len(sensed) > 0),
        dawn,
        (1 - by_meter) / count / (FASTING_TARGET_MMOL_L * np.exp(log_glucose)) ** 2,
        by_meter / count,
        *insulin,
    )


def _pool(age_days: Ints) -> Floats:
    older = np.log(np.maximum(age_days / _DAYS_ONE_BY_ONE, 1))
    return np.minimum(age_days, _DAYS_ONE_BY_ONE) + np.floor(_POOLS_PER_E_FOLD * older)


def _pooled(columns: list[Floats], pools: Floats, now_min: float) -> tuple[Floats, Floats]:
    """The size and the means of each run of equal `pools`, by time, and one more row for now."""
    is_first = np.ones(len(pools), bool)
    is_first[1:] = pools[1:] != pools[:-1]
    (firsts,) = is_first.nonzero()
    count, means = np.ones(len(firsts) + 1), np.zeros((len(columns), len(firsts) + 1))
    if len(firsts):
        count[:-1] = np.bincount(is_first.cumsum())[1:]
        means[:, :-1] = np.add.reduceat(columns, firsts, axis=1) / count[:-1]
    means[0, -1] = max(now_min, means[0].max()) + 1
    order = means[0].argsort()
    return count[order], means[:, order]
