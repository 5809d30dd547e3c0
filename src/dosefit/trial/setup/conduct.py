"""How a trial is run: each arm's regimen, the visits, adherence, and what is measured."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dosefit.core.arrays import Bools, Floats
from dosefit.dosing.regimen import Injection, Regimen
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record.clock import clock_time, minute_of_day, time_of_day
from dosefit.record.units import VERY_LOW_MMOL_L
from dosefit.simulation.conditions import LongActingName
from dosefit.simulation.settings import START_MINUTE_OF_DAY, HourOfDay, Number, Settings, Share

RATES = (
    "confirmed_lows_per_year",
    "confirmed_night_lows_per_year",
    "true_lows_per_year",
    "days_below_3_0_per_year",
)
"""The outcomes that are compared by their ratio."""
_GOOD_SHARES = ("hba1c_below_7", "in_target", "reached_target")
_BAD_SHARES = (
    "had_confirmed_low",
    "below_3_9",
    "below_3_9_on_pump",
    "ever_below_3_0",
    "ever_on_too_much",
)
SHARES = (*_GOOD_SHARES, *_BAD_SHARES)
"""Yes or no for each person."""
HIGHER_IS_BETTER = (*_GOOD_SHARES, "percent_in_range", "cgm_percent_in_range")
LOWER_IS_BETTER = (
    *RATES,
    *_BAD_SHARES,
    "last_hba1c_percent",
    "hba1c_change_percent",
    "last_fasting_mmol_l",
    "days_to_target",
    "percent_below_3_9",
    "percent_below_3_0",
    "level_1_lows",
    "level_2_lows",
    "cgm_mean_mmol_l",
    "cgm_cv_percent",
    "cgm_percent_above_10",
    "cgm_percent_below_3_9",
    "cgm_percent_below_3_0",
    "fasting_cv_percent",
    "final_dose_u",
    "final_dose_u_per_kg",
)
_RULES_INSULIN = {"icodec": "icodec"}
_Weeks = Annotated[int, Field(ge=1, le=110, strict=True)]
_Level = Annotated[Number, Field(ge=0, le=15)]
_Hours = Annotated[Number, Field(ge=0, le=72)]
_Days = Annotated[int, Field(ge=1, le=730, strict=True)]


def _clock_times(given: Any) -> tuple[str, ...]:
    """One time or a list of them."""
    return tuple(map(clock_time, given if isinstance(given, list | tuple) else [given]))


class Arm(Settings):
    strategy: str
    """A built-in name, or FILE.py:CLASS."""
    name: str = ""
    options: dict[str, Any] = Field(default_factory=dict)
    """Passed to the strategy's class."""
    insulin: LongActingName | None = None
    """By default the scenario's `long_acting`. A weekly insulin is injected every seventh day."""
    inject_at: Annotated[
        tuple[str, ...], BeforeValidator(_clock_times), Field(min_length=1, max_length=4)
    ] = (time_of_day(START_MINUTE_OF_DAY),)
    split: tuple[Annotated[Number, Field(gt=0)], ...] = ()
    """The proportions of the injections of `inject_at`; equal by default."""

    @model_validator(mode="after")
    def _a_share_for_each(self) -> Self:
        if len(set(self.inject_at)) < len(self.inject_at):
            raise ValueError("inject_at names a time twice. Give each injection its own")
        if self.split and len(self.split) != len(self.inject_at):
            raise ValueError("Give split one number for each time of inject_at")
        return self

    @property
    def label(self) -> str:
        return self.name or self.strategy

    def regimen(self, default_insulin: str) -> Regimen:
        """At 1 U a day."""
        insulin = long_acting_insulin(
            self.insulin or _RULES_INSULIN.get(self.strategy, default_insulin)
        )
        minutes = list(map(minute_of_day, self.inject_at))
        parts = sorted(zip(minutes, self.split or [1.0] * len(minutes), strict=True))
        injections = tuple(Injection(minute, part, insulin.name) for minute, part in parts)
        return Regimen(injections, insulin.days_between).scaled_to(1.0)


