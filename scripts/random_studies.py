"""Simulated studies of every kind that the default dose method takes, drawn at random.

Each batch has its own body, shifted typical values, disturbances, sensor, meals and protocol, so
that what is learned from them belongs to no one cohort. The type 2 Hovorka body is never drawn:
it is kept for validation.
"""

from dataclasses import replace

import numpy as np

from dosefit.physiology.insulins import long_acting_insulin
from dosefit.record import Record, Series
from dosefit.simulation import (
    FASTING,
    Cohort,
    Conditions,
    Disturbances,
    Integrator,
    Meals,
    Sensor,
    Simulation,
    simulate,
)
from dosefit.simulation.cohort import BODIES, People

PEOPLE_A_STUDY = 8
# The benchmarks use lower seeds.
SEEDS, FIRST_DESIGNED_SEED = range(1000, 15_000), 13_000


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_cohort(rng) -> Cohort:
    name = str(rng.choice(["igi", "dalla-man"], p=[0.45, 0.55]))
    parameters = BODIES[name].parameters
    typical = {key: p.typical * rng.lognormal(0, 0.5 * p.log_sd) for key, p in parameters.items()}
    if name == "dalla-man":
        # The stronger its secretion, the sharper the bend where secretion stops.
        typical["beta"] = log_uniform(rng, 0.006, 0.025)
        typical["ib"] = rng.uniform(35, 70)
        response = log_uniform(rng, 0.6, 1.3)
        typical["vmx"] *= response
        typical["kp3"] *= response
    else:
        typical["t50"] = log_uniform(rng, 0.8, 15)  # sources disagree on the incretin effect
    mild = rng.random() < 0.08
    if mild:
        typical["gss" if name == "igi" else "gb"] = 7.0
    return Cohort(
        body=name,
        typical=typical,
        log_sd={key: p.log_sd * rng.uniform(0.7, 1) for key, p in parameters.items()},
        fasting_mmol_l=(5.0 if mild else 7.5, 20.0),
    )


def random_conditions(rng, eating: bool) -> Conditions:
    meals = Meals(
        at_hours=(rng.uniform(7, 8.5), rng.uniform(12, 13.5), rng.uniform(17.5, 19.5)),
        carbs_g=tuple(log_uniform(rng, 28, 60) * rng.uniform(0.8, 1.2, 3)),
        miscount_sd=rng.uniform(0.1, 0.35),
        unlogged=rng.choice([0, 0.1, 0.3, 1], p=[0.15, 0.65, 0.15, 0.05]),
        counted=rng.random() < 0.85,
    )
    return Conditions(
        meals=meals if eating else FASTING,
        disturbances=Disturbances(
            glucose_noise=rng.uniform(0, 0.03),
            drift_sd=log_uniform(rng, 0.025, 0.15) if rng.random() < 0.95 else 0.25,
            drift_hours=log_uniform(rng, 8, 20),
            dawn_rise=rng.uniform(0, 0.14),
        ),
        sensor=Sensor(
            model="dexcom-g6" if rng.random() < 0.12 else "simple",
            error_sd_mmol_l=rng.uniform(0.3, 0.55),
            error_memory_min=log_uniform(rng, 12, 70),
            lag_min=rng.uniform(5, 15),
            stored_every_min=15 if rng.random() < 0.15 else 5,
        ),
        insulin=str(rng.choice(["rapid", "ultra-rapid", "regular"], p=[0.85, 0.05, 0.1])),
        long_acting=str(rng.choice(["glargine", "glargine", "degludec", "detemir", "nph"])),
    )


def random_integrator(rng, eating: bool, hours: int) -> Integrator:
    at_night = eating and rng.random() < 0.7
    gain = log_uniform(rng, 1.3e-6, 4e-6) * (1.5 if at_night else 1) * (2.5 if hours < 20 else 1)
    gain *= 3 if rng.random() < 0.15 else 1
    return Integrator(hours=hours, gain=gain, adapt_hours=(1, 7) if at_night else (0, 24))


def pump_study(rng, people: People) -> list[Record]:
    eating = rng.random() < 0.45
    hours = int(rng.choice([12, 24, 36, 48, 72, 72, 72, 96] if eating else [12, 18, 24, 36, 48]))
    simulation = Simulation(
        people, random_conditions(rng, eating), random_integrator(rng, eating, hours), hours
    )
    simulation.run(hours)
    return simulation.records()


def designed_study(rng, people: People) -> list[Record]:
    """Short and brisk, with meals, from any hour: the kind that `dosefit design` searches."""
    hours = int(rng.choice([12, 24, 24, 24]))
    reference_mmol_l = max(5.8, rng.uniform(5, 8))
    pump = Integrator(
        hours=hours,
        gain=log_uniform(rng, 2e-6, 1.2e-5),
        start_hour=int(rng.integers(7, 23)) if hours == 12 or rng.random() < 0.5 else 7,
        reference_mmol_l=reference_mmol_l,
        pause_below_mmol_l=rng.uniform(4.4, reference_mmol_l - 1),
        start_u_per_h=max(0, rng.uniform(-1.5, 0.5)),
    )
    return simulate(people, random_conditions(rng, True), pump, pump.study_hours[1]).records()


