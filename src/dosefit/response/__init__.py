"""One person's responses to insulin and food."""

from dosefit.response.curves import CURVE_MIN, MeanCurves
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
