"""Following titration tables: each person's own sheet, or one table for everyone."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.dosing.regimen import Regimen
from dosefit.dosing.titration.table import MOST_ROWS, Row, Sheet, TitrationTable
from dosefit.record.clock import clock_difference, minute_of_day
from dosefit.record.units import FASTING_RANGE_MMOL_L, MIN_PER_DAY
from dosefit.simulation.settings import Number, Settings
from dosefit.trial.strategies.morning import Morning, mean_of_taken
from dosefit.trial.strategies.rules import Days

_NO_PEN_STEP_U = 1e-9
_TABLE = np.dtype(
    [
        *((name, np.int64) for name in ("visit_day", "valid_days", "every_days", "pause_days")),
        ("readings", np.int64),
        ("before_dinner", bool),
        *((name, float) for name in ("pen_step_u", "most_u", "hold_below_mmol_l", "cut_share")),
    ]
)
_NO_TABLE = 0, 0, 1, 0, 1, False, _NO_PEN_STEP_U, np.inf, 0.0, 0.0
_NO_ROW = np.inf, -np.inf, 0.0
_Glucose = Annotated[Number, pydantic.Field(ge=1, le=30)]
_Dose = Annotated[Number, pydantic.Field(gt=0, le=7000)]
_LONGEST_TRIAL_DAYS = 1000
_UNDER_ROUNDING_MMOL_L = 1e-7  # means are rounded to 6 decimals


def row_array(rows: Sequence[Row]) -> Floats:
    """[rows, 3]: each one's thresholds above and below, and its change. Later rows outrank."""
    ranked = sorted(rows, key=lambda row: row.precedence)
    written = [(r.above_mmol_l or np.inf, r.below_mmol_l or -np.inf, r.change_u) for r in ranked]
    return np.array([_NO_ROW, *written])


def change_by_rows_u(rows: Floats, for_above_mmol_l: Floats, for_below_mmol_l: Floats) -> Floats:
    """`rows` is one `row_array`, or one for each figure. A figure of NaN passes no row."""
    # Rounded, so that the mean of 9.9 and 10.1 is not above 10.
    high, low = for_above_mmol_l.round(6), for_below_mmol_l.round(6)
    change_u = np.zeros_like(high)
    for above, below, row_u in np.moveaxis(rows, (-2, -1), (0, 1)):
        change_u = np.where((high > above) | (low < below), row_u, change_u)
    return change_u


class Follower:
    """A batch of people, each with a table for each injection of the regimen, or with none."""

    def __init__(self, people: int, regimen: Regimen) -> None:
        self._due_min = np.array([injection.minute_of_day for injection in regimen.injections])
        self._days_between = regimen.days_between_injections
        shape = people, len(self._due_min)
        self._tables = np.full(shape, np.array(_NO_TABLE, _TABLE))
        self._rows, self._most_rows = np.tile(_NO_ROW, (*shape, MOST_ROWS + 1, 1)), 1
        self._cut_day = np.full(shape, -np.inf)
        self._had_low = np.zeros(shape, bool)

    def injections_of(self, times_of_day: Sequence[str | None]) -> list[int]:
        """The regimen's injection that is nearest to each time. Without a time, go by order."""
        if len(self._due_min) == 1:
            return [0] * len(times_of_day)
        last = len(self._due_min) - 1
        return [
            min(number, last) if time is None else self._nearest_to(minute_of_day(time))
            for number, time in enumerate(times_of_day)
        ]

    def _nearest_to(self, minute: float) -> int:
        return int(np.argmin([abs(clock_difference(minute, due)) for due in self._due_min]))

    def hand_out(self, who: int | slice, sheet: Sheet | None, day: int) -> None:
        """It replaces their last sheet, and whatever they had noted on that."""
        self._tables[who], self._rows[who, :, : self._most_rows] = _NO_TABLE, _NO_ROW
        self._cut_day[who], self._had_low[who] = -np.inf, False
        if sheet is None:
            return
        injections = self.injections_of([table.time_of_day for table in sheet.tables])
        for injection, table in zip(injections, sheet.tables, strict=True):
            self._tables[who, injection] = (
                day,
                sheet.valid_days,
                table.every_days,
                table.pause_days,
                table.readings,
                table.reading == "before_dinner",
                table.pen_step_u or _NO_PEN_STEP_U,
                np.inf if table.most_u is None else table.most_u,
                table.hold_below_mmol_l,
                table.cut_share,
            )
            rows = row_array(table.rows)
            self._rows[who, injection, : len(rows)] = rows
            self._most_rows = max(self._most_rows, len(rows))

    def doses_u(self, morning: Morning) -> Floats:
        """[people, injections], per day. Call it on every morning after a sheet was handed out."""
        assert morning.last_doses_u is not None
        last_u, tables = morning.last_doses_u * self._days_between, self._tables
        cut = self._cuts(morning)
        dose_u = np.where(cut, last_u * (1 - tables["cut_share"]), np.inf)
        reviewed = (morning.day - tables["visit_day"]) % tables["every_days"] == 0
        change_u = self._review(morning) * reviewed if reviewed.any() else 0.0
        # A cut and a row below on one day answer the same readings, so they do not add up.
        dose_u = np.minimum(dose_u, last_u + change_u)
        changed = cut | (change_u != 0)
        return np.where(changed, self.dialled_u(dose_u) / self._days_between, morning.last_doses_u)

    def dialled_u(self, dose_u: Floats) -> Floats:
        """[people, injections] within each table's highest dose, rounded down to the pen's step."""
        step_u = self._tables["pen_step_u"]
        steps = np.floor(dose_u.clip(0, self._tables["most_u"]) / step_u + 1e-6)
        dialled_u: Floats = (step_u * steps).round(6)
        return dialled_u

    def _cuts(self, morning: Morning) -> Bools:
        if lows := morning.new_lows:
            # A reading at the very time of an injection is taken before it.
            since_min = (lows.minute_of_day[:, None] - self._due_min - 0.5) % MIN_PER_DAY
            self._had_low[lows.person, since_min.argmin(axis=1)] = True
        if not morning.injects_today:
            return np.zeros_like(self._had_low)
        cut: Bools = self._had_low & (morning.day - self._cut_day >= self._tables["every_days"])
        self._cut_day[cut], self._had_low[:] = morning.day, False
        return cut

    def _review(self, morning: Morning) -> Floats:
        tables = self._tables
        readings = self._readings_mmol_l(morning)
        mean = mean_of_taken(readings)
        change_u = change_by_rows_u(self._rows[:, :, : self._most_rows], mean, mean)
        held = (
            (readings < tables["hold_below_mmol_l"][..., None]).any(axis=2)
            | (morning.day - self._cut_day < tables["pause_days"])
            | (morning.day - tables["visit_day"] > tables["valid_days"])
        )
        return np.where(held, np.minimum(change_u, 0), change_u)

    def _readings_mmol_l(self, morning: Morning) -> Floats:
        """[people, injections, days]: NaN but for those that each table asks for."""
        tables = self._tables[..., None]
        last_days = np.s_[:, None, -tables["readings"].max() :]
        fasting, dinner = morning.fasting_mmol_l[last_days], morning.before_dinner_mmol_l
        readings = np.where(
            tables["before_dinner"], np.nan if dinner is None else dinner[last_days], fasting
        )
        age_days = np.arange(fasting.shape[2])[::-1]
        return np.where(age_days < tables["readings"], readings, np.nan)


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
