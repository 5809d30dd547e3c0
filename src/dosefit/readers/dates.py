"""Dates and times as people and devices write them. One day-month order holds for a whole file."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from dosefit.arrays import Bools, Floats
from dosefit.readers.options import DATE_ORDERS
from dosefit.readers.table import each_distinct, words
from dosefit.record.units import MIN_PER_DAY

YEARS = range(1950, 2100)
UTC_STAMP = math.inf
"""The offset of a time in UTC that says nothing of where the person was, as with a final Z."""

_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?)(?::|h|(?<=\s\d\d)\.|(?<=\s\d)\.)(\d\d)(?![./]\d{4})"
    r"(?:[:.](\d\d(?:[.,]\d+)?))?(?!\d)"
    r"(?:\s*([ap])\.?\s?m\b\.?)?"
    r"(?:\s*(z|utc|gmt)?\s*([+-]\d\d?)(?::?(\d\d))?(?!\d)|\s*(z|utc|gmt)\b)?",
    re.IGNORECASE,
)
_DIGITS_AS_ZEROS, _LONGEST = str.maketrans("123456789", "0" * 9), 80
_MONTHS = (
    "jan|ene", "feb|fev", "mar|mrt|mrz", "apr|avr|abr", "ma[iy]|mei", "jun|juin",
    "jul|juil", "aug|aou|ago", "sep", "o[ck]t", "nov", "de[cz]|dic",
)  # fmt: skip
_FILLERS = re.compile(r"t|at|of|de|um|uhr|st|nd|rd|th|(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH_DAYS = 25569

Fields = tuple[tuple[int, ...], str | None]


class AmbiguousOrderError(Exception):
    """Carries a date that the file's other dates do not settle."""


@dataclass(frozen=True)
class Stamps:
    wall_min: Floats
    """Minutes since 1970 as written; NaN where unreadable."""
    offset_min: Floats
    """NaN where none is written."""
    order: str | None
    """The order of day and month, if it mattered."""
    guessed: bool
    """Whether only the run of consecutive days showed the order."""


def parse(texts: Sequence[str], order: str | None, written_on: str = "") -> Stamps:
    # Where the clock stands depends only on a text's shape, and a file has few shapes.
    shapes = [text.translate(_DIGITS_AS_ZEROS) for text in texts]
    found = {shape: _CLOCK.search(shape[:_LONGEST]) for shape in set(shapes)}
    span_of = {shape: clock.span() if clock else (0, 0) for shape, clock in found.items()}
    spans = list(map(span_of.__getitem__, shapes))
    dates = [f"{text[:a]} {text[b:_LONGEST]}" for text, (a, b) in zip(texts, spans, strict=True)]
    clocks = [text[a:b] for text, (a, b) in zip(texts, spans, strict=True)]
    fields = {text: _date_fields(text) for text in set(dates)}
    guessed = False
    if order is None:
        order, guessed = _settle_order(fields, _date_fields(_CLOCK.sub("", written_on)))
    days = each_distinct(dates, lambda text: _days(fields[text], order), np.float64)
    minutes, offset_min = each_distinct(clocks, _clock, (np.float64, 2)).T
    wall_min = days * MIN_PER_DAY + minutes
    for row in np.flatnonzero(np.isnan(wall_min)).tolist():
        wall_min[row], offset_min[row] = _count(texts[row][:_LONGEST])
    return Stamps(np.where(in_range(wall_min), wall_min, np.nan), offset_min, order, guessed)


def in_range(t_min: Floats) -> Bools:
    first, last = ((date(y, 1, 1).toordinal() - _EPOCH_DAY) for y in (YEARS.start, YEARS.stop))
    return (t_min >= first * MIN_PER_DAY) & (t_min < last * MIN_PER_DAY)


