"""What a simulated body is, and where its glucose comes to rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from dosefit.compiled import Value
from dosefit.core.arrays import Floats

LOWEST_MMOL_L = 0.1
"""An overdose stops here, since by default no body defends itself against a low."""
_HIGHEST_MMOL_L = 100.0
_HIGHEST_U_PER_MIN = 2.0


class BodyParameter(NamedTuple):
    """Log-normal between people."""

    typical: float
    log_sd: float
    unit: str


class Inputs(NamedTuple):
    insulin_u_per_min: Value
    """From under the skin into the blood."""
    carbs_g_per_min: Value = 0.0
    liver: Value = 1.0
    """The factor on the liver's glucose output."""


@dataclass(frozen=True, eq=False)
class Body:
    """Plain equations that work on arrays and in a `Scan`. `p` holds the parameters by name.

    The first state is plasma glucose in mmol/L, and one parameter is `weight_kg`. The equations
    must be stable under Euler steps of one minute.
    """

    name: str
    parameters: Mapping[str, BodyParameter]
    drift: Callable[[Sequence[Value], SimpleNamespace, Inputs], Sequence[Value]]
    """(state, p, inputs) -> each state's change per minute."""
    resting: Callable[[Value, SimpleNamespace, Value], Sequence[Value]]
    """(glucose, p, insulin in U/min) -> the fasting state at which only glucose would move."""
    derive: Callable[[SimpleNamespace], Mapping[str, Floats]] = lambda p: {}
    """Further members of `p`, computed once from the drawn ones."""
    correlations: Mapping[tuple[str, str], float] = field(default_factory=dict)
    needs_insulin: bool = False
    """Type 1: there is no untreated fasting glucose, so simulations start at the target."""
    fasting: str = ""
    """The parameter that is the untreated fasting glucose, if there is one."""

    def steady_glucose_mmol_l(self, p: SimpleNamespace, inputs: Inputs) -> Floats:
        return _root(lambda g: self.rise(g, p, inputs), LOWEST_MMOL_L, _HIGHEST_MMOL_L)

    def steady_insulin_u_per_min(self, p: SimpleNamespace, glucose_mmol_l: Value) -> Floats:
        """0 for those who rest below that glucose untreated."""
        return _root(lambda u: self.rise(glucose_mmol_l, p, Inputs(u)), 0.0, _HIGHEST_U_PER_MIN)

    def rise(self, glucose_mmol_l: Value, p: SimpleNamespace, inputs: Inputs) -> Floats:
        """How fast fasting glucose would move, with every other state at rest."""
        return self.drift(self.resting(glucose_mmol_l, p, inputs.insulin_u_per_min), p, inputs)[0]


def _root(falling: Callable[[Value], Floats], low: Value, high: float) -> Floats:
    """By bisection, with a fixed count so that no person's answer depends on the others."""
    width = high - low
    for _ in range(30):
        width /= 2
        low = np.where(falling(low + width) > 0, low + width, low)
    return low