def open_loop(rng, people: People) -> list[Record]:
    """Rates set by hand each day, perhaps with boluses, perhaps on insulin before the record."""
    days, earlier_days = int(rng.integers(2, 7)), int(rng.integers(2))
    conditions = random_conditions(rng, rng.random() < 0.75)
    simulation = Simulation(people, conditions, Integrator(hours=0), 24 * (days + earlier_days))
    daily_u = rng.uniform(4, 30, len(people))
    bolus_u = np.zeros((len(people), 288))
    if rng.random() < 0.5:
        for hour in conditions.meals.at_hours:
            bolus_u[:, round((hour - 7) * 12)] = daily_u * rng.uniform(0.05, 0.25)
    boldness = rng.uniform(0, 1)
    snacks_a_day = rng.choice([0, 3]) if conditions.meals.at_hours else 0
    for day in range(days + earlier_days):
        snacks_g = (rng.random((len(people), 288)) < snacks_a_day / 180) * rng.exponential(20)
        snacks_g[:, 180:] = 0
        simulation.run(
            24, basal_u_per_h=daily_u[:, None] / 24, bolus_u=bolus_u, unlogged_carbs_g=snacks_g
        )
        if day >= earlier_days:
            daily_u = daily_u * (morning_reading(rng, simulation) / 6.5) ** boldness
    return [without_first_days(record, earlier_days) for record in simulation.records()]


def injections(rng, people: People) -> list[Record]:
    """Titration by pen, perhaps after a pump study, followed by sensor or by finger-sticks."""
    pump_hours, days = int(rng.choice([0, 0, 24, 72, 72])), int(log_uniform(rng, 1, 26))
    conditions = random_conditions(rng, True)
    pump = random_integrator(rng, True, pump_hours)
    simulation = Simulation(people, conditions, pump, pump_hours + 24 * days)
    simulation.run(pump_hours)
    dose_u = 24 * simulation.basal_u_per_h[:, simulation.step - 1] if pump_hours else 0
    dose_u = np.maximum(dose_u * rng.uniform(1, 1.7), rng.uniform(6, 14, len(people)))
    cv = long_acting_insulin(conditions.long_acting).injection_cv
    cv, every, boldness = cv * rng.uniform(0, 1), rng.integers(2, 5), rng.uniform(0.2, 1)
    sticks = [morning_reading(rng, simulation)]
    for day in range(1, days + 1):
        simulation.inject(dose_u.round(), rng.lognormal(-(cv**2) / 2, cv, len(people)))
        simulation.run(24)
        sticks.append(morning_reading(rng, simulation))
        if day % every == 0:
            dose_u = np.minimum(dose_u * (sticks[-1] / 6.2) ** boldness, 160)
    records = simulation.records()
    if rng.random() < 0.5:
        return records
    switch_min = records[0].span_min[0] + 60 * pump_hours
    t_min = switch_min + 1440.0 * np.arange(days + 1)
    return [
        replace(
            record,
            glucose_mmol_l=record.glucose_mmol_l.between(0, switch_min - 1),
            out_of_range=record.out_of_range.between(0, switch_min - 1),
            carbs_g=record.carbs_g.between(0, switch_min - 1),
            meter_mmol_l=Series(t_min, own),
        )
        for record, own in zip(records, np.transpose(sticks), strict=True)
    ]


def morning_reading(rng, simulation: Simulation):
    true = simulation.glucose_mmol_l[:, simulation.step]
    return np.maximum(true * rng.normal(1, 0.05, len(true)), 1.5)


def without_first_days(record: Record, days: int) -> Record:
    start_min = record.span_min[0] + 1440 * days
    streams = ("glucose_mmol_l", "out_of_range", "bolus_u", "carbs_g")
    kept = {name: getattr(record, name).between(start_min, np.inf) for name in streams}
    t_min = np.append(start_min, record.basal_u_per_h.between(start_min + 1, np.inf).t_min)
    return replace(record, basal_u_per_h=Series(t_min, record.basal_u_per_h.held_at(t_min)), **kept)


def random_study(seed: int) -> tuple[People, list[Record]]:
    rng = np.random.default_rng(seed)
    people = random_cohort(rng).draw(range(PEOPLE_A_STUDY), seed)
    protocol = rng.choice([pump_study, open_loop, injections], p=[0.75, 0.11, 0.14])
    if seed >= FIRST_DESIGNED_SEED:
        protocol = designed_study
    return people, protocol(rng, people)
