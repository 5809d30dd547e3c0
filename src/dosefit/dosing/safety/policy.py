"""The safety policy: named rules that bound each injection, last, and hold no model.

Two floors come first. Every other rule is a ceiling, so no rule can undo another, and the lowest
ceiling binds. Doses are what the pen dials. docs/safety-policy.md says the same for a clinician.
"""

import math
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from dosefit.dosing.history.injections import Kind
from dosefit.dosing.history.situation import InjectionFacts, SeriousLow, Situation, is_cut
from dosefit.dosing.regimen import largest_rise_u, rounded_down
from dosefit.dosing.safety import limits
from dosefit.record.units import FASTING_RANGE_MMOL_L, MIN_PER_H

_NO_CEILING = math.inf


class Rule(NamedTuple):
    name: str
    bound_u: Callable[[Situation, InjectionFacts], float]
    says: str
    """What the user is told when the rule binds."""


def _keep_usual_dose(now: Situation, one: InjectionFacts) -> float:
    if now.therapy.route != "pen" or now.had_mild_low:
        return 0.0
    least_mmol_l = now.prescription.target_mmol_l - limits.AT_TARGET_MMOL_L
    return one.usual.units * (fmean(one.recent_mmol_l or [math.inf]) >= least_mmol_l)


def _largest_fall(now: Situation, one: InjectionFacts) -> float:
    share = limits.FALL_FROM_PUMP_SHARE if now.on_pump else limits.FALL_SHARE
    if now.therapy.mealtime_insulin:
        share = limits.MEALTIME_INSULIN_SHARE
    from_u = now.highest_lately_u(one)
    return min(one.usual.units, -rounded_down((share - 1) * from_u, one.pen_step_u))


def cut_u(dose_u: float, pen_step_u: float, mild: bool = False) -> float:
    """What is left of a dose after a low."""
    share = limits.LEAST_CUT_SHARE if mild else limits.CUT_SHARE
    down_u = rounded_down((1 - share) * dose_u, pen_step_u)
    too_deep = down_u < (1 - limits.MOST_CUT_SHARE) * dose_u - 1e-6
    return down_u + pen_step_u * (too_deep and is_cut(down_u + pen_step_u, dose_u))


def _ceiling_after_u(lows: Iterable[SeriousLow], one: InjectionFacts) -> float:
    usual_u = one.usual.units
    ceilings_u = [
        usual_u
        if is_cut(usual_u, low.dose_u)
        else cut_u(low.dose_u, one.pen_step_u, low.mild_on_sensor)
        for low in lows
        if low.age_days <= (limits.PAUSE_DAYS if low.was_cut else limits.CUT_WITHIN_DAYS)
    ]
    return min(ceilings_u, default=_NO_CEILING)


def _cut_after_low(_: Situation, one: InjectionFacts) -> float:
    return _ceiling_after_u(one.lows, one)


def _stays_down(_: Situation, one: InjectionFacts) -> float:
    return _ceiling_after_u((low for low in one.lows if not low.mild_on_sensor), one)


def _low_without_cut(now: Situation, one: InjectionFacts) -> float:
    uncut = any(not low.was_cut for each in now.injections for low in each.lows)
    return _hold(one, uncut and _cut_after_low(now, one) >= one.usual.units)


def days_between_reviews(now: Situation, one: InjectionFacts) -> int:
    """On a sheet. After a cut, the first review waits for the end of the pause."""
    pausing = _stays_down(now, one) > _cut_after_low(now, one)
    return max(now.therapy.days_between_steps, int(pausing * limits.PAUSE_DAYS))


def _below_dose_of_low(now: Situation, one: InjectionFacts) -> float:
    doses_u = [
        low.dose_u
        for low in one.lows
        if low.age_days <= (limits.SEVERE_CEILING_DAYS if low.severe else limits.CEILING_DAYS)
    ]
    kept_u = min(one.usual.units, _cut_after_low(now, one))
    return max(kept_u, min(doses_u, default=_NO_CEILING) - 0.01)


