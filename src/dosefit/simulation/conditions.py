"""Everything around the body: food, disturbances, the sensor and the insulins."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from dosefit.core.arrays import Floats
from dosefit.physiology.depots import LATE_BY_H, LATE_SHARE
from dosefit.physiology.insulins import DEFAULT_LONG_ACTING, fast_insulin, long_acting_insulin
from dosefit.record.clock import clock_difference
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.draws import Draws
from dosefit.simulation.lanes import InputEvents
from dosefit.simulation.physiology import Physiology
from dosefit.simulation.sensor import Sensor
from dosefit.simulation.settings import (
    START_MINUTE_OF_DAY,
    STEP_MIN,
    HourOfDay,
    Number,
    Settings,
    Share,
)

_DAWN_PEAK_MIN, _DAWN_SD_MIN = 6 * MIN_PER_H, 90.0


class Meals(Settings):
    """The same meals every day. No hours means fasting."""

    at_hours: Annotated[tuple[HourOfDay, ...], Field(max_length=12)] = (7.5, 12.5, 18.5)
    carbs_g: tuple[Annotated[Number, Field(ge=0, le=300)], ...] = (37.5,)
    """The mean size of each meal, or one size for all."""
    size_spread: Share = 0.2
    """Sizes are uniform within this share of the mean."""
    time_spread_min: Annotated[Number, Field(ge=0, le=180)] = 20.0
    miscount_sd: Share = 0.25
    unlogged: Share = 0.1
    counted: bool = True
    """If not, the log says only that a meal was eaten."""

    @model_validator(mode="after")
    def _a_size_for_each(self) -> Self:
        if self.at_hours and len(self.carbs_g) not in (1, len(self.at_hours)):
            raise ValueError("Give carbs_g one size, or one for each of at_hours")
        return self

    @property
    def usual_min(self) -> Floats:
        """From 07:00."""
        return (np.array(self.at_hours) * MIN_PER_H - START_MINUTE_OF_DAY) % MIN_PER_DAY

    def serve(self, draws: Draws, day: int) -> list[InputEvents]:
        """The meals of the 24 hours from 07:00 on that day, by their step within them."""
        count = len(self.at_hours)
        timing, size, logging = (
            draws.uniform(f"meal {purpose}", count, day * count)
            for purpose in ("time", "size", "log")
        )
        t_min = self.usual_min + self.time_spread_min * (2 * timing - 1)
        step = np.round(t_min.clip(0, MIN_PER_DAY - STEP_MIN) / STEP_MIN).astype(np.int64)
        eaten_g = np.resize(self.carbs_g, count) * (1 + self.size_spread * (2 * size - 1))
        miscount = np.exp(self.miscount_sd * draws.normal("meal count", count, day * count))
        logged_g = np.round(eaten_g * miscount) * (logging > self.unlogged)
        return [InputEvents("eaten_g", step, eaten_g), InputEvents("logged_g", step, logged_g)]


FASTING = Meals(at_hours=())


class Disturbances(Settings):
    """What moves fasting glucose besides insulin. None is the usual value of the lifestyle."""

    glucose_noise: Annotated[Number, Field(ge=0, le=0.5)] = 0.02
    """The diffusion on plasma glucose, in mmol/L per square root of a minute."""
    drift_sd: Annotated[Number, Field(ge=0, le=0.3)] | None = None
    """Of the liver's output, as a share."""
    drift_hours: Annotated[Number, Field(ge=0.5, le=10_000)] | None = None
    dawn_rise: Share | None = None
    """The mean share by which liver output is raised at 06:00. People have 0 to twice this."""


def dawn_shape(minute_of_day: Floats) -> Floats:
    return np.exp(-0.5 * (clock_difference(minute_of_day, _DAWN_PEAK_MIN) / _DAWN_SD_MIN) ** 2)


def _simulated(name: str) -> str:
    insulin = long_acting_insulin(name)
    if insulin.combined_with:
        raise ValueError(
            f"{insulin.combined_with} is not simulated. Name {insulin.insulin_alone}, and give "
            "the other drug's effect as physiology.other_drug"
        )
    return insulin.name


LongActingName = Annotated[str, AfterValidator(_simulated)]


class Type2Action(Settings):
    """The share of long-acting insulin that acts late, and its mean delay. Type 1 has none."""

    late_share: Share = LATE_SHARE
    late_by_hours: Annotated[Number, Field(ge=1, le=168)] = LATE_BY_H


class Conditions(Settings):
    lifestyle: Literal["regular", "lifelike"] = "regular"
    physiology: Physiology = Field(default_factory=Physiology)
    meals: Meals = Field(default_factory=Meals)
    disturbances: Disturbances = Field(default_factory=Disturbances)
    sensor: Sensor = Field(default_factory=Sensor)
    insulin: Annotated[str, AfterValidator(lambda name: fast_insulin(name).name)] = "rapid"
    long_acting: LongActingName = DEFAULT_LONG_ACTING
    type2_action: Type2Action = Field(default_factory=Type2Action)
