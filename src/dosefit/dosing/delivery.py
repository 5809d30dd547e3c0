"""A record's insulin on the filter's steps, with what is not known of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.dosing.history import ONE_DOSE_DAY_MIN
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H


@dataclass(frozen=True)
class Delivery:
    """Amounts are per step, from one knot to the next."""

    knots_min: Floats
    pump_u: Floats
    bolus_u: Floats
    injected_u: Floats
    before_log: Bools
    guessed: Bools
    """Steps in a hole of the pump's log, filled from the rates around it."""

    def _in_last(self, amounts: Floats, span_min: float) -> Floats:
        running = np.append(0, amounts.cumsum())
        return running - np.interp(self.knots_min - span_min, self.knots_min, running)

    @property
    def blind(self) -> Bools:
        """Knots at which a reading is of no use: over an hour of the last five is a guess."""
        return self._in_last(self.guessed * np.diff(self.knots_min), 5 * MIN_PER_H) > MIN_PER_H

    @cached_property
    def first_u_per_day(self) -> tuple[float, float]:
        """What the log begins with, by pump and by pen."""
        t_min, first = self.knots_min, int(self.before_log.argmin())
        hour, day = t_min.searchsorted(t_min[first] + MIN_PER_H * np.array([1, 22]))
        hour = min(hour, len(self.pump_u))
        if self.pump_u[first:day].any():
            return self.pump_u[first:hour].sum() / (t_min[hour] - t_min[first]) * MIN_PER_DAY, 0
        return 0, self.injected_u[first:day].sum()

    @cached_property
    def daily_u(self) -> Floats:
        """The basal dose at each knot, blind to a pump's schedule and to the hour of injection."""
        t_min = self.knots_min
        by_pump_u = self._in_last(self.pump_u, MIN_PER_DAY)
        first_day = t_min < t_min[0] + MIN_PER_DAY
        first_hour_u = np.interp(t_min[0] + MIN_PER_H, t_min, by_pump_u)
        # Unless the pump starts from zero, as in a study, the first day's climb is no real one.
        if 24 * first_hour_u > 0.3 * by_pump_u[first_day][-1]:
            covered_min = t_min[first_day][-1] - t_min[0]
            by_pump_u[first_day] = by_pump_u[first_day][-1] * MIN_PER_DAY / covered_min
        given = np.flatnonzero(self.injected_u) + 1
        if not len(given):
            return by_pump_u
        day_u = self._in_last(self.injected_u, ONE_DOSE_DAY_MIN)[given]
        day_u[0] = day_u[:2].max()  # the log may begin with the second half of a split dose
        by_pen_u = Series(t_min[given], day_u).held_at(t_min)
        return np.where(np.isnan(by_pen_u), by_pump_u if self.pump_u.any() else day_u[0], by_pen_u)


def delivery_at(record: Record, knots_min: Floats) -> Delivery:
    pump_u, step_min = grid.basal_u(record.basal_u_per_h, knots_min), np.diff(knots_min)
    known = ~np.isnan(pump_u)
    injecting = knots_min[1:] > np.append(record.long_acting_u.t_min, np.inf)[0]
    before_log = np.cumsum(injecting | (known & record.has_pump)) == 0
    # Once injections have begun, a pump of which nothing is known is taken to be off.
    guessed = ~(known | before_log | injecting)
    if guessed.any():
        t_min = knots_min[:-1]
        rate_u_per_min = np.interp(t_min, t_min[known], (pump_u / step_min)[known])
        pump_u = np.where(guessed, rate_u_per_min * step_min, pump_u)
    return Delivery(
        knots_min=knots_min,
        pump_u=np.nan_to_num(pump_u),
        bolus_u=grid.bolus_u(record.bolus_u, knots_min),
        injected_u=grid.totals(record.long_acting_u, knots_min),
        before_log=before_log,
        guessed=guessed,
    )
