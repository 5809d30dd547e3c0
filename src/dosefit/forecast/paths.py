"""The two paths from one reading: what usually follows, and what follows if nobody acts.

The second is the type 1 model, filtered through the last 18 hours and run on, for 32 draws of its
parameters. On either path, `insulin_mmol_l` and `carbs_mmol_l` are still to come from the last 6
hours' entries and the what-if, with basal as far as it differs from the usual. `drift_mmol_l` is
the rest: trend, time of day, glucose's own return, and habit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from dosefit.core.arrays import Floats
from dosefit.forecast.effects import ACTING_MIN, Effects, WhatIf
from dosefit.forecast.model import PersonalModel
from dosefit.forecast.networks.outputs import HORIZONS_MIN, Outlook
from dosefit.forecast.result import Entry, ForecastPoint
from dosefit.forecast.usual import CAUSES, with_effect
from dosefit.physiology.type1 import BIN_MIN, MODEL, Intake, read_intake
from dosefit.physiology.type1.diary import sample_sensor
from dosefit.physiology.type1.inputs import data_without_more_food, with_exact_meals
from dosefit.physiology.type1.intake import BINS_PER_STEP, STEP_MIN, food_g
from dosefit.record import Record, Series
from dosefit.record.units import HIGH_MMOL_L, INSTANT_MIN, LOW_MMOL_L, MIN_PER_DAY, MIN_PER_H
from dosefit.statespace import run_filter

FILTERED_MIN = 18 * MIN_PER_H
_OFFSETS_MIN = np.arange(-FILTERED_MIN, HORIZONS_MIN[-1] + STEP_MIN + 1, BIN_MIN)
_NOW = int(FILTERED_MIN / BIN_MIN)
_COLUMNS = (HORIZONS_MIN / STEP_MIN).astype(int) - 1
_NORMAL_SCORES = ndtri((np.arange(31) + 0.5) / 31)[:, None, None]
# Assumptions: the relative SD of each of the `Effects` that the fitted parameters leave out.
_SHAPE_ERRORS = np.c_[[0.2, 0.2, 0.35, 0.35]]
_FOOD_SHORTFALL = 0.4  # the largest downward SD of the food still to come, as a share of it
Points = tuple[ForecastPoint, ...]
_NOTABLE_CHANCE, _NOTABLE_MMOL_L = 0.2, 1.0


def no_action_outlook(
    record: Record, origin_min: float, draws: Floats, effects: Effects
) -> Outlook:
    """The type 1 model's path if nothing more is eaten or given, and the pump stays as it is.

    All entries count, however unusual. The size of their `effects` widens the band.
    """
    edges_min = origin_min - INSTANT_MIN + _OFFSETS_MIN
    logged = read_intake(record, edges_min, origin_min)
    usual_u = MODEL.named(draws[0]).first_insulin * BIN_MIN
    basal_u = np.where(np.isnan(logged.basal_u), usual_u, logged.basal_u)
    intake = Intake(basal_u, logged.bolus_u, logged.long_acting_u, logged.food_g)
    t_min = origin_min + _OFFSETS_MIN[:-1]
    readings = record.sensor_mmol_l().between(t_min[0] - MIN_PER_H, origin_min)
    glucose = sample_sensor(readings, t_min)
    glucose[_NOW] = readings.values[-1]
    data = data_without_more_food(intake, record.clock.wall_min(t_min), glucose, _NOW)
    filtered = run_filter(MODEL, data, draws[1:])

    ahead = slice(_NOW // BINS_PER_STEP + 1, None)
    shape_sd = np.linalg.norm(_SHAPE_ERRORS * np.vstack(effects), axis=0)
    # The filter takes errors in carb counts as symmetric, but food cannot bring less than nothing.
    if_counted_right = run_filter(MODEL, with_exact_meals(data), draws[0]).variance[:, ahead]
    above = filtered.variance[:, ahead]
    below = np.minimum(above, if_counted_right + _by_step(_FOOD_SHORTFALL * effects.food[0]) ** 2)
    sd = np.sqrt(np.where(_NORMAL_SCORES < 0, below, above) + _by_step(shape_sd) ** 2)
    paths = (filtered.predicted[:, ahead] + _NORMAL_SCORES * sd).reshape(-1, sd.shape[-1])
    ranked = np.sort(paths[:, _COLUMNS], axis=0)
    middle, low, high = ranked[(np.array([0.5, 0.05, 0.95]) * len(paths)).astype(int)]
    p_low = (np.minimum.accumulate(paths, axis=1) < LOW_MMOL_L).mean(axis=0)[_COLUMNS]
    p_high = (np.maximum.accumulate(paths, axis=1) > HIGH_MMOL_L).mean(axis=0)[_COLUMNS]
    return Outlook(*np.array([middle, low, high, p_low, p_high])[:, None]).tidied()


def _by_step(by_horizon: Floats) -> Floats:
    return np.interp(np.arange(_COLUMNS[-1] + 1), _COLUMNS, by_horizon)


@dataclass(frozen=True)
class Paths:
    forecast: Points
    if_no_action: Points
    without_what_if: Points | None
    effects_mmol_l: dict[str, float]
    """In 4 hours, named as in `Effects`, with the what-if. Long-acting counts if unusual."""
    lacks_background: bool
    """Whether there is unusually little basal or long-acting insulin, for this person."""
    adds_insulin: bool
    """Whether insulin is added by the what-if, or is logged and unusual for this person."""
    entries: tuple[Entry, ...] = ()

    @classmethod
    def at(cls, model: PersonalModel, record: Record, origin: Series, what_if: WhatIf) -> Self:
        origin_min, responses = float(origin.t_min[0]), model.responses
        logged = Effects(
            *np.add(
                responses.still_acting(record, origin.t_min),
                responses.logged_later(record, origin_min),
            )
        )
        seen = _with_later_entries_at(record, origin_min)
        excess = model.excess(seen, origin, logged)
        logged = logged._replace(**dict(zip(CAUSES[1:], excess.mmol_l[1:], strict=True)))
        plain = usual = model.outlook(seen, origin, excess)
        added = what_if.effects(responses, record, origin_min)
        if what_if:
            for effect in added:
                usual = with_effect(usual, effect, model.error_factor)
        total = Effects(*np.add(logged, added))
        raised = np.minimum(responses.of_present_rate(record, origin.t_min), 0)
        held = total._replace(basal=total.basal + raised)
        no_action = no_action_outlook(
            what_if.logged_in(record, origin_min), origin_min, model.draws, held
        )
        causes = {name: float(effect[0, -1]) for name, effect in held._asdict().items()}
        unusual = dict(zip(CAUSES, excess.chance[:, 0, -1] >= _NOTABLE_CHANCE, strict=True))
        if not unusual["long_acting"]:
            causes["long_acting"] = 0.0  # within what this person's log of it often shows
        beyond = (excess.cautious_chance >= _NOTABLE_CHANCE) & (excess.mmol_l < -_NOTABLE_MMOL_L)
        typed = min(added.bolus.min(), added.basal.min()) < 0
        now = float(origin.values[0])
        return cls(
            forecast=_points(usual.tidied(), total, now),
            if_no_action=_points(no_action, held, now),
            without_what_if=_points(plain, logged, now) if what_if else None,
            effects_mmol_l=causes,
            lacks_background=any(unusual[name] and causes[name] > 0 for name in CAUSES[1:]),
            adds_insulin=bool(typed or beyond[:, 0, -1].any()),
            entries=_recent_entries(record, origin_min),
        )


def _recent_entries(record: Record, origin_min: float) -> tuple[Entry, ...]:
    """The boluses and meals that still act, the last day's injections, and the basal rates."""
    rates = record.basal_u_per_h
    rates = rates[max(int(rates.t_min.searchsorted(origin_min - ACTING_MIN)) - 1, 0) :]
    changes = rates[(np.diff(rates.values, prepend=np.nan) != 0) & ~np.isnan(rates.values)]
    logs = (
        ("bolus_u", record.bolus_u, ACTING_MIN),
        ("carbs_g", food_g(record), ACTING_MIN),
        ("long_acting_u", record.long_acting_u, 1.25 * MIN_PER_DAY),
        ("basal_u_per_h", changes, np.inf),
    )
    return tuple(
        Entry(minutes=round(t_min - origin_min, 2), kind=kind, amount=amount)
        for kind, log, reach_min in logs
        for recent in [log.between(origin_min - reach_min, np.inf)]
        for t_min, amount in zip(recent.t_min.tolist(), recent.values.tolist(), strict=True)
    )


def _with_later_entries_at(record: Record, origin_min: float) -> Record:
    """Boluses and food since the last reading, moved back to it for the networks to see.

    They then count as they will once the next reading has arrived.
    """
    moved = {
        name: replace(log, t_min=np.minimum(log.t_min, origin_min))
        for name, log in (("bolus_u", record.bolus_u), ("carbs_g", record.carbs_g))
        if len(log) and log.t_min[-1] > origin_min + INSTANT_MIN
    }
    return replace(record, **moved) if moved else record  # type: ignore[arg-type]


def _points(path: Outlook, effects: Effects, now_mmol_l: float) -> Points:
    insulin = effects.bolus + effects.basal + effects.long_acting
    drift = path.glucose_mmol_l - now_mmol_l - insulin - effects.food
    table: Floats = np.vstack([HORIZONS_MIN, *path, insulin, effects.food, drift]).T
    names, rows = ForecastPoint.model_fields, (table.round(5) + 0.0).tolist()
    return tuple(ForecastPoint(**dict(zip(names, row, strict=True))) for row in rows)
