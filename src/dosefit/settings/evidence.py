"""What the readings and doses say about each block, beside the replay's estimate."""

import numpy as np

from dosefit.arrays import Bools
from dosefit.physiology.type1 import Diary
from dosefit.settings import habits
from dosefit.settings.habits import BINS_PER_H, around_meal
from dosefit.settings.replayed import Replayed
from dosefit.settings.schedules import Block, Schedules, Setting

_BOLUS_SHOWS_H = 4
_BASAL_SHOWS_H = (1, 3)
_LATEST_MEALS = 9
_FASTING = 0.6
_FEWEST_FASTING_PER_DAY = 8
_Q = 0.5


def doses_of(diary: Diary, block: Block) -> Bools:
    """The bins with a meal or a correction of this block."""
    find = habits.bolused_meals if block.setting is Setting.CARB_RATIO else habits.lone_corrections
    return diary.used & find(diary) & block.hours[habits.hour_of(diary)]


def use_of(diary: Diary, block: Block, current: Schedules) -> float:
    """The usual bolus at the latest meals, as a share of what the carb ratio gives."""
    if block.setting is not Setting.CARB_RATIO:
        return 1.0
    meals = np.flatnonzero(doses_of(diary, block))[-_LATEST_MEALS:]
    due_u = around_meal(diary.carbs_g / current[block.setting][habits.hour_of(diary)])
    return float(np.median(around_meal(diary.bolus_u)[meals] / due_u[meals])) if len(meals) else 0


def after_doses_mmol_l(diary: Diary, block: Block) -> float | None:
    """The median reading four hours after the block's boluses."""
    lag = _BOLUS_SHOWS_H * BINS_PER_H
    readings = diary.sensor_mmol_l[np.pad(doses_of(diary, block), (lag, 0))[:-lag] & diary.used]
    return float(np.median(readings)) if len(readings) else None


def fasting_mmol_l(replayed: Replayed, block: Block) -> float | None:
    """The median while the block's basal acts. Where the person seldom fasts then, of all hours."""
    first_h, last_h = _BASAL_SHOWS_H
    fasting = replayed.fasting >= _FASTING
    own = fasting & np.roll(block.with_following(last_h - first_h), first_h)[replayed.hour]
    days = len(np.unique(replayed.day))
    chosen = own if own.sum() >= _FEWEST_FASTING_PER_DAY * days else fasting
    if chosen.sum() < days:
        return None
    return float(np.exp(np.quantile(replayed.without_unlogged_food[chosen], _Q)))
