"""The figures on simulated people in docs/accuracy-type1.md. About two minutes.

The fit was tuned on even-numbered people, and on no one of the body `saturating`.

Usage: python benchmarks/response_simulated.py [--people N]
"""

import argparse
from contextlib import suppress

import pandas as pd
from response_cohort import ALL_BODIES, known_person

from dosefit import fit_response
from dosefit.response.curves import CSF, ISF, RATIO

FIGURES = {"ISF": ISF, "CSF": CSF, "ratio": RATIO}
THIRDS = ["low", "middle", "high"]


def cohort(count):
    for body in ALL_BODIES:
        for number in range(1, 2 * count, 2):
            with suppress(ValueError):
                yield known_person(body, number)


def compare(person):
    insulin, carbs = person.insulin_mmol_l_per_u, person.carbs_mmol_l_per_g
    result = fit_response(person.record)
    truths = {
        ISF: -insulin.min(axis=1).mean(),
        CSF: carbs.max(axis=1).mean(),
        RATIO: -insulin[:, -25:].mean() / carbs[:, -25:].mean(),
    }
    row = {
        "body": person.body,
        "delivery": person.delivery,
        "daily U": person.daily_u,
        "days": round(result.days / 7) * 7,
        "true ISF": truths[ISF],
        "true ISF x daily U": truths[ISF] * person.daily_u,
        "marked": ISF in result.mostly_prior,
        "thesis": fit_response(person.record, "thesis").isf_mmol_l_per_u / truths[ISF],
    }
    for name, key in FIGURES.items():
        low, high = getattr(result, f"{key}_interval")
        row[name], row[f"holds {name}"] = (
            getattr(result, key) / truths[key],
            low < truths[key] < high,
        )
        row[f"width {name}"] = high / low
    return row


def summary(people):
    row = {"people": len(people)}
    for name in FIGURES:
        row[name] = f"{abs(people[name] - 1).median():.0%} ({people[f'holds {name}'].mean():.0%})"
        row[f"{name} bias"] = f"{people[name].median() - 1:+.0%}"
        row[f"{name} high/low"] = f"{people[f'width {name}'].median():.1f}"
    row["marked"] = f"{people.marked.mean():.0%}"
    row["ISF held, unmarked"] = f"{people['holds ISF'][~people.marked].mean():.0%}"
    row["ISF by the thesis"] = f"{abs(people.thesis - 1).median():.0%}"
    return pd.Series(row)


def report(people):
    sizes = pd.cut(people["daily U"], [8, 15, 40, 80, 150]).rename("size")
    for by in lambda _: "all", people.body, people.delivery, people.days, sizes:
        print(people.groupby(by, observed=True).apply(summary).to_string(), "\n")
    for measure in "true ISF", "true ISF x daily U":
        third = people.groupby("body")[measure].transform(pd.qcut, 3, THIRDS).rename("third")
        print(f"Intervals that hold, in each body's thirds by {measure}")
        held = people.groupby(["body", third], observed=True)[["holds ISF", "holds CSF"]].mean()
        print(held.unstack().round(2).to_string())
        print(people.groupby(pd.qcut(people[measure], 3), observed=True).apply(summary).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--people", type=int, default=90, help="for each body")
    report(pd.DataFrame(map(compare, cohort(parser.parse_args().people))))
