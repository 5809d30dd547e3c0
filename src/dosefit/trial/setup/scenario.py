"""Everything that defines a trial."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dosefit.core.errors import InputError
from dosefit.simulation import Cohort, Conditions, Integrator, Meals, Pump
from dosefit.simulation.hovorka_therapy import ClosedLoop, OpenLoop
from dosefit.simulation.settings import HourOfDay, Number, Settings, Share
from dosefit.trial.setup.conduct import Adherence, Arm, Outcomes, Power, VisitSchedule

_MOST_SWEEP_POINTS, _USUAL_CGM_DAYS = 400, 14
BASELINE_RANGES = {"weight_kg": (5, 400), "fasting_mmol_l": (3, 35), "hba1c_percent": (4, 20)}
Positive = Annotated[Number, Field(gt=0)]
ClockHour = Annotated[int, Field(ge=0, le=23, strict=True)]


_PUMPS: dict[str, type[Pump]] = {
    "integrator": Integrator,
    "open-loop": OpenLoop,
    "closed-loop": ClosedLoop,
}


def _of_its_kind(pump: Any) -> Pump:
    """Chosen before validation, so that an error is about this kind's keys alone."""
    if isinstance(pump, Pump):
        return pump
    if not isinstance(pump, dict) or (kind := str(pump.get("kind", "integrator"))) not in _PUMPS:
        raise ValueError(f"Give a table whose kind is one of {', '.join(_PUMPS)}")
    return _PUMPS[kind].model_validate(pump)


class Baseline(Settings):
    """Each as a trial reports it: [mean, SD]."""

    weight_kg: tuple[Number, Number] | None = None
    fasting_mmol_l: tuple[Number, Number] | None = None
    hba1c_percent: tuple[Number, Number] | None = None

    @model_validator(mode="after")
    def _plausible(self) -> Self:
        for name, given in self:
            low, high = BASELINE_RANGES[name]
            if given and not (low < given[0] < high and 0 <= given[1] <= given[0] / 2):
                raise ValueError(
                    f"Give {name} as [mean, SD], with a mean from {low:g} to {high:g} and an SD "
                    "of up to half of it"
                )
        return self


class TrialCohort(Cohort):
    baseline: Baseline = Field(default_factory=Baseline)
    table: str | None = None
    """A file with a person to a row, and a parameter or a baseline value to a column."""

    def check_has_fasting_level(self) -> None:
        if not self.equations.fasting:
            message = f"The body {self.body} has no untreated fasting glucose. Leave it out."
            raise InputError("bad_scenario", message)


class DesignSpace(Settings):
    """What `design_protocol` may choose from, and the limits that it must keep."""

    hours: tuple[Annotated[int, Field(ge=12, le=240, strict=True)], ...] = ()
    """The durations to choose from; by default that of the scenario's pump."""
    lifestyle: Literal["regular", "lifelike"] = "lifelike"
    """The days on which protocols are judged. It replaces the scenario's own."""
    enough_uncertainty: Positive = 0.15
    """The shortest duration that gets the dose's relative error under this is chosen."""
    start_hour: tuple[ClockHour, ClockHour] = (7, 22)
    meal_windows: Annotated[tuple[tuple[HourOfDay, HourOfDay], ...], Field(max_length=12)] = (
        (7.5, 9.5),
        (11.5, 14.0),
        (17.5, 20.0),
    )
    meal_carbs_g: tuple[Positive, Annotated[Positive, Field(le=300)]] = (30.0, 75.0)
    least_daily_carbs_g: Annotated[Number, Field(ge=0)] = 110.0
    most_below_3_9: Share = 0.01
    most_u_per_kg_a_day: Positive = 0.6
    most_fall_mmol_l_per_h: Positive = 2.0
    people: Annotated[int, Field(ge=8, le=5000, strict=True)] = 48
    """On whom each candidate's dose is estimated."""
    rounds: Annotated[int, Field(ge=1, le=100, strict=True)] = 6

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        ranges = *self.meal_windows, self.meal_carbs_g, self.start_hour
        if any(least > most for least, most in ranges):
            raise ValueError("Write start_hour, meal_carbs_g and each window as [least, most]")
        if 0 < len(self.meal_windows) * self.meal_carbs_g[1] < self.least_daily_carbs_g:
            raise ValueError("These meals cannot reach least_daily_carbs_g. Lower it")
        return self


class Scenario(Conditions):
    format_version: Literal[1] = 1
    description: str = ""
    people: Annotated[int, Field(ge=1, le=2_000_000, strict=True)] | None = None
    """By default 100, or everyone in the cohort's table."""
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 1
    days_after_pump: Annotated[int, Field(ge=1, le=730, strict=True)] = 5
    weeks: Annotated[int, Field(ge=1, le=104, strict=True)] | None = None
    """The length of the trial with its pump study, in place of `days_after_pump`."""
    cohort: TrialCohort = Field(default_factory=TrialCohort)
    pump: Annotated[Integrator | OpenLoop | ClosedLoop, BeforeValidator(_of_its_kind)] = Field(
        default_factory=Integrator
    )
    pump_meals: Meals | None = None
    """Until the pump study ends, if they differ from `meals`."""
    schedule: VisitSchedule = Field(default_factory=VisitSchedule)
    adherence: Adherence = Field(default_factory=Adherence)
    outcomes: Outcomes = Field(default_factory=Outcomes)
    power: Power | None = None
    arms: Annotated[tuple[Arm, ...], Field(min_length=1, max_length=50)] = (Arm(strategy="robust"),)
    sweep: dict[str, Annotated[tuple[Any, ...], Field(min_length=1)]] = Field(default_factory=dict)
    """Values for settings such as "pump.gain". Every combination is run."""
    design: DesignSpace = Field(default_factory=DesignSpace)

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if len({arm.label for arm in self.arms}) < len(self.arms):
            raise ValueError("Two arms have one name. Give each its own name")
        if math.prod(map(len, self.sweep.values())) > _MOST_SWEEP_POINTS:
            raise ValueError(f"A sweep can have {_MOST_SWEEP_POINTS} combinations. Use fewer")
        if self.days <= self.pump_days:
            raise ValueError("The trial ends within its pump study. Raise weeks")
        if self.cgm_days[0] >= self.cgm_days[1]:
            raise ValueError("Write outcomes.cgm_weeks as [first, last], within the trial")
        fasting = any(meals and not meals.at_hours for meals in (self.meals, self.pump_meals))
        if self.cohort.records and fasting:
            raise ValueError("Nobody can fast on real days. Use a scenario with meals")
        return self

    @property
    def pump_days(self) -> int:
        """Injections begin at the first 07:00 after the pump study."""
        return math.ceil(self.pump.study_hours[1] / 24)

    @property
    def cgm_days(self) -> tuple[int, int]:
        """The first day of the sensor's metrics, and the day after their last."""
        if weeks := self.outcomes.cgm_weeks:
            return 7 * (weeks[0] - 1), min(7 * weeks[1], self.days)
        return max(0, self.days - _USUAL_CGM_DAYS), self.days

    @property
    def days(self) -> int:
        return 7 * self.weeks if self.weeks else self.pump_days + self.days_after_pump
