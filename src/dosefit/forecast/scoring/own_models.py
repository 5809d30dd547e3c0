"""Other people's forecasts in a backtest: a model in Python, or a table of predictions.

A table needs `origin`, `minutes`, and `glucose_mmol_l` or `glucose_mg_dl`. Unless the training
period is given, the test starts at its first origin.
"""

import copy
import os
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dosefit.core.arrays import Floats, nearest
from dosefit.core.errors import InputError
from dosefit.core.files import spreadsheet_text
from dosefit.forecast.history import minutes_of
from dosefit.forecast.networks.outputs import HORIZONS_MIN
from dosefit.record import Record, Series
from dosefit.record.units import INSTANT_MIN, MG_DL_PER_MMOL_L

if TYPE_CHECKING:
    import pandas as pd

FIGURES = ("glucose_mmol_l", "low", "high", "p_low")
MOST_BYTES = 500_000_000
_SAME_READING_MIN = 0.5
_LARGEST_MEDIAN_MMOL_L, _LARGEST_MMOL_L = 35.0, 1e6


class OwnForecasts(NamedTuple):
    minutes: Floats
    figures: Floats
    """`FIGURES` by origins by minutes; NaN where none is given."""
    notes: tuple[str, ...] = ()


def checked_horizons(minutes: Any) -> Floats:
    try:
        horizons_min = np.unique(np.asarray(minutes, dtype=np.float64))
    except (TypeError, ValueError):
        horizons_min = np.empty(0)
    if not (len(horizons_min) and np.isin(horizons_min, np.arange(5, HORIZONS_MIN[-1] + 1)).all()):
        raise InputError("bad_option", "Give the horizons as whole minutes from 5 to 240: 30,60.")
    return horizons_min


def load_model(place: str) -> tuple[str, Any]:
    """The name and the class or function at FILE.py:NAME. The file is run as Python."""
    file, _, name = place.rpartition(":")
    if not (file.endswith(".py") and os.path.isfile(file)):  # noqa: PTH113
        raise InputError(
            "bad_model", f"`models` {place}: write FILE.py:NAME, of a file that exists."
        )
    with _own_code(f"Loading {file}"):
        defined = runpy.run_path(file)
    if name not in defined:
        raise InputError("bad_model", f"{file} defines no {name!r}. Name its class or function.")
    return name, defined[name]


def run_model(
    name: str, model: Any, record: Record, training: Record, origins: Series, minutes: Floats
) -> OwnForecasts:
    """Each call sees the record only as it stood at its origin. The given model is not changed."""
    with _own_code(f"Creating {name}"):
        model = model() if isinstance(model, type) else copy.deepcopy(model)
    predict: Callable[[Record, Floats], Any] = getattr(model, "predict", model)
    if not callable(predict):
        raise InputError(
            "bad_model", f"{name} is no function, and has no predict(record, minutes)."
        )
    if hasattr(model, "fit"):
        training = training.to_learn_from()
        with _own_code(f"Fitting {name}"):
            model.fit(training)
    figures = np.full((len(FIGURES), len(origins), len(minutes)), np.nan)
    for row, t_min in enumerate(origins.t_min.tolist()):
        so_far = record.until(t_min + INSTANT_MIN)
        with _own_code(f"Predicting with {name}"):
            given = predict(so_far, minutes.copy())
        try:
            for key, values in (
                given if isinstance(given, Mapping) else {FIGURES[0]: given}
            ).items():
                figures[FIGURES.index(key), row] = values
        except (TypeError, ValueError):
            raise InputError(
                "bad_model",
                f"{name} must return a glucose for each of the {len(minutes)} horizons, or a dict "
                f"of such lists under {', '.join(FIGURES)}.",
            ) from None
    return OwnForecasts(minutes, _checked(figures, name, "bad_model"))


