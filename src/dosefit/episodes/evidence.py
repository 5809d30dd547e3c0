"""The sentence that says why a cause was named, with the logged times and amounts."""

import math
from collections.abc import Sequence

import numpy as np

from dosefit.core.wording import with_and
from dosefit.episodes.background import Background
from dosefit.episodes.course import Course
from dosefit.episodes.meals import Entry, Meal
from dosefit.episodes.result import Kind
from dosefit.episodes.suspects import CLEAR_MMOL_L, STACKED_BINS, Suspect, Verdict
from dosefit.physiology.type1 import BIN_MIN
from dosefit.physiology.type1.intake import BINS_PER_H
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_FLAT_MMOL_L = 0.3
_LOOKED_BACK_H, _MOST_LISTED, _UNLIKE_USUAL = 5, 4, 1.25


class Evidence:
    def __init__(self, record: Record, course: Course, background: Background) -> None:
        self._record, self._course, self._background = record, course, background
        self._t_min = course.diary.t_min

    def sentence(self, kind: Kind, verdict: Verdict, first: int, start_min: float) -> str:
        if verdict.cause == "unknown":
            used = self._course.diary.used[first]
            reason = "No one cause stands out" if used else "Readings or logs are incomplete here"
            return self.with_logs(reason, start_min)
        if verdict.cause == "basal":
            return self._basal(kind, first, start_min)
        if verdict.cause == "stacked_corrections":
            return self._stack(verdict.suspects, start_min)
        suspect = verdict.suspects[0]
        if verdict.cause == "overtreated_low":
            return self._treatment(suspect, start_min)
        if suspect.meal:
            return self._meal(suspect, suspect.meal, start_min)
        if suspect.bolus:
            return f"{self._doses([suspect.bolus])} was given with no food logged."
        boluses = self._boluses(self._t_min[suspect.first] - MIN_PER_H / 2, start_min)
        return (
            f"Glucose rose from about {self._rise(suspect.first)} as it does after food, but none "
            f"was logged then{f' (bolus: {boluses})' * bool(boluses)}."
        )

    def with_logs(self, reason: str, start_min: float) -> str:
        span_min = start_min - _LOOKED_BACK_H * MIN_PER_H, start_min
        food, boluses = self._food(*span_min) or "no food", self._boluses(*span_min) or "no bolus"
        return f"{reason} (logged in the {_LOOKED_BACK_H} hours before: {food}; {boluses})."

    def _meal(self, suspect: Suspect, meal: Meal, start_min: float) -> str:
        food = self._food(meal.food[0].t_min, meal.food[-1].t_min)
        had, boluses = f"{food[0].upper()}{food[1:]} had", self._doses(meal.boluses)
        if suspect.cause == "unlogged_food":
            return f"Glucose rose as it does after a meal, but only {food} was logged."
        if suspect.cause == "missed_bolus":
            if boluses:
                return f"{had} only {boluses}, a small part of what is usual."
            log = self._record.bolus_u.between(meal.main.t_min, start_min + 2 * MIN_PER_H)
            later = self._entries(log[log.values > 0][:1], "U")
            return f"{had} no logged bolus{f'; the next was {later}' * bool(later)}."
        had = f"{had} {boluses}"
        if suspect.cause == "late_bolus":
            if suspect.first < meal.food[0].bin:
                return (
                    f"{had}, but glucose had been rising since about {self._rise(suspect.first)}."
                )
            late_min = meal.main_bolus.t_min - meal.main.t_min
            return f"{had}, so the insulin came {late_min:.0f} minutes late."
        large = suspect.cause == "bolus_too_large"
        if (meal.units / meal.usual_u) ** (1 if large else -1) > _UNLIKE_USUAL:
            # The usual dose is not given, for it would be read as the right one.
            return f"{had}, which is {'more' if large else 'less'} than usual for so much food."
        if large:
            return f"{had}, and glucose fell as if the meal was smaller or the ratio too strong."
        return f"{had}, and glucose rose as if the meal was larger or the ratio too weak."

    def _treatment(self, suspect: Suspect, start_min: float) -> str:
        near = slice(max(suspect.first - BINS_PER_H, 0), suspect.first + BINS_PER_H // 2)
        lowest = near.start + int(self._course.diary.filled_mmol_l[near].argmin())
        after = f"After a low point at about {self._about(lowest)}"
        if food := self._food(self._t_min[lowest] - MIN_PER_H / 2, start_min):
            if suspect.meal and not suspect.meal.is_covered:
                return f"{after}, {food} was logged, and glucose overshot."
            return f"{after}, glucose rose more than {food} explains."
        return f"{after}, glucose rose as it does after much food, though none was logged."

    def _stack(self, suspects: Sequence[Suspect], start_min: float) -> str:
        stack = sorted(one.bolus for one in suspects if one.bolus)
        log = self._record.bolus_u.between(stack[0].t_min - (STACKED_BINS + 1) * BIN_MIN, start_min)
        times_min = {bolus.t_min for bolus in stack}
        others = log[np.array([t not in times_min for t in log.t_min.tolist()]) & (log.values > 0)]
        along = f" with {self._entries(others, 'U')}" * bool(len(others))
        what = "Corrections" if len(stack) > 1 else "A correction"
        return f"{what} of {self._doses(stack)} acted together{along}."

    def _basal(self, kind: Kind, first: int, start_min: float) -> str:
        diary, background = self._course.diary, self._background
        sign, onset = 1 if kind == "high" else -1, slice(first, first + BINS_PER_H)
        before = slice(max(first - _LOOKED_BACK_H * BINS_PER_H, 0), first)
        given_u = (diary.basal_u[before] + diary.long_acting_u[before]).sum()
        usual_u = self._course.usual_basal_u[before].sum()
        changed = (sign * background.changed_basal_mmol_l[onset]).max() > CLEAR_MMOL_L / 2
        if changed and sign * (usual_u - given_u) > 0.1 * usual_u:
            log = self._record.long_acting_u.between(start_min - 2 * MIN_PER_DAY, start_min)
            doses = ", ".join(f"{units:g}" for units in log.values.round(1))
            return (
                f"About {given_u:.1f} U of basal insulin came in the {_LOOKED_BACK_H} hours "
                f"before, where {usual_u:.1f} U is usual"
                f"{f' (long-acting doses of the last two days: {doses} U)' * bool(doses)}."
            )
        if background.basal_alone[onset].any():
            alone = "drifted up with no sign of food" if sign > 0 else "fell with no bolus acting"
            return self.with_logs(f"Glucose {alone}", start_min)
        return self.with_logs(f"Glucose also runs on the {kind} side when fasting", start_min)

    def _food(self, first_min: float, last_min: float) -> str:
        return self._entries(self._record.carbs_g.between(first_min, last_min), "g")

    def _boluses(self, first_min: float, last_min: float) -> str:
        boluses = self._record.bolus_u.between(first_min, last_min)
        return self._entries(boluses[boluses.values > 0], "U")

    def _entries(self, log: Series, unit: str) -> str:
        return self._listed(log.t_min.tolist(), log.values.tolist(), unit)

    def _doses(self, boluses: Sequence[Entry]) -> str:
        return self._listed([b.t_min for b in boluses], [b.amount for b in boluses], "U")

    def _listed(self, times_min: list[float], amounts: list[float], unit: str) -> str:
        def named(amount: float) -> str:
            return "food" if math.isnan(amount) else f"{round(amount, 2 * (unit == 'U')):g} {unit}"

        if len(amounts) > _MOST_LISTED:
            span = f"from {self._clock(times_min[0])} to {self._clock(times_min[-1])}"
            return f"{named(sum(amounts))} in {len(amounts)} parts {span}"
        parts = [f"{named(x)} at {self._clock(t)}" for t, x in zip(times_min, amounts, strict=True)]
        return with_and(parts)

    def _rise(self, first: int) -> str:
        """When the readings left their lowest, which the model places only roughly."""
        near = slice(max(first - BINS_PER_H, 0), first + BINS_PER_H // 2)
        glucose = self._course.diary.filled_mmol_l[near]
        flat = np.flatnonzero(glucose < glucose.min() + _FLAT_MMOL_L)
        return self._about(near.start + int(flat[-1]))

    def _about(self, at: int) -> str:
        return self._clock(BIN_MIN * round(self._t_min[at] / BIN_MIN))

    def _clock(self, t_min: float) -> str:
        return self._record.clock.when(t_min)[-5:]
