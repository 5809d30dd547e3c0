"""Forecasts from every reading of a later period, scored against what was then measured."""

import csv
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import NoAnswerError
from dosefit.files import PREDICTIONS, spreadsheet_text, whole_file
from dosefit.forecast.baselines import baselines
from dosefit.forecast.ensemble import Ensemble
from dosefit.forecast.error_grid import ZONES, clarke_zones
from dosefit.forecast.features import MEMORY_MIN
from dosefit.forecast.history import INSTANT_MIN, later_glucose, minutes_of, since
from dosefit.forecast.lows import Lows
from dosefit.forecast.model import Model
from dosefit.forecast.outputs import HORIZONS_MIN, Outlook
from dosefit.forecast.result import Accuracy, BacktestResult, Band, Pairs
from dosefit.forecast.storage import population
from dosefit.record import Record, Series
from dosefit.results import Refusal

if TYPE_CHECKING:
    import pandas as pd

TRAINING_SHARE = 0.7
LEAST_READINGS = 24
MAIN_HORIZONS = {minutes: HORIZONS_MIN.tolist().index(minutes) for minutes in (30, 60)}
"""The horizons of the predictions file and of the warnings, with their columns."""
COLUMNS = ("source", "origin", "minutes", "glucose_mmol_l", "low", "high", "p_low")
_DRAWN_PAIRS = 800
_ORIGINS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Replay:
    """The forecast that would have been given at each reading from `train_until_min` on."""

    record: Record
    train_until_min: float
    origins: Series
    outlook: Outlook
    personal: bool

    def rows(self) -> Iterator[tuple[str | float, ...]]:
        """The values of `COLUMNS`."""
        o = self.outlook
        figures = np.stack([o.glucose_mmol_l, o.low, o.high, o.p_low], axis=-1)
        figures = figures[:, list(MAIN_HORIZONS.values())].round(5)
        for t_min, by_horizon in zip(self.origins.t_min.tolist(), figures.tolist(), strict=True):
            origin = self.record.clock.to_datetime(t_min).isoformat()
            for minutes, values in zip(MAIN_HORIZONS, by_horizon, strict=True):
                yield self.record.source, origin, minutes, *values

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=COLUMNS)

    def score(self) -> BacktestResult:
        t_min, outlook, lows = self.origins.t_min, self.outlook, Lows(self.origins)
        measured = later_glucose(self.record.glucose_mmol_l, t_min, HORIZONS_MIN)
        others = baselines(self.record, t_min, HORIZONS_MIN)
        accuracy, bands, pairs, warnings = [], [], [], []
        for column, minutes in enumerate(HORIZONS_MIN.astype(int).tolist()):
            cells = np.flatnonzero(~np.isnan(measured[:, column])), column
            if not len(actual := measured[cells]):
                continue
            for method, forecast in {"dosefit": outlook.glucose_mmol_l, **others}.items():
                accuracy.append(_accuracy(method, minutes, actual, forecast[cells]))
            bands.append(_band(minutes, actual, outlook.low[cells], outlook.high[cells]))
            if minutes in MAIN_HORIZONS:
                pairs.append(_pairs(minutes, actual, outlook.glucose_mmol_l[cells]))
        calibration = []
        for minutes, column in MAIN_HORIZONS.items():
            calibration += list(lows.calibration(minutes, outlook.p_low[:, column]))
            warnings.append(lows.warnings("dosefit", minutes, outlook.p_low[:, column], 1))
            warnings += [lows.warnings(m, minutes, g[:, column], -1) for m, g in others.items()]
        return BacktestResult(
            source=self.record.source,
            train_until=self.record.clock.to_datetime(self.train_until_min).isoformat(),
            origins=len(t_min),
            days=lows.days,
            personal_forecast=self.personal,
            accuracy=tuple(accuracy),
            bands=tuple(bands),
            pairs=tuple(pairs),
            low_events=len(lows),
            warnings=tuple(warnings),
            calibration=tuple(calibration),
        ).about(self.record)


def backtest(record: Record, train_until: datetime | str | None = None) -> BacktestResult | Refusal:
    """Fit before `train_until` (by default on 70 % of the readings) and score on the rest."""
    try:
        return replay(record, train_until).score()
    except NoAnswerError as error:
        return Refusal.from_error(record.source, error).about(record)


def replay(
    record: Record, train_until: datetime | str | None = None, start: Ensemble | None = None
) -> Replay:
    """The forecasts behind `backtest`. `start` replaces the shipped population model."""
    readings = record.sensor_mmol_l()
    if len(readings) < LEAST_READINGS:
        raise NoAnswerError(
            "too_little_data",
            f"A backtest needs at least {LEAST_READINGS} sensor readings, and there are "
            f"{len(readings)}. Give a longer record, best of two weeks or more.",
        )
    if train_until is None:
        split_min = float(readings.t_min[int(TRAINING_SHARE * len(readings))])
    else:
        split_min = minutes_of(train_until, record.clock)
    origins = readings.between(split_min - INSTANT_MIN, np.inf)
    if not len(origins):
        last = record.clock.to_datetime(readings.t_min[-1]).isoformat()
        raise NoAnswerError(
            "nothing_to_test", f"The last reading is at {last}. Give an earlier --train-until."
        )
    model = Model.fitted(record.until(split_min - 2 * INSTANT_MIN), start or population())
    outlooks = []
    for first in range(0, len(origins), _ORIGINS_AT_ONCE):
        some = origins[first : first + _ORIGINS_AT_ONCE]
        known = since(record, some.t_min[0] - MEMORY_MIN).until(some.t_min[-1] + INSTANT_MIN)
        outlooks.append(model.outlook(known, some)[0])
    outlook = Outlook(*np.concatenate(outlooks, axis=1))
    return Replay(record, split_min, origins, outlook, model.ensemble.personal)


def write_predictions(replays: Iterable[Replay], path: str | os.PathLike[str]) -> None:
    with (
        whole_file(Path(path), PREDICTIONS) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for person in replays:
            source = spreadsheet_text(person.record.source)
            writer.writerows((source, *row[1:]) for row in person.rows())


def _accuracy(method: str, minutes: int, measured: Floats, forecast: Floats) -> Accuracy:
    counts = np.bincount(clarke_zones(measured, forecast), minlength=len(ZONES))
    return Accuracy(
        method=method,
        minutes=minutes,
        pairs=len(measured),
        rmse_mmol_l=np.sqrt(np.mean((forecast - measured) ** 2)),
        mae_mmol_l=np.mean(abs(forecast - measured)),
        zone_percent=dict(zip(ZONES, (100 * counts / len(measured)).round(2), strict=True)),
    )


def _band(minutes: int, measured: Floats, low: Floats, high: Floats) -> Band:
    inside = (low <= measured) & (measured <= high)
    return Band(
        minutes=minutes, coverage_percent=100 * inside.mean(), width_mmol_l=(high - low).mean()
    )


def _pairs(minutes: int, measured: Floats, forecast: Floats) -> Pairs:
    drawn = slice(None, None, len(measured) // _DRAWN_PAIRS + 1)
    return Pairs(
        minutes=minutes,
        measured_mmol_l=tuple(measured[drawn].round(2)),
        forecast_mmol_l=tuple(forecast[drawn].round(2)),
        zones="".join(ZONES[zone] for zone in clarke_zones(measured, forecast)[drawn]),
    )
