"""Simulated beside reported results of basal insulin trials in insulin-naive type 2 diabetes.

    python benchmarks/real_trials.py [--people 1000] [--population insulin-naive-hovorka]

docs/virtual-people.md says what was fitted. The sources and assumed inputs stand above `TRIALS`.
"""

import argparse
from collections import Counter

from dose_cohorts import CALIBRATED, population_of, print_header, print_row

from dosefit import run_trial
from dosefit.trial import load_scenario

# outcome: its title, its digits, and whether a simulated figure is close to the reported one
OUTCOMES = {
    "last_fasting_mmol_l": ("Fasting, mmol/L", 1, lambda a, b: abs(a - b) <= 0.5),
    "last_hba1c_percent": ("HbA1c, %", 2, lambda a, b: abs(a - b) <= 0.4),
    "final_dose_u": ("U a day", 1, lambda a, b: abs(a - b) <= 0.2 * b),
    "confirmed_lows_per_year": ("Confirmed lows a year", 2, lambda a, b: b / 2 <= a <= 2 * b),
    "cgm_percent_in_range": ("In range, %", 1, lambda a, b: abs(a - b) <= 7),
}
PREMIX = "premixed aspart 70/30"
_ = None


def arm(insulin, low, high, step_u):
    rows = [{"above": high, "change_u": step_u}, {"below": low, "change_u": -step_u}]
    strategy = "icodec" if insulin == "icodec" else "table"
    regimen = {"name": insulin, "insulin": insulin, "inject_at": "19:00"}
    return regimen | {"strategy": strategy, "options": {"rows": rows}}


def bright_arm(insulin, **start):
    rows = [{"above": g, "change_u": u} for g, u in ((5.6, 2), (6.7, 4), (7.8, 6))]
    options = {"rows": [*rows, {"below": 4.4, "change_u": -2}], "judged_by": "median", **start}
    return arm(insulin, 0, 0, 0) | {"options": options | {"lows_judged_by": "same"}}


def bedtime_rule_arm(name, insulin, inject_at):
    return {"name": name, "strategy": "treat-to-target", "insulin": insulin, "inject_at": inject_at}


def sheet_arm(name, insulin, start_u, **readings):
    """Each keyword is the reading that titrates the injection at that time."""
    rows = [{"above_mmol_l": g, "change_u": u} for g, u in ((6.1, 2), (7.8, 4), (10, 6))]
    table = {"start_u": start_u, "rows": [*rows, {"below_mmol_l": 4.4, "change_u": -2}]}
    tables = [table | {"reading": reading, "time_of_day": at} for reading, at in readings.items()]
    regimen = {"name": name, "insulin": insulin, "inject_at": list(readings.values())}
    return regimen | {"strategy": "sheet", "options": {"tables": tables}}


def other(weeks, weight_kg, fasting, hba1c, arms, **settings):
    baseline = {"weight_kg": (weight_kg, 18), "fasting_mmol_l": (fasting, 2.6)}
    settings |= {"cohort.baseline": baseline | {"hba1c_percent": (hba1c, 0.8)}}
    return load_scenario("insulin-naive", {"weeks": weeks, "arms": arms, **settings})


# The sources are abstracts, labels and tables. Adherence, all weights, all baseline SDs and all
# times of injection but Treat-to-Target's are assumed, and so is what stands in brackets.
# - BEGIN Once Long: Zinman et al., Diabetes Care 2012;35:2464; the Tresiba US label (the steps).
# - Treat-to-Target: Riddle et al., Diabetes Care 2003;26:3080; Adv Ther 2019;36:1031, table 2
#   (baseline fasting glucose; that the reported lows are those at 4.0 mmol/L or less).
# - Standl 2006: Horm Metab Res 2006;38:172 (the baseline and steps).
# - Icodec titration: Lingvay et al., Diabetes Care 2021;44:1595 (the baseline, the start doses and
#   which readings are judged). Its rates of lows rest on about 0, 1, 2 and 6 events.
# - BEGIN Low Volume: its abstract and the maker's tables (the baseline and rule of Once Long).
# - BRIGHT: its table 2, in Diabetes Care (the start doses and steps). It gives the SD of HbA1c.
# - Icodec phase 2: Diabetes 2020;69 (Suppl. 1):238-OR, and the paper's abstract (the steps).
# - ONWARDS 1: a conference poster (baseline fasting glucose and the rule). Its lows span 78 weeks.
# - QWINT-1: the results of NCT05662332 (the rule).
# - Fritsche 2003: Ann Intern Med 2003;138:952 (the baseline and steps).
# - Philis-Tsimikas 2006: PMC3047990, table 2, which also gives the fasting CV (the baseline, the
#   steps, and that the morning arm went by glucose before dinner).
# - INITIATE: Raskin et al., Diabetes Care 2005;28:260 (the baseline and steps).
# Confirmed lows are under 3.1 mmol/L in BEGIN, and under 3.0 where nothing else is said.

