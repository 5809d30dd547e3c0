"""Rebuild examples/type2-pump.csv: one simulated person of the meals-72h study."""

from pathlib import Path

from dosefit.readers import write_table
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

scenario = load_scenario("meals-72h")
people = scenario.cohort.draw([0], seed=1)
record = simulate(people, scenario, scenario.pump, scenario.pump.hours).record(0)
record.glucose_mmol_l.values[:] = record.glucose_mmol_l.values.round(1)
record.basal_u_per_h.values[:] = record.basal_u_per_h.values.round(3)
write_table(record, Path(__file__).parents[1] / "examples" / "type2-pump.csv")
print(f"True dose: {people.true_dose_u_per_day[0]:.1f} U a day")
