"""A basal regimen: which insulin, how much, at what times, and every how many days."""

import math
from dataclasses import dataclass, replace
from typing import Self

from dosefit.compiled import kernel
from dosefit.dosing.limits import LARGEST_RISE_U, RISE_SHARE, RISE_U

_WEEKLY_PEN_STEP_U = 10
_HALF_UNITS_UNDER_U = 10


@dataclass(frozen=True)
class Injection:
    minute_of_day: float | None
    """None if the diary gives no times."""
    units: float
    """As dialled on the pen, so a premixed insulin's mealtime part is included."""
    insulin: str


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

    def rounded_down(self, u_per_day: float) -> float:
        """To what a pen can dial, but never to nothing."""
        step_u = self.pen_step_u_per_day(u_per_day)
        return step_u * max(1, math.floor(u_per_day / step_u + 1e-6))

    def rounded_up(self, u_per_day: float) -> float:
        step_u = self.pen_step_u_per_day(u_per_day)
        return step_u * math.ceil(u_per_day / step_u - 1e-6)

    def pen_step_u_per_day(self, u_per_day: float) -> float:
        if self.days_between_injections > 1:
            return _WEEKLY_PEN_STEP_U / self.days_between_injections
        return 0.5 if u_per_day < _HALF_UNITS_UNDER_U else 1.0

    def dialled(self, u_per_day: float) -> tuple[Injection, ...]:
        """That daily dose as injections. What rounding leaves over goes to the day's last one."""
        total_u = u_per_day * self.days_between_injections
        change = u_per_day / self.u_per_day - 1
        *earlier, last = self.injections
        # Rounding the change towards zero keeps a cut from raising any one injection.
        earlier = [replace(one, units=one.units + int(change * one.units)) for one in earlier]
        rest_u = round(total_u - sum(one.units for one in earlier), 6)
        return *earlier, replace(last, units=rest_u)


@kernel
def largest_rise_u_per_day(u_per_day: float) -> float:
    """One step of titration."""
    return min(max(RISE_U, RISE_SHARE * u_per_day), LARGEST_RISE_U)
