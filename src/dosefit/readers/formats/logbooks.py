"""The logbook apps mySugr, Diabetes:M and xDrip+.

mySugr's readings are finger-sticks. Its bolus is the larger of the pen's and pump's columns and the
sum of its parts. A temp basal shows a pump, whose rates are unknown.

In Diabetes:M, 0 means that nothing was entered, and the glucose unit is told from the values.
`basal` is an injection unless `basal_is_rate` is true, and a rate holds for a day at most. In both
apps, changes of medication are remarks, and marks for meals are kept.

xDrip+'s calibrations are finger-sticks. Its `BOLUS` includes long-acting doses, which only `REMARK`
tells apart: a dose without one is a bolus, with a note.
"""

import functools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.readers.formats.declared import ExportTable, Heading, TableFormat, read_entries
from dosefit.readers.logs import basal
from dosefit.readers.logs.insulin_kinds import add_noted_doses
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN, SourceLog
from dosefit.readers.logs.remarks import NOTES, add_notes
from dosefit.readers.nightscout.json_export import add_sensor
from dosefit.readers.sources import Document, TextRow
from dosefit.readers.tables.cells import evident_unit, json_number, unit_in, words
from dosefit.readers.tables.search import TextRows, rows_below, table_of, table_under
from dosefit.readers.tables.table import TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_DAY

_MYSUGR = {
    "date": Heading("date|datum|dato|fecha|data", 0, "the date"),
    "time": Heading("time|(uhr)?zeit|tid|hora|heure|ora|tijd", 1, "the time"),
    "tags": Heading("tags", 2),
    "meter": Heading("blood (sugar|glucose) measurement.*", 3),
    "pen": Heading("insulin injection units pen", 4, "the pen doses"),
    "long_acting_u": Heading("basal injection units", 5, "the basal doses"),
    "pump": Heading("insulin injection units pump", 6, "the pump doses"),
    "meal": Heading("insulin meal", 7, "the meal doses"),
    "correction": Heading("insulin correction", 8, "the correction doses"),
    "temp": Heading("temporary basal percentage", 9),
    "food": Heading("meal carbohydrates.*", 11, expected="carbs"),
    "notes": Heading(NOTES, 17),
    "ketones": Heading("ketones.*", 22),
    "medication": Heading("medication", 24),
}
_ZONE = "time ?zone|zeitzone|tidszone|zona horaria|fuseau horaire"
_DIABETES_M = {
    "time": Heading("date ?time ?formatted"),
    "glucose": Heading("glucose"),
    "meal": Heading("carb bolus", needed="the carb bolus doses"),
    "correction": Heading("correction bolus", needed="the correction bolus doses"),
    "basal": Heading("basal", needed="the basal doses"),
    "is_rate": Heading("basal is rate"),
    "is_sensor": Heading("is sensor"),
    "carbs_g": Heading("carbs", expected="carbs"),
    "extended": Heading("extended bolus", expected="extended boluses"),
    "minutes": Heading("extended bolus duration"),
    "notes": Heading(NOTES),
    "tags": Heading("category name"),
    "ketones": Heading("ketones"),
    "medication": Heading("medications?"),
}
_TRUE = "true|1( 0)?|wahr|vrai|verdadero|waar"
_XDRIP = {
    "dose": Heading("bolus", needed="the doses"),
    "meter": Heading("bg level", expected="finger-sticks"),
    "carbs_g": Heading("ch gr", expected="carbs"),
    "remark": Heading("remark", expected="remarks"),
}
_DAY = re.compile(r"\s*(\d+[-./ ]\w+[-./ ]\d+|\d{5}(\.0)?)")


def _is_mysugr_header(row: TextRow) -> bool:
    return (
        len(row) >= 12
        and unit_in(row[3]) is not None
        and not any(map(unit_in, row[4:12]))
        and all("(" in row[column] for column in (4, 6, 7, 8, 11))
        and re.search(r"\d\W*$", row[11]) is not None
    )


