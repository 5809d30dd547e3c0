"""The part of a record in which glucose, insulin and food were all kept, in five-minute bins."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.errors import InputError, NoAnswerError
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.record import BOLUS
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

BIN_MIN = 5.0
BINS_PER_DAY = round(MIN_PER_DAY / BIN_MIN)
FEWEST_DAYS = 2
MOST_DAYS = 3660

_LONGEST_BRIDGE_MIN = 21.0
_LONGEST_SILENCE_MIN = 36 * MIN_PER_H
_LOG_REACH_MIN = 9 * MIN_PER_H
_BOLUS_ACTS_MIN = 6 * MIN_PER_H
_SLIP_FACTOR = 4


@dataclass(frozen=True)
class Diary:
    """Whole days of bins. Glucose is at each bin's start, and NaN where it is not to be used."""

    t_min: Floats
    wall_min: Floats
    glucose_mmol_l: Floats
    basal_u: Floats
    """From the pump. Where it is unknown, the average of the rest stands in."""
    basal_unknown: Bools
    bolus_u: Floats
    long_acting_u: Floats
    """As it leaves the depot under the skin; all 0 if the log is patchy."""
    background_u_per_day: float | None
    """The usual basal and long-acting insulin, if there is any sign of it."""
    carbs_g: Floats
    uncounted_meals: Floats
    notes: tuple[str, ...]

    @property
    def used(self) -> Bools:
        return ~np.isnan(self.glucose_mmol_l)

    @property
    def days(self) -> float:
        return float(self.used.sum() / BINS_PER_DAY)

    @property
    def insulin_u(self) -> Floats:
        return self.basal_u + self.bolus_u + self.long_acting_u

    @property
    def has_counted_carbs(self) -> bool:
        return bool(np.count_nonzero(self.carbs_g[self.used]) >= 3)

    def per_day(self, amounts: Floats) -> float:
        return float(amounts[self.used].sum() / self.days)

    def centred(self, amounts: Floats) -> Floats:
        return amounts - amounts[self.used].mean()


def convolve(amounts: Floats, kernels: Floats) -> Floats:
    """Each row of `kernels` run over the amounts, with nothing before the first."""
    size = 1 << (len(amounts) + kernels.shape[-1]).bit_length()
    spectrum = np.fft.rfft(amounts, size) * np.fft.rfft(kernels, size)
    return np.fft.irfft(spectrum)[..., : len(amounts)]


