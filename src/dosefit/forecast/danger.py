"""Which of the two paths is more dangerous, and the alerts that they raise."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from dosefit.core.results import Alert
from dosefit.forecast.causes import FALL, RISE
from dosefit.forecast.outputs import AT_1_H
from dosefit.forecast.paths import Paths, Points
from dosefit.forecast.result import PATH_TITLES
from dosefit.record.metrics import VERY_HIGH_MMOL_L
from dosefit.record.units import HIGH_MMOL_L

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
