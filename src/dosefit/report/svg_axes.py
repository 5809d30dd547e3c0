"""The range and the ticks of an axis, from Plotly's settings for it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.report.plot import Spec

_DATE_STEPS_MIN = (30, 60, 180, 360, 720, 1440, 2880, 10_080, 40_320, 131_040)


def numbers(values: Any) -> Floats:
    """Dates become minutes since 1970."""
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), np.nan, array.astype("datetime64[m]").astype(float))
    return array.astype(float)


@dataclass(frozen=True)
class Axis:
    settings: Spec
    low: float
    high: float
    length_px: float

    @classmethod
    def around(cls, settings: Spec, values: Iterable[Any], length_px: float) -> Self:
        if "range" in settings:
            low, high = numbers(settings["range"])
            return cls(settings, low, high, length_px)
        included = settings.get("autorangeoptions", {}).get("include", [])
        zero = [0] if settings.get("rangemode") == "tozero" else []
        shown = np.concatenate([numbers(part) for part in (*values, included, zero)])
        shown = shown[np.isfinite(shown)]
        low, high = (shown.min(), shown.max()) if len(shown) else (0, 1)
        margin = 0.04 * (high - low) or 0.5
        return cls(settings, low - margin, high + margin, length_px)

    @property
    def title(self) -> str:
        return str(self.settings.get("title", {}).get("text", ""))

    def px(self, values: Any) -> Floats:
        return (numbers(values) - self.low) / (self.high - self.low) * self.length_px

    def ticks(self, apart_px: float) -> list[tuple[float, str]]:
        """Each tick's place in pixels, and its label."""
        if self.settings.get("showticklabels") is False:
            return []
        is_date = self.settings.get("type") == "date"
        least = abs(self.high - self.low) * apart_px / self.length_px
        steps = [10 ** math.floor(math.log10(least)) * factor for factor in (1, 2, 5, 10)]
        if is_date:
            steps = [*_DATE_STEPS_MIN, 525_960 * math.ceil(least / 525_960)]
        step = next(step for step in steps if step >= least)
        values = step * np.arange(math.ceil(self.low / step), self.high // step + 1)
        values = numbers(self.settings.get("tickvals", values))
        labels = [f"{value:zg}" for value in values]
        if is_date:
            form = "%d %b %H:%M" if step < 1440 else "%d %b %Y"
            labels = [f"{np.datetime64(int(value), 'm').item():{form}}" for value in values]
        ticks = zip(self.px(values).tolist(), self.settings.get("ticktext", labels), strict=True)
        return [(place, label) for place, label in ticks if 0 <= place <= self.length_px]
