"""A tape's operations as LLVM vector instructions."""

import math
import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils

_MANTISSA_BITS = 52
_ONE_AS_BITS = 1023 << _MANTISSA_BITS
_SQRT_HALF_AS_BITS = 0x3FE6A09E667F3BCD
# Adding this rounds to an integer and leaves that integer in the low bits.
_ROUNDER, _ROUNDER_AS_BITS = 1.5 * 2**_MANTISSA_BITS, 0x4338000000000000


class Vectors:
    """Emits arithmetic on `lanes` doubles at once. Each public method is one tape operation."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.type = ir.VectorType(ir.DoubleType(), lanes)
        self.bits_type = ir.VectorType(ir.IntType(64), lanes)

    def constant(self, value: float) -> Any:
        return ir.Constant(self.type, [float(value)] * self.lanes)

    def broadcast(self, scalar: Any) -> Any:
        first = self.builder.insert_element(self.constant(0.0), scalar, ir.IntType(32)(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), self.lanes), [0] * self.lanes)
        return self.builder.shuffle_vector(first, first, zeros)

    def add(self, a: Any, b: Any) -> Any:
        return self.builder.fadd(a, b, flags=["contract"])

    def subtract(self, a: Any, b: Any) -> Any:
        return self.builder.fsub(a, b, flags=["contract"])

    def multiply(self, a: Any, b: Any) -> Any:
        return self.builder.fmul(a, b, flags=["contract"])

    def divide(self, a: Any, b: Any) -> Any:
        return self.builder.fdiv(a, b)

    def less(self, a: Any, b: Any) -> Any:
        return self._compare("<", a, b)

    def less_equal(self, a: Any, b: Any) -> Any:
        return self._compare("<=", a, b)

    def equal(self, a: Any, b: Any) -> Any:
        return self._compare("==", a, b)

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        holds = self.builder.fcmp_unordered("!=", condition, self.constant(0.0))  # NaN is true
        return self.builder.select(holds, if_true, if_false)

    def absolute(self, a: Any) -> Any:
        return self._intrinsic("fabs", a)

    def sqrt(self, a: Any) -> Any:
        return self._intrinsic("sqrt", a)

    # LLVM would call the C library once a lane for the functions below, which undoes the vectors.
    def exp(self, x: Any) -> Any:
        """2^k exp(r) with |r| < ln(2)/2, to 1e-13."""
        low, high = self.constant(-750.0), self.constant(750.0)  # where it is 0 and infinite
        x = self.where(self.less(x, low), low, self.where(self.less(high, x), high, x))
        rounded = self.add(
            self.multiply(x, self.constant(1 / math.log(2))), self.constant(_ROUNDER)
        )
        k = self.subtract(rounded, self.constant(_ROUNDER))
        r = self.subtract(x, self.multiply(k, self.constant(math.log(2))))
        result = self._polynomial(r, [1 / math.factorial(n) for n in range(12)])
        # In two halves, since 2^k alone can be out of range when the result is not.
        build, k_bits = self.builder, self._as_bits(rounded)
        half_bits = build.lshr(k_bits, self._integer(1))
        for bits in (half_bits, build.sub(k_bits, half_bits)):
            exponent = build.shl(bits, self._integer(_MANTISSA_BITS))
            factor = self._as_double(build.add(exponent, self._integer(_ONE_AS_BITS)))
            result = self.multiply(result, factor)
        return result

    def log(self, x: Any) -> Any:
        """k ln(2) + 2 artanh((m - 1)/(m + 1)) for x = 2^k m, to 1e-13."""
        build, shift = self.builder, self._integer(_MANTISSA_BITS)
        zero, one, infinity = map(self.constant, (0.0, 1.0, math.inf))
        subnormal = self.less(x, self.constant(sys.float_info.min))
        bits = self._as_bits(self.where(subnormal, self.multiply(x, self.constant(2.0**54)), x))
        k_bits = build.ashr(build.sub(bits, self._integer(_SQRT_HALF_AS_BITS)), shift)
        m = self._as_double(build.sub(bits, build.shl(k_bits, shift)))
        rounded = self._as_double(build.add(k_bits, self._integer(_ROUNDER_AS_BITS)))
        offset = self.where(subnormal, self.constant(_ROUNDER + 54), self.constant(_ROUNDER))
        k = self.subtract(rounded, offset)
        s = self.divide(self.subtract(m, one), self.add(m, one))
        series = self._polynomial(self.multiply(s, s), [2 / (2 * n + 1) for n in range(8)])
        result = self.add(self.multiply(k, self.constant(math.log(2))), self.multiply(s, series))
        at_most_zero = self.where(self.equal(x, zero), *map(self.constant, (-math.inf, math.nan)))
        positive = self.where(self.equal(x, infinity), infinity, result)
        return self.where(self.less(zero, x), positive, at_most_zero)

    def tanh(self, x: Any) -> Any:
        """1 - 2/(exp(2x) + 1), or its series near 0, where that difference loses its digits."""
        one, two = self.constant(1.0), self.constant(2.0)
        far = self.subtract(one, self.divide(two, self.add(self.exp(self.multiply(two, x)), one)))
        near = self.multiply(x, self._polynomial(self.multiply(x, x), [1, -1 / 3, 2 / 15]))
        return self.where(self.less(self.absolute(x), self.constant(0.005)), near, far)

    def power(self, base: Any, exponent: Any) -> Any:
        """exp(exponent log |base|), with the signs and special cases of C's pow."""
        zero, one, size = self.constant(0.0), self.constant(1.0), self.absolute(base)
        result = self.exp(self.multiply(exponent, self.log(size)))
        result = self.where(self.equal(size, one), one, result)
        half = self.multiply(exponent, self.constant(0.5))
        is_whole, is_even = (self.equal(self._intrinsic("trunc", x), x) for x in (exponent, half))
        signed = self.where(is_even, result, self.subtract(zero, result))
        root = self.where(
            self.equal(size, self.constant(math.inf)), result, self.constant(math.nan)
        )
        result = self.where(self.less(base, zero), self.where(is_whole, signed, root), result)
        return self.where(self.equal(exponent, zero), one, result)

    def _compare(self, relation: str, a: Any, b: Any) -> Any:
        """1 or 0, so that a comparison can also be multiplied, kept or written out."""
        holds = self.builder.fcmp_ordered(relation, a, b)
        return self.builder.select(holds, self.constant(1.0), self.constant(0.0))

    def _intrinsic(self, name: str, a: Any) -> Any:
        signature, name = ir.FunctionType(self.type, [self.type]), f"llvm.{name}.v{self.lanes}f64"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, [a])

    def _polynomial(self, x: Any, coefficients: list[float]) -> Any:
        """By Estrin's scheme, whose short dependency chains keep the processor busy."""
        terms = [self.constant(c) for c in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            unpaired = terms[-1:] * (len(terms) % 2)
            terms = [self.add(a, self.multiply(b, x)) for a, b in pairs] + unpaired
            x = self.multiply(x, x)
        return terms[0]

    def _integer(self, value: int) -> Any:
        return ir.Constant(self.bits_type, [value] * self.lanes)

    def _as_bits(self, doubles: Any) -> Any:
        return self.builder.bitcast(doubles, self.bits_type)

    def _as_double(self, bits: Any) -> Any:
        return self.builder.bitcast(bits, self.type)
