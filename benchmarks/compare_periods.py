"""How often `inspect --compare` claims a difference: the tables of docs/accuracy-type1.md.

Usage: python benchmarks/compare_periods.py [DATA_FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from type1_people import CARELESS, UNTIDY, draw_person, live

from dosefit import read
from dosefit.readers.comparison import DailyFigures, compared, daily_figures
from dosefit.record import Record, Series

LENGTHS = (3, 3), (7, 7), (14, 14), (28, 5), (5, 28), (28, 28)
PEOPLE, DAYS, SPLITS = 120, 56, 3


def verdicts(before, after, first, lengths):
    """Of some days of `before`, followed by the next days of `after`."""
    rows = np.arange(first, first + sum(lengths))
    later = rows >= first + lengths[0]
    values = {k: np.where(later, after.values[k][rows], v[rows]) for k, v in before.values.items()}
    figures = compared(DailyFigures(before.days[rows], values), later).figures
    return {figure.name for figure in figures if figure.verdict != "may_be_chance"}


def row(title, pairs, splits, names=None):
    rng, cells = np.random.default_rng(0), []
    for lengths in LENGTHS:
        found = [
            verdicts(before, after, first, lengths)
            for before, after in pairs
            for first in rng.permutation(max(len(before.days) - sum(lengths) + 1, 0))[:splits]
        ]
        claims = [bool(rows & names if names else rows) for rows in found]
        cells.append(f"{100 * np.mean(claims):.0f} % of {len(claims)}")
    print(f"| {title} | {' | '.join(cells)} |")


def simulated(**change):
    for number in range(PEOPLE):
        person = draw_person(("hovorka", "simglucose", "minimal")[number % 3], number // 3)
        therapy = person.right_therapy.scaled(**change)
        therapy = replace(therapy, delivery=("pump", "pen", "loop")[number // 3 % 3])
        habits = (UNTIDY, CARELESS)[number // 2 % 2]
        yield daily_figures(live(person, therapy, DAYS, number, habits).record())


def raised(record, mmol_l):
    sensor = record.sensor_mmol_l()
    higher = Series(sensor.t_min, sensor.values + mmol_l)
    return daily_figures(Record(glucose_mmol_l=higher, clock=record.clock))


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    paths = [*data.glob("azt1d/*/*/*.csv"), *data.glob("t1d-uom/Glucose Data/*.csv")]
    records = list(map(read, sorted(paths)))
    print(f"| Days before and after | {' | '.join(f'{a}, {b}' for a, b in LENGTHS)} |")
    print("|---" * (len(LENGTHS) + 1) + "|")
    usual, glucose = list(simulated()), {"in_range_percent", "low_percent", "mean_mmol_l"}
    row("Simulated, no change: any row", list(zip(usual, usual, strict=True)), SPLITS)
    real = [(daily, daily) for daily in map(daily_figures, records)]
    row("Real, any date: any row", real, 15)
    row("Real, any date: in range, low or mean", real, 15, glucose)
    changed = list(zip(usual, simulated(basal=0.8), strict=True))
    row("Simulated, a fifth less basal: in range, low or mean", changed, 1, glucose)
    for mmol_l in (1, 2):
        pairs = [(raised(record, 0), raised(record, mmol_l)) for record in records]
        row(f"Real, {mmol_l} mmol/L added: in range, low or mean", pairs, 5, glucose)


if __name__ == "__main__":
    main()
