"""The change of therapy that a replay is asked for, and the insulin and food that it gives."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR, datetime, time, timedelta
from typing import Self, TypeVar

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.injections import assumed_injections, by_insulin
from dosefit.physiology.insulins import Insulin
from dosefit.physiology.type1 import BIN_MIN, Intake
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Boluses, Clock, Record, Series, grid
from dosefit.record.clock import END_OF_DAY, TIME_OF_DAY, minute_of_day
from dosefit.record.units import MOST_BOLUS_U, MOST_CARBS_G
from dosefit.record.window import Moment, parse_moment
from dosefit.replay.without_basal import HARDLY_ANY, KETONES_WARNING, usual_u_per_h

Amounts = Mapping[Moment, float] | Iterable[tuple[Moment, float] | str]
"""Times with their amounts, as a mapping, as pairs, or as texts such as `2025-03-14T12:30=-2`."""
Log = TypeVar("Log", bound=Series)

MOST_FACTOR = 3.0
TAKEN_WITHIN_MIN = 30.0
_ROUNDING = 0.051
_ENTRY_ACTS_MIN = 360.0


@dataclass(frozen=True)
class TherapyChange:
    start: datetime
    end: datetime | None
    basal_factor: float
    bolus_factor: float
    bolus_u: tuple[tuple[datetime, float], ...]
    carbs_g: tuple[tuple[datetime, float], ...]

    @classmethod
    def parse(
        cls,
        start: Moment,
        end: Moment | None,
        basal_factor: float,
        bolus_factor: float,
        bolus: Amounts,
        carbs: Amounts,
        clock: Clock | None = None,
    ) -> Self:
        """With a `clock`, a time of day alone is the person's, whatever offset `start` has."""
        for option, factor in (("`basal_factor`", basal_factor), ("`bolus_factor`", bolus_factor)):
            if not 0 <= factor <= MOST_FACTOR:
                message = f"{option} {factor:g}: give 0 to {MOST_FACTOR:g}. 0.8 is a fifth less."
                raise InputError("bad_option", message)
        first = parse_moment(start, "`start`", time.min)
        if not MINYEAR < first.year < MAXYEAR:
            raise InputError("bad_option", f"`start` {start}: give a time within the record.")
        local = clock.to_datetime(clock.to_minutes(first)) if clock and first.tzinfo else first
        local = local.replace(tzinfo=None)
        return cls(
            first,
            None if end is None else _moment_after(local, end, "`end`", END_OF_DAY),
            basal_factor,
            bolus_factor,
            _amounts(bolus, local, "`bolus`", "U", MOST_BOLUS_U),
            _amounts(carbs, local, "`carbs`", "G", MOST_CARBS_G),
        )

    @property
    def scales(self) -> bool:
        return (self.basal_factor, self.bolus_factor) != (1, 1)

    def period_min(self, record: Record, readings_min: Floats) -> tuple[float, float]:
        """Cut to the record."""
        clock = record.clock
        start_min = clock.to_minutes(self.start)
        end_min = clock.to_minutes(self.end) if self.end else self._open_end_min(clock)
        if end_min <= start_min:
            raise InputError("bad_option", "`end` must be later than `start`.")
        if not ((start_min <= readings_min) & (readings_min <= end_min)).any():
            first, last = (clock.when(t_min) for t_min in readings_min[[0, -1]])
            raise InputError(
                "bad_option",
                f"There is no sensor reading in the period from {clock.when(start_min)}. "
                f"Choose `start` and `end` within the record, which runs from {first} to {last}.",
            )
        return max(start_min, record.span_min[0]), min(end_min, readings_min[-1] + BIN_MIN)

    def _open_end_min(self, clock: Clock) -> float:
        """A factor holds to the record's end. Single entries would be lost in so long a period."""
        times = [moment for moment, _ in self.bolus_u + self.carbs_g]
        if not times or self.scales:
            return math.inf
        return max(map(clock.to_minutes, [self.start, *times])) + _ENTRY_ACTS_MIN

    def applied_to(self, record: Record, period_min: tuple[float, float]) -> Record:
        """Amounts are first taken away, then the rest is scaled, and then amounts are added."""
        factor, rates, doses = self.basal_factor, record.basal_u_per_h, record.long_acting_u
        if record.has_pump and factor != 1:
            rows, held = rates.t_min.searchsorted(period_min), rates.held_at(np.array(period_min))
            rates = Series(
                np.insert(rates.t_min, rows, period_min), np.insert(rates.values, rows, held)
            )
            inside = _within(rates, period_min).values
            inside[np.isnan(inside)] = usual_u_per_h(record, *period_min)
        if factor <= HARDLY_ANY:  # a usual dose that was not logged can be taken away too
            doses = _joined(doses, *(log for _, log in _assumed(record, period_min)))
        clock, boluses, meals = record.clock, record.bolus_u, record.carbs_g
        boluses, given = _edit(boluses, self.bolus_u, "`bolus`", "U", clock, period_min)
        if self.carbs_g:
            meals = _joined(*_edit(food_g(record), self.carbs_g, "`carbs`", "g", clock, period_min))
        boluses = _scaled(boluses, self.bolus_factor, period_min)
        return replace(
            record,
            basal_u_per_h=_scaled(rates, factor, period_min),
            long_acting_u=_scaled(doses, factor, period_min),
            bolus_u=_joined(boluses, Boluses.at_once(given.t_min, given.values)),
            carbs_g=meals,
        )

    def intake(
        self, record: Record, logged: Intake, edges_min: Floats, period_min: tuple[float, float]
    ) -> Intake:
        changed = self.applied_to(record, period_min)
        share = np.diff(edges_min.clip(*period_min)) / BIN_MIN
        injected_u = np.zeros(len(share))
        if self.basal_factor != 1:
            for insulin, doses in _injections(record, period_min):
                injected_u += absorbed_u(insulin, doses, edges_min)
            if not (injected_u.any() or logged.basal_u @ share):
                raise NoAnswerError(
                    "no_basal",
                    "The period holds no pump basal and no long-acting injection for "
                    "`basal_factor` to change. On pens, let `start` come before the injection."
                    + f" {KETONES_WARNING}"
                    * (self.basal_factor <= HARDLY_ANY),
                )
        return Intake(
            basal_u=logged.basal_u * (1 + (self.basal_factor - 1) * share),
            bolus_u=grid.bolus_u(changed.bolus_u, edges_min),
            long_acting_u=logged.long_acting_u + (self.basal_factor - 1) * injected_u,
            food_g=grid.totals(food_g(changed), edges_min),
        )

    def insulin_change_u(
        self, record: Record, pump_u: float, period_min: tuple[float, float]
    ) -> float:
        """In all, whenever it is absorbed. `pump_u` is the change in the pump's basal."""
        injected_u = sum(doses.values.sum() for _, doses in _injections(record, period_min))
        amounts = np.array([amount for _, amount in self.bolus_u])
        kept_u = _within(record.bolus_u, period_min).values.sum() + amounts.clip(None, 0).sum()
        scaled_u = (self.basal_factor - 1) * injected_u + (self.bolus_factor - 1) * kept_u
        return float(pump_u + scaled_u + amounts.sum())


