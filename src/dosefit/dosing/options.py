"""What the user asks of `estimate_dose`, checked once."""

import re
from dataclasses import dataclass
from datetime import time
from typing import Literal

from dosefit.dosing import limits
from dosefit.errors import InputError
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_H

Method = Literal["robust", "paper"]
WEIGHT_RANGE_KG = (30, 350)


@dataclass(frozen=True)
class DoseOptions:
    weight_kg: float | None = None
    target_mmol_l: float = FASTING_TARGET_MMOL_L
    three_quarters: bool = False
    check_on_pump: bool = False
    new_to_insulin: bool = False
    max_step_u: float | None = None
    inject_at_min: float | None = None
    """The minute of the day."""

    def u_per_kg(self, u_per_day: float) -> float:
        return u_per_day / (self.weight_kg or limits.ASSUMED_WEIGHT_KG)

    def is_high_dose(self, u_per_day: float) -> bool:
        """Beyond this, more basal insulin is seldom the remedy."""
        return self.u_per_kg(u_per_day) > limits.HIGH_DOSE_U_PER_KG

    def high_dose_warning(self, u_per_day: float) -> tuple[str, ...]:
        most = limits.HIGH_DOSE_U_PER_KG
        whom = "" if self.weight_kg else f" for anyone under {u_per_day / most:.0f} kg"
        warning = f"{u_per_day:.0f} U a day is over {most:g} U/kg{whom}. "
        warning += "Review the whole treatment before going that high."
        return (warning,) if self.is_high_dose(u_per_day) else ()

    def check(self, method: str) -> None:
        if method not in ("robust", "paper"):
            raise InputError("bad_option", f"{method!r} is no method. Use robust or paper.")
        least_kg, most_kg = WEIGHT_RANGE_KG
        if self.weight_kg is not None and not least_kg <= self.weight_kg <= most_kg:
            raise InputError(
                "bad_option",
                f"{self.weight_kg:g} kg is no adult's weight. Give {least_kg} to {most_kg} kg.",
            )
        if self.max_step_u is not None and not self.max_step_u >= 0:
            message = f"--max-step {self.max_step_u:g} is no step. Give 0 U or more."
            raise InputError("bad_option", message)
        if method == "paper" and self != DoseOptions(self.weight_kg, self.target_mmol_l):
            message = "Only the default method makes a plan. Drop --method paper."
            raise InputError("bad_option", message)


def minute_of_day(inject_at: str | time | None) -> float | None:
    if inject_at is None:
        return None
    written = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:\d\d)?", str(inject_at).strip())
    if not written:
        message = f"--inject-at {inject_at}: write the time as HH:MM, such as 22:00."
        raise InputError("bad_option", message)
    return int(written[1]) * MIN_PER_H + int(written[2])
