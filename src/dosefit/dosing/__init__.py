"""The daily basal dose: its estimate, when to trust it, the plan, and titration rules."""

from dosefit.dosing.estimate import estimate_dose, estimate_doses
from dosefit.dosing.result import DoseResult

__all__ = ["DoseResult", "estimate_dose", "estimate_doses"]
