"""The plain table, and home-made sheets that hold the same things under other names."""

from collections.abc import Callable, Sequence

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.physiology.insulins import Insulin, fast_insulin, long_acting_insulin
from dosefit.readers import basal
from dosefit.readers.formats.sheet_columns import GRAMS, PER_HOUR, UNITS, drug_in, roles
from dosefit.readers.formats.sheet_layout import Columns, laid_out, with_full_times
from dosefit.readers.insulin_kinds import is_long_acting
from dosefit.readers.log import LOW_AND_HIGH, UNKNOWN, Log, read_each
from dosefit.readers.merge import strays
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.table import Table, unit_in, words
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_H

FORMAT_VERSION = 1
_UNSIZED = {r"unknown|\?": UNKNOWN}
_UNIT_WORDS = {GlucoseUnit.MMOL_L: "mmol( l)?", GlucoseUnit.MG_DL: "mg( dl)?"}


def recognises(document: Document) -> bool:
    return find_header(document, Options()) is not None


def find_header(document: Document, options: Options) -> int | None:
    """Of the rows that name a time and something else that is read, the one that names most."""
    best, most = None, 0
    for index, row in enumerate(document.head):
        found = set(roles(row, options.columns)) - {None, "unit", "person"}
        score = 2 * len(found) - ("unclear" in found)
        if found & {"time", "date"} and found - {"time", "date"} and score > most:
            best, most = index, score
    return best


def read(documents: Sequence[Document], options: Options) -> list[Log]:
    titles = {words(cell) for d in documents for row in d.head for cell in row}
    for ours, theirs in options.columns.items():
        if words(theirs) not in titles and not set(map(words, theirs.split(","))) <= titles:
            message = f"--column {ours}={theirs}: {documents[0].name} has no such column."
            raise InputError("bad_option", f"{message} Give its header as it is written.")
    return read_each("plain", documents, options, _read)


def _read(document: Document, log: Log) -> None:
    header = find_header(document, log.options)
    if header is None:
        message = f"{document.name} needs a time and a glucose column, such as glucose_mmol_l."
        raise InputError("no_glucose", message)
    table, columns = laid_out(Table.under(document, header, even_rows=True), log)
    if not columns.keys() - {"time", "date"}:
        return
    _read_settings(table, columns, log)
    table, t_min = _dated(table, columns, log)
    for role, index in ((name, index) for name in columns for index in columns[name]):
        if role.startswith(("glucose", "meter", "blood")):
            unit = unit_in(role) or _unwritten_unit(table, index, columns, log)
            values = table.numbers(index, LOW_AND_HIGH, _UNIT_WORDS[unit])
            sparse = role.startswith("blood") and _usual_gap_min(t_min[values > 0]) >= MIN_PER_H
            log.add_glucose(t_min, values, unit, meter=role.startswith("meter") or sparse)
        elif role == "bolus_u":
            minutes = table.numbers(columns.get("bolus_minutes", [-1])[0], unit="min(ute)?s?")
            log.add_boluses(t_min, table.numbers(index, _UNSIZED, UNITS), table, minutes)
        elif role == "long_acting_u":
            log.add_long_acting(t_min, table.numbers(index, _UNSIZED, UNITS), table)
        elif role == "carbs_g":
            log.add_carbs(t_min, table.numbers(index, _UNSIZED, GRAMS), table)
        elif role == "meal":
            eaten = table.filled(index) & ~table.matches(index, "0( 0+)?|false|no?")
            log.add_carbs(t_min, np.where(eaten, UNKNOWN, np.nan))
        elif role.startswith("basal"):
            _read_basal(table, index, t_min, log, per_row=role == "basal_u")


def _read_settings(table: Table, columns: Columns, log: Log) -> None:
    def named(role: str, find: Callable[[str], Insulin]) -> str | None:
        index = columns.get(role, [-1])[0]
        filled = table.filled(index)
        try:
            return find(table.texts(index)[filled][0]).name if filled.any() else None
        except InputError as error:
            raise table.error(filled, error.reason, error.message) from None

    if (table.numbers(columns.get("format_version", [-1])[0]) > FORMAT_VERSION).any():
        message = f"{table.name} was written by a newer dosefit. Upgrade to read it."
        raise InputError("unknown_format", message)
    for index in (*columns.get("bolus_u", ()), *columns.get("long_acting_u", ())):
        if drug_in(table.title(index)):
            is_long_acting(table.title(index), log)  # the log keeps the drug's name
    if not log.options.insulin:
        log.insulin = named("insulin_name", fast_insulin) or log.insulin
    if not log.options.long_acting:
        name = named("long_acting_name", long_acting_insulin)
        log.long_acting_insulin = name or log.long_acting_insulin


def _dated(table: Table, columns: Columns, log: Log) -> tuple[Table, Floats]:
    table, t_min = log.dated(with_full_times(table, columns), len(table.header))
    used = [
        index for role in columns.keys() - {"time", "date", "person"} for index in columns[role]
    ]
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


def _unwritten_unit(table: Table, index: int, columns: Columns, log: Log) -> GlucoseUnit:
    """The unit in the cells or in a unit column, or else the only one that the values allow."""
    cells = {*table.texts(index), *table.texts(columns.get("unit", [-1])[0])}
    written = {unit for cell in cells if (unit := unit_in(cell))}
    if len(written) == 1:
        return written.pop()
    values = table.numbers(index, LOW_AND_HIGH, "|".join(_UNIT_WORDS.values()))
    values = values[np.isfinite(values) & (values > 0)]
    in_mmol_l = (values < 35).all()
    if not written and (in_mmol_l or (values.min() >= 20 and np.median(values) > 45)):
        unit = GlucoseUnit.MMOL_L if in_mmol_l else GlucoseUnit.MG_DL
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
    log.checked("basal_u_per_h", t_min, values, table[written])
    if per_row:
        log.set_basal(basal.pulses(t_min, values, _usual_gap_min(t_min)))
    else:
        log.set_basal(basal.steps(t_min, values))


def _usual_gap_min(t_min: Floats) -> float:
    gaps_min = np.diff(np.unique(t_min))
    return float(np.median(gaps_min)) if len(gaps_min) else MIN_PER_H
