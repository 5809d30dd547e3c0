"""The statistical layer: networks trained on a population, then tuned to one person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.arrays import Floats
from dosefit.forecast.history import since
from dosefit.forecast.networks import outputs
from dosefit.forecast.networks.features import MEMORY_MIN, Features, features
from dosefit.forecast.networks.network import Array, Network, TrainingSchedule
from dosefit.forecast.networks.outputs import Loss, Outlook, outcomes
from dosefit.record import Record, Series
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H

FITTED_MIN = 90 * MIN_PER_DAY
LEAST_TUNING_DAYS = 2


@dataclass(frozen=True, eq=False)
class Ensemble:
    networks: tuple[Network, ...]
    personal: bool = False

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
        x, y = examples(record)
        rate = 2.6e-3 * min(days / 28, 1) ** 0.5
        schedule = TrainingSchedule(steps=int(len(x) ** 0.5), batch=128, rate=rate)
        return type(self)(self.trained_on(x, y, schedule, np.random.default_rng(0)), personal=True)

    def trained_on(
        self, x: Array, y: Array, schedule: TrainingSchedule, rng: np.random.Generator
    ) -> tuple[Network, ...]:
        slope, noise_sd = Loss(y).slope, input_layout().input_noise_sd
        return tuple(
            network.trained(x, slope, schedule, rng, noise_sd) for network in self.networks
        )

    def outlook(self, record: Record, origins: Series) -> Outlook:
        x = features(record, origins.t_min).values
        mean = np.mean([network(x) for network in self.networks], axis=0)
        return Outlook.from_outputs(mean, origins.values)


def learning_origins(readings: Series) -> Floats:
    """The times of the last 90 days' readings, at most one in 4 minutes."""
    t_min = readings.between(readings.t_min[-1] - FITTED_MIN, np.inf).t_min
    return t_min[np.unique(t_min // 4, return_index=True)[1]]


def examples(record: Record) -> tuple[Array, Array]:
    readings = record.sensor_mmol_l()
    origins_min = learning_origins(readings)
    x = features(since(record, origins_min[0] - MEMORY_MIN), origins_min).values
    return x.astype(np.float32), outcomes(readings, origins_min).astype(np.float32)


def input_layout() -> Features:
    """The inputs of a single reading, which show what each column is."""
    reading = Series(np.zeros(1), np.ones(1))
    return features(Record(glucose_mmol_l=reading), reading.t_min)


def unit_directions(hidden_units: Sequence[int]) -> tuple[Array, ...]:
    """A seventh of the hidden units rise with food and fall with insulin; a seventh the reverse."""
    hidden = [np.resize([1.0, -1, 0, 0, 0, 0, 0], units) for units in hidden_units]
    return input_layout().directions, *hidden, outputs.DIRECTIONS
