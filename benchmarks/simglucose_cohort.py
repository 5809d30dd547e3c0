"""Records of the 30 people of simglucose, with true responses from paired runs.

They live on simglucose's own therapy settings and sensor noise, in the body of `type1_bodies.py`.
"""

import runpy
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
from type1_bodies import SIMGLUCOSE, STATES, STEP_MIN, draw_body
from type1_bodies import step as run_step

from dosefit.record import Boluses, Record, Series
from dosefit.record.units import MG_DL_PER_MMOL_L

BODIES = pd.read_csv(SIMGLUCOSE / "params/vpatient_params.csv")
SETTINGS = pd.read_csv(SIMGLUCOSE / "params/Quest.csv")
SENSOR = pd.read_csv(SIMGLUCOSE / "params/sensor_params.csv").set_index("Name").loc["GuardianRT"]
CGMNoise = runpy.run_path(SIMGLUCOSE / "sensor/noise_gen.py")["CGMNoise"]
STEPS_PER_DAY, PAIRED_STEPS = 288, 72


@numba.njit
def advance(state, body, carbs_g, insulin_u):
    """Run on in place, one step per input, and return the glucose under the skin in mg/dL."""
    glucose = np.empty(len(carbs_g))
    for k in range(len(carbs_g)):
        glucose[k] = run_step(body[0], state, body[1], carbs_g[k], insulin_u[k])
    return glucose * MG_DL_PER_MMOL_L


@dataclass(frozen=True)
class Habits:
    bolus_jitter_min: float = 0.0
    missed_boluses: float = 0.0
    corrects_between_meals: bool = False
    corrects_at_meals: bool = True
    careless: bool = False
    """Logs meals late, by a second guess or not at all, snacks more, and eats ahead of lows.
    Insulin's strength wanders by 25 %."""


HABITS = {
    "punctual": Habits(),
    "varied": Habits(bolus_jitter_min=15, missed_boluses=0.08, corrects_between_meals=True),
    "one ratio": Habits(corrects_at_meals=False),
    "careless": Habits(15, 0.08, corrects_between_meals=True, careless=True),
}


@dataclass(frozen=True)
class Person:
    name: str
    closed_loop: bool
    record: Record
    insulin_mmol_l_per_u: np.ndarray
    """One row for each paired run, every 5 minutes for 6 hours."""
    carbs_mmol_l_per_g: np.ndarray
    therapy_ratio_g_per_u: float


def _diary(rng, days, weight_kg, habits):
    """Carbs eaten, logged and bolused for, by step. Counts err by 20 %; snacks go unlogged."""
    eaten, logged, covered = np.zeros((3, days * STEPS_PER_DAY))
    appetite = min(1.0, weight_kg / 70)
    for day in range(days):
        for hour, grams in ((7.5, 45), (12.5, 65), (18.5, 75)):
            step = day * STEPS_PER_DAY + round(12 * rng.normal(hour, 0.75))
            eaten[step] = appetite * grams * rng.lognormal(0, 0.25)
            logged[step] = round(eaten[step] * max(0.3, rng.normal(1, 0.2)))
            if rng.random() >= habits.missed_boluses:
                covered[step + round(rng.normal(0, habits.bolus_jitter_min / 5))] = logged[step]
            if habits.careless:
                counted, logged[step] = logged[step], 0
                if rng.random() > 0.2:
                    logged[step + round(rng.normal(1, 4))] = round(counted * rng.lognormal(0, 0.2))
        for hour in (10, 15.5, 21.5):
            if rng.random() < 0.4 + 0.3 * habits.careless:
                step = day * STEPS_PER_DAY + round(12 * (hour + rng.uniform(-1, 1)))
                eaten[step] += appetite * rng.uniform(10, 30 + 20 * habits.careless)
    return eaten, logged, covered


def simulate(number, seed, habits, closed_loop, days=14):
    rng = np.random.default_rng([seed, number])
    row, therapy = BODIES.iloc[number], SETTINGS.iloc[number]
    drawn = draw_body("simglucose", number)
    state, body = drawn.start.copy(), (drawn.kind, drawn.parameters)
    eaten, logged, covered = _diary(rng, days, row.BW, habits)
    noise = CGMNoise(SENSOR.to_dict(), seed=rng.integers(2**31))
    scheduled_u_per_h = row.u2ss * row.BW / 100
    gain, lookahead_steps = rng.uniform(0.5, 1.5) / 80, rng.uniform(0, 8)

    states = np.empty((len(eaten), STATES))
    glucose, sensor, basal, bolus, insulin = np.zeros((5, len(eaten)))
    knots = rng.lognormal(0, 0.25 * habits.careless, 4 * days + 1)
    strength = np.interp(np.arange(len(eaten)) / 72, np.arange(len(knots)), knots)
    now, last_bolus, last_rescue = row.Gb, -99, -99
    for step in range(len(eaten)):
        seen = sensor[step] = np.clip(now + next(noise), 40, 400)
        basal[step] = scheduled_u_per_h
        if closed_loop and step >= 3:
            expected = seen + lookahead_steps * (seen - sensor[step - 3]) / 3
            basal[step] *= np.clip(1 + gain * (expected - 130), 0, 3) * (seen > 80)
        correction_u = (seen > 150) * (seen - 140) / therapy.CF
        if covered[step]:
            bolus[step] = covered[step] / therapy.CR + habits.corrects_at_meals * correction_u
        elif habits.corrects_between_meals and seen > 220 and step - last_bolus > 30:
            bolus[step] = correction_u / 2 * (rng.random() < 0.15)
        wary = habits.careless and 2 * seen - sensor[step - 6] < 80 and rng.random() < 0.3
        if (seen < 65 or wary) and step - last_rescue > 5:
            eaten[step] += 15 * min(1.0, row.BW / 70)
            last_rescue = step
        last_bolus = step if bolus[step] else last_bolus
        insulin[step] = (bolus[step] + basal[step] / 12) * strength[step]
        states[step] = state
        now = glucose[step] = advance(state, body, eaten[step : step + 1], insulin[step:][:1])[0]

    def paired(grams, units):
        first = np.arange(PAIRED_STEPS) == 0
        for start in range(36, len(eaten) - PAIRED_STEPS, 31):
            span = slice(start, start + PAIRED_STEPS)
            inputs = eaten[span] + grams * first, insulin[span] + units * first * strength[start]
            yield (advance(states[start].copy(), body, *inputs) - glucose[span]) / MG_DL_PER_MMOL_L

    t_min = STEP_MIN * np.arange(len(eaten), dtype=float)
    record = Record(
        glucose_mmol_l=Series(t_min, sensor / MG_DL_PER_MMOL_L),
        basal_u_per_h=Series(t_min, basal),
        bolus_u=Boluses.at_once(t_min[bolus > 0], bolus[bolus > 0]),
        carbs_g=Series(t_min[logged > 0], logged[logged > 0]),
        source=row.Name,
    )
    curves = np.array(list(paired(0, 1))), np.array(list(paired(10, 0))) / 10
    return Person(row.Name, closed_loop, record, *curves, therapy.CR)
