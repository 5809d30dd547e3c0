"""People who follow titration tables between visits. Each has only their printed page."""

from collections.abc import Sequence

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.dosing.regimen import Regimen
from dosefit.dosing.titration.table import MOST_ROWS, Row, Sheet
from dosefit.record.clock import clock_difference, minute_of_day
from dosefit.record.units import MIN_PER_DAY
from dosefit.trial.morning import Morning, mean_of_taken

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
