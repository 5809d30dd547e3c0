"""Recording the arithmetic that ordinary Python equations perform.

Equations are called once with `Term`s in place of numbers. They may use + - * / **, comparisons,
& | ~ between comparisons, `where`, and the NumPy functions in `UFUNCS`. Each gives NumPy's result,
but for rounding and the sign of a zero. Anything else raises a TypeError.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Operand = int | float  # the index of an earlier operation, or a constant
Value = Any
"""A float, an array or a `Term`."""


class _StructuralZero(float):
    def __mul__(self, other: Value) -> Value:
        return self

    def __add__(self, other: Value) -> Value:
        return other

    def __sub__(self, other: Value) -> Value:
        return -1 * other

    __rmul__, __radd__ = __mul__, __add__


ZERO = _StructuralZero()
"""An empty entry of a sparse matrix. Products with it vanish, whereas 0 times NaN is NaN."""


class Tape:
    """Operations in the order of their first use."""

    def __init__(self) -> None:
        self.operations: list[tuple[str, tuple[Operand, ...]]] = []
        self._indices: dict[tuple[object, ...], int] = {}

    def record(self, name: str, *operands: Operand) -> int:
        key = (name, operands, *map(type, operands))  # index 1 is not the constant 1.0
        if key not in self._indices:
            self._indices[key] = len(self.operations)
            self.operations.append((name, operands))
        return self._indices[key]


def inputs(tape: Tape, name: str, count: int) -> list["Term"]:
    return [Term(tape, tape.record(name, float(position))) for position in range(count)]


def operand(value: Value, tape: Tape) -> Operand:
    if type(value) is not Term:
        return float(value)
    if value.tape is not tape:
        raise TypeError("An equation kept a value from an earlier call. Compute it in each call.")
    return value.index


def _record(name: str, *arguments: Value, is_boolean: bool = False) -> "Term":
    tape = next(a for a in arguments if type(a) is Term).tape
    operands = [operand(argument, tape) for argument in arguments]
    if name in ("add", "multiply"):  # in one order, so that a + b and b + a are recorded once
        operands.sort(key=lambda of: of if type(of) is int else math.inf)
    return Term(tape, tape.record(name, *operands), is_boolean)


def _is_constant(value: Value, number: float) -> bool:
    return type(value) is not Term and float(value) == number


def _are_boolean(*values: Value) -> bool:
    return all(v.is_boolean if type(v) is Term else isinstance(v, bool | np.bool_) for v in values)


def _as_number(term: "Term") -> "Term":
    return Term(term.tape, term.index)


def _arithmetic(name: str, a: Value, b: Value) -> "Term":
    if _are_boolean(a, b):  # True + True is 2 in Python, and True in NumPy
        raise TypeError(f"An equation cannot {name} comparisons. Use & and |, or 1.0 * (a < b).")
    if _is_constant(b, 0):
        return _as_number(a)
    return _as_number(b) if name == "add" and _is_constant(a, 0) else _record(name, a, b)


def _multiply(a: Value, b: Value) -> Value:
    if a is ZERO or b is ZERO:
        return ZERO
    if _are_boolean(a, b):
        return _record("multiply", a, b, is_boolean=True)
    if _is_constant(a, 1) or _is_constant(b, 1):
        return _as_number(a if type(a) is Term else b)
    return _record("multiply", a, b)


def _divide(a: Value, b: Value) -> Value:
    # As a product, so that one reciprocal serves every division by b.
    return a * (_record("divide", 1.0, b) if type(b) is Term else 1 / float(b))


def _power(base: Value, exponent: Value) -> Value:
    if _is_constant(exponent, 0.5):
        return np.sqrt(base)
    if type(exponent) is Term or not (float(exponent).is_integer() and abs(exponent) <= 64):
        return _record("power", base, exponent)
    if exponent < 0:
        return (1 / base) ** -float(exponent)
    half, odd = divmod(int(exponent), 2)
    return ((base * base) ** half if half else 1.0) * (base if odd else 1.0)


def _comparison(name: str) -> Callable[[Value, Value], "Term"]:
    return lambda a, b: _record(name, a, b, is_boolean=True)


def _logical(combine: Callable[..., Value]) -> Callable[..., Value]:
    def of_comparisons(*values: Value) -> Value:
        if not _are_boolean(*values):
            raise TypeError("An equation can use & | and ~ on comparisons only: (a < b) & (b < c).")
        return combine(*values)

    return of_comparisons


def _extreme(beats: np.ufunc) -> Callable[[Value, Value], Value]:
    """The minimum or the maximum, which is NaN if either value is."""

    def extreme(a: Value, b: Value) -> Value:
        a, b = (a, b) if type(a) is Term else (b, a)
        return where(np.isnan(b), b, where(beats(b, a), b, a))

    return extreme


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    """The branch of an equation, which must not use Python's `if` on a value."""
    if type(condition) is Term:
        is_boolean = _are_boolean(if_true, if_false)
        return _record("where", condition, if_true, if_false, is_boolean=is_boolean)
    if Term in (type(if_true), type(if_false)):
        return if_true if condition else if_false
    chosen: Value = np.where(condition, if_true, if_false)
    return chosen[()]


