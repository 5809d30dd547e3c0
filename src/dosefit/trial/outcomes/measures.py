"""What an arm did to each person: by true glucose, and as clinical trials report it."""

import math
from typing import Any, NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.record.metrics import grid_events
from dosefit.record.units import (
    FASTING_RANGE_MMOL_L,
    HIGH_MMOL_L,
    LOW_MMOL_L,
    MG_DL_PER_MMOL_L,
    MIN_PER_DAY,
    MIN_PER_H,
    VERY_LOW_MMOL_L,
)
from dosefit.simulation import People
from dosefit.simulation.settings import START_MINUTE_OF_DAY, STEP_MIN, STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.arm import MOST_DOSE_U, ArmRun
from dosefit.trial.setup.enrolment import untreated
from dosefit.trial.setup.scenario import Scenario
from dosefit.trial.strategies.morning import Estimate, mean_of_taken

_INTERCEPT_PERCENT, _PERCENT_PER_MMOL_L = 46.7 / 28.7, MG_DL_PER_MMOL_L / 28.7
_HALF_TIME_DAYS = 34.6
_MOST_BASELINE_DAYS, _TRIAL_DAYS_PER_BASELINE_DAY = 14, 8
Columns = dict[str, Any]
"""Arrays of numbers or of yes and no, with an entry for each person."""
_MORNINGS_RUNNING = 3
DAYS_PER_YEAR = 365.25
_HBA1C_GOAL_PERCENT = 7.0
_SAME_LOW_STEPS = STEPS_PER_H


class Glycation(NamedTuple):
    """Of each person, before the trial. HbA1c then follows mean glucose with an exponential lag:

        HbA1c = 1.63 + (baseline HbA1c - 1.63) x lagged mean glucose / baseline mean glucose

    This is the ADAG study's line, with a slope of each person's own if their baseline is given.
    """

    mean_mmol_l: Floats
    hba1c_percent: Floats

    @classmethod
    def before(cls, scenario: Scenario, people: People, given: Floats | None) -> "Glycation":
        # A short trial hardly moves HbA1c, so it needs a less exact baseline.
        days = min(_MOST_BASELINE_DAYS, math.ceil(scenario.days / _TRIAL_DAYS_PER_BASELINE_DAY))
        mean = untreated(scenario, people, days).glucose_mmol_l.mean(axis=1)
        return cls(
            mean, _INTERCEPT_PERCENT + _PERCENT_PER_MMOL_L * mean if given is None else given
        )

    def after(self, daily_mean_mmol_l: Floats) -> Floats:
        """HbA1c at the end of [people, days]."""
        kept = 0.5 ** (np.arange(daily_mean_mmol_l.shape[1], -1, -1) / _HALF_TIME_DAYS)
        lagged = kept[0] * self.mean_mmol_l + (daily_mean_mmol_l * np.diff(kept)).sum(axis=1)
        above = self.hba1c_percent - _INTERCEPT_PERCENT
        hba1c: Floats = _INTERCEPT_PERCENT + above * lagged / self.mean_mmol_l
        return hba1c


def in_fasting_range(glucose_mmol_l: Floats) -> Bools:
    low, high = FASTING_RANGE_MMOL_L
    return (glucose_mmol_l >= low) & (glucose_mmol_l <= high)


def outcomes(run: ArmRun) -> Columns:
    glucose, fasting = run.glucose_mmol_l, run.fasting_mmol_l
    low, very_low = glucose < LOW_MMOL_L, glucose < VERY_LOW_MMOL_L
    first_injection = run.first_injection_day * STEPS_PER_DAY
    arrival_day = days_to_target(fasting, run.first_injection_day)
    return {
        "below_3_9": low[:, first_injection + 1 :].any(axis=1),
        "below_3_9_on_pump": low[:, 1 : first_injection + 1].any(axis=1),
        "ever_below_3_0": very_low.any(axis=1),
        "in_target": in_fasting_range(fasting[:, -1]),
        "reached_target": np.isfinite(arrival_day),
        "days_to_target": arrival_day,
        "last_fasting_mmol_l": fasting[:, -1].copy(),
        "percent_in_range": percent_in_range(glucose),
        "percent_below_3_9": percent(low),
        "percent_below_3_0": percent(very_low),
        "level_1_lows": _count_lows(low),
        "level_2_lows": (level_2_lows := _count_lows(very_low)),
        "true_lows_per_year": level_2_lows * DAYS_PER_YEAR / run.scenario.days,
        "final_dose_u": run.prescribed_u[:, -1].copy(),
        "days_below_3_0_per_year": days_below_3_0_per_year(glucose),
        "ever_on_too_much": _ever_on_too_much(run),
    }