def _moment_after(start: datetime, value: Moment, option: str, time_of_day: time) -> datetime:
    """A time of day alone is its first occurrence from `start` on. An end comes after it."""
    if not TIME_OF_DAY.fullmatch(text := str(value).strip()):
        return parse_moment(value, option, time_of_day)
    moment = datetime.combine(start, time.min) + timedelta(minutes=minute_of_day(text))
    return moment + timedelta(days=moment < start or (moment == start and option == "`end`"))


def _amounts(
    given: Amounts, start: datetime, option: str, symbol: str, most: float
) -> tuple[tuple[datetime, float], ...]:
    entries = given.items() if isinstance(given, Mapping) else given
    amounts = []
    for entry in [given] if isinstance(given, str) else entries:
        try:
            when, text = entry.split("=") if isinstance(entry, str) else entry
            amount = float(text)
        except (TypeError, ValueError):
            message = f"{option} {entry}: write it as TIME={symbol}, such as 12:30=2."
            raise InputError("bad_option", message) from None
        if not abs(amount) <= most:
            raise InputError("bad_option", f"{option} {amount:g}: give {-most:g} to {most:g}.")
        amounts.append((_moment_after(start, when, option, time.min), amount))
    return tuple(amounts)


def _within(log: Log, period_min: tuple[float, float]) -> Log:
    return log[slice(*log.t_min.searchsorted(period_min))]


def _scaled(log: Log, factor: float, period_min: tuple[float, float]) -> Log:
    scaled = replace(log, values=log.values.copy())
    _within(scaled, period_min).values[:] *= factor
    return scaled


def _joined(*logs: Log) -> Log:
    whole = type(logs[0])(*np.hstack([list(vars(log).values()) for log in logs]))
    return whole[whole.t_min.argsort(kind="stable")]


def _edit(
    whole: Log,
    amounts: Iterable[tuple[datetime, float]],
    option: str,
    unit: str,
    clock: Clock,
    period_min: tuple[float, float],
) -> tuple[Log, Series]:
    """What is left of each entry once the negative amounts are taken, and the added ones."""
    edited, added = replace(whole, values=whole.values.copy()), []
    log, left = _within(whole, period_min), _within(edited, period_min).values
    for moment, amount in amounts:
        t_min = clock.to_minutes(moment)
        if not period_min[0] <= t_min <= period_min[1]:
            start, end = (clock.when(t) for t in period_min)
            message = f"{option} at {clock.when(t_min)} is outside the period {start} to {end}."
            raise InputError("bad_option", f"{message} Change `start` or `end`.")
        if amount >= 0:
            added.append((t_min, amount))
            continue
        apart_min = abs(log.t_min - t_min)
        order = apart_min.argsort()
        near = order[apart_min[order] <= TAKEN_WITHIN_MIN]
        if -amount > left[near].sum() + _ROUNDING:
            nearest = [f"{log.values[i]:g} {unit} at {clock.when(log.t_min[i])}" for i in order[:2]]
            raise InputError(
                "bad_option",
                f"{option} takes {-amount:g} {unit} away at {clock.when(t_min)}, but only "
                f"{left[near].sum():g} is logged within {TAKEN_WITHIN_MIN:g} minutes. "
                f"Nearest in the period: {' and '.join(nearest) or 'none'}.",
            )
        left[near] = np.diff((left[near].cumsum() + amount).clip(0), prepend=0)
    return edited, Series(*np.array(sorted(added)).reshape(-1, 2).T)


def _injections(record: Record, period_min: tuple[float, float]) -> list[tuple[Insulin, Series]]:
    """The long-acting doses in the period, with the usual ones where the log is silent."""
    logged = _within(record.long_acting_u, period_min)
    return [*by_insulin(record, logged).items(), *_assumed(record, period_min)]


def _assumed(record: Record, period_min: tuple[float, float]) -> list[tuple[Insulin, Series]]:
    assumed = assumed_injections(record, *period_min).items()
    return [(insulin, _within(series, period_min)) for insulin, series in assumed]
