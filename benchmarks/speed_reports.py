"""The CPU time and the size of reports, from three days to ten years and fifty people."""

import tempfile
import time
from pathlib import Path

import numpy as np

import dosefit
from dosefit.readers.inspection import inspect_record
from dosefit.record import Boluses, Record, Series

EXAMPLE = Path(__file__).parents[1] / "examples" / "type2-pump.csv"


def closed_loop_record(days: int) -> Record:
    """A reading and a new pump rate every 5 minutes, and five meals a day."""
    rng = np.random.default_rng(days)
    t_min = 28_000_000 + np.arange(0, days * 1440, 5.0)
    meals_min = t_min[::58]
    return Record(
        glucose_mmol_l=Series(t_min, 8 + 3 * np.sin(t_min / 97) + rng.normal(0, 0.3, len(t_min))),
        basal_u_per_h=Series(t_min, rng.uniform(0, 2, len(t_min))),
        bolus_u=Boluses.at_once(meals_min, rng.uniform(1, 8, len(meals_min))),
        carbs_g=Series(meals_min, rng.uniform(10, 80, len(meals_min))),
    )


def main() -> None:
    example = dosefit.read(EXAMPLE)
    cases = {"dose, 72 h (with the imports)": [(example, dosefit.estimate_dose(example))]}
    for days, people in ((30, 1), (365, 1), (3650, 1), (30, 50)):
        record = closed_loop_record(days)
        result = inspect_record(record)
        cases[f"inspect, {people} x {days} days"] = [(record, result)] * people
    print("| Report | CPU s | MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        for name, pairs in cases.items():
            start = time.process_time()
            dosefit.write_report(path, pairs)
            print(
                f"| {name} | {time.process_time() - start:.2f} | {path.stat().st_size / 1e6:.1f} |"
            )


if __name__ == "__main__":
    main()
