"""Two runs of the model side by side: as logged, and under other insulin or food.

The first run follows the readings, so all that the model cannot explain is the same in both.
"""

import functools
from collections.abc import Callable

import numpy as np

from dosefit.compiled import Scan, Value
from dosefit.core.arrays import Floats
from dosefit.physiology.type1.diary import Diary
from dosefit.physiology.type1.inputs import day_angle
from dosefit.physiology.type1.intake import (
    BIN_MIN,
    BINS_PER_DAY,
    FOOD_KERNELS,
    Intake,
    convolve,
    per_min,
)
from dosefit.physiology.type1.model import (
    INSULIN_STATES,
    MODEL,
    fasting_rate,
    gains,
    insulin_drift,
    steady_insulin,
)
from dosefit.statespace import Named
from dosefit.statespace.model import name_values

_LANES = 8
_SHARED = ("step_min", "fast", "long_acting", "sin", "cos", "glucose")
_OWN = ("fast", "long_acting", "food")
CHANGE, FASTING_RATE = range(2)


def glucose_change(
    diary: Diary, values: Floats, changed: Intake, span: slice = slice(None), bins_per_step: int = 1
) -> Floats:
    """How much higher glucose would have been under `changed`, at the start of each step.

    `values` is one parameter vector or a row for each run. Each array of `changed` covers the
    diary's bins in `span`, once for all runs or with a row for each. Before `span`, all is as
    logged. A step is 1 to 3 bins, and must divide the span. Shape (runs, steps).
    Nothing keeps glucose above 0: a change that takes it there means a severe low.
    """
    return paired_run(diary, values, changed, span, bins_per_step)[CHANGE]


def paired_run(
    diary: Diary, values: Floats, changed: Intake, span: slice, bins_per_step: int
) -> Floats:
    """The `CHANGE` in glucose, and the model's `FASTING_RATE` as logged: (2, runs, steps)."""
    first, last, _ = span.indices(len(diary.t_min))
    values = np.atleast_2d(values)
    p = MODEL.named(values.T)
    more = [
        per_min(changed.fast_u - diary.fast_u[span], bins_per_step),
        per_min(changed.long_acting_u - diary.long_acting_u[span], bins_per_step),
        per_min(food_rise_mmol_l(changed.food_g - diary.food_g[span], p), bins_per_step),
    ]
    runs = np.broadcast_shapes((len(values), 1), *(x.shape for x in more))[0]
    blocks, steps = -(-runs // _LANES), (last - first) // bins_per_step

    def in_lanes(by_run: Floats) -> Floats:
        """From (runs or 1, n) to (blocks, n, lanes)."""
        padded = np.atleast_2d(by_run).take(np.arange(blocks * _LANES), axis=0, mode="clip")
        return padded.reshape(blocks, _LANES, -1).transpose(0, 2, 1)

    steady = np.transpose(steady_insulin(p.first_insulin, p.first_long_acting, p))
    state = in_lanes(np.c_[steady, steady, np.zeros(len(steady))]).copy()
    parameters, glucose = in_lanes(values).copy(), diary.filled_mmol_l
    # The day before fills the depots.
    lead = _shared_rows(diary, glucose, slice(max(first % 3, first - BINS_PER_DAY), first), 3)
    _scan()(state, parameters, lead, np.zeros((blocks, len(lead), len(_OWN), _LANES)))
    own = np.empty((blocks, steps, len(_OWN), _LANES))
    for column, rates in enumerate(more):
        own[:, :, column] = rates[:, None] if rates.ndim == 1 else in_lanes(rates)
    outputs = _scan()(state, parameters, _shared_rows(diary, glucose, span, bins_per_step), own)
    return outputs.transpose(2, 0, 3, 1).reshape(2, blocks * _LANES, steps)[:, :runs]


def food_rise_mmol_l(food_g: Floats, p: Named) -> Floats:
    """The glucose that this food brings in each bin, with a row for each parameter vector."""
    if not food_g.any():
        return np.zeros(food_g.shape[-1])
    weights = np.transpose(gains(p).food_mmol_l_per_g)
    if food_g.ndim == 1:
        return weights @ convolve(food_g, FOOD_KERNELS)
    return convolve(food_g, weights @ FOOD_KERNELS)


def _shared_rows(diary: Diary, glucose: Floats, span: slice, bins_per_step: int) -> Floats:
    step_min = bins_per_step * BIN_MIN
    angle = day_angle(diary.wall_min[span][::bins_per_step] + step_min / 2)
    fast, long_acting, level = per_min(
        np.array([diary.fast_u[span], diary.long_acting_u[span], glucose[span]]), bins_per_step
    )
    columns = np.full_like(angle, step_min), fast, long_acting, np.sin(angle), np.cos(angle)
    return np.column_stack([*columns, level * BIN_MIN])


@functools.cache
def _scan() -> Scan:
    count = len(INSULIN_STATES)

    def step(
        held: list[Value], values: list[Value], shared: list[Value], own: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        p = name_values(tuple(MODEL.positions), values)
        u, more, gain = name_values(_SHARED, shared), name_values(_OWN, own), gains(p)
        food = more.food * (1 + p.food_sin * u.sin + p.food_cos * u.cos)

        def drift(x: Value) -> Value:
            logged, changed = (name_values(INSULIN_STATES, x[i : i + count]) for i in (0, count))
            before = fasting_rate(logged, u.glucose, u, p, gain)
            after = fasting_rate(changed, u.glucose + x[-2], u, p, gain) + food
            rates = insulin_drift(logged, u.fast, u.long_acting, p)
            rates += insulin_drift(changed, u.fast + more.fast, u.long_acting + more.long_acting, p)
            return np.array([*rates, after - before, before], dtype=object)

        *insulin, change, risen = _runge_kutta(drift, np.array([*held, 0.0]), u.step_min)
        return [*insulin, change], [held[-1], risen / u.step_min]

    return Scan(
        step,
        states=2 * count + 1,
        parameters=len(MODEL.parameters),
        shared=len(_SHARED),
        own=len(_OWN),
        lanes=_LANES,
    )


def _runge_kutta(drift: Callable[[Value], Value], x: Value, dt: Value) -> Value:
    k1 = drift(x)
    k2 = drift(x + k1 * (dt / 2))
    k3 = drift(x + k2 * (dt / 2))
    return x + (k1 + 2 * (k2 + k3) + drift(x + k3 * dt)) * (dt / 6)