# title: the scenario, and what each arm reported, in the order of OUTCOMES
TRIALS = {
    "BEGIN Once Long": ("begin-once-long", [(6.4, 7.0, 58, 1.85, _), (5.9, 7.1, 56, 1.52, _)]),
    "Treat-to-Target": (
        "treat-to-target-2003",
        [(6.5, 6.96, 47.2, 9.2, _), (6.7, 6.97, 41.8, 12.9, _)],
    ),
    "Standl 2006": ("standl-2006", [(_, _, 32.4, _, _), (_, _, 34.7, _, _)]),
    "Icodec titration": (
        "icodec-titration",
        [(_, _, _, 0.0, 75.9), (_, _, _, 0.05, 76.6), (_, _, _, 0.15, 83.0), (_, _, _, 0.38, 80.9)],
    ),
    "BEGIN Low Volume": (
        load_scenario("begin-once-long", {"weeks": 26}),
        [(6.3, 6.9, 62, 1.42, _), (5.9, 7.0, 59, 1.22, _)],
    ),
    "BRIGHT": (
        other(
            24, 90, 10.35, 8.65,
            [bright_arm("glargine-u300", start_u_per_kg=0.2), bright_arm("degludec")],
        ),
        [(6.87, 7.03, _, _, _), (6.36, 7.03, _, _, _)],
    ),
    "Icodec phase 2": (
        other(26, 90, 10.0, 8.0, [arm("glargine", 3.9, 6.0, 4), arm("icodec", 3.9, 6.0, 28)]),
        [(7.0, 6.87, _, 0.46, _), (6.8, 6.69, _, 0.53, _)],
    ),
    "ONWARDS 1": (
        other(
            52, 85, 10.3, 8.45, [arm("glargine", 4.4, 7.2, 3), arm("icodec", 4.4, 7.2, 20)],
            **{"outcomes.cgm_weeks": (49, 52)},
        ),
        [(_, 7.1, _, 0.16, 67), (_, 6.9, _, 0.30, 72)],
    ),
    "QWINT-1": (
        other(52, 90, 10.1, 8.28, [arm("glargine", 4.4, 7.2, 3)]),
        [(7.03, 7.08, 47.5, 0.88, _)],
    ),
    "Fritsche 2003": (
        other(
            24, 82, 12.0, 9.1,
            [
                bedtime_rule_arm("bedtime", "glargine", "22:00"),
                bedtime_rule_arm("morning", "glargine", "07:00"),
                bedtime_rule_arm("nph", "nph", "22:00"),
            ],
        ),
        [],
    ),
    "Philis-Tsimikas 2006": (
        other(
            20, 85, 11.0, 9.0,
            [
                sheet_arm("evening detemir", "detemir", 10, fasting="21:00"),
                sheet_arm("morning detemir", "detemir", 10, before_dinner="07:00"),
                sheet_arm("nph", "nph", 10, fasting="21:00"),
            ],
        ),
        [],
    ),
    "INITIATE": (
        other(
            28, 90, 13.5, 9.75,
            [
                sheet_arm("glargine", "glargine", 12, fasting="22:00"),
                sheet_arm("premix", PREMIX, 6, before_dinner="07:15", fasting="18:15"),
            ],
        ),
        [],
    ),
}  # fmt: skip
FITTED = "BEGIN Once Long", "Treat-to-Target", "Standl 2006"

