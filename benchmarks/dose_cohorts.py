"""The cohorts on which the dose method is judged, and the options that its benchmarks share."""

import argparse
from pathlib import Path

GENTLE = {
    # Secretion falls slowly enough with glucose that it seldom stops above the target.
    "cohort.typical": {"beta": 0.01, "ib": 60},
    "cohort.log_sd": {"gb": 0.22, "beta": 0.4, "ib": 0.3, "vmx": 0.45, "kp3": 0.45},
}
SIMULATED = {
    "IGI": {"cohort.body": "igi"},
    "Dalla Man, gentle": {"cohort.body": "dalla-man", **GENTLE},
    "Dalla Man": {"cohort.body": "dalla-man"},
    "Hovorka type 2": {"cohort.body": "hovorka-type-2"},
}
REAL = {"Real days, held out": "held-out", "Real days, tuning": "tuning"}
NAMES = [*REAL, *SIMULATED]


def settings_of(cohort, data):
    if cohort in SIMULATED:
        return SIMULATED[cohort]
    return {
        "cohort.body": "real-days",
        "cohort.records.folder": str(data / "shanghai" / "Shanghai_T2DM"),
        "cohort.records.use": REAL[cohort],
    }


def parser(description, cohorts=NAMES):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--people", type=int, default=1000)
    made.add_argument("--seed", type=int, default=77)
    made.add_argument("--cohorts", nargs="+", default=cohorts, choices=NAMES)
    made.add_argument("--data", type=Path, default=Path("../shared/data"))
    return made


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")
