"""How often the named cause of a low or high is the true one, for docs/accuracy-type1.md.

Simulated people make mistakes at random. The true cause of an episode is the mistake without
which, in a paired run of the same body, most of the episode's area beyond the threshold is gone.

Usage: python benchmarks/episode_causes.py [held-out|tuning|DATA_FOLDER]
"""

import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from settings_real import records
from type1_bodies import BODIES, MORE_BODIES, STEP_MIN, step
from type1_people import START_MIN, STEPS_PER_DAY, STEPS_PER_H, TARGET_MMOL_L, draw_person

from dosefit import NoAnswerError, read
from dosefit.episodes import find_episodes
from dosefit.physiology.type1 import fit_type1
from dosefit.record import Boluses, Record, Series

DAYS = 14
STEPS = DAYS * STEPS_PER_DAY
COHORTS = {
    "tuning": list(product(("hovorka", "simglucose"), range(0, 60, 2))),
    "held-out": list(product((*BODIES, *MORE_BODIES), range(1, 60, 2))),
}
DELIVERIES = ("pump", "pen", "loop")
# Factors on the basal and on the meal boluses, which hold for the whole fortnight.
WRONG_SETTINGS = ((1, 1), (1.3, 1), (0.7, 1), (1, 1), (1, 1.35), (1, 0.7), (1, 1))
MEAL_MISTAKES = {
    "none": 0.68,
    "late": 0.08,
    "missed": 0.05,
    "large": 0.08,
    "small": 0.05,
    "unlogged": 0.06,
}
_FOLLOWED_STEPS = 36 * STEPS_PER_H


@dataclass
class Mistake:
    """What has to be added, by step, to put it right."""

    cause: str
    insulin_u: dict = field(default_factory=dict)
    food_g: dict = field(default_factory=dict)
    lasting: bool = False


