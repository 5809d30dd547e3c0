"""The days before and after a date, side by side, and which differences are beyond chance.

The unit is the whole day, since readings follow each other closely. So do days, and the intervals
allow for it.
"""

from datetime import date, time
from typing import Literal, NamedTuple

import numpy as np

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import InputError, NoAnswerError
from dosefit.core.results import Frozen
from dosefit.record import Record, Series, grid
from dosefit.record.metrics import cgm_metrics, minutes_of_each
from dosefit.record.record import UNSIZED_BOLUS, UNSIZED_LONG_ACTING
from dosefit.record.units import MIN_PER_DAY
from dosefit.record.window import Moment, parse_moment

FEWEST_DAYS = 3
WHOLE_DAY_SHARE = 0.7
# The chance that is allowed for a false difference in each row. The questions that people ask
# first get most of it.
_MAIN_ROWS = "in_range_percent", "low_percent", "mean_mmol_l", "gmi_percent", "mean_meter_mmol_l"
_MAIN_CHANCE, _OTHER_CHANCE = 0.035, 0.005
# Of a day with the next in real records; how many of a person's own days that counts for; and
# the share of a correlation that is left a day further on.
_USUAL_CORRELATION, _WORTH_DAYS, _FADING = 0.25, 20, 0.7
_LAGS = np.arange(1, 29)
_BOLUSES_OF_A_HABIT = 2  # for such a person, a day with none is a gap in the log
_EDGE_MIN, _STEPS_A_DAY, _KNOWN_BASAL_SHARE = 60.0, 96, 0.9
_LEAST_SHARE = 0.02
"""A smaller difference is none, however even the days: rounding alone moves a pump's total."""
_UNSEEN_PERCENT = 6.0
"""Days without a low do not rule out three of half an hour in as many days (the rule of three)."""
_SENSOR_ROWS = (
    "in_range_percent", "low_percent", "very_low_percent", "high_percent", "very_high_percent",
    "mean_mmol_l", "gmi_percent", "cv_percent", "gri",
)  # fmt: skip

Interval = tuple[float, float]


class ComparedPeriod(Frozen):
    first_day: date
    last_day: date
    days: int
    """The whole days that are used."""


class ComparedFigure(Frozen):
    name: str
    before: float
    before_interval: Interval
    after: float
    after_interval: Interval
    difference: float
    difference_interval: Interval
    """Wider than a 90 % interval, so that those of all rows hold together nine times in ten."""
    verdict: Literal["higher", "lower", "may_be_chance"]
    days_before: int
    days_after: int


class Comparison(Frozen):
    before: ComparedPeriod
    after: ComparedPeriod
    figures: tuple[ComparedFigure, ...]
    not_compared: tuple[str, ...]
    """The figures that are logged, but known on too few days of a period."""

    @property
    def glucose_differs(self) -> bool:
        return any(f.verdict != "may_be_chance" and "_per_day" not in f.name for f in self.figures)


class DailyFigures(NamedTuple):
    days: Floats
    """The numbers of the whole days, on the person's clock."""
    values: dict[str, Floats]
    """NaN where unknown. `cv_percent` is each day's own."""


def parse_date(moment: Moment) -> date:
    parsed = parse_moment(moment, "`compare`", time.min)
    if parsed.time() != time.min:
        message = f"`compare` {moment}: give a date alone, the first whole day after the change."
        raise InputError("bad_option", message)
    return parsed.date()


def compare_periods(record: Record, first_day_after: Moment) -> Comparison:
    day = parse_date(first_day_after)
    daily = daily_figures(record)
    after = daily.days >= (day - date(1970, 1, 1)).days
    if min(after.sum(), (~after).sum()) < FEWEST_DAYS:
        first, last = (record.clock.to_datetime(t_min).date() for t_min in record.span_min)
        raise NoAnswerError(
            "too_few_days",
            f"{record.source} has {(~after).sum()} whole days with readings before {day} and "
            f"{after.sum()} from then on, and a comparison takes {FEWEST_DAYS} of each. Its "
            f"readings run from {first} to {last}: choose another date, or wait for more days.",
        )
    return compared(daily, after)


