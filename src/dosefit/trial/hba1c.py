"""HbA1c, which follows mean glucose with a lag.

    HbA1c = 1.63 + (baseline HbA1c - 1.63) x lagged mean glucose / baseline mean glucose

This is the ADAG study's line, with a slope of each person's own where their baseline HbA1c is
given. The lag is a single exponential.
"""

import math
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.record.units import MG_DL_PER_MMOL_L
from dosefit.simulation import People
from dosefit.trial.enrolment import untreated
from dosefit.trial.scenario import Scenario

_INTERCEPT_PERCENT, _PERCENT_PER_MMOL_L = 46.7 / 28.7, MG_DL_PER_MMOL_L / 28.7
_HALF_TIME_DAYS = 34.6
_MOST_BASELINE_DAYS, _TRIAL_DAYS_PER_BASELINE_DAY = 14, 8


class Glycation(NamedTuple):
    """Of each person, before the trial."""

    mean_mmol_l: Floats
    hba1c_percent: Floats

    @classmethod
    def before(cls, scenario: Scenario, people: People, given: Floats | None) -> "Glycation":
        # A short trial hardly moves HbA1c, so it needs a less exact baseline.
        days = min(_MOST_BASELINE_DAYS, math.ceil(scenario.days / _TRIAL_DAYS_PER_BASELINE_DAY))
        mean = untreated(scenario, people, days).glucose_mmol_l.mean(axis=1)
        return cls(
            mean, _INTERCEPT_PERCENT + _PERCENT_PER_MMOL_L * mean if given is None else given
        )

    def after(self, daily_mean_mmol_l: Floats) -> Floats:
        """HbA1c at the end of [people, days]."""
        kept = 0.5 ** (np.arange(daily_mean_mmol_l.shape[1], -1, -1) / _HALF_TIME_DAYS)
        lagged = kept[0] * self.mean_mmol_l + (daily_mean_mmol_l * np.diff(kept)).sum(axis=1)
        above = self.hba1c_percent - _INTERCEPT_PERCENT
        hba1c: Floats = _INTERCEPT_PERCENT + above * lagged / self.mean_mmol_l
        return hba1c
