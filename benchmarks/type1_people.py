"""Simulated people with type 1 diabetes, on any therapy and with untidy habits.

    person = draw_person("simglucose", 12)
    days = live(person, person.right_therapy, days=14, seed=0)
    days.record()                                     # what the devices logged
    days.changed(bolus_u=0.75 * days.bolus_u)         # the same days, with nobody reacting

Arrays have one value for each 5 minutes from midnight. A reading is taken before its step's inputs.
"""

from collections import namedtuple
from dataclasses import dataclass, replace
from functools import cache

import numba
import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter
from type1_bodies import STEP_MIN, Body, draw_body, step

from dosefit.record import Boluses, Record, Series
from dosefit.record.metrics import cgm_metrics
from dosefit.record.units import SENSOR_RANGE_MMOL_L

STEPS_PER_H, STEPS_PER_DAY = 12, 288
TARGET_MMOL_L = 6.5
START_MIN = 19_723 * 1440.0  # 1 January 2024
_INJECTION_STEP, _LONG_DEPOT_STEPS = 22 * STEPS_PER_H, 7 * STEPS_PER_H


@dataclass(frozen=True)
class Therapy:
    """Settings by hour. On a pen, the day's basal is one long-acting injection at 22:00."""

    basal_u_per_h: np.ndarray
    carb_ratio_g_per_u: np.ndarray
    correction_mmol_l_per_u: np.ndarray
    delivery: str = "pump"
    """`pump`, `loop` or `pen`."""

    def scaled(self, basal=1.0, ratio=1.0, correction=1.0):
        return Therapy(
            basal * self.basal_u_per_h,
            ratio * self.carb_ratio_g_per_u,
            correction * self.correction_mmol_l_per_u,
            self.delivery,
        )


@dataclass(frozen=True)
class Habits:
    miscount_log_sd: float = 0.25
    forgotten_meals: float = 0.1
    """The share of meals that are neither logged nor bolused for."""
    unlogged_meals: float = 0.0
    """The share that are bolused for, but not logged."""
    snacks_per_day: float = 0.7
    bolus_jitter_min: float = 10.0
    treats_under_mmol_l: float = 3.9
    """15 g, unlogged, and again after 20 minutes if need be."""
    corrects_over_mmol_l: float = 12.0
    """Between meals, when awake."""
    sensitivity_log_sd: float = 0.1
    """How insulin's strength wanders, over about half a day."""
    daily_snack_hour: float | None = None
    """When 35 g is eaten every day, and never logged."""
    unbolused_meals: float = 0.0
    """The share that are logged, but not bolused for."""
    appetite: float = 1.0
    meal_log_sd: float = 0.25
    meal_time_sd_h: float = 0.6
    count_bias: float = 1.0
    """The usual count, over what is eaten."""
    late_min: float = 0.0
    """How long after the first bite, on average, a meal is logged and bolused for."""
    slow_share: float = 0.0
    """Up to this share of each meal leaves the stomach over the next three hours."""
    dose_log_sd: float = 0.0
    """How far a meal's bolus strays from the settings."""
    logs_snacks: bool = False
    """And boluses for them."""
    corrects_at_meals: bool = True
    logs_treatments: bool = False
    sensor_sd_mmol_l: float = 0.4
    sensor_memory: float = 0.85
    """The correlation of the sensor's errors from one reading to the next."""


UNTIDY = Habits()
TIDY = Habits(0.1, 0.0, 0.0, 0.0, 5.0, 3.9, 12.0, 0.0)
CARELESS = Habits(0.35, 0.15, 0.15, 2.0, 20.0, 4.8, 12.0, 0.2)


@dataclass(frozen=True)
class Person:
    name: str
    body: Body
    """Its `start` is at rest at the target, and its basal rate holds it there."""
    dawn: np.ndarray
    """By hour, the factor on the insulin that it takes to do the same."""
    right_therapy: Therapy


@dataclass(frozen=True)
class Days:
    person: Person
    delivery: str
    glucose_mmol_l: np.ndarray
    sensor_error_mmol_l: np.ndarray
    basal_u_per_h: np.ndarray
    """On a pen, the rate at which the long-acting insulin is absorbed."""
    bolus_u: np.ndarray
    long_acting_u: np.ndarray
    eaten_g: np.ndarray
    logged_g: np.ndarray
    strength: np.ndarray

    @property
    def t_min(self):
        return START_MIN + STEP_MIN * np.arange(len(self.bolus_u))

    @property
    def sensor_mmol_l(self):
        return np.clip(self.glucose_mmol_l + self.sensor_error_mmol_l, *SENSOR_RANGE_MMOL_L)

    def metrics(self):
        """Of the true glucose."""
        return cgm_metrics(Series(self.t_min, np.maximum(self.glucose_mmol_l, 1.0)))

    def record(self):
        def entries(values):
            return self.t_min[values > 0], values[values > 0]

        pump = self.delivery != "pen"
        return Record(
            glucose_mmol_l=Series(self.t_min, self.sensor_mmol_l),
            basal_u_per_h=Series(self.t_min, self.basal_u_per_h) if pump else Series(),
            bolus_u=Boluses.at_once(*entries(self.bolus_u)),
            long_acting_u=Series(*entries(self.long_acting_u)),
            carbs_g=Series(*entries(self.logged_g)),
            source=self.person.name,
        )

    def changed(self, **arrays):
        """With other `basal_u_per_h`, `bolus_u`, `long_acting_u`, `eaten_g` or `logged_g`."""
        if "long_acting_u" in arrays:
            more_u = arrays["long_acting_u"] - self.long_acting_u
            arrays["basal_u_per_h"] = self.basal_u_per_h + _absorbed_u_per_h(more_u)
        new, body = replace(self, **arrays), self.person.body
        insulin_u = (new.bolus_u + new.basal_u_per_h / STEPS_PER_H) * new.strength
        glucose = run(body.kind, body.start.copy(), body.parameters, new.eaten_g, insulin_u)
        return replace(new, glucose_mmol_l=glucose)


