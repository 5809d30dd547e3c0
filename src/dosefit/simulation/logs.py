"""What a batch of people's devices and diaries hold, kept so that a record costs no copying."""

import numpy as np

from dosefit.compiled import Value, kernel
from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record import Boluses, Record, Series
from dosefit.record.record import ABOVE_RANGE, BELOW_RANGE
from dosefit.record.units import METER_RANGE_MMOL_L, SENSOR_RANGE_MMOL_L
from dosefit.simulation.conditions import Conditions
from dosefit.simulation.settings import START_MIN, STEP_MIN

_EMPTY, _NO_BOLUSES = Series(), Boluses()


class BatchSeries:
    """A series for each person, which grows at its end."""

    def __init__(self, people: int, room: int = 0) -> None:
        self._entries = np.empty((2, people, room))
        self._counts = np.zeros(people, np.int64)

    def add(self, steps: Value, values: Value, present: Bools) -> None:
        """The arguments broadcast to [people, entries]. Values at one time add up."""
        if not present.any():
            return
        room = self._entries.shape[2]
        if (needed := self._counts.max() + present.shape[1]) > room:
            grown = np.empty((2, len(self._counts), 2 * needed))
            grown[:, :, :room] = self._entries
            self._entries = grown
        t_min, values = (
            np.full(present.shape, x, float) for x in (START_MIN + STEP_MIN * steps, values)
        )
        _insert(self._entries, self._counts, t_min, values, np.ascontiguousarray(present))

    def of(self, person: int) -> Series:
        if not (count := self._counts.item(person)):
            return _EMPTY
        return Series(self._entries[0, person, :count], self._entries[1, person, :count])


@kernel
def _insert(entries: Floats, counts: Ints, new_min: Floats, added: Floats, present: Bools) -> None:
    for person in range(len(counts)):
        t_min, values = entries[0, person], entries[1, person]
        for new in range(present.shape[1]):
            if not present[person, new]:
                continue
            at = counts[person]
            while at and t_min[at - 1] > new_min[person, new]:
                at -= 1
            if at and t_min[at - 1] == new_min[person, new]:
                values[at - 1] += added[person, new]
                continue
            for later in range(counts[person], at, -1):
                t_min[later], values[later] = t_min[later - 1], values[later - 1]
            t_min[at], values[at] = new_min[person, new], added[person, new]
            counts[person] += 1


class Logs:
    def __init__(self, people: int, steps: int) -> None:
        self._meter, self.injections, self.meals = (BatchSeries(people) for _ in range(3))
        # Room takes no memory until it is written, and saves copying a year of readings.
        self._sensor, self._out_of_range = BatchSeries(people, steps + 1), BatchSeries(people)
        self._basal, self._boluses = BatchSeries(people), BatchSeries(people)
        self.before_dinner = BatchSeries(people)
        self._last_rates = np.full((people, 1), np.nan)

    def add_readings(self, steps: Ints, readings_mmol_l: Floats, stored: Bools) -> None:
        low, high = SENSOR_RANGE_MMOL_L
        shown = (readings_mmol_l >= low) & (readings_mmol_l <= high)
        self._sensor.add(steps, readings_mmol_l, stored & shown)
        if not shown.all():
            sides = np.where(readings_mmol_l < low, BELOW_RANGE, ABOVE_RANGE)
            self._out_of_range.add(steps, sides, stored & ~shown)

    def add_meter_readings(self, steps: Value, shown_mmol_l: Floats) -> None:
        """NaN is none."""
        self._meter.add(steps, shown_mmol_l.clip(*METER_RANGE_MMOL_L), ~np.isnan(shown_mmol_l))

    def add_deliveries(self, steps: Ints, basal_u_per_h: Floats, bolus_u: Floats) -> None:
        rates = np.hstack([self._last_rates, basal_u_per_h])
        self._basal.add(steps, basal_u_per_h, rates[:, 1:] != rates[:, :-1])
        self._boluses.add(steps, bolus_u, bolus_u != 0)
        self._last_rates = rates[:, -1:].copy()

    def record(
        self, person: int, step: int, sensed_step: int, conditions: Conditions, source: str
    ) -> Record:
        rates, boluses = self._basal.of(person), self._boluses.of(person)
        never_ran = len(rates) == 1 and not rates.values[0]
        worn_min = -np.inf, START_MIN + STEP_MIN * sensed_step
        return Record(
            glucose_mmol_l=self._sensor.of(person).between(*worn_min),
            out_of_range=self._out_of_range.of(person).between(*worn_min),
            meter_mmol_l=self._meter.of(person),
            before_dinner=self.before_dinner.of(person),
            basal_u_per_h=_EMPTY if never_ran else rates,
            bolus_u=Boluses.at_once(boluses.t_min, boluses.values) if boluses else _NO_BOLUSES,
            # Injections are entered when they are planned.
            long_acting_u=self.injections.of(person).between(-np.inf, START_MIN + STEP_MIN * step),
            carbs_g=self.meals.of(person),
            insulin=conditions.insulin,
            long_acting_insulin=conditions.long_acting,
            source=source,
        )
