"""What this person usually has on board, by time of day and glucose, and what is beyond it.

The networks learn what follows the usual. An effect far beyond it has no precedent, so nothing
says that unlogged food or a later dose will make up for it.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.forecast.effects import Effects
from dosefit.forecast.history import earlier_amounts
from dosefit.forecast.networks.outputs import (
    HORIZONS_MIN,
    ODDS_SCALE_MMOL_L,
    USUAL_ERROR_MMOL_L,
    Outlook,
)
from dosefit.physiology.injections import is_being_logged
from dosefit.record import Record, Series, grid
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_H

CAUSES = ("meals", "basal", "long_acting")
"""`meals` is the balance of boluses and food."""
_MEALS, _LONG_ACTING = 0, 2
_HOURS = np.arange(24.0)
_LEVELS_MMOL_L = np.array([3.0, 5, 7, 9, 12, 16])
TABLE_SHAPE = (len(_HOURS), len(_LEVELS_MMOL_L), 3, len(CAUSES), len(HORIZONS_MIN))
SAMPLED_MIN = 15.0

# These were set on the real and the simulated people of docs/accuracy-type1.md.
_NEARBY_H, _SOON_SAMPLES = 0.8, 4
_PRIOR_SAMPLES = 8.0
_PRIOR_SPREAD = np.outer([0.7, 0.3, 0.3], USUAL_ERROR_MMOL_L)  # by day; at night a tenth
_LEAST_SPREAD = np.outer([0.08, 0.08, 0.12], USUAL_ERROR_MMOL_L)
_COVERED_MEAL_SPREAD = 0.15  # of a meal with its bolus, whose balance is never known exactly
_LEAST_CHANCE, _MOST_CHANCE = 0.01, 0.95
# The excess, in usual spreads, that is as likely to act as not: if it lowers or raises glucose.
_EVEN_ODDS_DOWN, _EVEN_ODDS_UP = np.c_[[4.5, 12, 4]], np.c_[[5.5, 5, 4.5]]
_EVEN_ODDS_NIGHT_BOLUS = 1.65
# In the first hour the readings' trend already carries most of an effect.
_EARLY_FACTOR = np.array([4, 4, 3.4, 3, 1.8, 1.25, 1, 1])
# A sleeper does not notice a low. So until the readings can show whether food came with a night
# bolus, the risk and the band assume with this chance that none did, whatever the person's habit.
# The first hour is left to the networks: little has acted by then, and it would add false alarms.
_UNFED_NIGHT_CHANCE = 0.9 * (HORIZONS_MIN > 60)
_BOLUS_LAGS_MIN = np.array([0.0, 30, 45, 60, 75, 90, 105, 120, 180])
_RECENCY = np.array([1, 0.9, 0.75, 0.6, 0.45, 0.3, 0.15, 0])
_NEGLIGIBLE_U = 0.02
# Weights for the 5th, 50th and 95th percentiles that give a smooth quantity's mean.
_PERCENTILE_WEIGHTS = np.array([0.185, 0.63, 0.185])
# The chances between which an effect enters the far end of the band, and the middle.
_INTO_BAND, _INTO_MIDDLE = (0.04, 0.45), (0.45, 0.95)
# A record seldom shows a lack of background insulin. The curves understate it, since glucose's
# own return weakens too, and the networks expect corrections that do not work as well.
_LACK_GAIN, _BACKGROUND_ERROR = 1.75, 1.3
_LARGE_EFFECT_MMOL_L = 3.0


class Excess(NamedTuple):
    """Each of shape (causes, origins, horizons)."""

    mmol_l: Floats
    """The effect to come, beyond what is usual."""
    chance: Floats
    """That nothing makes up for it."""
    cautious_chance: Floats
    """At least `chance`. The risks and the far end of the band use it."""


class Situations(NamedTuple):
    """One value for each origin."""

    hour: Floats
    glucose_mmol_l: Floats
    logs_injections: Bools
    """If not, a lack of long-acting insulin is only a lack of entries."""
    bolus_recency: Floats
    """1 if the last hours' bolus insulin has only just been given, and 0 after 2 hours."""

    @classmethod
    def at(cls, record: Record, origins: Series) -> Self:
        hour = record.clock.minute_of_day(origins.t_min) / MIN_PER_H
        on_grid = partial(grid.bolus_u, record.bolus_u)
        weighted_u = earlier_amounts(on_grid, origins.t_min, _BOLUS_LAGS_MIN) * _RECENCY
        recency = weighted_u @ _RECENCY / (weighted_u.sum(axis=1) + _NEGLIGIBLE_U)
        return cls(hour, origins.values, is_being_logged(record, origins.t_min), recency)


