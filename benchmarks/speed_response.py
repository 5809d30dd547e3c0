"""CPU time and memory of `fit_response`, and the whole command. Under a minute."""

import resource
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

from dosefit import fit_response
from dosefit.simulation import Cohort, Conditions, simulate
from dosefit.simulation.hovorka_therapy import ClosedLoop

EXAMPLE = Path(__file__).parents[1] / "examples" / "type1-pump.csv"


def fit_seconds(record, method):
    start = time.process_time()
    fit_response(record, method)
    return time.process_time() - start


def command_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


people = Cohort(body="hovorka").draw(range(3), seed=1)
for days in 30, 365:
    records = simulate(people, Conditions(), ClosedLoop(), 24 * days).records()
    for method in "robust", "thesis":
        tracemalloc.start()
        fit_response(records[0], method)
        peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        seconds = sorted(fit_seconds(record, method) for record in records)
        print(
            f"{method}, {days} days: {seconds[1]:.2f} s (most {seconds[2]:.2f}), {peak_mb:.0f} MB"
        )
print(
    f"Whole process at its peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"
)

with TemporaryDirectory() as folder:
    for name, arguments in {
        "import pandas, numba, scipy.optimize": ("-c", "import pandas, numba, scipy.optimize"),
        "command": ("-m", "dosefit", "response", EXAMPLE),
        "command with a report": (
            "-m",
            "dosefit",
            "response",
            EXAMPLE,
            "--report",
            f"{folder}/r.html",
        ),
    }.items():
        print(f"{name}: {min(command_seconds(*arguments) for _ in range(2)):.2f} s")
