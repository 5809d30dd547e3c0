"""People of every size, in six bodies and each with habits of their own, and their true curves."""

from dataclasses import dataclass, replace

import numpy as np
from type1_bodies import BODIES, MORE_BODIES, step
from type1_people import STEPS_PER_DAY, Habits, draw_person, live, run

from dosefit.record import Record

ALL_BODIES = BODIES + MORE_BODIES
DAILY_U = (8, 150)
_PAIRED_STEPS, _BETWEEN_FORKS = 72, 67


@dataclass(frozen=True)
class Known:
    body: str
    habits: Habits
    delivery: str
    daily_u: float
    record: Record
    insulin_mmol_l_per_u: np.ndarray
    """One row for each paired run, every 5 minutes for 6 hours."""
    carbs_mmol_l_per_g: np.ndarray


def draw_habits(rng, body):
    def some(chance, low, high):
        return rng.uniform(low, high) * (rng.random() < chance)

    return Habits(
        miscount_log_sd=rng.uniform(0.1, 0.35),
        forgotten_meals=some(0.4, 0, 0.15),
        unlogged_meals=some(0.3, 0, 0.2),
        snacks_per_day=some(0.8, 0, 2.5),
        bolus_jitter_min=some(0.5, 0, 20),
        treats_under_mmol_l=rng.uniform(3.5, 4.6),
        corrects_over_mmol_l=rng.choice([10, 12, 14, 30]),
        sensitivity_log_sd=some(0.7, 0.05, 0.25),
        unbolused_meals=some(0.3, 0, 0.12),
        appetite=rng.uniform(0.7, 1.6),
        logs_snacks=rng.random() < 0.35,
        meal_log_sd=rng.uniform(0.15, 0.45),
        meal_time_sd_h=rng.uniform(0.3, 0.9),
        count_bias=1 + some(0.4, -0.2, 0.1),
        late_min=some(0.3, 0, 20),
        # Its stomach takes each bite for a new meal, and has a slow phase of its own.
        slow_share=some(0.4, 0.2, 0.6) * (body != "simglucose"),
        dose_log_sd=some(0.3, 0, 0.2),
        corrects_at_meals=rng.random() < 0.9,
        logs_treatments=rng.random() < 0.4,
        sensor_sd_mmol_l=rng.uniform(0.25, 0.7),
        sensor_memory=rng.uniform(0.7, 0.95),
    )


def known_person(body, number):
    """Everything follows from `number`. Doses and meals are scaled, which gives another size.

    Raises `ValueError` for the rare body of Hovorka that needs no insulin.
    """
    rng = np.random.default_rng([ALL_BODIES.index(body), number, 1])
    person, habits = draw_person(body, number, rng.choice([0, 0.3])), draw_habits(rng, body)
    delivery = rng.choice(["pump", "loop", "pen"], p=[0.45, 0.35, 0.2])
    off_by = rng.lognormal([-0.1, 0.12, 0.1], [0.15, 0.22, 0.25])
    therapy = replace(person.right_therapy.scaled(*off_by), delivery=delivery)
    days = rng.choice([7, 14, 28], p=[0.15, 0.6, 0.25])
    lived = live(person, therapy, days, number, habits)
    if lived.glucose_mmol_l.mean() > 13:  # nobody stays on such settings
        lived = live(person, replace(person.right_therapy, delivery=delivery), days, number, habits)
    daily_u = np.exp(rng.uniform(*np.log(DAILY_U)))
    u = daily_u / (24 * lived.basal_u_per_h.mean() + STEPS_PER_DAY * lived.bolus_u.mean())
    g = 200 * (daily_u / 45) ** 0.3 * rng.lognormal(0, 0.2) / (lived.eaten_g.sum() / days)
    scaled = replace(
        lived,
        **{
            name: u * getattr(lived, name) for name in ("basal_u_per_h", "bolus_u", "long_acting_u")
        },
        logged_g=np.round(g * lived.logged_g),
    )
    insulin, carbs = true_changes(lived, 1 / u, 10 / g)
    return Known(body, habits, str(delivery), daily_u, scaled.record(), insulin, carbs / 10)


def true_changes(lived, more_u, more_g):
    """Of paired runs that fork off these days, with that much more insulin and then food."""
    body, changes = lived.person.body, []
    insulin_u = (lived.bolus_u + lived.basal_u_per_h / 12) * lived.strength
    state = body.start.copy()
    for k in range(len(insulin_u) - _PAIRED_STEPS - 1):
        if k % _BETWEEN_FORKS == _BETWEEN_FORKS - 1:
            span, first = slice(k, k + _PAIRED_STEPS + 1), np.arange(_PAIRED_STEPS + 1) == 0
            eaten_g, given_u = lived.eaten_g[span], insulin_u[span]
            dosed = eaten_g, given_u + first * more_u * lived.strength[span].mean()
            runs = (eaten_g, given_u), dosed, (eaten_g + first * more_g, given_u)
            same, *others = (run(body.kind, state.copy(), body.parameters, *x) for x in runs)
            changes.append(others - same)
        step(body.kind, state, body.parameters, lived.eaten_g[k], insulin_u[k])
    return np.transpose(changes, (1, 0, 2))
