"""What a reader must know to judge one forecast."""

from collections.abc import Iterator, Sequence

import numpy as np

from dosefit.forecast.effects import ACTING_MIN
from dosefit.forecast.ensemble import LEAST_TUNING_DAYS
from dosefit.forecast.model import Model
from dosefit.forecast.result import ForecastPoint
from dosefit.physiology.type1.intake import UNSIZED_MEAL_G
from dosefit.record import Record, Series
from dosefit.record.units import LOW_MMOL_L

_LARGE_DRIFT_MMOL_L = 2.0
_GAP_MIN = 25.0


def notes(
    model: Model, record: Record, recent: Series, forecast: Sequence[ForecastPoint]
) -> tuple[str, ...]:
    return (*_on_drift(recent.values[-1], forecast), *_on_fit(model), *_on_data(record, recent))


def _on_drift(now_mmol_l: float, forecast: Sequence[ForecastPoint]) -> Iterator[str]:
    by_curves = now_mmol_l + min(p.insulin_mmol_l + p.carbs_mmol_l for p in forecast)
    if by_curves < LOW_MMOL_L <= min(now_mmol_l, *(p.glucose_mmol_l for p in forecast)):
        yield (
            "Without the drift, the insulin would bring a low. Drift includes usual meals that "
            "are not logged or not yet eaten."
        )
    elif max(p.drift_mmol_l for p in forecast) > _LARGE_DRIFT_MMOL_L:
        yield (
            "Drift includes usual meals that are not logged or not yet eaten. Without them, "
            "glucose will be lower."
        )


def _on_fit(model: Model) -> Iterator[str]:
    if not model.ensemble.personal:
        yield (
            f"There are under {LEAST_TUNING_DAYS} days of readings to learn from, so this is the "
            "population's forecast."
        )
    if not model.curves.personal:
        yield (
            "The record does not show this person's own responses to insulin and food. The parts "
            "and what-ifs use the population's, which can be several times off."
        )


def _on_data(record: Record, recent: Series) -> Iterator[str]:
    origin_min = recent.t_min[-1]
    meals = record.carbs_g.between(origin_min - ACTING_MIN, np.inf)
    if np.isnan(record.basal_u_per_h.held_at(recent.t_min[-1:])[0]):
        yield "Background insulin is unknown or not from a pump, so it is treated as drift."
    if np.diff(recent.t_min.clip(origin_min - 60), prepend=origin_min - 60).max() > _GAP_MIN:
        yield "The last hour has a gap in the readings, so the trend is less sure."
    if origin_min in record.out_of_range.t_min[-1:]:
        yield "The sensor is out of its range, so glucose may be well beyond the last value."
    if np.isnan(meals.values).any():
        yield f"A recent meal of unknown size is taken as {UNSIZED_MEAL_G:.0f} g."
    if len(record.unsized_doses.between(origin_min - ACTING_MIN, np.inf)):
        yield "A recent injection has no amount and is left out, so glucose may go lower."
    if any((logged.t_min > origin_min).any() for logged in (record.bolus_u, meals)):
        yield "Insulin or food logged after the last reading is included."
