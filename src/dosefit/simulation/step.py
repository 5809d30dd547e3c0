"""Five minutes of one person: the pump decides, the body moves, the sensor reads."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from dosefit.compiled import Scan, Value
from dosefit.core.arrays import Floats
from dosefit.physiology.depots import acting, depot_rates
from dosefit.physiology.insulins import fast_insulin, long_acting_insulin
from dosefit.record.units import FASTING_TARGET_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.simulation.body import LOWEST_MMOL_L, Body, Inputs
from dosefit.simulation.cohort import People
from dosefit.simulation.conditions import Conditions, dawn_shape
from dosefit.simulation.days.daily_life import RegularDays
from dosefit.simulation.lanes import LANES
from dosefit.simulation.physiology import oppose_low
from dosefit.simulation.pumps import Pump, Signals
from dosefit.simulation.sensor import WEAR_DAYS, error_variance
from dosefit.simulation.settings import START_MINUTE_OF_DAY, STEP_MIN

_ASLEEP_FROM_MIN = 23 * MIN_PER_H
_AMOUNTS = ("asked_u_per_min", "bolus_u", "eaten_g", "logged_g", "injected_u")
SHARED = ("pump_min", "minute_of_day", "dawn", "awake", "sensor_age_days")


@dataclass(frozen=True)
class Layout:
    """The names in a scan's rows, by group."""

    body: Body
    pump: type[Pump]
    days: type[RegularDays]
    opposes_lows: bool
    body_states: int
    around: tuple[str, ...]
    memory: tuple[str, ...]
    parameters: tuple[str, ...]
    constants: tuple[str, ...]

    @property
    def own(self) -> tuple[str, ...]:
        """The inputs that differ between people."""
        return *self.days.noises, *_AMOUNTS, *self.days.inputs

    def parameter_row(self, constant: str) -> int:
        return len(self.parameters) + self.constants.index(constant)


def shared_inputs(first_step: int, end_step: int, run_in_steps: int) -> Floats:
    """[steps, SHARED]"""
    elapsed_min = STEP_MIN * np.arange(first_step, end_step, dtype=np.float64)
    minute_of_day = (elapsed_min + START_MINUTE_OF_DAY) % MIN_PER_DAY
    awake = (minute_of_day >= START_MINUTE_OF_DAY) & (minute_of_day < _ASLEEP_FROM_MIN)
    pump_min = elapsed_min - STEP_MIN * run_in_steps
    age_days = elapsed_min / MIN_PER_DAY % WEAR_DAYS
    return np.column_stack([pump_min, minute_of_day, dawn_shape(minute_of_day), awake, age_days])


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
        forcing = layout.days.disturb(s, c, now)
        liver = c.liver * np.maximum(0.0, forcing.liver + c.dawn_rise * now.dawn)
        released, treatment_g, felt = (
            oppose_low(s.glucose, s, c, now.awake) if layout.opposes_lows else (0.0, 0.0, 0.0)
        )
        eaten_g = c.meal_share * now.eaten_g + treatment_g
        # Lags of hours need no finer step than this one.
        into_late = s.long_2 / c.long_2_min
        first, second, late = depot_rates(s.late_1, s.late_2, into_late, c.late_min, c.late_min)
        s.late_1, s.late_2 = s.late_1 + STEP_MIN * first, s.late_2 + STEP_MIN * second

        for rise in forcing.rises_mmol_l:  # Euler-Maruyama, a minute at a time
            fast_on, fast_out = s.fast_1 / c.fast_1_min, s.fast_2 / c.fast_2_min
            long_on, long_out = s.long_1 / c.long_1_min, s.long_2 / c.long_2_min
            s.fast_1, s.fast_2 = s.fast_1 + basal_u_per_min - fast_on, s.fast_2 + fast_on - fast_out
            s.long_1, s.long_2 = s.long_1 - long_on, s.long_2 + long_on - long_out
            s.tissue += (x[0] - s.tissue) / c.lag_min
            insulin = fast_out + acting(long_out, late, c.late_share)
            inputs = Inputs(c.sensitivity * insulin, eaten_g / STEP_MIN, liver)
            x = [was + move for was, move in zip(x, layout.body.drift(x, p, inputs), strict=True)]
            x[0] = np.maximum(x[0] + rise + released, LOWEST_MMOL_L)

        drift_step = c.drift_sd * np.sqrt(1 - c.drift_kept**2)
        s.drift = c.drift_kept * s.drift + drift_step * now.liver_noise
        error = c.c1 * s.error + c.c2 * s.last_error + c.s * now.sensor_noise
        s.error, s.last_error = error, s.error
        s.glucose = layout.days.true_glucose(x[0], s, c, now)
        s.reading = layout.days.reading(s, c, now)
        following = [*x, *vars(s).values(), *{**vars(memory), **changed}.values()]
        # Glucose and the reading are those at the step's end.
        outputs = [s.glucose, s.reading, basal_u_per_min * MIN_PER_H, bolus_u, felt]
        return following, outputs if layout.opposes_lows else outputs[:-1]

    return Scan(
        step,
        states=layout.body_states + len(layout.around) + len(layout.memory),
        parameters=len(layout.parameters) + len(layout.constants),
        shared=len(SHARED),
        own=len(layout.own),
        lanes=LANES,
    )


def first_constants(body: Body, conditions: Conditions, days: RegularDays) -> dict[str, Value]:
    fast, long = fast_insulin(conditions.insulin), long_acting_insulin(conditions.long_acting)
    return {
        "fast_1_min": fast.first_depot_min,
        "fast_2_min": fast.second_depot_min,
        "long_1_min": long.first_depot_min,
        "long_2_min": long.second_depot_min,
        "late_share": 0.0 if body.needs_insulin else conditions.type2_action.late_share,
        "late_min": conditions.type2_action.late_by_hours * MIN_PER_H / 2,
        "lag_min": conditions.sensor.lag_min,
        **days.constants(),
        **days.sensor(0),
    }


def at_rest(
    people: People, days: RegularDays, constants: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """The body's states, and those around it: depots in U, the liver's drift, the sensor."""
    c = SimpleNamespace(**constants)
    drift, error = people.draws.normal("start", 2).T
    drift, error = c.drift_sd * drift, np.sqrt(error_variance(c)) * error
    rate: Value = 0.0
    glucose: Value = FASTING_TARGET_MMOL_L
    if people.body.needs_insulin:
        rate = people.true_dose_u_per_day / MIN_PER_DAY
    else:
        liver = days.liver_at_start(drift)
        glucose = people.body.steady_glucose_mmol_l(people.parameters, Inputs(0, 0, liver))
    around = SimpleNamespace(
        fast_1=rate * c.fast_1_min,
        fast_2=rate * c.fast_2_min,
        long_1=0.0,
        long_2=0.0,
        late_1=0.0,
        late_2=0.0,
        drift=drift,
        tissue=glucose,
        error=error,
        last_error=error,
        glucose=glucose * days.shape_at_start(0),
        **days.states(glucose),
    )
    now = SimpleNamespace(sensor_age_days=0.0, compression=0.0)
    around.reading = days.reading(around, c, now)
    return list(people.body.resting(glucose, people.parameters, rate)), vars(around)
