"""How a safety limit is declared, so that a reviewer can read its value and where it comes from."""

from typing import NamedTuple

ASSUMPTION = "assumption"


class Limit(NamedTuple):
    name: str
    value: float
    unit: str
    source: str
    """A label, a guideline or a paper, or else `ASSUMPTION`."""


class LimitTable(list[Limit]):
    def declare(self, name: str, value: float, unit: str, source: str = ASSUMPTION) -> float:
        self.append(Limit(name, value, unit, source))
        return float(value)
