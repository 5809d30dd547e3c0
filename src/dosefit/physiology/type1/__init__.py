"""The type 1 model, which `response`, `forecast`, `replay` and `settings` share."""

from dosefit.physiology.type1.diary import Diary, read_diary
from dosefit.physiology.type1.fitting import Type1Fit, fit_type1
from dosefit.physiology.type1.intake import BIN_MIN, BINS_PER_DAY, Intake, read_intake
from dosefit.physiology.type1.model import MODEL
from dosefit.physiology.type1.paired import glucose_change
from dosefit.physiology.type1.unexplained import unexplained_food_g

__all__ = [
    "BINS_PER_DAY",
    "BIN_MIN",
    "MODEL",
    "Diary",
    "Intake",
    "Type1Fit",
    "fit_type1",
    "glucose_change",
    "read_diary",
    "read_intake",
    "unexplained_food_g",
]
