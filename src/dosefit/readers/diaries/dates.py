"""A sheet's date and time columns, joined into one text a row."""

import re

import numpy as np

from dosefit.core.arrays import Bools
from dosefit.readers.diaries.columns import ColumnRoles
from dosefit.readers.diaries.moments import moment_in
from dosefit.readers.tables.cells import Texts, each_distinct, words
from dosefit.readers.tables.table import TextTable

_HAS_DATE = (
    r"\d[-/]\d+[-/]\d|\d\.\d+\.\d{2}|\d{4}\b.*:|\d.*[a-zA-Z]{3}.*\d{4}|[a-zA-Z]{3}.*\d.*\d{4}"
)
_TIME_IN_DATE = r"(?i)[ T]\d\d?:\d\d[\d:.+ -]*([ap]\.?m\.?|z|utc)?$"


def has_dates(texts: Texts) -> bool:
    return (
        re.search(_HAS_DATE, max(texts[texts != ""][:1000], key=len, default="")[:80]) is not None
    )


def moment_word(text: str) -> str:
    return text if not re.search(r"\d", text) and moment_in(text)[0] else ""


def _clock_text(text: str) -> str:
    """7am and 0730 as clocks are written elsewhere; nothing for a word such as Fasting."""
    text = re.sub(r"(?i)^(\d\d?) ?([ap]\.?m\.?|h|uhr)$", r"\1:00 \2", text.strip()).removesuffix(
        " h"
    )
    return "" if moment_word(text) else re.sub(r"^(\d\d?)(\d\d)(\.0)?$", r"\1:\2", text)


def full_times(table: TextTable, columns: ColumnRoles, time: int) -> tuple[Texts, Bools]:
    """Each row's date and time as one text, and whether it has the time."""
    dates = (
        columns.get("date")
        or [t for t in columns.get("time", ()) if t != time and has_dates(table.texts(t))][:1]
    )
    date = max(dates, key=lambda index: has_dates(table.texts(index)), default=-1)
    texts, timed = table.texts(time if time >= 0 else date), np.ones(len(table), bool)
    if date >= 0 and (time < 0 or not has_dates(texts)):
        # A date that is written only on a day's first row holds for the rows below.
        written = np.maximum.accumulate(np.where(table.filled(date), np.arange(len(table)), 0))
        days = table.texts(date)[written]
        placed = table.filled(date) | table.filled(time)
        placed |= table.filled([*columns.get("moment", ()), *columns.get("meal", ()), -1][0])
        if time >= 0:
            days = each_distinct(days, lambda day: re.sub(_TIME_IN_DATE, "", day), object)
            clocks = np.where(table.filled(time), each_distinct(texts, _clock_text, object), "")
            days, timed = np.where(clocks != "", days + " " + clocks, days), clocks != ""
        texts = np.where(placed, days, "")
    if "utc" in words(table.title(time)).split():
        texts = np.array(
            [re.sub(r"(?<=[ T]\d\d:\d\d)([:.\d]*)$", r"\1Z", t) for t in texts], object
        )
    return texts, timed
