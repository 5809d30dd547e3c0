"""The tables of docs/accuracy-type2.md: titration from no insulin, beside the clinic's rule.

python benchmarks/titration.py [--cohorts NAME...] [--regimens NAME...] [--arms NAME...]

With --csv, rows that the file has already are not run again, so delete it after a change to the
code. Several processes can share one file, as --part 1/2 and --part 2/2.
"""

import csv
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from dose_cohorts import NAMES, SIMULATED, parser, print_header, print_row, settings_of

from dosefit.simulation.settings import STEPS_PER_DAY
from dosefit.trial import load_scenario
from dosefit.trial.arm import ArmRun
from dosefit.trial.outcomes import intervals
from dosefit.trial.outcomes import measures as outcomes
from dosefit.trial.setup.enrolment import Enrolment
from dosefit.trial.setup.loading import strategy_of

REGIMENS = {
    "glargine-bedtime": ("glargine", ["22:00"]),
    "glargine-morning": ("glargine", ["07:00"]),
    "degludec-morning": ("degludec", ["07:00"]),
    "nph": ("nph", ["22:00"]),
    "icodec": ("icodec", ["22:00"]),
    "premix": ("premixed aspart 70/30", ["07:00", "18:00"]),
    "degludec-bedtime": ("degludec", ["22:00"]),
    "detemir": ("detemir", ["22:00"]),
}
USUAL_REGIMENS = list(REGIMENS)[:6]
VISIT_EVERY_DAYS = 28
DOSEFIT_ARMS = {
    "sticks-visits": {"follow_up": "meter", "visit_every_days": VISIT_EVERY_DAYS},
    "sensor-visits": {"follow_up": "sensor", "visit_every_days": VISIT_EVERY_DAYS},
    "sticks-daily": {"follow_up": "meter"},
    "sensor-daily": {"follow_up": "sensor"},
}
RULE, RULE_AS_SHEET = "rule", "rule-as-sheet"
ICODEC_TABLE = {
    "pen_step_u": 10,
    "start_u": 70,
    "most_u": 700,
    "rows": [{"above_mmol_l": 7.2, "change_u": 20}, {"below_mmol_l": 4.4, "change_u": -20}],
}
OTHER_DRUG = {"from_day": 35, "fasting_fall": 0.25}
VARIANTS = {
    "pump": ("dosefit begins with the pump study of meals-72h", {"schedule.run_in_days": 0}),
    "lifelike": ("lifelike days in every cohort", {"lifestyle": "lifelike"}),
    "other-drug": ("started in the sixth week", {"physiology.other_drug": OTHER_DRUG}),
}
CHUNK_PEOPLE = 128


@dataclass(frozen=True)
class Setup:
    """What all cells of a table share."""

    people: int = 1000
    seed: int = 77
    weeks: tuple[int, ...] = (12, 26)
    variants: tuple[str, ...] = ()
    data: Path = Path("../shared/data")

    @property
    def label(self):
        return " ".join([f"{self.people} people", f"seed {self.seed}", *self.variants])


class Figures(NamedTuple):
    percent_in_range: float
    days_below_3_0_per_year: float
    median_days_to_target: float
    """Infinite if under half of the people get there."""
    final_dose_u: float


def ada_table(share):
    """For an injection that is that share of the day's dose."""
    return {
        "pen_step_u": 1,
        "start_u": 10 * share,
        "every_days": 3,
        "rows": [{"above_mmol_l": 7.2, "change_u": 2 * share}],
        "hold_below_mmol_l": 3.9,
        "pause_days": 3,
    }


def arm_of(name, regimen, setup):
    """As a scenario's table."""
    insulin, times = REGIMENS[regimen]
    if name == RULE:
        arm = {"strategy": "icodec" if insulin == "icodec" else "ada"}
    elif name == RULE_AS_SHEET:
        table = ICODEC_TABLE if insulin == "icodec" else ada_table(1 / len(times))
        arm = {"strategy": "sheet", "options": {"tables": [table] * len(times)}}
    else:
        options = DOSEFIT_ARMS[name] | {"pump": "pump" in setup.variants}
        arm = {"strategy": "robust", "options": options}
    return arm | {"insulin": insulin, "inject_at": times}


def scenario_of(cohort, regimen, arm, setup):
    settings = {
        "seed": setup.seed,
        "schedule.run_in_days": 3,
        "adherence": {"missed_doses": 0.05, "missed_readings": 0.1},
        **settings_of(cohort, setup.data),
        "weeks": max(setup.weeks),
        "arms": [arm_of(arm, regimen, setup) if isinstance(arm, str) else arm],
    }
    for variant in setup.variants:
        settings |= VARIANTS[variant][1]
    if regimen == "icodec":  # a trial never makes up a missed dose, which a weekly label asks for
        settings["adherence.missed_doses"] = 0
    return load_scenario("meals-72h", settings)


@functools.cache
def chunks_of(cohort, setup):
    enrolment = Enrolment.of(scenario_of(cohort, USUAL_REGIMENS[0], RULE, setup))
    numbers, size = range(setup.people), CHUNK_PEOPLE
    return [enrolment.people(numbers[first : first + size]) for first in numbers[::size]]


def runs(cohort, regimen, arm, setup):
    """A finished `ArmRun` for each chunk of people. `arm` is a name, or a scenario's table."""
    scenario = scenario_of(cohort, regimen, arm, setup)
    (arm,) = scenario.arms
    strategy = strategy_of(arm, scenario.schedule, {})
    for people in chunks_of(cohort, setup):
        run = ArmRun(scenario, people, arm, strategy(**arm.options))
        for _ in run.days():
            pass
        yield run


