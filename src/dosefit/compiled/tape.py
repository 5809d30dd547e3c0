"""The list of operations that a set of equations performs, each recorded once."""

Operand = int | float  # the index of an earlier operation, or a constant
Operation = tuple[str, tuple[Operand, ...]]


class Tape:
    """Operations in the order of their first use."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._indices: dict[tuple[object, ...], int] = {}

    def record(self, name: str, *operands: Operand) -> int:
        key = (name, operands, *map(type, operands))  # index 1 is not the constant 1.0
        if key not in self._indices:
            self._indices[key] = len(self.operations)
            self.operations.append((name, operands))
        return self._indices[key]
