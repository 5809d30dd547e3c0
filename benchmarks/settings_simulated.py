"""Settings in use: the simulated tables of docs/accuracy-type1.md.

People start on flat settings that are each off by up to a factor of 1.6, and live three fortnights,
each on the last suggestion. The method was tuned on even-numbered people; these are odd-numbered.

Usage: python benchmarks/settings_simulated.py [--people N] [--autotune] [--tuning]
"""

import argparse
from dataclasses import astuple, replace
from itertools import product

import numpy as np
import pandas as pd
from settings_peers import autotune, simple_rule
from type1_bodies import BODIES
from type1_people import CARELESS, UNTIDY, Therapy, draw_person, live

import dosefit
from dosefit.settings.schedules import Block, Setting

FORTNIGHTS, SCORED_DAYS, SCORED_SEED = 3, 56, 100


def review(days, therapy):
    pen = therapy.delivery == "pen"
    return dosefit.review_settings(
        days.record(),
        basal=None if pen else therapy.basal_u_per_h,
        carb_ratio=therapy.carb_ratio_g_per_u,
        correction_factor=therapy.correction_mmol_l_per_u,
    )


def by_dosefit(days, therapy):
    result = review(days, therapy)

    def followed(*settings):
        """One that is not reviewed stays as it is."""
        known = (one.of(s) for one in (result.suggested, result.current) for s in settings)
        return np.array(next(filter(None, known)))

    return Therapy(
        followed(Setting.BASAL, Setting.LONG_ACTING) / (24 if therapy.delivery == "pen" else 1),
        followed(Setting.CARB_RATIO),
        followed(Setting.CORRECTION),
        therapy.delivery,
    )


def wrong_therapy(right, number, off_by=1.6):
    flat = replace(right, basal_u_per_h=np.full(24, right.basal_u_per_h.mean()))
    return flat.scaled(*off_by ** np.random.default_rng(number).uniform(-1, 1, 3))


def course(adviser, body, number, delivery="pump", habits=UNTIDY, off_by=1.6):
    """One person's risk index and time under 3.9 at the start, at the end and on right settings."""
    person = draw_person(body, number)
    right = replace(person.right_therapy, delivery=delivery)
    therapy = start = wrong_therapy(right, number, off_by)
    for fortnight in range(FORTNIGHTS):
        therapy = adviser(live(person, therapy, 14, number + 1000 * fortnight, habits), therapy)
    row = {}
    for name, lived_on in (("start", start), ("end", therapy), ("right", right)):
        metrics = live(person, lived_on, SCORED_DAYS, SCORED_SEED, habits).metrics()
        row |= {f"gri_{name}": metrics.gri, f"low_{name}": metrics.low_percent}
    return row


def summary(rows):
    people = pd.DataFrame(rows)
    mean = people.mean()
    more_lows = (people.low_end > people.low_start + 1) & (people.low_end > 4)
    return {
        "people": len(people),
        **mean[["gri_start", "gri_end", "gri_right", "low_start", "low_end", "low_right"]],
        "closed %": 100 * (mean.gri_start - mean.gri_end) / (mean.gri_start - mean.gri_right),
        "harmed": ((people.gri_end > people.gri_start + 5) | more_lows).sum(),
    }


def first_review(body, number):
    """Each block's estimate and interval beside the right setting."""
    person = draw_person(body, number)
    therapy = wrong_therapy(person.right_therapy, number)
    right = dict(
        zip(("basal", "carb_ratio", "correction"), astuple(person.right_therapy)[:3], strict=True)
    )
    for block in review(live(person, therapy, 14, number), therapy).blocks:
        truth = right[block.setting][
            Block(block.setting, block.from_hour, block.to_hour).hours
        ].mean()
        yield {
            "setting": block.setting,
            "start off %": 100 * abs(np.log(block.current / truth)),
            "estimate off %": 100 * abs(np.log(block.estimate / truth)),
            "interval holds %": 100 * (block.interval[0] <= truth <= block.interval[1]),
        }


def basal_change_percent(adviser, body, number, habits, times_right):
    """Over the day, after one fortnight on so many times the right basal."""
    person = draw_person(body, number)
    therapy = person.right_therapy.scaled(basal=times_right)
    basal = adviser(live(person, therapy, 14, number, habits), therapy).basal_u_per_h
    return 100 * (basal.sum() / therapy.basal_u_per_h.sum() - 1)


def hidden_food_table(advisers, numbers):
    table = {}
    for (name, habits), adviser, times in product(HIDDEN_FOOD.items(), advisers, (1.0, 1.2)):
        changes = np.array(
            [basal_change_percent(adviser, b, n, habits, times) for b in BODIES for n in numbers]
        )
        table[name, adviser.__name__, f"{times} x right"] = {
            "mean change %": changes.mean(),
            "raised by over 5 %": (changes > 5).sum(),
        }
    return pd.DataFrame(table).T.unstack()


CASES = {
    "pump": {},
    "closed loop": {"delivery": "loop"},
    "pen": {"delivery": "pen"},
    "pump, careless": {"habits": CARELESS},
    "pump, starting near right": {"off_by": 1.0},
}
HIDDEN_FOOD = {
    "three snacks a day": replace(UNTIDY, snacks_per_day=3),
    "a snack every night": replace(UNTIDY, daily_snack_hour=22),
    "eats under 5.5 mmol/L": replace(UNTIDY, treats_under_mmol_l=5.5),
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--people", type=int, default=40, help="for each body")
    parser.add_argument("--autotune", action="store_true", help="compare with oref0")
    parser.add_argument("--tuning", action="store_true", help="take the even-numbered people")
    options = parser.parse_args()
    numbers = range(not options.tuning, 2 * options.people, 2)
    runs = [(name, by_dosefit, case, numbers) for name, case in CASES.items()]
    runs += [("pump, simple rule", simple_rule, {}, numbers)]
    if options.autotune:  # which is slow
        runs += [(f"first 10, {f.__name__}", f, {}, numbers[:10]) for f in (by_dosefit, autotune)]
    table = {
        (name, body): summary([course(adviser, body, number, **case) for number in chosen])
        for name, adviser, case, chosen in runs
        for body in BODIES
    }
    print(pd.DataFrame(table).T.round(1).to_string(), flush=True)
    blocks = pd.DataFrame(row for b in BODIES for n in numbers for row in first_review(b, n))
    print(blocks.groupby("setting").mean().round().to_string())
    advisers = [by_dosefit] + [autotune] * options.autotune
    print(hidden_food_table(advisers, numbers[:6]).round(1).to_string())


if __name__ == "__main__":
    main()
