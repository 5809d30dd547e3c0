"""What a pump does with each sensor reading."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from dosefit.compiled import Value, where
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.cohort import People
from dosefit.simulation.settings import START_MINUTE_OF_DAY, STEP_MIN, HourOfDay, Number, Settings


class Signals(NamedTuple):
    """All that a pump can know."""

    reading_mmol_l: Value
    logged_carbs_g: Value
    asked_u_per_min: Value
    """The basal rate that was passed to `Simulation.run`."""
    elapsed_min: Value
    minute_of_day: Value


class Delivery(NamedTuple):
    memory: Mapping[str, Value]
    """The entries that changed."""
    basal_u_per_min: Value
    bolus_u: Value = 0.0


class Pump(Settings):
    """Delivers what it is asked to. Controllers override both methods."""

    @property
    def study_hours(self) -> tuple[int, int]:
        """When the study that precedes injections begins and ends, in hours from the start."""
        return 0, 0

    def memory(self, people: People) -> Mapping[str, Value]:
        """Its constants and its states at the start, each a number or one for each person."""
        return {}

    @staticmethod
    def decide(memory: SimpleNamespace, signals: Signals) -> Delivery:
        """Plain equations for a `Scan`, run every five minutes."""
        return Delivery({}, signals.asked_u_per_min)


class Integrator(Pump):
    """The controller of Engell et al. 2022: the rate climbs while glucose is above the target."""

    kind: Literal["integrator"] = "integrator"
    hours: Annotated[int, Field(ge=0, le=24 * 30, strict=True)] = 48
    start_hour: Annotated[int, Field(ge=0, le=23, strict=True)] = 7
    gain: Annotated[Number, Field(ge=0, le=1e-3)] = 2e-6
    """U/min per mmol/L per minute."""
    reference_mmol_l: Annotated[Number, Field(ge=4, le=15)] = FASTING_TARGET_MMOL_L
    adapt_hours: tuple[HourOfDay, HourOfDay] = (0.0, 24.0)
    """The time of day in which the rate moves. It may span midnight."""
    start_u_per_h: Annotated[Number, Field(ge=0, le=10)] = 0.0
    most_u_per_h: Annotated[Number, Field(gt=0, le=30)] = 30.0
    pause_below_mmol_l: Annotated[Number, Field(ge=0, le=10)] = 4.4

    @property
    def study_hours(self) -> tuple[int, int]:
        wait = (self.start_hour - START_MINUTE_OF_DAY // 60) % 24
        return wait, wait + self.hours

    def memory(self, people: People) -> Mapping[str, Value]:
        first, last = self.adapt_hours
        return {
            "rate": self.start_u_per_h / MIN_PER_H,
            "most_rate": self.most_u_per_h / MIN_PER_H,
            "gain": self.gain,
            "reference": self.reference_mmol_l,
            "start_min": self.study_hours[0] * MIN_PER_H,
            "end_min": self.study_hours[1] * MIN_PER_H,
            "adapt_from_min": first * MIN_PER_H,
            "adapt_for_min": (last - first + 24 * (last < first)) * MIN_PER_H,
            "pause_below": self.pause_below_mmol_l,
        }

    @staticmethod
    def decide(memory: SimpleNamespace, signals: Signals) -> Delivery:
        since_min = signals.minute_of_day - memory.adapt_from_min
        adapting = where(since_min < 0, since_min + MIN_PER_DAY, since_min) < memory.adapt_for_min
        on = where(signals.elapsed_min < memory.start_min, 0, signals.elapsed_min < memory.end_min)
        change = memory.gain * (signals.reading_mmol_l - memory.reference) * STEP_MIN
        rate = np.minimum(np.maximum(0.0, memory.rate + on * adapting * change), memory.most_rate)
        paused = signals.reading_mmol_l < memory.pause_below
        return Delivery({"rate": rate}, where(paused, 0.0, on * rate + signals.asked_u_per_min))
