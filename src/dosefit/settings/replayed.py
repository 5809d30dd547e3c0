"""The recent weeks under the current settings, and how each block of a setting would move them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.physiology.type1 import BINS_PER_DAY, Diary, Intake, glucose_change
from dosefit.physiology.type1.intake import BINS_PER_H, BINS_PER_STEP, around
from dosefit.physiology.type1.uncertainty import Type1Estimate
from dosefit.record import Series
from dosefit.record.metrics import CgmMetrics, cgm_metrics
from dosefit.replay.band import replayed_mmol_l
from dosefit.settings import habits
from dosefit.settings.readings import Readings
from dosefit.settings.result import ReplayedDay
from dosefit.settings.schedules import Block, Schedules, Setting

BEST_MMOL_L = 6.2
"""The reading that costs nothing in the search."""

_DRAWS = 8
_NUDGE = 0.1
_LOWEST_MMOL_L = 2.5
_USUAL_DAYS = 5
_MAYBE_CORRECTED_MMOL_L = 7.0
# The loop will go on helping, so only this share of its usual help is taken out of the replay.
_LOOP_SHARE = 0.5
_LOOP_WINDOW = np.hanning(4 * BINS_PER_H + 1)
# `unexplained_food_g` shrinks what it finds.
_UNDERESTIMATE = 1.33
_DIGESTING_BINS, _LAST_HOUR_BINS = (6, 29), (0, BINS_PER_H - 1)  # ahead, and back
_TREATED_UNDER_MMOL_L = 5.8
# An hour's unlogged food ends a fast, or counts as a treatment, if it would need the average
# insulin of so many minutes.
_SNACK_MIN, _TREATMENT_MIN = 30, 10
_FASTING_AFTER_H = (3, 6)


@dataclass(frozen=True)
class Food:
    """Food that was never logged, and the times of fasting, for each bin of the diary."""

    unlogged_g: Floats
    treatments_g: Floats
    """The part that was eaten at or near a low."""
    treated: Bools
    """Whether the last hour's treatments are more than sensor noise would give."""
    fasting: Floats
    """From 0 just after food to 1."""

    @classmethod
    def from_unexplained(cls, diary: Diary, unexplained_g: Floats, estimate: Type1Estimate) -> Self:
        # A rise from just before a logged meal on is that meal's, however it was counted.
        unlogged_g = _UNDERESTIMATE * unexplained_g * (around(diary.food_g, *_DIGESTING_BINS) == 0)
        glucose = np.pad(diary.filled_mmol_l, (BINS_PER_H // 2, BINS_PER_H // 4), "edge")
        lowest = sliding_window_view(glucose, 3 * BINS_PER_H // 4 + 1).min(axis=1)
        treatments_g = unlogged_g * (lowest < _TREATED_UNDER_MMOL_L)
        p = estimate.parameters
        g_per_min = p.mean_insulin * p.expected_ratio
        snack_g = _SNACK_MIN * g_per_min
        treated = around(treatments_g, *_LAST_HOUR_BINS) > _TREATMENT_MIN * g_per_min
        ate = (diary.food_g > 0) | (around(unlogged_g - treatments_g, *_LAST_HOUR_BINS) > snack_g)
        ate |= (diary.bolus_u * p.expected_ratio > snack_g) & ~habits.lone_corrections(diary)
        bins = np.arange(len(ate))
        since_h = (bins - np.maximum.accumulate(bins * ate)) / BINS_PER_H
        return cls(unlogged_g, treatments_g, treated, np.interp(since_h, _FASTING_AFTER_H, [0, 1]))


@dataclass(frozen=True)
class Replayed:
    """One column for each 15 minutes that counts. Glucose is on the log scale."""

    day: Ints
    hour: Ints
    fasting: Floats
    """From 0 just after food to 1."""
    as_lived: Floats
    """Under the current settings. Lows are judged by this."""
    untreated: Floats
    """Less insulin is judged by this, since it spares the food that was eaten against lows."""
    without_unlogged_food: Floats
    """More insulin is judged by this: food with no bolus is no reason to change a setting."""
    slopes: Floats
    """To the log of each block's insulin, as (posterior draws, blocks, columns)."""


@dataclass(frozen=True)
class Replays:
    """The reviewed weeks, to be run under other settings."""

    diary: Diary
    estimate: Type1Estimate
    current: Schedules

    def of_blocks(self, blocks: list[Block], food: Food, closed_loop: bool) -> Replayed:
        diary, counted = self.diary, self.diary.used[::BINS_PER_STEP]
        glucose = diary.filled_mmol_l[::BINS_PER_STEP]
        taken_g = np.array([0 * food.unlogged_g, food.treatments_g, food.unlogged_g])
        scheduled = replace(self._on_schedule(food, closed_loop), food_g=diary.food_g - taken_g)
        # With no unlogged food the three runs are one.
        as_lived, untreated, without_food = np.broadcast_to(
            glucose + self._change(self.estimate.values, scheduled), (3, len(glucose))
        )
        # The corrections that followed such food stay in, and must not pass for too much basal.
        without_food = np.maximum(without_food, np.minimum(untreated, BEST_MMOL_L))
        nudged = self._with_more(
            {
                setting: np.array([_NUDGE * b.hours * (b.setting is setting) for b in blocks])
                for setting in self.current
            }
        )
        changes = np.array([self._change(values, nudged) for values in self.estimate.draws(_DRAWS)])
        slopes = np.log1p(np.maximum(changes / glucose, -0.5)) / np.log1p(_NUDGE)
        return Replayed(
            day=np.flatnonzero(counted) * BINS_PER_STEP // BINS_PER_DAY,
            hour=diary.hour[::BINS_PER_STEP][counted],
            fasting=food.fasting[::BINS_PER_STEP][counted],
            as_lived=np.log(as_lived[counted].clip(_LOWEST_MMOL_L)),
            untreated=np.log(untreated[counted].clip(_LOWEST_MMOL_L)),
            without_unlogged_food=np.log(without_food[counted].clip(_LOWEST_MMOL_L)),
            slopes=slopes[..., counted],
        )

    def change_mmol_l(self, suggested: Schedules) -> Floats:
        """What the step from the current settings to these does, every 15 minutes."""
        shares = {}
        for setting, values in self.current.items():
            factor = np.divide(suggested[setting], values, out=np.ones(24), where=values > 0)
            shares[setting] = setting.scaled(np.ones(24), factor) - 1
        return self._change(self.estimate.values, self._with_more(shares))[0]

    def largest_drop_mmol_l_per_u(self) -> float:
        """Within hours of a small bolus, at the times when it does much, as at a high reading."""
        diary, every = self.diary, 15 * BINS_PER_H
        dose_u = 20 * self.estimate.parameters.mean_insulin
        doses_u = dose_u * (np.arange(len(diary.t_min)) % every == 0)
        change = self._change(self.estimate.values, replace(diary, bolus_u=diary.bolus_u + doses_u))
        starts = np.flatnonzero(doses_u) // BINS_PER_STEP
        return float(np.quantile(-np.minimum.reduceat(change[0], starts), 0.75) / dose_u)

    def _change(self, values: Floats, intake: Intake) -> Floats:
        return glucose_change(self.diary, values, intake, bins_per_step=BINS_PER_STEP)

    def _with_more(self, shares: Schedules) -> Intake:
        """With so much more of each setting's insulin in each hour."""
        diary, hour = self.diary, self.diary.hour
        correction_u = self._correction_u()

        def more(setting: Setting, given_u: Floats) -> Floats:
            return shares.get(setting, np.zeros(24))[..., hour] * given_u

        basal_u = self.current.get(Setting.BASAL, np.zeros(24))[hour] / BINS_PER_H
        return Intake(
            basal_u=diary.basal_u + more(Setting.BASAL, basal_u),
            bolus_u=diary.bolus_u
            + more(Setting.CARB_RATIO, diary.bolus_u - correction_u)
            + more(Setting.CORRECTION, correction_u),
            long_acting_u=diary.long_acting_u + more(Setting.LONG_ACTING, diary.long_acting_u),
            food_g=diary.food_g,
        )

    def _correction_u(self) -> Floats:
        """The part of each bolus that answered a high reading."""
        diary = self.diary
        if (ratio := self.current.get(Setting.CARB_RATIO)) is None:
            return diary.bolus_u * habits.lone_corrections(diary)
        for_carbs_u = around(diary.food_g / ratio[diary.hour])
        extra_share = 1 - for_carbs_u / np.maximum(around(diary.bolus_u), 1e-9)
        return diary.bolus_u * extra_share.clip(0) * (diary.filled_mmol_l > _MAYBE_CORRECTED_MMOL_L)

    def _on_schedule(self, food: Food, closed_loop: bool) -> Diary:
        """With the current basal in place of what was usual then. Temporary changes stay."""
        diary = self.diary
        if Setting.LONG_ACTING in self.current:
            daily_u = _usual(diary.long_acting_u).sum(axis=1)
            more_u = (self.current[Setting.LONG_ACTING][0] - daily_u) / BINS_PER_DAY
            return replace(diary, long_acting_u=diary.long_acting_u + more_u.repeat(BINS_PER_DAY))
        if Setting.BASAL not in self.current:
            return diary
        scheduled_u = self.current[Setting.BASAL][diary.hour] / BINS_PER_H
        if closed_loop:
            weight = food.fasting * diary.used
            more_u = _LOOP_SHARE * _daily_mean(scheduled_u - diary.basal_u, weight)
        else:
            more_u = scheduled_u - _usual(diary.basal_u).ravel()
        return replace(diary, basal_u=diary.basal_u + more_u * ~diary.basal_unknown)


def _usual(amounts: Floats) -> Floats:
    """The median of the days nearby at each time of day, as (days, bins)."""
    by_day = np.pad(amounts.reshape(-1, BINS_PER_DAY), [(_USUAL_DAYS // 2,), (0,)], "reflect")
    return np.median(sliding_window_view(by_day, _USUAL_DAYS, axis=0), axis=-1)


def _daily_mean(amounts: Floats, weight: Floats) -> Floats:
    """The weighted mean near each time of day. Where weight is scarce, it nears that of all."""
    total, count = (
        np.convolve(np.tile(x.reshape(-1, BINS_PER_DAY).mean(axis=0), 3), _LOOP_WINDOW, "same")
        for x in (amounts * weight, weight + 1e-9)
    )
    mean = (total + total.mean()) / (count + count.mean())
    return np.resize(mean[BINS_PER_DAY:-BINS_PER_DAY], len(amounts))


@dataclass(frozen=True)
class Outcomes:
    """The policy checks the same figures that the result shows."""

    observed: Readings
    replays: Replays

    def metrics(self, suggested: Schedules) -> CgmMetrics:
        return cgm_metrics(Series(self.observed.sensor.t_min, self._glucose_mmol_l(suggested)))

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
        readings, steps_min = self.observed.sensor, self.replays.diary.t_min[::BINS_PER_STEP]
        change = np.interp(readings.t_min, steps_min, self.replays.change_mmol_l(suggested))
        # Rounding errors of the run must not move a reading over a threshold.
        return replayed_mmol_l(readings.values, change.round(6))