class Fortnight:
    """A person who counts carbs with an error of 20 %, and treats lows and corrects highs."""

    def __init__(self, body, number):
        self.person, self.rng = (
            draw_person(body, number),
            np.random.default_rng([number, *body.encode()]),
        )
        self.delivery = DELIVERIES[number // 2 % 3]
        basal_factor, self.bolus_factor = WRONG_SETTINGS[number // 2 % 7]
        self.appetite = min(1.0, self.person.body.weight_kg / 70)
        therapy, hour = self.person.right_therapy, np.arange(STEPS) // STEPS_PER_H % 24
        self.ratio, self.factor = therapy.carb_ratio_g_per_u[0], therapy.correction_mmol_l_per_u[0]
        self.eaten, self.logged, self.bolus, self.injected = np.zeros((4, STEPS))
        knots = self.rng.lognormal(0, 0.08, 2 * DAYS + 1)
        self.strength = np.interp(np.arange(STEPS) / 144, np.arange(len(knots)), knots)
        self.strength /= self.person.dawn[hour]
        self.error = lfilter([0.4 * np.sqrt(1 - 0.85**2)], [1, -0.85], self.rng.normal(size=STEPS))
        self.mistakes, self.stacks_at = [], set()
        self._plan_basal(therapy.basal_u_per_h[hour] / STEPS_PER_H, basal_factor)
        for day in range(DAYS):
            self._plan_day(day * STEPS_PER_DAY)
        self._live()

    def _plan_basal(self, right_u, factor):
        """Once in the fortnight there is too little, and once too much."""
        nights = self.rng.choice(np.arange(1, DAYS - 1), 2, replace=False) * STEPS_PER_DAY
        if self.delivery == "pen":
            earlier, kept = 5 * STEPS_PER_DAY, np.exp(-1 / (7 * STEPS_PER_H))
            doses = np.zeros((2, earlier + STEPS))
            doses[:, 22 * STEPS_PER_H :: STEPS_PER_DAY] = np.c_[[1, factor]] * right_u.sum() / DAYS
            doses[1, earlier + nights + 22 * STEPS_PER_H] *= (0, 1.6)
            self.injected = doses[1, earlier:]
            absorbed = lfilter([(1 - kept) ** 2], [1, -2 * kept, kept**2], doses)
            right_u, self.basal = absorbed[:, earlier:]
        else:
            self.basal = factor * right_u
            stopped = nights[0] + self.rng.integers(STEPS_PER_DAY)
            self.basal[stopped : stopped + 3 * STEPS_PER_H] = 0
            self.basal[nights[1] : nights[1] + 6 * STEPS_PER_H] *= 1.7
        self.mistakes.append(Mistake("basal", dict(enumerate(right_u - self.basal)), lasting=True))

    def _plan_day(self, midnight):
        rng = self.rng
        for hour, grams in ((7.5, 45), (12.5, 60), (18.75, 70)):
            k = midnight + round(STEPS_PER_H * rng.normal(hour, 0.6))
            self._plan_meal(k, self.appetite * grams * rng.lognormal(0, 0.25))
        if rng.random() < 0.4:
            k = midnight + round(
                STEPS_PER_H * (rng.choice([10, 15.5, 22]) + rng.uniform(-0.7, 0.7))
            )
            grams = self.appetite * rng.uniform(15, 50)
            self.eaten[k] += grams
            self.mistakes.append(Mistake("unlogged_food", food_g={k: -grams}))
        if rng.random() < 0.1:  # exercise, which no log shows
            first = midnight + round(STEPS_PER_H * rng.uniform(9, 18))
            self.strength[first : first + 2 * STEPS_PER_H] *= 2.5
            less_u = {k: -0.6 * self.basal[k] for k in range(first, first + 2 * STEPS_PER_H)}
            self.mistakes.append(Mistake("exercise", less_u))

    def _plan_meal(self, k, grams):
        rng = self.rng
        kind = rng.choice(list(MEAL_MISTAKES), p=list(MEAL_MISTAKES.values()))
        counted = round(grams * rng.lognormal(0, 0.2))
        self.eaten[k] += grams
        if kind == "unlogged":
            self.mistakes.append(Mistake("unlogged_food", food_g={k: -grams}))
            return
        given, entered = k + rng.integers(-3, 3), k
        if kind == "late":  # a pump's calculator logs the carbs with the bolus
            given = k + rng.integers(7, 19)
            entered = rng.choice([k, given])
        elif kind in ("large", "small"):  # in the dose, or else in the count
            wrong = rng.uniform(1.5, 2) if kind == "large" else rng.uniform(0.4, 0.6)
            counted, dosed = (round(wrong * grams), 1) if rng.random() < 0.4 else (counted, wrong)
        self.logged[entered] += counted
        right_u = grams / self.ratio
        if kind == "missed":
            self.mistakes.append(Mistake("missed_bolus", {k: right_u}))
            return
        units = (
            counted / self.ratio * self.bolus_factor * (dosed if kind in ("large", "small") else 1)
        )
        self.bolus[given] += units
        size = "bolus_too_large" if units > right_u else "bolus_too_small"
        self.mistakes.append(Mistake(size, {given: right_u - units}))
        if kind == "late":
            self.mistakes.append(Mistake("late_bolus", {k: units, given: -units}))

    def _live(self):
        rng, body = self.rng, self.person.body
        state, seen = body.start.copy(), np.zeros(STEPS)
        self.states, self.glucose = [], np.full(STEPS + 1, TARGET_MMOL_L)
        on_board_u, last_bolus, last_treatment, stack = 0.0, -99, -99, None
        logs_treatments = rng.random() < 0.4
        for k in range(STEPS):
            seen[k] = min(self.glucose[k] + self.error[k], 22.2)
            if self.delivery == "loop" and k >= 3:
                heading = seen[k] + 2 * (seen[k] - seen[k - 3]) - TARGET_MMOL_L
                self.basal[k] *= np.clip(1 + 0.15 * heading, 0, 2.5) * (seen[k] > 4.2)
            needed_u, awake = (seen[k] - TARGET_MMOL_L) / self.factor, k % 288 >= 7 * STEPS_PER_H
            if self.bolus[k]:
                on_time = self.eaten[max(k - 3, 0) : k + 4].any()
                self.bolus[k] += max(0.0, needed_u - on_board_u) * on_time
            elif k in self.stacks_at and seen[k] > 9:
                self.bolus[k] = stack.insulin_u[k] = needed_u
                stack.insulin_u[k] *= -1
            elif seen[k] > 12 and awake and k - last_bolus > 24 and rng.random() < 0.1:
                self.bolus[k] = max(0.0, needed_u - on_board_u)
                if rng.random() < 0.3:  # and again, twice, with no thought of what is on board
                    self.bolus[k] = needed_u
                    stack = Mistake("stacked_corrections", {k: -min(on_board_u, needed_u)})
                    self.stacks_at = set((k + rng.integers(6, 13, 2).cumsum()).tolist())
                    self.mistakes.append(stack)
            self.bolus[k] = round(self.bolus[k] * 20) / 20
            noticed = rng.random() < (0.5 if awake or seen[k] < 3 else 0.12)
            if seen[k] < 3.8 and k - last_treatment >= 5 and noticed:
                grams, last_treatment = 15 * self.appetite, k
                if rng.random() < 0.2:
                    more_g = self.appetite * rng.uniform(30, 60)
                    self.mistakes.append(Mistake("overtreated_low", food_g={k: -more_g}))
                    grams += more_g
                self.eaten[k] += grams
                self.logged[k] += round(grams) * logs_treatments
            last_bolus = k if self.bolus[k] else last_bolus
            on_board_u = on_board_u * np.exp(-STEP_MIN / 120) + self.bolus[k]
            self.states.append(state.copy())
            insulin_u = (self.bolus[k] + self.basal[k]) * self.strength[k]
            self.glucose[k + 1] = step(body.kind, state, body.parameters, self.eaten[k], insulin_u)
        self.glucose = self.glucose[:-1]

    def record(self):
        t_min, pen = START_MIN + STEP_MIN * np.arange(STEPS), self.delivery == "pen"
        nightly = slice(22 * STEPS_PER_H, None, STEPS_PER_DAY)
        return Record(
            glucose_mmol_l=Series(t_min, np.clip(self.glucose + self.error, 2.2, 22.2)),
            basal_u_per_h=Series() if pen else Series(t_min, STEPS_PER_H * self.basal),
            bolus_u=Boluses.at_once(t_min[self.bolus > 0], self.bolus[self.bolus > 0]),
            long_acting_u=Series(t_min[nightly], self.injected[nightly]) if pen else Series(),
            carbs_g=Series(t_min[self.logged > 0], self.logged[self.logged > 0]),
            source=self.person.name,
        )

    def effect_of_mending(self, mistake):
        """On glucose, with all else that the person and the pump did left as it was."""
        body, first = self.person.body, min([*mistake.insulin_u, *mistake.food_g])
        last = STEPS - 1 if mistake.lasting else min(first + _FOLLOWED_STEPS, STEPS - 1)
        state, effect = self.states[first].copy(), np.zeros(STEPS)
        for k in range(first, last):
            insulin_u = max(self.bolus[k] + self.basal[k] + mistake.insulin_u.get(k, 0), 0)
            food_g = max(self.eaten[k] + mistake.food_g.get(k, 0), 0.0)
            mended = step(body.kind, state, body.parameters, food_g, insulin_u * self.strength[k])
            effect[k + 1] = mended - self.glucose[k + 1]
        return effect

    def truth(self):
        return [m.cause for m in self.mistakes], np.array(
            [self.effect_of_mending(m) for m in self.mistakes], dtype=np.float32
        )


def true_cause(record, episode, causes, effects):
    """There is none if no single mistake accounts for half of the episode."""
    first, last = (
        round((record.clock.to_minutes(t) - START_MIN) / STEP_MIN)
        for t in (episode.start, episode.end)
    )
    last = max(last, first + 1)  # a single reading can be a low
    sign, threshold = (1, 10) if episode.kind == "high" else (-1, 3.9)
    beyond = (sign * (record.glucose_mmol_l.values[first:last] - threshold)).clip(0)
    helps = -sign * effects[:, first:last]
    left = (beyond - helps).clip(0).sum(axis=1) / beyond.sum()
    # Of those that remove enough, the largest: any of several may remove a shallow episode.
    size = np.where((left <= 0.5) & (helps.max(axis=1) > 1), helps @ beyond, 0)
    return causes[size.argmax()] if size.any() else "none"


def print_tables(rows):
    all_ = pd.DataFrame(rows, columns=["body", "delivery", "kind", "named", "true"])
    all_["right"], all_["all"] = all_.named == all_.true, "all"
    known = all_[all_.true != "none"]
    named = known[known.named != "unknown"]
    for by in ("all", "body", "delivery", "kind"):
        table = {
            "episodes": all_.groupby(by).size(),
            "with a true cause": known.groupby(by).size(),
            "of those, unknown %": 100 * (known.named == "unknown").groupby(known[by]).mean(),
            "named right %": 100 * named.groupby(by).right.mean(),
            "right % of all named": 100 * all_[all_.named != "unknown"].groupby(by).right.mean(),
        }
        print(pd.DataFrame(table).round(0).to_string(header=by == "all"))
    table = {
        "named": named.groupby(["kind", "named"]).size(),
        "right %": 100 * named.groupby(["kind", "named"]).right.mean(),
        "true": known.groupby(["kind", "true"]).size(),
        "found %": 100 * known.groupby(["kind", "true"]).right.mean(),
    }
    print(pd.DataFrame(table).round(0).to_string())
    print(pd.crosstab([all_.kind, all_.named], all_.true).to_string())


def print_simulated(cohort):
    rows = []
    for body, number in cohort:
        days = Fortnight(body, number)
        record, truth = days.record(), days.truth()
        rows += [
            (body, days.delivery, e.kind, e.cause, true_cause(record, e, *truth))
            for e in find_episodes(record, fit_type1(record))
        ]
    print_tables(rows)


def print_real(data):
    """Nobody knows the true causes here, so these are only the shares of each."""
    rows, people, days, seconds = [], 0, 0, 0.0
    for _, path in records(data):
        with suppress(NoAnswerError):
            record = read(path)
            fit, before = fit_type1(record), time.process_time()
            rows += [(e.kind, e.cause) for e in find_episodes(record, fit)]
            seconds += time.process_time() - before
            people, days = people + 1, days + len(fit.diary.t_min) / STEPS_PER_DAY
    table = pd.DataFrame(rows, columns=["kind", "cause"])
    print(f"{people} people, {len(rows)} episodes, {14e3 * seconds / days:.0f} ms a fortnight")
    print((100 * pd.crosstab(table.cause, table.kind, normalize="columns")).round())


if __name__ == "__main__":
    chosen = sys.argv[1] if sys.argv[1:] else "held-out"
    print_simulated(COHORTS[chosen]) if chosen in COHORTS else print_real(Path(chosen))
