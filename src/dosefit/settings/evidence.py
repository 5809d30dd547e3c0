"""What the readings, the doses and the replay say about each block, as the policy takes it."""

from dataclasses import dataclass

import numpy as np

from dosefit.arrays import Bools
from dosefit.physiology.type1 import Diary
from dosefit.record.units import MIN_PER_H
from dosefit.settings import habits
from dosefit.settings.food import Food
from dosefit.settings.habits import BINS_PER_H, around_meal
from dosefit.settings.lows import Lows
from dosefit.settings.policy import Evidence
from dosefit.settings.replayed import Replayed
from dosefit.settings.schedules import Block, Schedules, Setting

_BOLUS_SHOWS_H = 4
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
    daily_u: float
    drop_mmol_l_per_u: float

    def about(self, block: Block, best_factor: float, chance_of_more: float) -> Evidence:
        wall_h, used = (self.diary.wall_min // MIN_PER_H).astype(np.int64), self.diary.used
        boluses, use = None, 1.0
        if block.setting.is_background:
            low_percent, serious_low = self.lows.after_basal(block)
            glucose_mmol_l = self._fasting_mmol_l(block)
        else:
            doses = self._boluses_of(block)
            low_percent, serious_low = self.lows.after_boluses(self.diary.t_min[doses])
            glucose_mmol_l, boluses = self._after_boluses_mmol_l(doses), int(doses.sum())
            if block.setting is Setting.CARB_RATIO and boluses:
                use = self._use_of_ratio(doses)
        return Evidence(
            setting=block.setting,
            current=self.current[block.setting][block.hours],
            best_factor=best_factor,
            chance_of_more=chance_of_more,
            low_percent=low_percent,
            overall_low_percent=self.lows.overall_percent,
            earlier_low_percent=self.lows.earlier_percent(block),
            serious_low=serious_low,
            dip_share=self.lows.dip_share(block),
            treated_share=block.share_of_days(wall_h[used], self.food.treated[used]),
            glucose_mmol_l=glucose_mmol_l,
            boluses=boluses,
            use=use,
            daily_u=self.daily_u,
            drop_mmol_l_per_u=self.drop_mmol_l_per_u,
        )

    def _boluses_of(self, block: Block) -> Bools:
        diary = self.diary
        if block.setting is Setting.CARB_RATIO:
            return habits.bolused_meals(diary) & block.hours[habits.hour_of(diary)]
        return diary.used & habits.corrections(diary)

    def _use_of_ratio(self, meals: Bools) -> float:
        """The usual bolus at the latest meals, as a share of what the carb ratio gives."""
        diary, latest = self.diary, np.flatnonzero(meals)[-_LATEST_MEALS:]
        due_u = around_meal(diary.carbs_g / self.current[Setting.CARB_RATIO][habits.hour_of(diary)])
        return float(np.median(around_meal(diary.bolus_u)[latest] / due_u[latest]))

    def _after_boluses_mmol_l(self, doses: Bools) -> float | None:
        lag = _BOLUS_SHOWS_H * BINS_PER_H
        readings = self.diary.sensor_mmol_l[np.pad(doses, (lag, 0))[:-lag] & self.diary.used]
        return float(np.median(readings)) if len(readings) else None

    def _fasting_mmol_l(self, block: Block) -> float | None:
        """The median while the basal acts. Where the person seldom fasts then, of all hours."""
        replayed = self.replayed
        fasting, days = replayed.fasting >= _FASTING, len(np.unique(replayed.day))
        own = fasting & block.acting_hours[replayed.hour]
        chosen = own if own.sum() >= _FEWEST_FASTING_STEPS_PER_DAY * days else fasting
        if chosen.sum() < days:
            return None
        return float(np.exp(np.median(replayed.without_unlogged_food[chosen])))
