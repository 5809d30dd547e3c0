"""Everything around the body: food, disturbances, the sensor and the insulins."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from dosefit.physiology.insulins import DEFAULT_LONG_ACTING, fast_insulin, long_acting_insulin
from dosefit.physiology.type2_action import LATE_BY_H, LATE_SHARE
from dosefit.simulation.disturbances import Disturbances
from dosefit.simulation.meals import Meals
from dosefit.simulation.physiology import Physiology
from dosefit.simulation.sensor import Sensor
from dosefit.simulation.settings import Number, Settings, Share


def _simulated(name: str) -> str:
    insulin = long_acting_insulin(name)
    if insulin.combined_with:
        raise ValueError(
            f"{insulin.combined_with} is not simulated. Name {insulin.insulin_alone}, and give "
            "the other drug's effect as physiology.other_drug"
        )
    return insulin.name


LongActingName = Annotated[str, AfterValidator(_simulated)]


class Type2Action(Settings):
    """The share of long-acting insulin that acts late, and its mean delay. Type 1 has none."""

    late_share: Share = LATE_SHARE
    late_by_hours: Annotated[Number, Field(ge=1, le=168)] = LATE_BY_H


class Conditions(Settings):
    lifestyle: Literal["regular", "lifelike"] = "regular"
    physiology: Physiology = Field(default_factory=Physiology)
    meals: Meals = Field(default_factory=Meals)
    disturbances: Disturbances = Field(default_factory=Disturbances)
    sensor: Sensor = Field(default_factory=Sensor)
    insulin: Annotated[str, AfterValidator(lambda name: fast_insulin(name).name)] = "rapid"
    long_acting: LongActingName = DEFAULT_LONG_ACTING
    type2_action: Type2Action = Field(default_factory=Type2Action)
