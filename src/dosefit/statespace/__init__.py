"""A continuous-discrete extended Kalman filter, its fit and its posterior, for any model."""

from dosefit.statespace.data import Data, knots_min
from dosefit.statespace.filter import Filtered, run_filter
from dosefit.statespace.fitting import (
    Fit,
    InnovationChecks,
    Posterior,
    Stop,
    check_innovations,
    fit,
    sample_posterior,
)
from dosefit.statespace.model import Model, Named, Parameter

__all__ = [
    "Data",
    "Filtered",
    "Fit",
    "InnovationChecks",
    "Model",
    "Named",
    "Parameter",
    "Posterior",
    "Stop",
    "check_innovations",
    "fit",
    "knots_min",
    "run_filter",
    "sample_posterior",
]
