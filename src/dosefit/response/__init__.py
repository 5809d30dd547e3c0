"""One person's responses to insulin and food."""

from dosefit.response.curves import CURVE_MIN, Curves, learn_curves, population_curves

__all__ = ["CURVE_MIN", "Curves", "learn_curves", "population_curves"]
