"""Rebuild src/dosefit/dosing/calibration.json, as is needed after any change to the model.

python scripts/build_dose_calibration.py
"""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from random_studies import SEEDS, random_study
from scipy.special import expit

from dosefit import InputError, NoAnswerError, dosing
from dosefit.dosing import calibration
from dosefit.dosing.belief import believe, to_dose_scale
from dosefit.dosing.evidence import gather
from dosefit.dosing.history import known_span_min
from dosefit.network import Network, Schedule

HIDDEN_UNITS = (48, 24)
SCHEDULE = Schedule(steps=20_000, batch=256, rate=3e-3, decay=0.1)
# Of the interval and the estimate. A little wider than 90 %, for bodies that no one has simulated.
QUANTILES = np.array([0.04, 0.5, 0.96])
OVERDOSE_COST = 2.5
"""In people kept out of the target range, on top of being out of it."""
EDGE = 0.03
"""How soft the edges of the target range are, on the dose scale."""


def study_rows(seed):
    """For each person: the belief's mean and SD, the true doses for the levels, the features."""
    try:
        people, records = random_study(seed)
    except InputError:  # a few of the shifted cohorts outrun the simulator's time step
        return []
    rates = [
        people.body.steady_insulin_u_per_min(people.parameters, level)
        for level in calibration.LEVELS_MMOL_L
    ]
    rows = []
    for record, true_u in zip(records, 1440 * np.transpose(rates), strict=True):
        try:
            belief = believe(gather(record, *known_span_min(record)), None)
        except NoAnswerError:
            continue
        if belief.is_unruly:
            continue
        mean, sd = belief.scaled_dose(calibration.LEVELS_MMOL_L[:1])
        rows.append(np.concatenate([mean, sd, to_dose_scale(true_u), calibration.features(belief)]))
    return rows


def loss_slope(outputs, mean, sd, true):
    """Pinball loss for the quantiles. The maintenance dose gains in range and loses in overdose."""
    offsets, per_output = calibration.squash(outputs)
    doses = mean + sd * offsets
    too_high = doses > true[:, :1]
    passed = expit((doses[:, 3:] - true[:, 1:]) / EDGE)
    to_overdose, out_of_range, into_range = (passed * (1 - passed) / EDGE).T
    risk = (OVERDOSE_COST * to_overdose + out_of_range - into_range) * sd[:, 0]
    # Where any dose nearby is in range, this prefers one a little under the true dose.
    preference = 0.1 * (too_high[:, 3] - 0.2)
    slopes = (too_high[:, :3] - QUANTILES) * [2, 1, 2]
    return np.column_stack([slopes, risk + preference]) * per_output


def train(rows):
    mean, sd, true, features = np.split(rows, [1, 2, 2 + len(calibration.LEVELS_MMOL_L)], axis=1)
    centre, scale = features.mean(axis=0).round(4), features.std(axis=0).round(4) + 1e-3
    rng = np.random.default_rng(0)
    sizes = len(centre), *HIDDEN_UNITS, len(calibration.Offsets._fields)
    network = Network.random([np.zeros(size) for size in sizes], rng).trained(
        calibration.standardised(features, centre, scale).astype(np.float32),
        lambda outputs, rows: loss_slope(outputs, mean[rows], sd[rows], true[rows]),
        SCHEDULE,
        rng,
    )
    return {
        "format_version": calibration.FORMAT_VERSION,
        "people": len(rows),
        "centre": centre.tolist(),
        "scale": scale.round(4).tolist(),
        "layers": [layer.astype(float).round(4).tolist() for layer in network.layers],
    }


def save(stored):
    path = Path(dosing.__file__).with_name(calibration.FILE_NAME)
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        studies = pool.map(study_rows, SEEDS, chunksize=20)
        save(train(np.array([row for study in studies for row in study])))
