"""What the readings, the doses and the replay say about each block, as the policy takes it."""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.physiology.type1 import Diary
from dosefit.physiology.type1.intake import around
from dosefit.record.units import MIN_PER_H
from dosefit.settings import habits
from dosefit.settings.policy import Evidence
from dosefit.settings.readings import Lows, Readings, in_worst_hour
from dosefit.settings.replayed import Food, Replayed
from dosefit.settings.schedules import Block, Schedules, Setting

_LATEST_MEALS = 9
_FASTING = 0.6
_FEWEST_FASTING_STEPS_PER_DAY = 8


@dataclass(frozen=True)
class Findings:
    """What holds for all blocks."""

    diary: Diary
    current: Schedules
    replayed: Replayed
    food: Food
    lows: Lows
    observed: Readings
    accepted: dict[Setting, Floats]
    background_in_doubt: bool
    daily_u: float
    drop_mmol_l_per_u: float

    def about(self, block: Block, best_factor: float, chance_of_more: float) -> Evidence:
        wall_h, used = (self.diary.wall_min // MIN_PER_H).astype(np.int64), self.diary.used
        current, boluses, use = self.current[block.setting][block.hours], None, 1.0
        lows, observed = self.lows, self.observed
        if block.setting.is_background:
            low_percent = in_worst_hour(lows.percent_by_hour, block)
            observed_low_percent = in_worst_hour(observed.low_percent_by_hour, block)
            observed_mmol_l = observed.fasting_mmol_l(block)
            glucose_mmol_l = self._replayed_fasting_mmol_l(block)
        else:
            doses = self._boluses_of(block)
            doses_min, boluses = self.diary.t_min[doses], int(doses.sum())
            observed_low_percent = observed.low_percent_after(doses_min)
            low_percent = lows.recent.low_percent_after(doses_min)
            glucose_mmol_l = observed_mmol_l = observed.after_boluses_mmol_l(doses_min)
            if block.setting is Setting.CARB_RATIO and boluses:
                use = self._use_of_ratio(doses)
        return Evidence(
            setting=block.setting,
            current=current,
            best_factor=best_factor,
            chance_of_more=chance_of_more,
            low_percent=max(low_percent, observed_low_percent),
            observed_low_percent=observed_low_percent,
            overall_low_percent=max(lows.recent.metrics.low_percent, observed.metrics.low_percent),
            earlier_low_percent=in_worst_hour(lows.left_out_percent_by_hour, block),
            serious_low=bool(lows.serious_hours[block.hours].any()),
            fresh_low=lows.fresh,
            dip_share=lows.recent.dip_share(block),
            treated_share=block.share_of_days(wall_h[used], self.food.treated[used]),
            glucose_mmol_l=glucose_mmol_l,
            observed_mmol_l=observed_mmol_l,
            smallest_step=_smallest_step(current, self.accepted[block.setting]),
            background_in_doubt=self.background_in_doubt,
            boluses=boluses,
            use=use,
            daily_u=self.daily_u,
            drop_mmol_l_per_u=self.drop_mmol_l_per_u,
        )

    def _boluses_of(self, block: Block) -> Bools:
        diary = self.diary
        if block.setting is Setting.CARB_RATIO:
            return habits.bolused_meals(diary) & block.hours[diary.hour]
        return diary.used & habits.corrections(diary)

    def _use_of_ratio(self, meals: Bools) -> float:
        """The usual bolus at the latest meals, as a share of what the carb ratio gives."""
        diary, latest = self.diary, np.flatnonzero(meals)[-_LATEST_MEALS:]
        due_u = around(diary.carbs_g / self.current[Setting.CARB_RATIO][diary.hour])
        return float(np.median(around(diary.bolus_u)[latest] / due_u[latest]))

    def _replayed_fasting_mmol_l(self, block: Block) -> float | None:
        """The median while the basal acts, or of all hours if the person seldom fasts then.

        Unlogged food is taken out, so this can be far from any reading, and is never shown.
        """
        replayed = self.replayed
        fasting, days = replayed.fasting >= _FASTING, len(np.unique(replayed.day))
        own = fasting & block.acting_hours[replayed.hour]
        chosen = own if own.sum() >= _FEWEST_FASTING_STEPS_PER_DAY * days else fasting
        if chosen.sum() < days:
            return None
        return float(np.exp(np.median(replayed.without_unlogged_food[chosen])))


def _smallest_step(current: Floats, accepted: Floats) -> float:
    """As a share of the setting, in the hour in which that is least."""
    steps = abs(accepted / np.c_[current[current > 0]] - 1)
    return float(steps[steps > 1e-9].min(initial=np.inf)) if current.any() else 0.0
