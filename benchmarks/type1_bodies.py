"""Type 1 bodies behind one compiled step, for the people of `type1_people.py`.

- `hovorka`: the built-in body, with its spread between people.
- `simglucose`: the 30 UVA/Padova people. Equations and parameters are read from the installed
  package (`pip install --no-deps simglucose==0.2.11`).
- `minimal`: Bergman's minimal model, with insulin and gut compartments and assumed spreads.

`MORE_BODIES` have assumed spreads too, and are unlike the fitted model in other ways:

- `medtronic`: the Medtronic Virtual Patient (Kanderian 2009), whose glucose returns slowly.
- `linear`: what a bolus calculator assumes. Insulin and food add up, and glucose hardly returns.
- `saturating`: a stomach that empties at a fixed rate, uptake that saturates with glucose, a liver
  that answers to insulin and to lows, and kidneys. It is kept out of all tuning.

Run this file to check the step against simglucose's own solver.
"""

import ast
from collections import namedtuple
from dataclasses import dataclass
from importlib.util import find_spec
from logging import getLogger
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy.integrate import ode

from dosefit.record.units import MG_DL_PER_MMOL_L, MMOL_PER_G
from dosefit.simulation.bodies.hovorka import HOVORKA
from dosefit.simulation.body import Inputs

BODIES = ("hovorka", "simglucose", "minimal")
MORE_BODIES = ("medtronic", "linear", "saturating")
STEP_MIN, STATES = 5, 17
_SENSOR_LAG_MIN = 10.0

SIMGLUCOSE = Path(find_spec("simglucose").origin).parent
_PATIENTS = pd.read_csv(SIMGLUCOSE / "params/vpatient_params.csv")
_PATIENT_SOURCE = (SIMGLUCOSE / "patient/t1dpatient.py").read_text()
_PADOVA = np.dtype([(name, float) for name in _PATIENTS.loc[:, "BW":"kp1"]])
_HOVORKA = np.dtype([(name, float) for name in (*HOVORKA.parameters, "depot_min")])
# Medians and log SDs, in the order in which each step unpacks them.
_ASSUMED = {
    "minimal": (
        [75, 0.9, 60, 45, 0.012, 0.002, 0.008, 45],
        [0.18, 0.35, 0.25, 0.3, 0.3, 0.6, 0.35, 0.25],
    ),
    "medtronic": (
        [65, 0.9, 55, 45, 0.013, 0.0015, 0.0045, 42],
        [0.25, 0.3, 0.3, 0.3, 0.35, 0.8, 0.45, 0.35],
    ),
    "linear": (
        [70, 0.9, 55, 55, 0.05, 0.002, 2.7, 35],
        [0.2, 0.3, 0.25, 0.25, 0.5, 0.6, 0.3, 0.3],
    ),
    "saturating": (
        [70, 0.9, 50, 70, 0.02, 0.45, 0.005, 35],
        [0.2, 0.3, 0.25, 0.25, 0.3, 0.25, 0.35, 0.3],
    ),
}
Action = namedtuple("Action", "CHO insulin")


def _compile_padova():
    """`T1DPatient.model`, less its decorator and the log message before its last line."""
    tree = ast.parse(_PATIENT_SOURCE)
    model = next(node for node in ast.walk(tree) if getattr(node, "name", "") == "model")
    model.decorator_list = []
    del model.body[-2]
    namespace = {"np": np}
    exec(ast.unparse(model), namespace)
    return numba.njit(namespace["model"])


_padova, _hovorka = _compile_padova(), numba.njit(HOVORKA.drift)


@dataclass(frozen=True)
class Body:
    kind: int
    """The index in `BODIES + MORE_BODIES`."""
    parameters: np.ndarray
    start: np.ndarray
    """Near rest. A day or two without food settles it."""
    weight_kg: float
    basal_u_per_h: float
    """Near what it needs."""


def draw_body(name, number):
    """Person `number` is always the same. simglucose has 30, and starts over after them."""
    kind = (BODIES + MORE_BODIES).index(name)
    rng, start = np.random.default_rng([kind, number]), np.zeros(STATES)
    if name == "simglucose":
        row = _PATIENTS.iloc[number % len(_PATIENTS)]
        start[:13] = row.iloc[2:15]
        return Body(1, row["BW":"kp1"].to_numpy(float), start, row.BW, row.u2ss * row.BW / 100)
    if name == "hovorka":
        drawn = [rng.lognormal(np.log(p.typical), p.log_sd) for p in HOVORKA.parameters.values()]
        values = np.array([*drawn, rng.lognormal(np.log(55), 0.2)])
        p = values.view(_HOVORKA).view(np.recarray)[0]
        u_per_min = max(float(HOVORKA.steady_insulin_u_per_min(p, 6.5)), 1e-3)
        start[:11] = *HOVORKA.resting(6.5, p, u_per_min), *[u_per_min * p.depot_min] * 2, 6.5
        return Body(0, values, start, p.weight_kg, 60 * u_per_min)
    typical, log_sds = _ASSUMED[name]
    values = np.array(typical) * rng.lognormal(0, log_sds)
    start[:7] = 6.5, 1, 1, 1, 0, 0, 6.5
    return Body(kind, values, start, values[0], values[1])


