"""Units. Inside, everything is in mmol/L, minutes, U and grams; only the edges convert."""

from enum import StrEnum

from dosefit.core.errors import InputError

MG_DL_PER_MMOL_L = 18.016
KG_PER_LB = 0.45359237
MMOL_PER_G = 5.551
MIN_PER_H = 60.0
MIN_PER_DAY = 1440.0
INSTANT_MIN = 1e-4
"""Shorter than any device's tick, and longer than the rounding of a time."""

# The consensus thresholds, and the range that basal titration aims at before breakfast.
VERY_LOW_MMOL_L = 3.0
LOW_MMOL_L = 3.9
HIGH_MMOL_L = 10.0
FASTING_RANGE_MMOL_L = (4.4, 7.2)
FASTING_TARGET_MMOL_L = 5.8

SENSOR_RANGE_MMOL_L = (2.2, 22.2)
"""Beyond it a sensor shows Low or High."""
METER_RANGE_MMOL_L = (1.1, 33.3)
"""Beyond it a meter shows LO or HI. Forecasts and replays stop there too."""
# The most that a forecast or a replay may be asked to add.
MOST_BOLUS_U, MOST_CARBS_G = 100.0, 500.0


class GlucoseUnit(StrEnum):
    MMOL_L = "mmol/L"
    MG_DL = "mg/dL"

    @classmethod
    def named(cls, name: str) -> "GlucoseUnit":
        spelling = "".join(filter(str.isalpha, name.lower()))
        if spelling in ("mmol", "mmoll"):
            return cls.MMOL_L
        if spelling in ("mg", "mgdl"):
            return cls.MG_DL
        raise InputError("unknown_unit", f"{name!r} is no glucose unit. Use mmol/L or mg/dL.")

    @property
    def per_mmol_l(self) -> float:
        return MG_DL_PER_MMOL_L if self is GlucoseUnit.MG_DL else 1.0

    def number(self, mmol_l: float) -> str:
        """A glucose value to the precision that a meter shows."""
        return f"{mmol_l * self.per_mmol_l:.{0 if self is GlucoseUnit.MG_DL else 1}f}"

    def show(self, mmol_l: float) -> str:
        return f"{self.number(mmol_l)} {self.value}"
