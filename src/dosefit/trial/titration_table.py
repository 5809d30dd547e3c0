"""A titration rule given as a table, and the published rules that have that form."""

from typing import Annotated, Literal, Self

import numpy as np
import pydantic

from dosefit.arrays import Bools, Floats
from dosefit.dosing.rules import Days, Morning
from dosefit.errors import InputError
from dosefit.record.units import FASTING_RANGE_MMOL_L
from dosefit.simulation.settings import Number, Settings

_Glucose = Annotated[Number, pydantic.Field(ge=1, le=30)]
_Dose = Annotated[Number, pydantic.Field(gt=0, le=7000)]


class Row(Settings):
    """A change of dose, and when it applies. Glucose is in mmol/L."""

    above: _Glucose | None = None
    at_least: _Glucose | None = None
    below: _Glucose | None = None
    change_u: Annotated[Number, pydantic.Field(ge=-200, le=200)]

    @pydantic.model_validator(mode="after")
    def _one_condition(self) -> Self:
        if [self.above, self.at_least, self.below].count(None) != 2:
            raise ValueError("Give each row one of above, at_least and below")
        if self.below and self.change_u > 0:
            raise ValueError("A row with below cannot raise the dose. Make change_u 0 or negative")
        return self

    @property
    def precedence(self) -> tuple[bool, float]:
        """A low outranks any rise, and a further threshold outranks a nearer one."""
        return (True, -self.below) if self.below else (False, self.above or self.at_least or 0)

    def applies(self, usual_mmol_l: Floats, low_mmol_l: Floats) -> Bools:
        if self.below:
            return low_mmol_l < self.below
        return usual_mmol_l > self.above if self.above else usual_mmol_l >= (self.at_least or 0)


@pydantic.dataclasses.dataclass
class TitrationTable:
    rows: Annotated[tuple[Row, ...], pydantic.Field(min_length=1, max_length=50)]
    start_u: _Dose = 10.0
    start_u_per_kg: Annotated[Number, pydantic.Field(gt=0, le=5)] | None = None
    """In place of `start_u`."""
    most_u: _Dose = 7000.0
    units_per: Literal["day", "week"] | None = None
    """Of all doses in the table. It must be given for a weekly insulin."""
    every_days: Days = 7
    mornings: Days = 3
    judged_by: Literal["mean", "median", "lowest"] = "mean"
    lows_judged_by: Literal["lowest", "same", "any"] = "lowest"
    """For `below`: the lowest of those mornings, the figure of `judged_by`, or the lowest
    finger-stick of any kind since the last adjustment."""

    def prescribe(self, morning: Morning) -> Floats:
        if self.units_per is None and morning.regimen.days_between_injections > 1:
            message = 'A table for a weekly insulin needs units_per = "week" or "day". Add it.'
            raise InputError("bad_scenario", message)
        days = 7 if self.units_per == "week" else 1
        if not morning.day:
            start_u = self.start_u_per_kg and np.round(self.start_u_per_kg * morning.weight_kg)
            dose_u = morning.last_dose_u + (self.start_u if start_u is None else start_u) / days
        elif morning.day % self.every_days:
            return morning.last_dose_u
        else:
            dose_u = morning.last_dose_u + self._change_u(morning) / days
        return np.clip(dose_u, 0.0, self.most_u / days)

    def _change_u(self, morning: Morning) -> Floats:
        # Rounded, so that the mean of 9.9 and 10.1 counts as 10.
        usual = getattr(morning, self.judged_by)(self.mornings).round(6)
        low = {
            "lowest": morning.lowest(self.mornings),
            "same": usual,
            "any": morning.lowest_of_any(self.every_days),
        }[self.lows_judged_by]
        change_u = np.zeros_like(morning.last_dose_u)
        for row in sorted(self.rows, key=lambda row: row.precedence):
            change_u[row.applies(usual, low)] = row.change_u
        return change_u


@pydantic.dataclasses.dataclass
class TreatToTarget(TitrationTable):
    """Riddle et al. 2003, Table 1. Of the 2 to 4 U that may be cut after a low, this cuts 3."""

    rows: tuple[Row, ...] = (
        Row(at_least=10, change_u=8),
        Row(at_least=7.8, change_u=6),
        Row(at_least=6.7, change_u=4),
        Row(at_least=5.6, change_u=2),
        Row(below=4.0, change_u=0),
        Row(below=3.1, change_u=-3),
    )
    units_per: Literal["day", "week"] | None = "day"
    mornings: Days = 2
    lows_judged_by: Literal["lowest", "same", "any"] = "any"


@pydantic.dataclasses.dataclass
class TwoZeroTwo(TitrationTable):
    rows: tuple[Row, ...] = (Row(above=5, change_u=2), Row(below=4, change_u=-2))
    units_per: Literal["day", "week"] | None = "day"
    lows_judged_by: Literal["lowest", "same", "any"] = "same"


@pydantic.dataclasses.dataclass
class Icodec(TitrationTable):
    """The label's start and highest dose. The step and the choice of readings are assumptions."""

    rows: tuple[Row, ...] = (
        Row(above=FASTING_RANGE_MMOL_L[1], change_u=20),
        Row(below=FASTING_RANGE_MMOL_L[0], change_u=-20),
    )
    start_u: _Dose = 70.0
    most_u: _Dose = 700.0
    units_per: Literal["day", "week"] | None = "week"
