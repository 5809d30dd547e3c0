"""Who takes part: people drawn from the cohort, or matched to a baseline table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.simulation import Integrator, People, Simulation, simulate
from dosefit.simulation.days.real import RealDays, summary_of
from dosefit.simulation.draws import Draws
from dosefit.trial.setup.scenario import BASELINE_RANGES, Scenario, TrialCohort

if TYPE_CHECKING:
    from dosefit.readers.sources import Document
    from dosefit.readers.tables.table import TextTable

_PILOT_PEOPLE, _PILOT_DAYS = 256, 7
_WIDEST_SD = 2.5
_HBA1C_WITH_FASTING = 0.6  # an assumed correlation
_LARGEST_BYTES = 2**27
_IN_MG_DL = "fasting_mg_dl"
# Any other unknown column may be a misspelt parameter, so it is refused.
_SKIPPED_COLUMNS = {"id", "person", "subject", "name", "notes", "remarks", "comment", "comments"}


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
        table = {} if cohort.table is None else read_cohort_table(cohort)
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


def read_cohort_table(cohort: TrialCohort) -> dict[str, Floats]:
    """A person to a row, and a parameter or a baseline value to a column."""
    from dosefit.readers.sources import documents, files_at  # the readers load slowly

    path = Path(cohort.table or "")
    if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
        raise _bad(f"{path} is not a file of up to {_LARGEST_BYTES >> 20} MB. Check the path.")
    names = dict.fromkeys([*cohort.equations.parameters, *BASELINE_RANGES, _IN_MG_DL])
    known = {_spelling(name): name for name in names}
    try:
        sheets = [sheet for sheet in documents(files_at(path)) if not sheet.is_empty]
        if len(sheets) > 1:
            raise _bad(f"{path} has several sheets. Save the cohort's alone.")
        columns = _columns(_table(sheets[0], known), known) if sheets else {}
    except InputError as error:
        raise _bad(error.message.replace(" or leave it empty", "")) from None
    if not any(map(len, columns.values())):
        raise _bad(f"{path} needs a header of distinct parameters, and a row for each person.")
    fasting = [name for name in columns if "fasting" in name or name == cohort.equations.fasting]
    if len(fasting) > 1:
        raise _bad(f"{path} gives fasting glucose as {' and '.join(fasting)}. Keep one column.")
    if _IN_MG_DL in columns:
        columns["fasting_mmol_l"] = columns.pop(_IN_MG_DL) / MG_DL_PER_MMOL_L
    return columns


def _bad(message: str) -> InputError:
    return InputError("bad_scenario", message)


def _spelling(title: str) -> str:
    from dosefit.readers.tables.cells import words

    return words(title[:200].replace("%", "percent")).replace(" ", "")


def _table(sheet: "Document", known: dict[str, str]) -> "TextTable":
    from dosefit.readers.tables.search import table_under

    if not sheet.head:
        raise _bad(f"{sheet.name} is no table. Save it as CSV in UTF-8, or as a workbook.")
    named = (any(_spelling(cell) in known for cell in row) for row in sheet.head)
    return table_under(sheet, next((i for i, has in enumerate(named) if has), 0), even_rows=True)


def _columns(table: "TextTable", known: dict[str, str]) -> dict[str, Floats]:
    columns = {}
    for index, title in enumerate(table.header):
        if _spelling(title) in _SKIPPED_COLUMNS or not (title.strip() or table.filled(index).any()):
            continue
        if (name := known.get(_spelling(title))) is None:
            raise _bad(
                f"{table.name}: {title[:60]!r} is no parameter or baseline value. Remove that "
                f"column, or name it one of {', '.join(known.values())}."
            )
        if name in columns:
            raise _bad(f"{table.name} has two columns of {name}. Keep one.")
        columns[name] = values = table.numbers(index)
        low, high = BASELINE_RANGES.get(name, (0.0, np.inf))
        if name == _IN_MG_DL:
            low, high = MG_DL_PER_MMOL_L * np.array(BASELINE_RANGES["fasting_mmol_l"])
        if (wrong := ~((values > low) & (values < high))).any():
            wanted = f"a number from {low:.0f} to {high:.0f}" if low else "a positive number"
            raise table.error(wrong, "bad_scenario", f"Give {wanted} for {name}.")
    return columns
