"""Correcting the model's belief for bodies that are not the model.

A small network, trained on simulated studies by scripts/build_dose_calibration.py, says where the
true dose lies in the belief's own standard deviations. It can move an answer only by a few of
them, so where the record pins the dose down it has little say.
"""

import functools
import json
from importlib import resources
from typing import NamedTuple

import numpy as np

from dosefit.arrays import Floats
from dosefit.dosing.belief import Belief, to_dose_scale
from dosefit.network import Network
from dosefit.physiology.free_living import MODEL
from dosefit.record.units import FASTING_RANGE_MMOL_L, FASTING_TARGET_MMOL_L, LOW_MMOL_L
from dosefit.statespace.prior import free_parameters

FILE_NAME, FORMAT_VERSION = "calibration.json", 1
LEVELS_MMOL_L = np.array([FASTING_TARGET_MMOL_L, LOW_MMOL_L, *FASTING_RANGE_MMOL_L])
_FEATURE_LIMIT_SD = 3.0
# A Bayesian answer with no correction, and how far the network may move each part of it.
_UNCORRECTED = np.array([-1.9, 0.0, 1.9, -0.8])
_REACH = np.array([1.6, 1.3, 2.0, 1.8])


class Offsets(NamedTuple):
    """From the belief's mean dose, in its standard deviations."""

    low: float
    estimate: float
    high: float
    maintenance: float


# The simulations say nothing of such records, so they get wide margins instead of a correction.
_BEYOND_TRAINING = Offsets(low=-2.6, estimate=-0.3, high=2.0, maintenance=-1.6)


def features(belief: Belief) -> Floats:
    evidence, posterior, free = belief.evidence, belief.posterior, free_parameters(MODEL, None)
    mean, sd = belief.scaled_dose(LEVELS_MMOL_L)
    drawn = posterior.values[:, free.positions]
    drawn_mean, drawn_sd = posterior.mean_and_sd(np.log(drawn, out=drawn, where=free.positive))
    last_state, _ = posterior.mean_and_sd(posterior.filtered.last_state)
    acting = to_dose_scale(last_state[MODEL.states.index("action")])
    delivery = evidence.delivery
    injections = float(np.count_nonzero(delivery.injected_u))
    readings = belief.fit.data.readings
    lowest, middle = np.percentile(readings[~np.isnan(readings)], [5, 50])
    return np.concatenate(
        [
            [mean[0], acting - mean[0], (acting - mean[0]) / (sd[0] + 0.1)],
            mean[1:] - mean[0],
            np.log(sd),
            free.to_scale(belief.fit.values),
            drawn_mean,
            np.log(drawn_sd[:3]),
            np.log([lowest, middle]),
            np.log1p([evidence.sensor_hours, evidence.fasting_sticks, evidence.meals]),
            np.log1p([injections, delivery.bolus_u.sum(), sum(delivery.first_u_per_day)]),
        ]
    )


def standardised(rows: Floats, centre: Floats, scale: Floats) -> Floats:
    """Clipped, so that a record unlike any in training is treated as the nearest that was."""
    return np.clip((rows - centre) / scale, -_FEATURE_LIMIT_SD, _FEATURE_LIMIT_SD)


def squash(outputs: Floats) -> tuple[Floats, Floats]:
    """The network's outputs as offsets, and the derivative of each."""
    share = np.tanh(outputs)
    return _UNCORRECTED + _REACH * share, _REACH * (1 - share**2)


@functools.cache
def _shipped() -> tuple[Floats, Floats, Network]:
    stored = json.loads(resources.files(__package__).joinpath(FILE_NAME).read_bytes())
    layers = tuple(np.array(layer) for layer in stored["layers"])
    sizes = len(stored["centre"]), *(layer.shape[1] for layer in layers)
    network = Network(tuple(np.zeros(size) for size in sizes), layers)
    return np.array(stored["centre"]), np.array(stored["scale"]), network


def calibrate(belief: Belief) -> Offsets:
    if belief.is_unruly:
        return _BEYOND_TRAINING
    centre, scale, network = _shipped()
    offsets, _ = squash(network(standardised(features(belief), centre, scale)).astype(float))
    low, estimate, high, maintenance = offsets.tolist()
    return Offsets(min(low, estimate), estimate, max(high, estimate), min(maintenance, estimate))
