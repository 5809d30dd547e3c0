"""Dates and times as people and devices write them. One day-month order holds for a whole file.

For a year of sensor readings this takes 0.03 s. `pandas.to_datetime` takes 0.13 s for each format
that is tried, after 0.13 s for its import, and dateutil takes 2 s.
"""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from dosefit.core.arrays import Bools, Floats
from dosefit.readers.options import DATE_ORDERS
from dosefit.readers.tables.cells import words
from dosefit.record.units import MIN_PER_DAY

YEARS = range(1950, 2100)
UTC_STAMP = math.inf
"""The offset of a time in UTC that says nothing of where the person was, as with a final Z."""

_CLOCK = re.compile(
    r"(?<![\d:])(?P<hour>\d\d?)(?::|h|(?<=\s\d\d)\.|(?<=\s\d)\.)(?P<minute>\d\d)(?![./]\d{4})"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?(?!\d)"
    r"(?:\s*(?P<half>[ap])\.?\s?m\b\.?)?"
    r"(?:\s*(?:z|utc|gmt)?\s*(?P<sign>[-+\u2212])(?P<east_h>\d\d?)(?::?(?P<east_min>\d\d))?(?!\d)"
    r"|\s*(?P<utc>z|utc|gmt)\b)?",
    re.IGNORECASE,
)
_COMPACT_CLOCK = re.compile(
    r"(?:(?<=^\d{8})|(?<=^\d{8}[T ]))(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?"
    r"(?:(?P<utc>Z)|(?P<sign>[+-])(?P<east_h>\d\d)(?P<east_min>\d\d)?)?$"
)
_HALF_OF_DAY = re.compile(
    r"(?P<a>午前|上午|오전|π\.?μ\.?|\bص\b)|(?P<p>午後|下午|오후|μ\.?μ\.?|\bم\b)"
)
_LONGEST, _BLOCK_ROWS = 80, 32_768
_SCATTER = np.random.default_rng(0).integers(2**63, size=_LONGEST, dtype=np.uint64)
_MONTHS = (
    "jan|ene|gen|sty|янв", "feb|fev|lut|фев", "mar|mrt|mrz|мар", "apr|avr|abr|kwi|апр",
    "ma[iyjg]|mei|ма[ия]", "jun|juin|giu|cze|июн", "jul|juil|lug|lip|июл", "aug|aou|ago|sie|авг",
    "se[pt]|wrz|сен", "o[cktu]t|paz|окт", "nov|lis|ноя", "de[cz]|dic|gru|дек",
)  # fmt: skip
_FILLERS = re.compile(
    r"t|at|of|de|um|uhr|kl|st|nd|rd|th|(mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|di|mi|do|fr|sa|so"
    r"|[年月日火水木金土г]|" + words("년|월|일").replace(" ", "|")
)
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH_DAYS = 25569

Digits = NDArray[np.uint8]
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
    dates: dict[str, int] = {}
    blocks = [_split(texts[i : i + _BLOCK_ROWS], dates) for i in range(0, len(texts), _BLOCK_ROWS)]
    date_number, minutes, offset_min = np.hstack([np.empty((3, 0)), *blocks])
    fields = {text: _date_fields(text) for text in dates}
    guessed = False
    if order is None:
        order, guessed = _settle_order(fields, _date_fields(_CLOCK.sub("", written_on)))
    days = np.array([*(_days(found, order) for found in fields.values()), 0.0])
    wall_min = days[date_number.astype(int)] * MIN_PER_DAY + minutes
    return Stamps(np.where(in_range(wall_min), wall_min, np.nan), offset_min, order, guessed)


def in_range(t_min: Floats) -> Bools:
    first, last = ((date(y, 1, 1).toordinal() - _EPOCH_DAY) for y in (YEARS.start, YEARS.stop))
    return (t_min >= first * MIN_PER_DAY) & (t_min < last * MIN_PER_DAY)


