"""The default dose method on simulated studies, beside three baselines.

python benchmarks/dose_accuracy.py [--people 1000] [--cohorts NAME...] [--sensor MODEL]
"""

from functools import partial

import numpy as np
from dose_cohorts import CALIBRATED, NAMES, REAL, parser, print_header, print_row, settings_of

from dosefit import estimate_doses
from dosefit.dosing.history.pump import day_before_u
from dosefit.dosing.paper import bare_dose_u_per_day
from dosefit.record import grid
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

STUDIES = {
    name: (name, {})
    for name in (
        "fasting-48h",
        "fasting-24h",
        "fasting-12h-triple-gain",
        "meals-72h",
        "restless-48h",
    )
} | {"meals-72h, lifelike": ("meals-72h", {"lifestyle": "lifelike"})}


def last_day_basal_u(record):
    return day_before_u(record.basal_u_per_h, record.span_min[1])


def straight_line_u(record, with_meals):
    """A line through glucose against the pump rate: before each breakfast, or else every hour."""
    start_min, end_min = record.span_min
    ends_min = np.arange(start_min, end_min + 1, 1440 if with_meals else 60)
    glucose = record.sensor_mmol_l()
    windows = (glucose.between(t - 60, t + 15).values for t in ends_min)
    readings = [values.mean() if len(values) else np.nan for values in windows]
    doses_u = [
        np.nan_to_num(grid.basal_u(record.basal_u_per_h, np.array([t - 240, t - 120]))[0]) * 12
        for t in ends_min
    ]
    doses_u, readings = np.array([doses_u, readings])[:, ~np.isnan(readings)]
    slope, intercept = np.polyfit(doses_u, readings, 1) if np.ptp(doses_u) else (0, 0)
    return (5.8 - intercept) / slope if slope < 0 else last_day_basal_u(record)


def percents(people, doses_u):
    """Per cent overdosed and in range. A refusal (NaN) is out of range."""
    doses_u = np.array(doses_u, dtype=float)
    settled = people.steady_glucose_mmol_l(np.nan_to_num(doses_u).clip(0, 5000))
    in_range = (settled >= 4.4) & (settled <= 7.2) & ~np.isnan(doses_u)
    return 100 * (settled < 3.9).mean(), 100 * in_range.mean()


def shares(people, doses_u):
    return "{:.1f} / {:.0f}".format(*percents(people, doses_u))


def studied(study, settings, count, seed):
    name, changes = STUDIES[study]
    scenario = load_scenario(name, settings | changes)
    people = scenario.cohort.draw(range(count), seed)
    during = scenario.model_copy(update={"meals": scenario.pump_meals or scenario.meals})
    return people, simulate(people, during, scenario.pump, scenario.pump.hours).records()


def row(people, records, with_meals):
    results = estimate_doses(records)
    low, high = np.array([r.interval_u_per_day or (np.nan, np.nan) for r in results]).T
    line = partial(straight_line_u, with_meals=with_meals)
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
    options = parser(__doc__, NAMES)
    options.add_argument("--sensor", help="an error model, such as dexcom-g6")
    given = options.parse_args()
    columns = "Default", "Coverage", "High/low", "No estimate", "Paper", "Line", "Unit for unit"
    print_header("Cohort", "Study", *columns)
    for cohort in given.cohorts:
        settings = settings_of(cohort, given.data)
        settings = settings | ({"sensor.model": given.sensor} if given.sensor else {})
        # The days of real people and of the calibrated cohorts are irregular already.
        studies = list(STUDIES)[: 4 if cohort in CALIBRATED else None]
        for study in ["meals-72h"] if cohort in REAL else studies:
            people, records = studied(study, settings, given.people, given.seed)
            print_row(cohort, study, *row(people, records, "meals" in study))
