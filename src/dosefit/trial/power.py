"""How many participants a real trial with parallel groups would need.

    n in each arm = (z_alpha + z_power)^2 (variance_1 + variance_2) / effect^2 + z_alpha^2 / 4

The effect is the simulated difference, or its distance from the margin. The last term allows for
estimating the variances. Rates are compared on the log scale, with the simulated overdispersion.
"""

import math
from statistics import NormalDist

import numpy as np

from dosefit.trial import intervals
from dosefit.trial.conduct import Power
from dosefit.trial.outcome_names import HIGHER_IS_BETTER, RATES
from dosefit.trial.outcomes import Columns
from dosefit.trial.result import SampleSize

_MOST_PEOPLE = 1_000_000


def sample_size(wanted: Power, arm: str, ours: Columns, first: Columns) -> SampleSize:
    values, reference = (np.asarray(columns[wanted.outcome], float) for columns in (ours, first))
    known = ~np.isnan(values + reference)
    values, reference = values[known], reference[known]
    is_rate = wanted.outcome in RATES
    effect = intervals.ratio(values, reference) if is_rate else intervals.mean(values - reference)
    if effect.value is None or effect.low is None or effect.high is None:
        return SampleSize(arm=arm, effect=effect)
    sds = wanted.sd or values.std(ddof=1), wanted.sd or reference.std(ddof=1)
    scale = math.log if is_rate else float
    means = (values.mean(), reference.mean()) if is_rate else (1.0, 1.0)
    variance = sum((sd / mean) ** 2 for sd, mean in zip(sds, means, strict=True))
    sign = 1 if wanted.outcome in HIGHER_IS_BETTER else -1
    allowed = 0.0 if wanted.margin is None else scale(wanted.margin)
    # How far each end of the effect's interval is on the right side of what must be shown.
    room = [sign * scale(end) + allowed for end in (effect.value, effect.low, effect.high)]
    needed = [_per_arm(wanted, variance, x) for x in (room[0], max(room), min(room))]
    return SampleSize(
        arm=arm, effect=effect, sd=sds, per_arm=needed[0], fewest=needed[1], most=needed[2]
    )


def _per_arm(wanted: Power, variance: float, effect: float) -> int | None:
    if effect <= 0 or variance == 0:
        return None
    z_alpha, z_power = map(NormalDist().inv_cdf, (1 - wanted.alpha / 2, wanted.power))
    finishing = (z_alpha + z_power) ** 2 * variance / effect**2 + z_alpha**2 / 4
    enrolled = max(2.0, finishing) / (1 - wanted.dropout)
    return math.ceil(enrolled) if enrolled <= _MOST_PEOPLE else None
