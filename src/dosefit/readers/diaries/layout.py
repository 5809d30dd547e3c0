"""What each column of a sheet holds, as its header and its cells together show."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Ints
from dosefit.core.errors import InputError
from dosefit.physiology.insulin_names import amounts_in
from dosefit.physiology.insulins import FAST, insulin_in
from dosefit.readers.diaries.columns import ColumnRoles, named_as, roles, times_the_readings
from dosefit.readers.diaries.moments import CLOCK, moment_in
from dosefit.readers.diaries.prescription import key_of
from dosefit.readers.logs.insulin_kinds import kind_of
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.remarks import NOT_TAKEN, TAKEN
from dosefit.readers.sources import TextRow
from dosefit.readers.tables.cells import json_number, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import GLUCOSE, low_in

PERIOD = (
    r"(?:weeks?|wk|w|woche|kw|semana|semaine|months?|days?|january|february|march|april|may|june"
    r"|july|august|september|october|november|december)"
)
_OF_A_STATISTIC = (
    rf"{PERIOD}\d*|\d+d?|grand|overall|weekly|monthly|daily|this|last|all|of|for|the|per|to"
    rf"|{GLUCOSE}|blood|f?b[gs]l?|fasting|readings?|values?|doses?|insulin|units|mmol|mg|d?l"
)
_STATISTIC = (
    r"(sub)?totals?|sum|summe|gesamt|averages?|avge?|ave|mean|median|min(imum)?|max(imum)?|sd"
    r"|\w*(schnitt|mittel(wert)?)|ø|promedio|media|moyenne|gemiddelde?|среднее|周?平均值?"
)
_SUMMARY = re.compile(rf"(({_OF_A_STATISTIC}) ){{0,3}}({_STATISTIC})( ({_OF_A_STATISTIC})){{0,8}}")
_HAS_DATE = re.compile(
    r"\d[-/]\d+[-/]\d|\d\.\d+\.\d{2}|\d{4}\b.*:|\d.*[a-zA-Z]{3}.*\d{4}|[a-zA-Z]{3}.*\d.*\d{4}"
    r"|^([3-6]\d{4}\b|\d{8})"  # a workbook's serial number, 20240514 or Unix time
)
_LETTER = re.compile(r"[^\W\dTZ]").search  # but for those of an ISO time
_NAMES_INSULIN = r".*(insulin|medic|\bmeds?\b|drug|brand|\bpen\b|inject).*|type|kind|name"
_NUMERIC = (
    r"(?is)\W*\d[\W\d]*((mmol|mg|i?[ueg]|units?|[ap]m)[dl/ ]*|(\(|at ).*)?|\d+[.,]\d.*|lo|hi|low"
)
_TOLD_BY_CELLS = ("reading", "meal", "unit", "value", "dose", "insulin_name", "unclear", "ignored")
_MOST_LABELS, _MOST_DIARY_ROWS = 200, 10_000


@dataclass(frozen=True)
class Layout:
    table: TextTable
    columns: ColumnRoles
    above: str
    """The text above the header."""

    def of_rows(self, rows: Ints) -> "Layout":
        """One person's part. A long-acting column that they leave empty still names an insulin."""
        table, columns = self.table[rows], ColumnRoles(self.columns)
        for index, role in enumerate(columns):
            if not table.filled(index).any():
                columns[index] = "empty" if role in ("long_acting_u", "empty") else "ignore"
        return Layout(table, columns, self.above)


def is_date(text: str) -> bool:
    """A sentence that holds a date is none."""
    return bool(_HAS_DATE.search(text[:80])) and len(re.findall(r"[^\W\d]{2,}", text[:200])) < 4


def has_dates(table: TextTable, index: int) -> bool:
    return any(_HAS_DATE.search(cell[:80]) for cell in table.distinct(index)[:_MOST_LABELS])


