"""Glucose sensors: a lag, a gain and offset that change with age, and autocorrelated error."""

from types import SimpleNamespace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dosefit.compiled import Value
from dosefit.core.arrays import Floats
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.simulation.draws import Draws
from dosefit.simulation.settings import STEP_MIN, Number, Settings

WEAR_DAYS = 10

# Vettoretti et al., Sensors 2019;19:5320, in mg/dL and days, as tabulated by py_replay_bg.
_NAMES = ("a0", "a1", "a2", "b0", "c1", "c2", "s")
_G6_MEAN = (0.9423, 0.00494, -0.000585, 6.383, 1.2604, -0.4022, 3.252)
_G6_COVARIANCE_UPPER = (
    *(1.324583e-2, -3.951303e-3, 3.127674e-4, 1.571791e-1, 2.687656e-3, -2.890463e-3, -3.180171e-3),
    *(1.852798e-3, -1.558033e-4, -1.028801e-1, -1.390233e-3, 1.159185e-3, -2.728493e-3),
    *(1.374596e-5, 8.068586e-3, 1.207497e-4, -1.004214e-4, 1.113029e-4),
    *(2.900584e1, 1.240834e-1, -1.019364e-1, 6.007538e-1),
    *(2.079353e-2, -1.843111e-2, -1.572185e-2),
    *(1.870087e-2, 1.552334e-2),
    7.235684e-1,
)
_G6_COVARIANCE_SCALE, _G6_MOST_ERROR_SD = 0.9, 10.0


class Sensor(Settings):
    model: Literal["simple", "dexcom-g6"] = "simple"
    """The G6 brings its own error and gain, in place of the next three settings."""
    error_sd_mmol_l: Annotated[Number, Field(ge=0, le=3)] | None = None
    """None, here and next, is the usual value of the lifestyle."""
    error_memory_min: Annotated[Number, Field(ge=0, le=1440)] | None = None
    gain_sd: Annotated[Number, Field(ge=0, le=0.2)] = 0.04
    lag_min: Annotated[Number, Field(ge=1, le=60)] = 10.0
    stored_every_min: Literal[5, 10, 15] = 5

    def draw(self, draws: Draws, number: int, noise: SimpleNamespace) -> dict[str, Value]:
        """The constants of each person's sensor of that number. `noise` has no None."""
        if self.model == "dexcom-g6":
            return _draw_g6(draws, f"sensor {number}")
        c1 = np.exp(-STEP_MIN / noise.error_memory_min) if noise.error_memory_min else 0.0
        a0 = 1 + self.gain_sd * draws.normal(f"sensor {number}")[:, 0]
        s = noise.error_sd_mmol_l * np.sqrt(1 - c1**2)
        return dict(zip(_NAMES, (a0, 0.0, 0.0, 0.0, c1, 0.0, s), strict=True))


def reading_mmol_l(tissue: Value, error: Value, age_days: Value, sensor: SimpleNamespace) -> Value:
    gain = sensor.a0 + age_days * (sensor.a1 + age_days * sensor.a2)
    return gain * tissue + sensor.b0 + error


def error_variance(sensor: SimpleNamespace) -> Floats:
    """Of e[k] = c1 e[k-1] + c2 e[k-2] + s N(0, 1), once it has settled."""
    c1, c2 = sensor.c1, sensor.c2
    return sensor.s**2 * (1 - c2) / ((1 + c2) * ((1 - c2) ** 2 - c1**2))


def _draw_g6(draws: Draws, purpose: str) -> dict[str, Value]:
    upper = np.zeros((len(_NAMES), len(_NAMES)))
    upper[np.triu_indices(len(_NAMES))] = _G6_COVARIANCE_UPPER
    covariance = _G6_COVARIANCE_SCALE * (upper + np.triu(upper, 1).T)
    values = np.empty((len(_NAMES), len(draws.numbers)))
    sensor = SimpleNamespace(**dict(zip(_NAMES, values, strict=True)))  # views of the rows
    waiting, attempt = np.ones(len(draws.numbers), bool), 0
    while waiting.any():
        fresh = np.array(_G6_MEAN)[:, None] + draws.correlated(purpose, covariance, attempt)
        values[:, waiting] = fresh[:, waiting]
        stable = (abs(sensor.c2) < 1) & (abs(sensor.c1) < 1 - sensor.c2)
        waiting = ~(stable & (error_variance(sensor) <= _G6_MOST_ERROR_SD**2))
        attempt += 1
    return {**vars(sensor), "b0": sensor.b0 / MG_DL_PER_MMOL_L, "s": sensor.s / MG_DL_PER_MMOL_L}
