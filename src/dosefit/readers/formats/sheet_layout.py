"""What each column of a sheet holds, as its header and its cells together show."""

import re
from collections.abc import Callable

import numpy as np

from dosefit.errors import InputError
from dosefit.physiology.insulins import FAST, insulin_in
from dosefit.readers.cells import ANY_TEXT, json_number, words
from dosefit.readers.formats.sheet_columns import roles
from dosefit.readers.formats.sheet_moments import CLOCK, moment_in
from dosefit.readers.insulin_kinds import kind_of
from dosefit.readers.log import SourceLog
from dosefit.readers.table import TextTable

ColumnRoles = dict[str, list[int]]
"""The positions of the columns that hold something, by their role (see `roles`)."""

_SUMMARY = r"(grand |weekly |monthly )?(totals?|sum|summe|gesamt|averages?|avg|mean|min|max)\b.*"
_NAMES_INSULIN = r".*(insulin|medic|\bmeds?\b|drug|brand|\bpen\b|inject).*|type|kind|name"
_NUMERIC = r"(?i)\W*\d[\W\d]*([a-z/ ]{0,6}|\(.*)|lo|hi|low"
_MOST_LABELS, _MOST_DIARY_ROWS = 200, 10_000


def laid_out(table: TextTable, log: SourceLog) -> tuple[TextTable, ColumnRoles]:
    """The rows of data, and their columns. Refuses a column that could be misread."""
    ends = np.arange(len(table)) if len(table) < _MOST_DIARY_ROWS else np.arange(len(table))[-5:]
    summary = ends[table[ends].matches(0, _SUMMARY)]
    found = roles(table.header, log.options.columns)
    summary = summary[:0] if found[0] in ("person", "id") else summary  # Max and Min are names
    log.note("Rows of totals left out: {}.", len(summary))
    table = table[~np.isin(np.arange(len(table)), summary)] if len(summary) else table
    named = set(map(words, log.options.columns.values()))
    columns: ColumnRoles = {}
    for index, role in enumerate(found):
        if role == "ignore" or not table.filled(index).any():
            continue
        if words(table.title(index)) not in named:
            role = _by_cells(table, index, role, log)
        columns.setdefault(role or "ignored", []).append(index)
    _settle_by_neighbours(table, columns)
    for index in columns.get("ignored", ()):
        note_ignored(table, index, log)
    _refuse_unclear(table, columns)
    return table, columns


def _settle_by_neighbours(table: TextTable, columns: ColumnRoles) -> None:
    def move(indices: list[int], old: str, new: str) -> None:
        for index in indices:
            columns[old].remove(index)
            columns.setdefault(new, []).append(index)
        if not columns.get(old, True):
            del columns[old]

    # Clock times under an unknown header are the rows' own, if no other column gives those.
    move(columns.get("clock", [])[: "time" not in columns], "clock", "time")
    move(list(columns.get("clock", ())), "clock", "ignored")
    if columns.keys() & {"long_acting_u", "basal"}:
        totals = [i for i in columns.get("unclear", ()) if "total" in words(table.title(i))]
        move(totals, "unclear", "ignored")
    if columns.keys() & {"long_acting_u", "basal", "dose"}:
        move(list(columns.get("planned", ())), "planned", "ignored")
    elif "bolus_u" not in columns and len(table) < _MOST_DIARY_ROWS:
        doses = [i for i in columns.get("ignored", ()) if _holds_named_doses(table, i)]
        move(doses[:1], "ignored", "dose")


def _holds_named_doses(table: TextTable, index: int) -> bool:
    """As a column of notes does that says "Lantus 20 U" and no more on most days."""
    cells = table.texts(index)[table.filled(index)]
    doses = (_has_amount(c) and len(c.split()) <= 4 and insulin_in(c) for c in set(cells))
    return len(cells) >= max(2, len(table) / 5) and all(doses)


