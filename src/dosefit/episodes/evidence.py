"""The sentence that says why a cause was named, with the logged times and amounts."""

import math

from dosefit.episodes.background import Background
from dosefit.episodes.course import BINS_PER_H, Course
from dosefit.episodes.meals import Meal
from dosefit.episodes.result import Kind
from dosefit.episodes.suspects import STACKED_BINS, Suspect
from dosefit.episodes.verdict import CLEAR_MMOL_L, Verdict
from dosefit.physiology.type1 import BIN_MIN
from dosefit.record import Record, Series
from dosefit.record.metrics import is_below
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

_LOOKED_BACK_H, _MOST_LISTED, _UNLIKE_USUAL = 5, 4, 1.25


class Evidence:
    def __init__(self, record: Record, course: Course, background: Background) -> None:
        self._record, self._course, self._background = record, course, background
        self._t_min = course.diary.t_min

    def sentence(self, kind: Kind, verdict: Verdict, first: int, start_min: float) -> str:
        if verdict.cause == "unknown":
            if not self._course.diary.used[first]:
                return self.unjudged("The logs or readings are incomplete here", start_min)
            return self.unjudged("No one cause stands out", start_min)
        if verdict.cause == "basal":
            return self._basal(kind, first, start_min)
        if verdict.cause == "stacked_corrections":
            return self._stack(verdict.suspects, start_min)
        suspect = verdict.suspects[0]
        if verdict.cause == "overtreated_low":
            return self._treatment(suspect)
        if suspect.meal:
            return self._meal(suspect, suspect.meal)
        at_min = self._t_min[suspect.first]
        if verdict.cause == "bolus_too_large":
            return f"{self._boluses(at_min, at_min + BIN_MIN)} was given with no food logged."
        boluses = self._boluses(at_min - MIN_PER_H / 2, start_min)
        return (
            f"Glucose rose from about {self._clock(at_min)} as it does after food, but none was "
            f"logged then{f' (only {boluses})' * bool(boluses)}."
        )

    def unjudged(self, reason: str, start_min: float) -> str:
        span_min = start_min - _LOOKED_BACK_H * MIN_PER_H, start_min
        food, boluses = self._food(*span_min) or "no food", self._boluses(*span_min) or "no bolus"
        return f"{reason}; the {_LOOKED_BACK_H} hours before show {food}, with {boluses}."

    def _meal(self, suspect: Suspect, meal: Meal) -> str:
        food = self._food(meal.food[0].t_min, meal.food[-1].t_min)
        boluses = self._listed([(b.t_min, f"{round(b.amount, 2):g} U") for b in meal.boluses])
        if suspect.cause == "missed_bolus":
            return f"{_capital(food)} had {f'only {boluses}' if boluses else 'no logged bolus'}."
        had = f"{_capital(food)} had {boluses}"
        if suspect.cause == "late_bolus":
            if suspect.first < meal.food[0].bin:
                rose = self._clock(self._t_min[suspect.first])
                return f"{had}, but glucose had been rising since about {rose}."
            return f"{had}, so the insulin came {meal.main_bolus.t_min - meal.main.t_min:.0f} minutes late."
        large = suspect.cause == "bolus_too_large"
        if (meal.units / meal.usual_u) ** (1 if large else -1) > _UNLIKE_USUAL:
            return f"{had}, where about {meal.usual_u:.1f} U is usual for that food."
        if large:
            return f"{had}, and glucose fell as if the meal was smaller or the ratio too strong."
        return f"{had}, and glucose rose as if the meal was larger or the ratio too weak."

    def _treatment(self, suspect: Suspect) -> str:
        near = slice(max(suspect.first - BINS_PER_H, 0), suspect.first + BINS_PER_H // 2)
        low_min = self._t_min[near][is_below(self._course.diary.filled_mmol_l[near]).argmax()]
        after = f"After the low at {self._clock(low_min)}"
        food = self._food(low_min - MIN_PER_H / 4, self._t_min[near][-1])
        if suspect.meal and not suspect.meal.is_covered:
            return f"{after}, glucose overshot on {self._food(suspect.meal.food[0].t_min, suspect.meal.food[-1].t_min)}."
        if food:
            return f"{after}, glucose rose more than {food} explains."
        return f"{after}, glucose rose as it does after much food, though none was logged."

    def _stack(self, suspects: tuple[Suspect, ...], start_min: float) -> str:
        bins = [one.first for one in suspects]
        first_min, last_min = self._t_min[min(bins)], self._t_min[max(bins)] + BIN_MIN
        earlier = self._boluses(first_min - (STACKED_BINS + 1) * BIN_MIN, first_min - 1e-6)
        stack = self._boluses(first_min, last_min)
        if earlier:
            return f"{stack} came on top of {earlier}."
        return f"{self._boluses(first_min, max(last_min, start_min))} were acting together."

    def _basal(self, kind: Kind, first: int, start_min: float) -> str:
        diary, background = self._course.diary, self._background
        sign, onset = 1 if kind == "high" else -1, slice(first, first + BINS_PER_H)
        injections = self._record.long_acting_u.between(start_min - 1.5 * MIN_PER_DAY, start_min)
        injected = self._entries(injections[-2:], "U")
        long_acting = f" (long-acting: {injected})" * bool(injected)
        if (sign * background.changed_basal_mmol_l[onset]).max() > CLEAR_MMOL_L / 2:
            before = slice(max(first - _LOOKED_BACK_H * BINS_PER_H, 0), first)
            given_u = (diary.basal_u[before] + diary.long_acting_u[before]).sum()
            usual_u = self._course.usual_basal_u[before].sum()
            if sign * (usual_u - given_u) > 0.1 * usual_u:
                return (
                    f"Basal insulin came to {given_u:.1f} U in the {_LOOKED_BACK_H} hours before, "
                    f"where {usual_u:.1f} U is usual{long_acting}."
                )
        if not background.basal_alone[onset].any():
            return self.unjudged(
                f"Glucose also runs {kind}er than the target when fasting", start_min
            )
        log, what = self._record.bolus_u, "Hardly any bolus insulin was acting"
        if kind == "high":
            log, what = self._record.carbs_g, "Glucose drifted up with no sign of food"
        last = log.between(start_min - MIN_PER_DAY, start_min)[-1:]
        entry = self._entries(last, "g" if kind == "high" else "U")
        return f"{what}{f'; the last was {entry}' * bool(entry)}{long_acting}."

    def _food(self, first_min: float, last_min: float) -> str:
        return self._entries(self._record.carbs_g.between(first_min, last_min), "g")

    def _boluses(self, first_min: float, last_min: float) -> str:
        boluses = self._record.bolus_u.between(first_min, last_min)
        return self._entries(boluses[boluses.values > 0], "U")

    def _entries(self, log: Series, unit: str) -> str:
        amounts = log.values.round(2 if unit == "U" else 0).tolist()
        named = ["a meal" if math.isnan(amount) else f"{amount:g} {unit}" for amount in amounts]
        if len(log) > _MOST_LISTED and not math.isnan(total := round(sum(amounts), 1)):
            first, last = map(self._clock, log.t_min[[0, -1]])
            return f"{total:g} {unit} in {len(log)} parts from {first} to {last}"
        return self._listed(list(zip(log.t_min.tolist(), named, strict=True)))

    def _listed(self, entries: list[tuple[float, str]]) -> str:
        parts = [f"{what} at {self._clock(t_min)}" for t_min, what in entries]
        return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

    def _clock(self, t_min: float) -> str:
        moment = self._record.clock.to_datetime(t_min)
        return f"{moment.hour:02}:{moment.minute:02}"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
