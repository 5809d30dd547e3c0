"""Columns of one sheet that hold the same injections twice, as a daily total does."""

import re
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.readers.diaries.remarks import add_cells
from dosefit.readers.diaries.times import SheetTimes
from dosefit.readers.logs.insulin_kinds import kind_of
from dosefit.readers.tables.cells import Texts, words

_TOTAL = r"\b(total|sum|summe|gesamt|daily|day|tdd|tagesdosis)\b"


class Doses(NamedTuple):
    """A column's doses, one a row."""

    column: int
    t_min: Floats
    assumed: Bools
    dose_u: Floats
    labels: Texts


def without_totals(times: SheetTimes, parts: list[Doses]) -> list[Doses]:
    """Leave out a column that adds up the others. Refuse basal ones that may repeat each other."""
    if len({part.column for part in parts}) < 2 or not times.is_diary:
        return parts
    options = times.log.options
    named = set(map(words, options.columns.get("long_acting_u", "").split(",")))
    day = np.unique(times.days, return_inverse=True)[1]
    for part in sorted(parts, key=lambda part: -np.nansum(part.dose_u)):
        title = times.table.title(part.column)
        others = [p for p in parts if p.column != part.column and _may_repeat(times, part, p)]
        if not others or times.moment(part.column):
            continue
        own_u, *others_u = (
            np.bincount(day, np.nan_to_num(p.dose_u, posinf=0)) for p in (part, *others)
        )
        sum_u = np.sum(others_u, axis=0)
        both = (own_u > 0) & (sum_u > 0)
        if both.sum() < max(min((own_u > 0).sum(), (sum_u > 0).sum()) / 2, 1):
            continue  # one follows the other
        equal = np.isclose(own_u, sum_u)
        adds_up = (np.count_nonzero(others_u, axis=0) > 1) | bool(re.search(_TOTAL, words(title)))
        if (equal & adds_up)[both].mean() > 0.5:
            times.log.note(f"The column {title[:40]!r} adds up the others, and is left out.")
            add_cells(times, part.column, ~equal[day] & times.table.filled(part.column))
            return without_totals(times, [p for p in parts if p.column != part.column])
        apart = all(_at_own_times(part, other) for other in others)
        if _kind(times, part)[0] == "long_acting_u" and not apart and words(title) not in named:
            other = times.table.title(others[0].column)
            raise InputError(
                "unknown_unit",
                f"{times.table.name}: the columns {title!r} and {other!r} may hold the same "
                "injections. If they do, leave one out with `columns` ignore=NAME. If they do not, "
                "write each one's time of day in its header.",
            )
    return parts


def _kind(times: SheetTimes, part: Doses) -> tuple[str, str | None]:
    labels = part.labels[part.dose_u > 0]
    kind = kind_of(labels[-1], times.log.options) if len(labels) else None
    return kind or ("", None)


def _may_repeat(times: SheetTimes, part: Doses, other: Doses) -> bool:
    (stream, name), (other_stream, other_name) = _kind(times, part), _kind(times, other)
    if stream != other_stream or stream != "long_acting_u" or not (name and other_name):
        return stream == other_stream
    one, two = long_acting_insulin(name), long_acting_insulin(other_name)
    return one == two or one.variant_of == two.name or two.variant_of == one.name


def _at_own_times(part: Doses, other: Doses) -> bool:
    """Whether both have written times, which differ."""
    rows = part.dose_u > 0
    together = rows & (other.dose_u > 0) & (np.abs(part.t_min - other.t_min) < 60)
    return part.assumed[rows].mean() < 0.5 and together.sum() < rows.sum() / 2
