"""The type 1 model's parameters and their priors."""

from typing import Any

import numpy as np

from dosefit.physiology.type1.kernels import FOOD_KERNELS
from dosefit.statespace import Parameter

_FOOD_WEIGHTS = (0.15, 0.7, 1, 1, 0.9, 0.5, 0.18, 0.04)


def numbered(name: str, count: int = len(FOOD_KERNELS)) -> list[str]:
    return [f"{name}_{i}" for i in range(count)]


def _given(name: str, unit: str, default: float) -> Parameter:
    return Parameter(name, unit, default, "the person's record")


def _scale(name: str, unit: str, median: float, log_sd: float, **more: Any) -> Parameter:
    more = {"free": True, "bounds": (median / 100, median * 100), **more}
    return Parameter(name, unit, median, "assumption", prior_sd=log_sd, **more)


def _signed(name: str, unit: str, mean: float, sd: float, **more: Any) -> Parameter:
    return _scale(name, unit, mean, sd, positive=False, **{"bounds": (-np.inf, np.inf), **more})


FOOD_INPUTS = ("logged", "excess", "lone", "extra", "skipped")
BACKGROUND = ("level", "daily_sin", "daily_cos", "half_daily_sin", "half_daily_cos")
RHYTHMS = ("insulin_sin", "insulin_cos", "food_sin", "food_cos")
PARAMETERS = (
    _given("mean_glucose", "mmol/L", 8),
    _given("mean_insulin", "U/min", 0.03),
    _given("unlogged_insulin", "U/min", 0),
    *(_given(f"mean_{kind}", "g/min", 0) for kind in FOOD_INPUTS),
    _given("first_insulin", "U/min", 0.03),
    _given("first_long_acting", "U/min", 0),
    _given("first_depot_min", "min", 55),
    _given("second_depot_min", "min", 55),
    _given("expected_isf", "mmol/L/U", 1),
    _given("isf_log_sd", "1", 0.4),
    _given("expected_ratio", "g/U", 10),
    _given("ratio_log_sd", "1", 0.25),
    # Insulin and food
    _signed("isf_score", "SD", 0, 1),
    _signed("ratio_score", "SD", 0, 1),
    _scale("absorption_time", "1", 0.9, 0.2, bounds=(0.45, 2)),
    _scale("early_action", "1", 0.45, 0.7),
    _scale("late_action", "1", 0.5, 0.7),
    _signed("saturation", "1", 0.05, 0.15, bounds=(0, 0.8)),
    _signed("late_saturation", "1", 0.2, 0.3, bounds=(0, 0.8)),
    *(
        _scale(name, "1", weight, 1, free=name != "weight_2")  # only their shares matter
        for name, weight in zip(numbered("weight"), _FOOD_WEIGHTS, strict=True)
    ),
    *(_signed(name, "1", 0, 0.2, free=False, bounds=(-0.6, 0.6)) for name in RHYTHMS),
    # Glucose left to itself
    _scale("return_rate", "1/min", 0.007, 0.6, bounds=(5e-4, 0.04)),
    _signed("uptake_share", "1", 0.45, 0.25, bounds=(0, 0.95)),
    *(
        _signed(name, "mmol/L/min", 0, sd)
        for name, sd in zip(BACKGROUND, (0.02, 0.005, 0.005, 0.003, 0.003), strict=True)
    ),
    # Food that the logs only hint at
    _signed("count_shrinkage", "1", 0.3, 0.2),
    _signed("lone_bolus_food", "1", 0.6, 0.3),
    _signed("extra_bolus_food", "1", 0, 0.08, bounds=(0, np.inf)),
    _signed("skipped_meal_food", "1", 0.3, 0.4),
    _signed("rescue", "mmol/L/min", 0, 0.05),
    _signed("treatment", "mmol/L/min", 0, 0.1),
    # Noise
    _scale("miscount", "1", 0.2, 0.7),
    _scale("gut_min", "min", 55, 0.3, bounds=(20, 200)),
    _scale("digestion_noise", "1", 0.05, 1),
    _scale("snack_noise", "mmol/L/sqrt(min)", 0.1, 1),
    _signed("snack_sin", "1", 0, 1),
    _signed("snack_cos", "1", 0, 1),
    _scale("rescue_noise", "mmol/L/sqrt(min)", 0.2, 1),
    _scale("treatment_noise", "mmol/L/sqrt(min)", 0.5, 1),
    _scale("drift_sd", "mmol/L/min", 0.004, 1),
    _scale("sensor_sd", "mmol/L", 0.4, 0.7),
    _scale("reading_sd", "mmol/L", 0.1, 1, bounds=(0.03, 10)),
)
