"""A record, as the readings and inputs of the free-living model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.dosing.meals import counts_near, probable_meals
from dosefit.physiology import free_living
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.record import ABOVE_RANGE, SENSOR_RANGE_MMOL_L
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.statespace import Data, knots_min

# Half-hour means lose little, since a sensor's error lasts about that long.
_STEP_MIN = 30
_SENSOR_LAG_MIN = 10
# Older readings describe a body that has moved on, and would make daily use ever slower.
WINDOW_DAYS = 14
_RUN_IN_DAYS = 4
_DAWN_PEAK_H, _DAWN_WIDTH_H = 6, 2
_FASTING_HOURS = (3, 10)
_EATING_HOURS = (6.5, 21.5)
_NIGHT_GRAZING = 0.1


class Nights(NamedTuple):
    """Means over the last three nights, from 03:00 to 06:00."""

    sensor_mmol_l: float
    basal_u_per_day: float


@dataclass(frozen=True)
class Evidence:
    data: Data
    settings: dict[str, float]
    free: tuple[str, ...]
    """The parameters on which this record has any bearing."""
    by_meter: Bools
    """At each knot."""
    start_min: float
    sensor_hours: float
    fasting_sticks: int
    meals: int
    unlogged_meals: int
    injections: int
    bolus_u: float
    most_u_per_day: float
    """The highest basal dose that the person has been on."""
    dose_change: float
    """The range of the basal doses, as a share of the highest."""
    nights: Nights | None


def gather(record: Record, known_from_min: float, end_min: float) -> Evidence:
    # Readings from just before the insulin log begins show where glucose started.
    first_min = max(record.span_min[0], known_from_min - 3 * MIN_PER_DAY)
    start_min = max(first_min, end_min - WINDOW_DAYS * MIN_PER_DAY)
    sensor = record.sensor_mmol_l().between(start_min, end_min)
    carbs_g = probable_meals(record, sensor)
    smooth = _half_hour_means(record, sensor)
    sticks, fasting = _usable_sticks(record, carbs_g, smooth, start_min, end_min)

    logs = [s.t_min[0] for s in (record.basal_u_per_h, record.long_acting_u, carbs_g) if len(s)]
    run_in_min = max(min(logs), start_min - _RUN_IN_DAYS * MIN_PER_DAY)
    ends_min = np.array([min(run_in_min, start_min), end_min])
    t_min = knots_min(ends_min, smooth.t_min, sticks.t_min, longest_step_min=_STEP_MIN)
    readings, by_meter = np.full(len(t_min), np.nan), np.zeros(len(t_min))
    readings[t_min.searchsorted(smooth.t_min)] = smooth.values
    readings[t_min.searchsorted(sticks.t_min)] = sticks.values
    by_meter[t_min.searchsorted(sticks.t_min)] = 1

    step_min = np.diff(t_min)
    pump_u, injected_u, before_log, blind = _basal(record, t_min)
    readings[blind] = np.nan
    bolus_u = grid.bolus_u(record.bolus_u, t_min)
    eaten_g = grid.totals(carbs_g, t_min)
    hour = record.clock.minute_of_day(t_min[:-1] + step_min / 2) / MIN_PER_H
    eating_hours = (hour > _EATING_HOURS[0]) & (hour < _EATING_HOURS[1])
    eats = eaten_g.any() and len(smooth) > 0
    data = Data.at_knots(
        t_min,
        readings,
        pump_u / step_min,
        bolus_u / step_min,
        injected_u / step_min,
        before_log,
        eaten_g / step_min,
        grid.totals(Series(carbs_g.t_min, carbs_g.sd_g**2), t_min) / step_min,
        eats * np.where(eating_hours, 1, _NIGHT_GRAZING),
        eats * eating_hours,
        _dawn(hour),
        by_meter,
    )

    settings = _insulin_settings(record, t_min, pump_u, injected_u, before_log)
    if eaten_g.any() and not _is_fasting_hour(record, t_min[:1])[0]:
        settings["start_cv"] = 0.3  # the meal before the record is not in it
    idle = set() if eats else {p.name for p in free_living.SEEN_AT_MEALS}
    idle |= set() if bolus_u.any() else {"bolus_potency"}
    idle |= set() if len(smooth) else {p.name for p in free_living.SEEN_BY_SENSOR}
    idle |= set() if settings["earlier_u_per_day"] > 0.5 else {"earlier_share_logit"}
    daily_u = _daily_doses_u(t_min, pump_u, injected_u)
    night = (hour > 3) & (hour < 6) & (t_min[1:] > end_min - 3 * MIN_PER_DAY)
    night &= ~np.isnan(readings[1:]) & (by_meter[1:] == 0)
    night_u = np.maximum(daily_u[1:], pump_u / step_min * MIN_PER_DAY)[night]
    daily_u = daily_u[t_min.searchsorted(start_min) :]
    return Evidence(
        nights=Nights(readings[1:][night].mean(), night_u.mean()) if night.any() else None,
        most_u_per_day=daily_u.max(),
        dose_change=np.ptp(daily_u) / max(daily_u.max(), 1),
        data=data,
        settings=settings,
        free=tuple(p.name for p in free_living.PARAMETERS if p.free and p.name not in idle),
        by_meter=by_meter > 0,
        start_min=start_min,
        sensor_hours=(~np.isnan(readings) & (by_meter == 0)).sum() * _STEP_MIN / MIN_PER_H,
        fasting_sticks=int((fasting & ~blind[t_min.searchsorted(sticks.t_min)]).sum()),
        meals=np.count_nonzero(eaten_g),
        injections=np.count_nonzero(injected_u),
        bolus_u=bolus_u.sum(),
        unlogged_meals=len(carbs_g) - np.count_nonzero(record.carbs_g.values),
    )


def _half_hour_means(record: Record, sensor: Series) -> Series:
    if not len(sensor):
        return sensor
    edges_min = grid.even_edges(sensor.t_min[0], sensor.t_min[-1], _STEP_MIN)
    mean_mmol_l = grid.means(sensor, edges_min)
    # A sensor at its ceiling hides a fall, which would make insulin look weak.
    ceiling = sensor.values >= max(sensor.values.max(), SENSOR_RANGE_MMOL_L[1] - 0.05)
    high = record.out_of_range[record.out_of_range.values == ABOVE_RANGE]
    hidden = grid.counts(sensor[ceiling], edges_min) + grid.counts(high, edges_min) > 0
    centres_min = edges_min[:-1] + _STEP_MIN / 2 - _SENSOR_LAG_MIN
    return Series(centres_min, mean_mmol_l)[~np.isnan(mean_mmol_l) & ~hidden]


def _is_fasting_hour(record: Record, t_min: Floats) -> Bools:
    hour = record.clock.minute_of_day(t_min) / MIN_PER_H
    return (hour >= _FASTING_HOURS[0]) & (hour < _FASTING_HOURS[1])


def _usable_sticks(
    record: Record, carbs_g: Series, sensor: Series, start_min: float, end_min: float
) -> tuple[Series, Bools]:
    """Finger-sticks that are fasting, or that calibrate a sensor; and which are fasting.

    Any other stick follows a meal that the model may know nothing about.
    """
    sticks = record.meter_mmol_l.between(start_min, end_min)
    t_min = sticks.t_min
    morning = _is_fasting_hour(record, t_min)
    is_first = counts_near(sticks[morning], t_min, 3 * MIN_PER_H, 0) == 0
    fasting = morning & is_first & (counts_near(carbs_g, t_min, 4 * MIN_PER_H, -10) == 0)
    usable = fasting | (counts_near(sensor, t_min, _STEP_MIN, _STEP_MIN) > 0)
    return sticks[usable], fasting[usable]


def _basal(record: Record, t_min: Floats) -> tuple[Floats, Floats, Floats, Bools]:
    """Pump and injected insulin in each step, whether it precedes the log, and the blind knots."""
    pump_u = grid.basal_u(record.basal_u_per_h, t_min)
    injected_u = grid.totals(record.long_acting_u, t_min)
    unknown = np.isnan(pump_u)
    injecting = t_min[1:] > np.append(record.long_acting_u.t_min, np.inf)[0]
    before_log = np.cumsum(injecting | (~unknown & record.has_pump)) == 0
    # Once injections have begun, a pump of which nothing is known is taken to be off.
    gap = unknown & ~before_log & ~injecting
    blind = np.zeros(len(t_min), dtype=np.bool_)
    if gap.any():
        known_steps = np.flatnonzero(~unknown)
        rate = (pump_u / np.diff(t_min))[known_steps]
        pump_u[gap] = (np.interp(np.arange(len(gap)), known_steps, rate) * np.diff(t_min))[gap]
        # Readings are of no use while more than an hour of the last five is such a guess.
        guessed_min = np.append(0, (gap * np.diff(t_min)).cumsum())
        blind = guessed_min - np.interp(t_min - 5 * MIN_PER_H, t_min, guessed_min) > MIN_PER_H
    return np.nan_to_num(pump_u), injected_u, before_log.astype(np.float64), blind


def _daily_doses_u(t_min: Floats, pump_u: Floats, injected_u: Floats) -> Floats:
    """The basal dose at each knot, blind to a pump's daily schedule and to the hour of injection.

    A pump that starts from zero, as in a study, shows that; any other counts as on its first day.
    """

    def in_last(doses_u: Floats, span_min: float) -> Floats:
        running_u = np.append(0, doses_u.cumsum())
        return running_u - np.interp(t_min - span_min, t_min, running_u)

    by_pump_u = in_last(pump_u, MIN_PER_DAY)
    first_hour_u = np.interp(t_min[0] + MIN_PER_H, t_min, by_pump_u)
    first_day = t_min < t_min[0] + MIN_PER_DAY
    if 24 * first_hour_u > 0.3 * by_pump_u[first_day][-1]:
        covered_min = t_min[first_day][-1] - t_min[0]
        by_pump_u[first_day] = by_pump_u[first_day][-1] * MIN_PER_DAY / covered_min
    given = np.flatnonzero(injected_u) + 1
    if not len(given):
        return by_pump_u
    day_u = in_last(injected_u, 0.75 * MIN_PER_DAY)[given]
    day_u[0] = day_u[:2].max()  # the log may begin with the second half of a split dose
    by_pen_u = Series(t_min[given], day_u).held_at(t_min)
    return np.where(np.isnan(by_pen_u), by_pump_u if pump_u.any() else day_u[0], by_pen_u)


def _insulin_settings(
    record: Record, t_min: Floats, pump_u: Floats, injected_u: Floats, before_log: Floats
) -> dict[str, float]:
    first = int(before_log.argmin())
    hour, day = t_min.searchsorted(t_min[first] + np.array([MIN_PER_H, MIN_PER_DAY - 120]))
    hour = min(hour, len(pump_u))
    pump_u_per_day = pump_u[first:hour].sum() / (t_min[hour] - t_min[first]) * MIN_PER_DAY
    injected_u_per_day = injected_u[first:day].sum() * (pump_u[first:day].sum() == 0)
    long_acting = long_acting_insulin(record.long_acting_insulin)
    return {
        "earlier_u_per_day": max(pump_u_per_day, injected_u_per_day),
        "earlier_on_pump": float(pump_u_per_day > injected_u_per_day),
        "fast_depot_min": fast_insulin(record.insulin).first_depot_min,
        "first_long_depot_min": long_acting.first_depot_min,
        "second_long_depot_min": long_acting.second_depot_min,
    }


def _dawn(hour: Floats) -> Floats:
    from_peak_h = (hour - _DAWN_PEAK_H + 12) % 24 - 12
    return np.exp(-((from_peak_h / _DAWN_WIDTH_H) ** 2) / 2)
