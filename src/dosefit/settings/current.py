"""The settings in use: as typed, else from the export, else from the person's habits."""

from dataclasses import replace
from typing import Literal

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError
from dosefit.physiology.type1 import BINS_PER_DAY, Diary
from dosefit.physiology.type1.injections import usual_injections
from dosefit.record import GlucoseUnit, Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.settings import habits
from dosefit.settings.schedules import HOURS, Schedules, Setting, Typed, hourly, hourly_means

Origin = Literal["option", "export", "habit"]

_OPTIONS = {
    Setting.BASAL: ("--basal", 0.0, 35.0, "U/h"),
    Setting.LONG_ACTING: ("--long-acting-dose", 0.5, 500.0, "U a day"),
    Setting.CARB_RATIO: ("--carb-ratio", 1.0, 200.0, "g per U"),
    Setting.CORRECTION: ("--correction-factor", 0.1, 30.0, "per U"),
}
# With no logged injection its time is unknown, so the dose is taken to act evenly.
_INJECTED_AT_MIN, _FLAT_INSULIN = 22 * MIN_PER_H, "degludec"
_LATEST_DAYS, _LATEST_INJECTION_DAYS = 7, 5
# A typed setting this far from the record's doses is in another unit, or another person's.
_MOST_MISMATCH = 3.0
_CORRECTION_TIMES_DAILY_U = (12.0, 700.0)


def parse_options(
    basal: Typed | None,
    carb_ratio: Typed | None,
    correction_factor: Typed | None,
    long_acting_dose: float | None,
) -> Schedules:
    if basal is not None and long_acting_dose is not None:
        raise InputError("bad_option", "Give --basal for a pump or --long-acting-dose for pens.")
    typed = {
        Setting.BASAL: basal,
        Setting.LONG_ACTING: long_acting_dose,
        Setting.CARB_RATIO: carb_ratio,
        Setting.CORRECTION: correction_factor,
    }
    return {s: hourly(text, _OPTIONS[s][0]) for s, text in typed.items() if text is not None}


def in_model_units(options: Schedules, unit: GlucoseUnit) -> Schedules:
    converted = {}
    for setting, values in options.items():
        option, least, most, label = _OPTIONS[setting]
        scale = 1.0
        if setting is Setting.CORRECTION:
            scale, label = unit.per_mmol_l, f"{unit} {label}"
        converted[setting] = values = values / scale
        if not (values.any() and ((least <= values) & (values <= most)).all()):
            limits = f"{least * scale:.3g} to {most * scale:.3g} {label}"
            raise InputError("bad_option", f"{option} must be {limits}, and not all 0.")
    return converted


def with_basal(record: Record, options: Schedules) -> Record:
    """Where no background insulin is logged at all, the typed one is taken as given."""
    if np.nansum(record.basal_u_per_h.values) or record.long_acting_u.values.any():
        return record
    first_min, last_min = record.span_min
    wall_min = np.arange(first_min // MIN_PER_DAY - 2, last_min // MIN_PER_DAY + 2) * MIN_PER_DAY
    if Setting.LONG_ACTING in options:
        t_min = record.clock.from_wall(wall_min + _INJECTED_AT_MIN)
        doses_u = Series(t_min, np.full(len(t_min), options[Setting.LONG_ACTING][0]))
        return replace(record, long_acting_u=doses_u, long_acting_insulin=_FLAT_INSULIN)
    if Setting.BASAL in options:
        t_min = record.clock.from_wall((np.c_[wall_min] + MIN_PER_H * HOURS).ravel())
        rates = np.tile(options[Setting.BASAL], len(wall_min))
        return replace(record, basal_u_per_h=Series(t_min, rates))
    return record


def current_settings(
    record: Record, diary: Diary, options: Schedules, closed_loop: bool, daily_u: float
) -> tuple[Schedules, dict[Setting, Origin]]:
    habit = _from_habits(record, diary, closed_loop)
    _check_against_record(options, habit, daily_u, record.unit)
    sources: dict[Origin, Schedules] = {
        "option": options,
        "export": _from_export(record),
        "habit": habit,
    }
    on_pens = Setting.LONG_ACTING in options or (
        Setting.BASAL not in options and Setting.LONG_ACTING in habit
    )
    current: Schedules = {}
    origins: dict[Setting, Origin] = {}
    for setting in Setting:
        origin = next((name for name, known in sources.items() if setting in known), None)
        if origin and setting is not (Setting.BASAL if on_pens else Setting.LONG_ACTING):
            current[setting], origins[setting] = sources[origin][setting], origin
    return current, origins


def _from_export(record: Record) -> Schedules:
    """In hours that the export leaves open, the value before them holds."""
    if not (pump := record.pump_settings):
        return {}
    exported = {
        Setting.BASAL: pump.basal_u_per_h,
        Setting.CARB_RATIO: pump.carb_ratio_g_per_u,
        Setting.CORRECTION: pump.correction_mmol_l_per_u,
    }
    found = {}
    for setting, schedule in exported.items():
        if schedule is None or not np.nansum(schedule.values):
            continue
        known = ~np.isnan(schedule.values)
        if known.all() or setting is not Setting.BASAL:
            found[setting] = hourly_means(schedule[known])
    return found


def _from_habits(record: Record, diary: Diary, closed_loop: bool) -> Schedules:
    latest = diary.take(np.arange(len(diary.t_min))[-(_LATEST_DAYS + 1) * BINS_PER_DAY :])
    basal = None if closed_loop else habits.basal_u_per_h(latest, closed_loop)
    found = {
        Setting.BASAL: habits.basal_u_per_h(diary, closed_loop) if basal is None else basal,
        Setting.LONG_ACTING: _long_acting_u_per_day(record, latest),
        Setting.CARB_RATIO: habits.carb_ratio_g_per_u(diary),
        Setting.CORRECTION: habits.correction_mmol_l_per_u(diary, closed_loop),
    }
    return {setting: values for setting, values in found.items() if values is not None}


def _long_acting_u_per_day(record: Record, latest: Diary) -> Floats | None:
    """The dose of the last days, unless a pump gave more of the background."""
    if latest.long_acting_u.sum() <= latest.basal_u.sum():
        return None
    doses = record.long_acting_u
    since_min = doses.t_min[doses.values > 0][-1] - (_LATEST_INJECTION_DAYS - 0.25) * MIN_PER_DAY
    usual = usual_injections(replace(record, long_acting_u=doses.between(since_min, np.inf)))
    return np.full(24, usual.u_per_day) if usual else None


def _check_against_record(
    options: Schedules, habit: Schedules, daily_u: float, unit: GlucoseUnit
) -> None:
    for setting, values in options.items():
        option, _, _, label = _OPTIONS[setting]
        if setting is Setting.CORRECTION:
            least, most = np.divide(_CORRECTION_TIMES_DAILY_U, daily_u)
            if not least < values.mean() < most:
                raise InputError(
                    "bad_option",
                    f"{option} does not fit someone who takes {daily_u:.0f} U a day. "
                    f"Give it in {unit} per U, or name its unit with --units.",
                )
        elif setting in habit:
            given = habit[setting].mean()
            if not 1 / _MOST_MISMATCH < values.mean() / given < _MOST_MISMATCH:
                raise InputError(
                    "bad_option",
                    f"{option} averages {values.mean():.3g} {label}, but the record's doses "
                    f"show about {given:.3g}. Check the value and its unit.",
                )
