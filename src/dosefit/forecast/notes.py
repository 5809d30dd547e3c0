"""What a reader must know to judge one forecast. What may hide a danger is an alert."""

from collections.abc import Iterator

import numpy as np

from dosefit.core.results import Alert
from dosefit.forecast.effects import ACTING_MIN
from dosefit.forecast.ensemble import LEAST_TUNING_DAYS
from dosefit.forecast.model import PersonalModel
from dosefit.physiology.type1.injections import log_is_kept
from dosefit.physiology.type1.intake import UNSIZED_MEAL_G
from dosefit.record import Record, Series

_GAP_MIN = 25.0


def notes(model: PersonalModel, record: Record, recent: Series) -> tuple[str, ...]:
    return (*_on_fit(model), *_on_data(record, recent))


def doubts(model: PersonalModel, record: Record, origin_min: float, asked: bool) -> Iterator[Alert]:
    """`asked` is whether there is a what-if."""
    if len(record.unsized_doses.between(origin_min - ACTING_MIN, np.inf)):
        message = "A recent injection has no amount and is left out, so glucose may go lower."
        yield Alert(code="unsized_dose", message=message)
    if origin_min in record.out_of_range.t_min[-1:]:
        message = "The sensor is out of its range, so glucose may be well beyond the last value."
        yield Alert(code="sensor_out_of_range", message=message)
    if model.outdated:
        message = (
            "This forecaster was saved with an earlier model, whose response curves may "
            "understate what insulin does. Fit and save it again."
        )
        yield Alert(code="outdated_forecaster", message=message)
    if asked and model.mostly_prior:
        message = (
            "The record says little about insulin's strength, so this what-if leans on what is "
            "usual for other people. Its effect may be much larger or smaller."
        )
        yield Alert(code="mostly_prior", message=message)


def _on_fit(model: PersonalModel) -> Iterator[str]:
    if not model.ensemble.personal:
        yield (
            f"There are under {LEAST_TUNING_DAYS} days of readings to learn from, so this is the "
            "population's forecast."
        )
    if not model.curves.personal:
        yield (
            "The record does not show this person's own responses to insulin and food, so the "
            "population's stand in."
        )


def _on_data(record: Record, recent: Series) -> Iterator[str]:
    origin_min = recent.t_min[-1]
    meals = record.carbs_g.between(origin_min - ACTING_MIN, np.inf)
    pumped = not np.isnan(record.basal_u_per_h.held_at(recent.t_min[-1:])[0])
    if not pumped and not len(record.long_acting_u):
        yield "Background insulin is unknown, so it is taken to be as usual and treated as drift."
    elif not pumped and not log_is_kept(record, origin_min):
        yield "The log of long-acting insulin has gaps, so a missed dose may go unnoticed."
    if np.diff(recent.t_min.clip(origin_min - 60), prepend=origin_min - 60).max() > _GAP_MIN:
        yield "The last hour has a gap in the readings, so the trend is less sure."
    if np.isnan(meals.values).any():
        yield f"A recent meal of unknown size is taken as {UNSIZED_MEAL_G:.0f} g."
    if any((logged.t_min > origin_min).any() for logged in (record.bolus_u, meals)):
        yield "Insulin or food logged after the last reading is included."
