"""A titration strategy of one's own. `dosefit trial examples/own-trial.toml` runs it."""

import numpy as np


class Proportional:
    """Start by weight. Every third day, move the dose by a share of the distance to target."""

    def __init__(self, share_per_mmol_l=0.08, target_mmol_l=6.5):
        self.share_per_mmol_l = share_per_mmol_l
        self.target_mmol_l = target_mmol_l

    def prescribe(self, morning):
        if morning.day == 0:
            return np.floor(0.15 * morning.weight_kg)
        if morning.day % 3:
            return morning.last_dose_u
        above_mmol_l = np.nan_to_num(morning.mean(days=3) - self.target_mmol_l)
        return np.round(morning.last_dose_u * (1 + self.share_per_mmol_l * above_mmol_l))
