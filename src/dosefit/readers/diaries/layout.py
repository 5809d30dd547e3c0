"""What each column of a sheet holds, as its header and its cells together show."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from dosefit.core.errors import InputError
from dosefit.physiology.insulin_names import amounts_in
from dosefit.physiology.insulins import FAST, insulin_in
from dosefit.readers.diaries.columns import ColumnRoles, roles, times_the_readings
from dosefit.readers.diaries.dates import has_dates
from dosefit.readers.diaries.moments import CLOCK, moment_in
from dosefit.readers.diaries.prescription import key_of
from dosefit.readers.logs.insulin_kinds import kind_of
from dosefit.readers.logs.log import SourceLog
from dosefit.readers.logs.marks import NOT_TAKEN, TAKEN
from dosefit.readers.tables.cells import ANY_TEXT, json_number, words
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import low_in

_SUMMARY = r"(grand |weekly |monthly )?(totals?|sum|summe|gesamt|averages?|avg|mean|min|max)"
_SUMMARY += r"( \w+){0,2}"
_NAMES_INSULIN = r".*(insulin|medic|\bmeds?\b|drug|brand|\bpen\b|inject).*|type|kind|name"
_NUMERIC = (
    r"(?is)\W*\d[\W\d]*((mmol|mg|i?[ueg]|units?|[ap]m)[dl/ ]*|(\(|at ).*)?|\d+[.,]\d.*|lo|hi|low"
)
_MOST_LABELS, _MOST_DIARY_ROWS = 200, 10_000


def laid_out(table: TextTable, log: SourceLog) -> tuple[TextTable, ColumnRoles]:
    """The rows of data, and their columns. Refuses a column that could be misread."""
    ends = np.arange(len(table)) if len(table) < _MOST_DIARY_ROWS else np.arange(len(table))[-5:]
    summary = ends[table[ends].matches(0, _SUMMARY)]
    summary = summary[[not _tells_of_a_low(table.row(row)) for row in summary]]
    found = roles(table.header, log.options.columns)
    summary = summary[:0] if found[0] in ("person", "id") else summary  # Max and Min are names
    log.note("Rows of totals left out: {}.", len(summary))
    table = table[~np.isin(np.arange(len(table)), summary)] if len(summary) else table
    named = set(map(words, log.options.columns.values()))
    prescribed = _prescribed(table, found)
    timing = [index for index, role in enumerate(found) if role in ("date", "time")]
    if "date" in found and len(timing) > 1:  # "Day" may hold weekdays, and "Tag" tags
        undated = [i for i in timing if not has_dates(table[:_MOST_LABELS].texts(i))]
        for index in undated if len(undated) < len(timing) else ():
            worded = not re.search(r"\d{5}", "".join(table[:_MOST_LABELS].texts(index)))
            found[index] = None if found[index] == "date" and worded else found[index]
    if "time" in log.options.columns and "time" in found:
        found = _without_rival_times(table, found)
    columns: ColumnRoles = {}
    for index, role in enumerate(found):
        if role == "ignore":
            continue
        if not table.filled(index).any():
            role = "empty"
        elif words(table.title(index)) not in named:
            role = prescribed.get(index) or _by_cells(table, index, role, log)
        columns.setdefault(role or "ignored", []).append(index)
    _settle_by_neighbours(table, columns)
    for index in columns.get("ignored", ()):
        note_ignored(table, index, log)
    _refuse_unclear(table, columns)
    return table, columns


def _without_rival_times(table: TextTable, found: list[str | None]) -> list[str | None]:
    """Clock times that the user names are the readings' own. Doses and moments keep theirs."""
    if not re.search(r"\d:\d\d", "".join(table[:_MOST_LABELS].texts(found.index("time")))):
        return found
    return [
        None if role == "own_time" and times_the_readings(title) else role
        for role, title in zip(found, table.header, strict=True)
    ]


def _tells_of_a_low(row: tuple[str, ...]) -> bool:
    return any(low_in(cell, GlucoseUnit.MMOL_L) for cell in row if re.search(r"[^\W\d]{4}", cell))


def _prescribed(table: TextTable, found: list[str | None]) -> dict[int, str | None]:
    """A study's table can prescribe. In one person's diary, only a target does."""
    keys = {index: key for index, title in enumerate(table.header) if (key := key_of(title))}
    ids = (table.columns[i].distinct for i, role in enumerate(found) if role == "id")
    if not {"person", "format_version"} & {*found} and all(len(i) > len(table) / 3 for i in ids):
        pump = "basal_u_per_h" in found  # whose target is that of its boluses
        return {index: key for index, key in keys.items() if key == "target_mmol_l" and not pump}
    doses = [role for i, role in enumerate(found) if i not in keys]
    has_doses = not {"long_acting_u", "basal", "dose", "unit"}.isdisjoint(doses)
    # Plain numbers under "Current dose" are the doses taken, if no other column has those.
    return {
        index: key
        for index, key in keys.items()
        if key != "current_dose" or has_doses or "=" in "".join(table.columns[index].distinct)
    }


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
        for role in ("ignored", "notes"):
            doses = [i for i in columns.get(role, ()) if _holds_named_doses(table, i)]
            move(doses[: "dose" not in columns], role, "dose")