def _sensor_lows(now: Situation, one: InjectionFacts) -> float:
    return _hold(one, now.has_sensor_lows)


def _own_cut(now: Situation, one: InjectionFacts) -> float:
    taken_u = now.taken_after_low_u(one)
    return taken_u if taken_u and taken_u < one.usual.units else _NO_CEILING


def _unread_notes(now: Situation, one: InjectionFacts) -> float:
    return _hold(one, bool(now.unread_notes))


def _option_conflict(now: Situation, one: InjectionFacts) -> float:
    return _hold(one, bool(now.record.conflicts))


def _overnight_fall(now: Situation, one: InjectionFacts) -> float:
    return _hold(one, one.reading == "fasting" and now.overnight_fall_mmol_l is not None)


def _high_days(now: Situation, one: InjectionFacts) -> float:
    return _hold(one, now.high_days_mmol_l is not None)


def _very_high_dose(now: Situation, one: InjectionFacts) -> float:
    return _part_of(max(now.usual_u, now.very_high_dose_u), now, one)


def _no_insulin_needed(now: Situation, one: InjectionFacts) -> float:
    enough_mmol_l = max(limits.NO_INSULIN_MMOL_L, now.prescription.target_mmol_l)
    unneeded = now.therapy.route == "none" and (now.mean_morning_mmol_l() or 0) <= enough_mmol_l
    return _hold(one, unneeded)


def _label_maximum(now: Situation, _: InjectionFacts) -> float:
    return now.therapy.insulin.most_u or _NO_CEILING


def _prescribed_maximum(now: Situation, one: InjectionFacts) -> float:
    on_table_u = (one.table and one.table.most_u) or _NO_CEILING
    return min(on_table_u, _part_of(now.prescription.most_u or _NO_CEILING, now, one))


def _part_of(total_u: float, now: Situation, one: InjectionFacts) -> float:
    """One injection's part of a day's total: a fall in proportion, and a rise in equal parts."""
    if total_u == _NO_CEILING:
        return _NO_CEILING
    if total_u < now.usual_u:
        return one.usual.units * total_u / now.usual_u
    return one.usual.units + _part_of_rise(total_u - now.usual_u, now, one)


def _part_of_rise(rise_u: float, now: Situation, one: InjectionFacts) -> float:
    """What a pen cannot dial goes to the day's last injection."""
    rising = [each for each in now.injections if each.reading or now.therapy.route != "pen"]
    parts_u = [rounded_down(rise_u / len(rising), each.pen_step_u) for each in rising[:-1]]
    return [*parts_u, rise_u - sum(parts_u)][rising.index(one)] if one in rising else 0.0


def largest_step_u(now: Situation, one: InjectionFacts, total_u: float) -> float:
    """The largest rise of one injection, when all the day's come to `total_u`."""
    rise_u = min(largest_rise_u(total_u, now.therapy.days), (limits.LARGEST_MULTIPLE - 1) * total_u)
    if now.therapy.insulin.fast_share:
        rise_u = min(rise_u, _share_u(now, total_u, limits.PREMIX_RISE_SHARE))
    return _part_of_rise(min(rise_u, _largest_on_any_route_u(now, total_u)), now, one)


def largest_sheet_rise_u(now: Situation, one: InjectionFacts) -> float:
    """In all, before the next visit."""
    weeks = math.ceil(now.prescription.next_visit_days / 7)
    rise_u = _part_of_rise(weeks * now.therapy.days * limits.SHEET_RISE_U, now, one)
    return rounded_down(rise_u, one.pen_step_u)


def _largest_on_any_route_u(now: Situation, total_u: float) -> float:
    rise_u = _NO_CEILING if now.prescription.max_step_u is None else now.prescription.max_step_u
    if now.therapy.mealtime_insulin:
        return min(rise_u, _share_u(now, total_u, limits.MEALTIME_INSULIN_SHARE))
    return rise_u


def _share_u(now: Situation, total_u: float, share: float) -> float:
    """That share of the dose, but at least what each pen can add."""
    return max(share * total_u, sum(each.pen_step_u for each in now.injections[-2:]))


