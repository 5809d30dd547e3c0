import numpy as np
import pytest
from train_forecaster import random_network

from dosefit.forecast.networks.network import Network, TrainingSchedule

HIDDEN = np.resize([1.0, -1, 0], 18)


def squared_error(wanted):
    return lambda outputs, rows: outputs - wanted[rows]


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    start = random_network([np.zeros(n) for n in (3, 5, 4, 2)], rng)
    network = Network(start.directions, tuple(w.astype(float) for w in start.layers))
    x, y = rng.normal(size=(7, 3)), rng.normal(size=(7, 2))

    def loss():
        return ((network(x) - y) ** 2).sum() / 2 / len(x)

    gradients = network.gradients(x, squared_error(y), np.arange(7))
    for weights, gradient in zip(network.layers, gradients, strict=True):
        for place in np.ndindex(weights.shape):
            before = loss()
            weights[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-5)
            weights[place] -= 1e-7


@pytest.mark.parametrize("true_slope", [-1.0, 1.0])
def test_a_falling_input_is_learned_if_it_falls_and_never_rises(true_slope):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, 2)).astype(np.float32)
    y = abs(x[:, :1]) + true_slope * x[:, 1:]
    network = random_network([np.array([0.0, -1]), HIDDEN, HIDDEN, np.ones(1)], rng)
    network = network.trained(x, squared_error(y), TrainingSchedule(500, 64, 1e-2), rng)
    x, step = x.astype(float), np.array([0, 1])
    assert (network(20 * x + step) <= network(20 * x) + 1e-9).all()
    assert np.mean(network(x + step) - network(x)) == pytest.approx(min(true_slope, 0), abs=0.1)
    assert np.corrcoef(network(x * [1, 0])[:, 0], abs(x[:, 0]))[0, 1] > 0.95


def test_blur_shrinks_a_slope_as_errors_in_variables_do():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(4000, 1)).astype(np.float32)
    line = random_network([np.zeros(1), np.zeros(1)], rng)
    line = line.trained(
        x, squared_error(x), TrainingSchedule(600, 256, 2e-2), rng, input_noise_sd=np.ones(1)
    )
    assert line.layers[0][0, 0] == pytest.approx(0.5, abs=0.04)
