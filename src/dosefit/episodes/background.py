"""What glucose does away from logged meals: rises like those after food, and the fasting level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.episodes.course import ORDINARY_MMOL_L, Course, within
from dosefit.episodes.meals import Log
from dosefit.physiology.type1.intake import BINS_PER_H, convolve
from dosefit.record.metrics import is_below

_HALF_HOUR, _QUARTER_HOUR = BINS_PER_H // 2, BINS_PER_H // 4
_DIGESTING_BINS, _FASTING_AFTER_BINS = 3 * _HALF_HOUR, 5 * BINS_PER_H
# Before this hour people seldom eat, so a rise counts as food only if it is as steep as food's.
_WAKING_HOUR, _STEEP_MMOL_L_PER_H = 7, 3.0
_DAY = np.hanning(24 * BINS_PER_H + 1)
_USUAL_LEVEL_BINS = 200
"""The record's fasting level counts as so many bins beside a day's own."""
_LEVEL_OF_OBSERVED = np.array([0.7, 2.0])
"""The level is at least and at most so many times as far from the target as fasting readings."""
_IDLE_MMOL_L, _SUDDEN_MMOL_L = 0.5, 2.0
_LOOP_DELIVERS_OVER_MMOL_L = 7.0


@dataclass(frozen=True)
class Background:
    """Arrays are by bin, and effects say how much higher glucose was."""

    rises: list[tuple[int, int]]
    """The first and the last bin of each run of unexplained food that no logged meal began."""
    level_mmol_l: Floats
    """Where glucose settles on the usual basal."""
    changed_basal_mmol_l: Floats
    """The effect of basal insulin that was not as usual."""
    basal_alone: Bools
    """When neither food nor a bolus can have taken glucose where it was."""
    basal_mmol_l: Floats
    """The whole effect of too much or too little basal insulin."""

    @classmethod
    def find(cls, course: Course, log: Log, unlogged_g: Floats, closed_loop: bool) -> Self:
        diary, drop = course.diary, course.drop_mmol_l_per_u
        glucose = diary.filled_mmol_l
        at_low = within(is_below(glucose), _QUARTER_HOUR, _QUARTER_HOUR + 1)
        rises = _rises(course, unlogged_g, at_low)
        disturbed = diary.food_g > 0
        disturbed[[first for first, _ in rises]] = True
        # A closed loop's own corrections go on through a fast.
        disturbed[[bolus.bin for bolus in log.lone_boluses if not closed_loop]] = True
        fasting = diary.used & ~within(disturbed, 0, _FASTING_AFTER_BINS)
        level = _fasting_level(course, fasting)

        less_u = course.usual_basal_u - diary.basal_u - diary.long_acting_u
        if closed_loop:  # its rate answers glucose, unless it stops while glucose is well up
            less_u *= (diary.basal_u == 0) & (glucose > _LOOP_DELIVERS_OVER_MMOL_L)
        changed, off = convolve(less_u, drop), glucose - ORDINARY_MMOL_L
        # A sudden fall is more like exercise, or like pressure on the sensor.
        sudden = within(np.roll(glucose, _HALF_HOUR) - glucose > _SUDDEN_MMOL_L, 0, BINS_PER_H)
        idle = (convolve(diary.bolus_u, drop) < _IDLE_MMOL_L) & ~sudden
        alone = np.where(off > 0, fasting, idle)
        basal = changed + level - ORDINARY_MMOL_L
        basal = np.where(alone & (basal * off < off**2), off, basal)
        return cls(rises, level, changed, alone, basal)


def _rises(course: Course, unlogged_g: Floats, at_low: Bools) -> list[tuple[int, int]]:
    if not len(bins := np.flatnonzero(unlogged_g > 0)):
        return []
    eaten, rest = course.diary.food_g > 0, course.rest_mmol_l
    with_meal = within(eaten, _QUARTER_HOUR + 1, _QUARTER_HOUR)
    free = ~with_meal & (at_low | ~within(eaten, 0, _DIGESTING_BINS))
    hourly = np.roll(rest, -BINS_PER_H) - rest
    steep = within(hourly > _STEEP_MMOL_L_PER_H, _HALF_HOUR, _HALF_HOUR)
    free &= at_low | steep | (course.diary.hour >= _WAKING_HOUR)
    new = np.diff(bins, prepend=-BINS_PER_H) > _QUARTER_HOUR
    runs = zip(bins[new].tolist(), bins[np.roll(new, -1)].tolist(), strict=True)
    return [(first, last) for first, last in runs if free[first]]


def _fasting_level(course: Course, fasting: Bools) -> Floats:
    """Where glucose was heading, since a treated low or the next meal ends most fasts early."""
    if fasting.sum() < 3 * BINS_PER_H:
        return np.full(len(fasting), ORDINARY_MMOL_L)
    rest, kept = course.rest_mmol_l, course.kept[_HALF_HOUR]
    heading = (rest - kept * np.roll(rest, _HALF_HOUR)) / (1 - kept)
    usual = np.median(heading[fasting])
    near, weight = (np.convolve(x * fasting, _DAY, "same") for x in (heading - usual, 1))
    observed = np.median(course.diary.filled_mmol_l[fasting])
    least, most = np.sort(ORDINARY_MMOL_L + (observed - ORDINARY_MMOL_L) * _LEVEL_OF_OBSERVED)
    return (usual + near / (weight + _USUAL_LEVEL_BINS)).clip(least, most)
