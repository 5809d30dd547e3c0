"""Set the values marked "fitted" in the virtual people with type 2 diabetes.

    python scripts/calibrate_trial.py action | insulin-naive | insulin-naive-hovorka

`action` fits the two numbers of physiology/depots.py to the differences between the arms of
three trials. Each scenario's four values are fitted to the mean of BEGIN Once Long's two arms,
after `action`. benchmarks/real_trials.py gives the sources.
"""

import argparse
import functools
import re
from pathlib import Path

import numpy as np

from dosefit import run_trial, trial
from dosefit.physiology import depots
from dosefit.simulation import BODIES
from dosefit.trial import load_scenario

PEOPLE, SEED, ROUNDS = 1024, 100, 5

STEPS = (0.06, 0), (-0.06, 0), (0, 5), (0, -5)  # of the late share, and of its delay in hours
LEAST_GAIN = 0.1  # standard errors; a smaller one is not worth a new calibration
# trial: its outcomes, each with whether the second arm is divided by the first (or else the first
# subtracted from it), what was reported, and its standard error (of the logarithm, for a ratio)
CONTRASTS = {
    "standl-2006": {
        "final_dose_u": (True, 34.7 / 32.4, 0.041),
        "last_fasting_mmol_l": (False, 0.23, 0.22),
        "last_hba1c_percent": (False, -0.08, 0.095),
    },
    "begin-once-long": {"confirmed_night_lows_per_year": (True, 0.25 / 0.39, 0.215)},
    # The error is that of two arms of 378 people, at an assumed SD of 0.9.
    "treat-to-target-2003": {"last_hba1c_percent": (False, 0.01, 0.065)},
}

# value: its start, its outcome, what was reported, and the power
TARGETS = {
    "resistance": (2.5, "final_dose_u", (56 + 58) / 2, 1.3),
    "no_rise_below_mmol_l": (7.05, "last_fasting_mmol_l", (5.9 + 6.4) / 2, 1.3),
    "felt": (0.58, "confirmed_lows_per_year", (1.52 + 1.85) / 2, 1.0),
    # BEGIN gives none; this is from a year's trial of detemir and glargine (PMC3047990, table 2).
    "drift_sd": (0.065, "fasting_cv_percent", 15.0, 4.0),
}
# scenario: the power of resistance in each parameter, so that untreated glucose stays as it was
RESISTANCE = {
    "insulin-naive": {"iss": 1, "clgi": -1},
    "insulin-naive-hovorka": {"sit": -1, "sid": -1, "sie": -1},
}


def write(file, values):
    text = file.read_text(encoding="utf-8")
    for name, value in values.items():
        text, found = re.subn(
            rf"(?m)^({name} = \[?)[\d.e-]+(.*# fitted)$", rf"\g<1>{float(f'{value:.3g}')}\2", text
        )
        assert found == 1, name
    file.write_text(text, encoding="utf-8")


def run_arms(scenario, **settings):
    arms = run_trial(scenario, people=PEOPLE, seed=SEED, settings=settings, threads=1).arms
    return [{name: mean.value for name, mean in arm.means.items()} for arm in arms]


@functools.cache
def largest_miss(late_share, late_by_h):
    """In standard errors of the reported figure."""
    action = {"late_share": late_share, "late_by_hours": late_by_h}
    print(f"{late_share} late by {late_by_h} h", end=": ")
    misses = []
    for scenario, contrasts in CONTRASTS.items():
        first, second = run_arms(scenario, type2_action=action)
        for outcome, (is_ratio, reported, error) in contrasts.items():
            a, b = first[outcome], second[outcome]
            simulated = b / a if is_ratio else b - a
            miss = np.log(simulated / reported) if is_ratio else simulated - reported
            misses.append(abs(miss) / error)
            print(f"{simulated:.3f} for {reported:.2f} ({misses[-1]:.2f} SE)", end="; ")
    print(flush=True)
    return max(misses)


def fit_action():
    """Step from the present values while the largest miss shrinks. The trials pull both ways."""
    best = depots.LATE_SHARE, depots.LATE_BY_H
    while True:
        near = [(round(best[0] + share, 2), best[1] + hours) for share, hours in STEPS]
        better = min(near, key=lambda pair: largest_miss(*pair))
        if largest_miss(*better) > largest_miss(*best) - LEAST_GAIN:
            break
        best = better
    write(Path(depots.__file__), {"LATE_SHARE": best[0], "LATE_BY_H": best[1]})


def write_population(scenario, values):
    values, published = dict(values), BODIES[load_scenario(scenario).cohort.body].parameters
    resistance = values.pop("resistance")
    for name, power in RESISTANCE[scenario].items():
        values[name] = published[name].typical * resistance**power
    values["felt_awake"] = values["felt_asleep"] = min(1.0, values.pop("felt"))
    write(Path(trial.__file__).with_name("scenarios") / f"{scenario}.toml", values)


def fit_population(scenario):
    """Each value mainly moves one outcome, so it is scaled by a power of that outcome's miss."""
    begin = load_scenario("begin-once-long").model_dump(include={"weeks", "arms", "outcomes"})
    values = {name: start for name, (start, *_) in TARGETS.items()}
    for _ in range(ROUNDS):
        write_population(scenario, values)
        arms = run_arms(scenario, **begin)
        for name, (_, outcome, reported, power) in TARGETS.items():
            simulated = np.mean([arm[outcome] for arm in arms])
            print(f"{name} {values[name]:.3g}: {simulated:.2f} for {reported:.2f}", end="; ")
            values[name] *= (reported / simulated) ** power
        print(flush=True)
    write_population(scenario, values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["action", *RESISTANCE])
    if (part := parser.parse_args().part) == "action":
        fit_action()
    else:
        fit_population(part)
