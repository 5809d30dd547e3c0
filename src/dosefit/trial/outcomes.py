"""What an arm did to each person, judged by true glucose."""

from typing import Any

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.record.metrics import grid_events
from dosefit.record.units import FASTING_RANGE_MMOL_L, HIGH_MMOL_L, LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.simulation import People
from dosefit.simulation.settings import STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.arm import MOST_DOSE_U, ArmRun
from dosefit.trial.morning import Estimate

Columns = dict[str, Any]
"""Arrays of numbers or of yes and no, with an entry for each person."""
_MORNINGS_RUNNING = 3
DAYS_PER_YEAR = 365.25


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