# outcome: its title, and whether an arm is divided by the first arm, or the first subtracted
COMPARISONS = {
    "last_fasting_mmol_l": ("Fasting gap, mmol/L", False),
    "last_hba1c_percent": ("HbA1c gap", False),
    "final_dose_u": ("Dose ratio", True),
    "confirmed_lows_per_year": ("Ratio of lows", True),
    "confirmed_night_lows_per_year": ("Ratio of night lows", True),
}
# title: what each later arm reported against the first, in the order of COMPARISONS
BETWEEN_ARMS = {
    "BEGIN Once Long": [(-0.43, 0.09, 56 / 58, 1.52 / 1.85, 0.25 / 0.39)],
    "Treat-to-Target": [(0.2, 0.01, 41.8 / 47.2, 12.9 / 9.2, _)],
    "Standl 2006": [(0.23, -0.08, 34.7 / 32.4, _, _)],
    "BEGIN Low Volume": [(-0.42, 0.04, 59 / 62, 1.22 / 1.42, 0.18 / 0.28)],
    "BRIGHT": [(6.36 - 6.87, 0.0, _, _, _)],
    "Fritsche 2003": [(_, -0.28, _, _, _), (_, 0.12, _, _, _)],
    "Philis-Tsimikas 2006": [(7.97 - 6.5, 0.1, _, _, _), (6.78 - 6.5, -0.05, _, _, _)],
    "INITIATE": [(_, -0.43, 78.5 / 51.3, 3.4 / 0.7, _)],
}


def cell(simulated, reported, digits, is_close):
    shown = f"{simulated:.{digits}f}"
    if reported is None:
        return shown
    return f"{shown} / {reported}" if is_close(simulated, reported) else f"**{shown} / {reported}**"


def print_arms(results):
    titles = [title for title, *_ in OUTCOMES.values()]
    print_header("Trial", "Arm", *titles, "Fasting CV, %", "True lows a year")
    figures, misses = Counter(), Counter()
    for title, arms in results.items():
        for (name, means), report in zip(arms.items(), TRIALS[title][1], strict=False):
            cells = [
                cell(means[outcome], reported, *OUTCOMES[outcome][1:])
                for outcome, reported in zip(OUTCOMES, report, strict=True)
            ]
            figures[title in FITTED] += sum(reported is not None for reported in report)
            misses[title in FITTED] += sum(text.startswith("**") for text in cells)
            more = (f"{means[key]:.1f}" for key in ("fasting_cv_percent", "true_lows_per_year"))
            print_row(title, name, *cells, *more)
    for fitted, count in figures.items():
        print(f"\n{'Fitted' if fitted else 'Other'} trials: {count - misses[fitted]} of {count}\n")


def print_between_arms(results):
    print_header("Trial", "Arms", *(title for title, _ in COMPARISONS.values()))
    for title, reports in BETWEEN_ARMS.items():
        (first_name, first), *later = results[title].items()
        for (name, means), report in zip(later, reports, strict=True):
            cells = []
            for (key, (_, is_ratio)), reported in zip(COMPARISONS.items(), report, strict=True):
                simulated = means[key] / first[key] if is_ratio else means[key] - first[key]
                style = ".2f" if is_ratio else "+.2f"
                cells.append(
                    " / ".join(f"{x:{style}}" for x in (simulated, reported) if x is not None)
                )
            print_row(title, f"{name} against {first_name}", *cells)


def main(people, population, late_share):
    settings = population_of(population)
    del settings["cohort.baseline"]  # each trial has its own
    if late_share is not None:
        settings["type2_action.late_share"] = late_share
    results = {}
    for title, (scenario, _) in TRIALS.items():
        arms = run_trial(scenario, people=people, settings=settings, threads=1).arms
        results[title] = {a.name: {key: m.value for key, m in a.means.items()} for a in arms}
    print_arms(results)
    print_between_arms(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--population", default="insulin-naive", choices=CALIBRATED.values())
    parser.add_argument("--late-share", type=float, help="0 gives the action of type 1")
    main(**vars(parser.parse_args()))
