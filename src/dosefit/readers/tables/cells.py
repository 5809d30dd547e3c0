"""What one cell of text says: its words, its number, its glucose unit."""

import functools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dosefit.core.arrays import Floats
from dosefit.record import GlucoseUnit

Texts = NDArray[np.object_]
BLANKS = frozenset({"", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "#n/a", "nan", "nat"})
BLANKS |= {"null", "none", "<na>", "\\n"}
ANY_TEXT = "(?s).*"
_NUMBER = re.compile(r"'?([-+]?\d{0,15}[.,]?\d{1,20})\s*([^\d.,]*)")


@functools.lru_cache(maxsize=4096)
def words(text: str) -> str:
    """Text without case, accents or punctuation: 'Glycémie (mg/dL)' is 'glycemie mg dl'."""
    bare = unicodedata.normalize("NFKD", text.removeprefix("ï»¿"))
    return " ".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", bare).lower()))


def number(text: str, unit: str = "") -> float:
    """A number with a decimal point or comma, and perhaps the `unit` pattern; NaN for a blank.

    Nothing that is read reaches 1000, so a comma never separates thousands.
    """
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if abs(value) < 1e18 and "_" not in text:
        return value
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-")
    if text in BLANKS:
        return math.nan
    match = _NUMBER.fullmatch(text)
    if not match or (match[2] and not (unit and re.fullmatch(unit, words(match[2])))):
        raise ValueError(text)
    return float(match[1].replace(",", "."))


def plain_numbers(texts: list[str]) -> Floats:
    """A head start on `number`, which saves a third of the reading of some exports; else NaN."""
    with suppress(ValueError):
        values = np.array([text.replace(",", ".") or "nan" for text in texts], float)
        return np.where((np.abs(values) < 1e18) & ("_" not in "".join(texts)), values, np.nan)
    return np.full(len(texts), np.nan)


def json_number(value: object) -> float:
    """NaN for anything but a number, or a string that holds one."""
    try:
        return number(str(value))
    except ValueError:
        return math.nan


def each_distinct(texts: Iterable[str], convert: Callable[[str], Any], dtype: Any) -> Any:
    """Convert a column, paying only once for each of its distinct cells."""
    cells = texts.tolist() if isinstance(texts, np.ndarray) else list(texts)
    converted = {cell: convert(cell) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(converted.__getitem__, cells), dtype, len(cells))


def evident_unit(values: Floats) -> GlucoseUnit:
    """The unit of a device's readings: no meter shows over 35 mmol/L, or mostly under 35 mg/dL."""
    numbers = values[np.isfinite(values) & (values > 0)]
    return GlucoseUnit.MG_DL if len(numbers) and np.median(numbers) > 35 else GlucoseUnit.MMOL_L


@functools.lru_cache(maxsize=4096)
def unit_in(text: str) -> GlucoseUnit | None:
    if re.search("mmol|ммоль|ммол|毫摩|مليمول|مللي مول", words(text)):
        return GlucoseUnit.MMOL_L
    in_mg_dl = re.search(r"mg ?dl|\bmg\b|\bмг\b|毫克|ملغ|ملجم|مجم", words(text))
    return GlucoseUnit.MG_DL if in_mg_dl else None