UFUNCS: dict[np.ufunc, Callable[..., Value]] = {
    np.add: lambda a, b: _arithmetic("add", a, b),
    np.subtract: lambda a, b: _arithmetic("subtract", a, b),
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _power,
    np.negative: lambda a: -1.0 * a,
    np.square: lambda a: a * a,
    np.less: _comparison("less"),
    np.less_equal: _comparison("less_equal"),
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.equal: _comparison("equal"),
    np.not_equal: lambda a, b: np.invert(a == b),
    np.isnan: lambda a: a != a,
    np.bitwise_and: _logical(lambda a, b: where(a, b, False)),
    np.bitwise_or: _logical(lambda a, b: where(a, True, b)),
    np.invert: _logical(lambda a: where(a, False, True)),
    np.minimum: _extreme(np.less),
    np.maximum: _extreme(np.greater),
    np.absolute: lambda a: a if a.is_boolean else _record("absolute", a),
    np.sqrt: lambda a: _record("sqrt", a),
    np.exp: lambda a: _record("exp", a),
    np.log: lambda a: _record("log", a),
    np.tanh: lambda a: _record("tanh", a),
}


def _apply(ufunc: np.ufunc, *values: Value) -> Value:
    if not any(isinstance(value, np.ndarray) for value in values):
        return UFUNCS[ufunc](*values)

    def one_element(*elements: Value) -> Value:
        return UFUNCS[ufunc](*elements) if Term in map(type, elements) else ufunc(*elements)

    return np.frompyfunc(one_element, len(values), 1)(*(np.asarray(v, object) for v in values))


def _operator(ufunc: np.ufunc) -> Any:
    return lambda *values: _apply(ufunc, *values)


def _operators(ufunc: np.ufunc) -> tuple[Any, Any]:
    return _operator(ufunc), lambda a, b: _apply(ufunc, b, a)


def _unsupported(name: str) -> TypeError:
    known = ", ".join(ufunc.__name__ for ufunc in UFUNCS)
    return TypeError(f"An equation cannot use {name}. It can use where, {known}.")


class Term:
    """Stands for a number that is known only when the kernel runs. A comparison is 1 or 0."""

    __slots__ = ("index", "is_boolean", "tape")

    def __init__(self, tape: Tape, index: int, is_boolean: bool = False) -> None:
        self.tape, self.index, self.is_boolean = tape, index, is_boolean

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __pow__, __rpow__ = _operators(np.power)
    __and__, __rand__ = _operators(np.bitwise_and)
    __or__, __ror__ = _operators(np.bitwise_or)
    __lt__, __gt__ = _operators(np.less)
    __le__, __ge__ = _operators(np.less_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)
    __neg__, __abs__, __invert__ = map(_operator, (np.negative, np.absolute, np.invert))

    def __bool__(self) -> bool:
        raise TypeError("An equation cannot branch on a value with `if`. Use `where`.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Value) -> Value:
        if method != "__call__" or ufunc not in UFUNCS:
            raise _unsupported(f"np.{ufunc.__name__}")
        return _apply(ufunc, *values)

    def __array_function__(self, function: Any, _: Any, values: Any, keywords: Any) -> Value:
        """Left to itself, NumPy would treat a term as an opaque object, and may return it as is."""
        if function is not np.where:
            raise _unsupported(f"np.{function.__name__}")
        return where(*values, **keywords)
