"""Set the values marked "fitted" in the scenario insulin-naive, from BEGIN Once Long alone.

    python scripts/calibrate_trial.py

Each of four values mainly moves one outcome, so each is scaled in turn by a power of that
outcome's miss, averaged over both arms. It takes about two minutes.
"""

import re
from pathlib import Path

import numpy as np

from dosefit import run_trial, trial
from dosefit.simulation import BODIES

FILE = Path(trial.__file__).with_name("scenarios") / "insulin-naive.toml"
PEOPLE, SEED, ROUNDS = 1024, 100, 3
# value: its start, its outcome, what was reported, and the power
TARGETS = {
    "resistance": (2.5, "final_dose_u", (56 + 58) / 2, 1.3),
    "no_rise_below_mmol_l": (7.05, "last_fasting_mmol_l", (5.9 + 6.4) / 2, 1.3),
    "felt": (0.58, "confirmed_lows_per_year", (1.52 + 1.85) / 2, 1.0),
    # BEGIN gives none; this is from a year's trial of detemir and glargine (PMC3047990, table 2).
    "drift_sd": (0.065, "fasting_cv_percent", 15.0, 4.0),
}


def write(values):
    values, published = dict(values), BODIES["igi"].parameters
    resistance = values.pop("resistance")  # leaves glucose without injections as it was
    values["iss"] = published["iss"].typical * resistance
    values["clgi"] = published["clgi"].typical / resistance
    values["felt_awake"] = values["felt_asleep"] = min(1.0, values.pop("felt"))
    text = FILE.read_text(encoding="utf-8")
    for name, value in values.items():
        text, found = re.subn(
            rf"(?m)^({name} = \[?)[\d.]+(.*# fitted)$", rf"\g<1>{value:.3g}\2", text
        )
        assert found == 1, name
    FILE.write_text(text, encoding="utf-8")


def main():
    values = {name: start for name, (start, *_) in TARGETS.items()}
    for _ in range(ROUNDS):
        write(values)
        arms = run_trial("begin-once-long", people=PEOPLE, seed=SEED).arms
        for name, (_, outcome, reported, power) in TARGETS.items():
            simulated = np.mean([arm.means[outcome].value for arm in arms])
            print(f"{name} {values[name]:.3g}: {simulated:.2f} for {reported:.2f}", end="; ")
            values[name] *= (reported / simulated) ** power
        print()
    write(values)


if __name__ == "__main__":
    main()
