"""The default dose method on real records: what it answers, and how well its model predicts.

python benchmarks/dose_real_records.py [DATA_FOLDER]
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from dose_cohorts import print_header, print_row

from dosefit import NoAnswerError, estimate_dose, read
from dosefit.dosing.estimation.insulin_action import insulin_action
from dosefit.dosing.estimation.posterior import fit_dose_response, observations
from dosefit.dosing.history.fasting import fasting_readings
from dosefit.dosing.history.therapy import read_therapy
from dosefit.dosing.prescription import Prescription

DAY = 1440
GLUCOSE = "glucose_mmol_l", "out_of_range", "meter_mmol_l"


def mornings_min(record):
    """07:00 on each day from the third."""
    first_min, last_min = record.span_min
    return np.arange((first_min // DAY + 2) * DAY + 420, last_min, DAY)


def answers(name, records):
    results = [estimate_dose(record) for record in records]
    counts = Counter(result.status for result in results)
    ratios = [r.start_u_per_day / r.usual_u_per_day for r in results if r.usual_u_per_day]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}" if ratios else ""
    print_row(name, *(counts[status] for status in ("estimated", "fallback", "refused")), spread)


def night_mmol_l(record, seven_min):
    readings = record.glucose_mmol_l.between(seven_min - 180, seven_min - 60).values
    return readings.mean() if len(readings) else np.nan


def predicted_mmol_l(record, seven_min):
    """The night after that morning. Glucose is known up to the morning, and insulin throughout."""
    seen, night_min = record.until(seven_min), seven_min + DAY - 120
    blind = replace(record.until(night_min), **{name: getattr(seen, name) for name in GLUCOSE})
    fasting = fasting_readings(blind, night_min)
    therapy = read_therapy(blind, night_min, Prescription())
    action = insulin_action(blind, therapy, fasting.edges_min)
    posterior = fit_dose_response(observations(fasting, action, night_min), None)
    hour = fasting.edges_min.searchsorted(night_min) - 1
    acting_u = (
        action.quick[hour] + action.slow[hour] + action.earlier[hour] + action.doubtful[hour]
    ) / 2
    variation = posterior.filtered.last_state[posterior.rows, 2]
    return np.median(posterior.glucose_mmol_l(acting_u) * np.exp(variation - posterior.log_shift))


def nights(records):
    rows = []
    for record in records:
        for seven_min in mornings_min(record)[:-1]:
            try:
                predicted = predicted_mmol_l(record, seven_min)
            except NoAnswerError:
                continue
            last, following = (night_mmol_l(record, t) for t in (seven_min, seven_min + DAY))
            rows.append((following, predicted, last))
    true, *predictions = np.array(rows)[~np.isnan(rows).any(axis=1)].T
    print_header("Prediction", "Nights", "RMSE", "Mean absolute error", "Bias")
    for name, values in zip(("dosefit's model", "Same as yesterday"), predictions, strict=True):
        error = values - true
        scores = np.sqrt(np.mean(error**2)), abs(error).mean()
        print_row(name, len(true), *(f"{score:.2f}" for score in scores), f"{error.mean():+.2f}")


def on_basal_insulin(paths):
    return [r for r in map(read, sorted(paths)) if r.has_pump or len(r.long_acting_u)]


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    type_2 = on_basal_insulin(data.glob("shanghai/Shanghai_T2DM/*"))
    type_1 = on_basal_insulin([*data.glob("azt1d/*/*"), *data.glob("t1d-uom/Glucose Data/*")])
    print_header("Records", "Estimated", "Fallback", "Refused", "Next dose over usual dose")
    answers("Shanghai type 2, whole records", type_2)
    answers("The same, cut at each morning", [r.until(t) for r in type_2 for t in mornings_min(r)])
    answers("AZT1D and T1D-UOM pumps (type 1)", [record for record in type_1 if record.has_pump])
    print()
    nights(type_2)
