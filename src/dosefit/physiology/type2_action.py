"""How long-acting insulin acts in type 2 diabetes, once it has left the depots.

The depots' time constants come from clamps in type 1. In type 2 the same insulin acts mainly on
the liver, and its effect hardly follows the time of injection (Porcellati et al. 2015). So a share
of what is absorbed acts late, through two equal lags in a row:

    acting = (1 - LATE_SHARE) x absorbed + LATE_SHARE x late

A steady rate acts in full. The two numbers are the same for every insulin, and are set by
scripts/calibrate_trial.py. They are fitted to the outcomes of trials, not measured in a body.
"""

from dosefit.compiled import Value

LATE_SHARE = 0.62  # fitted
LATE_BY_H = 15.0  # fitted
"""The late share's mean delay. Each of its two lags is half of this."""


def acting(absorbed: Value, late: Value, late_share: Value = LATE_SHARE) -> Value:
    """From the rate of absorption and that rate after both lags, in any one unit."""
    return absorbed + late_share * (late - absorbed)
