"""From a record and a change of therapy to the replayed readings, with their alerts and notes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.results import Alert, refusing
from dosefit.core.wording import wall_time
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, Diary, Type1Fit, fit_type1, read_intake
from dosefit.physiology.type1.diary import sample_sensor
from dosefit.physiology.type1.uncertainty import MOSTLY_PRIOR
from dosefit.record import Clock, GlucoseUnit, Record, Series, grid
from dosefit.record.clock import END_OF_DAY
from dosefit.record.lows import later_low_alerts
from dosefit.record.metrics import cgm_metrics, is_below
from dosefit.record.units import LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H, VERY_LOW_MMOL_L
from dosefit.record.window import Moment, parse_moment
from dosefit.replay.band import ChangeModel, replayed_mmol_l
from dosefit.replay.result import ChangedAmount, ReplayResult
from dosefit.replay.therapy import Amounts, TherapyChange
from dosefit.replay.without_basal import HARDLY_ANY, LONGEST_WINDOW_MIN, no_basal_alerts

MOST_REPLAYED_DAYS = 400
_WORN_OFF_MMOL_L = 0.1
_WORTH_SAYING_MMOL_L = 0.3
_UNTRIED = 0.1
_SHOWS_WITHIN_H = 4


class Replayer:
    """Learns from the whole record once, for any number of replays."""

    def __init__(self, record: Record) -> None:
        self._record, self._sensor = record, record.sensor_mmol_l()
        self._fit = fit_type1(record)
        self._model = ChangeModel(self._fit)
        diary = self._fit.diary
        self._closed_loop = diary.is_on_closed_loop(record)
        self._usual_basal_u = diary.per_day(diary.basal_u) / BINS_PER_DAY

    def replay(
        self,
        start: Moment,
        end: Moment | None = None,
        *,
        basal_factor: float = 1.0,
        bolus_factor: float = 1.0,
        bolus: Amounts = (),
        carbs: Amounts = (),
        until: Moment | None = None,
    ) -> ReplayResult:
        """As `replay_therapy`. With `until`, the trace ends there and not with the record."""
        clock = self._record.clock
        asked = TherapyChange.parse(start, end, basal_factor, bolus_factor, bolus, carbs, clock)
        last_min = clock.to_minutes(parse_moment(until, "`until`", END_OF_DAY)) if until else np.inf
        return self.run(asked, last_min)

    def run(self, asked: TherapyChange, last_min: float = np.inf) -> ReplayResult:
        record, clock = self._record, self._record.clock
        if not len(sensor := self._sensor.between(-np.inf, last_min)):
            raise InputError(
                "bad_option", "`until` is before the first reading. Give a later time."
            )
        start_min, end_min = period_min = asked.period_min(record, sensor.t_min)
        readings = sensor.between(start_min, np.inf)
        if readings.t_min[-1] - start_min > MOST_REPLAYED_DAYS * MIN_PER_DAY:
            message = (
                f"A replay covers at most {MOST_REPLAYED_DAYS} days. End the record with `until`."
            )
            raise InputError("too_long", message)
        # The day before fills the depots.
        edges_min = grid.even_edges(start_min - MIN_PER_DAY, readings.t_min[-1] + BIN_MIN, BIN_MIN)
        logged = self._logged(edges_min)
        changed = asked.intake(record, logged, edges_min, period_min)
        change = self._model.change(logged, changed, BINS_PER_DAY)
        more, least, most, untried = (
            np.interp(readings.t_min, logged.t_min[BINS_PER_DAY:], values)
            for values in (change.mmol_l, change.low_mmol_l, change.high_mmol_l, change.untried)
        )
        observed = readings.values
        glucose, low, high = replayed_mmol_l(observed, np.array([more, least, most]))
        scored = (
            np.flatnonzero((readings.t_min <= end_min) | (abs(more) > _WORN_OFF_MMOL_L))[-1] + 1
        )
        before, after, at_low, at_high = (
            cgm_metrics(Series(readings.t_min, values)[:scored])
            for values in (observed, glucose, low, high)
        )
        times = clock.to_datetimes(readings.t_min)
        columns = times, *(values.tolist() for values in (observed, glucose, low, high))
        keys = "time", "observed_mmol_l", "glucose_mmol_l", "low", "high"
        in_period = (start_min <= logged.t_min) & (logged.t_min < end_min)
        pump_u = float((changed.basal_u - logged.basal_u).sum())

        def amounts(entries: tuple[tuple[datetime, float], ...]) -> list[ChangedAmount]:
            return [
                ChangedAmount(time=clock.to_datetime(clock.to_minutes(moment)), amount=amount)
                for moment, amount in entries
            ]

        alerts = [
            *_new_lows(times, observed, glucose, low, record.unit),
            *_missing_basal(record, asked, period_min, readings.t_min[-1]),
            *later_low_alerts(record),
            *_unseen_effects(asked, start_min, readings.t_min, clock),
        ]
        if (asked.bolus_u or asked.scales) and self._fit.estimate.mostly_prior:
            alerts.append(Alert(code="mostly_prior", message=MOSTLY_PRIOR))
        return ReplayResult(
            source=record.source,
            alerts=alerts,
            start=clock.to_datetime(start_min),
            end=clock.to_datetime(end_min),
            basal_factor=asked.basal_factor,
            bolus_factor=asked.bolus_factor,
            bolus_changes=amounts(asked.bolus_u),
            carb_changes=amounts(asked.carbs_g),
            insulin_change_u=asked.insulin_change_u(record, pump_u, period_min),
            trace=[dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)],
            metrics_until=times[scored - 1],
            observed=before,
            replayed=after,
            replayed_low=at_low,
            replayed_high=at_high,
            closed_loop=self._closed_loop,
            days_learned_from=self._fit.diary.days,
            notes=_limits_of(
                self._fit,
                asked,
                closed_loop=self._closed_loop,
                untried=float(untried.max()),
                basal_unknown=bool(logged.basal_unknown[in_period].any()),
            ),
        ).about(record)

    def _logged(self, edges_min: Floats) -> Diary:
        """With every entry, even one too unusual to learn from: it may be the one in question."""
        t_min, intake = edges_min[:-1], read_intake(self._record, edges_min)
        unknown = np.isnan(intake.basal_u)
        sensor = sample_sensor(self._sensor, t_min)
        if np.isnan(sensor).all():
            sensor = np.interp(t_min, self._sensor.t_min, self._sensor.values)
        return Diary(
            **vars(replace(intake, basal_u=np.where(unknown, self._usual_basal_u, intake.basal_u))),
            t_min=t_min,
            wall_min=self._record.clock.wall_min(t_min),
            sensor_mmol_l=sensor,
            used=~np.isnan(sensor),
            basal_unknown=unknown,
            carbs_g=intake.food_g,
        )


@refusing("replay")
def replay_therapy(
    record: Record,
    start: Moment,
    end: Moment | None = None,
    *,
    basal_factor: float = 1.0,
    bolus_factor: float = 1.0,
    bolus: Amounts = (),
    carbs: Amounts = (),
) -> ReplayResult:
    """The readings from `start` on, had the therapy up to `end` been otherwise.

    The factors scale the pump's basal or the long-acting doses, and the boluses. `bolus` (U) and
    `carbs` (g) map times to amounts; a negative amount is taken from the entries near that time.
    """
    asked = TherapyChange.parse(start, end, basal_factor, bolus_factor, bolus, carbs, record.clock)
    return Replayer(record).run(asked)


def _new_lows(
    times: Sequence[datetime], observed: Floats, glucose: Floats, low: Floats, unit: GlucoseUnit
) -> list[Alert]:
    """The gravest of what the replay or its band shows."""
    for values, threshold_mmol_l, text in (
        (glucose, VERY_LOW_MMOL_L, "brings a serious low, under {} from {}"),
        (glucose, LOW_MMOL_L, "brings a low, under {} from {}"),
        (low, LOW_MMOL_L, "may bring a low: the band is under {} from {}"),
    ):
        lower = is_below(values, threshold_mmol_l) & (values < observed - _WORTH_SAYING_MMOL_L)
        if lower.any():
            when = wall_time(times[int(np.argmax(lower))])
            message = f"This change {text.format(unit.show(threshold_mmol_l), when)}."
            return [Alert(code="risk_of_low", message=message)]
    return []


def _missing_basal(
    record: Record, asked: TherapyChange, period_min: tuple[float, float], last_min: float
) -> list[Alert]:
    """Whether the change or the record has it. A stop counts beyond the last reading too."""
    start_min, end_min = period_min
    if record.has_pump and asked.basal_factor <= HARDLY_ANY and end_min > last_min:
        asked_min = record.clock.to_minutes(asked.end) if asked.end else np.inf
        end_min = min(asked_min, max(end_min, start_min + LONGEST_WINDOW_MIN))
    changed = asked.applied_to(record, (start_min, end_min))
    return no_basal_alerts(record, changed, start_min, end_min)


def _unseen_effects(
    asked: TherapyChange, start_min: float, readings_min: Floats, clock: Clock
) -> list[Alert]:
    """A replay has points only at readings, and must not look calm for want of them."""
    changes_min = [clock.to_minutes(moment) for moment, _ in asked.bolus_u + asked.carbs_g]
    if asked.scales:
        changes_min.append(start_min)
    for first_min in sorted(changes_min):
        hours = (readings_min - first_min) // MIN_PER_H
        if not np.isin(np.arange(_SHOWS_WITHIN_H), hours).all():
            message = (
                f"Readings are missing in the {_SHOWS_WITHIN_H} hours after "
                f"{clock.when(first_min)}, so the replay may not show a low "
                "or high that this change brings. `dosefit forecast` looks past the last reading."
            )
            return [Alert(code="readings_missing", message=message)]
    return []


def _limits_of(
    fit: Type1Fit, asked: TherapyChange, *, closed_loop: bool, untried: float, basal_unknown: bool
) -> list[str]:
    notes = [
        "All other doses, food and activity are held as they were. A person would have treated "
        "a new low, corrected a new high, and not treated a low that is now gone."
    ]
    if closed_loop:
        notes.append(
            "The pump is a closed loop, and its delivery is held fixed too. It would have reacted "
            "and undone part of the change."
        )
    if untried > _UNTRIED:
        notes.append(
            "The change takes insulin or glucose beyond what this record has seen, so the band "
            "is wider there."
        )
    if asked.carbs_g and not fit.diary.has_counted_carbs:
        notes.append("Hardly any meal is logged in grams, so the effect of a gram is a guess.")
    if basal_unknown and asked.basal_factor != 1:
        notes.append(
            "Pump basal is unknown in part of the period, where the average rate is scaled."
        )
    return notes
