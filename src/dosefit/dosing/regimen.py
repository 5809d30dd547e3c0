"""A basal regimen: which insulin, how much, at what times, and every how many days."""

import math
from dataclasses import dataclass, replace
from typing import Self

from dosefit.dosing.safety.limits import LARGEST_RISE_U, RISE_SHARE, RISE_U, WEEKLY_RISE_U
from dosefit.record.clock import BEDTIME_MIN, time_of_day
from dosefit.record.units import MIN_PER_H


@dataclass(frozen=True)
class Injection:
    minute_of_day: float | None
    """None if the diary gives no times."""
    units: float
    """As dialled on the pen, so a premixed insulin's mealtime part is included."""
    insulin: str

    @property
    def time_of_day(self) -> str | None:
        return None if self.minute_of_day is None else time_of_day(self.minute_of_day)

    @property
    def hour(self) -> int:
        return int((BEDTIME_MIN if self.minute_of_day is None else self.minute_of_day) // MIN_PER_H)

    @property
    def is_in_the_morning(self) -> bool:
        return 3 <= self.hour < 14


@dataclass(frozen=True)
class Regimen:
    injections: tuple[Injection, ...]
    """Those of one dosing day, in order of time."""
    days_between_injections: int = 1

    @property
    def u_per_day(self) -> float:
        return sum(injection.units for injection in self.injections) / self.days_between_injections

    def scaled_to(self, u_per_day: float) -> Self:
        """The same times and proportions at another daily dose."""
        factor = u_per_day / self.u_per_day
        scaled = tuple(replace(one, units=one.units * factor) for one in self.injections)
        return replace(self, injections=scaled)


def rounded_down(units: float, pen_step_u: float) -> float:
    return pen_step_u * math.floor(units / pen_step_u + 1e-6)


def largest_rise_u(units: float, days: int) -> float:
    """One step of titration, for a dose that is injected every so many days."""
    least_u = RISE_U if days == 1 else WEEKLY_RISE_U
    return min(max(least_u, RISE_SHARE * units), days * LARGEST_RISE_U)
