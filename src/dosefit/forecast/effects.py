"""What logged insulin and food, or a what-if, will still do, by the response curves."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.core.errors import InputError
from dosefit.forecast.history import earlier_amounts, inserted
from dosefit.forecast.networks.outputs import HORIZONS_MIN
from dosefit.physiology.depots import absorbed_u
from dosefit.physiology.injections import by_insulin
from dosefit.physiology.insulins import Insulin, fast_insulin
from dosefit.physiology.type1.intake import convolve, food_g
from dosefit.record import Record, Series, grid
from dosefit.record.units import INSTANT_MIN, MIN_PER_H, MOST_BOLUS_U, MOST_CARBS_G
from dosefit.replay.without_basal import KETONES_WARNING
from dosefit.response import CURVE_MIN, MeanCurves

ACTING_MIN = 360.0
_STEP_MIN = 5.0
_LAGS_MIN = np.r_[0:60:_STEP_MIN, 60 : ACTING_MIN + 1 : 15]
_AGES_MIN = (_LAGS_MIN[1:] + _LAGS_MIN[:-1]) / 2
_AHEAD_MIN = np.arange(0, HORIZONS_MIN[-1] + 1, _STEP_MIN)
_AHEAD_AGES_MIN = -(_AHEAD_MIN[1:] + _AHEAD_MIN[:-1]) / 2
_DEPOT_TIMES_KEPT = 5
MOST_BASAL_U_PER_H = 40.0
LONGEST_MIN = float(HORIZONS_MIN[-1])


class Effects(NamedTuple):
    """Changes in glucose from each origin on, in mmol/L. Each of shape (origins, horizons)."""

    bolus: Floats
    food: Floats
    basal: Floats
    """Of the pump's difference from its mean rate, with a reduced rate staying as it is."""
    long_acting: Floats


