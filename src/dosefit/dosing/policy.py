"""The safety policy: named rules that are applied to every estimate, last, and hold no model.

Two floors come first. Every other rule is a ceiling, so no rule can undo another, and the lowest
ceiling binds. docs/safety-policy.md says the same in a clinician's words.
"""

from collections.abc import Callable
from typing import NamedTuple

from dosefit.dosing import limits
from dosefit.dosing.injections import Kind
from dosefit.dosing.regimen import largest_rise_u_per_day
from dosefit.dosing.situation import Situation
from dosefit.record.units import FASTING_RANGE_MMOL_L, MIN_PER_H

_NO_CEILING = float("inf")


class Proposal(NamedTuple):
    """What an estimator suggests, in U a day."""

    estimate_u: float
    cautious_u: float
    """Where the plan would end."""
    next_u: float
    """The most that the estimator would take next."""


class Rule(NamedTuple):
    name: str
    bound_u: Callable[[Situation, Proposal], float]
    says: str
    """What the user is told when the rule binds."""


class Decision(NamedTuple):
    start_u: float
    maintenance_u: float
    limited_by: tuple[Rule, ...]


def _keep_usual_dose(now: Situation, proposal: Proposal) -> float:
    if now.had_mild_low:
        return 0.0
    least_mmol_l = now.options.target_mmol_l - limits.AT_TARGET_MMOL_L
    at_target = now.therapy.route == "pen" and (now.mean_morning_mmol_l or 0) >= least_mmol_l
    return now.usual_u if at_target else min(now.usual_u, proposal.estimate_u)


def _largest_fall(now: Situation, _: Proposal) -> float:
    share = limits.FALL_FROM_PUMP_SHARE if now.on_pump else limits.FALL_SHARE
    if now.therapy.mealtime_insulin:
        share = limits.MEALTIME_INSULIN_SHARE
    return min(now.usual_u, now.therapy.regimen.rounded_up((1 - share) * now.usual_u))


def cut_u(now: Situation, dose_u: float) -> float:
    """What is left of a dose after a low."""
    regimen, left_u = now.therapy.regimen, (1 - limits.CUT_SHARE) * dose_u
    down_u, up_u = regimen.rounded_down(left_u), regimen.rounded_up(left_u)
    too_deep = down_u < (1 - limits.MOST_CUT_SHARE) * dose_u - 1e-6
    return min(dose_u, up_u if too_deep and _is_cut(up_u, dose_u) else down_u)


def _is_cut(dose_u: float, from_u: float) -> bool:
    return dose_u <= (1 - limits.LEAST_CUT_SHARE) * from_u + 1e-6


def _cut_after_low(now: Situation, _: Proposal) -> float:
    ceilings_u = [
        now.usual_u if _is_cut(now.usual_u, dose_u) else cut_u(now, dose_u)
        for dose_u in now.doses_at_serious_lows(limits.CUT_WITHIN_DAYS)
    ]
    if ceilings_u:  # after a low, even a doubtful cut is more likely meant than mistyped
        cuts_u = [dose.usual_u - dose.units for dose in now.therapy.latest if dose.is_doubtful_cut]
        ceilings_u.append(now.usual_u - sum(cuts_u) / now.therapy.regimen.days_between_injections)
    return min(ceilings_u, default=_NO_CEILING)


def _below_dose_of_low(now: Situation, _: Proposal) -> float:
    dose_u = min(now.doses_at_serious_lows(limits.CEILING_DAYS), default=None)
    if dose_u is None:
        return _NO_CEILING
    return max(now.usual_u, now.therapy.regimen.rounded_down(dose_u - 0.01) if dose_u else 0.0)


def _overnight_fall(now: Situation, _: Proposal) -> float:
    return _hold(now, now.overnight_fall_mmol_l is not None)


def _premix_unmeasured(now: Situation, _: Proposal) -> float:
    return _hold(now, now.therapy.insulin.fast_share > 0 and not now.has_daytime_readings)


def _no_insulin_needed(now: Situation, _: Proposal) -> float:
    enough_mmol_l = max(limits.NO_INSULIN_MMOL_L, now.options.target_mmol_l)
    mean_mmol_l = now.mean_morning_mmol_l
    return _hold(now, now.therapy.route == "none" and (mean_mmol_l or 0) <= enough_mmol_l)


def _label_maximum(now: Situation, _: Proposal) -> float:
    most_u = now.therapy.insulin.most_u
    return most_u / now.therapy.regimen.days_between_injections if most_u else _NO_CEILING


def _three_quarters(now: Situation, proposal: Proposal) -> float:
    share = limits.THREE_QUARTERS
    return share * proposal.estimate_u if now.options.three_quarters else _NO_CEILING


