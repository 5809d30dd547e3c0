"""One person's glucose, insulin and food, as readers and simulators both produce it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import NoAnswerError
from dosefit.record.clock import Clock
from dosefit.record.pump import PumpSettings
from dosefit.record.remarks import Remark
from dosefit.record.series import Boluses, Series
from dosefit.record.units import METER_RANGE_MMOL_L, MIN_PER_DAY, SENSOR_RANGE_MMOL_L, GlucoseUnit
from dosefit.record.window import Excluded, Moment, Periods, Window, within

if TYPE_CHECKING:
    import pandas as pd

BELOW_RANGE, ABOVE_RANGE = -1.0, 1.0
UNSIZED_BOLUS, UNSIZED_LONG_ACTING = 0.0, 1.0
_GLUCOSE_STREAMS = (
    "glucose_mmol_l", "out_of_range", "meter_mmol_l", "other_unit_mmol_l", "after_meal",
    "before_dinner",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Record:
    """Two records are equal when their data is, wherever it came from."""

    glucose_mmol_l: Series = field(default_factory=Series)
    """Numeric sensor readings."""
    out_of_range: Series = field(default_factory=Series)
    """The sensor's Low (`BELOW_RANGE`) and High (`ABOVE_RANGE`)."""
    meter_mmol_l: Series = field(default_factory=Series)
    """Finger-sticks. A meter's LO and HI are the ends of `METER_RANGE_MMOL_L`."""
    after_meal: Series = field(default_factory=Series)
    """The times, each with the value 1, of the finger-sticks that are marked as after a meal."""
    before_dinner: Series = field(default_factory=Series)
    """Likewise, of those that are marked as before dinner."""
    other_unit_mmol_l: Series = field(default_factory=Series)
    """Typed readings that only make sense in the other glucose unit, converted from that unit."""
    basal_u_per_h: Series = field(default_factory=Series)
    """Pump rates, each held until the next. Unknown before the first and at NaN. Empty: no pump."""
    bolus_u: Boluses = field(default_factory=Boluses)
    long_acting_u: Series = field(default_factory=Series)
    """Basal injections; 0 is a dose logged as not taken. A premix's fast part is in `bolus_u`."""
    unsized_doses: Series = field(default_factory=Series)
    """Injections that were logged without an amount: `UNSIZED_BOLUS` or `UNSIZED_LONG_ACTING`."""
    carbs_g: Series = field(default_factory=Series)
    """Food; NaN is a meal of unknown size."""
    remarks: tuple[Remark, ...] = ()
    """Words that were not understood, in order of time. Some may follow the last reading."""
    clock: Clock = field(default_factory=Clock)
    insulin: str = "rapid"
    """The insulin in the pump and the boluses, by its name in `physiology.insulins`."""
    long_acting_insulin: str | None = None
    """The insulin of the latest basal injection, and of all that are not named below."""
    other_long_acting: Mapping[float, str] = field(default_factory=dict, compare=False)
    """The insulin of each basal injection that had another one, by the injection's time."""
    brand: str | None = field(default=None, compare=False)
    """The product of the latest basal injection as the person names it, such as "Lantus"."""
    injection_times_known: bool = True
    """False for a diary that gives only the day of each injection."""
    pump_settings: PumpSettings | None = field(default=None, compare=False)
    """From a device's export. The plain table does not hold them."""
    prescribed: Mapping[str, object] = field(default_factory=dict, compare=False)
    """What a table's columns say of this person: `weight_kg`, `target_mmol_l`, `current_dose`
    (units by "HH:MM"), `since` (a date), `most_u`, `max_step_u` and `next_visit_days`."""
    conflicts: tuple[str, ...] = field(default=(), compare=False)
    """A sentence for each option that contradicts the file."""
    unit: GlucoseUnit = field(default=GlucoseUnit.MMOL_L, compare=False)
    """The unit in which this person reads glucose."""
    source: str = field(default="record", compare=False)
    person: str | None = field(default=None, compare=False, repr=False)
    """The name or ID that the files give, in lower case. No result or report holds it."""
    format: str = field(default="plain", compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What was dropped or repaired in reading, and why."""
    with_earlier: "Record | None" = field(default=None, compare=False, repr=False)
    """For a `window`, the record up to its end, so that choosing a period cannot hide a low."""
    with_later: "Record | None" = field(default=None, compare=False, repr=False)
    """For a `window` that ends early, the whole record, so that later lows can be named."""
    excluded: tuple[Excluded, ...] = field(default=(), compare=False)
    """The periods of `exclude`. Their data is still here: see `to_learn_from`."""

    # The readers are a layer above the record, and pyproject.toml declares this one exception.
    @staticmethod
    def from_frame(frame: "pd.DataFrame", **options: Any) -> "Record":
        """The record of a frame with the plain table's columns. Takes the options of `read`."""
        from dosefit.readers.reading import from_frame

        return from_frame(frame, **options)

    def to_frame(self) -> "pd.DataFrame":
        """The plain table, which `from_frame` turns back into an equal record."""
        from dosefit.readers.frames import to_frame

        return to_frame(self)

    @property
    def has_pump(self) -> bool:
        return len(self.basal_u_per_h) > 0

    @property
    def span_min(self) -> tuple[float, float]:
        """The times of the first and the last glucose reading of any kind."""
        streams = [s for s in (self.glucose_mmol_l, self.out_of_range, self.meter_mmol_l) if len(s)]
        return float(min(s.t_min[0] for s in streams)), float(max(s.t_min[-1] for s in streams))

    def sensor_mmol_l(self) -> Series:
        """All sensor readings, with Low and High at the ends of the sensor's range."""
        if not len(self.out_of_range):
            return self.glucose_mmol_l
        limits = np.where(self.out_of_range.values == BELOW_RANGE, *SENSOR_RANGE_MMOL_L)
        t_min = np.append(self.glucose_mmol_l.t_min, self.out_of_range.t_min)
        order = t_min.argsort(kind="stable")
        return Series(t_min[order], np.append(self.glucose_mmol_l.values, limits)[order])

    def numeric_meter_mmol_l(self) -> Series:
        """The finger-sticks without LO and HI, which belong in no mean."""
        return self.meter_mmol_l[~np.isin(self.meter_mmol_l.values, METER_RANGE_MMOL_L)]

    def long_acting_taken_u(self) -> Series:
        """The injections, without the zeros that say that none was taken."""
        return self.long_acting_u[self.long_acting_u.values > 0]

    def long_acting_at(self, t_min: float) -> str | None:
        """The insulin of the basal injection at that time."""
        return self.other_long_acting.get(t_min, self.long_acting_insulin)

    def window(
        self,
        since: Moment | None = None,
        until: Moment | None = None,
        last: str | timedelta | None = None,
        exclude: Periods = (),
    ) -> "Record":
        """The part from `since` to `until`, or the `last` length of it, such as "14d".

        `exclude` has dates, "FROM..TO" texts or (from, to) pairs, of days that nothing is learned
        from. Their lows still count.
        """
        return Window.parse(since, until, last, exclude).of(self)

    def is_excluded(self, t_min: Floats) -> Bools:
        return within(self.excluded, t_min)

    def excluded_days(self) -> tuple[str, ...]:
        """The excluded periods, each as a date or as "FROM..TO"."""
        return tuple(period.label(self.clock) for period in self.excluded)

    def to_learn_from(self) -> Self:
        """Without the excluded periods' glucose. Their insulin and food stay, since they act on."""
        if not self.excluded:
            return self
        kept: dict[str, Any] = {
            name: getattr(self, name)[~self.is_excluded(getattr(self, name).t_min)]
            for name in _GLUCOSE_STREAMS
        }
        if not any(map(len, kept.values())):
            message = f"`exclude` leaves {self.source} with no reading. Exclude fewer days."
            raise NoAnswerError("empty_window", message)
        earlier = self.with_earlier and self.with_earlier.to_learn_from()
        return replace(self, **kept, with_earlier=earlier)

    def until(self, end_min: float) -> Self:
        """The record as it stood at `end_min`."""
        injections = self.long_acting_u.between(-np.inf, end_min)
        latest, others = self.long_acting_insulin, self.other_long_acting
        if others and len(injections):
            latest = self.long_acting_at(injections.t_min[-1])
            names = {t: self.long_acting_at(t) for t in injections.t_min.tolist()}
            others = {t: name for t, name in names.items() if name and name != latest}
        elif len(self.long_acting_u) and not len(injections):
            # The first insulin to come is a fair guess, but a mixture was not yet in use.
            latest, others = self.long_acting_at(self.long_acting_u.t_min[0]), {}
            latest = None if latest and re.search("premixed| with ", latest) else latest
        settings = self.pump_settings
        if settings and settings.as_of_min > end_min + MIN_PER_DAY:  # they may have changed since
            settings = PumpSettings(as_of_min=end_min, closed_loop=settings.closed_loop)
        return replace(
            self,
            pump_settings=settings,
            with_earlier=self.with_earlier and self.with_earlier.until(end_min),
            with_later=None,
            long_acting_insulin=latest,
            other_long_acting=others,
            brand=self.brand if latest == self.long_acting_insulin else None,
            remarks=tuple(remark for remark in self.remarks if remark.t_min <= end_min + 1e-6),
            **self.streams_between(-np.inf, end_min),
        )

    def streams_between(self, start_min: float, end_min: float) -> dict[str, Any]:
        """That part of each series, by its field's name."""
        streams = (pair for pair in vars(self).items() if isinstance(pair[1], Series))
        return {name: stream.between(start_min, end_min) for name, stream in streams}
