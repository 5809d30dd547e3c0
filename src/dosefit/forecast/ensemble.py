"""The statistical layer: networks trained on a population, then tuned to one person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dosefit.compiled.blas import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.forecast import outputs
from dosefit.forecast.features import MEMORY_MIN, Features, features
from dosefit.forecast.history import since
from dosefit.forecast.network import Array, Network, TrainingSchedule
from dosefit.forecast.outputs import Loss, Outlook, outcomes
from dosefit.physiology.type1.screening import without_implausible
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

FITTED_MIN = 90 * MIN_PER_DAY
LEAST_TUNING_DAYS = 2
HIDDEN_UNITS = (192, 96)
POPULATION_SCHEDULE = TrainingSchedule(steps=4500, batch=256, rate=5e-3, decay=0.3)


@dataclass(frozen=True, eq=False)
class Ensemble:
    networks: tuple[Network, ...]
    personal: bool = False

    @classmethod
    @one_blas_thread()
    def trained(cls, records: Sequence[Record], members: int = 4, seed: int = 0) -> Self:
        """A population model. No person gives more than their last 90 days."""
        screened = [without_implausible(record)[0] for record in records]
        examples = [_examples(view) for record in screened for view in _views(record)]
        x, y = (np.concatenate(part) for part in zip(*examples, strict=True))
        rng, loss, input_noise_sd = np.random.default_rng(seed), Loss(y), _layout().input_noise_sd
        untrained = [Network.random(unit_directions(HIDDEN_UNITS), rng) for _ in range(members)]
        return cls(
            tuple(
                n.trained(x, loss.slope, POPULATION_SCHEDULE, rng, input_noise_sd)
                for n in untrained
            )
        )

    @classmethod
    def from_layers(cls, layers: Sequence[Array], personal: bool) -> Self:
        """From weights of shape (networks, units before + 1, units after), a layer at a time."""
        directions = unit_directions([layer.shape[-1] for layer in layers[:-1]])
        networks = [Network(directions, weights) for weights in zip(*layers, strict=True)]
        for layer, (least, greatest) in zip(layers, Network(directions, ()).bounds(), strict=True):
            if not (
                len(layer) and (np.isfinite(layer) & (least <= layer) & (layer <= greatest)).all()
            ):
                raise ValueError("a weight is missing or has the wrong sign")
        return cls(tuple(networks), personal)

    @one_blas_thread()
    def tuned(self, record: Record) -> Self:
        """Trained a little further on this person, and the further the more data there is."""
        days = len(np.unique(record.sensor_mmol_l().t_min // MIN_PER_H)) / 24
        if days < LEAST_TUNING_DAYS:
            return self
        x, y = _examples(record)
        rate = 2.6e-3 * min(days / 28, 1) ** 0.5
        schedule = TrainingSchedule(steps=int(len(x) ** 0.5), batch=128, rate=rate)
        rng, loss, input_noise_sd = np.random.default_rng(0), Loss(y), _layout().input_noise_sd
        networks = tuple(
            n.trained(x, loss.slope, schedule, rng, input_noise_sd) for n in self.networks
        )
        return type(self)(networks, personal=True)

    def outlook(self, record: Record, origins: Series) -> Outlook:
        x = features(record, origins.t_min).values
        mean = np.mean([network(x) for network in self.networks], axis=0)
        return Outlook.from_outputs(mean, origins.values)


def learning_origins(readings: Series) -> Floats:
    """The times of the last 90 days' readings, at most one in 4 minutes."""
    t_min = readings.between(readings.t_min[-1] - FITTED_MIN, np.inf).t_min
    return t_min[np.unique(t_min // 4, return_index=True)[1]]


def _examples(record: Record) -> tuple[Array, Array]:
    readings = record.sensor_mmol_l()
    origins_min = learning_origins(readings)
    x = features(since(record, origins_min[0] - MEMORY_MIN), origins_min).values
    return x.astype(np.float32), outcomes(readings, origins_min).astype(np.float32)


def _views(record: Record) -> Iterator[Record]:
    """The record, and one day a week as the first of a new record that has gaps."""
    yield record
    readings = record.glucose_mmol_l
    for start_min in np.arange(readings.t_min[0], readings.t_min[-1], 7 * MIN_PER_DAY)[1:]:
        day = since(record, start_min).until(start_min + MIN_PER_DAY)
        worn = day.glucose_mmol_l.t_min % 410 > 50
        if worn.sum() > 1:
            yield replace(day, glucose_mmol_l=day.glucose_mmol_l[worn], out_of_range=Series())


def _layout() -> Features:
    """The inputs of a single reading, which show what each column is."""
    reading = Series(np.zeros(1), np.ones(1))
    return features(Record(glucose_mmol_l=reading), reading.t_min)


def unit_directions(hidden_units: Sequence[int]) -> tuple[Array, ...]:
    """A seventh of the hidden units rise with food and fall with insulin; a seventh the reverse."""
    hidden = [np.resize([1.0, -1, 0, 0, 0, 0, 0], units) for units in hidden_units]
    return _layout().directions, *hidden, outputs.DIRECTIONS