def laid_out(table: TextTable, above: str, log: SourceLog) -> Layout:
    """The rows of data, and their columns. Refuses a column that could be misread."""
    mapping = log.options.columns
    columns = ColumnRoles(role or "ignored" for role in roles(table.header, mapping))
    table = _without_summaries(table, columns, log)
    prescribed = _prescribed(table, columns)
    if any(has_dates(table, index) for index in columns.of("date", "time")):
        # "Day" may hold weekdays, and "Tag" tags.
        columns.change([i for i in columns.of("date") if not has_dates(table, i)], "ignored")
    if "time" in mapping and re.search(r"\d:\d\d", "".join(table.distinct(columns.first("time")))):
        # Clock times that the user names are the readings' own. Doses and moments keep theirs.
        rivals = [i for i in columns.of("own_time") if times_the_readings(table.title(i))]
        columns.change(rivals, "ignored")
    for index, role in enumerate(columns):
        if role != "ignore" and not table.filled(index).any():
            columns[index] = "empty"
        elif not named_as(table.title(index), mapping):
            columns[index] = prescribed.get(index) or _by_cells(table, index, role, log)
    _settle_by_neighbours(table, columns)
    for index in columns.of("ignored"):
        note_ignored(table, index, log)
    _refuse_unclear(table, columns)
    return Layout(table, columns, above)


def _without_summaries(table: TextTable, columns: ColumnRoles, log: SourceLog) -> TextTable:
    """Without the rows whose first cell, date or time calls them a total or an average.

    Such a row's notes stay, and so does any mention of a low.
    """
    timing = columns.of("date", "time")
    own = [i for i, role in enumerate(columns) if role not in ("person", "id")]  # Max is a name

    def is_summary(row: TextRow) -> bool:
        first = next((row[index] for index in own if row[index].strip()), "")
        labels = first, *(row[index] for index in timing)
        return any(_SUMMARY.fullmatch(words(label[:200])) for label in labels)

    start = 0 if len(table) < _MOST_DIARY_ROWS else -5  # a device's totals are at the end
    rows, summary = table[start:] if start else table, np.zeros(len(table), bool)
    summary[start:] = ~rows.filled(*timing)
    for index in {*own[:1], *timing}:
        summary[start:] |= rows.each(index, _LETTER, bool)
    summary[summary] = [is_summary(table.row(row)) for row in np.flatnonzero(summary).tolist()]
    log.note("Rows of totals or averages left out: {}.", summary.sum())
    if not summary.any():
        return table
    for index in set(own).difference(columns.of("notes")):
        cells = table.texts(index)
        cells[summary] = [cell if _tells_of_a_low(cell) else "" for cell in cells[summary]]
        table = table.with_column(index, cells)
    return table[~summary | table.filled(*own)]


def _tells_of_a_low(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]{4}", cell) and low_in(cell, GlucoseUnit.MMOL_L))


def _prescribed(table: TextTable, columns: ColumnRoles) -> dict[int, str]:
    """A study's table can prescribe. In one person's diary, only a target does."""
    keys = {index: key for index, title in enumerate(table.header) if (key := key_of(title))}
    of_rows = all(len(table.distinct(index)) > len(table) / 3 for index in columns.of("id"))
    if of_rows and not columns.of("person", "format_version"):
        pump = "basal_u_per_h" in columns  # whose target is that of its boluses
        return {index: key for index, key in keys.items() if key == "target_mmol_l" and not pump}
    # Plain numbers under "Current dose" are the doses taken, if no other column has those.
    has_doses = set(columns.of("long_acting_u", "basal", "dose", "unit")).difference(keys)
    return {
        index: key
        for index, key in keys.items()
        if key != "current_dose" or has_doses or "=" in "".join(table.distinct(index))
    }


def _settle_by_neighbours(table: TextTable, columns: ColumnRoles) -> None:
    if "time" not in columns:  # clock times under an unknown header are then the rows' own
        columns.change(columns.of("clock")[:1], "time")
    columns.change(columns.of("clock"), "ignored")
    if columns.of("long_acting_u", "basal"):
        totals = [i for i in columns.of("unclear") if "total" in words(table.title(i))]
        columns.change(totals, "ignored")
    if columns.of("long_acting_u", "basal", "dose"):
        columns.change(columns.of("planned"), "ignored")
    elif not columns.of("bolus_u", "format_version") and len(table) < _MOST_DIARY_ROWS:
        doses = [i for i in columns.of("ignored", "notes") if _holds_named_doses(table, i)]
        columns.change(doses[:1], "dose")


