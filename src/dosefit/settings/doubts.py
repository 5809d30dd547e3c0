"""Settings that do not fit the person's doses, as after a slip in typing or reading them.

Short of the limits for a review, a setting is only queried: basal that is a fifth over the latest
doses, and a correction factor that is 1.5 times off three quarters of the corrections, or outside
45 to 250 mmol/L divided by the daily units.

A closed loop's profile is queried at 1.5 times its rate near the target, or its mean. It is not
reviewed at 1.5 times the first and a fifth over the second, or 1.5 times under both.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.physiology.type1 import Diary
from dosefit.physiology.type1.intake import around
from dosefit.record import GlucoseUnit
from dosefit.settings import habits, limits
from dosefit.settings.options import OPTIONS
from dosefit.settings.schedules import Schedules, Setting, blocks_of

_LEAST_DIFFERENCE_U_PER_H = 0.075
_OVER_GIVEN = 1.2
_NEAR_TARGET_MMOL_L = 7.5
_NO_CORRECTION_TIMES = 4  # boluses that show so weak a factor are for the food alone
_USUAL_CORRECTION, _ODD_CORRECTION = 100, (45, 250)  # mmol/L ÷ daily units


class Doubt(NamedTuple):
    setting: Setting
    finding: str
    unreviewed: bool
    """A step from a wrong value can be far from what is really taken, so none is suggested."""


@dataclass(frozen=True)
class Doses:
    """What the record shows, to hold the current settings against."""

    diary: Diary
    habit: Schedules
    latest: Schedules
    closed_loop: bool
    daily_u: float
    unit: GlucoseUnit

    def doubts(self, current: Schedules) -> list[Doubt]:
        """The gravest on each setting."""
        found = []
        for setting, values in current.items():
            if setting is Setting.CORRECTION:
                doubts = self._on_correction(values, current.get(Setting.CARB_RATIO))
            elif setting not in self.habit:
                continue
            elif setting is Setting.CARB_RATIO:
                doubts = self._on_ratio(values, current)
            elif setting is Setting.BASAL and self.closed_loop:
                doubts = self._on_profile(float(values.mean()))
            else:
                doubts = self._on_background(setting, values)
            found += sorted(doubts, key=lambda doubt: not doubt.unreviewed)[:1]
        return found

    def _on_background(self, setting: Setting, values: Floats) -> Iterator[Doubt]:
        label, latest = OPTIONS[setting].unit, self.latest[setting]
        # A rate may step anywhere within an hour, so the hours on both sides count too.
        shown = [np.roll(one, h) for one in (self.habit[setting], latest) for h in (-1, 0, 1)]
        nearest = values.clip(np.nanmin(shown, axis=0), np.nanmax(shown, axis=0))
        far = np.maximum(values, nearest) > limits.MOST_UNLIKE * np.minimum(values, nearest)
        far &= abs(values - nearest) > _LEAST_DIFFERENCE_U_PER_H
        if far.any():
            hour = far.argmax()
            at = "" if far.all() else f" at {hour:02}:00"
            finding = f"is {values[hour]:.3g} {label}{at}, but the record's doses show "
            yield Doubt(setting, f"{finding}{nearest[hour]:.3g}", True)
        if values.mean() > _OVER_GIVEN * latest.mean():
            finding = f"averages {values.mean():.3g} {label}, but the latest doses show only "
            yield Doubt(setting, f"{finding}{latest.mean():.3g}", False)

    def _on_profile(self, mean: float) -> Iterator[Doubt]:
        """A loop may deliver far more than its profile, and the estimate of that may be poor."""
        steady, delivered = float(self.habit[Setting.BASAL].mean()), self.diary.mean_basal_u_per_h
        too_low = mean < min(steady, delivered) / limits.MOST_UNLIKE
        near_target = np.nanquantile(self.diary.glucose_mmol_l, 0.1) < _NEAR_TARGET_MMOL_L
        expected = steady if near_target else delivered
        too_high = mean > max(limits.MOST_UNLIKE * steady, _OVER_GIVEN * delivered)
        if too_low or too_high or mean > limits.MOST_UNLIKE * min(expected, delivered):
            finding = f"averages {mean:.3g} U/h, but the loop gave {delivered:.2g} on average"
            finding += f", and about {steady:.2g} near its target" * bool(
                near_target or too_low or too_high
            )
            yield Doubt(Setting.BASAL, finding, too_high or too_low)

    def _on_ratio(self, values: Floats, current: Schedules) -> Iterator[Doubt]:
        diary, hour = self.diary, self.diary.hour
        habit = self.habit[Setting.CARB_RATIO]
        due_u = np.maximum(around(diary.food_g / values[hour]), 1e-9)
        given_u, meals = around(diary.bolus_u), habits.bolused_meals(diary)
        factor = current.get(Setting.CORRECTION, np.full(24, _USUAL_CORRECTION / self.daily_u))
        correction_u = (diary.filled_mmol_l - habits.CORRECTED_TO_MMOL_L) / factor[hour]
        for block in blocks_of(Setting.CARB_RATIO):
            if (own := meals & block.hours[hour]).sum() < limits.FEWEST_BOLUSES:
                continue
            # A bolus may hold a whole correction, up or down, or none.
            uses = sorted(np.median((u / due_u)[own]) for u in (given_u, given_u - correction_u))
            if uses[0] > limits.MOST_UNLIKE_RATIO or uses[1] < 1 / limits.MOST_UNLIKE_RATIO:
                typed, shown = (np.median(x[block.hours]) for x in (values, habit))
                finding = f"is {typed:.3g} g per U for meals from {block.from_hour:02}:00, but "
                yield Doubt(block.setting, f"{finding}their boluses show about {shown:.2g}", True)

    def _on_correction(self, values: Floats, ratio: Floats | None) -> Iterator[Doubt]:
        def shown(mmol_l_per_u: float) -> str:
            return f"{mmol_l_per_u * self.unit.per_mmol_l:.3g} {self.unit} per U"

        for value in (values.min(), values.max()):
            if not _ODD_CORRECTION[0] < (product := value * self.daily_u) < _ODD_CORRECTION[1]:
                usual = shown(round(_USUAL_CORRECTION / self.daily_u, 1))
                finding = f"is {shown(value)}, where about {usual} is usual on "
                plausible = limits.STRONGEST_CORRECTION < product < limits.WEAKEST_CORRECTION
                yield Doubt(
                    Setting.CORRECTION, f"{finding}{self.daily_u:.0f} U a day", not plausible
                )
        if (used := habits.used_factors_mmol_l_per_u(self.diary, ratio)) is None:
            return
        # Insulin on board and a loop's partial doses weaken some corrections, and unlogged food
        # strengthens others, so most of them must disagree.
        fuller, slighter = np.quantile(used, [0.25, 0.75])
        weaker = fuller > limits.MOST_UNLIKE * values.max()
        weaker &= np.median(used) < _NO_CORRECTION_TIMES * values.max()
        if weaker or slighter < values.min() / limits.MOST_UNLIKE:
            finding = f"averages {shown(values.mean())}, but the corrections in the record show "
            usual = shown(round(float(np.median(used)), 1))
            yield Doubt(Setting.CORRECTION, f"{finding}about {usual}", False)
