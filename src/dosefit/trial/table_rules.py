"""Strategies that give everyone the same table: a sheet, or a rule as trials publish them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.dosing.titration.table import MOST_ROWS, Row, Sheet, TitrationTable
from dosefit.record.units import FASTING_RANGE_MMOL_L
from dosefit.simulation.settings import Number, Settings
from dosefit.trial.follower import Follower, change_by_rows_u, row_array
from dosefit.trial.morning import Morning
from dosefit.trial.rules import Days

_Glucose = Annotated[Number, pydantic.Field(ge=1, le=30)]
_Dose = Annotated[Number, pydantic.Field(gt=0, le=7000)]
_LONGEST_TRIAL_DAYS = 1000
_UNDER_ROUNDING_MMOL_L = 1e-7  # means are rounded to 6 decimals


class FixedSheet:
    """A sheet's `tables`, one for each injection, or the keys of its only table."""

    def __init__(
        self, tables: Sequence[Any] = (), valid_days: int = _LONGEST_TRIAL_DAYS, **table: Any
    ) -> None:
        if tables and table:
            raise ValueError(f"Put {next(iter(table))} into each of tables.")
        checked = tuple(map(TitrationTable.model_validate, tables or [table]))
        if any(one.start_u is None for one in checked):
            raise ValueError("Give each table its start_u.")
        self._sheet = Sheet(valid_days=valid_days, tables=checked)
        self.every_days = checked[0].every_days
        self.reads_before_dinner = any(one.reading == "before_dinner" for one in checked)

    def prescribe(self, morning: Morning) -> Floats:
        if morning.day:
            return self._follower.doses_u(morning)
        tables, regimen = self._sheet.tables, morning.regimen
        self._follower: Follower = Follower(len(morning.last_dose_u), regimen)
        injections = self._follower.injections_of([table.time_of_day for table in tables])
        if sorted(injections) != list(range(len(regimen.injections))):
            message = "A sheet needs one table for each injection. Make inject_at match its tables."
            raise InputError("bad_scenario", message)
        self._follower.hand_out(slice(None), self._sheet, morning.day)
        start_u = np.zeros((len(morning.last_dose_u), len(tables)))
        start_u[:, injections] = [table.start_u for table in tables]
        return self._follower.dialled_u(start_u) / regimen.days_between_injections


def has_a_sheets_keys(options: Mapping[str, Any]) -> bool:
    rows = options.get("rows")
    first = rows[0] if isinstance(rows, list | tuple) and rows else None
    return isinstance(first, dict) and bool(first.keys() & {"above_mmol_l", "below_mmol_l"})


class _WrittenRow(Settings):
    above: _Glucose | None = None
    at_least: _Glucose | None = None
    below: _Glucose | None = None
    change_u: Number


def _as_row(written: Any) -> Row:
    if isinstance(written, Row):
        return written
    row = _WrittenRow.model_validate(written)
    if [row.above, row.at_least, row.below].count(None) != 2:
        raise ValueError("Give each row one of above, at_least and below")
    above = max(1.0, row.at_least - _UNDER_ROUNDING_MMOL_L) if row.at_least else row.above
    return Row(above_mmol_l=above, below_mmol_l=row.below, change_u=row.change_u)


def _row(**keys: float) -> Row:
    return _as_row(keys)


_Rows = Annotated[
    tuple[Annotated[Row, pydantic.BeforeValidator(_as_row)], ...],
    pydantic.Field(min_length=1, max_length=MOST_ROWS),
]


@pydantic.dataclasses.dataclass
class TableRule:
    """One table for the whole dose, with no pen step, and no answer to a low but its rows."""

    rows: _Rows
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
        usual = getattr(morning, self.judged_by)(self.mornings)
        low = {
            "lowest": morning.lowest(self.mornings),
            "same": usual,
            "any": morning.lowest_of_any(self.every_days),
        }[self.lows_judged_by]
        return change_by_rows_u(row_array(self.rows), usual, low)


@pydantic.dataclasses.dataclass
class TreatToTarget(TableRule):
    """Riddle et al. 2003, Table 1. Of the 2 to 4 U that may be cut after a low, this cuts 3."""

    rows: _Rows = (
        _row(at_least=10, change_u=8),
        _row(at_least=7.8, change_u=6),
        _row(at_least=6.7, change_u=4),
        _row(at_least=5.6, change_u=2),
        _row(below=4.0, change_u=0),
        _row(below=3.1, change_u=-3),
    )
    units_per: Literal["day", "week"] | None = "day"
    mornings: Days = 2
    lows_judged_by: Literal["lowest", "same", "any"] = "any"


@pydantic.dataclasses.dataclass
class TwoZeroTwo(TableRule):
    rows: _Rows = (_row(above=5, change_u=2), _row(below=4, change_u=-2))
    units_per: Literal["day", "week"] | None = "day"
    lows_judged_by: Literal["lowest", "same", "any"] = "same"


@pydantic.dataclasses.dataclass
class Icodec(TableRule):
    """The label's start and highest dose. The step and the choice of readings are assumptions."""

    rows: _Rows = (
        _row(above=FASTING_RANGE_MMOL_L[1], change_u=20),
        _row(below=FASTING_RANGE_MMOL_L[0], change_u=-20),
    )
    start_u: _Dose = 70.0
    most_u: _Dose = 700.0
    units_per: Literal["day", "week"] | None = "week"