def _holds_named_doses(table: TextTable, index: int) -> bool:
    """As a column of notes does that says "Lantus 20 U" and no more on most days."""
    cells = table.texts(index)[table.filled(index)]
    doses = (amounts_in(c) and len(c.split()) <= 4 and insulin_in(c) for c in set(cells))
    return len(cells) >= max(2, len(table) / 5) and all(doses)


def note_ignored(table: TextTable, index: int, log: SourceLog) -> None:
    log.note(f"Ignored the column {table.title(index)[:40]!r}.", bool(table.title(index)))


def _by_cells(table: TextTable, index: int, role: str, log: SourceLog) -> str:
    if role not in _TOLD_BY_CELLS:
        return role
    counts = Counter(table.texts(index)[table.filled(index)][:_MOST_DIARY_ROWS].tolist())
    cells, title = list(counts)[:_MOST_LABELS], table.title(index)

    def mostly(test: Callable[[str], object]) -> bool:
        """By rows, so that words beside a few of the numbers do not change what a column is."""
        return sum(counts[cell] if test(cell) else -counts[cell] for cell in cells) >= 0

    moment = moment_in(title)[0]
    of_food = role != "reading" or (moment is not None and moment.is_vague)
    form = _NUMERIC if of_food else f"{_NUMERIC}|\\d.*"  # "2 eggs" under "Breakfast" is no reading
    numeric = mostly(lambda cell: json_number(cell) > 0 or re.fullmatch(form, cell[:100].strip()))
    if _holds_ticks(title, role, cells, numeric):
        return "ignored"
    if role in ("ignored", "reading") and mostly(lambda cell: CLOCK.fullmatch(cell.strip())):
        return "ignored" if role == "reading" else "clock"
    if not numeric and re.fullmatch(_NAMES_INSULIN, words(title)):
        if role == "insulin_name" and len(cells) == 1 and insulin_in(cells[0]) in FAST:
            return role
        if any(kind_of(cell, log.options) for cell in cells):
            return "dose" if mostly(amounts_in) else "insulin_label"
    if role in ("ignored", "meal") and mostly(_is_a_moment):
        only_meals = all((moment := moment_in(cell)[0]) and moment.is_vague for cell in cells)
        return role if role == "meal" and only_meals else "moment"
    if role == "meal" and any(json_number(cell) > 1 for cell in table.distinct(index)):
        return "unclear"
    if role in ("unit", "value") and (numeric or mostly(lambda cell: cell[:1].isdigit())):
        return "dose"
    return "ignored" if role == "value" or (role == "reading" and not numeric) else role


def _is_a_moment(cell: str) -> bool:
    moment, rest = moment_in(cell)
    return moment is not None and not rest and "hypo" not in cell.lower()


def _holds_ticks(title: str, role: str, cells: list[str], numeric: bool) -> bool:
    """As "After meal: 1" and "Taken?: no" do. Whole numbers under "Hypos" are counts."""
    if role == "dose":
        return bool(re.fullmatch(TAKEN, words(title))) and not any(map(amounts_in, cells))
    if role == "unclear":
        return bool(re.fullmatch(f"{TAKEN}|{NOT_TAKEN}( y n)?", words(title))) and not numeric
    most = 5 if low_in(title, GlucoseUnit.MMOL_L) else 1
    are_ticks = (json_number(cell) in range(most + 1) for cell in cells if re.search(r"\d", cell))
    return role == "reading" and all(are_ticks) and bool(re.search(r"\d", "".join(cells)))


def _refuse_unclear(table: TextTable, columns: ColumnRoles) -> None:
    for role in ("bolus_u", "long_acting_u", "carbs_g"):
        titles = [words(table.title(index)) for index in columns.of(role)]
        # A total of basal columns is known by its numbers, when the doses are read.
        total = "total" in "".join(titles) and role != "long_acting_u"
        if len(titles) > 1 and (len(set(titles)) < len(titles) or total):
            cause = f"the columns {', '.join(map(repr, titles))} may repeat each other."
            remedy = "Rename one, or give `columns` ignore=NAME."
            raise InputError("unknown_unit", f"{table.name}: {cause} {remedy}")
    for index in columns.of("unclear", "planned"):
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
        f"diary of basal doses, with `long_acting`), or give `columns` 'OURS={title}', where OURS "
        f"is {choices} or ignore.",
    )
