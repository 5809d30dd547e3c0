"""What people put around a sheet's data: a row of units, totals, dates apart from times."""

import re
from dataclasses import replace

import numpy as np

from dosefit.errors import InputError
from dosefit.readers.formats.sheet_columns import roles
from dosefit.readers.log import Log
from dosefit.readers.merge import several_people
from dosefit.readers.table import ANY_TEXT, Table, words

Columns = dict[str, list[int]]
"""The positions of the columns that hold something, by their name in the plain table."""

_SUMMARY = r"(grand )?(totals?|sum|summe|gesamt|average|mean)\b.*"


def laid_out(table: Table, log: Log) -> tuple[Table, Columns]:
    """The rows of data, and their columns. Refuses a column that could be misread."""
    found = roles(table.header, log.options.columns)
    if len(table) and not re.search(r"\d|low|high", " ".join(table.cells[0]).lower()):
        titles = tuple(map("{} {}".format, table.header, table.cells[0]))
        with_units = roles(titles, log.options.columns)
        found = [
            old if new is None or (new == "unclear" and "_" in title) else new
            for old, new, title in zip(found, with_units, table.header, strict=True)
        ]
        table = table[1:]
    ends = np.arange(len(table))[-5:]
    summary = ends[table[ends].matches(0, _SUMMARY)]
    log.note("Rows of totals left out: {}.", len(summary))
    table = table[~np.isin(np.arange(len(table)), summary)] if len(summary) else table
    columns: Columns = {}
    for index, role in enumerate(found):
        if not table.filled(index).any() or role == "ignore":
            continue
        if role == "meal" and (table.numbers(index, {ANY_TEXT: 1}) > 1).any():
            role = "unclear"
        if role:
            columns.setdefault(role, []).append(index)
        elif table.title(index):
            log.note(f"Ignored the column {table.title(index)[:40]!r}.")
    _refuse_unclear(table, columns)
    return table, columns


def _refuse_unclear(table: Table, columns: Columns) -> None:
    for index in columns.get("person", ()):
        ids = set(table.texts(index)[table.filled(index)])
        if 1 < len(ids) <= len(table) / 3:  # more would be the rows' own numbers
            raise several_people(table.name)
    for role in ("bolus_u", "long_acting_u", "carbs_g"):
        titles = [words(table.title(index)) for index in columns.get(role, ())]
        if len(titles) > 1 and (len(set(titles)) < len(titles) or "total" in "".join(titles)):
            message = (
                f"{table.name}: the columns {', '.join(map(repr, titles))} may repeat each other."
            )
            raise InputError("unknown_unit", f"{message} Rename one, or give --column ignore=NAME.")
    for index in columns.get("unclear", ()):
        title = table.title(index)
        if "basal" in title.lower():
            problem = "has no unit that says whether it is a rate or an amount per row"
            choices = "basal_u_per_h (U/h), basal_u (U per row), long_acting_u (injections)"
        else:
            problem = "may hold insulin or food, but its kind or unit is unclear"
            choices = "bolus_u, bolus_minutes, long_acting_u, basal_u_per_h, carbs_g"
        raise InputError(
            "unknown_unit",
            f"{table.name}: the column {title!r} {problem}. Give --column 'OURS={title}', where "
            f"OURS is {choices} or ignore.",
        )


def with_full_times(table: Table, columns: Columns) -> Table:
    """The table with one more column, which holds each row's date and time."""
    time, date = (columns.get(role, [-1])[0] for role in ("time", "date"))
    if max(time, date) < 0:
        message = f"{table.name} has no times. Name their column with --column time=NAME."
        raise InputError("bad_time", message)
    texts = table.texts(time if time >= 0 else date)
    if min(time, date) >= 0 and not re.search(r"\d[-/]\d+[-/]\d|\d{4}\b.*:", max(texts, key=len)):
        # A date that is written only on a day's first row holds for the rows below.
        written = np.maximum.accumulate(np.where(table.filled(date), np.arange(len(table)), 0))
        days = [re.sub(r"[ T]00:00(:00)?$", "", day) for day in table.texts(date)[written]]
        texts = np.where(table.filled(time), np.array(days, object) + " " + texts, "")
    if "utc" in words(table.title(time)).split():
        texts = np.array(
            [re.sub(r"(?<=[ T]\d\d:\d\d)([:.\d]*)$", r"\1Z", t) for t in texts], object
        )
    return replace(table, header=(*table.header, ""), cells=np.column_stack([table.cells, texts]))
