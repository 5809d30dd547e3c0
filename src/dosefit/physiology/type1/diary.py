"""The part of a record in which glucose, insulin and food were all kept, in five-minute bins."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.physiology.injections import assumed_injections
from dosefit.physiology.type1.intake import BIN_MIN, BINS_PER_DAY, Intake, read_intake
from dosefit.physiology.type1.screening import while_logged, without_implausible
from dosefit.record import Record, Series, grid
from dosefit.record.pump import is_closed_loop
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

FEWEST_DAYS = 2
MOST_DAYS = 3660

_LONGEST_BRIDGE_MIN = 21.0
_LEAST_WORN_MIN_PER_DAY = 2 * MIN_PER_H


@dataclass(frozen=True)
class Diary(Intake):
    """Whole days of bins, counted from the first reading, without entries of implausible size.

    A day with under 2 hours of readings is skipped unless the next day has more, so `t_min` may
    jump, always to a day without readings. Unknown pump basal is the average of the rest.
    """

    t_min: Floats
    """The start of each bin."""
    wall_min: Floats
    sensor_mmol_l: Floats
    """At each bin's start, and NaN in a gap."""
    used: Bools
    """Whether a fit may learn from the bin's reading. Not on a day that `exclude` names."""
    basal_unknown: Bools
    carbs_g: Floats
    """The part of `food_g` that was logged in grams."""
    notes: tuple[str, ...] = ()

    @property
    def glucose_mmol_l(self) -> Floats:
        return np.where(self.used, self.sensor_mmol_l, np.nan)

    @cached_property
    def filled_mmol_l(self) -> Floats:
        """The sensor, with straight lines across its gaps."""
        read = np.flatnonzero(~np.isnan(self.sensor_mmol_l))
        return np.interp(np.arange(len(self.t_min)), read, self.sensor_mmol_l[read])

    @cached_property
    def hour(self) -> Ints:
        """Each bin's hour of the day, on the person's clock."""
        return (self.wall_min // MIN_PER_H % 24).astype(np.int64)

    @property
    def mean_basal_u_per_h(self) -> float:
        return self.per_day(self.basal_u) / 24

    @property
    def days(self) -> float:
        return float(self.used.sum() / BINS_PER_DAY)

    @property
    def background_u_per_day(self) -> float | None:
        """The usual basal and long-acting insulin, if there is any sign of it."""
        return self.per_day(self.basal_u + self.long_acting_u) or None

    @property
    def has_counted_carbs(self) -> bool:
        return bool(np.count_nonzero(self.carbs_g[self.used]) >= 3)

    def per_day(self, amounts: Floats) -> float:
        return float(amounts[self.used].sum() / self.days)

    def is_on_closed_loop(self, record: Record) -> bool:
        """In at least half of the weeks in which the rates are known."""
        known_min = self.t_min[self.used & ~self.basal_unknown]
        weeks = np.array_split(known_min, max(1, len(known_min) // (7 * BINS_PER_DAY)))
        spans_min = [week[[0, -1]] for week in weeks if len(week)] or [self.t_min[[0, -1]]]
        return 2 * sum(is_closed_loop(record, *span) for span in spans_min) >= len(spans_min)

    def take(self, bins: Ints) -> Self:
        """These bins, one after the other."""
        arrays = {field.name for field in fields(self)} - {"notes"}
        return replace(self, **{name: getattr(self, name)[bins] for name in arrays})


def read_diary(record: Record) -> Diary:
    sensor = record.sensor_mmol_l()
    if len(sensor) < 2:
        raise _too_little(0)
    if (days := (sensor.t_min[-1] - sensor.t_min[0]) / MIN_PER_DAY) > MOST_DAYS:
        raise InputError(
            "too_long", f"The record spans {days:.0f} days. Give at most {MOST_DAYS} at a time."
        )
    bins = (_days_with_readings(sensor)[:, None] * BINS_PER_DAY + np.arange(BINS_PER_DAY)).ravel()
    t_min = sensor.t_min[0] + BIN_MIN * bins
    screened, notes = without_implausible(record)
    glucose = sample_sensor(sensor, t_min)
    read = glucose if screened is record else sample_sensor(screened.sensor_mmol_l(), t_min)
    used, lapses = while_logged(record, t_min, ~np.isnan(read))
    used &= ~record.is_excluded(t_min)
    if used.sum() < FEWEST_DAYS * BINS_PER_DAY * 0.9:
        raise _too_little(used.sum() / BINS_PER_DAY)

    # Each run of skipped days is one long bin, which is then dropped.
    edges = np.union1d(bins, bins[BINS_PER_DAY - 1 :: BINS_PER_DAY] + 1)
    edges_min, kept = sensor.t_min[0] + BIN_MIN * edges, edges.searchsorted(bins)
    amounts = {name: x[kept] for name, x in vars(read_intake(screened, edges_min)).items()}
    basal_u = amounts["basal_u"]
    unknown = np.isnan(basal_u)
    basal_u[unknown] = basal_u[used & ~unknown].mean() if (used & ~unknown).any() else 0.0
    diary = Diary(
        **amounts,
        t_min=t_min,
        wall_min=record.clock.wall_min(t_min),
        sensor_mmol_l=glucose,
        used=used,
        basal_unknown=unknown,
        carbs_g=grid.totals(screened.carbs_g, edges_min)[kept],
        notes=(*notes, *lapses, *_notes_on_background(record, t_min[used], unknown[used].mean())),
    )
    if np.ptp(diary.insulin_u[used]) < 1e-6:
        raise NoAnswerError(
            "no_insulin",
            "The record shows no bolus and no change in insulin while the sensor was worn, so "
            "nothing tells what insulin does. Add the pump's or the pen's log.",
        )
    if np.ptp(glucose[used]) < 0.5:
        raise NoAnswerError("flat_glucose", "The sensor's readings never change. Check its export.")
    return diary


def sample_sensor(sensor: Series, t_min: Floats) -> Floats:
    """The sensor at these times, bridging the steps of a 15-minute sensor but no real gap."""
    if len(sensor) < 2:
        return np.full(len(t_min), np.nan)
    after = sensor.t_min.searchsorted(t_min).clip(1, len(sensor) - 1)
    ends_min = sensor.t_min[after - 1], sensor.t_min[after]
    known = (ends_min[1] - ends_min[0] <= _LONGEST_BRIDGE_MIN) | (ends_min[1] == t_min)
    glucose = np.interp(t_min, sensor.t_min, sensor.values, left=np.nan, right=np.nan)
    return np.where(known, glucose, np.nan)


def _days_with_readings(sensor: Series) -> Ints:
    """With the day before each, whose insulin and food are still acting, and the last day."""
    day = ((sensor.t_min - sensor.t_min[0]) // MIN_PER_DAY).astype(np.int64)
    steps_min = np.diff(sensor.t_min, prepend=-np.inf)
    worn_min = np.bincount(day, np.where(steps_min <= _LONGEST_BRIDGE_MIN, steps_min, 0))
    worn = np.flatnonzero(worn_min >= _LEAST_WORN_MIN_PER_DAY)
    return np.unique(np.r_[worn, worn - 1, day[-1]].clip(0))


def _too_little(days: float) -> NoAnswerError:
    return NoAnswerError(
        "too_little_data",
        f"Only {days:.1f} days have sensor readings while insulin and food were logged. "
        f"Learning this person's responses needs {FEWEST_DAYS} days, and is good from about 14.",
    )


def _notes_on_background(record: Record, used_min: Floats, unknown_share: float) -> list[str]:
    notes = []
    if unknown_share > 0.02:
        notes.append(
            f"Pump basal is unknown for {unknown_share:.0%} of the time, and counts as drift."
        )
    if not record.has_pump and not record.long_acting_u.values.any():
        notes.append("No basal or long-acting insulin is logged, so any counts as drift.")
    span_min = used_min[0], used_min[-1]
    assumed = assumed_injections(record, *span_min).values()
    if (count := sum(len(doses.between(*span_min)) for doses in assumed)) > 1:
        notes.append(
            f"The log of long-acting insulin is patchy, so the usual dose stands in {count} times."
        )
    return notes
