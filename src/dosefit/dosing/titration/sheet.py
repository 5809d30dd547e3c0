"""Each injection's titration table, sized from the person's response and kept to the policy."""

from math import ceil, inf
from statistics import fmean
from typing import Any

from dosefit.core.errors import InputError
from dosefit.dosing.estimation import dose_rule
from dosefit.dosing.estimation.dose_rule import Response
from dosefit.dosing.estimation.insulin_action import delay_days, exposure
from dosefit.dosing.history.situation import READINGS, InjectionFacts, Situation
from dosefit.dosing.regimen import rounded_down
from dosefit.dosing.safety import limits, policy
from dosefit.dosing.titration.table import Row, TitrationTable
from dosefit.record.units import FASTING_RANGE_MMOL_L

_ROWS_APART_MMOL_L = (0.0, 0.8, 2.0, 3.8)
"""Each rising row's threshold above the first."""
_DINNER_HOUR = 17
_LEAST_HEADROOM, _LARGEST_CHANGE_U = 1.1, 200.0


class Steps:
    """How one injection would be changed at each level of its readings, before the policy."""

    def __init__(self, now: Situation, one: InjectionFacts, response: Response) -> None:
        self._now, self._one, self._aim_mmol_l = now, one, response.aim_mmol_l
        therapy, aim_mmol_l, usual_u = now.therapy, response.aim_mmol_l, one.usual.units
        hold_mmol_l = max(FASTING_RANGE_MMOL_L[0], aim_mmol_l - dose_rule.TUNING.hold_margin_mmol_l)
        self._hold_mmol_l = round(hold_mmol_l, 1)
        lower_mmol_l = min(hold_mmol_l, now.prescription.target_mmol_l - limits.AT_TARGET_MMOL_L)
        lower_mmol_l = round(max(FASTING_RANGE_MMOL_L[0], lower_mmol_l), 1)
        levels = [round(aim_mmol_l + limits.AT_TARGET_MMOL_L + d, 1) for d in _ROWS_APART_MMOL_L]
        self._may_dip_unseen = response.is_short_of_target and not response.lows_are_seen
        self._level_mmol_l = fmean(one.recent_mmol_l or [aim_mmol_l])

        # The insulin that each level is short of the aim, in units of this injection.
        hour = response.fasting_hour if one.reading == "fasting" else _DINNER_HOUR
        units_per_acting_u = therapy.days / float(exposure(one.usual)[hour])
        for_aim, *others = response.acting_u(
            [aim_mmol_l, self._level_mmol_l, lower_mmol_l, *levels]
        )
        present_u, excess_u, *short_u = ((for_aim - u) * units_per_acting_u for u in others)
        if one.table:
            _check_dialled(one.table, one)
            self._rows, self._hold_mmol_l = list(one.table.rows), one.table.hold_below_mmol_l
        else:
            fall_u = self._step_u(-excess_u, limits.LEAST_CUT_SHARE * usual_u)
            self._rows = [Row(below_mmol_l=lower_mmol_l, change_u=-fall_u)]
            # The last of the way is in the pen's least steps, or noise would ratchet the dose up.
            self._rows += [
                Row(above_mmol_l=level, change_u=self._step_u(units - short_u[0]))
                for level, units in zip(levels, short_u, strict=True)
                if one.reading
            ]

        totals_u = response.best_u, response.median_u, response.most_u
        if therapy.route != "pen":
            # A smaller start would take weeks to show anything.
            start_u = min(now.per_kg_u(limits.SMALL_FIRST_DOSE_U_PER_KG), therapy.days * for_aim)
            doses_u = [therapy.days * u for u in totals_u]
            doses_u[0] = max(doses_u[0], start_u * (not now.on_pump))
            doses_u = [u / len(now.injections) for u in doses_u]
        elif one.reading == "fasting":
            changes_u = (response.at_fasting * (u - therapy.regimen.u_per_day) for u in totals_u)
            doses_u = [usual_u + change_u * units_per_acting_u for change_u in changes_u]
        else:  # the model knows only mornings, so it is followed with more care
            doses_u = [usual_u + share * present_u for share in (0.25, 0.5, 1.0)]
        self.best_u, self._likely_u, most_u = doses_u
        """Where the plan would end, and the dose that is as likely to be too much as too little."""
        self.most_u = max(most_u, ceil(_LEAST_HEADROOM * usual_u / one.pen_step_u) * one.pen_step_u)
        """The readings steer a sheet, so only a dose that is unlikely to be needed is barred."""

    def _step_u(self, units: float, most_u: float = inf) -> float:
        """A slow insulin has shown less of one step by the time of the next."""
        therapy, pen_step_u = self._now.therapy, self._one.pen_step_u
        shown = min(1, therapy.days_between_steps / delay_days(therapy.insulin) / 2) ** 0.5
        step_u = min(dose_rule.TUNING.step_share * shown * units, most_u, _LARGEST_CHANGE_U)
        return pen_step_u * max(1, round(step_u / pen_step_u))

    @property
    def wanted_u(self) -> float:
        """The next dose: the step that the table would take, unless it is likely to be too much."""
        now, one, usual_u = self._now, self._one, self._one.usual.units
        if now.therapy.route != "pen":
            if one.table and one.table.start_u:
                return one.table.start_u
            if now.on_pump:  # an injection has a peak that a pump had not
                return min(self.best_u, max(usual_u, self.best_u / exposure(one.usual).max()))
            # No reading without insulin shows who is sensitive to it.
            basal_u = now.per_kg_u(dose_rule.TUNING.first_dose_u_per_kg) / len(now.injections)
            return min(self.best_u, basal_u / (1 - now.therapy.insulin.fast_share))
        level = self._level_mmol_l
        passed = [r for r in self._rows if (r.above_mmol_l or 0) < level < (r.below_mmol_l or inf)]
        row = max(passed, key=lambda row: row.precedence, default=None)
        change_u = self._change_u(row, now.usual_u) if row else 0.0
        if one.table:
            held = min(one.recent_mmol_l, default=0) < self._hold_mmol_l
            return usual_u + min(change_u, 0 if held else change_u)
        if change_u < 0:
            return min(usual_u, max(usual_u + change_u, self.best_u))
        # Someone may ask every day, which gives noise more chances than a sheet's reviews do.
        least_mmol_l = min(self._aim_mmol_l, FASTING_RANGE_MMOL_L[1])
        if self._may_dip_unseen and min(one.recent_mmol_l, default=0) < least_mmol_l:
            return usual_u
        return max(usual_u, min(usual_u + change_u, self._likely_u))

    def _change_u(self, row: Row, total_u: float) -> float:
        """A rise is no larger a share of the day's dose than its readings are above the aim."""
        if self._one.table or not row.above_mmol_l:
            return row.change_u
        most_u = total_u * (row.above_mmol_l / self._aim_mmol_l - 1)
        pen_step_u = self._one.pen_step_u
        return min(row.change_u, pen_step_u * max(1, ceil(most_u / pen_step_u)))

    @property
    def _every_days(self) -> int:
        least_days, own = policy.days_between_reviews(self._now, self._one), self._one.table
        return max(least_days, own.every_days) if own else least_days

    def _changes_u(self, rows: list[Row], total_u: float) -> list[float]:
        """`total_u` is the day's first dose in all, which limits each step."""
        largest_u = policy.largest_step_u(self._now, self._one, total_u)
        changes_u = (min(self._change_u(row, total_u), largest_u) for row in rows)
        return [rounded_down(change_u, self._one.pen_step_u) for change_u in changes_u]

    def reach_u(self, start_u: float, total_u: float) -> float:
        """The dose after the largest step at every review before the next visit."""
        days = self._now.prescription.next_visit_days
        step_u = max([0, *self._changes_u(self._rows, total_u)])
        rise_u = step_u * ((days - 1) // self._every_days)
        return start_u + min(rise_u, policy.largest_sheet_rise_u(self._now, self._one))

    def table(self, start_u: float, most_u: float, total_u: float) -> TitrationTable:
        one, rows = self._one, list[Row]()
        most_u = max(start_u, min(most_u, self.reach_u(start_u, total_u)))
        ranked = sorted(self._rows, key=lambda row: row.precedence)
        for row, change_u in zip(ranked, self._changes_u(ranked, total_u), strict=True):
            is_further_rise = most_u > start_u and change_u != (rows[-1].change_u if rows else 0)
            if row.below_mmol_l or is_further_rise:
                rows.append(row.model_copy(update={"change_u": change_u}))
        keys: dict[str, Any] = {
            "reading": one.reading or "before_dinner",
            "readings": READINGS,
            "cut_share": limits.LEAST_CUT_SHARE,
            "pause_days": int(limits.PAUSE_DAYS),
        }
        if one.table:
            keys |= one.table.model_dump(include=one.table.model_fields_set & keys.keys())
        return TitrationTable(
            time_of_day=one.usual.time_of_day,
            insulin=one.usual.insulin,
            pen_step_u=one.pen_step_u,
            start_u=start_u,
            most_u=most_u,
            every_days=self._every_days,
            rows=tuple(sorted(rows, key=lambda row: -(row.above_mmol_l or row.below_mmol_l or 0))),
            hold_below_mmol_l=self._hold_mmol_l,
            **keys,
        )


def _check_dialled(table: TitrationTable, one: InjectionFacts) -> None:
    if lost_u := [row.change_u for row in table.rows if 0 < row.change_u < one.pen_step_u]:
        raise InputError(
            "bad_prescription",
            f"The prescription's table adds {lost_u[0]:g} U, but {one.usual.insulin} is dialled in "
            f"steps of {one.pen_step_u:g} U. Give a table for this insulin.",
        )
