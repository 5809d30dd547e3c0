"""The default dose method on simulated studies, beside three baselines.

python benchmarks/dose_accuracy.py [--people 1000] [--cohorts NAME...]
"""

import argparse
from functools import partial

import numpy as np

from dosefit import estimate_doses
from dosefit.dosing.history import last_day_basal_u
from dosefit.dosing.paper import bare_dose_u_per_day
from dosefit.record import grid
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

STUDIES = ("fasting-48h", "fasting-24h", "fasting-12h-triple-gain", "meals-72h", "restless-48h")
COHORTS = {
    "IGI": {"cohort.body": "igi"},
    # Secretion falls slowly enough with glucose that it seldom stops above the target.
    "Dalla Man, gentle": {
        "cohort.body": "dalla-man",
        "cohort.typical": {"beta": 0.01, "ib": 60},
        "cohort.log_sd": {"gb": 0.22, "beta": 0.4, "ib": 0.3, "vmx": 0.45, "kp3": 0.45},
    },
    "Dalla Man": {"cohort.body": "dalla-man"},
    "Hovorka type 2": {"cohort.body": "hovorka-type-2"},
    "IGI, G6": {"cohort.body": "igi", "sensor.model": "dexcom-g6"},
    "Dalla Man, G6": {"cohort.body": "dalla-man", "sensor.model": "dexcom-g6"},
}


def straight_line_u(record, with_meals):
    """A line through glucose against the pump rate: before each breakfast, or else every hour."""
    start_min, end_min = record.span_min
    ends_min = np.arange(start_min, end_min + 1, 1440 if with_meals else 60)
    glucose = record.sensor_mmol_l()
    readings = [glucose.between(t - 60, t + 15).values.mean() for t in ends_min]
    doses_u = [
        np.nan_to_num(grid.basal_u(record.basal_u_per_h, np.array([t - 240, t - 120]))[0]) * 12
        for t in ends_min
    ]
    slope, intercept = np.polyfit(doses_u, readings, 1)
    return (5.8 - intercept) / slope if slope < 0 else last_day_basal_u(record)


def shares(people, doses_u):
    """Per cent overdosed and in range. A refusal (NaN) is out of range."""
    doses_u = np.array(doses_u, dtype=float)
    settled = people.steady_glucose_mmol_l(np.nan_to_num(doses_u).clip(0, 5000))
    in_range = (settled >= 4.4) & (settled <= 7.2) & ~np.isnan(doses_u)
    return f"{100 * (settled < 3.9).mean():.1f} / {100 * in_range.mean():.0f}"


def row(study, settings, count, seed):
    scenario = load_scenario(study, settings)
    people = scenario.cohort.draw(range(count), seed)
    during = scenario.model_copy(update={"meals": scenario.pump_meals or scenario.meals})
    records = simulate(people, during, scenario.pump, scenario.pump.hours).records()
    results = estimate_doses(records)
    low, high = np.array([r.interval_u_per_day or (np.nan, np.nan) for r in results]).T
    line = partial(straight_line_u, with_meals=bool(during.meals.at_hours))
    baselines = bare_dose_u_per_day, line, last_day_basal_u
    true_u = people.true_dose_u_per_day
    return [
        shares(people, [r.maintenance_u_per_day for r in results]),
        f"{100 * ((low <= true_u) & (true_u <= high)).mean():.0f}",
        f"{np.nanmedian(high / np.maximum(low, 1e-9)):.2f}",
        f"{100 * np.mean([r.status != 'estimated' for r in results]):.1f}",
        # A sensor that reads very low never starts the pump.
        *(shares(people, [dose(r) if r.has_pump else 0 for r in records]) for dose in baselines),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=77)
    parser.add_argument("--cohorts", nargs="+", default=list(COHORTS), choices=COHORTS)
    arguments = parser.parse_args()
    print(
        "| Cohort | Study | Default | Coverage | High/low | No estimate | Paper | Line "
        "| Unit for unit |\n" + "|---" * 9 + "|"
    )
    for cohort in arguments.cohorts:
        for study in STUDIES:
            cells = row(study, COHORTS[cohort], arguments.people, arguments.seed)
            print("|", " | ".join([cohort, study, *cells]), "|", flush=True)