def _largest_step(now: Situation, one: InjectionFacts) -> float:
    on_pen = now.therapy.route == "pen"
    return one.usual.units + largest_step_u(now, one, now.usual_u) if on_pen else _NO_CEILING


def _first_dose(now: Situation, one: InjectionFacts) -> float:
    if now.therapy.route != "none":
        return _NO_CEILING
    first_u = min(now.per_kg_u(limits.FIRST_DOSE_U_PER_KG), limits.HIGHEST_FIRST_DOSE_U)
    if now.prescription.weight_kg is None or now.therapy.insulin.weekly:
        first_u = limits.FIRST_DOSE_U * now.therapy.days
    return _part_of(first_u, now, one)


def _coming_off_pump(now: Situation, one: InjectionFacts) -> float:
    rise_u = (limits.LARGEST_MULTIPLE - 1) * now.usual_u
    highest_u = now.usual_u + min(rise_u, _largest_on_any_route_u(now, now.usual_u))
    return _part_of(highest_u, now, one) if now.on_pump else _NO_CEILING


def _wait_for_steady_state(now: Situation, one: InjectionFacts) -> float:
    therapy = now.therapy
    return _hold(one, therapy.route == "pen" and now.days_at_dose < therapy.days_between_steps)


def _irregular_doses(now: Situation, one: InjectionFacts) -> float:
    days = now.therapy.days
    last_period = now.therapy.doses_since(now.days_ago_min(days) - limits.ON_TIME_H * MIN_PER_H)
    doubt = now.therapy.doses_since(now.days_ago_min(max(days, limits.DOUBT_DAYS)))
    return _hold(
        one,
        any(dose.kind in (Kind.MISSED, Kind.LATE, Kind.MOVED) for dose in last_period)
        or any(dose.kind in (Kind.EXTRA, Kind.SUSPECT) for dose in doubt)
        or now.pump_has_stopped
        or now.moves_injection,
    )


def _doubtful_entry(now: Situation, one: InjectionFacts) -> float:
    first_min = now.days_ago_min(limits.DOUBT_DAYS)
    return _hold(one, any(finding.t_min >= first_min for finding in now.screened.findings))


def _recent_low(now: Situation, one: InjectionFacts) -> float:
    ages_days = [low.age_days for each in now.injections for low in each.lows]
    return _hold(one, now.had_mild_low or any(age <= limits.PAUSE_DAYS for age in ages_days))


def _no_recent_reading(now: Situation, one: InjectionFacts) -> float:
    if now.therapy.route == "pen":
        return _hold(one, not one.recent_mmol_l)
    fasted = now.on_pump and now.fasting.by_sensor  # a pump study may be a fast with no morning
    return _hold(one, not fasted and now.mean_morning_mmol_l() is None)


def _at_target(now: Situation, one: InjectionFacts) -> float:
    if now.therapy.route != "pen" or not one.recent_mmol_l:
        return _NO_CEILING
    near_target = (
        fmean(one.recent_mmol_l) < now.prescription.target_mmol_l + limits.AT_TARGET_MMOL_L
    )
    return _hold(one, near_target or min(one.recent_mmol_l) < FASTING_RANGE_MMOL_L[0])


def _hold(one: InjectionFacts, applies: bool) -> float:
    return one.usual.units if applies else _NO_CEILING


