"""Networks and forecasters as files: NumPy archives of plain arrays, with a format version.

The version is 2, and 1 still loads. `layer_0` to `layer_2` hold the weights (network, input, unit;
the last input is the bias), whose signs are checked on loading. A forecaster also holds `curves`,
`parameter_draws`, `usual_effects`, `usual_p_low`, and the record's last 30 days as times and values
for each stream. population.npz holds a `fingerprint` of the networks' inputs, shape and training,
which a test compares with the code.

`model_check` holds what the type 1 model made of the saved parameters. If it is absent or today's
model differs, they are fitted again to the saved days, and the networks and curves are kept.
"""

import functools
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.files import FORECASTER, whole_file
from dosefit.forecast.model import DRAWS, PersonalModel
from dosefit.forecast.networks.ensemble import Ensemble
from dosefit.forecast.usual import TABLE_SHAPE, UsualEffects
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.physiology.type1 import MODEL
from dosefit.record import Clock, GlucoseUnit, Record, Series
from dosefit.record.window import Excluded, joined
from dosefit.response import CURVE_MIN, MeanCurves
from dosefit.response.curves import resting_curves

FORMAT_VERSION = 2
"""Version 1 has the same networks, curves and record, but not the type 1 model's parameters."""
POPULATION_FILE = Path(__file__).with_name("population.npz")
MOST_BYTES = 100_000_000
_STREAMS = {
    name: type(getattr(Record(), name))
    for name in (
        *("glucose_mmol_l", "out_of_range", "meter_mmol_l", "basal_u_per_h", "bolus_u"),
        *("long_acting_u", "unsized_doses", "carbs_g"),
    )
}
_MAY_BE_UNKNOWN = ("basal_u_per_h", "carbs_g")
_LARGEST = 1e9  # as a time in minutes, the year 3871

Arrays = Mapping[str, Any]


@functools.cache
def population(path: Path = POPULATION_FILE) -> Ensemble:
    """The shipped model, which scripts/train_forecaster.py rebuilds."""
    with _opened(path) as arrays:
        return _ensemble(arrays)


def save_forecaster(model: PersonalModel, record: Record, live: bool, path: Path) -> None:
    streams = {name: getattr(record, name) for name in _STREAMS}
    streams["offsets_min"] = record.clock.offsets_min
    write_arrays(
        path,
        {
            **ensemble_arrays(model.ensemble),
            "parameter_names": list(MODEL.positions),
            "parameter_draws": model.draws,
            "model_check": _model_check(model.draws),
            "mostly_prior": model.mostly_prior,
            "outdated": model.outdated,
            "usual_p_low": model.usual_p_low,
            "excluded_min": [astuple(period) for period in record.excluded],
            "usual_effects": model.usual.table,
            **{name: [getattr(s, f.name) for f in fields(s)] for name, s in streams.items()},
            "curves": [model.curves.insulin_mmol_l_per_u, model.curves.carbs_mmol_l_per_g],
            "personal_curves": model.curves.personal,
            "source": record.source,
            "unit": record.unit.value,
            "insulin": record.insulin,
            "long_acting_insulin": record.long_acting_insulin or "",
            "other_long_acting_min": list(record.other_long_acting),
            "other_long_acting": list(record.other_long_acting.values()),
            "live": live,
        },
    )


def load_forecaster(path: Path) -> tuple[PersonalModel, Record, bool]:
    with _opened(path) as arrays:
        insulin, carbs = _numbers(arrays, "curves").reshape(2, len(CURVE_MIN))
        if not ((insulin <= 0).all() and (carbs >= 0).all()):
            raise ValueError("a response curve has the wrong sign")
        curves = MeanCurves(insulin, carbs, bool(arrays["personal_curves"]))
        ensemble, record = _ensemble(arrays), _record(arrays)
        live = bool(arrays.get("live", False))
        if (draws := _draws(arrays)) is None:
            model = replace(PersonalModel.around(ensemble, record, curves), outdated=True)
            return model, record, live
        usual = UsualEffects(_numbers(arrays, "usual_effects").reshape(TABLE_SHAPE))
        usual_p_low, outdated = float(_numbers(arrays, "usual_p_low")), bool(arrays["outdated"])
        mostly_prior = bool(arrays["mostly_prior"])
        model = PersonalModel(ensemble, curves, draws, usual, mostly_prior, usual_p_low, outdated)
        return model, record, live


