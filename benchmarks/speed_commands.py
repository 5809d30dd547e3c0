"""Whole commands, report included, against the time that Python takes to import its libraries.

python benchmarks/speed_commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dosefit.readers import write_table
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

DOSEFIT = [sys.executable, "-m", "dosefit"]


def seconds(command, repeats=3, **environment):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env={**os.environ, **environment})
        times.append(time.perf_counter() - start)
    return min(times)


def write_record(folder, name, days):
    longer = {"pump.hours": 24 * days} if name == "meals-72h" else {}
    scenario = load_scenario(name, longer)
    people = scenario.cohort.draw([0], seed=404)
    path = folder / f"{name}-{days}.csv"
    write_table(simulate(people, scenario, scenario.pump, 24 * days).record(0), path)
    return path


def main(folder):
    imports = seconds([sys.executable, "-c", "import pandas, numba, scipy.optimize"])
    print(f"import pandas, numba, scipy.optimize: {imports:.2f} s")
    print(f"dosefit --help: {seconds([*DOSEFIT, '--help']):.2f} s")
    print("| Command | Usual record | Usual | Ten times as long | First run |\n" + "|---" * 5 + "|")
    for command in ("inspect", "dose", "response", "forecast", "backtest"):
        name, days = ("meals-72h", 3) if command == "dose" else ("type1-closed-loop", 30)
        usual, long = (
            [*DOSEFIT, command, write_record(folder, name, length), "--report", folder / "r.html"]
            for length in (days, 10 * days)
        )
        first = seconds(usual, 1, NUMBA_CACHE_DIR=str(folder / f"empty-{command}"))
        print(
            f"| `{command}` | {days} days | {seconds(usual):.1f} s | {seconds(long):.1f} s "
            f"| {first:.1f} s |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
