"""Virtual trials, and the design of the pump study."""

from dosefit.trial.design import DesignResult, design_protocol
from dosefit.trial.result import TrialResult
from dosefit.trial.runner import run_trial
from dosefit.trial.setup.loading import built_in_scenarios, load_scenario
from dosefit.trial.setup.scenario import Scenario
from dosefit.trial.strategies.morning import Decision, Estimate, Morning

__all__ = [
    "Decision",
    "DesignResult",
    "Estimate",
    "Morning",
    "Scenario",
    "TrialResult",
    "built_in_scenarios",
    "design_protocol",
    "load_scenario",
    "run_trial",
]
