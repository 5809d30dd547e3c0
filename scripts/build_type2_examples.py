"""Rebuild the type 2 examples, each of one simulated person."""

from pathlib import Path

import pandas as pd

from dosefit import run_trial
from dosefit.readers import write_table
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

EXAMPLES = Path(__file__).parents[1] / "examples"


def pump_study():
    scenario = load_scenario("meals-72h")
    people = scenario.cohort.draw([0], seed=1)
    record = simulate(people, scenario, scenario.pump, scenario.pump.hours).record(0)
    record.glucose_mmol_l.values[:] = record.glucose_mmol_l.values.round(1)
    record.basal_u_per_h.values[:] = record.basal_u_per_h.values.round(3)
    write_table(record, EXAMPLES / "type2-pump.csv", replace=True)
    print(f"Pump study: the true dose is {people.true_dose_u_per_day[0]:.1f} U a day")


def pen_diary(name, person, missed_doses):
    """Three weeks of cautious titration, with a row a day and a few gaps."""
    settings = {
        "weeks": 3,
        "lifestyle": "lifelike",
        "schedule.run_in_days": 3,
        "adherence": {"missed_doses": missed_doses, "missed_readings": 0.1},
        "arms": [{"strategy": "ada", "inject_at": "22:00", "options": {"every_days": 5}}],
    }
    trial = run_trial("meals-72h", people=person + 1, settings=settings, keep_records=[person])
    table = trial.records["ada"][person].to_frame()
    days = table.groupby(pd.to_datetime(table.time).dt.date.rename("Date"))
    diary = days[["meter_mmol_l", "long_acting_u"]].first().iloc[:-1]
    diary.iloc[:3, 1], diary.iloc[-1, 1] = 0, None  # none was taken yet; tonight's is to come
    diary.columns = ["Fasting glucose (mmol/L)", "Lantus (U)"]
    diary.to_csv(EXAMPLES / name, float_format="%g")
    truth = trial.people_frame().iloc[person]
    print(f"Pen diary: {truth.weight_kg:.0f} kg, and the true dose is {truth.true_dose_u:.1f} U")


pump_study()
pen_diary("type2-pen.csv", person=5, missed_doses=0.05)
pen_diary("diary.csv", person=5, missed_doses=0)
