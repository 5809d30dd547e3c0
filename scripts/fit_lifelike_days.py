"""Fit src/dosefit/simulation/days/lifelike.json to a folder of real type 2 records.

    python scripts/fit_lifelike_days.py ../shared/data/shanghai/Shanghai_T2DM

It is the method of simulated moments: for each body, the values are moved until the features of
virtual people's days have the means, spreads and correlations of the real days. The held-out
people are not read. It takes about five minutes.
"""

import json
import sys
from unittest import mock

import day_features
import numpy as np

from dosefit.simulation import RealRecords
from dosefit.simulation.days import lifelike

BODIES = "igi", "dalla-man", "hovorka-type-2"
PEOPLE, SEED, ROUNDS = 240, 1, 8
# Where the search starts, and the middle of a weak log-normal prior.
START = {
    "potency": 0.4,
    "appetite_sd": 0.2,
    "habit_sd": 0.2,
    "meal_size_sd": 0.25,
    "day_sd": 0.12,
    "meal_time_min": 40.0,
    "log_time_min": 30.0,
    "snack_g": 15.0,
    "peak_mmol_l_per_g": 0.08,
    "breakfast": 0.4,
    "rise_min": 90.0,
    "fall_min": 180.0,
    "width_spread": 0.2,
    "width_sd": 0.25,
    "dip": 0.2,
    "drift_sd": 0.1,
    "drift_hours": 10.0,
    "slow_drift_sd": 0.06,
    "dawn_rise": 0.15,
    "unsteadiness_sd": 0.55,
    "wander_min": 90.0,
    "wander_smoothing_min": 15.0,
    "wander_asleep": 0.022,
    "wander_awake": 0.035,
    "wander_spread": 0.2,
    "wander_link": 0.15,
    "restless_day_sd": 0.15,
    "restless_night_sd": 0.3,
    "error_sd_mmol_l": 0.1,
    "error_memory_min": 60.0,
    "error_spread": 0.2,
}
_PRIOR_WEIGHT, _APART_WEIGHT, _COVARIANCE_WEIGHT, _RIDGE = 0.15, 1.5, 0.25, 0.01
_PROFILE_WEIGHT, _TAIL_WEIGHT, _LEVEL_WEIGHT = 2.0, 3.0, 15.0
_STEADINESS_WEIGHT = 8.0
_STEP, _LONGEST_MOVE = 0.1, 0.7


def moments(records, metric=None):
    """`metric` holds the real features' SDs, and the rotation that decorrelates them."""
    table, record, y = day_features.features(records)
    x = np.array(list(table.values()))
    if metric is None:
        variances, axes = np.linalg.eigh(np.corrcoef(x))
        metric = x.std(axis=1, keepdims=True), (axes / np.sqrt(variances + _RIDGE)).T
    x = x / metric[0]
    own_mean = np.array([np.bincount(record, row) for row in x]) / np.bincount(record)
    between, within = own_mean[:, record].std(axis=1), (x - own_mean[:, record]).std(axis=1)
    apart = metric[1] @ x  # a classifier also finds differences in which the features cancel
    fasting = y[:, day_features.FASTING].mean(axis=1)
    fasting_sd = [fasting[record == number].std() for number in range(len(records))]
    parts = [
        _STEADINESS_WEIGHT * np.quantile(fasting_sd, (0.1, 0.3, 0.5, 0.7, 0.9, 0.97)),
        x.mean(axis=1),
        between,
        within,
        _APART_WEIGHT * apart.mean(axis=1),
        _COVARIANCE_WEIGHT * np.cov(apart)[np.triu_indices(len(x))],
        _PROFILE_WEIGHT * y.reshape(len(y), 12, -1).mean(axis=(0, 2)),
        _TAIL_WEIGHT * np.quantile(y.min(axis=1), (0.02, 0.05, 0.15)),
    ]
    return np.concatenate(parts), metric


def fit(body, wanted, metric):
    start = np.log(list(START.values()))

    def misfit(logs):
        values = dict(zip(START, np.exp(logs), strict=True))
        with mock.patch.object(lifelike, "fitted_values", return_value={body: values}):
            run, steady = day_features.on_steady_therapy(body, "lifelike", PEOPLE, SEED)
        days = list(day_features.simulated_days(run))
        # The untidy days must leave the night where the true dose puts it.
        level = np.array(
            [np.median(glucose[:, day_features.FASTING].mean(axis=1)) for glucose, _ in days]
        )
        moved = _LEVEL_WEIGHT * np.log(level / steady).mean()
        return np.concatenate(
            [moments(days, metric)[0] - wanted, [moved], _PRIOR_WEIGHT * (logs - start)]
        )

    logs, now, damping = start, misfit(start), 1.0
    for _ in range(ROUNDS):  # Levenberg-Marquardt, with wide differences since times are rounded
        slopes = np.array([misfit(logs + _STEP * unit) - now for unit in np.eye(len(logs))]) / _STEP
        for _ in range(5):
            move = np.linalg.solve(slopes @ slopes.T + damping * np.eye(len(logs)), -slopes @ now)
            move = move.clip(-_LONGEST_MOVE, _LONGEST_MOVE)
            if (trial := misfit(logs + move)) @ trial < now @ now:
                logs, now, damping = logs + move, trial, damping / 3
                break
            damping *= 4
        else:
            break
        print(f"{body}: misfit {now @ now:.3f}", file=sys.stderr)
    return {name: float(f"{value:.3g}") for name, value in zip(START, np.exp(logs), strict=True)}


def fingerprint():
    """What the features make of each body's days at the starting values.

    It changes with the equations or the features, but not with their comments or layout.
    """
    figures = []
    for body in BODIES:
        with mock.patch.object(lifelike, "fitted_values", return_value={body: START}):
            run, _ = day_features.on_steady_therapy(body, "lifelike", 4, SEED)
        table = day_features.features(list(day_features.simulated_days(run)))[0]
        figures.append(round(float(np.mean([column.std() for column in table.values()])), 5))
    return figures


def main(folder):
    real = list(day_features.real_records(RealRecords(folder=folder, use="tuning")))
    wanted, metric = moments([day_features.of_record(record) for _, record in real])
    bodies = {body: fit(body, wanted, metric) for body in BODIES}
    stored = {
        "format_version": lifelike.FORMAT_VERSION,
        "fitted_to": f"{len(real)} records of {len(dict(real))} people in ShanghaiT2DM "
        "(Zhao et al., Sci Data 10, 35, 2023; CC BY 4.0)",
        "fingerprint": fingerprint(),
        "bodies": bodies,
    }
    lifelike.FILE.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
