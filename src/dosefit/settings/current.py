"""The settings in use: as typed, else from the export, else from the person's habits.

A typed step within an hour is averaged over that hour. Basal from the doses is never above the
higher of the last two days, so that a fresh cut is not undone. With no basal in the record, a typed
one is taken as given; without it, only boluses are reviewed.
"""

from dataclasses import replace
from statistics import median_low
from typing import Literal, NamedTuple

import numpy as np

from dosefit.dosing.history.injections import Kind
from dosefit.dosing.history.therapy import usual_slots
from dosefit.physiology.insulins import long_acting_insulin
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, Diary
from dosefit.record import Record
from dosefit.record.lows import find_lows
from dosefit.record.units import MIN_PER_H
from dosefit.settings import habits
from dosefit.settings.doubts import Doses, Doubt
from dosefit.settings.options import check_against_record
from dosefit.settings.schedules import (
    HOURS,
    USUAL_STEP,
    Schedules,
    Setting,
    hourly_means,
    nearest_possible,
    possible_u_per_h,
    without_means,
)

Origin = Literal["option", "export", "habit"]

_LATEST_DAYS = 7


class Current(NamedTuple):
    schedules: Schedules
    origins: dict[Setting, Origin]
    doubts: list[Doubt]

    @property
    def reviewed(self) -> Schedules:
        left_out = {doubt.setting for doubt in self.doubts if doubt.unreviewed}
        return {s: values for s, values in self.schedules.items() if s not in left_out}


def current_settings(
    record: Record,
    diary: Diary,
    options: Schedules,
    closed_loop: bool,
    daily_u: float,
    basal_step_u_per_h: float | None,
) -> Current:
    injections = record.long_acting_u[~record.is_excluded(record.long_acting_u.t_min)]
    record = replace(record.to_learn_from(), long_acting_u=injections)
    injected_u, latest_injected_u = _injected_u_per_day(record)
    habit = _from_habits(record, diary, closed_loop, injected_u)
    latest = _latest_background(record, latest_injected_u)
    check_against_record(options, habit, daily_u, diary.mean_basal_u_per_h, record.unit)
    doses = Doses(diary, dict(habit), latest, closed_loop, daily_u, record.unit)
    if not closed_loop:
        for setting in habit.keys() & latest.keys():
            # A cut that has just been made must not be undone by a step from the old dose.
            habit[setting] = np.fmin(habit[setting], latest[setting])
    if (rates := habit.get(Setting.BASAL)) is not None and closed_loop:
        possible = possible_u_per_h(rates.max(keepdims=True), basal_step_u_per_h or USUAL_STEP)
        habit[Setting.BASAL] = nearest_possible(rates, possible)
    elif rates is not None:
        habit[Setting.BASAL] = without_means(rates, record.basal_u_per_h.values)
    sources: dict[Origin, Schedules] = {
        "option": options,
        "export": _from_export(record),
        "habit": habit,
    }
    on_pens = Setting.LONG_ACTING in options | habit
    current: Schedules = {}
    origins: dict[Setting, Origin] = {}
    for setting in Setting:
        origin = next((name for name, known in sources.items() if setting in known), None)
        if origin and setting is not (Setting.BASAL if on_pens else Setting.LONG_ACTING):
            current[setting], origins[setting] = sources[origin][setting], origin
    doubts = [
        d
        for d in doses.doubts(current)
        if origins[d.setting] != "habit" or d.setting is Setting.CORRECTION
    ]
    return Current(current, origins, doubts)


def _latest_background(record: Record, injected_u_per_day: float) -> Schedules:
    """The higher of the last two days in each hour, so that a one-off cut is no setting.

    NaN where either day shows none.
    """
    t_min = record.span_min[1] - BIN_MIN * np.arange(2 * BINS_PER_DAY)[::-1]
    rates = record.basal_u_per_h.held_at(t_min).reshape(2, -1).max(axis=0)
    hour = record.clock.minute_of_day(t_min[BINS_PER_DAY:]) // MIN_PER_H
    latest = {
        Setting.BASAL: np.array([rates[hour == h].max(initial=0) for h in HOURS]).round(3),
        Setting.LONG_ACTING: np.full(24, injected_u_per_day),
    }
    return {setting: np.where(values > 0, values, np.nan) for setting, values in latest.items()}


def _injected_u_per_day(record: Record) -> tuple[float, float]:
    """The dose to step from, and the higher of the last two days' doses. NaN if none is logged.

    The first is the usual dose, but a rise counts only once it has been taken twice, and so does
    a cut that is too deep for `dose` to believe yet. One of a day's injections that has twice
    been left out may have been stopped, so it does not count.
    """
    present_u = latest_u = 0.0
    for slot in usual_slots(record, [low.start_min for low in find_lows(record)]):
        insulin = long_acting_insulin(slot.insulin)
        basal_share_per_day = (1 - insulin.fast_share) / insulin.days_between
        taken_u = [d.units for d in slot.doses if d.units > 0 and d.kind is not Kind.EXTRA] or [0]
        if any(dose.kind is not Kind.MISSED for dose in slot.doses[-2:]):
            present_u += basal_share_per_day * min(slot.usual_u, median_low(taken_u[-3:]))
        latest_u += basal_share_per_day * max(taken_u[-2:])
    return present_u or np.nan, latest_u or np.nan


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
            found[setting] = hourly_means(schedule[known], setting)
    return found


def _from_habits(
    record: Record, diary: Diary, closed_loop: bool, injected_u_per_day: float
) -> Schedules:
    latest = diary.take(np.arange(len(diary.t_min))[-(_LATEST_DAYS + 1) * BINS_PER_DAY :])
    basal = None if closed_loop else habits.basal_u_per_h(latest, closed_loop)
    on_pens = latest.long_acting_u.sum() > latest.basal_u.sum() and injected_u_per_day > 0
    found = {
        Setting.BASAL: habits.basal_u_per_h(diary, closed_loop) if basal is None else basal,
        Setting.LONG_ACTING: np.full(24, injected_u_per_day) if on_pens else None,
        Setting.CARB_RATIO: habits.carb_ratio_g_per_u(diary),
        Setting.CORRECTION: habits.correction_mmol_l_per_u(diary, closed_loop),
    }
    return {setting: values for setting, values in found.items() if values is not None}
