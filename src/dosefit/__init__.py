"""Learn how one person's glucose responds to insulin and food. Research software."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dosefit.version import __version__ as __version__

if TYPE_CHECKING:
    from dosefit.core.errors import InputError as InputError
    from dosefit.core.errors import NoAnswerError as NoAnswerError
    from dosefit.dosing import Prescription as Prescription
    from dosefit.dosing import estimate_dose as estimate_dose
    from dosefit.dosing import estimate_doses as estimate_doses
    from dosefit.forecast import backtest as backtest
    from dosefit.forecast import fit_forecaster as fit_forecaster
    from dosefit.readers import read as read
    from dosefit.readers import read_people as read_people
    from dosefit.readers.inspection import inspect_record as inspect_record
    from dosefit.record import Record as Record
    from dosefit.replay import replay_therapy as replay_therapy
    from dosefit.report import render_html as render_html
    from dosefit.report import write_report as write_report
    from dosefit.report import write_sheet as write_sheet
    from dosefit.response import fit_response as fit_response
    from dosefit.settings import review_settings as review_settings
    from dosefit.study.runner import answer_each as answer_each
    from dosefit.study.saved import load_result as load_result
    from dosefit.study.saved import load_results as load_results
    from dosefit.study.summary import summary_frame as summary_frame
    from dosefit.trial import design_protocol as design_protocol
    from dosefit.trial import run_trial as run_trial

# Loaded on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "InputError": "core.errors",
    "NoAnswerError": "core.errors",
    "Prescription": "dosing",
    "Record": "record",
    "answer_each": "study.runner",
    "backtest": "forecast",
    "design_protocol": "trial",
    "estimate_dose": "dosing",
    "estimate_doses": "dosing",
    "fit_forecaster": "forecast",
    "fit_response": "response",
    "inspect_record": "readers.inspection",
    "load_result": "study.saved",
    "load_results": "study.saved",
    "read": "readers",
    "read_people": "readers",
    "render_html": "report",
    "replay_therapy": "replay",
    "review_settings": "settings",
    "run_trial": "trial",
    "summary_frame": "study.summary",
    "write_report": "report",
    "write_sheet": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dosefit' has no attribute {name!r}")
    return getattr(import_module(f"dosefit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
