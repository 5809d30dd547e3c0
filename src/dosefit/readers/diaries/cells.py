"""A typed cell, taken apart: its readings or doses, its own time, and the words left over.

A cell that cannot be taken apart safely comes back whole, and is then refused as no number.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.physiology.insulin_names import amounts_in
from dosefit.physiology.insulins import insulin_in
from dosefit.readers.diaries.columns import UNITS, names_other_medicine
from dosefit.readers.diaries.moments import CLOCK, clock_min
from dosefit.readers.logs.insulin_kinds import only_names_a_dose
from dosefit.readers.logs.log import LOW_AND_HIGH, UNKNOWN
from dosefit.readers.logs.remarks import NOT_TAKEN, marks_in
from dosefit.readers.tables.cells import BLANKS, Texts, each_distinct, number
from dosefit.readers.tables.table import ABSENT, TextTable
from dosefit.record import GlucoseUnit
from dosefit.record.remarks import low_in

_MOST_IN_A_CELL = 4
DITTO = -1e-9
DOSE_WORDS = {
    r"unknown|\?+|y|yes|x|taken|done|[✓✔]": UNKNOWN,
    rf"no|nil|{NOT_TAKEN}": 0.0,
    r"same|ditto|as above|[\"”〃]|''": DITTO,
}
_NOT_MEASURED = (
    r"x+|\?+|/|missed|forgot(ten)?|skipped|n/?[dt]|no (test|strips?|reading)s?|err(or)?|e-?\d+"
    r"|not (done|taken|tested|measured|checked|recorded)"
)
_TIME = rf"\s*[(,]?\s*(?:@|at\b)?\s*(?:{CLOCK.pattern})\.?\)?"
_NUMBER = r"'?\d*[.,]?\d+(?![.,]?\d)"
_BREAK = r"(?=\s*(?:$|[(,;/|&@*!?]|->|→|at\b|then\b|\d\d?(?::|\s?[ap]m)))"
_READING = rf"(?:[<>]\s*)?{_NUMBER}(?:\s*(?:mmol|mg)(?: ?/? ?d?l)?\b)?"
_READING = rf"(?:{_READING}|(?:{'|'.join(LOW_AND_HIGH)}){_BREAK})"
_FIRST_READING = re.compile(rf"\s*({_READING})", re.I)
_THEN = r"[/\\;&|\n]|->|→|then\b|and\b"
_NEXT_READING = re.compile(rf"\s*(?:{_THEN}|, )\s*({_READING})(?=\s*($|[(,*!]|{_THEN}))", re.I)
_AMOUNT = re.compile(rf"\s*({_NUMBER})(?:\s*{UNITS}\b\.?|\s*单位)?", re.I)
_TERM = rf"({_NUMBER})(?: ?{UNITS}\b)?"
_SUM = re.compile(rf"\s*(?:{_TERM})? ?(?<!\de)\+ ?{_TERM}{_BREAK}", re.I)  # but not 9.0E+01
_DOSE_WORD = re.compile(rf"\s*({'|'.join(DOSE_WORDS)}){_BREAK}", re.I)
_NEXT_DOSE = r"([;+&\n]|\band\b|(?<=\D),(?! ?\d+ ?\w{0,5}$)|, (?=\D))"
_GOES_ON = re.compile(
    r"[a-z]|[^\w\s(]\d|[\s.,/:+x\u00d7*&;=>→\u2013-]*\d[\d.,\s]*+(?:$|[^\w\s(]|i?u\b)", re.I
)
"""What follows a number and may be part of it, as in "1O.2", "20-4" and "2 x 15"."""
_OTHER_UNIT = re.compile(r"\s*(%|/|(m[lg]|mcg|g|cc|clicks?|mmol|pens?|x|times)\b)", re.I)
_LONGEST = 2000


class Cell(NamedTuple):
    values: tuple[str, ...] = ()
    rest: str = ""
    """The words that are neither a value nor its time."""
    minute_of_day: float | None = None
    labels: tuple[str, ...] = ()
    """For each dose, the words that name its insulin."""


class Cells(NamedTuple):
    """A column's cells. Each of `parts` is the table with one value of each cell."""

    parts: list[TextTable]
    labels: list[Texts]
    rest: Texts
    marks: Ints
    """The `Mark` values of the `rest`."""
    minute_of_day: Floats

    @classmethod
    def of(cls, table: TextTable, index: int, split: Callable[[str], Cell]) -> "Cells":
        if not re.search(r"[^\d.,\0]", "\0".join(table.distinct(index))):
            blank = table.texts(ABSENT)
            return cls(
                [table], [blank], blank, np.zeros(len(table), int), np.full(len(table), np.nan)
            )
        values, rest, minutes, labels = zip(*table.each(index, split, object), strict=True)
        places = range(max(1, *map(len, values)))
        parts = [table.with_column(index, _nth(values, n)) for n in places]
        named = [_nth(labels, n) for n in places]
        marks = each_distinct(rest, lambda text: marks_in(text).value, int)
        return cls(parts, named, np.array(rest, object), marks, np.array(minutes, float))


