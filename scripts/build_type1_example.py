"""Rebuild examples/type1-pump.csv: 14 days of one simulated person on a closed-loop pump."""

from pathlib import Path

from dosefit.readers import write_table
from dosefit.simulation import Cohort, Conditions, Meals, simulate
from dosefit.simulation.hovorka_therapy import ClosedLoop, true_responses

meals = Meals(
    at_hours=(7.5, 12.5, 16, 19),
    carbs_g=(45, 60, 20, 70),
    size_spread=0.4,
    time_spread_min=45,
    miscount_sd=0.2,
    unlogged=0.05,
)
# The sensitivities of Wilinska et al. 2010, which give an adult's usual doses.
sensitivities = {"sit": 18.41e-4, "sid": 5.05e-4, "sie": 190e-4}
people = Cohort(body="hovorka", vary=(), typical=sensitivities).draw([0], seed=1)
lived = simulate(people, Conditions(meals=meals), ClosedLoop(), hours=14 * 24)
record = lived.record(0)
for series, decimals in (record.glucose_mmol_l, 1), (record.basal_u_per_h, 2), (record.bolus_u, 2):
    series.values[:] = series.values.round(decimals)
write_table(record, Path(__file__).parents[1] / "examples" / "type1-pump.csv", replace=True)

insulin, carbs = (curves[0] for curves in true_responses(lived))
print(f"True insulin sensitivity: {-insulin.min(axis=1).mean():.2f} mmol/L per U")
print(f"True carb sensitivity: {carbs.max(axis=1).mean():.3f} mmol/L per g")
print(f"True carb ratio: {-insulin[:, 48:].mean() / carbs[:, 48:].mean():.1f} g per U")
