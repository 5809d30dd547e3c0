"""A basal regimen: which insulin, how much, at what times, and every how many days."""

from dataclasses import dataclass, replace
from typing import Self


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
