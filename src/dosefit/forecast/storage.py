"""Networks and forecasters as files: NumPy archives of plain arrays, with a format version."""

import functools
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dosefit.errors import InputError
from dosefit.files import FORECASTER, whole_file
from dosefit.forecast.ensemble import Ensemble
from dosefit.forecast.model import Model
from dosefit.forecast.outputs import HORIZONS_MIN
from dosefit.record import Clock, GlucoseUnit, Record, Series
from dosefit.response import CURVE_MIN, Curves

FORMAT_VERSION = 1
"""Goes up whenever the networks' inputs or outputs change their meaning."""
POPULATION_FILE = Path(__file__).with_name("population.npz")
MOST_BYTES = 100_000_000
_STREAMS = {
    name: type(value) for name, value in vars(Record()).items() if isinstance(value, Series)
}

Arrays = Mapping[str, Any]


@functools.cache
def population() -> Ensemble:
    """The shipped model, which scripts/train_forecaster.py rebuilds."""
    return load_ensemble(POPULATION_FILE)


def save_ensemble(ensemble: Ensemble, path: Path) -> None:
    """At half precision, which halves the file and is finer than the noise of training."""
    _write(path, _ensemble_arrays(ensemble, np.float16))


def load_ensemble(path: Path) -> Ensemble:
    with _opened(path) as arrays:
        return _ensemble(arrays)


def save_forecaster(model: Model, record: Record, path: Path) -> None:
    streams = {name: getattr(record, name) for name in _STREAMS}
    streams["offsets_min"] = record.clock.offsets_min
    _write(
        path,
        {
            **_ensemble_arrays(model.ensemble),
            "familiar_mmol_l": model.familiar_mmol_l,
            **{name: [getattr(s, f.name) for f in fields(s)] for name, s in streams.items()},
            "curves": [model.curves.insulin_mmol_l_per_u, model.curves.carbs_mmol_l_per_g],
            "personal_curves": model.curves.personal,
            "source": record.source,
            "unit": record.unit.value,
        },
    )


def load_forecaster(path: Path) -> tuple[Model, Record]:
    with _opened(path) as arrays:
        insulin, carbs = arrays["curves"].reshape(2, len(CURVE_MIN))
        if not ((insulin <= 0).all() and (carbs >= 0).all()):
            raise ValueError("a response curve has the wrong sign")
        streams: dict[str, Any] = {name: kind(*arrays[name]) for name, kind in _STREAMS.items()}
        record = Record(
            **streams,
            clock=Clock(Series(*arrays["offsets_min"])),
            source=str(arrays["source"]),
            unit=GlucoseUnit(str(arrays["unit"])),
        )
        curves = Curves(insulin, carbs, bool(arrays["personal_curves"]))
        familiar = arrays["familiar_mmol_l"].reshape(len(HORIZONS_MIN))
        return Model(_ensemble(arrays), curves, familiar), record


def _ensemble_arrays(ensemble: Ensemble, precision: DTypeLike = np.float32) -> Arrays:
    by_depth = zip(*(network.layers for network in ensemble.networks), strict=True)
    weights = {
        f"layer_{depth}": np.array(layers, precision) for depth, layers in enumerate(by_depth)
    }
    return {**weights, "personal_networks": ensemble.personal}


def _ensemble(arrays: Arrays) -> Ensemble:
    layers = [
        arrays[name].astype(np.float32) for name in sorted(arrays) if name.startswith("layer_")
    ]
    return Ensemble.from_layers(layers, bool(arrays["personal_networks"]))


def _write(path: Path, arrays: Arrays) -> None:
    with whole_file(path, FORECASTER) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Arrays]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES // 10**6} MB")
        with np.load(path, allow_pickle=False) as arrays:
            if (version := int(arrays["format_version"])) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, not {FORMAT_VERSION}")
            yield arrays
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            "bad_forecaster", f"Cannot load {path}: {error}. Fit and save the forecaster again."
        ) from error