def by_person(cohort, regimen, arm, setup):
    """For each of `setup.weeks`, [4, people] in the order of `Figures`. All come from one run."""
    chunks = {weeks: [] for weeks in setup.weeks}
    for run in runs(cohort, regimen, arm, setup):
        for weeks, done in chunks.items():
            days = 7 * weeks
            glucose = run.glucose_mmol_l[:, : days * STEPS_PER_DAY + 1]
            fasting = run.fasting_mmol_l[:, : days + 1]
            done.append(
                [
                    outcomes.percent_in_range(glucose),
                    outcomes.days_below_3_0_per_year(glucose),
                    outcomes.days_to_target(fasting, run.first_injection_day),
                    run.prescribed_u[:, days - 1],
                ]
            )
    return {weeks: np.hstack(done) for weeks, done in chunks.items()}


def measure(cohort, regimen, arm, setup):
    """`Figures` for each of `setup.weeks`."""
    figures = {}
    for weeks, (in_range, lows, days, dose_u) in by_person(cohort, regimen, arm, setup).items():
        means = (float(column.mean()) for column in (in_range, lows))
        median = intervals.median(days).value or np.inf
        figures[weeks] = Figures(*means, median, float(dose_u.mean()))
    return figures


def gates(ours, rule, cohort, regimen, arm):
    """Whether each holds. The last two are asked only of visits with dosefit's sheet."""
    gain = ours.percent_in_range - rule.percent_in_range
    most_lows = (1.25 if cohort in SIMULATED else 1.1) * rule.days_below_3_0_per_year + 0.3
    held = {"range": gain >= -1, "lows": ours.days_below_3_0_per_year <= most_lows}
    if "visit_every_days" in DOSEFIT_ARMS.get(arm, ()):
        held["gain"] = gain >= (1 if regimen == "icodec" else 3)
        if regimen != "icodec":
            days = ours.median_days_to_target
            held["sooner"] = days < np.inf and 3 * days <= 2 * rule.median_days_to_target
    return held


class Results:
    """The figures so far, in a file if one is named."""

    KEYS = "setup", "cohort", "regimen", "arm", "weeks"

    def __init__(self, setup, path=None):
        self._setup, self._path, self._rows = setup, path, {}
        if path and not path.exists():
            self._append([[*self.KEYS, *Figures._fields]])

    def of(self, cohort, regimen, arm):
        """As `measure`, which is called only for what is not known yet."""
        self._read()
        cell = self._setup.label, cohort, regimen, arm
        keys = {weeks: (*cell, str(weeks)) for weeks in self._setup.weeks}
        if not all(key in self._rows for key in keys.values()):
            measured = measure(cohort, regimen, arm, self._setup)
            new = {keys[weeks]: figures for weeks, figures in measured.items()}
            self._append([*key, *figures] for key, figures in new.items() if key not in self._rows)
            self._rows |= new
        return {weeks: self._rows[key] for weeks, key in keys.items()}

    def _read(self):
        keys = len(self.KEYS)
        for row in csv.reader(self._path.read_text().splitlines()) if self._path else ():
            if tuple(row[:keys]) != self.KEYS:
                self._rows[tuple(row[:keys])] = Figures(*map(float, row[keys:]))

    def _append(self, rows):
        if self._path:
            with self._path.open("a", newline="") as file:
                csv.writer(file).writerows(rows)


def print_table(results, cells, arms):
    """Each figure is the rule's, then the arm's."""
    figures = "Time in range, %", "Days a year under 3.0", "Days to target", "Last dose, U"
    print_header("Cohort", "Regimen", "Arm", "Weeks", *figures, "Gates")
    for (cohort, regimen), arm in itertools.product(cells, arms):
        rules = results.of(cohort, regimen, RULE)
        for weeks, ours in results.of(cohort, regimen, arm).items():
            pairs = [
                f"{theirs:.{digits}f} / {figure:.{digits}f}".replace("inf", f"> {7 * weeks - 2}")
                for theirs, figure, digits in zip(rules[weeks], ours, (1, 2, 0, 0), strict=True)
            ]
            held = gates(ours, rules[weeks], cohort, regimen, arm)
            failed = ", ".join(name for name, holds in held.items() if not holds)
            print_row(cohort, regimen, arm, weeks, *pairs, f"fails {failed}" if failed else "hold")


def main():
    options = parser(__doc__, [name for name in NAMES if "tuning" not in name])
    options.add_argument("--regimens", nargs="+", default=USUAL_REGIMENS, choices=REGIMENS)
    arms = [*DOSEFIT_ARMS, RULE_AS_SHEET]
    options.add_argument("--arms", nargs="+", default=list(DOSEFIT_ARMS), choices=arms)
    options.add_argument("--weeks", nargs="+", type=int, default=Setup.weeks)
    options.add_argument("--csv", type=Path, help="rows are added as they finish")
    options.add_argument("--part", default="1/1", help="of the cohorts and regimens")
    for variant, (meaning, _) in VARIANTS.items():
        options.add_argument(f"--{variant}", dest=variant, action="store_true", help=meaning)
    given = options.parse_args()
    variants = tuple(variant for variant in VARIANTS if getattr(given, variant))
    setup = Setup(given.people, given.seed, tuple(given.weeks), variants, given.data)
    part, parts = map(int, given.part.split("/"))
    cells = list(itertools.product(given.cohorts, given.regimens))[part - 1 :: parts]
    print_table(Results(setup, given.csv), cells, given.arms)


if __name__ == "__main__":
    main()
