"""Whether a pump sets its own basal rate."""

import numpy as np

from dosefit.physiology.type1 import BINS_PER_DAY, Diary
from dosefit.record import Record

_DIFFERS_BY, _SHARE_OF_TIME = 0.05, 0.25
_FEWEST_CHANGES_PER_DAY = 12


def is_closed_loop(record: Record, diary: Diary) -> bool:
    """A loop changes its rate many times a day, and unlike the days before and after."""
    if record.pump_settings and record.pump_settings.closed_loop:
        return True
    by_day = np.where(diary.basal_unknown, np.nan, diary.basal_u).reshape(-1, BINS_PER_DAY)
    by_day /= diary.basal_u.mean() + 1e-9
    known_days = (~diary.basal_unknown).sum() / BINS_PER_DAY
    if (abs(np.diff(by_day)) > 1e-6).sum() < _FEWEST_CHANGES_PER_DAY * known_days:
        return False
    steps = abs(np.diff(by_day, axis=0))
    if len(steps) > 1:
        steps = np.minimum(steps[1:], steps[:-1])
    known = steps[~np.isnan(steps)]
    return bool(len(known) and (known > _DIFFERS_BY).mean() > _SHARE_OF_TIME)
