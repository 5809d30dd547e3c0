"""What moves fasting glucose besides insulin: noise, slow drift and the dawn rise."""

from typing import Annotated

import numpy as np
from pydantic import Field

from dosefit.core.arrays import Floats
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.settings import Number, Settings, Share

_DAWN_PEAK_MIN, _DAWN_SD_MIN = 6 * MIN_PER_H, 90.0


class Disturbances(Settings):
    """None is the usual value of the lifestyle."""

    glucose_noise: Annotated[Number, Field(ge=0, le=0.5)] = 0.02
    """The diffusion on plasma glucose, in mmol/L per square root of a minute."""
    drift_sd: Annotated[Number, Field(ge=0, le=0.3)] | None = None
    """Of the liver's output, as a share."""
    drift_hours: Annotated[Number, Field(ge=0.5, le=10_000)] | None = None
    dawn_rise: Share | None = None
    """The mean share by which liver output is raised at 06:00. People have 0 to twice this."""


def dawn_shape(minute_of_day: Floats) -> Floats:
    return np.exp(-0.5 * (clock_difference(minute_of_day, _DAWN_PEAK_MIN) / _DAWN_SD_MIN) ** 2)