def _draws(arrays: Arrays) -> Floats | None:
    """None if they were fitted for another model, even one whose parameters have the same names."""
    if "model_check" not in arrays or list(arrays["parameter_names"]) != list(MODEL.positions):
        return None
    draws = _numbers(arrays, "parameter_draws").reshape(DRAWS, len(MODEL.parameters))
    positive = [p.positive and p.unit not in ("U/min", "g/min") for p in MODEL.parameters]
    if not ((draws[:, positive] > 0).all() and draws[:, MODEL.positions["mean_insulin"]].all()):
        raise ValueError("a parameter has the wrong sign")
    saved, now = _numbers(arrays, "model_check"), _model_check(draws)
    return draws if saved.shape == now.shape and np.allclose(saved, now, atol=1e-6) else None


def _model_check(draws: Floats) -> Floats:
    """What today's model makes of these parameters."""
    curves = resting_curves(draws[0])
    return np.append(curves.insulin_mmol_l_per_u, curves.carbs_mmol_l_per_g)


def _record(arrays: Arrays) -> Record:
    streams: dict[str, Any] = {name: _stream(arrays, name) for name in _STREAMS}
    if "insulin" in arrays:
        others = arrays["other_long_acting_min"].tolist(), arrays["other_long_acting"].tolist()
        streams["other_long_acting"] = dict(zip(*others, strict=True))
        streams["long_acting_insulin"] = str(arrays["long_acting_insulin"]) or None
        streams["insulin"] = fast_insulin(str(arrays["insulin"])).name
        for name in streams["long_acting_insulin"], *others[1]:
            long_acting_insulin(name)
    if "excluded_min" in arrays:
        periods_min = _numbers(arrays, "excluded_min").reshape(-1, 2).tolist()
        streams["excluded"] = joined(Excluded(*period) for period in periods_min)
    offsets_min = _stream(arrays, "offsets_min")
    if (abs(offsets_min.values) >= 1440).any():
        raise ValueError("a time zone is impossible")
    unit = GlucoseUnit(str(arrays["unit"]))
    return Record(**streams, clock=Clock(offsets_min), source=str(arrays["source"]), unit=unit)


def _stream(arrays: Arrays, name: str) -> Series:
    kind, columns = _STREAMS.get(name, Series), _numbers(arrays, name)
    if columns.ndim != 2 or len(columns) != len(fields(kind)):
        raise ValueError(f"{name} has the wrong shape")
    signed = name in ("offsets_min", "out_of_range")
    if not (np.diff(columns[0], prepend=-_LARGEST) >= 0).all() or (
        not signed and (columns[1:] < 0).any()
    ):
        raise ValueError(f"{name} has a time out of order or a negative amount")
    return kind(*columns)


def _numbers(arrays: Arrays, name: str) -> Floats:
    values = arrays[name].astype(np.float64, casting="safe")
    if not ((abs(values) < _LARGEST) | (np.isnan(values) & (name in _MAY_BE_UNKNOWN))).all():
        raise ValueError(f"{name} holds an impossible number")
    return values


def ensemble_arrays(ensemble: Ensemble, precision: DTypeLike = np.float32) -> Arrays:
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


def write_arrays(path: Path, arrays: Arrays) -> None:
    with whole_file(path, FORECASTER) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Arrays]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES // 10**6} MB")
            # A damaged list of members would hide some, which older files may rightly lack.
            for member in archive.infolist():
                archive.open(member).close()
                if member.comment:
                    raise ValueError("it is damaged")
        with np.load(path, allow_pickle=False) as arrays:
            if not 1 <= (version := int(arrays["format_version"])) <= FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, and not 1 to {FORMAT_VERSION}")
            yield arrays
    except Exception as error:  # zipfile and NumPy raise a dozen kinds at damaged bytes
        cause = str(error).rstrip(".") or "it is damaged"
        raise InputError(
            "bad_forecaster", f"Cannot load {path}: {cause}. Fit and save the forecaster again."
        ) from error
