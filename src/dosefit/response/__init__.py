"""One person's responses to insulin and food."""

from dosefit.response.curves import MeanCurves
from dosefit.response.figures import CURVE_MIN
from dosefit.response.methods import fit_response
from dosefit.response.result import ResponseResult, ThesisOptions, ThesisResult

__all__ = [
    "CURVE_MIN",
    "MeanCurves",
    "ResponseResult",
    "ThesisOptions",
    "ThesisResult",
    "fit_response",
]
