"""Simulated beside reported results of basal insulin trials in insulin-naive type 2 diabetes.

    python benchmarks/real_trials.py [PEOPLE]

Only BEGIN Once Long was used for calibration. docs/validation-trials.md gives the sources, and
says which inputs are assumed.
"""

import sys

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


def other(weeks, weight_kg, fasting, hba1c, arms, **settings):
    baseline = {"weight_kg": (weight_kg, 18), "fasting_mmol_l": (fasting, 2.6)}
    settings |= {"cohort.baseline": baseline | {"hba1c_percent": (hba1c, 0.8)}}
    return load_scenario("insulin-naive", {"weeks": weeks, "arms": arms, **settings})


# title: the scenario, and what each arm reported, in the order of OUTCOMES
TRIALS = {
    "BEGIN Once Long": ("begin-once-long", [(6.4, 7.0, 58, 1.85, _), (5.9, 7.1, 56, 1.52, _)]),
    "Treat-to-Target": (
        "treat-to-target-2003",
        [(6.5, 6.96, 47.2, 9.2, _), (6.7, 6.97, 41.8, 12.9, _)],
    ),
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
}  # fmt: skip


def cell(simulated, reported, digits, is_close):
    shown = f"{simulated:.{digits}f}"
    if reported is None:
        return shown
    return f"{shown} / {reported}" if is_close(simulated, reported) else f"**{shown} / {reported}**"


def main(people):
    titles = [title for title, *_ in OUTCOMES.values()]
    print("| Trial | Arm |", " | ".join(titles), "| Fasting CV, % | True lows a year |")
    print("|---" * 9 + "|")
    for title, (scenario, reports) in TRIALS.items():
        for result, report in zip(run_trial(scenario, people=people).arms, reports, strict=True):
            means = {name: mean.value for name, mean in result.means.items()}
            cells = [
                cell(means[name], reported, *OUTCOMES[name][1:])
                for name, reported in zip(OUTCOMES, report, strict=True)
            ]
            cells += [f"{means[name]:.1f}" for name in ("fasting_cv_percent", "true_lows_per_year")]
            print(f"| {title} | {result.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