@dataclass(frozen=True, eq=False)
class Responses:
    """The curves, as the part of each response that is still to come."""

    curves: MeanCurves
    return_rate_per_min: float
    mean_basal_u_per_h: float
    """NaN if none is known."""
    _long_acting: dict[Insulin, Floats] = field(default_factory=dict)

    def to_come(self, curve: Floats, ages_min: Floats) -> Floats:
        """Shape (ages, horizons). A negative age lies ahead.

        What has shown in glucose already fades by glucose's own return, which is not counted.
        """

        def at(minutes: Floats) -> Floats:
            beyond_min = np.maximum(minutes - CURVE_MIN[-1], 0)
            fading = np.exp(-self.return_rate_per_min * beyond_min)
            return abs(np.interp(minutes, CURVE_MIN, curve, left=0)) * fading

        shown = np.outer(at(ages_min), np.exp(-self.return_rate_per_min * HORIZONS_MIN))
        return np.sign(curve.sum()) * np.maximum(at(ages_min[:, None] + HORIZONS_MIN) - shown, 0)

    @cached_property
    def _kernels(self) -> list[Floats]:
        curves = self.curves.insulin_mmol_l_per_u, self.curves.carbs_mmol_l_per_g
        return [self.to_come(c, ages) for ages in (_AGES_MIN, _AHEAD_AGES_MIN) for c in curves]

    def still_acting(self, record: Record, origins_min: Floats) -> Effects:
        """Of what was logged up to each origin."""
        per_u, per_g, *_ = self._kernels
        bolus_u, eaten_g, basal_u = (
            earlier_amounts(on_grid, origins_min, _LAGS_MIN)
            for on_grid in (
                partial(grid.bolus_u, record.bolus_u),
                partial(grid.totals, food_g(record)),
                partial(grid.basal_u, record.basal_u_per_h),
            )
        )
        more_u = np.nan_to_num(basal_u - self.mean_basal_u_per_h / MIN_PER_H * np.diff(_LAGS_MIN))
        # A pump may stay stopped for hours, but a raised rate seldom lasts.
        held = np.maximum(self.of_present_rate(record, origins_min), 0)
        long_acting = self._of_injections(record, origins_min, origins_min)
        return Effects(bolus_u @ per_u, eaten_g @ per_g, more_u @ per_u + held, long_acting)

    def of_present_rate(self, record: Record, origins_min: Floats) -> Floats:
        """Of the pump's difference from its mean rate, if that is kept up from each origin on."""
        now_u_per_h = record.basal_u_per_h.held_at(origins_min + INSTANT_MIN)
        more_u = np.nan_to_num(now_u_per_h - self.mean_basal_u_per_h) * _STEP_MIN / MIN_PER_H
        return np.outer(more_u, self._kernels[2].sum(axis=0))

    def logged_later(self, record: Record, origin_min: float) -> Effects:
        """What the entries after one origin add, with the rest of an extended bolus."""
        *_, per_u, per_g = self._kernels
        edges_min, at_min = origin_min + INSTANT_MIN + _AHEAD_MIN, np.array([origin_min])
        held = record.basal_u_per_h.between(-np.inf, edges_min[0])
        later = replace(record, long_acting_u=record.long_acting_u.between(edges_min[0], np.inf))
        return Effects(
            grid.bolus_u(record.bolus_u, edges_min)[None] @ per_u,
            grid.totals(food_g(record), edges_min)[None] @ per_g,
            self.of_rates(record.basal_u_per_h, held, origin_min),
            self._of_injections(later, at_min, edges_min[-1:]),
        )

    def of_rates(self, rates: Series, instead_of: Series, origin_min: float) -> Floats:
        """Of one course of basal rates in place of another, from one origin on."""
        if rates is instead_of:
            return np.zeros((1, len(HORIZONS_MIN)))
        edges_min = origin_min + INSTANT_MIN + _AHEAD_MIN
        more_u = grid.basal_u(rates, edges_min) - grid.basal_u(instead_of, edges_min)
        return np.nan_to_num(more_u)[None] @ self._kernels[2]

    @cached_property
    def of_unit_doses(self) -> tuple[Floats, Floats]:
        """Of 1 U and of 1 g at the origin."""
        per_u, per_g = self.curves.insulin_mmol_l_per_u, self.curves.carbs_mmol_l_per_g
        return self.to_come(per_u, np.zeros(1)), self.to_come(per_g, np.zeros(1))

    def _of_injections(self, record: Record, origins_min: Floats, known_min: Floats) -> Floats:
        total = np.zeros((len(origins_min), len(HORIZONS_MIN)))
        for insulin, doses in by_insulin(record).items():
            table = self._injection_table(insulin)
            last = doses.t_min.searchsorted(known_min + INSTANT_MIN)
            counts = last - doses.t_min.searchsorted(origins_min - len(table) * _STEP_MIN)
            back = np.arange(counts.max(initial=0))
            rows = np.maximum(last[:, None] - 1 - back, 0)
            ages_min = origins_min[:, None] - doses.t_min[rows] + HORIZONS_MIN[-1]
            per_u = table[(ages_min // _STEP_MIN).astype(int).clip(0, len(table) - 1)]
            total += np.einsum("od,odh->oh", doses.values[rows] * (back < counts[:, None]), per_u)
        return total

    def _injection_table(self, insulin: Insulin) -> Floats:
        """What 1 U has still to do, every 5 minutes from 4 hours before it is injected."""
        if insulin not in self._long_acting:
            last_min = _DEPOT_TIMES_KEPT * (insulin.first_depot_min + insulin.second_depot_min)
            # The curve includes the fast insulin's depots, so absorption is moved ahead by theirs.
            fast = fast_insulin("rapid")
            lead_min = fast.first_depot_min + fast.second_depot_min
            edges_min = np.append(0, np.arange(lead_min, last_min, _STEP_MIN))
            absorbed = absorbed_u(insulin, Series(np.zeros(1), np.ones(1)), edges_min)
            ages_min = np.arange(-HORIZONS_MIN[-1], ACTING_MIN, _STEP_MIN)
            kernels = self.to_come(self.curves.insulin_mmol_l_per_u, ages_min).T
            self._long_acting[insulin] = np.minimum(convolve(absorbed, kernels).T, 0)
        return self._long_acting[insulin]


@dataclass(frozen=True)
class WhatIf:
    """A bolus, food or a basal rate that is taken at the last reading."""

    bolus_u: float = 0.0
    carbs_g: float = 0.0
    basal_u_per_h: float | None = None
    basal_minutes: float = LONGEST_MIN
    """After which the pump goes back to what it would have delivered."""

    def __post_init__(self) -> None:
        check_amount("The bolus in U", self.bolus_u, 0, MOST_BOLUS_U)
        check_amount("The carbs in g", self.carbs_g, 0, MOST_CARBS_G)
        check_amount("The basal rate in U/h", self.basal_u_per_h or 0, 0, MOST_BASAL_U_PER_H)
        check_amount("The basal rate's duration in minutes", self.basal_minutes, 5, 1440)
        if self.basal_u_per_h is None and self.basal_minutes != LONGEST_MIN:
            raise InputError("bad_option", "A duration needs its rate. Give `basal_u_per_h` too.")

    def __bool__(self) -> bool:
        return bool(self.bolus_u or self.carbs_g) or self.basal_u_per_h is not None

    def logged_in(self, record: Record, origin_min: float) -> Record:
        if self.bolus_u:
            record = replace(record, bolus_u=inserted(record.bolus_u, origin_min, self.bolus_u))
        if self.carbs_g:
            record = replace(record, carbs_g=inserted(record.carbs_g, origin_min, self.carbs_g))
        return replace(record, basal_u_per_h=self._rates(record.basal_u_per_h, origin_min))

    def effects(self, responses: Responses, record: Record, origin_min: float) -> Effects:
        rates = record.basal_u_per_h
        basal = responses.of_rates(self._rates(rates, origin_min), rates, origin_min)
        bolus, food = responses.of_unit_doses
        return Effects(self.bolus_u * bolus, self.carbs_g * food, basal, np.zeros_like(basal))

    def _rates(self, rates: Series, origin_min: float) -> Series:
        if self.basal_u_per_h is None:
            return rates
        end_min = origin_min + self.basal_minutes
        now, afterwards = rates.held_at(np.array([origin_min + INSTANT_MIN, end_min]))
        if np.isnan(now):
            raise InputError(
                "bad_option",
                "A basal what-if needs the pump's present rate, which this record does not give. "
                "Add the pump's basal log, or leave out `basal_u_per_h`."
                + f" {KETONES_WARNING}"
                * (self.basal_u_per_h == 0),
            )
        kept = rates[(rates.t_min < origin_min) | (rates.t_min > end_min)]
        return inserted(inserted(kept, origin_min, self.basal_u_per_h), end_min, afterwards)


def check_amount(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError("bad_option", f"{name} is {value:g}. Give {least:g} to {most:g}.")
