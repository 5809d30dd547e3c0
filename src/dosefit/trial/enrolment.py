"""Who takes part: people drawn from the cohort, or matched to a baseline table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.simulation import Integrator, People, Simulation, simulate
from dosefit.simulation.draws import Draws
from dosefit.simulation.real_days import RealDays
from dosefit.simulation.real_records import summary_of
from dosefit.trial.scenario import Scenario

_PILOT_PEOPLE, _PILOT_DAYS = 256, 7
_WIDEST_SD = 2.5
_HBA1C_WITH_FASTING = 0.6  # an assumed correlation


def untreated(scenario: Scenario, people: People, days: int) -> Simulation:
    """The people as they lived before the trial. In type 1, that is on the scenario's pump."""
    physiology = scenario.physiology.model_copy(update={"other_drug": None})
    pump = scenario.pump if people.body.needs_insulin else Integrator(hours=0)
    return simulate(people, scenario.model_copy(update={"physiology": physiology}), pump, 24 * days)


@dataclass(frozen=True)
class Enrolment:
    """All that is needed to make any of a scenario's people, with its files already read."""

    scenario: Scenario
    real_days: RealDays | None
    table: Mapping[str, Floats] = field(default_factory=dict)
    morning_ratio: float = 1.0
    """Of mean glucose at 07:00 to the body's steady level, which has no dawn rise."""
    morning_log_sd: float = 0.0
    """From one morning to the next."""

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        cohort = scenario.cohort
        enrolment = cls(scenario, cohort.records.load() if cohort.records else None)
        table = {}
        if cohort.table is not None:
            from dosefit.trial.cohort_table import read_cohort_table  # the readers load slowly

            table = read_cohort_table(cohort)
        if not (cohort.baseline.fasting_mmol_l or "fasting_mmol_l" in table):
            return replace(enrolment, table=table)
        cohort.check_has_fasting_level()
        pilot = enrolment.people(range(_PILOT_PEOPLE))
        mornings = untreated(scenario, pilot, _PILOT_DAYS).fasting_mmol_l[:, 1:]
        ratios = mornings / pilot.drawn[cohort.equations.fasting][:, None]
        return cls(scenario, enrolment.real_days, table, ratios.mean(), np.log(ratios).std())

    @property
    def rows(self) -> int | None:
        return next(map(len, self.table.values()), None)

    def notes(self) -> list[str]:
        if not (real := self.real_days):
            return []
        return [
            f"The days are {len(real.days.shape)} real ones, from {len(real.days_of_record)} "
            f"records of {len(real.records_of_person)} people; the scenario's meals and "
            f"disturbances are not used. {summary_of(real.left_out)}"
        ]

    def only(self, numbers: range) -> Self:
        rows = slice(numbers.start, numbers.stop)
        return replace(self, table={name: column[rows] for name, column in self.table.items()})

    def people(self, numbers: range) -> People:
        """The table's rows are taken from the first on, and repeat as needed."""
        cohort, given = self.scenario.cohort, self._given(numbers)
        given.pop("hba1c_percent", None)
        if "fasting_mmol_l" in given:
            given[cohort.equations.fasting] = given.pop("fasting_mmol_l") / self.morning_ratio
        return cohort.draw(numbers, self.scenario.seed, given or None, self.real_days)

    def hba1c_percent(self, numbers: range) -> Floats | None:
        return self._given(numbers).get("hba1c_percent")

    def _given(self, numbers: range) -> dict[str, Floats]:
        draws = Draws(self.scenario.seed, np.asarray(numbers, np.int64))
        weight, fasting, own = draws.normal("baseline", 3).T
        hba1c = _HBA1C_WITH_FASTING * fasting + np.sqrt(1 - _HBA1C_WITH_FASTING**2) * own
        scores = {"weight_kg": weight, "fasting_mmol_l": fasting, "hba1c_percent": hba1c}
        given = {}
        for name, reported in self.scenario.cohort.baseline:
            if reported:
                mean, sd = reported
                variance = np.log1p((sd / mean) ** 2)
                if name == "fasting_mmol_l":  # a reported SD includes the day's own variation
                    variance = max(0.0, variance - self.morning_log_sd**2)
                score = scores[name].clip(-_WIDEST_SD, _WIDEST_SD)
                given[name] = mean * np.exp(np.sqrt(variance) * score - variance / 2)
        if self.scenario.cohort.equations.fasting in self.table:
            given.pop("fasting_mmol_l", None)
        return given | {name: np.resize(rows, len(numbers)) for name, rows in self.table.items()}