@numba.njit(cache=True)
def run(kind, state, parameters, carbs_g, insulin_u):
    glucose = np.full(len(carbs_g), TARGET_MMOL_L)
    for k in range(len(carbs_g) - 1):
        glucose[k + 1] = step(kind, state, parameters, carbs_g[k], insulin_u[k])
    return glucose


_Plan = namedtuple("_Plan", "ratio correction covered_g error strength chance")
_Reactions = namedtuple("_Reactions", "loop_gain treats_under treatment_g corrects_over at_meals")


@numba.njit(cache=True)
def _live(kind, state, parameters, plan, reactions, basal, bolus, eaten):
    """Fills in what the person and the pump do about the readings."""
    glucose, seen = np.full(len(basal) + 1, TARGET_MMOL_L), np.zeros(len(basal))
    on_board_u, last_bolus, last_treatment = 0.0, -99, -99
    for k in range(len(basal)):
        seen[k] = min(glucose[k] + plan.error[k], 22.2)
        if reactions.loop_gain and k >= 3:
            heading = seen[k] + 2 * (seen[k] - seen[k - 3])
            factor = min(max(1 + reactions.loop_gain * (heading - TARGET_MMOL_L), 0.0), 2.5)
            basal[k] *= factor * (seen[k] > 4.2)
        correction_u = (seen[k] - TARGET_MMOL_L) / plan.correction[k]
        if correction_u > 0:
            correction_u = max(0.0, correction_u - on_board_u)
        awake = k % STEPS_PER_DAY >= 7 * STEPS_PER_H
        if plan.covered_g[k]:
            bolus[k] = max(
                0.0, plan.covered_g[k] / plan.ratio[k] + reactions.at_meals * correction_u
            )
        elif seen[k] > reactions.corrects_over and awake and k - last_bolus > 30:
            bolus[k] = correction_u * (plan.chance[k] < 0.1)
        bolus[k] = np.round(bolus[k] * 20) / 20
        if seen[k] < reactions.treats_under and k - last_treatment >= 4:  # noqa: SIM102
            if plan.chance[k] < (0.6 if awake or seen[k] < 3 else 0.15):
                eaten[k] += reactions.treatment_g
                last_treatment = k
        last_bolus = k if bolus[k] else last_bolus
        on_board_u = on_board_u * np.exp(-STEP_MIN / 120) + bolus[k]
        insulin_u = (bolus[k] + basal[k] / STEPS_PER_H) * plan.strength[k]
        glucose[k + 1] = step(kind, state, parameters, eaten[k], insulin_u)
    return glucose[:-1]


def _meals(rng, days, appetite, habits):
    """Carbs eaten, logged and bolused for."""
    eaten, logged, covered, slow = np.zeros((4, days * STEPS_PER_DAY))
    more = rng.spawn(1)[0]
    midnight = STEPS_PER_DAY * np.arange(days)
    for hour, grams in ((7.5, 45), (12.5, 60), (18.75, 70)):
        at = midnight + np.round(
            STEPS_PER_H * rng.normal(hour, habits.meal_time_sd_h, days)
        ).astype(int)
        eaten[at] = appetite * grams * rng.lognormal(0, habits.meal_log_sd, days)
        miscount = habits.count_bias * rng.lognormal(0, habits.miscount_log_sd, days)
        counted = np.round(eaten[at] * miscount)
        counted *= rng.random(days) >= habits.forgotten_meals
        late = np.round(rng.normal(0, habits.bolus_jitter_min / STEP_MIN, days)).astype(int)
        noted = at + np.round(habits.late_min / STEP_MIN * more.uniform(0, 2, days)).astype(int)
        covered[noted + late] = counted * more.lognormal(0, habits.dose_log_sd, days)
        covered[noted + late] *= more.random(days) >= habits.unbolused_meals
        logged[noted] = counted * (rng.random(days) >= habits.unlogged_meals)
        slow_g = eaten[at] * more.uniform(0, habits.slow_share, days)
        eaten[at] -= slow_g
        np.add.at(slow, (np.c_[at] + np.arange(36)) % len(slow), np.c_[slow_g] / 36)
    for hour in (10, 15.5, 21.5):
        at = midnight + np.round(STEPS_PER_H * (hour + rng.uniform(-1, 1, days))).astype(int)
        taken = rng.random(days) < habits.snacks_per_day / 3
        snack_g = appetite * rng.uniform(10, 30, days) * taken
        eaten[at] += snack_g
        if habits.logs_snacks:
            counted = np.round(snack_g * more.lognormal(0, habits.miscount_log_sd, days))
            logged[at] += counted
            covered[at] += counted
    if habits.daily_snack_hour is not None:
        at = midnight + np.round(STEPS_PER_H * rng.normal(habits.daily_snack_hour, 0.3, days))
        eaten[at.astype(int)] += appetite * 35
    return eaten + slow, logged, covered