def daily_figures(record: Record) -> DailyFigures:
    """Of the days that the sensor mostly covers, or without a sensor, those with a finger-stick."""
    first_day, last_day = record.clock.wall_min(np.array(record.span_min)) // MIN_PER_DAY
    days = np.arange(first_day, last_day + 2)
    edges_min = record.clock.from_wall(days * MIN_PER_DAY)
    sensor = record.sensor_mmol_l()
    covered_min = grid.totals(Series(sensor.t_min, minutes_of_each(sensor.t_min)), edges_min)
    whole = covered_min >= WHOLE_DAY_SHARE * MIN_PER_DAY
    if whole.any():
        rows = sensor.t_min.searchsorted(edges_min)
        metrics = [cgm_metrics(sensor[rows[i] : rows[i + 1]]) for i in np.flatnonzero(whole)]
        values = {name: np.full(len(whole), np.nan) for name in _SENSOR_ROWS}
        for name, by_day in values.items():
            by_day[whole] = [getattr(of_day, name) for of_day in metrics]
    else:
        values = {"mean_meter_mmol_l": grid.means(record.numeric_meter_mmol_l(), edges_min)}
        whole = ~np.isnan(values["mean_meter_mmol_l"])
    for period in record.excluded:
        whole &= (edges_min[1:] <= period.start_min) | (edges_min[:-1] >= period.end_min)
    values |= _daily_amounts(record, edges_min)
    return DailyFigures(days[:-1][whole], {name: by_day[whole] for name, by_day in values.items()})


def _daily_amounts(record: Record, edges_min: Floats) -> dict[str, Floats]:
    """A log that has not begun, has ended or has a gap tells nothing. Nor does part of a day."""
    from dosefit.physiology.injections import assumed_injections  # slow to import

    unsized = record.unsized_doses

    def while_logged(totals: Floats, kind: float) -> Floats:
        logged = np.maximum.accumulate(totals > 0) & np.maximum.accumulate(totals[::-1] > 0)[::-1]
        sized = grid.counts(unsized[unsized.values == kind], edges_min) == 0
        return np.where(logged & sized, totals, np.nan)

    bolus_u = while_logged(grid.bolus_u(record.bolus_u, edges_min), UNSIZED_BOLUS)
    if np.median(grid.counts(record.bolus_u, edges_min)) >= _BOLUSES_OF_A_HABIT:
        bolus_u[bolus_u == 0] = np.nan
    injected_u = grid.totals(record.long_acting_u, edges_min)
    for doses in assumed_injections(record, edges_min[0], edges_min[-1]).values():
        injected_u[grid.counts(doses, edges_min) > 0] = np.nan
    basal_u = while_logged(injected_u, UNSIZED_LONG_ACTING)
    if record.has_pump:
        steps_min = np.linspace(edges_min[:-1], edges_min[1:], _STEPS_A_DAY, endpoint=False)
        by_step = grid.basal_u(record.basal_u_per_h, np.append(steps_min.T, edges_min[-1]))
        by_step = by_step.reshape(-1, _STEPS_A_DAY)
        known = 1 - np.isnan(by_step).mean(axis=1)
        pump_u = np.nansum(by_step, axis=1) / np.where(known >= _KNOWN_BASAL_SHARE, known, np.nan)
        basal_u = np.where(np.isnan(pump_u), basal_u, pump_u + injected_u)
    # Unlike a total, this is unknown on a day without food, or with a meal of unknown size.
    carbs_g = grid.means(record.carbs_g, edges_min) * grid.counts(record.carbs_g, edges_min)
    amounts = {
        "insulin_u_per_day": basal_u + bolus_u,
        "basal_u_per_day": basal_u,
        "bolus_u_per_day": bolus_u,
        "carbs_g_per_day": carbs_g,
    }
    first_min, last_min = record.span_min
    part = (edges_min[:-1] < first_min - _EDGE_MIN) | (edges_min[1:] > last_min + _EDGE_MIN)
    return {name: np.where(part, np.nan, by_day) for name, by_day in amounts.items()}


def compared(daily: DailyFigures, after: Bools) -> Comparison:
    values, figures, not_compared = dict(daily.values), [], []
    if "cv_percent" in values:
        values["cv_percent"] = cv = values["cv_percent"].copy()
        for side in (after, ~after):
            cv[side] = _parts_of_cv(values["mean_mmol_l"][side], cv[side])
    for name, by_day in values.items():
        known = ~np.isnan(by_day)
        if min((known & after).sum(), (known & ~after).sum()) >= FEWEST_DAYS:
            figures.append(_figure(name, daily.days[known], by_day[known], after[known]))
        elif known.any():
            not_compared.append(name)
    return Comparison(
        before=_period(daily.days[~after]),
        after=_period(daily.days[after]),
        figures=tuple(figures),
        not_compared=tuple(not_compared),
    )


