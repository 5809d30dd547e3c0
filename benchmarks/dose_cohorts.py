"""The cohorts on which the dose method is judged, and the options that its benchmarks share."""

import argparse
from pathlib import Path

from dosefit.trial import load_scenario

CALIBRATED = {"IGI, calibrated": "insulin-naive", "Hovorka, calibrated": "insulin-naive-hovorka"}
"""Fitted to a real trial. The other cohorts are stress tests."""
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
NAMES = [*CALIBRATED, *REAL, *SIMULATED]


def population_of(scenario):
    """Its people, their days and their habits, as settings to lay over another scenario."""
    table = load_scenario(scenario).model_dump(mode="json")
    parts = "cohort", "disturbances", "physiology", "adherence"
    settings = {f"{part}.{key}": value for part in parts for key, value in table[part].items()}
    return settings | {
        "lifestyle": table["lifestyle"],
        "outcomes.hba1c_sd_percent": table["outcomes"]["hba1c_sd_percent"],
    }


def settings_of(cohort, data):
    if cohort in CALIBRATED:
        return population_of(CALIBRATED[cohort])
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