def _clock(text: str) -> tuple[float, float]:
    """The minute of the day, and the offset."""
    match = _CLOCK.match(f" {text}", 1)
    if not match:
        return 0.0, math.nan
    hours, minutes, seconds, half, _, offset_h, offset_m, utc = match.groups()
    hour, second = int(hours), float((seconds or "0").replace(",", "."))
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "p")
    minute = hour * 60 + int(minutes) + round(second, 3) / 60
    offset = UTC_STAMP if utc else math.nan
    if offset_h:
        offset = math.copysign(abs(int(offset_h)) * 60 + int(offset_m or 0), float(offset_h))
    if minute > MIN_PER_DAY or int(minutes) > 59 or second > 60 or 900 < abs(offset) < math.inf:
        return math.nan, math.nan
    return minute, offset


def _count(text: str) -> tuple[float, float]:
    """A time written as one number: a spreadsheet's days, compact ISO 8601, or Unix time."""
    if compact := re.fullmatch(r"\s*((?:19|20)\d{6})[T ]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d+)?\s*", text):
        day, hour, minute, second, zone = compact.groups("")
        minutes, offset = _clock(f"{hour}:{minute}:{second or '00'}{zone}")
        return _days(_date_fields(day), None) * MIN_PER_DAY + minutes, offset
    value = float(text.replace(",", ".")) if re.fullmatch(r"\s*\d+([.,]\d+)?\s*", text) else 0
    if 30_000 < value < 80_000:
        return round((value - _EXCEL_EPOCH_DAYS) * 86_400) / 60, math.nan
    for per_second in (1, 1000):
        if 5e8 < value / per_second < 5e9:
            return value / per_second / 60, UTC_STAMP
    return math.nan, math.nan


def _date_fields(text: str) -> Fields:
    """A date's three numbers, and their order if its spelling shows it."""
    text = re.sub(r"^\s*(\d{4})(\d\d)(\d\d)\s*$", r"\1-\2-\3", text)
    parts = re.findall(r"[0-9]{1,5}|[a-z]+", words(text))
    parts = [part for part in parts if not _FILLERS.fullmatch(part)]
    numbers = [part for part in parts if part.isdigit()]
    months = [i for i, name in enumerate(_MONTHS, 1) for part in parts if re.match(name, part)]
    if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return (), None
    if months:
        order = "ymd" if len(numbers[0]) == 4 else "dmy"
        return (int(numbers[0]), months[0], int(numbers[1])), order
    return tuple(map(int, numbers)), "ymd" if len(numbers[0]) == 4 else None


def _days(fields: Fields, order: str | None) -> float:
    numbers, own_order = fields
    try:
        part = dict(zip(own_order or order or "", numbers, strict=True))
        year = part["y"] + (0 if part["y"] >= 100 else 2000 if part["y"] < 70 else 1900)
        return date(year, part["m"], part["d"]).toordinal() - _EPOCH_DAY
    except (ValueError, KeyError):
        return math.nan


def _settle_order(fields: dict[str, Fields], written_on: Fields) -> tuple[str | None, bool]:
    """The order under which most dates exist; failing that, under which days follow each other."""
    open_dates = sorted(text for text, (numbers, order) in fields.items() if numbers and not order)
    if not open_dates:
        return None, False
    days = {o: np.array([_days(fields[text], o) for text in open_dates]) for o in DATE_ORDERS}
    valid = {order: in_range(days[order] * MIN_PER_DAY).sum() for order in days}
    orders = [order for order in days if valid[order] == max(valid.values())]
    if len(orders) == 1 or not max(valid.values()):
        return orders[0], False
    if written_on[0]:
        orders = [o for o in orders if np.nanmax(days[o]) <= _days(written_on, o) + 1] or orders
        if len(orders) == 1:
            return orders[0], False
    running = [order for order in orders if (np.diff(np.unique(days[order])) == 1).any()]
    if len(running) == 1:
        return running[0], True
    if "-" not in open_dates[0]:  # nobody writes 24/05/14 for May 2024
        orders = [order for order in orders if order != "ymd"]
    if all(np.array_equal(days[order], days[orders[0]], equal_nan=True) for order in orders):
        return orders[0], False
    raise AmbiguousOrderError(open_dates[0].strip())
