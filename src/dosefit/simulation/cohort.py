"""Virtual people: drawn from a body's distributions and screened, or given in a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from dosefit.compiled import Value
from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY
from dosefit.simulation.bodies.dalla_man import DALLA_MAN
from dosefit.simulation.bodies.hovorka import HOVORKA
from dosefit.simulation.bodies.hovorka_type2 import HOVORKA_TYPE_2
from dosefit.simulation.bodies.igi import IGI
from dosefit.simulation.bodies.planted import PLANTED
from dosefit.simulation.body import Body, Inputs
from dosefit.simulation.days.real import RealDays, RealRecords
from dosefit.simulation.draws import Draws
from dosefit.simulation.settings import Number, Settings

BODIES = {body.name: body for body in (IGI, DALLA_MAN, HOVORKA_TYPE_2, HOVORKA)}
"""Those that simulate the whole day. The body "real-days" needs records besides."""
_WIDEST_SD = 2.5  # further out, some people's rate constants outrun the one-minute step
_ATTEMPTS = 300


@dataclass(frozen=True)
class People:
    body: Body
    draws: Draws
    drawn: Mapping[str, Floats]
    """The body's parameters, a value to a person."""
    real_days: RealDays | None = None
    """The days that people with a planted response live through."""

    def __len__(self) -> int:
        return len(self.draws.numbers)

    @cached_property
    def parameters(self) -> SimpleNamespace:
        return SimpleNamespace(**self.drawn, **self.body.derive(SimpleNamespace(**self.drawn)))

    @cached_property
    def true_dose_u_per_day(self) -> Floats:
        """The steady dose that holds noiseless fasting glucose at 5.8 mmol/L."""
        rate = self.body.steady_insulin_u_per_min(self.parameters, FASTING_TARGET_MMOL_L)
        return rate * MIN_PER_DAY

    def steady_glucose_mmol_l(self, dose_u_per_day: Value) -> Floats:
        """Where noiseless fasting glucose settles. Doses broadcast against [people]."""
        return self.body.steady_glucose_mmol_l(
            self.parameters, Inputs(dose_u_per_day / MIN_PER_DAY)
        )


class Cohort(Settings):
    body: str = "igi"
    vary: tuple[str, ...] | None = None
    """The parameters in which people differ; all by default."""
    typical: dict[str, Annotated[Number, Field(gt=0)]] = Field(default_factory=dict)
    log_sd: dict[str, Annotated[Number, Field(ge=0, le=2)]] = Field(default_factory=dict)
    weight_power: dict[str, Annotated[Number, Field(ge=-3, le=3)]] = Field(default_factory=dict)
    """Allometry: a parameter is scaled by this power of weight over the body's typical weight."""
    fasting_mmol_l: tuple[Number, Number] = (7.5, 20.0)
    most_u_per_day: Annotated[Number, Field(gt=0)] = 150.0
    records: RealRecords | None = None
    """Where the body "real-days" takes its days from."""

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        if self.body not in (names := [*BODIES, PLANTED.name]):
            raise ValueError(f"{self.body!r} is no known body. Use one of {', '.join(names)}")
        self.check_parameters([*(self.vary or ()), *self.typical, *self.log_sd, *self.weight_power])
        if (self.body == PLANTED.name) != (self.records is not None):
            raise ValueError(f'Give body = "{PLANTED.name}" and records.folder together')
        return self

    @property
    def equations(self) -> Body:
        return BODIES.get(self.body, PLANTED)

    def check_parameters(self, names: Sequence[str]) -> None:
        known = self.equations.parameters
        for name in names:
            if name not in known:
                message = f"{name!r} is no parameter of {self.body}. Use {', '.join(known)}"
                raise InputError("bad_scenario", message)

    def draw(
        self,
        numbers: Sequence[int],
        seed: int,
        given: Mapping[str, Floats] | None = None,
        real_days: RealDays | None = None,
    ) -> People:
        """The people of those numbers. If any parameters are `given`, nobody is screened.

        `real_days` are read from the folder of `records`, unless they are passed.
        """
        real_days = real_days or (self.records.load() if self.records else None)
        everyone = Draws(seed, np.asarray(numbers, np.int64))
        body, drawn = self.equations, self._attempt(everyone, 0, given)
        if given is not None:
            return People(body, everyone, drawn, real_days)
        waiting = np.arange(len(numbers))
        for attempt in range(1, _ATTEMPTS):
            latest = {name: values[waiting] for name, values in drawn.items()}
            waiting = waiting[~self._passes(People(body, everyone, latest))]
            if not len(waiting):
                return People(body, everyone, drawn, real_days)
            redrawn = self._attempt(Draws(seed, everyone.numbers[waiting]), attempt)
            for name, values in redrawn.items():
                drawn[name][waiting] = values
        raise InputError(
            "bad_scenario",
            "Too few people pass the screen. Widen cohort.fasting_mmol_l or cohort.most_u_per_day.",
        )

    def _attempt(
        self, draws: Draws, attempt: int, given: Mapping[str, Floats] | None = None
    ) -> dict[str, Floats]:
        body, given = self.equations, given or {}
        names = list(body.parameters)
        correlation = np.eye(len(names))
        for pair, value in body.correlations.items():
            i, j = map(names.index, pair)
            correlation[i, j] = correlation[j, i] = value
        etas = draws.correlated("body", correlation, attempt).clip(-_WIDEST_SD, _WIDEST_SD)
        drawn = {}
        for eta, (name, parameter) in zip(etas, body.parameters.items(), strict=True):
            varies = self.vary is None or name in self.vary
            log_sd = self.log_sd.get(name, parameter.log_sd) * varies
            drawn[name] = self.typical.get(name, parameter.typical) * np.exp(log_sd * eta)
        size = given.get("weight_kg", drawn["weight_kg"]) / body.parameters["weight_kg"].typical
        for name, power in self.weight_power.items():
            drawn[name] = drawn[name] * size**power
        return {**drawn, **given}

    def _passes(self, people: People) -> Bools:
        def rises(glucose_mmol_l: float, dose_u_per_day: float) -> Bools:
            inputs = Inputs(dose_u_per_day / MIN_PER_DAY)
            return people.body.rise(glucose_mmol_l, people.parameters, inputs) > 0

        treatable = ~rises(FASTING_TARGET_MMOL_L, self.most_u_per_day)
        if people.body.needs_insulin:
            return treatable
        low, high = self.fasting_mmol_l
        return treatable & rises(low, 0.0) & ~rises(high, 0.0)
