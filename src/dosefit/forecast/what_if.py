"""A bolus, food or a basal rate that is taken at the last reading."""

from dataclasses import dataclass, replace

import numpy as np

from dosefit.core.errors import InputError
from dosefit.forecast.effects import Effects, Responses
from dosefit.forecast.history import INSTANT_MIN, inserted
from dosefit.forecast.outputs import HORIZONS_MIN
from dosefit.record import Record, Series
from dosefit.record.units import MOST_BOLUS_U, MOST_CARBS_G
from dosefit.replay.without_basal import KETONES

MOST_BASAL_U_PER_H = 40.0
LONGEST_MIN = float(HORIZONS_MIN[-1])


@dataclass(frozen=True)
class WhatIf:
    bolus_u: float = 0.0
    carbs_g: float = 0.0
    basal_u_per_h: float | None = None
    basal_minutes: float = LONGEST_MIN
    """After which the pump goes back to what it would have delivered."""

    def __post_init__(self) -> None:
        check_amount("The bolus in U", self.bolus_u, 0, MOST_BOLUS_U)
        check_amount("The carbs in g", self.carbs_g, 0, MOST_CARBS_G)
        check_amount("The basal rate in U/h", self.basal_u_per_h or 0, 0, MOST_BASAL_U_PER_H)
        check_amount("The basal rate's duration in minutes", self.basal_minutes, 5, 1440)
        if self.basal_u_per_h is None and self.basal_minutes != LONGEST_MIN:
            raise InputError("bad_option", "A duration needs its rate. Give `basal_u_per_h` too.")

    def __bool__(self) -> bool:
        return bool(self.bolus_u or self.carbs_g) or self.basal_u_per_h is not None

    def logged_in(self, record: Record, origin_min: float) -> Record:
        if self.bolus_u:
            record = replace(record, bolus_u=inserted(record.bolus_u, origin_min, self.bolus_u))
        if self.carbs_g:
            record = replace(record, carbs_g=inserted(record.carbs_g, origin_min, self.carbs_g))
        return replace(record, basal_u_per_h=self._rates(record.basal_u_per_h, origin_min))

    def effects(self, responses: Responses, record: Record, origin_min: float) -> Effects:
        rates = record.basal_u_per_h
        basal = responses.of_rates(self._rates(rates, origin_min), rates, origin_min)
        bolus, food = responses.of_unit_doses
        return Effects(self.bolus_u * bolus, self.carbs_g * food, basal, np.zeros_like(basal))

    def _rates(self, rates: Series, origin_min: float) -> Series:
        if self.basal_u_per_h is None:
            return rates
        end_min = origin_min + self.basal_minutes
        now, afterwards = rates.held_at(np.array([origin_min + INSTANT_MIN, end_min]))
        if np.isnan(now):
            raise InputError(
                "bad_option",
                "A basal what-if needs the pump's present rate, which this record does not give. "
                "Add the pump's basal log, or leave out `basal_u_per_h`."
                + f" {KETONES}"
                * (self.basal_u_per_h == 0),
            )
        kept = rates[(rates.t_min < origin_min) | (rates.t_min > end_min)]
        return inserted(inserted(kept, origin_min, self.basal_u_per_h), end_min, afterwards)


def check_amount(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError("bad_option", f"{name} is {value:g}. Give {least:g} to {most:g}.")
