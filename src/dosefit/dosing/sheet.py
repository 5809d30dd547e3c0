"""Each injection's titration table, sized from the person's response and kept to the policy."""

from math import inf
from statistics import fmean
from typing import Any

from dosefit.dosing import dose_rule, limits, policy
from dosefit.dosing.dose_rule import Response
from dosefit.dosing.insulin_action import delay_days, exposure
from dosefit.dosing.regimen import rounded_down
from dosefit.dosing.situation import READINGS, InjectionFacts, Situation
from dosefit.dosing.titration_table import Row, TitrationTable
from dosefit.errors import InputError
from dosefit.record.units import FASTING_RANGE_MMOL_L

_ROWS_APART_MMOL_L = (0.0, 1.0, 2.5, 4.5)
"""Each rising row's threshold above the first."""
_DINNER_HOUR = 17


class Steps:
    """How one injection would be changed at each level of its readings, before the policy."""

    def __init__(self, now: Situation, one: InjectionFacts, response: Response) -> None:
        self._now, self._one, self._own = now, one, _clinics_table(now, one)
        tuning, therapy = dose_rule.TUNING, now.therapy
        aim_mmol_l = response.aim_mmol_l + one.target_mmol_l - now.prescription.target_mmol_l
        self._hold_mmol_l, lower_mmol_l = (
            round(max(FASTING_RANGE_MMOL_L[0], aim_mmol_l - margin_mmol_l), 1)
            for margin_mmol_l in (tuning.hold_margin_mmol_l, tuning.lower_margin_mmol_l)
        )
        first_mmol_l = max(
            aim_mmol_l + tuning.rise_margin_mmol_l, one.target_mmol_l + limits.AT_TARGET_MMOL_L
        )
        levels = [round(first_mmol_l + apart, 1) for apart in _ROWS_APART_MMOL_L]
        self._level_mmol_l = fmean(one.recent_mmol_l or [aim_mmol_l])

        # The insulin that each level is short of the aim, in units of this injection.
        fasting = one.reading == "fasting"
        hour = response.fasting_hour if fasting else _DINNER_HOUR
        units_per_acting_u = therapy.days / float(exposure(one.usual)[hour])
        for_aim, *others = response.acting_u(
            [aim_mmol_l, self._level_mmol_l, lower_mmol_l, *levels]
        )
        present_u, excess_u, *short_u = ((for_aim - u) * units_per_acting_u for u in others)
        # A slow insulin has shown less of one step by the time of the next.
        every_days = therapy.days_between_steps
        share = tuning.step_share * min(1, every_days / delay_days(therapy.insulin) / 2) ** 0.5

        def step_u(units: float) -> float:
            return one.pen_step_u * max(1, round(share * units / one.pen_step_u))

        self._rows = [Row(below_mmol_l=lower_mmol_l, change_u=-step_u(-excess_u))]
        if one.reading:
            self._rows += [
                Row(above_mmol_l=level, change_u=min(step_u(units), 200.0))
                for level, units in zip(levels, short_u, strict=True)
            ]
        if self._own:
            self._rows = list(self._own.rows)

        self.best_u = one.usual.units + share * present_u
        """Where the plan would end."""
        if therapy.route != "pen":
            self.best_u = therapy.days * response.best_u / len(now.injections)
        elif fasting:
            change_u = response.at_fasting * (response.best_u - therapy.regimen.u_per_day)
            self.best_u = one.usual.units + change_u * units_per_acting_u
            if not self._own:  # insulin that is on its way counts
                self._level_mmol_l = min(self._level_mmol_l, response.settles_at_mmol_l)

    @property
    def wanted_u(self) -> float:
        """The next dose: a step as large as the table would take, towards the best dose."""
        usual_u = self._one.usual.units
        if self._now.therapy.route != "pen":
            if self._own and self._own.start_u:
                return self._own.start_u
            # An injection has a peak that a pump had not.
            peak = exposure(self._one.usual).max() if self._now.on_pump else 1.0
            return min(self.best_u, max(usual_u, self.best_u / peak))
        level = self._level_mmol_l
        passed = [r for r in self._rows if (r.above_mmol_l or 0) < level < (r.below_mmol_l or inf)]
        change_u = max(passed, key=lambda row: row.precedence).change_u if passed else 0.0
        if self._own:
            held = min(self._one.recent_mmol_l, default=0) < self._own.hold_below_mmol_l
            return min(usual_u + min(change_u, 0 if held else change_u), self._own.most_u or inf)
        if change_u < 0:
            return min(usual_u, self.best_u)
        return max(usual_u, min(usual_u + change_u, self.best_u))

    def table(self, start_u: float, most_u: float, total_u: float) -> TitrationTable:
        """`total_u` is the day's first dose in all, which limits each step."""
        now, one = self._now, self._one
        largest_u = policy.largest_step_u(now, one, total_u) * (most_u > start_u)
        rows: list[Row] = []
        for row in sorted(self._rows, key=lambda row: row.precedence):
            change_u = rounded_down(min(row.change_u, largest_u), one.pen_step_u)
            if row.below_mmol_l or change_u != (rows[-1].change_u if rows else 0):
                rows.append(row.model_copy(update={"change_u": change_u}))
        every_days = now.therapy.days_between_steps
        keys: dict[str, Any] = {
            "reading": one.reading or "before_dinner",
            "readings": READINGS,
            "every_days": every_days,
            "hold_below_mmol_l": self._hold_mmol_l,
            "cut_share": limits.LEAST_CUT_SHARE,
            "pause_days": int(limits.PAUSE_DAYS),
        }
        if own := self._own:
            keys |= own.model_dump(include=own.model_fields_set & keys.keys())
            keys["every_days"] = max(keys["every_days"], every_days)
            most_u = max(start_u, min(most_u, rounded_down(own.most_u or most_u, one.pen_step_u)))
        reviews = (now.prescription.next_visit_days - 1) // keys["every_days"]
        return TitrationTable(
            time_of_day=one.usual.time_of_day,
            insulin=one.usual.insulin,
            pen_step_u=one.pen_step_u,
            start_u=start_u,
            most_u=min(most_u, start_u + reviews * max([0, *(row.change_u for row in rows)])),
            rows=tuple(sorted(rows, key=lambda row: -(row.above_mmol_l or row.below_mmol_l or 0))),
            **keys,
        )


def _clinics_table(now: Situation, one: InjectionFacts) -> TitrationTable | None:
    """One table serves every injection. Otherwise there is one for each, in order of time."""
    tables = now.prescription.tables
    if len(tables) not in (0, 1, len(now.injections)):
        message = f"The prescription has {len(tables)} tables. Give one, or one for each injection."
        raise InputError("bad_prescription", message)
    tables = tuple(sorted(tables, key=lambda table: table.time_of_day or ""))
    return tables[now.injections.index(one) % len(tables)] if tables else None
