"""The weeks that a review replays."""

from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Ints
from dosefit.core.errors import NoAnswerError
from dosefit.physiology.type1 import BINS_PER_DAY, Diary
from dosefit.settings import habits, limits

_FORTNIGHT_BINS = 14 * BINS_PER_DAY
_SAME_RATIO = 0.1


def recent_weeks(diary: Diary) -> tuple[Diary, Ints]:
    """The last 28 days with usable readings, or 14 if the carb ratio was another before them.

    Also gives the bins of `diary` that it holds. The day before comes along, and is not `used`.
    """
    used = diary.used
    if (used & ~diary.basal_unknown).sum() >= limits.FEWEST_DAYS * BINS_PER_DAY:
        used = used & ~diary.basal_unknown
    if (days := used.sum() / BINS_PER_DAY) < limits.FEWEST_DAYS:
        raise NoAnswerError(
            "too_little_data",
            f"Only {days:.1f} days have sensor readings while insulin and food were logged. "
            f"A review of settings needs {limits.FEWEST_DAYS:g} days, and is good from about 14.",
        )
    fortnights_ago = (used[::-1].cumsum()[::-1] - 1) // _FORTNIGHT_BINS
    later, earlier = (replace(diary, used=used & (fortnights_ago == n)) for n in (0, 1))
    ratios = [r for part in (later, earlier) if (r := habits.carb_ratio_g_per_u(part)) is not None]
    changed = len(ratios) == 2 and abs(np.log(ratios[0] / ratios[1]).mean()) > _SAME_RATIO
    used = later.used if changed else later.used | earlier.used
    worn = np.flatnonzero(used.reshape(-1, BINS_PER_DAY).any(axis=1))
    days_kept = np.union1d(worn, np.maximum(worn - 1, 0))
    bins = (np.c_[days_kept] * BINS_PER_DAY + np.arange(BINS_PER_DAY)).ravel()
    return replace(diary, used=used).take(bins), bins
