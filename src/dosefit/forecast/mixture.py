"""Adding to a forecast an effect that is uncertain in size, and may not come at all."""

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.forecast.outputs import ODDS_SCALE_MMOL_L, Outlook
from dosefit.forecast.usual import CAUSES, Excess

# Weights for the 5th, 50th and 95th percentiles that give a smooth quantity's mean.
_PERCENTILE_WEIGHTS = np.array([0.185, 0.63, 0.185])
# The chances between which an effect enters the far end of the band, and the middle.
_INTO_BAND, _INTO_MIDDLE = (0.04, 0.45), (0.45, 0.95)
# A record seldom shows a lack of background insulin. The curves understate it, since glucose's
# own return weakens too, and the networks expect corrections that do not work as well.
_LACK_GAIN, _BACKGROUND_ERROR = 1.75, 1.3
_LARGE_EFFECT_MMOL_L = 3.0


def with_excess(
    outlook: Outlook, excess: Excess, error_factor: float, now_mmol_l: Floats
) -> Outlook:
    for cause, effect_mmol_l, *chances in zip(CAUSES, *excess, strict=True):
        if cause == "meals":
            outlook = with_effect(outlook, effect_mmol_l, error_factor, *chances)
        else:
            scaled_mmol_l = np.where(effect_mmol_l > 0, _LACK_GAIN, 1) * effect_mmol_l
            factor = error_factor * _BACKGROUND_ERROR
            outlook = with_effect(outlook, scaled_mmol_l, factor, *chances)
    # Far from their training data, the networks may expect a return that nothing will bring about.
    # So the band also reaches the present glucose plus the effects that are likely enough.
    shares = np.interp(excess.cautious_chance, _INTO_BAND, (0, 1))
    effect_mmol_l = (shares * excess.mmol_l).sum(axis=0)
    weight = np.minimum(abs(effect_mmol_l) / _LARGE_EFFECT_MMOL_L, 1)
    unopposed = now_mmol_l[:, None] + effect_mmol_l
    return outlook._replace(
        low=outlook.low + weight * (effect_mmol_l < 0) * np.minimum(unopposed - outlook.low, 0),
        high=outlook.high + weight * (effect_mmol_l > 0) * np.maximum(unopposed - outlook.high, 0),
    )


def with_effect(
    outlook: Outlook,
    effect_mmol_l: Floats,
    error_factor: float,
    chance: Floats | float = 1.0,
    cautious_chance: Floats | float = 1.0,
) -> Outlook:
    """The effect comes with that `chance`, and is then up to `error_factor` times more or less.

    Like the quantiles of a mixture, the band's far end makes room for the effect well before it
    is likely, the middle follows once it is, and the near end once nothing else is.
    """
    if not (effect_mmol_l * cautious_chance).any():
        return outlook
    shifts = np.array([effect_mmol_l * f for f in (error_factor, 1, 1 / error_factor)])

    def risk(without: Floats, toward_mmol_l: Floats) -> Floats:
        odds_ratio = np.exp(np.clip(toward_mmol_l / ODDS_SCALE_MMOL_L, -25, 25))
        each = without * odds_ratio / (1 - without + without * odds_ratio)
        return without + cautious_chance * (_PERCENTILE_WEIGHTS @ each.swapaxes(0, 1) - without)

    far = shifts[0] * np.interp(cautious_chance, _INTO_BAND, (0, 1))
    near = shifts[2] * chance**8
    return Outlook(
        outlook.glucose_mmol_l + np.interp(chance, _INTO_MIDDLE, (0, 1)) * effect_mmol_l,
        outlook.low + np.minimum(far, near),
        outlook.high + np.maximum(far, near),
        risk(outlook.p_low, -shifts),
        risk(outlook.p_high, shifts / 2),  # errors are about twice as wide at high glucose
    )
