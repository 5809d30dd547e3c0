"""Tandem Source (a zip of files, or one file) and the older t:connect export.

Basal rows are units for five minutes, not rates, and only the zip has them. Whether `Insulin
Delivered` includes an extended part differs between exports, so each row is judged by itself. Its
`Standard Percent` tells. A missing basal row is unknown.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.readers.logs import basal
from dosefit.readers.logs.entries import is_sparse
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog, read_each
from dosefit.readers.logs.remarks import add_notes
from dosefit.readers.options import Options
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import ANY_TEXT, evident_unit, unit_in, words
from dosefit.readers.tables.search import sections, table_under
from dosefit.readers.tables.table import TextTable

_TIME, _READINGS, _BASAL = "eventdatetime", "readings.*", "commandedbasaldose.*"
# The zip's headers are translated with the account, but its file names and columns stay.
_ZIP_HEADERS = {
    "cgm": ("", "", "description", _TIME, "readings"),
    "basal-doses": ("", "", _TIME, "commandedbasaldose"),
    "bolus": (
        "", "", "", "", "", "completiondatetime", "insulindelivered", "fooddelivered",
        "correctiondelivered", "", "bolexstartdatetime", "bolexcompletiondatetime",
        "bolexinsulindelivered", "", "standardpercent", "duration", "carbsize", "",
        "correctionfactor", "carbratio",
    ),
}  # fmt: skip
_BOLUS_CELLS = ("completiondatetime", "insulindelivered", "bolexinsulindelivered", "carbsize")
_PERCENT, _FACTOR = "(percent)?", "correctionfactor"
_ROUNDING_U = 0.06
_FEW_READINGS = 12


def recognises(document: Document) -> bool:
    names = {title.replace(" ", "") for row in document.head_words for title in row}
    return (
        {"devicetype", "serialnumber"} <= names
        or {"completiondatetime", "insulindelivered"} <= names
        or _translated(document) is not None
        or "-hourly-basal" in document.name.lower()
    )


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    logs = read_each("tandem", documents, options, _read)
    if not any(len(log.basal_u_per_h) for log in logs):
        fullest = max(logs, key=lambda log: log.count("glucose_mmol_l"))
        fullest.set_unknown_basal("only Tandem Source's zip has it, in the Basal-doses file")
    return logs


def _joined(title: str) -> str:
    return words(title).replace(" ", "")


def _translated(document: Document) -> TextRow | None:
    """The English header of one of the zip's files, by the file's name and shape."""
    kind = re.search(r"-(cgm|basal-doses|bolus)\.csv$", document.name.lower())
    header = _ZIP_HEADERS[kind[1]] if kind else ()
    if not header or [len(row) for row in document.head[:2]] != [len(header)] * 2:
        return None
    time = next(index for index, name in enumerate(header) if name.endswith("datetime"))
    return header if re.match(r"\d{4}-\d\d-\d\dT", document.head[1][time]) else None


def _is_header(row: Sequence[str]) -> bool:
    return len(row) > 2 and any(_joined(cell[:40]).endswith("datetime") for cell in row)


def _read(document: Document, log: SourceLog) -> None:
    tables = sections(document, "time", _is_header)
    if not tables and (english := _translated(document)):
        table = table_under(document, 0)
        units = (unit_in(title) or "" for title in table.header)
        tables = [replace(table, header=tuple(map("{}{}".format, english, units)))]
    if not tables and len(document.head) > 1 and "-hourly-basal" not in document.name.lower():
        message = f"{document.name} has no header that names its times. Export it again."
        raise InputError("missing_column", message)
    for table in tables:
        table = replace(table, header=tuple(map(_joined, table.header)))
        if table.find("completiondatetime|insulindelivered|bolustype") is not None:
            table.require("insulindelivered", "the insulin delivered")
            _read_boluses(table, log)
        elif table.find(_BASAL) is not None:
            table, t_min = log.dated(table, _TIME)
            dose_u = log.once(t_min, table.numbers(_BASAL))
            given = ~np.isnan(dose_u) & ~np.isnan(t_min)
            log.checked("basal_u_per_h", t_min, dose_u * 12, table)
            log.set_basal(basal.pulses(t_min[given], dose_u[given]))
        elif table.find(f"{_READINGS}|bg.*") is not None:
            _read_glucose(table, log)
        elif table.find("iob|.*basal.*") is None:
            table.require(_READINGS, "readings, boluses or basal doses")


def _read_glucose(table: TextTable, log: SourceLog) -> None:
    table, t_min = log.dated(table, _TIME)
    add_notes(log, table, t_min)
    column = f"{_READINGS}|bg.*"
    values = table.numbers(column, LOW_AND_HIGH)
    title = table.title(column).replace("mg", " mg")
    unit = unit_in(title) or evident_unit(values)  # t:connect gives none
    sensor = table.matches("description", "egv") | table.name.lower().endswith("-cgm.csv")
    if table.find(_READINGS) is not None and not sensor.any():
        table.require("description", "the kind of each reading")
        if len(table) > _FEW_READINGS and not is_sparse(t_min):  # EGV in other words
            kinds = table.texts("description")
            sensor = kinds == Counter(kinds).most_common(1)[0][0]
    log.add_glucose(t_min[sensor], values[sensor], unit)
    log.add_glucose(t_min[~sensor], values[~sensor], unit, meter=True)


def _read_boluses(table: TextTable, log: SourceLog) -> None:
    requested = table.find("requestdatetime") is not None
    table = table[table.filled(*_BOLUS_CELLS)]
    table, t_min = log.dated(table, "requestdatetime" if requested else "completiondatetime")
    start_min, end_min = (log.times(table, f"bolex{x}datetime") for x in ("start", "completion"))
    t_min, start_min = np.where(np.isnan(t_min), start_min, t_min), np.fmax(start_min, t_min)
    delivered_u = np.nan_to_num(table.numbers("insulindelivered"))
    extended_u = np.nan_to_num(table.numbers("bolexinsulindelivered"))
    if not requested:  # t:connect never includes the extended part
        delivered_u = _immediate_u(table, delivered_u, extended_u)
    duration_min = end_min - start_min
    duration_min = np.where(duration_min > 0, duration_min, table.numbers("duration(mins)?"))
    # An empty cell is no zero, unless the bolus had no such part.
    extends = table.filled("bolexstartdatetime", "bolexinsulindelivered")
    all_extended = extends & ~(table.numbers("standardpercent", unit=_PERCENT) > 0)
    delivered_u[~table.filled("insulindelivered") & ~all_extended & ~np.isnan(t_min)] = UNKNOWN
    extended_u[extends & ~table.filled("bolexinsulindelivered")] = UNKNOWN
    log.add_boluses(t_min, delivered_u, table)
    log.add_boluses(start_min, extended_u, table, duration_min)
    log.expect(table, "carbsize", "carbs")
    log.add_carbs(t_min, table.numbers("carbsize"), table)
    log.add_automatic_doses(t_min[table.matches("bolusdeliverymethod|description", "auto.*")])
    unit = unit_in(table.title("(target)?bgm.*").replace("mg", " mg"))
    ratios, factors = (table.numbers(c, {ANY_TEXT: np.nan}) for c in ("carbratio", _FACTOR))
    if requested:  # t:connect, which names no unit, has the ratio in a sentence
        unit = log.unit
        ratios = np.array([_ratio(" ".join(table.row(row))) for row in range(len(table))])
    log.add_calculator_settings(t_min, ratios, factors, unit)


def _ratio(details: str) -> float:
    found = re.search(r"carb ratio 1:(\d+(\.\d+)?)", details, re.IGNORECASE)
    return float(found[1]) if found else np.nan


def _immediate_u(table: TextTable, delivered_u: Floats, extended_u: Floats) -> Floats:
    """The part given at once: the reading of `delivered_u` that fits the standard percentage."""
    share = table.numbers("standardpercent", unit=_PERCENT) / 100
    asked_u = np.nansum([table.numbers(f"{x}delivered") for x in ("food", "correction")], axis=0)
    rest_u = delivered_u - extended_u

    def fit(total_u: Floats, other_total_u: Floats) -> tuple[Bools, Bools]:
        apart = np.abs(delivered_u - share * total_u) <= _ROUNDING_U
        return apart, np.abs(rest_u - share * other_total_u) <= _ROUNDING_U

    apart, included = fit(delivered_u + extended_u, delivered_u)
    cancelled = ~apart & ~included  # then only the total that was asked for still fits
    apart, included = np.where(cancelled, fit(asked_u, asked_u), (apart, included))
    apart, included = apart | (rest_u < -_ROUNDING_U), included & (rest_u >= -_ROUNDING_U)
    if (unclear := (apart == included) & (extended_u > 4 * _ROUNDING_U)).any():
        raise table.error(
            unclear,
            "ambiguous_dose",
            "Standard Percent does not show whether Insulin Delivered includes the extended part. "
            "Check this bolus on the pump, and correct the percentage.",
        )
    return np.where(included & ~apart, rest_u.clip(0).round(6), delivered_u)