def read_diary(record: Record) -> Diary:
    sensor = record.sensor_mmol_l()
    if len(sensor) < 2:
        raise _too_little(0)
    if (days := (sensor.t_min[-1] - sensor.t_min[0]) / MIN_PER_DAY) > MOST_DAYS:
        raise InputError(
            "too_long", f"The record spans {days:.0f} days. Give at most {MOST_DAYS} at a time."
        )
    edges_min = sensor.t_min[0] + BIN_MIN * np.arange((days // 1 + 1) * BINS_PER_DAY + 1)
    glucose, notes = _while_logged(record, edges_min[:-1], _sample(sensor, edges_min[:-1]))
    used = ~np.isnan(glucose)
    if used.sum() < FEWEST_DAYS * BINS_PER_DAY * 0.9:
        raise _too_little(used.sum() / BINS_PER_DAY)
    first, last = np.flatnonzero(used)[[0, -1]] // BINS_PER_DAY * BINS_PER_DAY
    kept = slice(first, last + BINS_PER_DAY)
    edges_min, glucose, used = edges_min[first : kept.stop + 1], glucose[kept], used[kept]

    basal_u = grid.basal_u(record.basal_u_per_h, edges_min)
    unknown = np.isnan(basal_u)
    basal_u[unknown] = basal_u[used & ~unknown].mean() if (used & ~unknown).any() else 0.0
    if (share := unknown[used].mean()) > 0.02:
        notes.append(f"Pump basal is unknown for {share:.0%} of the time, and counts as drift.")
    long_acting_u, injected_u_per_day = _long_acting(record, edges_min, used)
    if injected_u_per_day and not long_acting_u.any():
        notes.append("The log of long-acting insulin is patchy, so that insulin counts as drift.")
    if not record.has_pump and not injected_u_per_day:
        notes.append("No basal or long-acting insulin is logged, so any counts as drift.")

    boluses, meals = (
        record.bolus_u[~_slips(record.bolus_u)],
        record.carbs_g[~_slips(record.carbs_g)],
    )
    diary = Diary(
        t_min=edges_min[:-1],
        wall_min=record.clock.wall_min(edges_min[:-1]),
        glucose_mmol_l=glucose,
        basal_u=basal_u,
        basal_unknown=unknown,
        bolus_u=grid.bolus_u(boluses, edges_min),
        long_acting_u=long_acting_u,
        background_u_per_day=float(basal_u[used].mean() * BINS_PER_DAY + injected_u_per_day)
        or None,
        carbs_g=grid.totals(meals, edges_min),
        uncounted_meals=grid.counts(meals[np.isnan(meals.values)], edges_min),
        notes=tuple(notes),
    )
    if np.ptp(diary.insulin_u[diary.used]) < 1e-6:
        raise NoAnswerError(
            "no_insulin",
            "The record shows no bolus and no change in insulin while the sensor was worn, so "
            "nothing tells what insulin does. Add the pump's or the pen's log.",
        )
    if np.ptp(glucose[used]) < 0.5:
        raise NoAnswerError("flat_glucose", "The sensor's readings never change. Check its export.")
    return diary


def _too_little(days: float) -> NoAnswerError:
    return NoAnswerError(
        "too_little_data",
        f"Only {days:.1f} days have sensor readings while insulin and food were logged. "
        f"Response curves need {FEWEST_DAYS} days, and are good from about 14.",
    )


def _sample(sensor: Series, t_min: Floats) -> Floats:
    """The sensor at these times, bridging the steps of a 15-minute sensor but no real gap."""
    after = sensor.t_min.searchsorted(t_min).clip(1, len(sensor) - 1)
    bridged = np.diff(sensor.t_min)[after - 1] <= _LONGEST_BRIDGE_MIN
    return np.where(bridged, np.interp(t_min, sensor.t_min, sensor.values, right=np.nan), np.nan)


def _while_logged(record: Record, t_min: Floats, glucose: Floats) -> tuple[Floats, list[str]]:
    """Blank the readings at which a log had lapsed, since no entry then does not mean no dose."""
    notes = []
    unsized_min = record.unsized_doses.t_min[record.unsized_doses.values == BOLUS]
    slips_min = [log.t_min[_slips(log)] for log in (record.bolus_u, record.carbs_g)]
    if len(doubted_min := np.sort(np.concatenate([unsized_min, *slips_min]))):
        since_min = t_min - Series(doubted_min, doubted_min).held_at(t_min)
        glucose = np.where(since_min < _BOLUS_ACTS_MIN, np.nan, glucose)
        notes.append(
            f"Left out each bolus or meal of unknown or implausible size ({len(doubted_min)}), "
            "with the 6 h after it."
        )
    for name, log in (("bolus", record.bolus_u), ("food", record.carbs_g)):
        silences_min = np.diff(log.t_min, prepend=-np.inf, append=np.inf)
        entries_min, after = np.r_[-np.inf, log.t_min, np.inf], log.t_min.searchsorted(t_min)
        nearest_min = np.minimum(t_min - entries_min[after], entries_min[after + 1] - t_min)
        lapsed = (silences_min[after] > _LONGEST_SILENCE_MIN) & (nearest_min > _LOG_REACH_MIN)
        used = ~np.isnan(glucose)
        # A log that is hardly ever kept says nothing about when the person stopped logging.
        if (used & ~lapsed).sum() >= min(used.sum() / 2, 7 * BINS_PER_DAY):
            glucose = np.where(lapsed, np.nan, glucose)
            if (days := (used & lapsed).sum() / BINS_PER_DAY) >= 0.5:
                notes.append(f"Left out {days:.1f} days in which the {name} log had lapsed.")
    return glucose, notes


def _slips(log: Series) -> Bools:
    """Entries so far above the usual day's largest that a finger has probably slipped."""
    sized = log[log.values > 0]
    firsts = np.flatnonzero(np.diff(sized.t_min // MIN_PER_DAY, prepend=-np.inf))
    largest = np.maximum.reduceat(sized.values, firsts)
    usual = np.quantile(largest, 0.75, method="lower") if len(largest) > 1 else np.inf
    return log.values > _SLIP_FACTOR * usual


def _long_acting(record: Record, edges_min: Floats, used: Bools) -> tuple[Floats, float]:
    """Its absorption in each bin, if every injection seems logged, and the usual daily dose."""
    insulin = long_acting_insulin(record.long_acting_insulin)
    period_days = 7 if insulin.weekly else 1
    period_min, period_bins = period_days * MIN_PER_DAY, period_days * BINS_PER_DAY
    start_min, end_min = edges_min[:-1][used][[0, -1]]
    doses = record.long_acting_u.between(edges_min[0] - period_min, end_min)
    if not len(doses):
        on_pens = len(record.long_acting_u) and not record.has_pump
        return np.zeros(len(used)), _usual_u(record.long_acting_u, period_days) if on_pens else 0.0
    # Someone with a pump may have injected for only part of the record.
    bounds_min = [] if record.has_pump else [start_min, end_min]
    if np.diff(np.sort([*doses.t_min, *bounds_min])).max(initial=0) > 1.5 * period_min:
        return np.zeros(len(used)), _usual_u(doses, period_days)

    # Before the log, the person is taken to have injected as in its first day or week.
    opening = doses.between(-np.inf, doses.t_min[0] + 0.75 * period_min)
    repeats = 10 * (doses.t_min[0] < start_min + 1.5 * period_min)
    earlier_min = opening.t_min - period_min * np.arange(repeats, 0, -1)[:, np.newaxis]
    history = Series(
        np.append(earlier_min, doses.t_min),
        np.append(np.tile(opening.values, repeats), doses.values),
    )
    lead = 10 * period_bins
    injected_u = grid.totals(history, edges_min[0] + BIN_MIN * np.arange(-lead, len(edges_min)))
    absorbed_u = convolve(injected_u, _absorption(insulin, lead))[lead:]
    return absorbed_u, float(absorbed_u[used].mean() * BINS_PER_DAY)


def _usual_u(doses: Series, period_days: int) -> float:
    """A day's insulin, judged by the days or weeks in which any was logged."""
    period = (doses.t_min - doses.t_min[0]) / (period_days * MIN_PER_DAY) + 0.25
    totals_u = np.bincount(np.unique(period // 1, return_inverse=True)[1], doses.values)
    return float(np.median(totals_u) / period_days)


def _absorption(insulin: Insulin, bins: int) -> Floats:
    """The share of an injection that leaves its two depots in each bin."""
    t_min = BIN_MIN * np.arange(bins)
    first, second = (
        np.exp(-t_min / insulin.first_depot_min),
        np.exp(-t_min / insulin.second_depot_min),
    )
    shares = convolve(first, second)
    return shares / shares.sum()
