"""The tables and figure of docs/validation-titration.md. The default method's arms take longest.

python benchmarks/titration.py [--people N] [--results FOLDER]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from os import cpu_count
from pathlib import Path
from tempfile import mkdtemp

from matplotlib.figure import Figure

from dosefit import run_trial
from dosefit.trial import TrialResult, load_scenario

BODIES = {"igi": "IGI", "dalla-man": "Dalla Man"}
ARMS = {arm.label: arm for arm in load_scenario("titration").arms}
BRISK_PUMP = {"hours": 48, "gain": 4e-6, "adapt_hours": [22, 9], "pause_below_mmol_l": 5.5}
DRAWN = {
    "robust": ("#0072B2", "-"),
    "ada": ("#D55E00", "--"),
    "treat-to-target": ("#009E73", "-."),
    "extremum-seeking": ("#CC79A7", ":"),
}
VARIANTS = {
    "glargine": {},
    "degludec": {"long_acting": "degludec", "arms": [ARMS[name] for name in sorted(DRAWN)]},
    "degludec, 48 h study": {
        "long_acting": "degludec",
        "pump": BRISK_PUMP,
        "days_after_pump": 54,
        "arms": [ARMS["ada"], ARMS["robust"]],
    },
}
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "titration.png"


def trial(body, variant, people, folder):
    """A result that is in the folder already is not run again."""
    path = folder / f"{body}, {variant}, {people}.json"
    if not path.exists():
        settings = {"cohort.body": body, **VARIANTS[variant]}
        with ProcessPoolExecutor() as pool:
            result = run_trial(
                "titration", people=people, settings=settings, scheduler=pool, threads=cpu_count()
            )
        path.write_text(result.model_dump_json())
    return TrialResult.model_validate_json(path.read_text())


def days(figure, last):
    value, low, high = (f"> {last}" if x is None else f"{x:.0f}" for x in dict(figure).values())
    return value if figure.low is None else f"{value} ({low} to {high})"


def print_table(title, result):
    columns = "Median days to target", "Ends in target, %", "Under 3.9, %", "Under 3.0, %"
    print(f"\n| {title} | {' | '.join(columns)} | Under 3.0, minus ADA | Time in range, % |")
    print("|---" * 7 + "|")
    for arm in result.arms:
        counts = arm.in_target, arm.below_3_9, arm.ever_below_3_0
        paired = arm.minus_first_arm.get("ever_below_3_0")
        cells = [
            f"`{arm.name}`",
            days(arm.median_days_to_target, result.days - 2),
            *(f"{100 * count / result.people:.1f}" for count in counts),
            "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for _, x in paired)) if paired else "",
            f"{arm.means['percent_in_range'].value:.0f}",
        ]
        print("|", " | ".join(cells), "|")


def draw(results):
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (title, result) in zip(panels.flat, results.items(), strict=True):
        for arm in (arm for arm in result.arms if arm.name in DRAWN):
            colour, line = DRAWN[arm.name]
            reached = [100 * share for share in arm.course.reached_target[:-2]]
            label = f"{arm.name}: {100 * arm.ever_below_3_0 / result.people:.1f} % under 3.0"
            axes.step(range(len(reached)), reached, line, where="post", color=colour, label=label)
        axes.set(title=title, ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=7, loc="lower right")
    figure.supxlabel("Day")
    figure.supylabel("People who have reached target, %")
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--results", type=Path)
    options = parser.parse_args()
    folder = options.results or Path(mkdtemp())
    results = {}
    for variant, (body, name) in product(VARIANTS, BODIES.items()):
        results[f"{name}, {variant}"] = result = trial(body, variant, options.people, folder)
        print_table(f"{name}, {variant}", result)
        if len(results) == 4:
            draw(results)
