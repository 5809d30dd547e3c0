"""A titration table in words, for clinician and patient alike.

They say what `trial.strategies.tables.Follower` does, and a test holds them to it.
"""

import math
from itertools import groupby
from typing import NamedTuple

from dosefit.dosing.regimen import rounded_down
from dosefit.dosing.titration.table import TitrationTable
from dosefit.record import GlucoseUnit
from dosefit.report.section import counted

READINGS = {"fasting": "before breakfast", "before_dinner": "before dinner"}


class Cut(NamedTuple):
    """After a low, any dose from `least_u` to `most_u` falls by `by_u`."""

    least_u: float
    most_u: float
    by_u: float


def in_units(dose_u: float) -> str:
    """Spelt out, since a U is easily read as a 0."""
    return f"{dose_u:g} unit{'s' * (dose_u != 1)}"


def over(mmol_l: float, unit: GlucoseUnit) -> float:
    """The readings over this number are those over the threshold. In mg/dL they are whole."""
    shown = round(mmol_l * unit.per_mmol_l, 2)
    return math.floor(shown) if unit is GlucoseUnit.MG_DL else shown


def under(mmol_l: float, unit: GlucoseUnit) -> float:
    """Likewise, for the readings under a threshold."""
    shown = round(mmol_l * unit.per_mmol_l, 2)
    return math.ceil(shown) if unit is GlucoseUnit.MG_DL else shown


def number(shown: float, unit: GlucoseUnit) -> str:
    """With the digits that a meter has."""
    return f"{shown:g}" if unit is GlucoseUnit.MG_DL or shown % 1 else f"{shown:.1f}"


def hold(table: TitrationTable, unit: GlucoseUnit) -> str:
    return f"under {number(under(table.hold_below_mmol_l, unit), unit)} {unit}"


def can_rise(table: TitrationTable) -> bool:
    has_room = table.most_u is None or table.most_u > (table.start_u or 0)
    return has_room and any(row.change_u > 0 for row in table.rows)


def heading(table: TitrationTable, unit: GlucoseUnit) -> str:
    when = READINGS[table.reading]
    if table.readings == 1:
        return f"Reading {when} in the last 24 hours, {unit}"
    return f"Average {when} over the last {table.readings} days, {unit}"


def lines(table: TitrationTable, unit: GlucoseUnit) -> list[tuple[str, str]]:
    """Each range of the mean with its change, from the top. No two overlap, and none is missing."""
    ranked = sorted(table.rows, key=lambda row: row.precedence)
    rises = ranked if can_rise(table) else []
    above = {over(row.above_mmol_l, unit): row.change_u for row in rises if row.above_mmol_l}
    below = {under(row.below_mmol_l, unit): row.change_u for row in ranked if row.below_mmol_l}
    # A range begins at a number, or just over it. A row below outranks any rise.
    starts = [(-math.inf, False), *((edge, False) for edge in sorted(below))]
    middle = starts[-1][0]
    middle_u = next((above[edge] for edge in reversed(above) if edge < middle), 0.0)
    changes_u = [*(below[edge] for edge in sorted(below)), middle_u]
    starts += [(edge, True) for edge in above if edge >= middle]
    changes_u += [change_u for edge, change_u in above.items() if edge >= middle]
    ranges = [
        next(same) for _, same in groupby(zip(starts, changes_u, strict=True), lambda r: r[1])
    ]
    ends = [*(start for start, _ in ranges[1:]), (math.inf, False)]
    return [
        (_range(start, end, unit), _change(change_u))
        for (start, change_u), end in zip(ranges, ends, strict=True)
    ][::-1]


def _range(start: tuple[float, bool], end: tuple[float, bool], unit: GlucoseUnit) -> str:
    (least, is_over), (most, is_included) = start, end
    low, high = number(least, unit), number(most, unit)
    if least == -math.inf:
        return "any" if most == math.inf else f"{high} or less" if is_included else f"under {high}"
    if most == math.inf:
        return f"over {low}" if is_over else f"{low} or more"
    if unit is GlucoseUnit.MG_DL:
        return f"{least + is_over:g} to {most - (not is_included):g}"
    return (
        f"over {low}, up to {high}" if is_over else f"{low} to {'under ' * (not is_included)}{high}"
    )


def _change(change_u: float) -> str:
    if change_u > 0:
        return f"add {in_units(change_u)}"
    return f"take {in_units(-change_u)} less" if change_u else "keep the same dose"


def after_low_u(table: TitrationTable, dose_u: float) -> float:
    return rounded_down(dose_u * (1 - table.cut_share), table.pen_step_u or 1)


def cuts(table: TitrationTable, highest_u: float) -> list[Cut]:
    """The cut's share worked out, for every dose that the pen dials up to `highest_u`."""
    step_u = table.pen_step_u or 1
    doses_u = (round(steps * step_u, 6) for steps in range(1, round(highest_u / step_u) + 1))
    by_cut = groupby(doses_u, lambda dose_u: round(dose_u - after_low_u(table, dose_u), 6))
    return [Cut((alike := list(same))[0], alike[-1], by_u) for by_u, same in by_cut]


def rules(table: TitrationTable, valid_days: int, unit: GlucoseUnit, low: str) -> str:
    """For the clinician. The patient's page has the same with dates."""
    start_u, every = table.start_u or 0, counted(table.every_days, "day")
    text = f"Reviewed every {every}. "
    if can_rise(table):
        text += f"No rise if one of those readings is {hold(table, unit)}, "
        text += f"for {counted(table.pause_days, 'day')} after a cut, "
        text += f"or after {counted(valid_days, 'day')}. "
    text += f"A reading {low} cuts it by {100 * table.cut_share:g} %, rounded down "
    return text + f"({start_u:g} to {after_low_u(table, start_u):g} U), at most once in {every}."
