"""How many participants a real trial with parallel groups would need.

    n in each arm = ((z_alpha x sd_null + z_power x sd) / effect)^2 + z_alpha^2 / 4

The effect is the simulated difference, or its distance from the margin, and `sd` is the root of the
two arms' variances added. The last term allows for estimating them. Rates are compared on the log
scale, with the simulated overdispersion. `sd_null` is `sd`, but a share's spread depends on its
size, so there it is that of the likeliest shares at the margin (Farrington and Manning's method).

Half a person is added to each side of a share, so that one of 0 or 1 keeps a spread. There is no
adjustment for baseline or for several comparisons.
"""

import math
from statistics import NormalDist

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.core.results import Alert
from dosefit.trial.outcomes import intervals
from dosefit.trial.outcomes.measures import Columns
from dosefit.trial.result import SampleSize
from dosefit.trial.setup.conduct import HIGHER_IS_BETTER, RATES, SHARES, Power

_MOST_PEOPLE = 1_000_000


def check_comparison(wanted: Power, arms: int) -> None:
    if arms < 2:
        message = "A sample size compares each arm with the first. Add a second arm."
        raise InputError("bad_scenario", message)
    if wanted.outcome in SHARES and (wanted.margin or 0) >= 1:
        message = (
            f"{wanted.outcome} is a share, so its `margin` is under 1. Give 0.1 for 10 points."
        )
        raise InputError("bad_scenario", message)


def sample_size(wanted: Power, arm: str, ours: Columns, first: Columns) -> SampleSize:
    values, reference = ours[wanted.outcome], first[wanted.outcome]
    known = ~np.isnan(values + reference)
    pair = values[known], reference[known]
    is_rate = wanted.outcome in RATES
    effect = intervals.ratio(*pair) if is_rate else intervals.difference(*pair)
    if effect.value is None or effect.low is None or effect.high is None:
        return SampleSize(arm=arm, effect=effect)
    scale = math.log if is_rate else float
    sign = 1 if wanted.outcome in HIGHER_IS_BETTER else -1
    allowed = 0.0 if wanted.margin is None else scale(wanted.margin)
    if wanted.outcome in SHARES and not wanted.sd:
        # Half a person to each side: that none was seen does not show that there is no spread.
        shares = np.array([(x.sum() + 0.5) / (len(x) + 1) for x in pair])
        sds = np.sqrt(shares * (1 - shares))
        sd, null_sd = math.hypot(*sds), _sd_at_difference(shares, -sign * allowed)
    else:
        sds = np.array([wanted.sd or x.std(ddof=1) for x in pair])
        sd = null_sd = math.hypot(*(sds / np.mean(pair, axis=1) if is_rate else sds))
    # How far each end of the effect's interval is on the right side of what must be shown.
    room = [sign * scale(end) + allowed for end in (effect.value, effect.low, effect.high)]
    usual, fewest, most = (
        _per_arm(wanted, null_sd, sd, x) for x in (room[0], max(room), min(room))
    )
    return SampleSize(
        arm=arm, effect=effect, sd=sds.tolist(), per_arm=usual, fewest=fewest, most=most
    )


def sample_size_alerts(wanted: Power, size: SampleSize) -> list[Alert]:
    if size.per_arm:
        return []
    why = "is worse by the margin, so it cannot be shown non-inferior."
    if not any(size.sd or ()):
        why = "has too few events, or no spread. Simulate more people or more weeks."
    elif wanted.margin is None:
        why = "is not better, so it cannot be shown superior. Give a margin with `margin`."
    return [Alert(code="no_sample_size", message=f"The arm {size.arm} {why}")]


def _sd_at_difference(shares: Floats, difference: float) -> float:
    """Of the pair of shares with that difference under which these two are likeliest."""
    second = np.linspace(max(0, -difference), min(1, 1 - difference), 10_001)[1:-1]
    pairs = np.array([second + difference, second])
    likeliest = pairs[:, (shares @ np.log(pairs) + (1 - shares) @ np.log(1 - pairs)).argmax()]
    return math.sqrt(likeliest @ (1 - likeliest))


def _per_arm(wanted: Power, null_sd: float, sd: float, effect: float) -> int | None:
    if effect <= 0 or sd == 0:
        return None
    z_alpha, z_power = map(NormalDist().inv_cdf, (1 - wanted.alpha / 2, wanted.power))
    finishing = ((z_alpha * null_sd + z_power * sd) / effect) ** 2 + z_alpha**2 / 4
    enrolled = max(2.0, finishing) / (1 - wanted.dropout)
    return math.ceil(enrolled) if enrolled <= _MOST_PEOPLE else None
