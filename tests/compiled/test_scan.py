import subprocess
import sys

import numpy as np
import pytest

from dosefit.compiled import Scan, where


def step(state, parameters, shared, own):
    (total,), (rate,), (dt,), (x,) = state, parameters, shared, own
    size = abs(x)
    outputs = [
        np.exp(x),
        np.log(size),
        size**rate,
        np.tanh(x) + 2,
        np.sqrt(size) / rate,
        np.minimum(x, 1) * np.maximum(0.5, x) ** 2,
        where(x > dt, 3.0, -x) + (x < 0) * 1.0,
    ]
    return [total + dt * (x - rate * total)], outputs


def test_compiled_equations_equal_the_same_equations_in_numpy():
    rng = np.random.default_rng(1)
    rate, dt = rng.uniform(0.5, 2, (3, 1, 8)), rng.uniform(0, 0.3, (200, 1))
    x = rng.normal(size=(3, 200, 1, 8)) * rng.choice([1e-6, 1, 50], (3, 200, 1, 8))
    state, total = np.zeros((3, 1, 8)), np.zeros((3, 8))
    outputs = Scan(step, states=1, parameters=1, shared=1, own=1, lanes=8)(state, rate, dt, x)
    for k in range(200):
        (total,), expected = step([total], [rate[:, 0]], dt[k], [x[:, k, 0]])
        np.testing.assert_allclose(outputs[:, k], np.stack(expected, axis=1), rtol=1e-12)
    np.testing.assert_allclose(state[:, 0], total, rtol=1e-10)


def test_wrong_shapes_are_refused_before_memory_is_touched():
    scan = Scan(step, states=1, parameters=1, shared=1, own=1, lanes=8)
    with pytest.raises(ValueError, match="shapes"):
        scan(np.zeros((1, 1, 4)), np.zeros((1, 1, 8)), np.zeros((2, 1)), np.zeros((1, 2, 1, 8)))


def test_branching_on_a_value_names_the_remedy():
    with pytest.raises(TypeError, match="where"):
        Scan(lambda x, *_: ([1 if x[0] > 0 else 0], []), states=1, parameters=0, lanes=4)


@pytest.mark.parametrize("kind", ["kernel", "subroutine"])
def test_the_cache_is_used_and_notices_an_edit_in_another_file(tmp_path, kind):
    (tmp_path / "outer.py").write_text(
        "from dosefit.compiled import kernel\nfrom inner import inner\n"
        "@kernel\ndef outer():\n    return inner()\n"
        "print(outer(), len(outer.stats.cache_hits))"
    )

    def run(number=None):
        if number:
            (tmp_path / "inner.py").write_text(
                f"from dosefit.compiled import {kind}\n@{kind}\ndef inner():\n    return {number}"
            )
        return subprocess.check_output([sys.executable, "outer.py"], cwd=tmp_path).split()

    assert [run(1), run(), run(22)] == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]