def background(run: ArmRun) -> Columns:
    """Who each person is, and what the pump did to them."""
    weight_kg = run.people.parameters.weight_kg
    first, last = run.study_steps
    first_day_u = run.basal_u_per_h[:, first:last][:, :STEPS_PER_DAY].sum(1) / STEPS_PER_H
    return {
        "weight_kg": weight_kg,
        "true_dose_u": run.people.true_dose_u_per_day,
        "first_fasting_mmol_l": run.fasting_mmol_l[:, 0].copy(),
        "pump_first_day_u_per_kg": first_day_u / weight_kg,
        "pump_fall_mmol_l": run.glucose_mmol_l[:, first] - run.glucose_mmol_l[:, last],
    }


def score_estimate(people: People, estimate: Estimate) -> Columns:
    """By where the estimated dose would settle. No estimate is neither overdosed nor in range."""
    dose_u, low_u, high_u = (np.full(len(people), column, float) for column in estimate)
    settled = people.steady_glucose_mmol_l(np.minimum(dose_u, MOST_DOSE_U))
    settled[np.isnan(dose_u)] = np.nan
    true_u = people.true_dose_u_per_day
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = high_u / low_u
    return {
        "estimate_u": dose_u,
        "estimate_overdosed": settled < LOW_MMOL_L,
        "estimate_in_range": in_fasting_range(settled),
        "interval_holds_truth": (low_u <= true_u) & (true_u <= high_u),
        "interval_ratio": ratio,
    }


def percent_in_range(glucose_mmol_l: Floats) -> Floats:
    return percent((glucose_mmol_l >= LOW_MMOL_L) & (glucose_mmol_l <= HIGH_MMOL_L))


def days_below_3_0_per_year(glucose_mmol_l: Floats) -> Floats:
    share: Floats = by_day(glucose_mmol_l < VERY_LOW_MMOL_L).any(axis=2).mean(axis=1)
    return DAYS_PER_YEAR * share


def days_to_target(fasting: Floats, first_injection_day: int) -> Floats:
    """To the first of three mornings running in range, on injections; infinite if never."""
    good = in_fasting_range(fasting)
    good[:, : first_injection_day + 1] = False
    padded = np.pad(good, ((0, 0), (0, _MORNINGS_RUNNING - 1)))
    runs: Bools = np.all([padded[:, k:][:, : good.shape[1]] for k in range(_MORNINGS_RUNNING)], 0)
    return np.where(runs.any(axis=1), runs.argmax(axis=1), np.inf)


def _ever_on_too_much(run: ArmRun) -> Bools:
    """On a dose at which noiseless fasting glucose would settle under 4.4."""
    too_much = run.simulation.slow_changes.would_settle_below(
        FASTING_RANGE_MMOL_L[0], run.prescribed_u
    )
    return np.any(too_much & (run.prescribed_u > 0), axis=1)


def by_day(trace: Any) -> Any:
    """[people, steps + 1] -> [people, days, steps of a day]"""
    return trace[:, 1:].reshape(len(trace), -1, STEPS_PER_DAY)


def percent(holds: Bools) -> Floats:
    return 100 * holds.mean(axis=1)


def _count_lows(low: Bools) -> Floats:
    return np.array([len(grid_events(steps)) if steps.any() else 0 for steps in low], float)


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
