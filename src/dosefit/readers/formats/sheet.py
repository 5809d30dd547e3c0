"""The plain table, and home-made sheets that hold the same things under other names."""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.readers import basal
from dosefit.readers.formats.sheet_columns import GRAMS, PER_HOUR, UNITS, roles
from dosefit.readers.log import LOW_AND_HIGH, UNKNOWN, Log, read_each
from dosefit.readers.merge import strays
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.table import BLANKS, Table, each_distinct, unit_in, words
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_H

FORMAT_VERSION = 1
_UNSIZED = {r"unknown|\?": UNKNOWN}
_NO_MEAL = BLANKS | {"0", "0.0", "0,0", "false", "no", "n"}
_UNIT_WORDS = {GlucoseUnit.MMOL_L: "mmol( l)?", GlucoseUnit.MG_DL: "mg( dl)?"}


def recognises(document: Document) -> bool:
    return find_header(document, Options()) is not None


def find_header(document: Document, options: Options) -> int | None:
    """The first row that names a time and something else that is read."""
    for index, row in enumerate(document.head):
        found = set(roles(row, options.columns)) - {None, "unit"}
        if found & {"time", "date"} and found - {"time", "date"}:
            return index
    return None


def read(documents: Sequence[Document], options: Options) -> list[Log]:
    return read_each("plain", documents, options, _read)


def _read(document: Document, log: Log) -> None:
    header = find_header(document, log.options)
    if header is None:
        message = f"{document.name} needs a time and a glucose column, such as glucose_mmol_l."
        raise InputError("no_glucose", message)
    table = Table.under(document, header)
    columns: dict[str, list[int]] = {}
    for index, role in enumerate(roles(table.header, log.options.columns)):
        if role and table.filled(index).any():
            columns.setdefault(role, []).append(index)
    _refuse_unclear(table, columns)
    if not columns.keys() - {"time", "date"}:
        return
    _read_settings(table, columns, log)
    table, t_min = _dated(table, columns, log)
    for role, indices in columns.items():
        for index in indices:
            if role.startswith(("glucose", "meter")):
                unit = unit_in(role) or _unwritten_unit(table, index, columns, log)
                values = table.numbers(index, LOW_AND_HIGH, _UNIT_WORDS[unit])
                log.add_glucose(t_min, values, unit, meter=role.startswith("meter"))
            elif role == "bolus_u":
                minutes = table.numbers(columns.get("bolus_minutes", [-1])[0], unit="min")
                log.add_boluses(t_min, table.numbers(index, _UNSIZED, UNITS), table, minutes)
            elif role == "long_acting_u":
                log.add_long_acting(t_min, table.numbers(index, _UNSIZED, UNITS), table)
            elif role == "carbs_g":
                log.add_carbs(t_min, table.numbers(index, _UNSIZED, GRAMS), table)
            elif role == "meal":
                texts = table.texts(index)
                eaten = each_distinct(texts, lambda t: t.strip().lower() not in _NO_MEAL, bool)
                log.add_carbs(t_min, np.where(eaten, UNKNOWN, np.nan))
            elif role.startswith("basal"):
                _read_basal(table, index, t_min, log, per_row=role == "basal_u")


def _refuse_unclear(table: Table, columns: dict[str, list[int]]) -> None:
    for index in columns.get("unclear", ()):
        title = table.title(index)
        if "basal" in title.lower():
            problem = "has no unit that says whether it is a rate or an amount per row"
            choices = "basal_u_per_h (U/h), basal_u (U per row), long_acting_u (injections)"
        else:
            problem = "may hold insulin or food, but its kind or unit is unclear"
            choices = "bolus_u, long_acting_u, basal_u_per_h, carbs_g"
        raise InputError(
            "unknown_unit",
            f"{table.name}: the column {title!r} {problem}. Give --column 'OURS={title}', where "
            f"OURS is {choices} or ignore.",
        )


def _read_settings(table: Table, columns: dict[str, list[int]], log: Log) -> None:
    def first(role: str) -> str | None:
        index = columns.get(role, [-1])[0]
        return next(iter(table.texts(index)[table.filled(index)]), None)

    if (table.numbers(columns.get("format_version", [-1])[0]) > FORMAT_VERSION).any():
        message = f"{table.name} was written by a newer dosefit. Upgrade to read it."
        raise InputError("unknown_format", message)
    if (name := first("insulin_name")) and not log.options.insulin:
        log.insulin = fast_insulin(name).name
    if (name := first("long_acting_name")) and not log.options.long_acting:
        log.long_acting_insulin = long_acting_insulin(name).name


def _dated(table: Table, columns: dict[str, list[int]], log: Log) -> tuple[Table, Floats]:
    time, date = (columns.get(role, [])[:1] for role in ("time", "date"))
    if time and date and re.search(r"\d[-/]\d+[-/]\d|\d{4}", max(table.texts(time[0]), key=len)):
        date = []  # the time column has the date too
    table, t_min = log.dated(table, *(date + time or [-1]))
    used = [index for role in columns.keys() - {"time", "date"} for index in columns[role]]
    undated = np.isnan(t_min)
    undated[undated] = np.any([table[undated].filled(index) for index in used], axis=0)
    if undated.any():
        raise table.error(undated, "bad_time", "it has no time. Add one or delete the row.")
    lone = ~np.isnan(t_min)
    lone[lone] = strays(t_min[lone])
    if lone.any():
        day = log.clock.to_datetime(t_min[lone][0]).date()
        raise table.error(lone, "bad_time", f"{day} is far from all other rows. Check the year.")
    return table, t_min


def _unwritten_unit(
    table: Table, index: int, columns: dict[str, list[int]], log: Log
) -> GlucoseUnit:
    """The unit in the cells or in a unit column, or else the only one that the values allow."""
    cells = {*table.texts(index), *table.texts(columns.get("unit", [-1])[0])}
    written = {unit for cell in cells if (unit := unit_in(cell))}
    if len(written) == 1:
        return written.pop()
    values = table.numbers(index, LOW_AND_HIGH, "|".join(_UNIT_WORDS.values()))
    values = values[np.isfinite(values) & (values > 0)]
    if not written and ((values < 35).all() or (values >= 20).all() and np.median(values) > 45):
        unit = GlucoseUnit.MMOL_L if (values < 35).all() else GlucoseUnit.MG_DL
        log.note(f"Glucose has no unit in its header; its values can only be {unit}.")
        return unit
    title = table.title(index)
    raise InputError(
        "unknown_unit",
        f"{table.name}: the column {title!r} has no single unit. Give --column "
        f"'glucose_mg_dl={title}' or --column 'glucose_mmol_l={title}'.",
    )


def _read_basal(table: Table, index: int, t_min: Floats, log: Log, per_row: bool) -> None:
    if len(log.basal_u_per_h):
        message = f"{table.name} has two basal columns. Choose with --column basal_u_per_h=NAME."
        raise InputError("unknown_unit", message)
    values = table.numbers(index, {"unknown": UNKNOWN}, UNITS if per_row else PER_HOUR)
    written = ~np.isnan(values)
    t_min, values = t_min[written], np.where(values == UNKNOWN, np.nan, values)[written]
    log.check("basal_u_per_h", t_min, values, table[written])
    if per_row:
        log.set_basal(basal.pulses(t_min, values, _usual_gap_min(t_min)))
    else:
        log.set_basal(basal.steps(t_min, values))


def _usual_gap_min(t_min: Floats) -> float:
    gaps_min = np.diff(np.unique(t_min))
    return float(np.median(gaps_min)) if len(gaps_min) else MIN_PER_H
