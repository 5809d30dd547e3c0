"""Which of the two paths is more dangerous, and the alerts that they raise."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from dosefit.forecast.causes import FALL, RISE
from dosefit.forecast.paths import Paths, Points
from dosefit.forecast.result import PATH_TITLES, ForecastAlert
from dosefit.record.units import HIGH_MMOL_L

LIKELY_LOW = 0.2
"""The chance of a low from which a forecast raises an alert."""
VERY_HIGH_MMOL_L = 13.9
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


def alerts(paths: Paths, causes: Mapping[int, str]) -> tuple[ForecastAlert, ...]:
    """Of a low and of a high on either path, the more dangerous first."""
    named = {_NO_ACTION: paths.if_no_action, _AS_USUAL: paths.forecast}
    causes = {sign: cause or _NO_ENTRY for sign, cause in causes.items()}
    found = []
    opening = max(named, key=lambda name: named[name][-1].p_low + _TIE * (name == _NO_ACTION))
    if (chance := named[opening][-1].p_low) >= LIKELY_LOW:
        message = f"{opening}, the chance of a low is {_percent(chance)} within 4 hours"
        early = next(p for p in named[opening] if p.p_low >= chance / 2)
        if early is not named[opening][-1]:
            message += f", and {_percent(early.p_low)} within {early.minutes} minutes"
        alert = ForecastAlert(code="risk_of_low", message=f"{message}. Cause: {causes[FALL]}.")
        found.append((chance, alert))
    opening = max(named, key=lambda name: _peak_mmol_l(named[name]))
    very_high = [p.minutes for p in named[opening] if p.glucose_mmol_l > VERY_HIGH_MMOL_L]
    # Without background insulin glucose goes on rising, so a smaller rise is enough for an alert.
    if very_high or (paths.lacks_background and named[opening][-1].p_high >= _LIKELY_HIGH):
        course = (
            f"glucose is expected to be very high after {very_high[0]} minutes"
            if very_high
            else f"the chance of a high is {_percent(named[opening][-1].p_high)} within 4 hours"
        )
        message = f"{opening}, {course}. Cause: {causes[RISE]}."
        danger = _danger_of_high(named[opening])
        found.append((danger, ForecastAlert(code="risk_of_high", message=message)))
    return tuple(alert for _, alert in sorted(found, key=lambda pair: -pair[0]))


def _percent(chance: float) -> str:
    return f"{min(100 * chance, 99):.0f} %"
