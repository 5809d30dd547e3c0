"""Outcomes as clinical trials report them: HbA1c, measured lows, and the sensor's metrics."""

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.simulation.settings import START_MINUTE_OF_DAY, STEP_MIN, STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.arm import ArmRun
from dosefit.trial.hba1c import Glycation
from dosefit.trial.morning import mean_of_taken
from dosefit.trial.outcomes import DAYS_PER_YEAR, Columns, by_day, percent, percent_in_range

_HBA1C_GOAL_PERCENT = 7.0
_SAME_LOW_STEPS = STEPS_PER_H


def endpoints(run: ArmRun, before: Glycation) -> Columns:
    hba1c = before.after(by_day(run.glucose_mmol_l).mean(axis=2))
    hba1c += run.scenario.outcomes.hba1c_sd_percent * run.people.draws.normal("last HbA1c")[:, 0]
    return {
        "last_hba1c_percent": hba1c,
        "hba1c_change_percent": hba1c - before.hba1c_percent,
        "hba1c_below_7": hba1c < _HBA1C_GOAL_PERCENT,
        "final_dose_u_per_kg": run.prescribed_u[:, -1] / run.people.parameters.weight_kg,
        **_confirmed_lows(run),
        **_in_the_chosen_period(run),
    }


def _confirmed_lows(run: ArmRun) -> Columns:
    """Fasting finger-sticks under the threshold, and those taken because a low was felt."""
    wanted, people = run.scenario.outcomes, len(run.people)
    low_mornings = run.meter_mmol_l < wanted.confirmed_below_mmol_l
    person, steps, shown = run.felt_lows
    nearest_day = np.minimum(np.round(steps / STEPS_PER_DAY), run.scenario.days - 1).astype(int)
    near_morning = abs(steps - STEPS_PER_DAY * nearest_day) <= _SAME_LOW_STEPS
    counted = (shown < wanted.confirmed_below_mmol_l) & ~(
        near_morning & low_mornings[person, nearest_day]
    )
    count = low_mornings.sum(axis=1) + np.bincount(person[counted], minlength=people)
    at_night = np.bincount(person[counted & wanted.is_night(_hour(steps))], minlength=people)
    at_night += low_mornings.sum(axis=1) * wanted.is_night(_hour(np.zeros(1, np.int64)))
    years = run.scenario.days / DAYS_PER_YEAR
    return {
        "had_confirmed_low": count > 0,
        "confirmed_lows_per_year": count / years,
        "confirmed_night_lows_per_year": at_night / years,
    }


def _hour(steps: Ints) -> Floats:
    return (START_MINUTE_OF_DAY + STEP_MIN * steps) % MIN_PER_DAY / MIN_PER_H


def _in_the_chosen_period(run: ArmRun) -> Columns:
    first, end = run.scenario.cgm_days
    readings = run.readings_mmol_l[:, first * STEPS_PER_DAY + 1 : end * STEPS_PER_DAY + 1]
    mean = readings.mean(axis=1)
    return {
        "cgm_mean_mmol_l": mean,
        "cgm_cv_percent": 100 * readings.std(axis=1) / mean,
        "cgm_percent_in_range": percent_in_range(readings),
        "cgm_percent_above_10": percent(readings > HIGH_MMOL_L),
        "cgm_percent_below_3_9": percent(readings < LOW_MMOL_L),
        "cgm_percent_below_3_0": percent(readings < VERY_LOW_MMOL_L),
        "fasting_cv_percent": _cv_percent(run.meter_mmol_l[:, first:end]),
    }


def _cv_percent(readings: Floats) -> Floats:
    """NaN for those with fewer than two."""
    mean = mean_of_taken(readings)
    return 100 * np.sqrt(mean_of_taken((readings - mean[:, None]) ** 2, lost_degrees=1)) / mean