@contextmanager
def _own_code(doing: str) -> Iterator[None]:
    """A fault in the user's code becomes a refusal that names its line, with it as the cause."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.filename != __file__ and "runpy" not in f.filename]
        place = f" at line {own[0].lineno} of {Path(own[0].filename).name}" if own else ""
        fault = f"{type(error).__name__}{place}: {error}"
        raise InputError("bad_model", f"{doing} raised {fault}. Correct the model.") from error


@dataclass(frozen=True, eq=False)
class PredictionsTable:
    """Rows of `origin`, `minutes` and `FIGURES`, and for several people `source`."""

    name: str
    rows: "pd.DataFrame"

    @classmethod
    def of(cls, table: "pd.DataFrame | str | os.PathLike[str]", name: str) -> Self:
        import pandas as pd

        rows = table if isinstance(table, pd.DataFrame) else _read_csv(Path(table))
        rows = rows.rename(columns=lambda column: str(column).strip().lower()).dropna(how="all")
        glucose = next((c for c in ("glucose_mmol_l", "glucose_mg_dl") if c in rows), None)
        if not (glucose and {"origin", "minutes"} <= set(rows)) or rows.columns.has_duplicates:
            raise _bad(
                f"{name} needs the columns origin, minutes and glucose_mmol_l (or glucose_mg_dl), "
                "once each and separated by commas."
            )
        try:
            numbers = rows.reindex(columns=["minutes", glucose, *FIGURES[1:]]).astype(float)
            checked_horizons(numbers["minutes"])
        except (TypeError, ValueError) as error:
            raise _bad(f"{name} holds a figure or a horizon that cannot be used: {error}") from None
        if glucose == "glucose_mg_dl":
            numbers[[glucose, "low", "high"]] /= MG_DL_PER_MMOL_L
        numbers.columns = ["minutes", *FIGURES]
        texts = {
            column: rows[column].astype(str) for column in ("source", "origin") if column in rows
        }
        return cls(name, numbers.assign(**texts))

    def first_origin_min(self, record: Record) -> float:
        return float(self._rows_of(record)[1].min())

    def forecasts(self, record: Record, origins: Series) -> OwnForecasts:
        rows, t_min = self._rows_of(record)
        origin = nearest(origins.t_min, t_min)
        matched = abs(origins.t_min[origin] - t_min) <= _SAME_READING_MIN
        if not matched.any():
            first = record.clock.to_datetime(origins.t_min[0]).isoformat()
            raise _bad(
                f"No origin in {self.name} is the time of a reading in the test period. Write "
                f"them as `predictions` does: {first}."
            )
        minutes, columns = np.unique(rows["minutes"].to_numpy()[matched], return_inverse=True)
        if len(np.unique(origin[matched] * len(minutes) + columns)) < matched.sum():
            raise _bad(f"{self.name} has two rows for one origin and horizon. Keep one of each.")
        figures = np.full((len(FIGURES), len(origins), len(minutes)), np.nan)
        figures[:, origin[matched], columns] = rows[list(FIGURES)].to_numpy()[matched].T
        note = f"{(~matched).sum()} rows of {self.name} start at no reading of the test period."
        checked = _checked(figures, self.name, "bad_predictions")
        return OwnForecasts(minutes, checked, () if matched.all() else (note,))

    def _rows_of(self, record: Record) -> "tuple[pd.DataFrame, Floats]":
        rows = self.rows
        if "source" in rows:
            path, sources = PurePath(record.source), set(rows["source"].unique())
            spellings = spreadsheet_text(record.source), record.source, path.name, path.stem
            source = next(
                (s for s in (*spellings, path.name.partition("#")[2]) if s in sources), None
            )
            if source is None:
                raise _bad(
                    f"{self.name} has no row whose source is {record.source}. Give that path or "
                    "its file's name, or leave the column out for one person."
                )
            rows = rows[rows["source"] == source]
        places, texts = rows["origin"].factorize(use_na_sentinel=False)
        return rows, np.array([minutes_of(str(text).strip(), record.clock) for text in texts])[
            places
        ]


def _read_csv(path: Path) -> "pd.DataFrame":
    import pandas as pd

    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES // 10**6} MB")
        return pd.read_csv(path, dtype={"source": str, "origin": str}, compression=None)
    except (OSError, ValueError) as error:
        raise _bad(f"Cannot read {path}: {str(error).strip()}. Give a CSV file in UTF-8.") from None


def _checked(figures: Floats, name: str, reason: str) -> Floats:
    glucose, p_low = figures[0][~np.isnan(figures[0])], figures[3]
    if not len(glucose) or (abs(figures) > _LARGEST_MMOL_L).any():
        raise InputError(reason, f"{name} gives no forecast, or an infinite one. Check its output.")
    if np.median(glucose) > _LARGEST_MEDIAN_MMOL_L:
        raise InputError(reason, f"{name} seems to give mg/dL. Give glucose in mmol/L.")
    if ((p_low < 0) | (p_low > 1)).any():
        raise InputError(reason, f"{name} gives a p_low outside 0 to 1. Give it as a share.")
    return figures


def _bad(message: str) -> InputError:
    return InputError("bad_predictions", message)
