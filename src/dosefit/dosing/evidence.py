"""A record, as the readings and inputs of the free-living model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.dosing.delivery import Delivery, delivery_at
from dosefit.dosing.meals import Meals, probable_meals
from dosefit.dosing.readings import STEP_MIN, half_hour_means, is_fasting_hour, usable_sticks
from dosefit.physiology import free_living
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record import Record, Series, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.statespace import Data, knots_min

# Older readings describe a body that has moved on, and would make daily use ever slower.
_WINDOW_DAYS = 14
_RUN_IN_DAYS = 4
_DAWN_PEAK_H, _DAWN_WIDTH_H = 6, 2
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
    delivery: Delivery
    start_min: float
    by_sensor: Bools
    """At each knot."""
    by_meter: Bools
    fasting_sticks: int
    meals: int
    unlogged_meals: int
    nights: Nights | None

    @property
    def sensor_hours(self) -> float:
        return self.by_sensor.sum() * STEP_MIN / MIN_PER_H

    @property
    def has_boluses(self) -> bool:
        return bool(self.delivery.bolus_u.any())

    @property
    def tried_u_per_day(self) -> tuple[float, float]:
        """The lowest and the highest basal dose that the person has been on."""
        daily_u = self.delivery.daily_u[self.data.t_min >= self.start_min]
        return daily_u.min(), daily_u.max()

    @property
    def free(self) -> tuple[str, ...]:
        """The parameters on which this record has any bearing."""
        sensed = self.by_sensor.any()
        idle = {p.name for p in free_living.SEEN_BY_SENSOR if not sensed}
        idle |= {p.name for p in free_living.SEEN_AT_MEALS if not (sensed and self.meals)}
        if not self.has_boluses:
            idle.add("bolus_potency")
        if self.settings["earlier_u_per_day"] <= 0.5:
            idle.add("earlier_share_logit")
        return tuple(p.name for p in free_living.PARAMETERS if p.free and p.name not in idle)


def gather(record: Record, known_from_min: float, end_min: float) -> Evidence:
    # Readings from just before the insulin log begins show where glucose started.
    first_min = max(record.span_min[0], known_from_min - 3 * MIN_PER_DAY)
    start_min = max(first_min, end_min - _WINDOW_DAYS * MIN_PER_DAY)
    raw = record.sensor_mmol_l().between(start_min, end_min)
    meals, sensor = probable_meals(record, raw), half_hour_means(record, raw)
    meter = record.meter_mmol_l.between(start_min, end_min)
    sticks, fasting = usable_sticks(record, meter, meals, sensor)

    logs_min = [s.t_min[0] for s in (record.basal_u_per_h, record.long_acting_u, meals) if len(s)]
    run_in_min = np.clip(min(logs_min), start_min - _RUN_IN_DAYS * MIN_PER_DAY, start_min)
    ends_min = np.array([run_in_min, end_min])
    t_min = knots_min(ends_min, sensor.t_min, sticks.t_min, longest_step_min=STEP_MIN)
    delivery = delivery_at(record, t_min)
    readings, at_sticks = np.full(len(t_min), np.nan), t_min.searchsorted(sticks.t_min)
    readings[t_min.searchsorted(sensor.t_min)] = sensor.values
    readings[at_sticks] = sticks.values
    readings[delivery.blind] = np.nan
    by_meter = np.bincount(at_sticks, minlength=len(t_min)) > 0
    by_sensor = ~np.isnan(readings) & ~by_meter

    hour = record.clock.minute_of_day((t_min[:-1] + t_min[1:]) / 2) / MIN_PER_H
    meal_count = int(np.count_nonzero(grid.counts(meals, t_min)))
    inputs = _inputs(delivery, meals, hour, eats=meal_count > 0 and len(sensor) > 0)
    inputs["by_meter"] = by_meter.astype(np.float64)
    settings = _insulin_settings(record, delivery)
    if meal_count and not is_fasting_hour(record, t_min[:1])[0]:
        settings["start_cv"] = 0.3  # the meal before the record is not in it

    night = (hour > 3) & (hour < 6) & (t_min[1:] > end_min - 3 * MIN_PER_DAY) & by_sensor[1:]
    night_u = np.maximum(delivery.daily_u[1:], inputs["pump_u_per_min"] * MIN_PER_DAY)[night]
    return Evidence(
        data=Data.at_knots(t_min, readings, *(inputs[name] for name in free_living.MODEL.inputs)),
        settings=settings,
        delivery=delivery,
        start_min=start_min,
        by_sensor=by_sensor,
        by_meter=by_meter,
        fasting_sticks=int((fasting & ~np.isnan(readings[at_sticks])).sum()),
        meals=meal_count,
        unlogged_meals=len(meals) - int(np.count_nonzero(record.carbs_g.values)),
        nights=Nights(readings[1:][night].mean(), night_u.mean()) if night.any() else None,
    )


def _inputs(delivery: Delivery, meals: Meals, hour: Floats, eats: bool) -> dict[str, Floats]:
    t_min = delivery.knots_min
    step_min = np.diff(t_min)
    eating_hours = (hour > _EATING_HOURS[0]) & (hour < _EATING_HOURS[1])
    from_dawn_h = (hour - _DAWN_PEAK_H + 12) % 24 - 12
    variance_g2 = grid.totals(Series(meals.t_min, meals.sd_g**2), t_min)
    return {
        "pump_u_per_min": delivery.pump_u / step_min,
        "bolus_u_per_min": delivery.bolus_u / step_min,
        "long_u_per_min": delivery.injected_u / step_min,
        "before_log": delivery.before_log * 1.0,
        "carbs_g_per_min": grid.totals(meals, t_min) / step_min,
        "carb_variance_g2_per_min": variance_g2 / step_min,
        "grazing": eats * np.where(eating_hours, 1, _NIGHT_GRAZING),
        "eating_hours": eats * np.where(eating_hours, 1.0, 0),
        "dawn": np.exp(-((from_dawn_h / _DAWN_WIDTH_H) ** 2) / 2),
    }


def _insulin_settings(record: Record, delivery: Delivery) -> dict[str, float]:
    by_pump_u, by_pen_u = delivery.first_u_per_day
    long_acting = long_acting_insulin(record.long_acting_insulin)
    return {
        "earlier_u_per_day": by_pump_u + by_pen_u,
        "earlier_on_pump": float(by_pump_u > 0),
        "fast_depot_min": fast_insulin(record.insulin).first_depot_min,
        "first_long_depot_min": long_acting.first_depot_min,
        "second_long_depot_min": long_acting.second_depot_min,
    }
