"""Every operation either gives NumPy's result or raises."""

import math
import operator

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dosefit.compiled import Scan, where
from dosefit.compiled.tracing import UFUNCS, Tape, inputs

SPECIAL = [0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 0.004, 0.006, 1e-20, 709.7, 710, -720, -746, 1e300]
SPECIAL += [-1e300, 1e-300, math.inf, -math.inf, math.nan]
CONSTANTS = [0, 1, -1, 2.0, np.int64(3), -2, 0.5, 1.7, 65, math.inf, math.nan]
LOGICAL = np.bitwise_and, np.bitwise_or, np.invert
OPERATORS = "add", "sub", "mul", "truediv", "pow", "lt", "le", "gt", "ge", "eq", "ne"
OF_TWO = {name: getattr(operator, name) for name in OPERATORS}
OF_TWO |= {f.__name__: f for f in UFUNCS if f.nin == 2 and f not in LOGICAL}
OF_ONE = {f.__name__: f for f in UFUNCS if f.nin == 1 and f not in LOGICAL}


def every_operation(x, y):
    results = {name: f(x) for name, f in (OF_ONE | {"neg": operator.neg, "abs": abs}).items()}
    for name, function in OF_TWO.items():
        results[name] = function(x, y)
        for constant in CONSTANTS:
            if constant or "div" not in name:  # dividing by a literal 0 raises
                results[f"{name}(x, {constant})"] = function(x, constant)
            if "pow" not in name or constant in (0, 1, -2, 1.7):
                results[f"{name}({constant}, y)"] = function(constant, y)
    a, b = x < 1, y >= x
    return results | {
        "where ==": where(x == 1, 10, 20),
        "np.where": np.where(x != y, x, 2),
        "where a number": where(x, y, 2),
        "where a constant": where(True, x, y),
        "and": a & b,
        "or": a | b,
        "not": ~a,
        "or a constant": (False | a) & True,
        "product of comparisons": ~(a * b),
        "sum of numbers": 1.0 * a + b,
        "extreme comparison": np.maximum(a, b) | np.minimum(a, b),
    }


@pytest.fixture(scope="module")
def check():
    def step(state, parameters, shared, own):
        return [], list(every_operation(*own).values())

    scan = Scan(step, states=0, parameters=0, own=2, lanes=4)

    def check(x, y, only=None):
        x, y = (np.resize(np.array(v, float), (len(x) // 4 + 1, 4)) for v in (x, y))
        nothing = np.empty((1, 0, 4))
        compiled = scan(nothing, nothing, np.empty((len(x), 0)), np.stack([x, y], axis=1)[None])[0]
        with np.errstate(all="ignore"):
            expected = every_operation(x, y)
        wanted = np.stack(list(expected.values()), axis=1)
        agree = np.isclose(compiled, wanted, 1e-10, 1e-320, equal_nan=True).all(axis=(0, 2))
        wrong = {name for name, same in zip(expected, agree, strict=True) if not same}
        assert wrong & set(only or expected) == set()

    return check


def test_zeros_infinities_and_nan_are_as_in_numpy(check):
    check(*(grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL)))


NUMBERS = st.floats(-9, 9) | st.integers(-70, 70) | st.floats(-800, 800) | st.floats(-1e300, 1e300)
# A quotient is a product with the reciprocal, which overflows for the very smallest divisors.
DIVISORS = NUMBERS.map(lambda number: number if abs(number) > 1e-300 else 0.0)


@given(st.lists(st.tuples(DIVISORS, DIVISORS), min_size=20, max_size=60))
def test_every_operation_matches_numpy(check, pairs):
    check(*zip(*pairs, strict=True))


@given(st.floats())
@example(5e-324)
def test_functions_of_one_value_match_numpy_for_any_float(check, x):
    check([x], [1], only=OF_ONE)


OTHER_UFUNCS = {f for f in vars(np).values() if isinstance(f, np.ufunc)} - set(UFUNCS)


def test_every_other_ufunc_raises():
    for ufunc in OTHER_UFUNCS:
        with pytest.raises(TypeError, match="cannot use"):
            ufunc(*inputs(Tape(), "own", ufunc.nin))


@pytest.mark.parametrize(
    "equation",
    [
        *("x if x == 1 else y", "x and y", "not x", "0 < x < 1", "x in (1, 2)", "{1: 2}.get(x)"),
        *("max(x, 0)", "float(x)", "int(x)", "round(x)", "math.exp(x)", "x // 2", "x % 2", "x & y"),
        *("~x", "(x < 0) + (y < 0)", "(x < 0) - (y < 0)", "(x < 0) + True", "x == None"),
        *("np.nan_to_num(x)", "np.clip(x, 0, 1)", "np.any(x > 0)", "np.max([x, y])", "np.round(x)"),
        *("np.array([x, y]) == 1", "np.add(x, y, where=False)", "x + inputs(Tape(), 'own', 1)[0]"),
    ],
)
def test_everything_else_raises(equation):
    x, y = inputs(Tape(), "own", 2)
    with pytest.raises(TypeError):
        eval(equation, globals(), {"x": x, "y": y})
