"""Regular meals: the same ones every day, a little varied."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from dosefit.core.arrays import Floats
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.draws import Draws
from dosefit.simulation.lanes import InputEvents
from dosefit.simulation.settings import (
    START_MINUTE_OF_DAY,
    STEP_MIN,
    HourOfDay,
    Number,
    Settings,
    Share,
)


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
