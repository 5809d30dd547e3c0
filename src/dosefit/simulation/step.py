"""Five minutes of one person: the pump decides, the body moves, the sensor reads."""

import functools
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from dosefit.compiled import Scan, Value
from dosefit.record.units import MIN_PER_H
from dosefit.simulation.body import LOWEST_MMOL_L, Body, Inputs
from dosefit.simulation.pumps import Pump, Signals
from dosefit.simulation.sensor import reading_mmol_l
from dosefit.simulation.settings import STEP_MIN

LANES = 16
NOISES = STEP_MIN + 2
"""The first of a step's own inputs: glucose noise for each minute, the liver's, the sensor's."""
ASKED, BOLUS, EATEN, LOGGED = range(NOISES, NOISES + 4)
OWN_INPUTS = LOGGED + 1


class Layout(NamedTuple):
    """The names in a scan's rows, by group."""

    body: Body
    pump: type[Pump]
    body_states: int
    around: tuple[str, ...]
    memory: tuple[str, ...]
    parameters: tuple[str, ...]
    constants: tuple[str, ...]


@functools.cache
def compile_step(layout: Layout) -> Scan:
    """Its outputs are glucose and the reading at the step's end, the basal rate and the bolus."""

    def step(
        state: list[Value], parameters: list[Value], shared: list[Value], own: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        x, rest = state[: layout.body_states], iter(state[layout.body_states :] + parameters)
        s, memory, p, c = (
            SimpleNamespace(**{name: next(rest) for name in names})
            for names in (layout.around, layout.memory, layout.parameters, layout.constants)
        )
        elapsed_min, minute_of_day, dawn, sensor_age_days = shared
        *glucose_noise, liver_noise, sensor_noise = own[:NOISES]

        signals = Signals(s.reading, own[LOGGED], own[ASKED], elapsed_min, minute_of_day)
        changed, basal_u_per_min, bolus_u = layout.pump.decide(memory, signals)
        bolus_u = bolus_u + own[BOLUS]
        s.fast_1 += bolus_u
        liver = np.maximum(0.0, 1 + s.drift + c.dawn_rise * dawn)

        for noise in glucose_noise:  # Euler-Maruyama, a minute at a time
            fast_on, fast_out = s.fast_1 / c.fast_1_min, s.fast_2 / c.fast_2_min
            long_on, long_out = s.long_1 / c.long_1_min, s.long_2 / c.long_2_min
            s.fast_1, s.fast_2 = s.fast_1 + basal_u_per_min - fast_on, s.fast_2 + fast_on - fast_out
            s.long_1, s.long_2 = s.long_1 - long_on, s.long_2 + long_on - long_out
            s.tissue += (x[0] - s.tissue) / c.lag_min
            inputs = Inputs(fast_out + long_out, own[EATEN] / STEP_MIN, liver)
            x = [now + move for now, move in zip(x, layout.body.drift(x, p, inputs), strict=True)]
            x[0] = np.maximum(x[0] + c.glucose_noise * noise, LOWEST_MMOL_L)

        s.drift = c.drift_kept * s.drift + c.drift_step * liver_noise
        s.error, s.last_error = c.c1 * s.error + c.c2 * s.last_error + c.s * sensor_noise, s.error
        s.reading = reading_mmol_l(s.tissue, s.error, sensor_age_days, c)
        following = [*x, *vars(s).values(), *{**vars(memory), **changed}.values()]
        return following, [x[0], s.reading, basal_u_per_min * MIN_PER_H, bolus_u]

    return Scan(
        step,
        states=layout.body_states + len(layout.around) + len(layout.memory),
        parameters=len(layout.parameters) + len(layout.constants),
        shared=4,
        own=OWN_INPUTS,
        lanes=LANES,
    )