FLOORS = (
    Rule("keep_usual_dose", _keep_usual_dose, "The dose is kept, as the readings support it."),
    Rule("largest_fall", _largest_fall, "Less insulin may do. The dose falls one step at a time."),
)
SHEET_CEILINGS = (
    Rule("stays_down", _stays_down, "After this low, the dose stays down until the next visit."),
    Rule(
        "low_without_cut",
        _low_without_cut,
        "The dose is not raised for four weeks after a low that no cut has followed.",
    ),
    Rule(
        "below_dose_of_low",
        _below_dose_of_low,
        "The dose may not rise to one that was followed by a recent low.",
    ),
    Rule("sensor_lows", _sensor_lows, "The dose is not raised while the sensor shows lows."),
    Rule("own_cut", _own_cut, "The diary shows a cut after a low, and that cut is kept."),
    Rule("unread_notes", _unread_notes, "The dose is not raised until the notes have been read."),
    Rule(
        "option_conflict",
        _option_conflict,
        "The dose is not raised while an option contradicts the file.",
    ),
    Rule(
        "overnight_fall",
        _overnight_fall,
        "The dose is not raised, because glucose falls a long way from bedtime to morning.",
    ),
    Rule("high_days", _high_days, "The dose is not raised, because mornings are good already."),
    Rule("very_high_dose", _very_high_dose, "A higher dose needs a review of the treatment first."),
    Rule("no_insulin_needed", _no_insulin_needed, "Fasting glucose is in range without insulin."),
    Rule("label_maximum", _label_maximum, "This is the highest dose that the label allows."),
    Rule("prescribed_maximum", _prescribed_maximum, "This is the highest dose that is prescribed."),
)
NEXT_DOSE_CEILINGS = (
    Rule("cut_after_low", _cut_after_low, "The dose is held down because glucose has been low."),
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
        _no_recent_reading,
        "An injection is not raised without a reading for it from the last three days.",
    ),
    Rule(
        "fasting_at_target",
        _at_target,
        "An injection is not raised while its recent readings are near the target or under it.",
    ),
    Rule(
        "wait_for_steady_state",
        _wait_for_steady_state,
        "The dose is not raised until it has been taken long enough to show its effect.",
    ),
    Rule("first_dose", _first_dose, "The first dose is the most that the label starts with."),
    Rule("coming_off_pump", _coming_off_pump, "The first injection stays near the pump's basal."),
    Rule("largest_step", _largest_step, "The dose rises by no more than one step at a time."),
)
RULES = (*FLOORS, *SHEET_CEILINGS, *NEXT_DOSE_CEILINGS)


class Bounds:
    """What the rules allow for one injection."""

    def __init__(self, now: Situation, one: InjectionFacts) -> None:
        self._one, self._starts = one, now.therapy.route == "none"
        self._floors, self._sheet, self._next = (
            {rule.name: rule.bound_u(now, one) for rule in rules}
            for rules in (FLOORS, SHEET_CEILINGS, NEXT_DOSE_CEILINGS)
        )

    def on_sheet_u(self, wanted_u: float) -> float:
        """The nearest dose that is allowed at some time before the next visit."""
        return self.dialled(min(max(wanted_u, *self._floors.values()), *self._sheet.values()))

    def next_u(self, wanted_u: float) -> float:
        """The nearest dose that is allowed now."""
        return self.dialled(min(self.on_sheet_u(wanted_u), *self._next.values()))

    def binding(self, wanted_u: float, in_the_end_u: float) -> list[str]:
        """The rules that keep the next dose, or the end of the plan, from what is wanted."""
        next_u, last_u = self.next_u(wanted_u), self.on_sheet_u(in_the_end_u)
        names = []
        for rules, dose_u, free_u in (
            (self._sheet, last_u, in_the_end_u),
            (self._next, next_u, wanted_u),
        ):
            # A cut is named even where the estimate alone would have lowered the dose as far.
            if dose_u < max(self.dialled(free_u), self.dialled(self._one.usual.units)):
                names += [name for name, u in rules.items() if self.dialled(u) == dose_u]
        if {"cut_after_low", "stays_down"}.intersection(names):
            return ["cut_after_low"]
        if next_u > self.dialled(wanted_u):
            return [name for name, u in self._floors.items() if self.dialled(u) == next_u][:1]
        return names

    def dialled(self, dose_u: float) -> float:
        """Rounded down to what the pen dials, but never to nothing for someone on insulin."""
        step_u = self._one.pen_step_u
        least_u = 0.0 if self._starts else min(step_u, self._one.usual.units)
        return dose_u if dose_u == _NO_CEILING else max(least_u, rounded_down(dose_u, step_u))
