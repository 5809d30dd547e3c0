"""Whole commands, report included, against the time that Python takes to import its libraries.

python benchmarks/speed_commands.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from dosefit.readers import write_table
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

DOSEFIT = [sys.executable, "-m", "dosefit"]
TYPE1 = "type1-closed-loop", 30
COMMANDS = {
    "inspect": TYPE1,
    "dose": ("meals-72h", 3),
    "response": TYPE1,
    "forecast": TYPE1,
    "backtest": TYPE1,
    "replay": (*TYPE1, "--from", "2025-01-20", "--to", "2025-01-20", "--basal-factor", "0.8"),
    "settings": (*TYPE1, "--basal", "1", "--carb-ratio", "10", "--correction-factor", "2.5"),
}


def seconds(command, repeats=3, **environment):
    """CPU time, which other work on the machine changes far less than it does the wall clock."""
    times = []
    for _ in range(repeats):
        start = sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True, env={**os.environ, **environment})
        times.append(sum(os.times()[2:4]) - start)
    return min(times)


def write_record(folder, name, days):
    longer = {"pump.hours": 24 * days} if name == "meals-72h" else {}
    scenario = load_scenario(name, longer)
    people = scenario.cohort.draw([0], seed=404)
    path = folder / f"{name}-{days}.csv"
    if not path.exists():
        write_table(simulate(people, scenario, scenario.pump, 24 * days).record(0), path)
    return path


def write_diaries(folder, people=1000, days=28):
    """Fasting readings and an evening injection: one table of everyone, and a file for each."""
    random, header = np.random.default_rng(404), "Date,Fasting (mmol/L),Insulin,Units"
    dates, everyone = np.datetime64("2025-01-01") + np.arange(days), [f"Patient,{header}"]
    for person in range(people):
        readings = random.normal(random.uniform(6, 11), 1, days)
        dose = f"{random.choice(['Lantus', 'Toujeo', 'Tresiba'])},{2 * random.integers(5, 30)}"
        rows = [f"{day},{mmol_l:.1f},{dose}" for day, mmol_l in zip(dates, readings, strict=True)]
        (folder / f"diary-{person}.csv").write_text("\n".join([header, *rows]))
        everyone += [f"P{person},{row}" for row in rows]
    (folder / "study.csv").write_text("\n".join(everyone))
    return folder / "study.csv", sorted(folder.glob("diary-*.csv"))


def time_study(folder):
    table, files = write_diaries(folder)
    for command in (["dose", "--study"], ["inspect"]):
        run = [*DOSEFIT, *command, "--json", "--today", "2025-01-29"]
        print(
            f"`{command[0]}` on {len(files):,} diaries: {seconds([*run, table]):.1f} s as one "
            f"table, {seconds([*run, *files]):.1f} s as files"
        )


def main(folder):
    imports = seconds([sys.executable, "-c", "import pandas, numba, scipy.optimize"])
    print(f"import pandas, numba, scipy.optimize: {imports:.2f} s")
    print(f"dosefit --help: {seconds([*DOSEFIT, '--help']):.2f} s")
    time_study(folder)
    print("| Command | Usual record | Usual | Ten times as long | First run |\n" + "|---" * 5 + "|")
    report = "--report", folder / "report.html"
    for command, (name, days, *options) in COMMANDS.items():
        usual, long = (
            [*DOSEFIT, command, write_record(folder, name, length), *options, *report]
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