def _split(texts: Sequence[str], dates: dict[str, int]) -> Floats:
    """Rows of each text's place in `dates` (-1 for none), its minutes from that day, its offset.

    Where the fields stand depends only on a text's shape, with every digit as 0, and a file has
    few shapes.
    """
    width = min(max(map(len, texts)), _LONGEST) or 1
    letters = np.array(texts, f"U{width}").view(np.uint32).reshape(-1, width)
    shapes = np.where(letters - ord("0") < 10, np.uint32(ord("0")), letters)
    keys = shapes @ _SCATTER[:width]
    order = keys.argsort(kind="stable")
    found = np.empty((3, len(texts)))
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        shape = "".join(map(chr, shapes[rows[0]])).rstrip("\0")
        digits = (letters[rows] - shapes[rows[0]]).astype(np.uint8)
        clock = _CLOCK.search(shape) or _COMPACT_CLOCK.search(shape)
        counted = re.fullmatch(r"\s*(0{5,7}|0{9,13})([.,]0+)?\s*", shape)
        if counted and not clock:
            found[:, rows] = _counted(_number(digits, shape, 0, len(shape)))
            continue
        start, end = clock.span() if clock else (0, 0)
        found[1:, rows] = _clock(clock, digits, shape) if clock else np.array([[0], [np.nan]])
        digits[:, start:end] = 0
        date_keys = digits @ _SCATTER[:width]
        _, first, same = np.unique(date_keys, return_index=True, return_inverse=True)
        written = (f"{texts[row][:start]} {texts[row][end:_LONGEST]}" for row in rows[first])
        found[0, rows] = np.array([dates.setdefault(text, len(dates)) for text in written])[same]
    return found


def _number(digits: Digits, shape: str, start: int, end: int) -> Floats:
    """The number that stands there in each text, with a decimal point or comma; 0 if none."""
    places = [index for index in range(start, end) if shape[index] == "0"]
    whole = re.split("[.,]", shape[start:end])[0].count("0")
    return digits[:, places] @ 10.0 ** (whole - 1 - np.arange(len(places)))


def _clock(match: re.Match[str], digits: Digits, shape: str) -> Floats:
    """Rows of the minute of the day and of the offset."""
    hour, minute, second, east_h, east_min = (
        _number(digits, shape, *match.span(name))
        for name in ("hour", "minute", "second", "east_h", "east_min")
    )
    elsewhere = _HALF_OF_DAY.search(shape)
    if half := match.groupdict().get("half") or (elsewhere and elsewhere.lastgroup):
        hour = np.where(hour <= 12, hour % 12 + 12 * (half.lower() == "p"), hour)
    minutes = hour * 60 + minute + second.round(3) / 60
    east = (east_h * 60 + east_min) * (1 if match["sign"] == "+" else -1)
    offset = east if match["sign"] else np.full(len(east), UTC_STAMP if match["utc"] else np.nan)
    possible = (minutes <= MIN_PER_DAY) & (minute <= 59) & (second <= 60) & (np.abs(east) <= 900)
    return np.where(possible, [minutes, offset], np.nan)


def _counted(values: Floats) -> Floats:
    """A time written as one number: a spreadsheet's days, or Unix time in seconds or ms."""
    seconds = np.where(values > 5e9, values / 1000, values)
    is_days, is_unix = (values > 30_000) & (values < 80_000), (seconds > 5e8) & (seconds < 5e9)
    days_min = np.round((values - _EXCEL_EPOCH_DAYS) * 86_400) / 60
    minutes = np.select([is_days, is_unix], [days_min, seconds / 60], np.nan)
    return np.array([np.full(len(values), -1), minutes, np.where(is_unix, UTC_STAMP, np.nan)])


@functools.lru_cache(maxsize=4096)  # the people of a study share their dates
def _date_fields(text: str) -> Fields:
    """A date's three numbers, and their order if its spelling shows it."""
    if serial := re.fullmatch(r"\s*([3-7]\d{4})([.,]\d+)?\s*", text):  # beside a time of day
        day = date.fromordinal(_EPOCH_DAY + int(serial[1]) - _EXCEL_EPOCH_DAYS)
        return (day.year, day.month, day.day), "ymd"
    text = re.sub(r"^\s*(\d{4})(\d\d)(\d\d)T?\s*$", r"\1-\2-\3", text)
    parts = re.findall(r"[0-9]{1,5}|[^\W0-9]+", words(_HALF_OF_DAY.sub(" ", text)))
    parts = [part for part in parts if not _FILLERS.fullmatch(part)]
    numbers = [part for part in parts if part.isdigit() and part.isascii()]
    names = [part for part in parts if not part.isdigit()]
    months = [i for name in names for i, month in enumerate(_MONTHS, 1) if re.match(month, name)]
    if len(parts) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return (), None
    if months:
        order = "ymd" if len(numbers[0]) == 4 else "dmy"
        return (int(numbers[0]), months[0], int(numbers[1])), order
    return tuple(map(int, numbers)), "ymd" if len(numbers[0]) == 4 else None


@functools.lru_cache(maxsize=4096)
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
