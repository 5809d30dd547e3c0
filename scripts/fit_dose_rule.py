"""Refit the numbers of src/dosefit/dosing/estimation/dose_rule.json, from their present values.

    python scripts/fit_dose_rule.py [--people 256] [--data ../shared/data] [NAME...]

Each number takes a step up or down for as long as its score improves. The chance of overshoot is
scored on pump studies, and the others on titration with monthly visits. The held-out real people
and the Hovorka body take no part. `dose_rule.Tuning` says what each number means.
"""

import argparse
import functools
import itertools
import json
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))

import dose_accuracy
import titration
from dose_cohorts import settings_of

from dosefit import estimate_doses
from dosefit.dosing.estimation import dose_rule

REAL_DAYS, SEED = "Real days, tuning", 5
# Real people dip when nobody reads. These are steady, and some need very little insulin.
COHORTS = REAL_DAYS, "Dalla Man", "Dalla Man, gentle"
ARMS = "sticks-visits", "sensor-visits"
# name: the factor of one step, and the arms that it bears on
STEPS = {
    "chance_of_overshoot": (1.04, ()),
    "price_of_unseen_low_mmol_l": (1.15, ARMS[:1]),
    "price_of_seen_low_mmol_l": (2.0, ARMS[1:]),
    "steady_day_to_day_sd": (1.15, ARMS[:1]),
    "first_dose_u_per_kg": (1.08, ARMS),
    "peak_share": (1.3, ARMS[:1]),
    "step_share": (1.3, ARMS),
    "hold_margin_mmol_l": (1.3, ARMS),
}
# Each limit lies inside that of the validation, which has other people.
STUDIES = {
    (REAL_DAYS, "meals-72h"): 1.8,
    ("Dalla Man", "meals-72h"): 9.5,
    ("Dalla Man", "fasting-24h"): 9.5,
}
MOST_LOWS_RATIO, MOST_LOWS_BESIDES, LEAST_RANGE_GAIN = 1.0, 0.3, -0.5
PENALTY, LEAST_IMPROVEMENT = 10, 0.15  # in points of time in range


@functools.cache
def studied(cohort, study):
    settings = settings_of(cohort, given.data)
    return dose_accuracy.studied(study, settings, 4 * given.people, SEED)


def study_score():
    """The share in range, less a penalty for each point by which too many are overdosed."""
    scores = []
    for (cohort, study), most_overdosed in STUDIES.items():
        people, records = studied(cohort, study)
        doses_u = [result.maintenance_u_per_day for result in estimate_doses(records)]
        overdosed, in_range = dose_accuracy.percents(people, doses_u)
        scores.append(in_range - PENALTY * max(0, overdosed - most_overdosed))
    return fmean(scores)


@functools.cache
def titration_score(tuning, arm):
    """The gain in range over the rule on real days, less a penalty wherever it is worse."""
    dose_rule.TUNING, scores = tuning, []
    for cohort, regimen in itertools.product(COHORTS, titration.USUAL_REGIMENS):
        for weeks, ours in titration.measure(cohort, regimen, arm, setup).items():
            rule = rules.of(cohort, regimen, titration.RULE)[weeks]
            gain = ours.percent_in_range - rule.percent_in_range
            most_lows = MOST_LOWS_RATIO * rule.days_below_3_0_per_year + MOST_LOWS_BESIDES
            excess = 10 * (ours.days_below_3_0_per_year / most_lows - 1)
            counted = gain if cohort == REAL_DAYS else 0
            scores.append(counted - PENALTY * max(0, excess, LEAST_RANGE_GAIN - gain))
    return len(COHORTS) * fmean(scores)


def score(tuning, name):
    dose_rule.TUNING, arms = tuning, STEPS[name][1]
    value = fmean(titration_score(tuning, arm) for arm in arms) if arms else study_score()
    print(f"{name} = {getattr(tuning, name)}: {value:.2f}", flush=True)
    return value


def fit(tuning, name):
    best = score(tuning, name)
    for factor in (STEPS[name][0], 1 / STEPS[name][0]):
        start = tuning
        while True:
            other = tuning._replace(**{name: float(f"{factor * getattr(tuning, name):.3g}")})
            if (value := score(other, name)) < best + LEAST_IMPROVEMENT:
                break
            tuning, best = other, value
        if tuning != start:
            break
    return tuning


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(STEPS)}")
    parser.add_argument("--people", type=int, default=256)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    given = parser.parse_args()
    setup = titration.Setup(given.people, SEED, data=given.data)
    rules = titration.Results(setup)
    fitted = functools.reduce(fit, given.names or STEPS, dose_rule.TUNING)
    dose_rule.TUNING_FILE.write_text(json.dumps(fitted._asdict(), indent=2) + "\n")
