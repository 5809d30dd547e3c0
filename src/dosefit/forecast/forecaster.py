"""One person's fitted forecaster: it takes new data without refitting, and answers what-ifs."""

import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any, Self

import numpy as np

from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.results import Refusal
from dosefit.forecast import storage
from dosefit.forecast.alerts import (
    FALL,
    RISE,
    alerts,
    causes_toward,
    direction,
    doubts,
    more_dangerous,
    notes,
)
from dosefit.forecast.effects import (
    LONGEST_MIN,
    MOST_BASAL_U_PER_H,
    WhatIf,
    check_amount,
)
from dosefit.forecast.history import inserted, minutes_of, since
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.networks.features import MEMORY_MIN
from dosefit.forecast.paths import Paths
from dosefit.forecast.result import ForecastResult, Reading
from dosefit.record import Record, Series
from dosefit.record.units import METER_RANGE_MMOL_L, MOST_BOLUS_U, MOST_CARBS_G
from dosefit.record.window import Moment, parse_moment
from dosefit.replay.without_basal import no_basal_alerts, with_brief_stop_ended

STALE_MIN = 30.0
TREND_MIN, TREND_READINGS = 120.0, 3
MOST_LONG_ACTING_U = 2000.0
_SHOWN_MIN = 180.0


def fit_forecaster(
    record: Record, until: datetime | str | None = None, *, today: Moment | None = None
) -> "Forecaster":
    """Fit to the last 90 days of the record, or of the record as it stood at `until`.

    With too little data to learn from, the forecaster is the population's, and says so.
    A `window` limits what is learned. Insulin and food from before it still act.
    A live site is judged against the clock, for which `today` stands in, unless `until` is past.
    """
    now = None if today is None else parse_moment(today, "`today`", time.min)
    live = record.source.lower().startswith(("http://", "https://"))
    if until is not None:
        until_min = minutes_of(until, record.clock)
        record = record.until(until_min)
        live = live and until_min >= minutes_of(now or datetime.now(UTC), record.clock)
    last_min = record.sensor_mmol_l().t_min.max(initial=-np.inf)
    history = record
    if record.with_earlier and np.isfinite(last_min):
        history = replace(
            record.with_earlier, unit=record.unit, notes=record.notes, excluded=record.excluded
        )
    model = PersonalModel.fitted(record, storage.population())
    return Forecaster(model, since(history, last_min - MEMORY_MIN), live, now)


