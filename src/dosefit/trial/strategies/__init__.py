"""How each arm chooses its doses, and the names of the built-in strategies."""

from dosefit.trial.strategies import rules
from dosefit.trial.strategies.morning import Strategy
from dosefit.trial.strategies.pump_study import Paper, PumpOnly, UnitForUnit
from dosefit.trial.strategies.robust import Robust
from dosefit.trial.strategies.tables import FixedSheet, Icodec, TableRule, TreatToTarget, TwoZeroTwo

STRATEGIES: dict[str, type[Strategy]] = {
    "robust": Robust,
    "paper": Paper,
    "unit-for-unit": UnitForUnit,
    "ada": rules.Ada,
    "one-unit-a-day": rules.OneUnitADay,
    "treat-to-target": TreatToTarget,
    "2-0-2": TwoZeroTwo,
    "icodec": Icodec,
    "table": TableRule,
    "sheet": FixedSheet,
    "stepwise": rules.Stepwise,
    "extremum-seeking": rules.ExtremumSeeking,
    "pump-only": PumpOnly,
}
