"""Rebuild the population forecaster: python scripts/train_forecaster.py [DATA_FOLDER]

The folder holds the AZT1D, T1D-UOM and Shanghai data sets (credited in docs/forecast.md).
"""

import sys
from collections.abc import Iterator
from dataclasses import astuple, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from dosefit import Record, read
from dosefit.compiled.threads import one_blas_thread
from dosefit.forecast.history import since
from dosefit.forecast.networks.ensemble import Ensemble, examples, unit_directions
from dosefit.forecast.networks.features import features
from dosefit.forecast.networks.network import Network, TrainingSchedule
from dosefit.forecast.networks.outputs import DIRECTIONS, Loss, outcomes
from dosefit.forecast.storage import POPULATION_FILE, ensemble_arrays, write_arrays
from dosefit.physiology.type1.screening import without_implausible
from dosefit.record import Boluses, Series
from dosefit.record.units import MIN_PER_DAY

HIDDEN_UNITS = (192, 96)
POPULATION_SCHEDULE = TrainingSchedule(steps=4500, batch=256, rate=5e-3, decay=0.3)
DATA_FOLDER = Path("../shared/data")
DATA_SETS = {
    "AZT1D": "azt1d/*/*/*.csv",
    "T1D-UOM": "t1d-uom/Glucose Data/*.csv",
    "Shanghai": "shanghai/*/*.xls*",
}


def people(folder: Path) -> list[tuple[str, list[Record]]]:
    """Each person's data set and records. Shanghai has a file for each stay: 2001_0, 2001_1."""
    found: dict[tuple[str, str], list[Record]] = {}
    for name, pattern in DATA_SETS.items():
        paths = sorted(folder.glob(pattern))
        if not paths:
            sys.exit(f"{folder} has no {pattern}. Name the folder that holds the data sets.")
        for path in paths:
            found.setdefault((name, path.stem.split("_")[0]), []).append(read(path))
    return [(name, records) for (name, _), records in found.items()]


@one_blas_thread()
def trained(records: list[Record], members: int = 4, seed: int = 0) -> Ensemble:
    """A population model. No person gives more than their last 90 days."""
    screened = [without_implausible(record)[0] for record in records]
    pairs = [examples(view) for record in screened for view in _views(record)]
    x, y = (np.concatenate(part) for part in zip(*pairs, strict=True))
    rng = np.random.default_rng(seed)
    untrained = tuple(random_network(unit_directions(HIDDEN_UNITS), rng) for _ in range(members))
    return Ensemble(Ensemble(untrained).trained_on(x, y, POPULATION_SCHEDULE, rng))


def _views(record: Record) -> Iterator[Record]:
    """The record, and one day a week as the first of a new record that has gaps."""
    yield record
    readings = record.glucose_mmol_l
    for start_min in np.arange(readings.t_min[0], readings.t_min[-1], 7 * MIN_PER_DAY)[1:]:
        day = since(record, start_min).until(start_min + MIN_PER_DAY)
        worn = day.glucose_mmol_l.t_min % 410 > 50
        if worn.sum() > 1:
            yield replace(day, glucose_mmol_l=day.glucose_mmol_l[worn], out_of_range=Series())


def random_network(directions: tuple, rng: np.random.Generator) -> Network:
    layers = []
    for before, after in pairwise(directions):
        weights = rng.normal(0, len(before) ** -0.5, (len(before) + 1, len(after)))
        directed = np.append(before, 0) != 0
        weights[directed] = 0.3 * abs(weights[directed]) * np.outer(before[before != 0], after)
        layers.append(weights.astype(np.float32))
    layers[-1] *= 0.1
    return Network(tuple(directions), tuple(layers))


def fingerprint() -> np.ndarray:
    """Numbers that change whenever the networks need training again.

    They are the inputs and the loss on a made-up week, the networks' shape and their training.
    """
    t_min = np.arange(0, 7 * MIN_PER_DAY, 5.0)
    wave, meals_min = np.sin(t_min / 97) + np.sin(t_min / 41), t_min[::53]
    record = Record(
        glucose_mmol_l=Series(t_min, 8 + 2.3 * wave),
        basal_u_per_h=Series(t_min, 1 + wave / 3),
        bolus_u=Boluses.at_once(meals_min, 4 + wave[::53]),
        carbs_g=Series(meals_min, np.where(wave[::53] > 0, 30, np.nan)),
    )
    origins_min = t_min[-120:-60:12]
    inputs, loss = features(record, origins_min), Loss(outcomes(record.glucose_mmol_l, origins_min))
    slope = loss.slope(np.zeros((len(origins_min), len(DIRECTIONS))), np.arange(len(origins_min)))
    schedule = np.array(astuple(POPULATION_SCHEDULE))
    parts = [*inputs, slope, *unit_directions(HIDDEN_UNITS), schedule]
    return np.concatenate([np.ravel(part) for part in parts])


def save_ensemble(ensemble: Ensemble, path: Path) -> None:
    """At half precision, which halves the file and is finer than the noise of training."""
    write_arrays(path, {**ensemble_arrays(ensemble, np.float16), "fingerprint": fingerprint()})


if __name__ == "__main__":
    everyone = people(Path(sys.argv[1]) if sys.argv[1:] else DATA_FOLDER)
    records = [record for _, own in everyone for record in own]
    save_ensemble(trained(records), POPULATION_FILE)
    print(f"Trained on {len(everyone)} people and wrote {POPULATION_FILE}")