@dataclass(frozen=True, eq=False, repr=False)
class Forecaster:
    model: PersonalModel
    record: Record
    """The last 30 days."""
    live: bool = False
    """Whether the record came from a live site, so that the present is the clock's."""
    today: datetime | None = None
    """Stands in for the clock. It is not saved."""

    def add(
        self,
        time: datetime | str,
        glucose_mmol_l: float | None = None,
        *,
        bolus_u: float | None = None,
        carbs_g: float | None = None,
        basal_u_per_h: float | None = None,
        long_acting_u: float | None = None,
    ) -> Self:
        """A forecaster that also knows of this reading, dose, meal or pump rate.

        As in the plain table, doses at one time add up, and a reading or a rate replaces the last.
        """
        t_min = minutes_of(time, self.record.clock)
        streams: dict[str, Any] = {}
        for name, value, limits, replaces in (
            ("glucose_mmol_l", glucose_mmol_l, METER_RANGE_MMOL_L, True),
            ("basal_u_per_h", basal_u_per_h, (0, MOST_BASAL_U_PER_H), True),
            ("bolus_u", bolus_u, (0, MOST_BOLUS_U), False),
            ("carbs_g", carbs_g, (0, MOST_CARBS_G), False),
            ("long_acting_u", long_acting_u, (0, MOST_LONG_ACTING_U), False),
        ):
            if value is not None:
                check_amount(name, value, *limits)
                stream = getattr(self.record, name)
                stream = stream[stream.t_min != t_min] if replaces else stream
                streams[name] = inserted(stream, t_min, value)
        return replace(self, record=since(replace(self.record, **streams), t_min - MEMORY_MIN))

    def forecast(
        self,
        at: datetime | str | None = None,
        *,
        bolus_u: float = 0.0,
        carbs_g: float = 0.0,
        basal_u_per_h: float | None = None,
        basal_minutes: float = LONGEST_MIN,
    ) -> ForecastResult | Refusal:
        """The 4 hours from the last reading, with a what-if taken at that reading.

        `at` is the present, against which that reading is judged. By default it is the last
        entry, or for a live site the clock.
        """
        what_if = WhatIf(bolus_u, carbs_g, basal_u_per_h, basal_minutes)
        record = self.record
        readings = record.sensor_mmol_l()
        try:
            self._check_readings(readings, at)
        except NoAnswerError as error:
            return Refusal.from_error(record.source, error, "forecast").about(record)
        origin_min = float(readings.t_min[-1])
        paths = Paths.at(self.model, record, readings[-1:], what_if)
        causes = {
            sign: "; ".join(causes_toward(sign, paths, record, origin_min, what_if))
            for sign in (FALL, RISE)
        }
        leading = more_dangerous(paths)
        shown = readings.between(origin_min - _SHOWN_MIN, origin_min)
        ahead = what_if.logged_in(with_brief_stop_ended(record, origin_min), origin_min)
        end_min = origin_min + max(basal_minutes, LONGEST_MIN)
        no_basal = no_basal_alerts(record, ahead, origin_min, end_min, origin_min)
        return ForecastResult(
            source=record.source,
            alerts=(
                *alerts(paths, causes, self.model.usual_p_low, no_basal),
                *doubts(self.model, record, origin_min, bool(what_if)),
            ),
            origin=record.clock.to_datetime(origin_min).isoformat(),
            last_glucose_mmol_l=readings.values[-1],
            bolus_u=bolus_u,
            carbs_g=carbs_g,
            basal_u_per_h=basal_u_per_h,
            basal_minutes=None if basal_u_per_h is None else basal_minutes,
            forecast=paths.forecast,
            if_no_action=paths.if_no_action,
            more_dangerous=leading,
            cause=causes[direction(getattr(paths, leading), readings.values[-1])] or None,
            without_what_if=paths.without_what_if,
            recent=tuple(
                Reading(minutes=round(t_min - origin_min, 2), glucose_mmol_l=g)
                for t_min, g in zip(shown.t_min.tolist(), shown.values.tolist(), strict=True)
            ),
            entries=paths.entries,
            personal_forecast=self.model.ensemble.personal,
            personal_curves=self.model.curves.personal,
            notes=tuple(notes(self.model, record, shown)),
        ).about(record)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and the last 30 days of data, which are health data, to one file."""
        storage.save_forecaster(self.model, self.record, self.live, Path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls(*storage.load_forecaster(Path(path)))

    def _check_readings(self, readings: Series, at: datetime | str | None) -> None:
        record = self.record
        if not len(readings):
            raise NoAnswerError(
                "too_little_data",
                "There is no sensor reading to forecast from. Give CGM data, or a later `at`.",
            )
        last_min = readings.t_min[-1]
        last = record.clock.to_datetime(last_min).isoformat()
        # A pump's final rate is left out: it may be the planned end of a temporary one.
        logs = readings, record.meter_mmol_l, record.bolus_u, record.carbs_g, record.long_acting_u
        end_min = max(s.t_min[-1] for s in (*logs, record.basal_u_per_h[:-1]) if len(s))
        now_min, present = end_min, "the last entry"
        if at is not None:
            now_min, present = minutes_of(at, record.clock), str(at)
        elif self.live:
            now_min, present = (
                max(end_min, minutes_of(self.today or datetime.now(UTC), record.clock)),
                "now",
            )
        if now_min < end_min:
            raise InputError(
                "bad_time",
                f"This forecaster has seen data after {at}. Use fit_forecaster(record, until=...).",
            )
        if now_min - last_min > STALE_MIN:
            raise NoAnswerError(
                "stale_data",
                f"The data is stale: the last sensor reading is {now_min - last_min:.0f} minutes "
                f"before {present}, and the limit is {STALE_MIN:.0f}. "
                f"Add newer readings, or forecast from that reading with `at` {last}.",
            )
        if (count := len(readings.between(last_min - TREND_MIN, last_min))) < TREND_READINGS:
            raise NoAnswerError(
                "too_little_data",
                f"A forecast needs {TREND_READINGS} sensor readings in the 2 hours up to {last}, "
                f"and there are only {count}. Wait for more, or choose another time with `at`.",
            )