@dataclass(frozen=True, eq=False)
class UsualEffects:
    table: Floats
    """By hour and glucose level: each cause's mean, and its root mean square below and above."""

    @classmethod
    def of(cls, effects: Effects, situations: Situations) -> Self:
        """From the effects at earlier readings, about `SAMPLED_MIN` apart."""
        apart_h = clock_difference(_HOURS[:, None], situations.hour, 24)
        by_hour = np.exp(-((apart_h / _NEARBY_H) ** 2) / 2)
        apart = np.arange(len(_LEVELS_MMOL_L))[:, None] - _level(situations.glucose_mmol_l)
        by_level = np.maximum(1 - abs(apart) / 1.5, 0)
        table = np.zeros(TABLE_SHAPE)
        for cause, values in enumerate(_by_cause(effects).swapaxes(0, 1)):
            weights = by_hour
            if cause == _LONG_ACTING and situations.logs_injections.any():
                weights = by_hour * situations.logs_injections
            near = weights[:, None] * by_level
            mean, below, above = np.moveaxis(table[:, :, :, cause], 2, 0)
            if cause != _MEALS:  # with no bolus or food on board, nothing is unusual
                overall = weights.sum(axis=0) @ values / (weights.sum() + 1e-9)
                mean[:] = _local_mean(values, weights, near, overall, 1.0)
            excess = values - _looked_up(mean, situations)
            prior = np.outer(1.1 - _night(_HOURS), _PRIOR_SPREAD[cause]) ** 2
            falls, rises = np.minimum(excess, 0) ** 2, np.maximum(excess, 0) ** 2
            falls = _largest_soon(falls) if cause == _MEALS else falls
            for spread, squares in (below, falls), (above, rises):
                spread[:] = np.sqrt(_local_mean(squares, weights, near, prior, _PRIOR_SAMPLES))
        return cls(table)

    def excess(self, effects: Effects, situations: Situations) -> Excess:
        mean, below, above = _looked_up(self.table, situations).swapaxes(0, 1)
        excess = _by_cause(effects) - mean
        unlogged = ~situations.logs_injections
        excess[unlogged, _LONG_ACTING] = np.minimum(excess[unlogged, _LONG_ACTING], 0)
        down = np.tile(_EVEN_ODDS_DOWN, (len(excess), 1, 1))
        at_night = _EVEN_ODDS_NIGHT_BOLUS / _EVEN_ODDS_DOWN[_MEALS]
        down[:, _MEALS] *= at_night ** _night(situations.hour)[:, None]
        spread = np.hypot(np.where(excess < 0, below, above), _LEAST_SPREAD)
        covered = np.minimum(-effects.bolus, effects.food)
        spread[:, _MEALS] = np.hypot(spread[:, _MEALS], _COVERED_MEAL_SPREAD * covered)
        odds = (excess / spread / np.where(excess < 0, down, _EVEN_ODDS_UP) / _EARLY_FACTOR) ** 4
        chance = np.interp(odds / (1 + odds), [_LEAST_CHANCE, 1], [0, _MOST_CHANCE])
        cautious = chance.copy()
        cautious[:, _MEALS] = np.maximum(chance[:, _MEALS], _unfed_chance(effects, situations))
        return Excess(*(x.swapaxes(0, 1) for x in (excess, chance, cautious)))


def _unfed_chance(effects: Effects, situations: Situations) -> Floats:
    """The least chance that a recent night bolus acts, as far as no logged food covers it."""
    uncovered = np.maximum(-effects.bolus - effects.food, 0) / np.maximum(-effects.bolus, 1e-9)
    asleep = np.minimum(2 * _night(situations.hour), 1)
    return _UNFED_NIGHT_CHANCE * uncovered * (asleep * situations.bolus_recency)[:, None]


def _largest_soon(values: Floats) -> Floats:
    """Within the next hour, so that a bolus counts at the glucose at which it was given."""
    padded = np.pad(values, [(0, _SOON_SAMPLES), (0, 0)])
    return np.max([padded[i : i + len(values)] for i in range(_SOON_SAMPLES + 1)], axis=0)


