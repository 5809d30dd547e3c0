"""Why real people's insulin curves are shallower than their correction factors.

Each real record keeps its logs and its residual: the glucose that its fitted curves leave
unexplained, unlogged food included. Known responses take the place of the fitted ones.

Usage: python benchmarks/response_planted.py [DATA_FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from response_real import records
from scipy.signal import lfilter

from dosefit import NoAnswerError, fit_response, read
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, fit_type1
from dosefit.physiology.type1.intake import convolve
from dosefit.record import Series
from dosefit.record.units import MG_DL_PER_MMOL_L, SENSOR_RANGE_MMOL_L
from dosefit.response.curves import fitted_curves, settled

# Times the 1700 rule. The fit's prior is at 0.4 of it.
PLANTED_SHARES = (0.25, 0.4, 0.6, 1.0)
MOVED_DAYS = 5


def lagged(*lags_min):
    """A curve over one day with a peak of 1, and not of the model's own shapes."""
    curve = np.arange(BINS_PER_DAY) == 0
    for minutes in lags_min:
        curve = lfilter([1], [1, -np.exp(-BIN_MIN / minutes)], curve)
    return curve / curve.max()


DROP, RISE = lagged(50, 50, 40, 150), lagged(35, 35, 150)


def response(diary, insulin_curve, carb_curve):
    pairs = (diary.insulin_u, insulin_curve), (diary.food_g, carb_curve)
    return sum(convolve(amounts - amounts[diary.used].mean(), curve) for amounts, curve in pairs)


def planted_rows(record):
    fit = fit_type1(record)
    diary, curves = fit.diary, fitted_curves(fit)
    tail = np.exp(-fit.estimate.parameters.return_rate * BIN_MIN * np.arange(1, BINS_PER_DAY))
    insulin, carbs = (
        np.append(curve, curve[-1] * tail)
        for curve in (curves.insulin_mmol_l_per_u, curves.carbs_mmol_l_per_g)
    )
    residual = diary.glucose_mmol_l - response(diary, insulin, carbs)
    rule = 1700 / MG_DL_PER_MMOL_L / (1440 * fit.estimate.parameters.mean_insulin)
    yield {"residual": "real record", "planted": 0, "estimate / rule": -insulin.min() / rule}
    # The planted meal is balanced by the same bolus as the fitted one.
    per_drop = (
        settled(carbs[:97]) / -settled(insulin[:97]) * settled(DROP[:97]) / settled(RISE[:97])
    )
    real = diary.glucose_mmol_l[diary.used]
    moved = np.roll(residual, MOVED_DAYS * BINS_PER_DAY)
    for name, rest in ("same days", residual), ("other days", moved):
        for share in PLANTED_SHARES:
            isf = share * rule
            glucose = rest + response(diary, -isf * DROP, isf * per_drop * RISE)
            kept = diary.used & ~np.isnan(glucose)
            # Nobody reacts to the planted swings, so they are lifted clear of the sensor's floor.
            glucose += np.quantile(real, 0.01) - np.quantile(glucose[kept], 0.01)
            readings = Series(diary.t_min, np.maximum(glucose, SENSOR_RANGE_MMOL_L[0]))[kept]
            result = fit_response(replace(record, glucose_mmol_l=readings, out_of_range=Series()))
            low, high = result.isf_mmol_l_per_u_interval
            yield {
                "residual": name,
                "planted": share,
                "estimate / rule": result.isf_mmol_l_per_u / rule,
                "estimate / planted": result.isf_mmol_l_per_u / isf,
                "glucose SD / real": readings.values.std() / real.std(),
                "holds": float(low <= isf <= high),
            }


def main(data):
    rows = []
    for name, path in records(data):
        try:
            rows += planted_rows(read(path))
        except NoAnswerError as error:
            print(f"{name}: {error.reason}")
    groups = pd.DataFrame(rows).groupby(["residual", "planted"], sort=False)
    table = groups.median().assign(holds=groups["holds"].mean(), people=groups.size())
    print(f"Medians, and the share of intervals that hold the truth\n{table.round(2).to_string()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
