"""The simulation tables of docs/validation-response.md. About three minutes.

Usage: python benchmarks/response_simulated.py [CACHE_FOLDER]
"""

import pickle
import sys
import tempfile
from pathlib import Path

import pandas as pd
import simglucose_cohort as simglucose

from dosefit import fit_response
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.response.figures import CSF, ISF, RATIO
from dosefit.simulation import Cohort, Conditions, Meals, simulate
from dosefit.simulation.hovorka_therapy import ClosedLoop, OpenLoop, true_responses

# The method was tuned on the odd-numbered people (positions 0, 2, ...) with seeds under 100.
SEED = 100
MEALS = Meals(
    at_hours=(7.5, 12.5, 16, 19),
    carbs_g=(45, 60, 20, 70),
    size_spread=0.4,
    time_spread_min=45,
    miscount_sd=0.2,
)


def compare(record, insulin, carbs, **more):
    """One person's truths and estimates. The true curves are [paired runs, 0 to 6 h]."""
    result, thesis = fit_response(record), fit_response(record, "thesis")
    row = {
        f"true {ISF}": -insulin.min(axis=1).mean(),
        f"true {CSF}": carbs.max(axis=1).mean(),
        f"true {RATIO}": -insulin[:, -25:].mean() / carbs[:, -25:].mean(),
        "mean curve's peak": carbs.mean(axis=0).max(),
        "thesis": thesis.isf_mmol_l_per_u,
        "1700 rule": 1700 / result.daily_insulin_u / MG_DL_PER_MMOL_L,
        "flagged": ISF in result.mostly_prior,
        "rhythm": bool(result.by_hour.isf_mmol_l_per_u or result.by_hour.carb_ratio_g_per_u),
    }
    for key in ISF, CSF, RATIO:
        low, high = getattr(result, f"{key}_interval")
        row |= {key: getattr(result, key), f"holds {key}": low <= row[f"true {key}"] <= high}
        row[f"width {key}"] = high / low
    return row | more


def error(people, estimate, truth):
    return f"{(people[estimate] / people[truth] - 1).abs().median():.0%}"


def summary(people):
    row = {"records": len(people)}
    for name, key in ("ISF", ISF), ("CSF", CSF), ("ratio", RATIO):
        row[name] = f"{error(people, key, f'true {key}')} ({people[f'holds {key}'].mean():.0%})"
    row["ISF bias"] = f"{(people[ISF] / people[f'true {ISF}']).median() - 1:+.0%}"
    row["ratio bias"] = f"{(people[RATIO] / people[f'true {RATIO}']).median() - 1:+.0%}"
    row["ISF high/low"] = f"{people[f'width {ISF}'].median():.1f}"
    row |= {name: f"{people[name].mean():.0%}" for name in ("flagged", "rhythm")}
    row |= {name: error(people, name, f"true {ISF}") for name in ("thesis", "1700 rule")}
    if "therapy" in people:
        row["CSF to mean curve"] = error(people, CSF, "mean curve's peak")
        row["ratio to therapy"] = error(people, RATIO, "therapy")
        row["least"] = f"{(people[RATIO] / people['therapy']).min():.2f}"
        to_truth = people["correction factor"] / people[f"true {ISF}"]
        row["correction factor / true ISF"] = f"{to_truth.median():.1f}"
    return row


def simglucose_people(cache):
    for habit, (name, habits) in enumerate(simglucose.HABITS.items()):
        for number in range(30):
            for closed_loop in False, True:
                seed = SEED + 2 * habit + closed_loop
                path = cache / f"simglucose-{seed}-{number}.pickle"
                if not path.exists():
                    path.write_bytes(
                        pickle.dumps(simglucose.simulate(number, seed, habits, closed_loop))
                    )
                person = pickle.loads(path.read_bytes())
                yield compare(
                    person.record,
                    person.insulin_mmol_l_per_u,
                    person.carbs_mmol_l_per_g,
                    therapy=person.therapy_ratio_g_per_u,
                    **{"correction factor": simglucose.SETTINGS.CF[number] / MG_DL_PER_MMOL_L},
                    habits=name,
                    loop="closed" if closed_loop else "open",
                    held_out=number % 2 == 1,
                )


def hovorka_people(pump):
    people = Cohort(body="hovorka").draw(range(32), SEED)
    lived = simulate(people, Conditions(meals=MEALS), pump, 14 * 24)
    return pd.DataFrame(map(compare, lived.records(), *true_responses(lived)))


def show(groups):
    print(
        pd.DataFrame({name: summary(people) for name, people in groups.items()}).T.to_string(), "\n"
    )


def main(cache):
    everyone = pd.DataFrame(simglucose_people(cache))
    standard = everyone[everyone.habits.isin(["punctual", "varied"])]
    groups = {"all": standard, "held out": standard[standard.held_out]}
    show(
        groups
        | {" ".join(key): group for key, group in everyone.groupby(["habits", "loop"], sort=False)}
    )
    show(
        {
            "open loop": hovorka_people(OpenLoop()),
            "closed loop": hovorka_people(ClosedLoop()),
            "closed loop, half the bolus": hovorka_people(ClosedLoop(bolus_factor=0.5)),
            "one ratio": hovorka_people(OpenLoop(correction_factor=0)),
        }
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