def _nth(cells: Sequence[tuple[str, ...]], n: int) -> Texts:
    return np.array([texts[n] if n < len(texts) else "" for texts in cells], object)


@functools.lru_cache(maxsize=4096)
def reading_cell(text: str) -> Cell:
    """Such as "3.1 / 5.6 (after juice)" and "8.1 at 6:15"."""
    if text.strip().lower() in BLANKS or re.fullmatch(_NOT_MEASURED, text.strip().lower()):
        return Cell()
    minute, rest = _leading_time(text)
    values: list[str] = []
    while found := (_NEXT_READING if values else _FIRST_READING).match(rest):
        values.append(found[1])
        rest = rest[found.end() :]
    low = None if values else low_in(text, GlucoseUnit.MMOL_L)
    if not values and (_is_words(text) or (low and low[0] > 0)):  # "hypo 2.9" is a remark
        return Cell(rest=text)
    if minute is None:
        minute, rest = _leading_time(rest)
    if not 0 < len(values) <= _MOST_IN_A_CELL or _GOES_ON.match(rest) or _OTHER_UNIT.match(rest):
        return Cell((text,))
    return Cell(tuple(values), _bare(rest), minute)


@functools.lru_cache(maxsize=4096)
def dose_cell(text: str) -> Cell:
    """Such as "Lantus 20 U, Humalog 6", "20 @ 9pm" and "30 left thigh"."""
    whole = Cell((text,), labels=("",))
    if len(text) > _LONGEST or text.strip().lower() in BLANKS:
        return whole
    if terms := terms_of(text):
        return dose_cell(_SUM.sub(f"{sum(terms):g}", text, count=1))
    minute, rest = _leading_time(text)
    doses: list[tuple[str, str]] = []
    others = []
    for piece in re.split(_NEXT_DOSE, rest)[::2]:
        label, after = _named_dose(piece)
        own_minute, after = _leading_time(after)
        if label and not (doses and _bare(after)):
            doses.append((amounts_in(label)[0], label))
            minute = own_minute if minute is None else minute
            others.append(after)
        else:
            others.append(piece)
    found = _AMOUNT.match(rest) or _DOSE_WORD.match(rest)
    if found and not _named_dose(rest)[0]:
        doses, rest = [(found[1], "")], rest[found.end() :]
        minute, rest = _leading_time(rest) if minute is None else (minute, rest)
    elif doses:
        rest = " ; ".join(filter(str.strip, others))
    elif names_other_medicine(text) or (_is_words(text) and " " in text.strip()):
        return Cell(rest=text)
    if not 0 < len(doses) <= _MOST_IN_A_CELL or _OTHER_UNIT.match(rest):
        return whole
    if _GOES_ON.match(f" {rest}" if doses[0][1] else rest):
        return whole
    amounts, labels = zip(*doses, strict=True)
    return Cell(amounts, _bare(rest), minute, labels)


def terms_of(text: str) -> list[float]:
    """The two amounts of a dose that is written as a sum, such as "20+2"; else none."""
    found = _SUM.match(text[:200])
    return [number(term or "0") for term in found.groups()] if found else []


def _is_words(text: str) -> bool:
    """Not a number, nor a spreadsheet's error such as #REF!."""
    return not re.search(r"\d|^#", CLOCK.sub("", text))


def _named_dose(piece: str) -> tuple[str, str]:
    """The first words, if they give one amount of one insulin, and the other words."""
    label = ""
    for word in re.finditer(r"\S+", piece[:200]):
        start = piece[: word.end()]
        if CLOCK.search(piece, word.start(), word.end() + 3) and amounts_in(label):
            break
        if not only_names_a_dose(word[0], by_kind=False):
            break
        if len(amounts_in(start)) == 1 and insulin_in(start):
            label = start
    if _bare(piece[len(label) :]) and re.search(r"(?i)\d\W*(regular|human|rapid)$", label):
        label = ""  # these are ordinary words too
    return label, piece[len(label) :]


def _leading_time(text: str) -> tuple[float | None, str]:
    found = re.match(_TIME, text, re.I)
    minute = clock_min(found[0]) if found else None
    return (minute, text[found.end() :] and f" {text[found.end() :]}") if found else (None, text)


def _bare(rest: str) -> str:
    return rest.strip(" \t\n()[],.;:-")