@numba.njit(cache=True)
def step(kind, state, parameters, carbs_g, insulin_u):
    """Run on in place for 5 minutes, and return the glucose under the skin in mmol/L."""
    if kind == 0:
        return _step_hovorka(state, parameters.view(_HOVORKA)[0], carbs_g, insulin_u)
    if kind == 1:
        return _step_padova(state, parameters.view(_PADOVA)[0], carbs_g, insulin_u)
    return _step_assumed(kind, state, parameters, carbs_g, insulin_u)


@numba.njit
def _step_hovorka(x, p, carbs_g, insulin_u):
    for _ in range(STEP_MIN):
        absorbed = x[9] / p.depot_min
        rates = _hovorka(x[:8], p, Inputs(absorbed, carbs_g / STEP_MIN, 1.0))
        x[10] += (x[0] - x[10]) / _SENSOR_LAG_MIN
        x[9] += x[8] / p.depot_min - absorbed
        x[8] += insulin_u / STEP_MIN - x[8] / p.depot_min
        for i in range(8):
            x[i] += rates[i]
        x[0] = max(x[0], 0.1)
    return x[10]


@numba.njit
def _step_assumed(kind, x, p, carbs_g, insulin_u):
    """Insulin is counted in multiples of the basal need."""
    weight_kg, basal_u_per_h, depot_min, plasma_min, p2, first, second, gut_min = p
    for _ in range(STEP_MIN):
        g, depot, plasma, action, stomach, gut, tissue = x[:7]
        emptying, appearing = stomach / gut_min, gut / gut_min * MMOL_PER_G / (0.25 * weight_kg)
        if kind == 4:
            return_rate, mmol_l_per_u = first, second
            x[0] += return_rate * (6.5 - g) + mmol_l_per_u * 0.9 / 60 * (1 - action) + appearing
        elif kind == 5:
            most_g_per_min, uptake = first * weight_kg / 70, second
            emptying = most_g_per_min * np.tanh(stomach / 12 / most_g_per_min)
            used = (0.02 + 6.5 * uptake * action) * g / (g + 10) * 16.5 / 6.5
            made = (0.02 + 6.5 * uptake) * (1.5 / (1 + 0.5 * plasma) + 0.3 * max(0.0, 4 - g))
            x[0] += made - used - 0.004 * max(0.0, g - 10) + 1.1 * appearing
        else:
            effectiveness, uptake = first, second
            x[0] += (
                (effectiveness + uptake) * 6.5 - (effectiveness + uptake * action) * g + appearing
            )
        x[1] += (60 * insulin_u / STEP_MIN / basal_u_per_h - depot) / depot_min
        x[2] += (depot - plasma) / plasma_min
        x[3] += p2 * (plasma - action)
        x[4] += carbs_g / STEP_MIN - emptying
        x[5] += emptying - gut / gut_min
        x[6] += (g - tissue) / _SENSOR_LAG_MIN
    return x[6]


@numba.njit
def _step_padova(state, p, carbs_g, insulin_u):
    """After the 13 states come what `T1DPatient.step` keeps about the meal being eaten."""
    x, (waiting, eaten, stomach, bite) = state[:13], state[13:]
    waiting += carbs_g
    for _ in range(STEP_MIN):
        if waiting > 0 and bite <= 0:
            stomach, eaten = x[0] + x[1], 0.0
        bite = min(5.0, waiting)
        waiting, eaten = waiting - bite, eaten + bite
        inputs = (Action(bite, insulin_u / STEP_MIN), p, stomach, eaten)
        x += _padova(0.0, x + _padova(0.0, x, *inputs) / 2, *inputs)
    state[13], state[14], state[15], state[16] = waiting, eaten, stomach, bite
    return x[12] / p.Vg / MG_DL_PER_MMOL_L


def gap_to_simglucose_mmol_l(number):
    """The largest gap to `T1DPatient.step` over a meal, a snack, a bolus and a stopped pump."""
    patient_class = next(n for n in ast.parse(_PATIENT_SOURCE).body if isinstance(n, ast.ClassDef))
    namespace = {"Patient": object, "Action": Action, "np": np, "ode": ode, "logger": getLogger()}
    exec(ast.unparse(patient_class), namespace)  # importing the package would need gym
    row, body = _PATIENTS.iloc[number], draw_body("simglucose", number)
    patient, state, gap = namespace["T1DPatient"](row), body.start.copy(), 0.0
    carbs_g, insulin_u = np.zeros(120), np.full(120, body.basal_u_per_h / 12)
    carbs_g[[5, 30]], insulin_u[5], insulin_u[70:94] = (63, 18), 4, 0
    for grams, units in zip(carbs_g, insulin_u, strict=True):
        for minute in range(STEP_MIN):
            patient.step(Action(grams * (minute == 0), units / STEP_MIN))
        ours = step(body.kind, state, body.parameters, grams, units)
        gap = max(gap, abs(ours - patient.state[12] / row.Vg / MG_DL_PER_MMOL_L))
    return gap


if __name__ == "__main__":
    for number in (0, 12, 27):
        print(f"{_PATIENTS.Name[number]}: {gap_to_simglucose_mmol_l(number):.4f} mmol/L")
