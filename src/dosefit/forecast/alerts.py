"""What a forecast says in words: its dangers, their causes, and what a reader needs to judge it.

In choosing the more dangerous path, a peak of 13.9 mmol/L weighs as much as a 20 % chance of a low.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from dosefit.core.results import Alert
from dosefit.forecast.effects import ACTING_MIN, WhatIf
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.networks.ensemble import LEAST_TUNING_DAYS
from dosefit.forecast.networks.outputs import AT_1_H
from dosefit.forecast.paths import Paths, Points
from dosefit.forecast.result import PATH_TITLES
from dosefit.physiology.injections import log_is_kept
from dosefit.physiology.type1.intake import UNSIZED_MEAL_G
from dosefit.record import Record, Series
from dosefit.record.metrics import VERY_HIGH_MMOL_L
from dosefit.record.units import HIGH_MMOL_L, INSTANT_MIN

LIKELY_LOW = 0.2
"""The chance of a low within 4 hours that raises an alert after added insulin."""
# The same without added insulin. Most hours with no food would end low, but people do eat.
_LIKELY_AS_USUAL, _LIKELY_WITH_NO_ACTION = 0.5, 0.9
_SOON_LIMITS, _LEAST_LATER = (0.02, 0.05), 0.1
_LIKELY_HIGH = 0.4
_NEGLIGIBLE_DANGER, _TIE = 0.02, 0.01

_NO_ACTION, _AS_USUAL = PATH_TITLES["if_no_action"], PATH_TITLES["forecast"]
_NO_ENTRY = "the present glucose and its trend, and no single entry"

PathName = Literal["forecast", "if_no_action"]
FALL, RISE = -1, 1
_NOTABLE_MMOL_L = 1.0
_GAP_MIN = 25.0


def more_dangerous(paths: Paths) -> PathName:
    usual, no_action = (_danger(path) for path in (paths.forecast, paths.if_no_action))
    return "if_no_action" if no_action > max(usual - _TIE, _NEGLIGIBLE_DANGER) else "forecast"


def direction(path: Points, now_mmol_l: float) -> int:
    """Whether this path's danger is a `FALL` or a `RISE`. With neither, where it ends."""
    if _danger(path) >= LIKELY_LOW:
        return FALL if path[-1].p_low >= _danger_of_high(path) else RISE
    return FALL if path[-1].glucose_mmol_l < now_mmol_l else RISE


def _danger(path: Points) -> float:
    return max(path[-1].p_low, _danger_of_high(path))


def _danger_of_high(path: Points) -> float:
    """A very high peak weighs as much as a chance of a low that raises an alert."""
    over = (_peak_mmol_l(path) - HIGH_MMOL_L) / (VERY_HIGH_MMOL_L - HIGH_MMOL_L)
    return LIKELY_LOW * (over if over < 1 else np.sqrt(over))


def _peak_mmol_l(path: Points) -> float:
    return max(point.glucose_mmol_l for point in path)


def _low_alerts(paths: Paths, cause: str, usual_p_low: float) -> Iterator[Alert]:
    """The next hour is judged by what is usual for this person, so that the alert stays rare."""
    usual, no_action = paths.forecast[-1].p_low, paths.if_no_action[-1].p_low
    soon = paths.forecast[AT_1_H].p_low >= np.clip(usual_p_low, *_SOON_LIMITS)
    limits = (LIKELY_LOW,) * 2 if paths.adds_insulin else (_LIKELY_AS_USUAL, _LIKELY_WITH_NO_ACTION)
    soon &= max(usual, no_action) >= _LEAST_LATER
    if not (soon or usual >= limits[0] or no_action >= limits[1]):
        return
    opening, path = _AS_USUAL, paths.forecast
    if no_action > usual - _TIE:
        opening, path = _NO_ACTION, paths.if_no_action
    message = f"{opening}, the chance of a low is {_percent(path[-1].p_low)} within 4 hours"
    if (early := path[AT_1_H].p_low) >= _SOON_LIMITS[0]:
        message += f", and {_percent(early)} within an hour"
    yield Alert(code="risk_of_low", message=f"{message}. Cause: {cause or _NO_ENTRY}.")


def _high_alerts(paths: Paths, cause: str) -> Iterator[Alert]:
    named = {_NO_ACTION: paths.if_no_action, _AS_USUAL: paths.forecast}
    opening = max(named, key=lambda name: _peak_mmol_l(named[name]))
    very_high = [p.minutes for p in named[opening] if p.glucose_mmol_l > VERY_HIGH_MMOL_L]
    # Without background insulin glucose goes on rising, so a smaller rise is enough for an alert.
    if very_high or (paths.lacks_background and named[opening][-1].p_high >= _LIKELY_HIGH):
        course = (
            f"glucose is expected to be very high after {very_high[0]} minutes"
            if very_high
            else f"the chance of a high is {_percent(named[opening][-1].p_high)} within 4 hours"
        )
        message = f"{opening}, {course}. Cause: {cause or _NO_ENTRY}."
        yield Alert(code="risk_of_high", message=message)


def alerts(
    paths: Paths, causes: Mapping[int, str], usual_p_low: float, no_basal: list[Alert]
) -> list[Alert]:
    """The most urgent first: a likely low, then hours without basal, then the larger danger."""
    low = list(_low_alerts(paths, causes[FALL], usual_p_low))
    high = list(_high_alerts(paths, causes[RISE]))
    both = paths.forecast, paths.if_no_action
    if max(path[-1].p_low for path in both) >= max(LIKELY_LOW, *map(_danger_of_high, both)):
        return low + no_basal + high
    return no_basal + high + low