def _local_mean(
    values: Floats, by_hour: Floats, near: Floats, prior: Floats, prior_samples: float
) -> Floats:
    """By hour and level, drawn toward the hour's mean at any level, and that toward the prior."""
    hourly = by_hour @ values + prior_samples * prior
    hourly /= by_hour.sum(axis=1, keepdims=True) + prior_samples
    local = near @ values + _PRIOR_SAMPLES * hourly[:, None]
    return local / (near.sum(axis=2, keepdims=True) + _PRIOR_SAMPLES)


def _by_cause(effects: Effects) -> Floats:
    return np.stack([effects.bolus + effects.food, effects.basal, effects.long_acting], axis=1)


def _night(hour: Floats) -> Floats:
    """1 while most people sleep, and so neither eat nor notice a low."""
    return np.interp(hour, [5, 7, 22, 24], [1, 0, 0, 1])


def _level(glucose_mmol_l: Floats) -> Floats:
    return np.interp(glucose_mmol_l, _LEVELS_MMOL_L, np.arange(len(_LEVELS_MMOL_L)))


def _looked_up(table: Floats, situations: Situations) -> Floats:
    """Between the table's hours and levels, so that nothing jumps from one reading to the next."""
    hours, levels = situations.hour, _level(situations.glucose_mmol_l)
    hour, level = hours.astype(int), np.minimum(levels.astype(int), table.shape[1] - 2)
    later, higher = (x.reshape(-1, *[1] * (table.ndim - 2)) for x in (hours - hour, levels - level))
    before, after = (
        table[h, level] + higher * (table[h, level + 1] - table[h, level])
        for h in (hour % 24, (hour + 1) % 24)
    )
    return before + later * (after - before)


def with_excess(
    outlook: Outlook, excess: Excess, error_factor: float, now_mmol_l: Floats
) -> Outlook:
    for cause, effect_mmol_l, *chances in zip(CAUSES, *excess, strict=True):
        if cause == "meals":
            outlook = with_effect(outlook, effect_mmol_l, error_factor, *chances)
        else:
            scaled_mmol_l = np.where(effect_mmol_l > 0, _LACK_GAIN, 1) * effect_mmol_l
            factor = error_factor * _BACKGROUND_ERROR
            outlook = with_effect(outlook, scaled_mmol_l, factor, *chances)
    # Far from their training data, the networks may expect a return that nothing will bring about.
    # So the band also reaches the present glucose plus the effects that are likely enough.
    shares = np.interp(excess.cautious_chance, _INTO_BAND, (0, 1))
    effect_mmol_l = (shares * excess.mmol_l).sum(axis=0)
    weight = np.minimum(abs(effect_mmol_l) / _LARGE_EFFECT_MMOL_L, 1)
    unopposed = now_mmol_l[:, None] + effect_mmol_l
    return outlook._replace(
        low=outlook.low + weight * (effect_mmol_l < 0) * np.minimum(unopposed - outlook.low, 0),
        high=outlook.high + weight * (effect_mmol_l > 0) * np.maximum(unopposed - outlook.high, 0),
    )


def with_effect(
    outlook: Outlook,
    effect_mmol_l: Floats,
    error_factor: float,
    chance: Floats | float = 1.0,
    cautious_chance: Floats | float = 1.0,
) -> Outlook:
    """The effect comes with that `chance`, and is then up to `error_factor` times more or less.

    Like the quantiles of a mixture, the band's far end makes room for the effect well before it
    is likely, the middle follows once it is, and the near end once nothing else is.
    """
    if not (effect_mmol_l * cautious_chance).any():
        return outlook
    shifts = np.array([effect_mmol_l * f for f in (error_factor, 1, 1 / error_factor)])

    def risk(without: Floats, toward_mmol_l: Floats) -> Floats:
        odds_ratio = np.exp(np.clip(toward_mmol_l / ODDS_SCALE_MMOL_L, -25, 25))
        each = without * odds_ratio / (1 - without + without * odds_ratio)
        return without + cautious_chance * (_PERCENTILE_WEIGHTS @ each.swapaxes(0, 1) - without)

    far = shifts[0] * np.interp(cautious_chance, _INTO_BAND, (0, 1))
    near = shifts[2] * chance**8
    return Outlook(
        outlook.glucose_mmol_l + np.interp(chance, _INTO_MIDDLE, (0, 1)) * effect_mmol_l,
        outlook.low + np.minimum(far, near),
        outlook.high + np.maximum(far, near),
        risk(outlook.p_low, -shifts),
        risk(outlook.p_high, shifts / 2),  # errors are about twice as wide at high glucose
    )
