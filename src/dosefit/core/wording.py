"""Lists and times as every message words them."""

from collections.abc import Sequence
from datetime import datetime


def with_and(parts: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def wall_time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