def _percent(chance: float) -> str:
    return f"{min(100 * chance, 99):.0f} %"


def causes_toward(
    sign: int, paths: Paths, record: Record, origin_min: float, what_if: WhatIf
) -> Iterator[str]:
    """What moves glucose in the direction of `sign`, the strongest first. It may be nothing."""
    effects_mmol_l, entries = paths.effects_mmol_l, paths.entries

    def clock(t_min: float) -> str:
        return f"{record.clock.to_datetime(t_min):%H:%M}"

    def total(kind: str, what: str, more: float) -> str:
        recent = [e for e in entries if e.kind == kind and e.minutes > -240 and e.amount]
        parts = [f"the what-if's {more:g} {what}"] * bool(more)
        if recent:
            first = clock(origin_min + recent[0].minutes)
            when = f"at {first}" if len(recent) == 1 else f"since {first}"
            parts.insert(0, f"{sum(e.amount for e in recent):.3g} {what} {when}")
        return " and ".join(parts)

    def meals() -> str:
        insulin = total("bolus_u", "U of bolus insulin", what_if.bolus_u)
        food = total("carbs_g", "g of carbs", what_if.carbs_g)
        if sign < 0:
            return f"{insulin or 'earlier boluses'}, with {food or 'no food logged'}"
        return f"{food or 'earlier food'}, with {insulin or 'no bolus logged'}"

    def basal() -> str:
        if what_if.basal_u_per_h is not None:
            return f"the what-if's basal rate of {what_if.basal_u_per_h:g} U/h"
        rates = record.basal_u_per_h.between(-np.inf, origin_min + INSTANT_MIN)
        if len(rates) and rates.values[-1] == 0:
            first = np.flatnonzero(np.append(True, rates.values != 0))[-1]
            return f"the pump has delivered no basal since {clock(rates.t_min[first])}"
        return f"{'less' if sign > 0 else 'more'} basal insulin than usual"

    def long_acting() -> str:
        last_min, last_u = record.long_acting_u.t_min[-1], record.long_acting_u.values[-1]
        hours = max(origin_min - last_min, 0) / 60
        return (
            f"{'less' if sign > 0 else 'more'} long-acting insulin than usual, the last logged "
            f"dose being {last_u:g} U, {hours:.0f} h before the reading"
        )

    sizes = {
        meals: sign * (effects_mmol_l["bolus"] + effects_mmol_l["food"]),
        basal: sign * effects_mmol_l["basal"],
        long_acting: sign * effects_mmol_l["long_acting"] * bool(len(record.long_acting_u)),
    }
    for cause in sorted(sizes, key=lambda cause: -sizes[cause]):
        if sizes[cause] >= max(_NOTABLE_MMOL_L, max(sizes.values()) / 4):
            yield cause()


def doubts(model: PersonalModel, record: Record, origin_min: float, asked: bool) -> Iterator[Alert]:
    """What may hide a danger is an alert, not a note. `asked` is whether there is a what-if."""
    if len(record.unsized_doses.between(origin_min - ACTING_MIN, np.inf)):
        message = "A recent injection has no amount and is left out, so glucose may go lower."
        yield Alert(code="unsized_dose", message=message)
    if origin_min in record.out_of_range.t_min[-1:]:
        message = "The sensor is out of its range, so glucose may be well beyond the last value."
        yield Alert(code="sensor_out_of_range", message=message)
    if model.outdated:
        message = (
            "This forecaster was saved with an earlier model, whose response curves may "
            "understate what insulin does. Fit and save it again."
        )
        yield Alert(code="outdated_forecaster", message=message)
    if asked and model.mostly_prior:
        message = (
            "The record says little about insulin's strength, so this what-if leans on what is "
            "usual for other people. Its effect may be much larger or smaller."
        )
        yield Alert(code="mostly_prior", message=message)


def notes(model: PersonalModel, record: Record, recent: Series) -> Iterator[str]:
    if not model.ensemble.personal:
        yield (
            f"There are under {LEAST_TUNING_DAYS} days of readings to learn from, so this is the "
            "population's forecast."
        )
    if not model.curves.personal:
        yield (
            "The record does not show this person's own responses to insulin and food, so the "
            "population's stand in."
        )
    origin_min = recent.t_min[-1]
    meals = record.carbs_g.between(origin_min - ACTING_MIN, np.inf)
    pumped = not np.isnan(record.basal_u_per_h.held_at(recent.t_min[-1:])[0])
    if not pumped and not len(record.long_acting_u):
        yield "Background insulin is unknown, so it is taken to be as usual and treated as drift."
    elif not pumped and not log_is_kept(record, origin_min):
        yield "The log of long-acting insulin has gaps, so a missed dose may go unnoticed."
    if np.diff(recent.t_min.clip(origin_min - 60), prepend=origin_min - 60).max() > _GAP_MIN:
        yield "The last hour has a gap in the readings, so the trend is less sure."
    if np.isnan(meals.values).any():
        yield f"A recent meal of unknown size is taken as {UNSIZED_MEAL_G:.0f} g."
    if any((logged.t_min > origin_min).any() for logged in (record.bolus_u, meals)):
        yield "Insulin or food logged after the last reading is included."