def _read_mysugr(table: ExportTable, log: SourceLog) -> None:
    """A bolus stands in the pen's or the pump's column, or in its parts for meal and correction.

    The workbook has the whole stamp under both Date and Time. The header of the carbs gives the
    grams in each of its units.
    """
    times = ["date"] if (table.texts("date") == table.texts("time")).all() else ["date", "time"]
    if len(table) and table.matches(_ZONE, r"(gmt|utc)( \d\d? ?(\d\d)?)?").all():
        times.append(_ZONE)
    table, t_min = read_entries(table, log, *times)
    unit = table.glucose_unit("meter")
    log.add_glucose(t_min, table.numbers("meter", LOW_AND_HIGH), unit, True, table)
    pen_u, pump_u, meal_u, correction_u = (
        np.nan_to_num(log.checked("bolus_u", t_min, table.numbers(column), table))
        for column in ("pen", "pump", "meal", "correction")
    )
    total_u, parts_u = pen_u + pump_u, meal_u + correction_u
    differ = (total_u > 0) & (parts_u > 0) & ~np.isclose(total_u, parts_u)
    log.note("Boluses whose total and parts differ, read as the larger: {}.", differ.sum())
    log.add_boluses(t_min, np.maximum(total_u, parts_u), table)
    title, amounts = table.title("food"), table.numbers("food")
    factor = re.search(r"(\d+([.,]\d+)?)\W*$", title)
    grams = json_number(factor[1]) if factor else 1.0 if "gram" in words(title) else UNKNOWN
    log.add_carbs(t_min, amounts * np.where(amounts > 0, grams, 1), table)
    temp = table.each("temp", lambda text: "%" in text or json_number(text) > 0, bool)
    if (temp.any() or pump_u.any()) and not log.count("long_acting_u"):
        log.set_unknown_basal("mySugr has a pump's entries, but does not export its rates")


def _read_diabetes_m(table: ExportTable, log: SourceLog) -> None:
    """Zero means that nothing was entered. The header gives no glucose unit."""
    table, t_min = read_entries(table, log, "time")

    def entered(column: str) -> Floats:
        values = table.numbers(column, LOW_AND_HIGH if column == "glucose" else None)
        return np.where(values == 0, np.nan, values)

    glucose, sensor = entered("glucose"), table.matches("is_sensor", _TRUE)
    unit = evident_unit(glucose)
    log.add_glucose(t_min[sensor], glucose[sensor], unit)
    log.add_glucose(t_min[~sensor], glucose[~sensor], unit, True, table[~sensor])
    parts_u = entered("meal"), entered("correction")
    for part_u in parts_u:  # a correction is negative when it takes from the meal's bolus
        log.checked("bolus_u", t_min, np.abs(part_u), table)
    log.add_boluses(t_min, np.nansum(parts_u, axis=0).clip(0), table)
    log.add_boluses(t_min, entered("extended"), table, entered("minutes"))
    amounts, is_rate = entered("basal"), table.matches("is_rate", _TRUE)
    table[amounts > 0].require("is_rate", "whether basal is a rate or an injection")
    log.add_long_acting(t_min, np.where(is_rate, np.nan, amounts), table)
    rated = is_rate & ~np.isnan(amounts + t_min)
    log.set_basal(basal.segments(t_min[rated], MIN_PER_DAY, amounts[rated]))


def _xdrip_table(document: Document, header: int) -> TextTable:
    return table_of(document.name, document.head[header], _whole_rows(document, header), header + 1)


def _whole_rows(document: Document, header: int) -> Iterator[TextRows]:
    """xDrip's remarks are not quoted, so one may hold the separator or a line break."""
    titles = list(map(words, document.head[header]))
    day, width = titles.index("day"), len(titles)
    for rows in rows_below(document, header, unquoted=True):
        whole: list[Sequence[str]] = []
        last = -1
        for row in rows:
            if len(row) == width or titles[-1] != "remark":
                last = len(whole)
            elif len(row) > day and _DAY.match(row[day]):
                last, row = len(whole), [*row[: width - 1], " ".join(row[width - 1 :])]
            else:
                if last >= 0:
                    whole[last] = [*whole[last][:-1], " ".join([whole[last][-1], *row])]
                row = []
            whole.append(row)
        yield whole


def _read_xdrip(table: ExportTable, log: SourceLog) -> None:
    """The SiDiary format. BOLUS holds long-acting doses too, and only a remark tells them apart."""
    dotted = "." in "".join(table[:1].texts("day"))
    table, t_min = read_entries(table, log, "day", "time", order="dmy" if dotted else None)
    add_sensor(t_min, table.numbers("udt cgms", LOW_AND_HIGH), log)
    log.add_glucose(t_min, table.numbers("meter", LOW_AND_HIGH), GlucoseUnit.MG_DL, True, table)
    add_noted_doses(log, table, t_min, table.numbers("dose"), "remark")
    add_notes(log, table, t_min, "remark", dosed=table.filled("dose"))


MYSUGR = TableFormat(
    "mysugr",
    (_MYSUGR["meter"].title, "basal injection units|insulin (meal|inj.*)"),
    _MYSUGR,
    _read_mysugr,
    is_translated=_is_mysugr_header,
)
DIABETES_M = TableFormat(
    "diabetes-m",
    (_DIABETES_M["time"].title, "glucose"),
    _DIABETES_M,
    _read_diabetes_m,
    table_under=functools.partial(  # it has some 50 other columns
        table_under, wanted="|".join(column.title for column in _DIABETES_M.values())
    ),
)
XDRIP = TableFormat(
    "xdrip", ("day", "time", "udt cgms"), _XDRIP, _read_xdrip, table_under=_xdrip_table
)
