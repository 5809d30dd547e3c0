"""Five minutes of one person: the pump decides, the body moves, the sensor reads."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Scan, Value
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.body import LOWEST_MMOL_L, Body, Inputs
from dosefit.simulation.days import RegularDays
from dosefit.simulation.pumps import Pump, Signals
from dosefit.simulation.settings import LANES, STEP_MIN

NOISES = (*(f"glucose_noise_{minute}" for minute in range(STEP_MIN)), "liver_noise", "sensor_noise")
_AMOUNTS = ("asked_u_per_min", "bolus_u", "eaten_g", "logged_g", "injected_u")
SHARED = ("pump_min", "minute_of_day", "dawn", "sensor_age_days")
OUTPUTS = ("glucose", "reading", "basal_u_per_h", "bolus_u")
"""Glucose and the reading are those at the step's end."""


@dataclass(frozen=True)
class Layout:
    """The names in a scan's rows, by group."""

    body: Body
    pump: type[Pump]
    days: type[RegularDays]
    body_states: int
    around: tuple[str, ...]
    memory: tuple[str, ...]
    parameters: tuple[str, ...]
    constants: tuple[str, ...]

    @property
    def own(self) -> tuple[str, ...]:
        """The inputs that differ between people."""
        return *NOISES, *_AMOUNTS, *self.days.inputs


def _named(names: tuple[str, ...], values: Iterator[Value]) -> SimpleNamespace:
    return SimpleNamespace(**{name: next(values) for name in names})


@functools.cache
def compile_step(layout: Layout) -> Scan:
    def step(
        state: list[Value], parameters: list[Value], shared: list[Value], own: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        x, rest = state[: layout.body_states], iter(state[layout.body_states :] + parameters)
        groups = layout.around, layout.memory, layout.parameters, layout.constants
        s, memory, p, c = (_named(names, rest) for names in groups)
        now = _named((*SHARED, *layout.own), iter(shared + own))

        signals = Signals(
            s.reading, now.logged_g, now.asked_u_per_min, now.pump_min, now.minute_of_day
        )
        changed, basal_u_per_min, bolus_u = layout.pump.decide(memory, signals)
        bolus_u = bolus_u + now.bolus_u
        s.fast_1 += bolus_u
        s.long_1 += now.injected_u
        liver = np.maximum(0.0, 1 + s.drift + c.dawn_rise * now.dawn)

        for noise in own[:STEP_MIN]:  # Euler-Maruyama, a minute at a time
            fast_on, fast_out = s.fast_1 / c.fast_1_min, s.fast_2 / c.fast_2_min
            long_on, long_out = s.long_1 / c.long_1_min, s.long_2 / c.long_2_min
            s.fast_1, s.fast_2 = s.fast_1 + basal_u_per_min - fast_on, s.fast_2 + fast_on - fast_out
            s.long_1, s.long_2 = s.long_1 - long_on, s.long_2 + long_on - long_out
            s.tissue += (x[0] - s.tissue) / c.lag_min
            inputs = Inputs(fast_out + long_out, now.eaten_g / STEP_MIN, liver)
            x = [was + move for was, move in zip(x, layout.body.drift(x, p, inputs), strict=True)]
            x[0] = np.maximum(x[0] + c.glucose_noise * noise, LOWEST_MMOL_L)

        drift_step = c.drift_sd * np.sqrt(1 - c.drift_kept**2)
        s.drift = c.drift_kept * s.drift + drift_step * now.liver_noise
        error = c.c1 * s.error + c.c2 * s.last_error + c.s * now.sensor_noise
        s.error, s.last_error = error, s.error
        glucose, s.reading = layout.days.observe(x[0], s, c, now)
        following = [*x, *vars(s).values(), *{**vars(memory), **changed}.values()]
        return following, [glucose, s.reading, basal_u_per_min * MIN_PER_H, bolus_u]

    return Scan(
        step,
        states=layout.body_states + len(layout.around) + len(layout.memory),
        parameters=len(layout.parameters) + len(layout.constants),
        shared=len(SHARED),
        own=len(layout.own),
        lanes=LANES,
    )
