"""The default dose method on real records: what it answers, and how well its model predicts.

python benchmarks/dose_real_records.py [DATA_FOLDER]
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from dosefit import NoAnswerError, estimate_dose, read
from dosefit.dosing.belief import believe
from dosefit.dosing.evidence import gather
from dosefit.dosing.history import known_span_min, pump_u_per_day

DAY = 1440


def pump_days_only(record):
    """The record up to the end of its last spell on the pump."""
    rates = record.basal_u_per_h
    after = np.flatnonzero(rates.values > 0)[-1] + 1
    return record.until(rates.t_min[after] if after < len(rates) else np.inf)


def answers(name, records, usual_days):
    results = [estimate_dose(record) for record in records]
    ratios = []
    for record, result in zip(records, results, strict=True):
        if result.status != "refused":
            end_min = known_span_min(pump_days_only(record))[1]
            usual_u = pump_u_per_day(record.basal_u_per_h, end_min - usual_days * DAY, end_min)
            ratios.append(result.start_u_per_day / usual_u)
    counts = Counter(result.status for result in results)
    cells = [name, *(counts[status] for status in ("estimated", "fallback", "refused"))]
    print("|", " | ".join(map(str, cells)), f"| {min(ratios):.2f} to {max(ratios):.2f} |")


def morning_mmol_l(record, seven_min):
    readings = record.glucose_mmol_l.between(seven_min - 180, seven_min - 60).values
    return readings.mean() if len(readings) else np.nan


def predict(record, until_min, mornings_min):
    """Fitted on glucose up to `until_min`; insulin and logged meals are known throughout."""
    seen = record.until(until_min)
    glucose = ("glucose_mmol_l", "out_of_range", "meter_mmol_l")
    blinded = replace(record, **{name: getattr(seen, name) for name in glucose})
    belief = believe(gather(blinded, known_span_min(record)[0], mornings_min[-1]), None)
    knots = belief.fit.data.t_min.searchsorted(mornings_min - 135)
    posterior = belief.posterior
    mean, sd = posterior.mean_and_sd(posterior.filtered.predicted[:, knots])
    variance, _ = posterior.mean_and_sd(posterior.filtered.variance[:, knots])
    return [
        (morning_mmol_l(record, t), m, np.sqrt(s**2 + v), morning_mmol_l(record, until_min))
        for t, m, s, v in zip(mornings_min, mean, sd, variance, strict=True)
    ]


def mornings(records):
    rows = {"Fitted each morning, the next": [], "Fitted on three days, all later ones": []}
    for record in records:
        start_min, end_min = known_span_min(record)
        sevens = np.arange((start_min // DAY + 3) * DAY + 420, end_min, DAY)
        if len(sevens) > 1:
            rolling, fixed = rows.values()
            fixed += predict(record, sevens[0], sevens[1:])
            for seven in sevens[:-1]:
                rolling += predict(record, seven, np.array([seven + DAY]))
    print("| Prediction | Mornings | RMSE | Bias | Band coverage | RMSE of the last morning seen |")
    print("|---" * 6 + "|")
    for name, row in rows.items():
        true, mean, sd, last = np.array(row)[~np.isnan(row).any(axis=1)].T
        error = mean - true
        print(
            f"| {name} | {len(true)} | {np.sqrt(np.mean(error**2)):.2f} | {error.mean():+.2f} "
            f"| {100 * np.mean(abs(error) < 1.645 * sd):.0f} % "
            f"| {np.sqrt(np.mean((last - true) ** 2)):.2f} |"
        )


def with_known_basal(paths):
    records = []
    for record in map(read, sorted(paths)):
        try:
            known_span_min(record)
        except NoAnswerError:
            continue
        records.append(record)
    return records


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    type_2 = with_known_basal(data.glob("shanghai/Shanghai_T2DM/*"))
    pumps = [record for record in type_2 if record.has_pump]
    type_1 = with_known_basal([*data.glob("azt1d/*/*"), *data.glob("t1d-uom/Glucose Data/*")])
    hospital = with_known_basal(data.glob("shanghai/Shanghai_T1DM/*"))
    print("| Records | Estimated | Fallback | Refused | First dose over pump basal |")
    print("|---" * 5 + "|")
    answers("Shanghai type 2, whole records", pumps, 1)
    answers("Shanghai type 2, to the pump's removal", list(map(pump_days_only, pumps)), 1)
    hospital_pumps = [pump_days_only(record) for record in hospital if record.has_pump]
    answers("Shanghai type 1, to the pump's removal", hospital_pumps, 1)
    answers("AZT1D and T1D-UOM pumps", [record for record in type_1 if record.has_pump], 14)
    print()
    mornings(type_2)
