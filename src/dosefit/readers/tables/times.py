"""The times of one file: one date order and one clock hold for all of its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.readers.logs import basal
from dosefit.readers.options import Options
from dosefit.readers.tables import dates
from dosefit.readers.tables.table import TextTable
from dosefit.record import Clock, Series

_Table = TypeVar("_Table", bound=TextTable)
UTC_CLOCK = Clock(Series(np.zeros(1), np.zeros(1)), inferred=True)
"""For times in UTC with no sign of where the person was."""


@dataclass
class TimeReader:
    """Gives times in UTC if `clock` has a zone, and else on the wall clock."""

    name: str
    options: Options
    clock: Clock = field(init=False)
    date_order: str | None = None
    lenient: bool = False
    """Whether impossible amounts are left out, as in a published data set, and not refused."""
    written_on: str = ""
    """The date of the export, if it gives one: no entry can be later."""
    notes: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.clock = self.options.zone

    def note(self, text: str, count: int | np.integer = 1) -> None:
        """Note something that happened `count` times; {} in the text stands for the count."""
        if count:
            self.notes[text] += int(count)

    def dated(
        self, table: _Table, *columns: str | int, order: str | None = None
    ) -> tuple[_Table, Floats]:
        """The table with wholly identical rows once, and its `times`.

        Two such rows in the hour that is repeated when clocks go back are not the same.
        """
        if table.find(columns[0]) is None:
            message = f"{table.name} has no time column. Name it with `columns` time=NAME."
            raise InputError("bad_time", message)
        t_min = self.times(table, *columns, order=order)
        original = table.first_copies == np.arange(len(table))
        if original.all():
            return table, t_min
        copies = np.flatnonzero(np.nan_to_num(t_min) != np.nan_to_num(t_min[table.first_copies]))
        original[copies[np.unique(table.first_copies[copies], return_index=True)[1]]] = True
        self.note("Repeated rows dropped: {}.", (~original).sum())
        return table[original], t_min[original]

    def times(self, table: TextTable, *columns: str | int, order: str | None = None) -> Floats:
        """The times in one column, or a date and a time column. NaN for a row without one."""
        texts = table.texts(columns[0])
        for column in columns[1:]:
            texts = texts + table.each(column, " ".__add__, object)
        t_min, written = np.full(len(texts), np.nan), texts != ""
        t_min[written] = self._parsed(texts[written].tolist(), order)
        if len(columns) > 1 and not self.lenient:  # a date alone would pass for midnight
            untimed = ~np.isnan(t_min) & ~table.filled(columns[1])
            untimed[untimed] = [":" not in text for text in texts[untimed]]
            if untimed.any():
                raise table.error(untimed, "bad_time", "it has a date but no time. Add the time.")
        failed = np.isnan(t_min) & written
        if failed.any():
            failed[failed] = table[failed].filled(*columns)
        if failed.any() and (np.isnan(t_min).all() or not self.lenient):
            # Text without a digit is not shown, as it could be a name.
            shown = repr(texts[failed][0][:40]) if re.search(r"\d", texts[failed][0]) else "this"
            problem = f"{shown} is not a time"
            if self.date_order:
                problem += f" in the order {self.date_order} (see `date_order`)"
            raise table.error(failed, "bad_time", f"{problem}. Write it like 2024-05-14 07:30.")
        return t_min

    def _parsed(self, texts: Sequence[str], order: str | None = None) -> Floats:
        try:
            stamps = dates.parse(
                texts, order or self.options.date_order or self.date_order, self.written_on
            )
        except dates.AmbiguousOrderError as error:
            raise InputError(
                "ambiguous_date_order",
                f"{self.name}: the day and month order cannot be told from the file, as in "
                f"{error.args[0][:40]!r}. Give `date_order` dmy or `date_order` mdy.",
            ) from None
        self.date_order = stamps.order or self.date_order
        if stamps.guessed:
            self.note(
                f"Dates were read as {stamps.order}: only then do the days follow each other."
            )
        naive = np.isnan(stamps.offset_min) & ~np.isnan(stamps.wall_min)
        t_min = stamps.wall_min - np.nan_to_num(stamps.offset_min, posinf=0.0)
        if not self.options.zone.has_zone and (~naive & ~np.isnan(t_min)).any():
            if naive.any():
                message = f"{self.name}: some times have an offset from UTC and some have none."
                raise InputError("unknown_timezone", f"{message} Give `timezone`.")
            self.adopt_offsets(t_min, stamps.offset_min)
        t_min[naive] = self.options.zone.from_wall(t_min[naive])
        return t_min

    def adopt_offsets(self, t_min: Floats, offset_min: Floats, inferred: bool = False) -> None:
        """Take the person's clock from the entries that give their offset; without any, UTC."""
        if self.options.zone.has_zone:
            return
        own = ~np.isnan(t_min) & (np.abs(offset_min) <= 15 * 60)
        if own.any():
            self.clock = Clock(basal.changes(basal.steps(t_min[own], offset_min[own])), inferred)
        elif not self.clock.has_zone:
            self.clock = UTC_CLOCK
