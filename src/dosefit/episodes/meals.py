"""The log as meals, each with its bolus, and as the boluses that belong to no meal."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dosefit.physiology.type1 import BIN_MIN, Diary
from dosefit.physiology.type1.intake import food_g
from dosefit.record import Record, Series
from dosefit.record.clock import clock_difference

_ONE_MEAL_MIN, _WITH_MEAL_MIN, _LATEST_MIN = 45.0, 45.0, 100.0
# As shares of the usual dose. A later bolus that is smaller is a correction, and not the meal's.
_LEAST_COVERED, _LEAST_LATE = 0.3, 0.7
_FEWEST_MEALS, _LIKE_HOURS = 5, 2


class Entry(NamedTuple):
    bin: int
    t_min: float
    amount: float


@dataclass
class Meal:
    food: list[Entry]
    boluses: list[Entry] = field(default_factory=list)
    usual_u: float = 0.0
    """What this person takes for so much food at that time of day."""

    @property
    def main(self) -> Entry:
        return max(self.food, key=lambda entry: entry.amount)

    @property
    def grams(self) -> float:
        return sum(entry.amount for entry in self.food)

    @property
    def units(self) -> float:
        return sum(entry.amount for entry in self.boluses)

    @property
    def is_covered(self) -> bool:
        """A closed loop's small corrections do not cover a meal."""
        return self.units > _LEAST_COVERED * self.usual_u

    @property
    def main_bolus(self) -> Entry:
        """The one with which a third of its insulin was in."""
        given_u, third_u = 0.0, self.units / 3
        return next(b for b in self.boluses if (given_u := given_u + b.amount) >= third_u)


class Log(NamedTuple):
    meals: list[Meal]
    lone_boluses: list[Entry]


def read_log(record: Record, diary: Diary, ratio_g_per_u: float) -> Log:
    """With every entry, even one too unusual to learn from. The ratio stands in for a habit."""
    meals: list[Meal] = []
    for entry in _entries(food_g(record), diary):
        if meals and entry.t_min - meals[-1].food[0].t_min <= _ONE_MEAL_MIN:
            meals[-1].food.append(entry)
        else:
            meals.append(Meal([entry]))
    eaten_min = [(entry.t_min, meal) for meal in meals for entry in meal.food]
    times_min = [t_min for t_min, _ in eaten_min]
    lone: list[Entry] = []
    for bolus in _entries(record.bolus_u, diary):
        after = bisect_left(times_min, bolus.t_min)
        near = [(abs(t - bolus.t_min), m) for t, m in eaten_min[max(after - 1, 0) : after + 1]]
        near = [pair for pair in near if pair[0] <= _WITH_MEAL_MIN]
        (min(near, key=lambda pair: pair[0])[1].boluses if near else lone).append(bolus)
    _set_usual_units(meals, diary, ratio_g_per_u)

    lone_min, late = [bolus.t_min for bolus in lone], set()
    for meal in meals:
        if not meal.is_covered:
            t_min = meal.main.t_min
            later = lone[bisect_left(lone_min, t_min) : bisect_right(lone_min, t_min + _LATEST_MIN)]
            for bolus in [
                b for b in later if b.amount >= meal.usual_u * _LEAST_LATE and b not in late
            ][:1]:
                meal.boluses.append(bolus)
                late.add(bolus)
    return Log(meals, [bolus for bolus in lone if bolus not in late])


def _entries(log: Series, diary: Diary) -> list[Entry]:
    bins = diary.t_min.searchsorted(log.t_min, "right") - 1
    kept = (bins >= 0) & (log.t_min - diary.t_min[bins] < BIN_MIN) & (log.values > 0)
    return list(map(Entry, *(x[kept].tolist() for x in (bins, log.t_min, log.values))))


def _set_usual_units(meals: list[Meal], diary: Diary, ratio_g_per_u: float) -> None:
    bins = np.array([meal.food[0].bin for meal in meals], dtype=np.int64)
    u_per_g = np.array([meal.units / meal.grams for meal in meals])
    hour, bolused = diary.hour[bins], diary.used[bins] & (u_per_g > 0)
    by_hour = {}
    for h in set(hour.tolist()):
        alike = bolused & (abs(clock_difference(hour, h, 24)) <= _LIKE_HOURS)
        chosen = np.sort(u_per_g[alike if alike.sum() >= _FEWEST_MEALS else bolused])
        by_hour[h] = float(chosen[len(chosen) // 2]) if len(chosen) else 1 / ratio_g_per_u
    # Doses that follow the counts only loosely must not make a feast's dose look missed.
    doses_u = [meal.units for meal, known in zip(meals, bolused, strict=True) if known]
    most_u = max(doses_u) if len(doses_u) >= _FEWEST_MEALS else np.inf
    for meal, h in zip(meals, hour.tolist(), strict=True):
        meal.usual_u = min(meal.grams * by_hour[h], most_u)
