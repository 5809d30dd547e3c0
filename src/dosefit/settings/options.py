"""The settings that the user types: their checks, and their use where no basal is logged.

One that has an entry over six times the rest, or is as far from the doses as a wrong unit would put
it, is refused.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dosefit.core.errors import InputError
from dosefit.record import GlucoseUnit, Record, Series
from dosefit.record.clock import BEDTIME_MIN
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.settings.schedules import HOURS, STEPS_U_PER_H, Schedules, Setting, Typed, hourly


class Option(NamedTuple):
    name: str
    least: float
    most: float
    unit: str


OPTIONS = {
    Setting.BASAL: Option("`basal`", 0.0, 35.0, "U/h"),
    Setting.LONG_ACTING: Option("`long_acting_dose`", 0.5, 500.0, "U a day"),
    Setting.CARB_RATIO: Option("`carb_ratio`", 1.0, 200.0, "g per U"),
    Setting.CORRECTION: Option("`correction_factor`", 0.1, 30.0, "per U"),
}
# With no logged injection its time is unknown, so the dose is taken to act evenly.
_FLAT_INSULIN = "degludec"
# A typed setting this far from the record's doses is in another unit, or another person's.
_MOST_MISMATCH = 3.0
# One entry this far from the rest of its schedule has a slipped decimal point, or another unit.
_MOST_SPREAD = 6.0
_CORRECTION_TIMES_DAILY_U = (12.0, 700.0)


def parse_options(
    basal: Typed | None,
    carb_ratio: Typed | None,
    correction_factor: Typed | None,
    long_acting_dose: float | None,
    basal_step: float | None,
) -> Schedules:
    if basal_step is not None and basal_step not in STEPS_U_PER_H:
        steps = ", ".join(map(str, sorted(STEPS_U_PER_H)))
        raise InputError("bad_option", f"`basal_step` must be one of {steps} U/h.")
    if basal is not None and long_acting_dose is not None:
        raise InputError("bad_option", "Give `basal` for a pump or `long_acting_dose` for pens.")
    typed = {
        Setting.BASAL: basal,
        Setting.LONG_ACTING: long_acting_dose,
        Setting.CARB_RATIO: carb_ratio,
        Setting.CORRECTION: correction_factor,
    }
    return {s: hourly(text, s, OPTIONS[s].name) for s, text in typed.items() if text is not None}


def in_model_units(options: Schedules, unit: GlucoseUnit) -> Schedules:
    converted = {}
    for setting, values in options.items():
        option, least, most, label = OPTIONS[setting]
        scale = 1.0
        if setting is Setting.CORRECTION:
            scale, label = unit.per_mmol_l, f"{unit} {label}"
        converted[setting] = values = values / scale
        if not (values.any() and ((least <= values) & (values <= most)).all()):
            limits = f"{least * scale:.3g} to {most * scale:.3g} {label}"
            remedy = " For another unit, give `units`." * (setting is Setting.CORRECTION)
            raise InputError("bad_option", f"{option} must be {limits}, and not all 0.{remedy}")
        # A very low basal rate in some hours is a real setting, and a safe one.
        usual = np.median(values[values > 0]) if setting is Setting.BASAL else values.min()
        if values.max() > _MOST_SPREAD * usual:
            raise InputError(
                "bad_option",
                f"{option} has both {usual * scale:.3g} and {values.max() * scale:.3g} {label}. "
                "Check each entry's decimal point and unit.",
            )
    return converted


def with_typed_basal(record: Record, options: Schedules) -> Record:
    """Where no background insulin is logged at all, the typed one is taken as given."""
    if np.nansum(record.basal_u_per_h.values) or record.long_acting_u.values.any():
        return record
    first_min, last_min = record.span_min
    wall_min = np.arange(first_min // MIN_PER_DAY - 2, last_min // MIN_PER_DAY + 2) * MIN_PER_DAY
    if Setting.LONG_ACTING in options:
        t_min = record.clock.from_wall(wall_min + BEDTIME_MIN)
        doses_u = Series(t_min, np.full(len(t_min), options[Setting.LONG_ACTING][0]))
        return replace(record, long_acting_u=doses_u, long_acting_insulin=_FLAT_INSULIN)
    if Setting.BASAL in options:
        t_min = record.clock.from_wall((np.c_[wall_min] + MIN_PER_H * HOURS).ravel())
        rates = np.tile(options[Setting.BASAL], len(wall_min))
        return replace(record, basal_u_per_h=Series(t_min, rates))
    return record


def check_against_record(
    options: Schedules,
    habit: Schedules,
    daily_u: float,
    delivered_u_per_h: float,
    unit: GlucoseUnit,
) -> None:
    on_pens = Setting.LONG_ACTING in habit
    if Setting.LONG_ACTING in options and Setting.BASAL in habit and not on_pens:
        raise InputError("bad_option", "The record shows a pump, so give its rates as `basal`.")
    if Setting.BASAL in options and on_pens:
        raise InputError(
            "bad_option",
            "The record shows long-acting injections, so give their total as `long_acting_dose`.",
        )
    for setting, values in options.items():
        option, label = OPTIONS[setting].name, OPTIONS[setting].unit
        if setting is Setting.CORRECTION:
            least, most = np.divide(_CORRECTION_TIMES_DAILY_U, daily_u)
            if not least < values.mean() < most:
                raise InputError(
                    "bad_option",
                    f"{option} does not fit someone who takes {daily_u:.0f} U a day. "
                    f"Give it in {unit} per U, or name its unit with `units`.",
                )
        elif setting in habit:
            given = habit[setting].mean()
            # A closed loop's profile is only estimated, and may be far from what it delivers.
            shown = given, delivered_u_per_h if setting is Setting.BASAL else given
            if not min(shown) / _MOST_MISMATCH < values.mean() < max(shown) * _MOST_MISMATCH:
                raise InputError(
                    "bad_option",
                    f"{option} averages {values.mean():.3g} {label}, but the record's doses "
                    f"show about {given:.3g}. Check the value and its unit.",
                )
