"""Recording the arithmetic that ordinary Python equations perform.

Equations are called once with `Term`s in place of numbers. Repeated subexpressions are recorded
once, and terms that are multiplied by a literal 0 vanish, so a sparse Jacobian costs only its
non-zero entries. Equations may use + - * / **, < and >, `where`, and NumPy's exp, log, sqrt, tanh,
abs, minimum and maximum; they then work on floats and arrays as well.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Value = Any
"""A float, an array or a `Term`."""

Operand = int | float  # the index of an earlier operation, or a constant
Operation = tuple[str, tuple[Operand, ...]]


class Tape:
    """Operations in the order of their first use."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._terms: dict[tuple[Any, ...], Term] = {}

    def record(self, name: str, *arguments: Value) -> "Term":
        operands = tuple([operand(argument) for argument in arguments])
        key = (name, operands, *map(type, operands))  # index 1 is not the constant 1.0
        if key not in self._terms:
            self._terms[key] = Term(self, len(self.operations))
            self.operations.append((name, operands))
        return self._terms[key]

    def inputs(self, name: str, count: int) -> list["Term"]:
        return [self.record(name, position) for position in range(count)]


def operand(value: Value) -> Operand:
    return value.index if type(value) is Term else float(value)


def _record(name: str, *arguments: Value) -> "Term":
    return next(a for a in arguments if type(a) is Term).tape.record(name, *arguments)


def _commuting(name: str, a: Value, b: Value) -> "Term":
    """With its operands in one order, so that a + b and b + a are recorded once."""
    if type(a) is not Term or (type(b) is Term and b.index < a.index):
        a, b = b, a
    tape: Tape = a.tape
    return tape.record(name, a, b)


def _add(a: Value, b: Value) -> Value:
    return b if a == 0 else a if b == 0 else _commuting("add", a, b)


def _subtract(a: Value, b: Value) -> Value:
    return a if b == 0 else _record("subtract", a, b)


def _multiply(a: Value, b: Value) -> Value:
    if a == 0 or b == 0:
        return 0.0
    return b if a == 1 else a if b == 1 else _commuting("multiply", a, b)


def _divide(a: Value, b: Value) -> Value:
    # As a product, so that one reciprocal serves every division by b.
    return a * (_record("divide", 1.0, b) if type(b) is Term else 1 / b)


def _power(base: Value, exponent: Value) -> Value:
    if type(exponent) is int and exponent >= 0:
        return base * base ** (exponent - 1) if exponent else 1.0
    return np.exp(exponent * np.log(base))


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """The branch of an equation, which must not use Python's `if` on a value."""
    if type(condition) is Term:
        return _record("where", condition, if_true, if_false)
    chosen: Value = np.where(condition, if_true, if_false)
    return chosen[()]


_UFUNCS: dict[str, Callable[..., Value]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "power": _power,
    "less": lambda a, b: _record("less", a, b),
    "greater": lambda a, b: _record("less", b, a),
    "minimum": lambda a, b: where(b < a, b, a),
    "maximum": lambda a, b: where(a < b, b, a),
    "absolute": lambda a: np.maximum(a, -a),
    "sqrt": lambda a: _record("sqrt", a),
    "exp": lambda a: _record("exp", a),
    "log": lambda a: _record("log", a),
    "tanh": lambda a: 1 - 2 / (np.exp(2 * a) + 1),
}


def _apply(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    function = _UFUNCS[ufunc.__name__]
    if not (isinstance(a, np.ndarray) or isinstance(b, np.ndarray)):
        return function(a, b)

    def one_element(x: Value, y: Value) -> Value:
        return function(x, y) if Term in (type(x), type(y)) else ufunc(x, y)

    return np.frompyfunc(one_element, 2, 1)(np.asarray(a, object), np.asarray(b, object))


def _operators(ufunc: np.ufunc) -> tuple[Any, Any]:
    return lambda a, b: _apply(ufunc, a, b), lambda a, b: _apply(ufunc, b, a)


class Term:
    """Stands for a number that is known only when the kernel runs."""

    __slots__ = ("index", "tape")

    def __init__(self, tape: Tape, index: int) -> None:
        self.tape, self.index = tape, index

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __lt__, __gt__ = _operators(np.less)

    def __neg__(self) -> Value:
        return -1.0 * self

    def __abs__(self) -> Value:
        return _UFUNCS["absolute"](self)

    def __bool__(self) -> bool:
        raise TypeError("An equation cannot branch on a value with `if`. Use `where`.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Value) -> Value:
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            raise TypeError(f"An equation can use {', '.join(_UFUNCS)}, not {ufunc.__name__}.")
        return _apply(ufunc, *arguments) if ufunc.nin == 2 else _UFUNCS[ufunc.__name__](*arguments)
