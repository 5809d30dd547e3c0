"""Simulated people for an empty app, with records that run up to today."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from dosefit.app.clinic import Clinic
from dosefit.app.diary import FASTING, Entry, is_morning
from dosefit.app.store import File
from dosefit.app.uploads import summary
from dosefit.dosing import Prescription, estimate_dose
from dosefit.readers.frames import table_text
from dosefit.record import Boluses, GlucoseUnit, Record, Series
from dosefit.record.units import MIN_PER_DAY
from dosefit.replay import replay_therapy
from dosefit.settings import review_settings

_WEEKS = 5
# By their number in the simulated cohort: a name, and how many days ago they were last seen.
_TYPE2 = {
    5: ("Simulated A", 28),
    1: ("Simulated B", 17),
    2: ("Simulated C", 24),
    8: ("Simulated D", 12),
}
_TYPE1 = "Simulated E"


def add_people(clinic: Clinic) -> None:
    from dosefit.trial import run_trial  # only an empty app needs the simulators

    settings = {
        "weeks": _WEEKS,
        "lifestyle": "lifelike",
        "schedule.run_in_days": 3,
        "adherence": {"missed_doses": 0.03, "missed_readings": 0.08},
        "arms": [{"strategy": "ada", "inject_at": "22:00", "options": {"every_days": 7}}],
    }
    trial = run_trial(
        "meals-72h", people=max(_TYPE2) + 1, settings=settings, keep_records=list(_TYPE2)
    )
    store, now = clinic.store, clinic.now()
    night = now.replace(hour=3, minute=0) - timedelta(3)
    further = {
        1: [Entry(night + timedelta(hours=9), "note", detail="Away for a week, and eating out")],
        2: [Entry(night, "reading", 3.4, GlucoseUnit.MMOL_L)],
    }
    for number, (name, days_ago) in _TYPE2.items():
        person = store.add_person(name, 2, GlucoseUnit.MMOL_L, simulated=True)
        weight_kg = round(trial.people_frame().weight_kg[number])
        since = now.date() - timedelta(days_ago)
        store.prescribe(person, Prescription(insulin="Lantus", weight_kg=weight_kg, since=since))
        lived = trial.records["ada"][number]
        diary = Record(meter_mmol_l=lived.meter_mmol_l, long_acting_u=lived.long_acting_u)
        for entry in _entries(_ending(diary, now)) + further.get(number, []):
            store.add_entry(person, entry)
    record = _ending(_pump_user(), now)
    files = store.add_files([File("simulated-pump.csv", table_text(record).encode())])
    store.add_import(
        store.add_person(_TYPE1, 1, record.unit, simulated=True), files, summary(record)
    )


def _pump_user() -> Record:
    from dosefit.simulation import Cohort, Conditions, Meals, simulate
    from dosefit.simulation.hovorka_therapy import OpenLoop

    meals = Meals(
        at_hours=(7.5, 12.5, 19),
        carbs_g=(45, 60, 70),
        size_spread=0.3,
        time_spread_min=40,
        miscount_sd=0.2,
        unlogged=0.05,
    )
    # The sensitivities of Wilinska et al. 2010, which give an adult's usual doses.
    typical = {"sit": 18.41e-4, "sid": 5.05e-4, "sie": 190e-4}
    people = Cohort(body="hovorka", vary=(), typical=typical).draw([0], seed=1)
    record = simulate(people, Conditions(meals=meals), OpenLoop(), hours=22 * 24 - 8).record(0)
    for series, digits in (
        (record.glucose_mmol_l, 1),
        (record.basal_u_per_h, 2),
        (record.bolus_u, 1),
    ):
        series.values[:] = series.values.round(digits)
    return record


def _ending(record: Record, now: datetime) -> Record:
    """Moved by whole days, so that its last day is today."""
    now_min = record.clock.to_minutes(now)
    by_min = (now_min // MIN_PER_DAY - record.span_min[1] // MIN_PER_DAY) * MIN_PER_DAY
    streams: dict[str, Any] = {
        name: replace(series, t_min=series.t_min + by_min)
        for name, series in vars(record).items()
        if isinstance(series, Series)
    }
    return replace(record, **streams).until(now_min)


def _entries(record: Record) -> list[Entry]:
    at, unit = record.clock.to_datetimes, GlucoseUnit.MMOL_L
    readings, doses = record.meter_mmol_l, record.long_acting_u
    return [
        *(
            Entry(t, "reading", g, unit, FASTING * is_morning(t))
            for t, g in zip(at(readings.t_min), readings.values.round(1).tolist(), strict=True)
        ),
        *(
            Entry(t, "long_acting", u, detail="Lantus")
            for t, u in zip(at(doses.t_min), doses.values.tolist(), strict=True)
        ),
    ]


def compile_kernels() -> None:
    """Runs each method once, on a week of made-up numbers, so that no page waits for Numba."""
    random = np.random.default_rng(0)
    days_min = (20_000 + np.arange(8)) * MIN_PER_DAY
    diary = Record(
        meter_mmol_l=Series(days_min + 420, random.uniform(8, 10, 8)),
        long_acting_u=Series(days_min + 1320, np.full(8, 20.0)),
    )
    estimate_dose(diary)
    t_min = np.arange(days_min[0], days_min[-1], 5)
    meals_min, meals_g = t_min[90::96], random.uniform(30, 70, len(t_min[90::96]))
    pump = Record(
        glucose_mmol_l=Series(
            t_min, 8 + 3 * np.sin(t_min / 76) + random.normal(0, 0.2, len(t_min))
        ),
        basal_u_per_h=Series(t_min[:1], np.ones(1)),
        bolus_u=Boluses(meals_min, meals_g / 10, 0 * meals_g),
        carbs_g=Series(meals_min, meals_g),
    )
    estimate_dose(pump)
    review_settings(pump)
    replay_therapy(pump, pump.clock.to_datetime(days_min[-2]), bolus_factor=0.9)
