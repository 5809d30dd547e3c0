"""The three trials of Engell et al. 2022 over many seeds, for docs/papers.md."""

import numpy as np
import pandas as pd

from dosefit import run_trial
from dosefit.trial import load_scenario

PAPER = {"paper-48h": 3, "paper-24h": 78, "paper-24h-triple-gain": 7}
SEEDS, CHOICE_PEOPLE = range(1, 51), 2000
CHOICES = {
    "As shipped": {},
    "Gain halved": {"gain": 0.5},
    "Gain doubled": {"gain": 2},
    "Glucose noise 0.02": {"disturbances.glucose_noise": 0.02},
    "Glucose noise 0.08": {"disturbances.glucose_noise": 0.08},
    "Sensor error 0.8": {"sensor.error_sd_mmol_l": 0.8},
    "Every parameter varies": {"cohort.vary": None},
    "Degludec": {"long_acting": "degludec"},
    "Filter's diffusion 0.2": {"arms.0.options.model.diffusion": 0.2},
    "Filter's diffusion 0.002": {"arms.0.options.model.diffusion": 0.002},
    "Filter starts at 7.9 mmol/L, sure of it": {
        "arms.0.options.model": {
            "first_glucose": 7.9,
            "resting_glucose": 7.9,
            "first_variance": 0.01,
        }
    },
}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def counts_and_side_claims():
    people = {}
    header("Scenario", "Paper", "Ours, mean", "Ours, least to most")
    for name, published in PAPER.items():
        frames = [run_trial(name, seed=seed).people_frame() for seed in SEEDS]
        counts = [frame.below_3_9.sum() for frame in frames]
        row(f"`{name}`", published, f"{np.mean(counts):.1f}", f"{min(counts)} to {max(counts)}")
        people[name] = pd.concat(frames)

    falls = "Fall, went low", "Fall, the others", "Went low, in the slowest third"
    header("Scenario", "Under 0.2 U/kg on day 1", *falls)
    for name, frame in people.items():
        low, fall = frame.below_3_9, frame.pump_fall_mmol_l
        row(
            f"`{name}`",
            f"{100 * (frame.pump_first_day_u_per_kg < 0.2).mean():.1f} %",
            f"{fall[low].median():.1f}",
            f"{fall[~low].median():.1f}",
            f"{(fall[low] < fall.quantile(1 / 3)).sum()} of {low.sum()}",
        )


def choices():
    header("Choice", "48 h", "24 h", "24 h, triple gain")
    for label, changes in CHOICES.items():
        settings = {key: value for key, value in changes.items() if key != "gain"}
        cells = []
        for name in PAPER:
            settings["pump.gain"] = changes.get("gain", 1) * load_scenario(name).pump.gain
            result = run_trial(name, people=CHOICE_PEOPLE, settings=settings)
            cells.append(f"{100 * result.arms[0].below_3_9 / CHOICE_PEOPLE:.1f}")
        row(label, *cells)


if __name__ == "__main__":
    counts_and_side_claims()
    choices()
