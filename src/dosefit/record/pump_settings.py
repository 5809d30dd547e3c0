"""What a pump was set to."""

from dataclasses import dataclass

from dosefit.record.series import Series


@dataclass(frozen=True, kw_only=True)
class PumpSettings:
    """The latest settings that an export shows.

    A schedule's times are minutes of the person's day, from 0 on, and each value holds until the
    next. It is NaN in the hours that the export leaves open, and None if it leaves all open.
    """

    as_of_min: float
    """When the settings were last seen, on the record's clock."""
    basal_u_per_h: Series | None = None
    carb_ratio_g_per_u: Series | None = None
    correction_mmol_l_per_u: Series | None = None
    closed_loop: bool = False
    """Whether the export shows automatic dosing. False does not rule it out."""