def highest_step_u(now: Situation, dose_u: float) -> float:
    """The highest dose that may follow an injected one."""
    rise_u = min(largest_rise_u_per_day(dose_u), (limits.LARGEST_MULTIPLE - 1) * dose_u)
    if now.therapy.insulin.fast_share:
        rise_u = min(rise_u, _share_u(now, dose_u, limits.PREMIX_RISE_SHARE))
    return min(dose_u + rise_u, _highest_on_any_route_u(now, dose_u))


def _highest_on_any_route_u(now: Situation, dose_u: float) -> float:
    rise_u = _NO_CEILING
    if now.therapy.mealtime_insulin:
        rise_u = _share_u(now, dose_u, limits.MEALTIME_INSULIN_SHARE)
    if now.options.max_step_u is not None:
        rise_u = min(rise_u, now.options.max_step_u / now.therapy.regimen.days_between_injections)
    return dose_u + rise_u


def _share_u(now: Situation, dose_u: float, share: float) -> float:
    """That share of the dose, but at least what a pen can add."""
    return max(share * dose_u, now.therapy.regimen.pen_step_u_per_day(dose_u))


def _largest_step(now: Situation, _: Proposal) -> float:
    return highest_step_u(now, now.usual_u) if now.therapy.route == "pen" else _NO_CEILING


def _unconfirmed_rise(now: Situation, _: Proposal) -> float:
    """A weekly insulin is due for a rise after one entry, which may be mistyped."""
    before_u = now.therapy.before_single_entry_u
    return _NO_CEILING if before_u is None else max(now.usual_u, highest_step_u(now, before_u))


def _uncertain_response(now: Situation, proposal: Proposal) -> float:
    least_share = 1 - limits.FALL_SHARE if now.on_pump else 1
    return max(least_share * now.usual_u, proposal.next_u)


def _first_dose(now: Situation, _: Proposal) -> float:
    if now.therapy.route != "none":
        return _NO_CEILING
    weight_kg = now.options.weight_kg
    if weight_kg is None or now.therapy.insulin.weekly or now.therapy.insulin.combined_with:
        return limits.FIRST_DOSE_U
    return limits.FIRST_DOSE_U_PER_KG * weight_kg


def _coming_off_pump(now: Situation, proposal: Proposal) -> float:
    if not now.on_pump:
        return _NO_CEILING
    # An injection has a peak that the pump had not.
    under_peak_u = max(now.usual_u, proposal.cautious_u / now.therapy.insulin.daily_peak)
    doubled_u = limits.LARGEST_MULTIPLE * now.usual_u
    return min(doubled_u, under_peak_u, _highest_on_any_route_u(now, now.usual_u))


def _wait_for_steady_state(now: Situation, _: Proposal) -> float:
    therapy = now.therapy
    return _hold(now, therapy.route == "pen" and therapy.days_at_dose < therapy.days_between_steps)


def _irregular_doses(now: Situation, _: Proposal) -> float:
    period_days = now.therapy.regimen.days_between_injections
    last_period = now.therapy.doses_since(
        now.days_ago_min(period_days) - limits.ON_TIME_H * MIN_PER_H
    )
    doubt = now.therapy.doses_since(now.days_ago_min(max(period_days, limits.DOUBT_DAYS)))
    return _hold(
        now,
        any(dose.kind in (Kind.MISSED, Kind.LATE, Kind.MOVED) for dose in last_period)
        or any(dose.kind in (Kind.EXTRA, Kind.SUSPECT) for dose in doubt)
        or now.pump_has_stopped
        or now.moves_injection,
    )


def _doubtful_entry(now: Situation, _: Proposal) -> float:
    first_min = now.days_ago_min(limits.DOUBT_DAYS)
    return _hold(now, any(finding.t_min >= first_min for finding in now.findings))


def _recent_low(now: Situation, _: Proposal) -> float:
    return _hold(now, now.had_mild_low)


def _no_fasting_reading(now: Situation, _: Proposal) -> float:
    return _hold(now, not now.has_recent_fasting_reading)


def _fasting_at_target(now: Situation, _: Proposal) -> float:
    mornings_mmol_l = now.recent_mornings_mmol_l
    if now.therapy.route != "pen" or not mornings_mmol_l:
        return _NO_CEILING
    near_target = sum(mornings_mmol_l) / len(mornings_mmol_l) < now.hold_below_mmol_l
    return _hold(now, near_target or min(mornings_mmol_l) < FASTING_RANGE_MMOL_L[0])


def _hold(now: Situation, applies: bool) -> float:
    return now.usual_u if applies else _NO_CEILING


