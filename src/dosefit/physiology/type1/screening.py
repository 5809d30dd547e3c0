"""What a fit must not learn from: typing errors, doses without an amount, and lapsed logs."""

from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.physiology.type1.intake import BINS_PER_DAY
from dosefit.record import Record, Series
from dosefit.record.record import UNSIZED_BOLUS
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_LONGEST_SILENCE_MIN = 36 * MIN_PER_H
_LOG_REACH_MIN = 9 * MIN_PER_H
_FAST_ACTS_MIN = 6 * MIN_PER_H
_IMPLAUSIBLE_FACTOR = 4
_IMPLAUSIBLE_LONG_ACTING_FACTOR = 2.5


def without_implausible(record: Record) -> tuple[Record, list[str]]:
    """The record without entries of implausible size, or the readings that they may have moved."""
    bolus = _implausible(record.bolus_u, _IMPLAUSIBLE_FACTOR)
    food = _implausible(record.carbs_g, _IMPLAUSIBLE_FACTOR)
    injection = _implausible(record.long_acting_u, _IMPLAUSIBLE_LONG_ACTING_FACTOR)
    unsized_min = record.unsized_doses.t_min[record.unsized_doses.values == UNSIZED_BOLUS]
    fast_min = np.sort(np.r_[unsized_min, record.bolus_u.t_min[bolus], record.carbs_g.t_min[food]])
    slow_min = record.long_acting_u.t_min[injection]
    rates, rate = record.basal_u_per_h, _implausible_rates(record)
    notes = []
    if len(fast_min):
        notes.append(
            f"Left out each bolus or meal of unknown or implausible size ({len(fast_min)}), "
            "with the 6 h after it."
        )
    if len(slow_min):
        notes.append(
            f"Left out each long-acting dose of implausible size ({len(slow_min)}), "
            "with the day after it."
        )
    if rate.any():
        notes.append(
            f"Left out each basal rate of implausible size ({rate.sum()}), with the 6 h after it."
        )
    if not notes:
        return record, notes

    def unaffected(readings: Series) -> Series:
        fast, slow = (
            readings.t_min - Series(t_min, t_min).held_at(readings.t_min)
            for t_min in (fast_min, slow_min)
        )
        # Of the rates that ran in the hours before each reading, how many were implausible.
        first = rates.t_min.searchsorted(readings.t_min - _FAST_ACTS_MIN, "right") - 1
        running = np.append(0, rate.cumsum())
        pumped = running[rates.t_min.searchsorted(readings.t_min)] - running[first.clip(0)]
        return readings[~((fast < _FAST_ACTS_MIN) | (slow < MIN_PER_DAY) | (pumped > 0))]

    screened = replace(
        record,
        glucose_mmol_l=unaffected(record.glucose_mmol_l),
        out_of_range=unaffected(record.out_of_range),
        basal_u_per_h=Series(rates.t_min, np.where(rate, np.nan, rates.values)),
        bolus_u=record.bolus_u[~bolus],
        carbs_g=record.carbs_g[~food],
        long_acting_u=record.long_acting_u[~injection],
    )
    return screened, notes


def while_logged(record: Record, t_min: Floats, used: Bools) -> tuple[Bools, list[str]]:
    """`used` without the times at which a log had lapsed, since no entry then is not no dose."""
    notes = []
    for name, log in (("bolus", record.bolus_u), ("food", record.carbs_g)):
        silences_min = np.diff(log.t_min, prepend=-np.inf, append=np.inf)
        entries_min, after = np.r_[-np.inf, log.t_min, np.inf], log.t_min.searchsorted(t_min)
        nearest_min = np.minimum(t_min - entries_min[after], entries_min[after + 1] - t_min)
        lapsed = (silences_min[after] > _LONGEST_SILENCE_MIN) & (nearest_min > _LOG_REACH_MIN)
        # A log that is hardly ever kept says nothing about when the person stopped logging.
        if (used & ~lapsed).sum() >= min(used.sum() / 2, 7 * BINS_PER_DAY):
            if (days := (used & lapsed).sum() / BINS_PER_DAY) >= 0.5:
                notes.append(f"Left out {days:.1f} days in which the {name} log had lapsed.")
            used = used & ~lapsed
    return used, notes


def _implausible_rates(record: Record) -> Bools:
    """A rate is held, so it also counts on the days that have no entry."""
    rates, readings_min = record.basal_u_per_h, record.glucose_mmol_l.t_min
    midnights_min = MIN_PER_DAY * np.unique(readings_min // MIN_PER_DAY)
    t_min = np.union1d(rates.t_min, midnights_min)
    odd = _implausible(Series(t_min, rates.held_at(t_min)), _IMPLAUSIBLE_FACTOR)
    return odd[t_min.searchsorted(rates.t_min)]


def _implausible(log: Series, factor: float) -> Bools:
    """Entries so far above the usual day's largest that they are probably typing errors."""
    sized = log[log.values > 0]
    firsts = np.flatnonzero(np.diff(sized.t_min // MIN_PER_DAY, prepend=-np.inf))
    largest = np.maximum.reduceat(sized.values, firsts)
    usual = np.quantile(largest, 0.75, method="lower") if len(largest) > 1 else np.inf
    return log.values > factor * usual
