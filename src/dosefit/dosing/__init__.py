"""The daily basal dose: its estimate, when to trust it, and the sheet to titrate it by."""

from dosefit.dosing.estimate import estimate_dose, estimate_doses
from dosefit.dosing.prescription import Prescription
from dosefit.dosing.result import DoseResult

__all__ = ["DoseResult", "Prescription", "estimate_dose", "estimate_doses"]