FLOORS = (
    Rule(
        "keep_usual_dose",
        _keep_usual_dose,
        "A dose that has caused no low is kept, as far as the readings support it.",
    ),
    Rule("largest_fall", _largest_fall, "Less insulin may do. The dose falls one step at a time."),
)
PLAN_CEILINGS = (
    Rule("cut_after_low", _cut_after_low, "The dose is held down because glucose has been low."),
    Rule(
        "below_dose_of_low",
        _below_dose_of_low,
        "The dose may not rise to one that was followed by a low in the last two weeks.",
    ),
    Rule(
        "overnight_fall",
        _overnight_fall,
        "The dose is not raised, because glucose falls a long way from bedtime to morning.",
    ),
    Rule(
        "premix_unmeasured",
        _premix_unmeasured,
        "A premixed insulin is not raised without readings from before lunch, dinner or bed.",
    ),
    Rule("no_insulin_needed", _no_insulin_needed, "Fasting glucose is in range without insulin."),
    Rule("label_maximum", _label_maximum, "This is the highest dose that the label allows."),
    Rule("three_quarters", _three_quarters, "The plan ends at 75 % of the estimate, as asked."),
)
NEXT_DOSE_CEILINGS = (
    Rule("recent_low", _recent_low, "The dose is not raised yet, because of a recent low."),
    Rule(
        "irregular_doses",
        _irregular_doses,
        "The dose is not raised until it has been taken regularly again.",
    ),
    Rule(
        "doubtful_entry",
        _doubtful_entry,
        "The dose is not raised yet, because a recent entry is in doubt.",
    ),
    Rule(
        "no_fasting_reading",
        _no_fasting_reading,
        "The dose is not raised without a fasting reading from the last three days.",
    ),
    Rule(
        "fasting_at_target",
        _fasting_at_target,
        "The dose is not raised, because recent mornings were near the target or under it.",
    ),
    Rule(
        "wait_for_steady_state",
        _wait_for_steady_state,
        "The dose is not raised yet, because the last change has not shown its whole effect.",
    ),
    Rule(
        "unconfirmed_rise",
        _unconfirmed_rise,
        "The last rise is logged only once, so it counts as part of this step.",
    ),
    Rule(
        "uncertain_response",
        _uncertain_response,
        "The dose is lower than the limits allow, in case glucose falls more than expected.",
    ),
    Rule("first_dose", _first_dose, "The first dose is the most that the label starts with."),
    Rule("coming_off_pump", _coming_off_pump, "The first injection stays near the pump's basal."),
    Rule("largest_step", _largest_step, "The dose rises by no more than one step at a time."),
)
RULES = (*FLOORS, *PLAN_CEILINGS, *NEXT_DOSE_CEILINGS)


def decide(now: Situation, proposal: Proposal) -> Decision:
    floors = [(rule.bound_u(now, proposal), rule) for rule in FLOORS]
    wanted_u = max(proposal.cautious_u, *(floor_u for floor_u, _ in floors))
    maintenance_u, plan_rules = _lowest(PLAN_CEILINGS, wanted_u, now, proposal)
    start_u, next_rules = _lowest(NEXT_DOSE_CEILINGS, maintenance_u, now, proposal)
    if not plan_rules and start_u == maintenance_u > _dialled(now, proposal.cautious_u):
        plan_rules = [rule for floor_u, rule in floors if floor_u == wanted_u]
    return Decision(start_u, maintenance_u, (*plan_rules, *next_rules))


def _lowest(
    rules: tuple[Rule, ...], wanted_u: float, now: Situation, proposal: Proposal
) -> tuple[float, list[Rule]]:
    """The dose under all these ceilings, and those of them that bind."""
    wanted_u = _dialled(now, wanted_u)
    ceilings = [(rule.bound_u(now, proposal), rule) for rule in rules]
    below = [(_dialled(now, u), rule) for u, rule in ceilings if u < max(wanted_u, now.usual_u)]
    dose_u = min([wanted_u, *(ceiling_u for ceiling_u, _ in below)])
    # A cut is named even where the estimate alone would have lowered the dose as far.
    binds = dose_u < wanted_u or dose_u < now.usual_u
    return dose_u, [rule for ceiling_u, rule in below if binds and ceiling_u == dose_u]


def _dialled(now: Situation, dose_u: float) -> float:
    """Rounded down, but not to under a dose that is injected already, and not to nothing."""
    regimen = now.therapy.regimen
    if now.therapy.route == "none" and dose_u < regimen.pen_step_u_per_day(dose_u):
        return 0.0
    if now.therapy.route == "pen" and dose_u >= now.usual_u - 1e-9:
        rounded_u = regimen.rounded_down(dose_u)
        return rounded_u if now.usual_u < rounded_u <= dose_u + 1e-6 else now.usual_u
    return regimen.rounded_down(dose_u)
