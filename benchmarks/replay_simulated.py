"""The figures on replay in docs/accuracy-type1.md.

Each person lives two weeks. One day is then lived again under other therapy, with the same food
and nobody reacting, and the replay is held against that. The method was tuned on even-numbered
people; these are odd-numbered.

Usage: python benchmarks/replay_simulated.py [--people N] [--tuning]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from type1_bodies import BODIES
from type1_people import CARELESS, STEPS_PER_DAY, STEPS_PER_H, UNTIDY, draw_person, live

from dosefit.replay import Replayer

DAYS, REPLAYED_DAY = 14, 10
CASES = {
    "pump": ("pump", UNTIDY),
    "closed loop": ("loop", UNTIDY),
    "pen": ("pen", UNTIDY),
    "pump, careless": ("pump", CARELESS),
}


def changes(days, clock):
    """For each change, the replay's options and the same days as they would really have gone."""
    steps = np.arange(len(days.t_min))
    today = steps // STEPS_PER_DAY == REPLAYED_DAY
    basal = "long_acting_u" if days.delivery == "pen" else "basal_u_per_h"

    def scaled(name, factor):
        return days.changed(**{name: getattr(days, name) * np.where(today, factor, 1)})

    for factor in (0.8, 1.15):
        yield f"basal x {factor}", {"basal_factor": factor}, scaled(basal, factor)
    for factor in (0.75, 1.15):
        yield f"boluses x {factor}", {"bolus_factor": factor}, scaled("bolus_u", factor)
    at = today & (steps % STEPS_PER_DAY == 15 * STEPS_PER_H)
    time, dose_u = clock.to_datetime(days.t_min[at][0]), days.person.body.basal_u_per_h
    yield (
        "a bolus more",
        {"bolus": {time: dose_u}},
        days.changed(bolus_u=days.bolus_u + dose_u * at),
    )
    largest = np.argmax(days.bolus_u * today)
    moved_u = days.bolus_u[largest] * (np.isin(steps, largest - 6) * 1 - (steps == largest))
    doses = {clock.to_datetime(days.t_min[k]): moved_u[k] for k in (largest - 6, largest)}
    yield "a bolus 30 min sooner", {"bolus": doses}, days.changed(bolus_u=days.bolus_u + moved_u)
    yield "20 g more", {"carbs": {time: 20}}, days.changed(eaten_g=days.eaten_g + 20 * at)


def person_rows(body, number, delivery, habits):
    person = draw_person(body, number)
    off_by = 1.2 ** np.random.default_rng(number).uniform(-1, 1, 3)
    therapy = replace(person.right_therapy.scaled(*off_by), delivery=delivery)
    days = live(person, therapy, DAYS, number, habits)
    record, first = days.record(), REPLAYED_DAY * STEPS_PER_DAY
    replayer = Replayer(record)
    start, end = map(record.clock.to_datetime, days.t_min[[first, first + STEPS_PER_DAY]])
    # An evening injection acts on the day after.
    scored = STEPS_PER_DAY * (2 if delivery == "pen" else 1)
    for name, options, lived in changes(days, record.clock):
        truth = (lived.glucose_mmol_l - days.glucose_mmol_l)[first : first + scored]
        trace = replayer.replay(start, end, **options).trace[:scored]
        change, low, high = np.transpose(
            [np.subtract([p.glucose_mmol_l, p.low, p.high], p.observed_mmol_l) for p in trace]
        )
        moved = abs(truth) > 0.05
        if moved.any():
            yield {
                "change": name,
                "error %": 100 * np.linalg.norm(change - truth) / np.linalg.norm(truth),
                "held %": 100 * ((low <= truth) & (truth <= high))[moved].mean(),
                "width %": 100 * np.linalg.norm(high - low) / 2 / np.linalg.norm(truth),
                "size": change @ truth / (truth @ truth),
            }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--people", type=int, default=15, help="for each body")
    parser.add_argument("--tuning", action="store_true", help="take the even-numbered people")
    options = parser.parse_args()
    rows = pd.DataFrame(
        {"case": case, "body": body, **row}
        for case, living in CASES.items()
        for body in BODIES
        for number in range(not options.tuning, 2 * options.people, 2)
        for row in person_rows(body, number, *living)
    )
    scores = {"error %": "median", "held %": "mean", "width %": "median", "size": "median"}
    pump, factors = rows[rows.case == "pump"], rows[rows.change.str.contains(" x ")]
    for chosen, by in ((pump, "change"), (factors, "case")):
        print(chosen.groupby([by, "body"], sort=False).agg(scores).unstack().round(2).to_string())


if __name__ == "__main__":
    main()
