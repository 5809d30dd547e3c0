"""Summaries over people, with 95 % intervals.

They are Student's for means, Wilson's for shares, the delta method's for ratios, and order
statistics for the median.
"""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from dosefit.core.arrays import Bools, Floats
from dosefit.trial.result import Quantity

_Z = 1.959964


def _quantity(value: float, low: float, high: float) -> Quantity:
    finite = [float(x) if math.isfinite(x) else None for x in (value, low, high)]
    return Quantity(value=finite[0], low=finite[1], high=finite[2])


def mean(values: Floats, least: float = -np.inf) -> Quantity:
    values = values[~np.isnan(values)]
    count, centre = len(values), values.mean() if len(values) else np.nan
    if count < 2:
        return _quantity(centre, np.nan, np.nan)
    reach = stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count)
    return _quantity(centre, max(least, centre - reach), centre + reach)


def ratio(values: Floats, reference: Floats) -> Quantity:
    """Of two means over the same people, by the delta method on the log scale."""
    if not (values.any() and reference.any()):
        return _quantity(np.nan, np.nan, np.nan)
    spread = mean(values / values.mean() - reference / reference.mean())
    centre, reach = values.mean() / reference.mean(), np.nan if spread.high is None else spread.high
    return _quantity(centre, centre * np.exp(-reach), centre * np.exp(reach))


def share(holds: Bools) -> Quantity:
    """Wilson's interval, which stays honest at 0 and at 1."""
    count, p = len(holds), holds.mean()
    centre = (p * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(count * p * (1 - p) + _Z**2 / 4) / (count + _Z**2)
    return _quantity(p, max(0.0, centre - reach), min(1.0, centre + reach))


def paired_shares(holds: Bools, reference: Bools) -> Quantity:
    """With half a person added to each of the four cells, so that agreement is not certainty."""
    count = len(holds) + 2
    gained, lost = (holds & ~reference).sum() + 0.5, (reference & ~holds).sum() + 0.5
    centre = (gained - lost) / count
    reach = _Z * math.sqrt(gained + lost - count * centre**2) / count
    return _quantity(
        holds.mean() - reference.mean(), max(-1, centre - reach), min(1, centre + reach)
    )


def difference(values: Any, reference: Any) -> Quantity:
    """Person by person, of numbers or of yes and no."""
    return paired_shares(values, reference) if values.dtype == bool else mean(values - reference)


def median(values: Floats) -> Quantity:
    """From order statistics, so that infinite values (never reached) keep their place."""
    ordered = np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    count = len(values)
    rank = max(0, round((count - _Z * math.sqrt(count)) / 2))
    return _quantity(ordered[(count + 1) // 2], ordered[rank], ordered[-1 - rank])