def _absorbed_u_per_h(injected_u):
    kept = np.exp(-1 / _LONG_DEPOT_STEPS)
    return STEPS_PER_H * lfilter([(1 - kept) ** 2], [1, -2 * kept, kept**2], injected_u)


def live(person, therapy, days=14, seed=0, habits=UNTIDY):
    """The same seed gives the same meals and noise under any therapy."""
    rng, body = np.random.default_rng([seed, *person.name.encode()]), person.body
    steps, appetite = days * STEPS_PER_DAY, habits.appetite * min(1.0, body.weight_kg / 70)
    hour = np.arange(steps) // STEPS_PER_H % 24
    eaten, logged, covered = _meals(rng, days, appetite, habits)
    kept, planned_g = habits.sensor_memory, eaten.copy()
    error = lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=steps))
    error *= habits.sensor_sd_mmol_l
    knots = rng.lognormal(0, habits.sensitivity_log_sd, 2 * days + 1)
    strength = np.interp(np.arange(steps) / 144, np.arange(len(knots)), knots) / person.dawn[hour]
    basal, (bolus, injected) = therapy.basal_u_per_h[hour], np.zeros((2, steps))
    if therapy.delivery == "pen":
        earlier = 5 * STEPS_PER_DAY
        injected = np.zeros(earlier + steps)
        injected[_INJECTION_STEP::STEPS_PER_DAY] = therapy.basal_u_per_h.sum()
        basal, injected = _absorbed_u_per_h(injected)[earlier:], injected[earlier:]
    settings = therapy.carb_ratio_g_per_u[hour], therapy.correction_mmol_l_per_u[hour]
    plan = _Plan(*settings, covered, error, strength, rng.random(steps))
    reactions = _Reactions(
        0.15 * (therapy.delivery == "loop"),
        habits.treats_under_mmol_l,
        15 * appetite,
        habits.corrects_over_mmol_l,
        float(habits.corrects_at_meals),
    )
    state = body.start.copy()
    glucose = _live(body.kind, state, body.parameters, plan, reactions, basal, bolus, eaten)
    logged += habits.logs_treatments * np.round(eaten - planned_g)
    inputs = basal, bolus, injected, eaten, logged, strength
    return Days(person, therapy.delivery, glucose, error, *inputs)


def _at_rest(body):
    def fast(u_per_h, state):
        none = np.zeros(3 * STEPS_PER_DAY)
        return run(body.kind, state, body.parameters, none, none + u_per_h / STEPS_PER_H)[-1]

    low, high = body.basal_u_per_h * np.array([0.01, 4])
    u_per_h = brentq(lambda u: fast(u, body.start.copy()) - TARGET_MMOL_L, low, high, rtol=1e-4)
    fast(u_per_h, state := body.start.copy())
    return replace(body, start=state, basal_u_per_h=u_per_h)


@cache
def draw_person(body_name, number, dawn_rise=0.3):
    """The right basal holds fasting glucose at the target, through a dawn rise of about that size.

    The right correction factor is the 100 rule, or 1 U's largest drop if that is more. The right
    ratio is the one with the lowest glycemia risk index over four weeks of `UNTIDY` days.
    """
    body = _at_rest(draw_body(body_name, number))
    rng = np.random.default_rng([7, number])
    bump = np.exp(-(((np.arange(24) - rng.uniform(3.5, 5.5)) / 1.7) ** 2) / 2)
    dawn = 1 + dawn_rise * rng.uniform(0.5, 1.5) * bump
    basal, flat = body.basal_u_per_h * dawn, np.ones(24)
    none = np.zeros(8 * STEPS_PER_H)
    insulin_u = none + body.basal_u_per_h / STEPS_PER_H + 0.2 * (np.arange(len(none)) == 0)
    drop = np.ptp(run(body.kind, body.start.copy(), body.parameters, none, insulin_u)) / 0.2
    person = Person(f"{body_name} {number}", body, dawn, None)

    def therapy(ratio):
        daily_u = basal.sum() + 175 * min(1.0, body.weight_kg / 70) / ratio
        return Therapy(basal, ratio * flat, max(100 / daily_u, drop) * flat)

    def best(ratios):
        return min(ratios, key=lambda r: live(person, therapy(r), 28, seed=999).metrics().gri)

    ratio = best(best(np.geomspace(3, 60, 8)) * np.geomspace(0.75, 1.33, 7))
    return replace(person, right_therapy=therapy(ratio))
