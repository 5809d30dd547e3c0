"""When the default method refuses a record, and when it falls back instead of estimating."""

from typing import NamedTuple

from dosefit.dosing import history
from dosefit.dosing.belief import Belief
from dosefit.dosing.doses import Doses
from dosefit.dosing.evidence import Evidence
from dosefit.dosing.plan import Situation
from dosefit.errors import NoAnswerError
from dosefit.record import Record

_LEAST_SENSOR_HOURS, _LEAST_FASTING_STICKS = 6, 2
_LEAST_HOURS_WITH_BOLUSES = 36
_MOST_U_PER_DAY = 200
_NARROW, _WIDEST = 2.0, 4.5
_MOST_PRIOR_SHARE = 0.9
_LEAST_DOSE_CHANGE = 0.3
_MOST_CALIBRATED_DRIFT_SD = 0.25

_WHAT_WOULD_SETTLE = (
    "Two or three days on a pump whose rate climbs until fasting glucose has clearly fallen would "
    "settle it; so would a fasting reading every day through a few steps of titration."
)


def check_therapy(record: Record, now: Situation, start_min: float, end_min: float) -> None:
    unnamed = record.long_acting_insulin is None
    if now.insulin.weekly or (unnamed and now.regimen.days_between_injections > 3):
        raise NoAnswerError(
            "weekly_insulin",
            "The long-acting insulin is weekly, or its injections are logged days apart. dosefit "
            "doses daily insulin only. If it is daily, log each injection or name it with "
            "--long-acting.",
        )
    if (
        now.with_boluses
        and now.regimen.on_pump
        and history.is_closed_loop(record, start_min, end_min)
    ):
        raise NoAnswerError(
            "automated_delivery",
            "This looks like automated insulin delivery with boluses, as used in type 1 diabetes. "
            "Its basal also corrects meals, so it gives no dose. Try `dosefit response`.",
        )


def check_glucose(evidence: Evidence) -> None:
    if (
        evidence.sensor_hours < _LEAST_SENSOR_HOURS
        and evidence.fasting_sticks < _LEAST_FASTING_STICKS
    ):
        raise NoAnswerError(
            "too_little_glucose",
            f"While insulin is known there are {evidence.sensor_hours:g} hours of sensor readings "
            f"in range and {evidence.fasting_sticks} fasting finger-sticks (03:00 to 10:00). "
            f"A dose needs {_LEAST_SENSOR_HOURS} hours or {_LEAST_FASTING_STICKS} sticks, "
            "and does better with days of them.",
        )


class Doubt(NamedTuple):
    reason: str
    cause: str
    remedy: str = _WHAT_WOULD_SETTLE


def doubt_about(
    record: Record, belief: Belief, doses: Doses, now: Situation, least_u: float
) -> Doubt | None:
    """Why the record does not identify the dose, if it does not."""
    evidence = belief.evidence
    lowest_u, highest_u = evidence.tried_u_per_day
    if history.has_patchy_injections(record, evidence.start_min, evidence.data.t_min[-1]):
        cause = "Some injections have no amount, or are missing for days."
        return Doubt("patchy_log", cause, "Two weeks with every dose logged would settle it.")
    if doses.estimate > _MOST_U_PER_DAY:
        cause = "Glucose hardly answers to insulin."
        return Doubt("no_response", cause, "Check that it was delivered, then record again.")
    if doses.estimate < least_u:
        cause = "Less insulin may do, but this record cannot show how much less."
        return Doubt("uncertain_cut", cause, "A few days at a slightly lower dose would settle it.")
    if now.lately.low_at_night and doses.estimate > 1.25 * highest_u:
        cause = "The model asks for more insulin, yet glucose was low last night."
        return Doubt("contradicted", cause, "A few more nights would settle it.")
    if doses.width <= _NARROW and highest_u > 0.8 * doses.estimate:
        return None  # the dose has been tried, or nearly
    unchanged = highest_u - lowest_u < _LEAST_DOSE_CHANGE * max(highest_u, 1)
    if unchanged or belief.prior_share > _MOST_PRIOR_SHARE:
        cause = "Basal insulin changed too little to show what it does."
        return Doubt("too_little_excitation", cause)
    restless = belief.fit.parameters.drift_sd > _MOST_CALIBRATED_DRIFT_SD
    # In a day or so, a fall after the pump began cannot be told from one after a bolus.
    brief = evidence.has_boluses and evidence.sensor_hours < _LEAST_HOURS_WITH_BOLUSES
    far_beyond = (belief.is_unruly or brief) and doses.estimate > 2 * highest_u
    if doses.width > _WIDEST or restless or far_beyond:
        cause = "Glucose moves too much on its own to show what insulin does."
        return Doubt("too_uncertain", cause)
    return None
