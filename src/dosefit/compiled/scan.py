"""A time step, written as plain equations, compiled into a loop over time and lanes.

A lane is one person or one parameter vector. Lanes share each instruction, and never each other's
values, so a lane's result does not depend on its neighbours.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dosefit.compiled import vectors
from dosefit.compiled.kernels import c_function, digest, file_digest, kernel
from dosefit.compiled.tracing import Operand, Tape, Value, inputs, operand
from dosefit.core.arrays import Floats

Step = Callable[
    [list[Value], list[Value], list[Value], list[Value]], tuple[Sequence[Value], Sequence[Value]]
]
"""(state, parameters, shared inputs, own inputs) -> (next state, outputs)"""

_SCANS: dict[str, "Scan"] = {}
_ARRAYS = ("state", "parameters", "shared", "own", "outputs")


class Scan:
    """Traces `step`. Shared inputs are the same in every lane; own inputs differ between lanes.

    Call it from Python, or from a kernel that passes its `address` to `run_scan`.
    """

    def __init__(
        self, step: Step, *, states: int, parameters: int, shared: int = 0, own: int = 0, lanes: int
    ) -> None:
        self.lanes = lanes
        self.sizes = {"state": states, "parameters": parameters, "shared": shared, "own": own}
        tape = Tape()
        state, outputs = step(*(inputs(tape, name, size) for name, size in self.sizes.items()))
        if len(state) != states:
            raise ValueError(f"The step returned {len(state)} states instead of {states}.")
        self.operations = tape.operations
        self.next_state = [operand(value, tape) for value in state]
        self.outputs = [operand(value, tape) for value in outputs]
        # The key names the compiled code on disk, so it covers all that the code depends on.
        generators = file_digest(__file__), file_digest(vectors.__file__)
        program = self.operations, self.next_state, self.outputs, lanes, generators
        self.key = digest(repr(program).encode())
        _SCANS[self.key] = self

    def __call__(self, state: Floats, parameters: Floats, shared: Floats, own: Floats) -> Floats:
        """Advance `state` in place, block by block, and return every step's outputs.

        Shapes: state and parameters [blocks, n, lanes]; shared [steps, n];
        own and the outputs [blocks, steps, n, lanes].
        """
        blocks, steps, size = len(state), len(shared), self.sizes
        expected = (
            (blocks, size["state"], self.lanes),
            (blocks, size["parameters"], self.lanes),
            (steps, size["shared"]),
            (blocks, steps, size["own"], self.lanes),
        )
        if (given := (state.shape, parameters.shape, shared.shape, own.shape)) != expected:
            raise ValueError(f"The scan takes arrays of the shapes {expected}, not {given}.")
        outputs = np.empty((blocks, steps, len(self.outputs), self.lanes))
        _run_blocks(self.address, state, parameters, shared, own, outputs)
        return outputs

    @cached_property
    def address(self) -> int:
        """Of the machine code for one block."""
        key = self.key

        def scan(state: Any, parameters: Any, shared: Any, own: Any, out: Any, steps: int) -> None:
            _emit(key, (state, parameters, shared, own, out), steps)

        pointers = [types.CPointer(types.float64)] * len(_ARRAYS)
        self._code = c_function(scan, types.void(*pointers, types.intp))
        return self._code.address

    def emit(self, builder: Any, arrays: dict[str, Any], steps: Any) -> None:
        """Write the loop, given pointers to the arrays' data."""
        vector = vectors.Vectors(builder, self.lanes)
        values: dict[int, Any] = {}

        def value(of: Operand) -> Any:
            return values[of] if isinstance(of, int) else vector.constant(of)

        def address(name: str, index: Any) -> Any:
            index = steps.type(index) if isinstance(index, int) else index
            first = builder.gep(arrays[name], [builder.mul(index, steps.type(self.lanes))])
            return builder.bitcast(first, vector.type.as_pointer())

        # Held in local variables, so that LLVM can keep them in registers through the loop.
        held = {
            name: [
                cgutils.alloca_once_value(builder, builder.load(address(name, i), align=8))
                for i in range(self.sizes[name])
            ]
            for name in ("state", "parameters")
        }
        with cgutils.for_range(builder, steps) as loop:

            def in_row(width: int, position: int) -> Any:
                return builder.add(builder.mul(loop.index, steps.type(width)), steps.type(position))

            for index, (name, operands) in enumerate(self.operations):
                if name in held:
                    values[index] = builder.load(held[name][int(operands[0])])
                elif name == "shared":
                    cell = builder.gep(arrays[name], [in_row(self.sizes[name], int(operands[0]))])
                    values[index] = vector.broadcast(builder.load(cell))
                elif name == "own":
                    cell = address(name, in_row(self.sizes[name], int(operands[0])))
                    values[index] = builder.load(cell, align=8)
                else:
                    values[index] = getattr(vector, name)(*map(value, operands))
            for position, output in enumerate(self.outputs):
                cell = address("outputs", in_row(len(self.outputs), position))
                builder.store(value(output), cell, align=8)
            for variable, following in zip(held["state"], self.next_state, strict=True):
                builder.store(value(following), variable)
        for position, variable in enumerate(held["state"]):
            builder.store(builder.load(variable), address("state", position), align=8)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _emit(typing: Any, key: Any, pointers: Any, steps: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        arrays = dict(zip(_ARRAYS, cgutils.unpack_tuple(builder, arguments[1]), strict=True))
        _SCANS[key.literal_value].emit(builder, arrays, arguments[2])
        return context.get_dummy_value()

    return types.none(key, pointers, steps), generate


@intrinsic  # type: ignore[untyped-decorator]
def run_scan(typing: Any, address: Any, arrays: Any) -> Any:
    """One block of a `Scan` inside a kernel, given a tuple of `_ARRAYS`. No shape is checked."""
    if any(array.layout != "C" or array.dtype != types.float64 for array in arrays):
        raise TypeError("A scan takes C-contiguous float64 arrays.")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        given = zip(arrays, cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        views = [context.make_array(kind)(context, builder, array) for kind, array in given]
        steps = builder.extract_value(views[_ARRAYS.index("shared")].shape, 0)
        values = [*(view.data for view in views), steps]
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(arguments[0], signature.as_pointer()), values)
        return context.get_dummy_value()

    return types.none(address, arrays), generate


@kernel
def _run_blocks(
    address: int, state: Floats, parameters: Floats, shared: Floats, own: Floats, outputs: Floats
) -> None:
    for block in range(len(state)):
        run_scan(address, (state[block], parameters[block], shared, own[block], outputs[block]))