class VisitSchedule(Settings):
    """Days count from the end of the run-in. A dose may be lowered on any day."""

    run_in_days: Annotated[int, Field(ge=0, le=90, strict=True)] = 0
    """With finger-sticks and a sensor, but no insulin."""
    visit_every_days: _Days = 1
    """The dose is raised only at a visit."""
    maintenance_from_day: _Days | None = None
    maintenance_visit_every_days: _Days | None = None
    """By default the dose is not raised in the maintenance period."""

    def has_visit(self, day: int) -> bool:
        if self.maintenance_from_day is None or day < self.maintenance_from_day:
            return day % self.visit_every_days == 0
        every = self.maintenance_visit_every_days
        return every is not None and (day - self.maintenance_from_day) % every == 0

    def meets_rule(self, every_days: int) -> bool:
        """Whether the visits fall on the days of a rule that adjusts so often, or the reverse."""
        periods = (
            (0, self.visit_every_days),
            (self.maintenance_from_day or 0, self.maintenance_visit_every_days or 1),
        )
        return all(
            (shorter := min(days, every_days)) == math.gcd(days, every_days) and not first % shorter
            for first, days in periods
        )


class Adherence(Settings):
    missed_doses: Share = 0.0
    late_doses: Share = 0.0
    late_hours: tuple[_Hours, _Hours] = (2.0, 10.0)
    unlogged_doses: Share = 0.0
    """Taken, but not in the record."""
    steps_not_taken: Share = 0.0
    """Of the prescribed rises."""
    no_rise_below_mmol_l: tuple[_Level, _Level] | None = None
    """[mean, SD] over people: they take no rise while the week's fasting mean is under this."""
    missed_readings: Share = 0.0
    injection_cv: Share | Literal["insulin"] = 0.0
    """The spread of the share that is absorbed, or "insulin" for that of the arm's insulin."""
    meter_cv: Annotated[Number, Field(ge=0, le=0.3)] = 0.05


class Outcomes(Settings):
    confirmed_below_mmol_l: Annotated[Number, Field(ge=2, le=4.5)] = VERY_LOW_MMOL_L
    night_hours: tuple[HourOfDay, HourOfDay] = (0.0, 6.0)
    """It may span midnight."""
    cgm_weeks: tuple[_Weeks, _Weeks] | None = None
    """The first and last week of the sensor's metrics, from 1. By default the last 14 days."""

    hba1c_sd_percent: Annotated[Number, Field(ge=0, le=2)] = 0.0
    """Of the last HbA1c, from causes that are not simulated. It is the same in every arm."""

    def is_night(self, hour: Floats) -> Bools:
        first, last = self.night_hours
        return (hour - first) % 24 < last - first + 24 * (last < first)


class Power(Settings):
    """What a real trial should show of each arm against the first."""

    outcome: str = "last_hba1c_percent"
    margin: Annotated[Number, Field(gt=0)] | None = None
    """For non-inferiority, in the outcome's unit, or for a rate as a ratio. Else superiority."""
    power: Annotated[Number, Field(ge=0.5, le=0.999)] = 0.9
    alpha: Annotated[Number, Field(ge=1e-6, le=0.5)] = 0.05
    """Two-sided, so a margin is tested at half of it."""
    dropout: Annotated[Number, Field(ge=0, le=0.9)] = 0.0
    sd: Annotated[Number, Field(gt=0)] | None = None
    """Of the outcome between people, in place of the simulated one."""

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        if self.outcome not in (known := (*LOWER_IS_BETTER, *HIGHER_IS_BETTER)):
            raise ValueError(f"{self.outcome!r:.60} is no outcome. Use one of {', '.join(known)}")
        if self.outcome in RATES and self.margin is not None and self.margin <= 1:
            raise ValueError("The margin of a rate is a ratio. Give one above 1, such as 1.5")
        return self
