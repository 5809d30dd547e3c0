"""One person's model: the networks where dosing is familiar, and the response curves beyond.

Networks learn from habit, in which a bolus comes with food, so they underrate a bolus that comes
with none. Where the insulin still acting outweighs the food by more than it has in this record, the
excess therefore acts through the curves in full.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosefit.arrays import Floats
from dosefit.forecast.effects import ACTING_MIN, Effects, shifted, still_acting
from dosefit.forecast.ensemble import FITTED_MIN, Ensemble, learning_origins
from dosefit.forecast.history import since
from dosefit.forecast.outputs import HORIZONS_MIN, Outlook
from dosefit.record import Record, Series
from dosefit.response import Curves, learn_curves, population_curves

_UNFAMILIAR_SHARE = 0.002
# Falls that always pass as familiar. The population's curves overstate a resistant person's.
_PERSONAL_FALL_MMOL_L, _POPULATION_FALL_MMOL_L = 1.5, 8.0


@dataclass(frozen=True, eq=False)
class Model:
    ensemble: Ensemble
    curves: Curves
    familiar_mmol_l: Floats
    """At each horizon, the lowest net effect of insulin and food that the networks know."""

    @classmethod
    def fitted(cls, record: Record, population: Ensemble) -> Self:
        """Doses that are still acting stay out of the fit, so their direction survives a refit."""
        t_min = record.sensor_mmol_l().t_min
        if not len(t_min) or t_min[-1] - t_min[0] <= ACTING_MIN:
            familiar = np.full_like(HORIZONS_MIN, -_POPULATION_FALL_MMOL_L)
            return cls(population, population_curves(record.insulin), familiar)
        past = record.until(t_min[-1] - ACTING_MIN)
        origins_min = learning_origins(past.sensor_mmol_l())
        curves = learn_curves(since(past, origins_min[-1] - FITTED_MIN))
        net = np.add(*still_acting(past, curves, origins_min[::3]))
        fall = _PERSONAL_FALL_MMOL_L if curves.personal else _POPULATION_FALL_MMOL_L
        familiar = np.minimum(np.quantile(net, _UNFAMILIAR_SHARE, axis=0), -fall)
        return cls(population.tuned(past), curves, familiar)

    def outlook(self, record: Record, origins: Series) -> tuple[Outlook, Effects]:
        """The forecast at each of these readings, and the parts of it that the curves explain."""
        acting = still_acting(record, self.curves, origins.t_min)
        excess = np.minimum(acting.insulin + acting.carbs - self.familiar_mmol_l, 0)
        unfamiliar = Effects(excess, np.zeros_like(excess))
        outlook = shifted(self.ensemble.outlook(record, origins), unfamiliar, self.curves)
        return outlook.tidied(), acting