def _period(days: Floats) -> ComparedPeriod:
    dates = days.astype("datetime64[D]").tolist()
    return ComparedPeriod(first_day=dates[0], last_day=dates[-1], days=len(dates))


def _parts_of_cv(means: Floats, cvs: Floats) -> Floats:
    """A value for each day, whose mean and spread are those of the period's CV (delta method)."""
    mean = means.mean()
    squares = (means * cvs / 100) ** 2 + (means - mean) ** 2
    variance = max(squares.mean(), 1e-12)
    return 100 * variance**0.5 / mean * (1 + (squares / variance - 1) / 2 - (means / mean - 1))


def _figure(name: str, days: Floats, values: Floats, after: Bools) -> ComparedFigure:
    """A t interval for correlated days: the wider of Welch's and the pooled one."""
    from scipy.special import stdtrit

    sides = np.array([~after, after])
    counts, slots = sides.sum(axis=1), (days - days[0]).astype(int)
    means = sides @ values / counts
    residuals = values - means[after.astype(int)]
    correlation = _correlation(slots, residuals)
    by_lag = correlation * _FADING ** (_LAGS - 1.0)
    kernel = np.concatenate([by_lag[::-1], [1.0], by_lag])

    def variance_of(weights: Floats) -> float:
        """Of a weighted sum of the days, as a share of one day's variance."""
        on_calendar = np.bincount(slots, weights)
        return float(on_calendar @ np.convolve(on_calendar, kernel)[len(_LAGS) : -len(_LAGS)])

    weights = sides / np.c_[counts]
    of_means = np.array(list(map(variance_of, weights)))
    # Days that follow each other lie closer to their own mean, and so understate the spread.
    squares, divisors = sides @ residuals**2, counts * (1 - of_means)
    spreads = np.sqrt(squares / divisors)
    freedom = (counts - 1) / np.minimum(1 + 2 * by_lag @ by_lag, 1 + counts * correlation**2)
    variances = spreads**2 * of_means
    welch_freedom = (variances.sum() ** 2 + 1e-30) / ((variances**2 / freedom).sum() + 1e-30)
    chance = _MAIN_CHANCE if name in _MAIN_ROWS else _OTHER_CHANCE
    welch = variance_of(spreads[1] * weights[1] - spreads[0] * weights[0])
    pooled = squares.sum() / divisors.sum() * variance_of(weights[1] - weights[0])
    least = (_UNSEEN_PERCENT if name.endswith(("low_percent", "high_percent")) else 0) / counts
    margin = max(
        least.max(),
        stdtrit(welch_freedom, 1 - chance / 2) * welch**0.5,
        stdtrit(freedom.sum(), 1 - chance / 2) * pooled**0.5,
        _LEAST_SHARE * means.min(),
    )
    own = np.maximum(stdtrit(freedom, 0.95) * np.sqrt(variances), least)
    most = 100 if name.endswith("_percent") else np.inf
    before_interval, after_interval = np.clip([means - own, means + own], 0, most).T.tolist()
    difference = means[1] - means[0]
    verdict: Literal["higher", "lower"] = "higher" if difference > 0 else "lower"
    return ComparedFigure(
        name=name,
        before=means[0],
        before_interval=before_interval,
        after=means[1],
        after_interval=after_interval,
        difference=difference,
        difference_interval=(difference - margin, difference + margin),
        verdict=verdict if abs(difference) > margin + 1e-9 else "may_be_chance",
        days_before=counts[0],
        days_after=counts[1],
    )


def _correlation(slots: Ints, residuals: Floats) -> float:
    """Of one day with the next. Few days say little, so it starts from that of real records."""
    on_calendar, total = np.bincount(slots, residuals), residuals @ residuals
    own = on_calendar[1:] @ on_calendar[:-1] / total if total > 1e-12 else 0.0
    own += 2 * (1 + 3 * _USUAL_CORRELATION) / len(slots)  # taking the two means away lowers it
    blended = np.average([own, _USUAL_CORRELATION], weights=[len(slots), _WORTH_DAYS])
    return float(np.clip(blended, 0, 0.8))
