"""A continuous-discrete extended Kalman filter, its fit and its posterior, for any model."""

from dosefit.statespace.data import Data, knots_min
from dosefit.statespace.filter import Filtered, run_filter
from dosefit.statespace.fitting import Fit, Stop, fit
from dosefit.statespace.innovations import InnovationChecks, check_innovations
from dosefit.statespace.model import Model, Named, Parameter
from dosefit.statespace.posterior import Posterior, sample_posterior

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
