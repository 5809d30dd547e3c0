"""The figures on real records in docs/accuracy-type1.md.

Usage: python benchmarks/settings_real.py [DATA_FOLDER]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from dosefit import read, review_settings
from dosefit.physiology.type1 import read_diary
from dosefit.record.units import MG_DL_PER_MMOL_L

FORTNIGHT_MIN = 14 * 1440
_DIRECTIONS = {"less_insulin": -1, "keep": 0, "more_insulin": 1}


def records(data):
    for path in sorted(data.glob("azt1d/*/*/*.csv"), key=lambda p: int(p.stem.split()[-1])):
        yield f"AZT1D {path.stem.split()[-1]}", path
    for path in sorted(data.glob("t1d-uom/Glucose Data/*.csv")):
        yield f"T1D-UOM {path.stem[-4:]}", path
    for path in sorted(data.glob("shanghai/Shanghai_T1DM/*")):
        yield f"Shanghai {path.stem[:6]}", path


def directions(result):
    """For each setting and hour: 1 for more insulin, -1 for less."""
    return {
        (setting, hour): np.sign(new - now) * (1 if setting.is_background else -1)
        for setting in result.current_from
        for hour, (now, new) in enumerate(
            zip(result.current.of(setting), result.suggested.of(setting), strict=True)
        )
    }


def advice_in_halves(record):
    """The product of both halves' directions, split where the logs are complete."""
    diary = read_diary(record)
    complete = diary.used & ~diary.basal_unknown
    middle = record.clock.to_datetime(
        np.median(diary.t_min[complete if complete.any() else diary.used])
    )
    halves = record.window(until=middle), record.window(since=middle)
    results = [review_settings(half) for half in halves]
    if any(result.status == "refused" for result in results):
        return np.empty(0)
    first, second = map(directions, results)
    return np.array([first[key] * second[key] for key in first.keys() & second.keys()])


def hours_raised_before_lows(record, result):
    """Counted from the readings here, and not from the review's own figures."""
    sensor = record.sensor_mmol_l()
    low = pd.Series(sensor.values < 3.9).groupby(record.clock.minute_of_day(sensor.t_min) // 60)
    now, new = (
        np.array(one.basal_u_per_h or [one.long_acting_u_per_day or 0] * 24)
        for one in (result.current, result.suggested)
    )
    low_hours = low.mean().index[low.mean() > 0.04].astype(int)
    return sum((new > now)[[hour - 2, hour - 1]].sum() for hour in low_hours)


def fortnight_rows(record):
    """Each whole fortnight, counted back from the record's end."""
    first_min, last_min = record.span_min
    for end_min in np.arange(
        last_min, min(first_min + FORTNIGHT_MIN, last_min - 1), -FORTNIGHT_MIN
    ):
        result = review_settings(record.window(until=record.clock.to_datetime(end_min), last="14d"))
        if result.status == "refused":
            continue
        before, after = result.observed, result.replayed
        yield {
            "source": Path(record.source).stem,
            "over goal": before.low_percent > 4 or before.very_low_percent > 1,
            "serious": any(alert.code == "very_low_glucose" for alert in result.alerts),
            "changed": any(block.advice != "keep" for block in result.blocks),
            "risk raised": after.gri > before.gri,
            "GRI added": after.gri - before.gri,
            "low %": before.low_percent,
            "low replayed": after.low_percent,
        }


def pump_settings(path):
    """Control-IQ's carb ratio, and its factor from the person's own corrections, to 110 mg/dL.

    The pump takes insulin on board off a correction, so the factor is that of the fuller ones
    among those with no bolus in the 4 hours before.
    """
    table = pd.read_csv(path, parse_dates=["EventDateTime"]).sort_values("EventDateTime")
    boluses = table.query("TotalBolusInsulinDelivered > 0").drop_duplicates("EventDateTime")
    meals = boluses.query("CarbSize > 0 and FoodDelivered > 0")
    own = ~boluses.BolusType.str.contains("Automatic", na=False)
    alone = boluses[own & (boluses.EventDateTime.diff() > pd.Timedelta(hours=4))]
    high = alone.query("CGM > 130 and CorrectionDelivered > 0")
    factors = (high.CGM - 110) / high.CorrectionDelivered / MG_DL_PER_MMOL_L
    factor = factors.quantile(0.25) if len(factors) >= 5 else np.nan
    return (meals.CarbSize / meals.FoodDelivered).median(), factor


def person_row(name, path, record, result):
    halves = advice_in_halves(record)
    pump_ratio, pump_factor = pump_settings(path) if name.startswith("AZT1D") else [np.nan] * 2
    return {
        "delivery": result.delivery,
        "advice": "".join("-.+"[_DIRECTIONS[b.advice] + 1] for b in result.blocks),
        "low %": result.observed.low_percent,
        "low replayed": result.replayed.low_percent,
        "GRI": result.observed.gri,
        "GRI replayed": result.replayed.gri,
        "raised before lows": hours_raised_before_lows(record, result),
        "hours": len(halves),
        "same": (halves > 0).sum(),
        "opposite": (halves < 0).sum(),
        "U a day": result.daily_insulin_u,
        "pump ratio": pump_ratio,
        "our ratio": np.median(result.suggested.carb_ratio_g_per_u or np.nan),
        "pump factor": pump_factor,
        "our factor": np.median(result.suggested.correction_mmol_l_per_u or np.nan),
    }


def main(data):
    rows, fortnights = {}, []
    for name, path in records(data):
        record = read(path)
        fortnights += fortnight_rows(record)
        started = time.process_time()
        result = review_settings(record)
        seconds = time.process_time() - started
        if result.status == "refused":
            print(f"{name}: {result.reason}")
        else:
            rows[name] = person_row(name, path, record, result) | {"seconds": seconds}
    people = pd.DataFrame.from_dict(rows, orient="index")
    print(people.round(2).to_string())
    print(people[["raised before lows", "hours", "same", "opposite"]].sum().to_string())
    print(people[["low %", "low replayed", "GRI", "GRI replayed"]].mean().round(1).to_string())
    for setting in ("ratio", "factor"):
        times = people[f"our {setting}"] / people[f"pump {setting}"]
        print(f"Our {setting} is {times.min():.2f} to {times.max():.2f} times the pump's")
    table = pd.DataFrame(fortnights)
    print(len(table), "fortnights", table.select_dtypes(bool).sum().to_string(), sep="\n")
    print(table[table["risk raised"]].round(1).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
