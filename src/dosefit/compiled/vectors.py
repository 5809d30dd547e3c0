"""A tape's operations as LLVM vector instructions."""

import math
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
        return ir.Constant(self.type, [value] * self.lanes)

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
        """1 or 0, so that a comparison can also be multiplied, kept or written out."""
        holds = self.builder.fcmp_ordered("<", a, b)
        return self.builder.select(holds, self.constant(1.0), self.constant(0.0))

    def where(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        holds = self.builder.fcmp_ordered("!=", condition, self.constant(0.0))
        return self.builder.select(holds, if_true, if_false)

    def sqrt(self, a: Any) -> Any:
        signature = ir.FunctionType(self.type, [self.type])
        name = f"llvm.sqrt.v{self.lanes}f64"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, signature, name), [a]
        )

    # LLVM would call the C library once a lane for exp and log, which undoes the vectors.
    def exp(self, x: Any) -> Any:
        """2^k exp(r) with |r| < ln(2)/2, to 1e-13. Saturates beyond |x| = 700."""
        low, high = self.constant(-700.0), self.constant(700.0)
        x = self.where(self.less(x, low), low, self.where(self.less(high, x), high, x))
        rounded = self.add(
            self.multiply(x, self.constant(1 / math.log(2))), self.constant(_ROUNDER)
        )
        k = self.subtract(rounded, self.constant(_ROUNDER))
        r = self.subtract(x, self.multiply(k, self.constant(math.log(2))))
        exponent = self.builder.shl(self._as_bits(rounded), self._integer(_MANTISSA_BITS))
        two_to_k = self._as_double(self.builder.add(exponent, self._integer(_ONE_AS_BITS)))
        series = self._polynomial(r, [1 / math.factorial(n) for n in range(12)])
        return self.multiply(two_to_k, series)

    def log(self, x: Any) -> Any:
        """k ln(2) + 2 artanh((m - 1)/(m + 1)) for x = 2^k m, to 1e-13. NaN below 0."""
        build, one, shift = self.builder, self.constant(1.0), self._integer(_MANTISSA_BITS)
        k_bits = build.ashr(build.sub(self._as_bits(x), self._integer(_SQRT_HALF_AS_BITS)), shift)
        m = self._as_double(build.sub(self._as_bits(x), build.shl(k_bits, shift)))
        rounded = self._as_double(build.add(k_bits, self._integer(_ROUNDER_AS_BITS)))
        k = self.subtract(rounded, self.constant(_ROUNDER))
        s = self.divide(self.subtract(m, one), self.add(m, one))
        series = self._polynomial(self.multiply(s, s), [2 / (2 * n + 1) for n in range(8)])
        result = self.add(self.multiply(k, self.constant(math.log(2))), self.multiply(s, series))
        valid = build.fcmp_ordered(">=", x, self.constant(0.0))
        return build.select(valid, result, self.constant(math.nan))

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
