"""The default method: regimen, estimate, policy and sheet, each once and in that order."""

import math
from functools import cached_property

import numpy as np

from dosefit.core.errors import NoAnswerError
from dosefit.dosing.estimation.dose_rule import Response, response_of
from dosefit.dosing.estimation.insulin_action import insulin_action
from dosefit.dosing.estimation.posterior import fit_dose_response, observations
from dosefit.dosing.history.fasting import RECENT_DAYS, fasting_readings
from dosefit.dosing.history.screening import Screened
from dosefit.dosing.history.situation import Situation
from dosefit.dosing.history.therapy import read_therapy
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.safety import limits, policy
from dosefit.dosing.titration.sheet import Steps
from dosefit.dosing.titration.table import Sheet, TitrationTable

_MOST_U_PER_DAY = 300
_LEAST_FASTING_READINGS = 2
TOO_FEW_READINGS = (
    f"The last {RECENT_DAYS} days have too few fasting readings. A fasting reading is the first "
    "finger-stick from 04:00 to 10:00, before food, or a sensor's readings from 04:00 to 07:00. "
    "Two mornings are enough to begin with, and each further one helps."
)


class Advice:
    """Each part is worked out when it is asked for, so the next dose alone costs least."""

    def __init__(self, screened: Screened, prescription: Prescription) -> None:
        if prescription.on_hold:
            raise NoAnswerError("on_hold", prescription.on_hold)
        record, now_min = screened.record, screened.now_min
        lows_min = [low.start_min for low in screened.lows]
        injects_later = any(finding.code == "future_dose" for finding in screened.findings)
        therapy = read_therapy(record, now_min, prescription, lows_min, injects_later)
        fasting = fasting_readings(record.to_learn_from(), now_min)
        self.now = now = Situation(screened, therapy, fasting, prescription)
        _check_still_needed(now)
        self.has_readings = _has_enough_fasting_readings(now)
        if not self.has_readings and (therapy.route == "none" or (now.on_pump and not lows_min)):
            raise NoAnswerError("too_little_glucose", TOO_FEW_READINGS)
        self._bounds = [policy.Bounds(now, one) for one in now.injections]

    @cached_property
    def next_u(self) -> list[float]:
        """Of each injection. Where the policy leaves no choice, no model is needed."""
        least_u, most_u = ([b.next_u(u) for b in self._bounds] for u in (0.0, math.inf))
        if least_u == most_u and not self.now.prescription.three_quarters:
            return least_u
        return self._allowed_u(
            [b.next_u(u) for b, u in zip(self._bounds, self._wanted_u, strict=True)]
        )

    @cached_property
    def response(self) -> Response:
        now = self.now
        action = insulin_action(now.record, now.therapy, now.fasting.edges_min)
        data = observations(now.fasting, action, now.screened.now_min)
        posterior = fit_dose_response(data, now.prescription.weight_kg)
        return response_of(posterior, now)

    @cached_property
    def _steps(self) -> list[Steps]:
        return [Steps(self.now, one, self.response) for one in self.now.injections]

    @cached_property
    def _wanted_u(self) -> list[float]:
        return self._unless_unfounded([steps.wanted_u for steps in self._steps])

    def _unless_unfounded(self, doses_u: list[float]) -> list[float]:
        if self.has_readings and not self.has_no_response:
            return doses_u
        return [one.usual.units for one in self.now.injections]

    @cached_property
    def has_no_response(self) -> bool:
        return self.now.therapy.route != "none" and self.response.usual_target_u() > _MOST_U_PER_DAY

    def _allowed_u(self, doses_u: list[float]) -> list[float]:
        """With `three_quarters`, which goes by the estimate and so is no rule of the policy."""
        if not (self.now.prescription.three_quarters and self.has_readings and any(doses_u)):
            return doses_u
        most_u = limits.THREE_QUARTERS * self.response.median_u * self.now.therapy.days
        share = min(1.0, most_u / sum(doses_u))
        return [b.dialled(share * u) for b, u in zip(self._bounds, doses_u, strict=True)]

    @cached_property
    def tables(self) -> list[TitrationTable]:
        most_u = self._allowed_u(self._on_sheet_u([steps.most_u for steps in self._steps]))
        if self.has_no_response or not any(self.next_u):
            most_u = self.next_u
        parts = zip(self._steps, self.next_u, most_u, strict=True)
        return [steps.table(start_u, most, sum(self.next_u)) for steps, start_u, most in parts]

    @property
    def sheet(self) -> Sheet | None:
        days = self.now.prescription.next_visit_days
        return Sheet(valid_days=days, tables=self.tables) if any(self.next_u) else None

    @cached_property
    def _best_u(self) -> list[float]:
        return self._unless_unfounded([steps.best_u for steps in self._steps])

    def _on_sheet_u(self, doses_u: list[float]) -> list[float]:
        return [b.on_sheet_u(u) for b, u in zip(self._bounds, doses_u, strict=True)]

    @property
    def maintenance_u(self) -> list[float]:
        return list(map(max, self.next_u, self._allowed_u(self._on_sheet_u(self._best_u))))

    @property
    def limited_by(self) -> list[str]:
        """The rules that bind before the next visit."""
        names, total_u = [], sum(self.next_u)
        for bounds, steps, next_u, wanted_u, best_u in zip(
            self._bounds, self._steps, self.next_u, self._wanted_u, self._best_u, strict=True
        ):
            reach_u = max(wanted_u, steps.reach_u(next_u, total_u))
            names += bounds.binding(wanted_u, min(best_u, reach_u))
        free_u = self._on_sheet_u(self._best_u)
        names += ["three_quarters"] * (self._allowed_u(free_u) != free_u)
        return list(dict.fromkeys(names))


def _check_still_needed(now: Situation) -> None:
    """Going back to the old dose could be dangerous, and so could advice to take none."""
    stopped = now.therapy.missed_at_end >= limits.NOT_NEEDED_DAYS * len(now.therapy.slots) > 0
    good_mmol_l = now.prescription.target_mmol_l + limits.GOOD_MORNING_MMOL_L
    if stopped and (now.mean_morning_mmol_l() or np.inf) < good_mmol_l:
        raise NoAnswerError(
            "injections_stopped",
            "No injection is logged for days, and yet fasting glucose is near the target. If "
            "insulin was taken, log it. If not, ask a clinician before taking any again.",
        )


def _has_enough_fasting_readings(now: Situation) -> bool:
    """On a pump, one night or one fast is enough."""
    if now.on_pump and now.fasting.is_fasting.any():
        return True
    mornings = now.fasting.mornings.between(now.days_ago_min(RECENT_DAYS), np.inf)
    return len(mornings) >= _LEAST_FASTING_READINGS
