"""One person's fitted forecaster: it takes new data without refitting, and answers what-ifs."""

import os
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from dosefit.arrays import Floats
from dosefit.errors import InputError, NoAnswerError
from dosefit.forecast import effects, storage
from dosefit.forecast.features import MEMORY_MIN
from dosefit.forecast.history import minutes_of, since
from dosefit.forecast.model import Model
from dosefit.forecast.notes import notes
from dosefit.forecast.outputs import GLUCOSE_RANGE_MMOL_L, HORIZONS_MIN
from dosefit.forecast.result import ForecastPoint, ForecastResult, Reading
from dosefit.record import Boluses, Record, Series
from dosefit.results import Refusal

STALE_MIN = 30.0
TREND_MIN, TREND_READINGS = 120.0, 3
MOST_BOLUS_U, MOST_CARBS_G, MOST_BASAL_U_PER_H = 100.0, 500.0, 40.0
_SHOWN_MIN = 180.0


def fit_forecaster(record: Record, until: datetime | str | None = None) -> "Forecaster":
    """Fit to the last 90 days of the record, or of the record as it stood at `until`.

    With too little data to learn from, the forecaster is the population's, and says so.
    """
    if until is not None:
        record = record.until(minutes_of(until, record.clock))
    readings = record.sensor_mmol_l()
    last_min = readings.t_min[-1] if len(readings) else -np.inf
    return Forecaster(
        Model.fitted(record, storage.population()), since(record, last_min - MEMORY_MIN)
    )


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    model: Model
    record: Record
    """The last 30 days."""

    def add(
        self,
        time: datetime | str,
        glucose_mmol_l: float | None = None,
        *,
        bolus_u: float | None = None,
        carbs_g: float | None = None,
        basal_u_per_h: float | None = None,
    ) -> Self:
        """A forecaster that also knows of this reading, dose, meal or pump rate.

        As in the plain table, doses at one time add up, and a reading or a rate replaces the last.
        """
        t_min = minutes_of(time, self.record.clock)
        streams: dict[str, Any] = {}
        for name, value, limits, replaces in (
            ("glucose_mmol_l", glucose_mmol_l, GLUCOSE_RANGE_MMOL_L, True),
            ("basal_u_per_h", basal_u_per_h, (0, MOST_BASAL_U_PER_H), True),
            ("bolus_u", bolus_u, (0, MOST_BOLUS_U), False),
            ("carbs_g", carbs_g, (0, MOST_CARBS_G), False),
        ):
            if value is not None:
                _check(name, value, *limits)
                stream = getattr(self.record, name)
                stream = stream[stream.t_min != t_min] if replaces else stream
                streams[name] = _inserted(stream, t_min, value)
        return replace(self, record=since(replace(self.record, **streams), t_min - MEMORY_MIN))

    def forecast(
        self, at: datetime | str | None = None, *, bolus_u: float = 0.0, carbs_g: float = 0.0
    ) -> ForecastResult | Refusal:
        """The 4 hours from the last reading, with a what-if taken at that reading.

        `at` is the present, against which that reading is judged; by default the last entry.
        """
        _check("The bolus in U", bolus_u, 0, MOST_BOLUS_U)
        _check("The carbs in g", carbs_g, 0, MOST_CARBS_G)
        record = self.record
        readings = record.sensor_mmol_l()
        try:
            self._check_readings(readings, at)
        except NoAnswerError as error:
            return Refusal.from_error(record.source, error).about(record)
        origin_min, last_mmol_l = readings.t_min[-1], readings.values[-1]
        outlook, acting = self.model.outlook(record, readings[-1:])

        def points(bolus_u: float, carbs_g: float) -> tuple[ForecastPoint, ...]:
            new = effects.added(record, self.model.curves, origin_min, bolus_u, carbs_g)
            path = effects.shifted(outlook, new, self.model.curves).tidied()
            insulin, carbs = np.add(acting, new)
            drift = path.glucose_mmol_l - last_mmol_l - insulin - carbs
            return _points(np.vstack([HORIZONS_MIN, *path, insulin, carbs, drift]).T)

        forecast = points(bolus_u, carbs_g)
        shown = readings.between(origin_min - _SHOWN_MIN, origin_min)
        return ForecastResult(
            source=record.source,
            origin=record.clock.to_datetime(origin_min).isoformat(),
            last_glucose_mmol_l=last_mmol_l,
            bolus_u=bolus_u,
            carbs_g=carbs_g,
            forecast=forecast,
            without_what_if=points(0, 0) if bolus_u or carbs_g else None,
            recent=tuple(
                Reading(minutes=round(t_min - origin_min, 2), glucose_mmol_l=g)
                for t_min, g in zip(shown.t_min.tolist(), shown.values.tolist(), strict=True)
            ),
            personal_forecast=self.model.ensemble.personal,
            personal_curves=self.model.curves.personal,
            notes=notes(self.model, record, shown, forecast),
        ).about(record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and the last 30 days of data, which are health data, to one file."""
        storage.save_forecaster(self.model, self.record, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls(*storage.load_forecaster(Path(path)))

    def _check_readings(self, readings: Series, at: datetime | str | None) -> None:
        record = self.record
        if not len(readings):
            raise NoAnswerError(
                "too_little_data",
                "There is no sensor reading to forecast from. Give CGM data, or a later --at.",
            )
        last_min = readings.t_min[-1]
        last = record.clock.to_datetime(last_min).isoformat()
        # A pump's final rate is left out: it may be the planned end of a temporary one.
        logs = readings, record.meter_mmol_l, record.bolus_u, record.carbs_g, record.long_acting_u
        end_min = max(s.t_min[-1] for s in (*logs, record.basal_u_per_h[:-1]) if len(s))
        now_min = end_min if at is None else minutes_of(at, record.clock)
        if now_min < end_min:
            raise InputError(
                "bad_time",
                f"This forecaster has seen data after {at}. Use fit_forecaster(record, until=...).",
            )
        if now_min - last_min > STALE_MIN:
            raise NoAnswerError(
                "stale_data",
                f"The data is stale: the last sensor reading is {now_min - last_min:.0f} minutes "
                f"before {at or 'the last entry'}, and the limit is {STALE_MIN:.0f}. "
                f"Add newer readings, or forecast from that reading with --at {last}.",
            )
        if (count := len(readings.between(last_min - TREND_MIN, last_min))) < TREND_READINGS:
            raise NoAnswerError(
                "too_little_data",
                f"A forecast needs {TREND_READINGS} sensor readings in the 2 hours up to {last}, "
                f"and there are only {count}. Wait for more, or choose another time with --at.",
            )


def _check(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError("bad_option", f"{name} is {value:g}. Give {least:g} to {most:g}.")


def _inserted(stream: Series, t_min: float, value: float) -> Series:
    place = stream.t_min.searchsorted(t_min, side="right")
    columns = np.insert(stream.t_min, place, t_min), np.insert(stream.values, place, value)
    if isinstance(stream, Boluses):
        return Boluses(*columns, np.insert(stream.duration_min, place, 0))
    return Series(*columns)


def _points(table: Floats) -> tuple[ForecastPoint, ...]:
    names, rows = ForecastPoint.model_fields, (table.round(5) + 0.0).tolist()
    return tuple(ForecastPoint(**dict(zip(names, row, strict=True))) for row in rows)