def _holds_named_doses(table: TextTable, index: int) -> bool:
    """As a column of notes does that says "Lantus 20 U" and no more on most days."""
    cells = table.texts(index)[table.filled(index)]
    doses = (amounts_in(c) and len(c.split()) <= 4 and insulin_in(c) for c in set(cells))
    return len(cells) >= max(2, len(table) / 5) and all(doses)


def note_ignored(table: TextTable, index: int, log: SourceLog) -> None:
    log.note(f"Ignored the column {table.title(index)[:40]!r}.", bool(table.title(index)))


def _by_cells(table: TextTable, index: int, role: str | None, log: SourceLog) -> str | None:
    kind = (role or "").split("_m")[0]
    by_cells = ("reading", "meal", "unit", "value", "dose", "basal", "insulin_name", "unclear", "")
    if kind not in by_cells:
        return role
    counts = Counter(table.texts(index)[table.filled(index)][:_MOST_DIARY_ROWS].tolist())
    cells = list(counts)[:_MOST_LABELS]

    def mostly(test: Callable[[str], object]) -> bool:
        """By rows, so that words beside a few of the numbers do not change what a column is."""
        return (
            sum(counts[cell] for cell in cells if test(cell))
            >= sum(map(counts.__getitem__, cells)) / 2
        )

    moment = moment_in(table.title(index))[0]
    of_food = kind != "reading" or (moment is not None and moment.is_vague)
    form = _NUMERIC if of_food else f"{_NUMERIC}|\\d.*"  # "2 eggs" under "Breakfast" is no reading
    numeric = mostly(lambda cell: re.fullmatch(form, cell[:100].strip()) or json_number(cell) > 0)
    if kind in ("reading", "dose") and _holds_ticks(table.title(index), kind, cells):
        return None
    title = words(table.title(index))
    if kind == "unclear" and re.fullmatch(f"{TAKEN}|{NOT_TAKEN}( y n)?", title) and not numeric:
        return None
    if kind in ("", "reading") and mostly(lambda cell: CLOCK.fullmatch(cell.strip())):
        return None if role else "clock"
    if not numeric and re.fullmatch(_NAMES_INSULIN, title):
        if role == "insulin_name" and len(cells) == 1 and insulin_in(cells[0]) in FAST:
            return role
        if any(kind_of(cell, log.options) for cell in cells):
            return "dose" if mostly(amounts_in) else "insulin_label"
    if role in (None, "meal") and mostly(
        lambda cell: moment_in(cell)[0] and not moment_in(cell)[1] and "hypo" not in cell.lower()
    ):
        only_meals = all((moment := moment_in(cell)[0]) and moment.is_vague for cell in cells)
        return role if role == "meal" and only_meals else "moment"
    if role == "meal" and (table.numbers(index, {ANY_TEXT: 1}) > 1).any():
        return "unclear"
    if role in ("unit", "value"):
        return (
            "dose"
            if numeric or mostly(lambda cell: cell[:1].isdigit())
            else role
            if role == "unit"
            else None
        )
    return None if kind == "reading" and not numeric else role


def _holds_ticks(title: str, kind: str, cells: list[str]) -> bool:
    """As "After meal: 1" and "Taken?: no" do. Whole numbers under "Hypos" are counts."""
    if kind == "dose":
        return re.fullmatch(TAKEN, words(title)) is not None and not any(map(amounts_in, cells))
    most = 5 if low_in(title, GlucoseUnit.MMOL_L) else 1
    numbers = [json_number(cell) for cell in cells if re.search(r"\d", cell)]
    return bool(numbers) and all(number in range(most + 1) for number in numbers)


def _refuse_unclear(table: TextTable, columns: ColumnRoles) -> None:
    for role in ("bolus_u", "long_acting_u", "carbs_g"):
        titles = [words(table.title(index)) for index in columns.get(role, ())]
        # `sheet_totals` looks at the basal columns, and knows a sum when it sees one.
        total = "total" in "".join(titles) and role != "long_acting_u"
        if len(titles) > 1 and (len(set(titles)) < len(titles) or total):
            message = (
                f"{table.name}: the columns {', '.join(map(repr, titles))} may repeat each other."
            )
            raise InputError(
                "unknown_unit", f"{message} Rename one, or give `columns` ignore=NAME."
            )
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
        f"diary of basal doses, with `long_acting`), or give `columns` 'OURS={title}', where OURS "
        f"is {choices} or ignore.",
    )
