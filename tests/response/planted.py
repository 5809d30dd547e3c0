"""Records of a linear person whose curves are known exactly, and not made of the fit's kernels."""

import numpy as np
from scipy.signal import lfilter

from dosefit.record import Boluses, Record, Series

STEP_MIN, PER_DAY = 5, 288
RETURN_MIN = 170


def lag(values, minutes):
    kept = np.exp(-STEP_MIN / minutes)
    return lfilter([1 - kept], [1, -kept], values)


def glucose_change(insulin_u, carbs_g, per_u=5.0, per_g=0.4):
    acting, absorbed = lag(lag(lag(insulin_u, 60), 60), 45), lag(lag(carbs_g, 45), 40)
    return lfilter([0, 1], [1, -np.exp(-STEP_MIN / RETURN_MIN)], per_g * absorbed - per_u * acting)


def truth(per_u=5.0):
    impulse = np.arange(73) == 0
    drop, rise = -glucose_change(impulse, 0 * impulse, per_u), glucose_change(0 * impulse, impulse)
    return {
        "isf_mmol_l_per_u": drop.max(),
        "csf_mmol_l_per_g": rise.max(),
        "carb_ratio_g_per_u": drop[48:].mean() / rise[48:].mean(),
    }


def planted(days=14, seed=0, *, per_u=5.0, one_ratio=False, feedback=0.0, rhythm=0.0, dawn=0.0):
    """Basal is 1 U/h. Around 06:00, `rhythm` strengthens insulin and `dawn` raises glucose."""
    rng, steps = np.random.default_rng(seed), days * PER_DAY
    t_min = STEP_MIN * np.arange(steps, dtype=float)
    wave = np.sin(2 * np.pi * t_min / 1440)
    meals = np.add.outer(PER_DAY * np.arange(days), [90, 150, 222]).ravel()
    meals += rng.integers(-12, 12, len(meals))
    eaten, logged, bolus = np.zeros((3, steps))
    eaten[meals] = rng.uniform(20, 70, len(meals))
    logged[meals] = eaten[meals] * rng.normal(1, 0.2, len(meals)).clip(0.4)
    bolus[meals] = logged[meals] / 12
    if not one_ratio:
        bolus[meals] *= rng.uniform(0.5, 1.5, len(meals))
    eaten[rng.choice(steps, days // 2)] += 12
    noise = lag(rng.normal(0, 0.7, steps), 15)
    unexplained = dawn * wave * RETURN_MIN + 9 + noise
    basal = np.zeros(steps)
    for _ in range(30 if feedback else 1):  # a causal loop, solved by damped iteration
        glucose = unexplained + glucose_change(
            (bolus + basal / 12) * (1 + rhythm * wave), eaten, per_u
        )
        basal += 0.3 * ((feedback * (glucose - 9)).clip(-1, 3) - basal)
    glucose = unexplained + glucose_change((bolus + basal / 12) * (1 + rhythm * wave), eaten, per_u)
    return Record(
        glucose_mmol_l=Series(t_min, glucose),
        basal_u_per_h=Series(t_min, 1 + basal),
        bolus_u=Boluses.at_once(t_min[meals], bolus[meals]),
        carbs_g=Series(t_min[meals], logged[meals]),
    )