def note_ignored(table: TextTable, index: int, log: SourceLog) -> None:
    log.note(f"Ignored the column {table.title(index)[:40]!r}.", bool(table.title(index)))


def _by_cells(table: TextTable, index: int, role: str | None, log: SourceLog) -> str | None:
    kind = (role or "").split("_m")[0]
    by_cells = ("reading", "meal", "unit", "value", "dose", "basal", "insulin_name", "unclear", "")
    if kind not in by_cells:
        return role
    cells = list(dict.fromkeys(table.texts(index)[table.filled(index)][:_MOST_DIARY_ROWS]))[
        :_MOST_LABELS
    ]

    def mostly(test: Callable[[str], object]) -> bool:
        return sum(bool(test(cell)) for cell in cells) >= len(cells) / 2

    numeric = mostly(
        lambda cell: re.fullmatch(_NUMERIC, cell[:100].strip()) or json_number(cell) > 0
    )
    title = words(table.title(index))
    if role is None and mostly(lambda cell: CLOCK.fullmatch(cell.strip())):
        return "clock"
    if not numeric and re.fullmatch(_NAMES_INSULIN, title):
        if role == "insulin_name" and len(cells) == 1 and insulin_in(cells[0]) in FAST:
            return role
        if any(kind_of(cell, log.options) for cell in cells):
            return "dose" if mostly(_has_amount) else "insulin_label"
    if role in (None, "meal") and mostly(
        lambda cell: moment_in(cell)[0] and not moment_in(cell)[1] and "hypo" not in cell.lower()
    ):
        only_meals = all((moment := moment_in(cell)[0]) and moment.is_vague for cell in cells)
        return role if role == "meal" and only_meals else "moment"
    if role == "meal" and (table.numbers(index, {ANY_TEXT: 1}) > 1).any():
        return "unclear"
    if role in ("unit", "value"):
        return "dose" if numeric else role if role == "unit" else None
    return None if kind == "reading" and not numeric else role


def _has_amount(cell: str) -> bool:
    return bool(amounts_in(cell))


def amounts_in(text: str) -> list[str]:
    """The numbers in "Novolin 70/30, 24 U" that are not part of the insulin's name."""
    name = r"\d+ ?/ ?[\d.]+|\bu[ -]?\d00|\d00 ?\w+ ?/ ?ml|(mix|mixtard|comb|\bm) ?\d+|\d0 ?r\b"
    return re.findall(r"\d+(?:[.,]\d+)?", re.sub(name, " ", text.lower()))


def _refuse_unclear(table: TextTable, columns: ColumnRoles) -> None:
    for role in ("bolus_u", "long_acting_u", "carbs_g"):
        titles = [words(table.title(index)) for index in columns.get(role, ())]
        if len(titles) > 1 and (len(set(titles)) < len(titles) or "total" in "".join(titles)):
            message = (
                f"{table.name}: the columns {', '.join(map(repr, titles))} may repeat each other."
            )
            raise InputError("unknown_unit", f"{message} Rename one, or give --column ignore=NAME.")
    for index in (*columns.get("unclear", ()), *columns.get("planned", ())):
        raise unclear(table, index)


def unclear(table: TextTable, index: int) -> InputError:
    title = table.title(index)
    if "basal" in title.lower():
        problem = "has no unit that says whether it is a rate or an amount per row"
        choices = "basal_u_per_h (U/h), basal_u (U per row), long_acting_u (injections)"
    else:
        problem = "may hold insulin or food, but its kind or unit is unclear"
        choices = "bolus_u, bolus_minutes, long_acting_u, basal_u_per_h, carbs_g, meter_mmol_l"
    return InputError(
        "unknown_unit",
        f"{table.name}: the column {title!r} {problem}. Name the insulin in its header (or, in a "
        f"diary of basal doses, with --long-acting), or give --column 'OURS={title}', where OURS "
        f"is {choices} or ignore.",
    )
