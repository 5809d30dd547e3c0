"""The figures on real records in docs/accuracy-type1.md, and the thesis's figures.

Usage: python benchmarks/response_real.py [DATA_FOLDER]
"""

import sys
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from dosefit import fit_response, read
from dosefit.physiology.type1 import read_diary
from dosefit.record.units import MIN_PER_DAY
from dosefit.response.curves import ISF

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PICTURED = "AZT1D 5"


def records(data):
    for path in sorted(data.glob("azt1d/*/*/*.csv"), key=lambda p: int(p.stem.split()[-1])):
        yield f"AZT1D {path.stem.split()[-1]}", path
    for path in sorted(data.glob("t1d-uom/Glucose Data/*.csv")):
        yield f"T1D-UOM {path.stem[-4:]}", path


def halves(record):
    """Split where the days with every log kept are half over."""
    diary = read_diary(record)
    middle = np.median(diary.t_min[diary.used])
    sensor = "glucose_mmol_l", "out_of_range"
    later = {name: getattr(record, name).between(middle, np.inf) for name in sensor}
    return record.until(middle), replace(record, **later)


def fortnights_isf(record):
    """Of the last three, as far as they give an answer."""
    end_min, to_datetime = record.glucose_mmol_l.t_min[-1], record.clock.to_datetime
    for until_min in end_min - 14 * MIN_PER_DAY * np.arange(3):
        if until_min > record.glucose_mmol_l.t_min[0]:
            since, until = to_datetime(until_min - 14 * MIN_PER_DAY), to_datetime(until_min)
            if (result := fit_response(record.window(since=since, until=until))).status == "ok":
                yield result.isf_mmol_l_per_u


def pump_ratio(path):
    table = pd.read_csv(path).query("CarbSize > 0 and FoodDelivered > 0")
    return (table.CarbSize / table.FoodDelivered).median()


def person_row(name, path, record, result):
    first, second = (fit_response(half) for half in halves(record))
    day = result.by_hour
    return {
        "days": result.days,
        "U a day": result.daily_insulin_u,
        "ISF": result.isf_mmol_l_per_u,
        "prior share": result.prior_share[ISF],
        "first": first.isf_mmol_l_per_u,
        "second": second.isf_mmol_l_per_u,
        "first U": first.daily_insulin_u,
        "second U": second.daily_insulin_u,
        "fortnights": np.diff(np.log(list(fortnights_isf(record)))),
        "CSF": result.csf_mmol_l_per_g,
        "ratio": result.carb_ratio_g_per_u,
        "pump ratio": pump_ratio(path) if name.startswith("AZT1D") else None,
        "rhythm": bool(day.isf_mmol_l_per_u or day.carb_ratio_g_per_u),
    }


def report_default(people):
    print(people.drop(columns="fortnights").round(2).to_string())
    print(f"\nPlausible (0.2 to 12): {people.ISF.between(0.2, 12).sum()} of {len(people)}")
    print(f"Mostly the prior: {(people['prior share'] > 0.5).sum()}")
    both = people[["first", "second"]]
    for name, pair in (
        ("ISF", both),
        ("ISF x daily U", both * people[["first U", "second U"]].values),
    ):
        apart = (pair.max(axis=1) / pair.min(axis=1) - 1).median()
        r, log_r = (table.corr().iloc[0, 1] for table in (pair, np.log(pair)))
        print(f"Halves, {name}: {apart:.0%} apart, r = {r:.2f} ({log_r:.2f} of logarithms)")
    apart = np.expm1(abs(np.concatenate(list(people.fortnights))))
    print(f"Successive fortnights: {np.median(apart):.0%} apart in {len(apart)} pairs")
    to_pump = (people.ratio / people["pump ratio"]).dropna()
    print(f"Ratio to the pump's: {abs(to_pump - 1).median():.0%} apart in {len(to_pump)} people,")
    print(f"  from {to_pump.min():.2f} to {to_pump.max():.2f} times it")


def draw_stretch(axes, stretch, days):
    axes.plot(stretch.days, np.array(stretch.glucose_mmol_l, float), "k.", ms=2, label="readings")
    for name, fitted in stretch.fitted_mmol_l.items():
        axes.plot(stretch.days, np.array(fitted, float), lw=1, label=name)
    axes.set(xlabel="days", ylabel="glucose, mmol/L", xlim=(-days / 50, days))


def draw_thesis(result):
    figure, ((whole, curves), (lunch, detail)) = plt.subplots(2, 2, figsize=(10, 6), layout="tight")
    draw_stretch(whole, result.stretch, 4)
    for name, rise in result.subset_carbs_mmol_l_per_g.items():
        curves.plot(np.divide(result.curves.minutes, 60), rise, label=name)
    curves.axhline(0, color="0.6", lw=0.5)
    curves.set(xlabel="hours", ylabel="mmol/L per g")
    draw_stretch(lunch, result.subset_stretch, 6.3)
    draw_stretch(detail, result.subset_stretch, 0.17)
    titles = "1. All data", "2. Carb response at lunch", "3. Lunch", "4. Lunch, detail"
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_title(title, loc="left")
        if axes is not lunch:
            axes.legend(fontsize=8, loc="lower right", ncols=2)
    figure.savefig(IMAGES / "thesis-figures.png", dpi=80)


def main(data):
    people, scores, dips = {}, [], []
    for name, path in records(data):
        record = read(path)
        result = fit_response(record)
        if result.status == "refused":
            print(f"{name}: {result.reason}")
            continue
        people[name] = person_row(name, path, record, result)
        thesis = fit_response(record, "thesis")
        scores.append(thesis.scores_frame())
        if thesis.csf_mmol_l_per_g is not None:
            curves = thesis.subset_carbs_mmol_l_per_g
            dips.append({fit: min(rise) < -0.01 for fit, rise in curves.items()})
        if name == PICTURED:
            draw_thesis(thesis)
    report_default(pd.DataFrame.from_dict(people, orient="index"))
    print("The thesis: percent explained, median of the people")
    print(
        (100 * pd.concat(scores).groupby(["data", "model"], sort=False).median())
        .round()
        .to_string()
    )
    print(f"Lunch carb curves that go under -0.01 mmol/L per g, of {len(dips)}:")
    print(pd.DataFrame(dips).sum().to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"))
