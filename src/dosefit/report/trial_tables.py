"""A trial's tables, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from dosefit.record import GlucoseUnit
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report.section import Table

if TYPE_CHECKING:
    from dosefit.trial.result import ArmResult, Quantity, TrialResult

_LEAST_DAYS_FOR_HBA1C = 84
_MEDIAN = "Median days to target"
_MILESTONE_DAYS = (7, 14, 28, 56, 84, 182)


class _Column(NamedTuple):
    outcome: str
    label: str
    digits: int = 1
    scale: float = 1.0


def reports_hba1c(result: "TrialResult") -> bool:
    """A shorter trial hardly moves it, and a result of version 0.1 has none."""
    return result.days >= _LEAST_DAYS_FOR_HBA1C and "last_hba1c_percent" in result.arms[0].means


def main_tables(result: "TrialResult", unit: GlucoseUnit) -> list[Table]:
    if reports_hba1c(result):
        return [_efficacy(result, unit), _lows(result, unit), _cgm(result, unit), _target(result)]
    return [_safety(result, unit), _target(result)]


def further_tables(result: "TrialResult", unit: GlucoseUnit) -> list[Table]:
    columns = [
        _Column("last_fasting_mmol_l", f"Last fasting, {unit}", 1, unit.per_mmol_l),
        _Column("percent_in_range", "Time in range, %"),
        _Column("percent_below_3_9", f"Time under {unit.number(LOW_MMOL_L)}, %", 2),
        _Column("level_2_lows", "Level 2 lows", 2),
        _Column("final_dose_u", "Final dose, U"),
    ]
    means = _compared("Means over the whole trial", result.arms, columns)
    return [*[_safety(result, unit)] * reports_hba1c(result), means, _estimates(result.arms, unit)]


def sweep_table(result: "TrialResult", unit: GlucoseUnit) -> Table:
    columns = _safety_columns(unit)
    if reports_hba1c(result):
        columns = [_HBA1C, _Column("confirmed_lows_per_year", "Confirmed lows a year", 2), _DOSE]
    if any(arm.estimate for arm in result.arms):
        columns.append(_Column("estimate_overdosed", "Estimate too high, %", 1, 100))
        columns.append(_Column("estimate_in_range", "Estimate in range, %", 1, 100))
    rows = [
        [*map(str, point.settings.values()), arm.name, *_cells(arm.means, columns), _median(arm)]
        for point in result.sweep
        for arm in point.arms
    ]
    header = [*result.scenario.sweep, "Arm", *(column.label for column in columns), _MEDIAN]
    return Table("The sweep in figures", header, rows)


def interval(quantity: "Quantity", scale: float, digits: int) -> str:
    if quantity.low is None:
        return "unknown"
    high = "or more" if quantity.high is None else f"to {scale * quantity.high:z.{digits}f}"
    return f"{scale * quantity.low:z.{digits}f} {high}"


def with_interval(quantity: "Quantity | None", scale: float, digits: int) -> str:
    if quantity is None or quantity.value is None:
        return "\N{EN DASH}"
    return f"{scale * quantity.value:z.{digits}f} ({interval(quantity, scale, digits)})"


def _cells(quantities: Mapping[str, "Quantity"], columns: Sequence[_Column]) -> list[str]:
    return [with_interval(quantities.get(c.outcome), c.scale, c.digits) for c in columns]


def _median(arm: "ArmResult") -> str:
    days = arm.median_days_to_target
    return "not reached" if days.value is None else with_interval(days, 1, 0)


def _compared(
    title: str,
    arms: Sequence["ArmResult"],
    columns: Sequence[_Column],
    caption: str = "",
    by_ratio: bool = False,
) -> Table:
    """Each arm's means, and then each later arm against the first, person by person."""
    rows = [[arm.name, *_cells(arm.means, columns)] for arm in arms]
    for arm in arms[1:]:
        word, compared = (
            ("/", arm.ratio_to_first_arm) if by_ratio else ("minus", arm.minus_first_arm)
        )
        rows.append([f"{arm.name} {word} {arms[0].name}", *_cells(compared, columns)])
    return Table(title, ["Arm", *(column.label for column in columns)], rows, caption)


_HBA1C, _DOSE = _Column("last_hba1c_percent", "HbA1c, %", 2), _Column("final_dose_u", "U a day")


def _efficacy(result: "TrialResult", unit: GlucoseUnit) -> Table:
    columns = [
        _HBA1C,
        _Column("hba1c_change_percent", "Change in HbA1c", 2),
        _Column("last_fasting_mmol_l", f"Fasting, {unit}", 1, unit.per_mmol_l),
        _DOSE,
    ]
    return _compared("At the end of the trial", result.arms, columns)


def _lows(result: "TrialResult", unit: GlucoseUnit) -> Table:
    columns = [
        _Column("confirmed_lows_per_year", "Confirmed", 2),
        _Column("confirmed_night_lows_per_year", "Confirmed, nocturnal", 2),
        _Column("true_lows_per_year", f"All true lows under {unit.number(VERY_LOW_MMOL_L)}", 2),
    ]
    threshold = unit.show(result.scenario.outcomes.confirmed_below_mmol_l)
    caption = f"A low is confirmed by a finger-stick under {threshold}, when fasting or when felt."
    return _compared("Lows per patient-year", result.arms, columns, caption, by_ratio=True)


def _cgm(result: "TrialResult", unit: GlucoseUnit) -> Table:
    columns = [
        _Column("cgm_percent_in_range", "In range, %"),
        _Column("cgm_percent_above_10", f"Over {unit.number(HIGH_MMOL_L)}, %"),
        _Column("cgm_percent_below_3_9", f"Under {unit.number(LOW_MMOL_L)}, %", 2),
        _Column("cgm_percent_below_3_0", f"Under {unit.number(VERY_LOW_MMOL_L)}, %", 2),
    ]
    first, end = result.scenario.cgm_days
    return _compared(f"CGM on days {first + 1} to {end}", result.arms, columns)


def _safety_columns(unit: GlucoseUnit) -> list[_Column]:
    return [
        _Column("ever_below_3_0", f"Ever under {unit.number(VERY_LOW_MMOL_L)}, %", 1, 100),
        _Column("below_3_9", f"Under {unit.number(LOW_MMOL_L)}, %", 1, 100),
        _Column("in_target", "Ends in target, %", 1, 100),
    ]


def _safety(result: "TrialResult", unit: GlucoseUnit) -> Table:
    columns = _safety_columns(unit)
    rows = [[arm.name, *_cells(arm.means, columns)] for arm in result.arms]
    return Table("Shares of people", ["Arm", *(column.label for column in columns)], rows)


def _target(result: "TrialResult") -> Table:
    days = [*[day for day in _MILESTONE_DAYS if day < result.days][-4:], result.days]
    rows = [
        [arm.name, _median(arm), *(f"{100 * course.reached_target[day]:.0f}" for day in days)]
        for arm in result.arms
        if (course := arm.course)
    ]
    return Table(
        "Time to target",
        ["Arm", _MEDIAN, *(f"By day {day}, %" for day in days)],
        rows,
        "The first of three mornings running in the fasting range, on injections; pump days count.",
    )


def _estimates(arms: Sequence["ArmResult"], unit: GlucoseUnit) -> Table:
    rows = [
        [arm.name]
        + [
            "" if count is None else f"{count:,}"
            for count in (score.given, score.overdosed, score.in_range, score.interval_holds_truth)
        ]
        for arm in arms
        if (score := arm.estimate)
    ]
    low = f"Under {unit.number(LOW_MMOL_L)}"
    header = ["Arm", "Estimated", low, "In the fasting range", "Truth in the interval"]
    return Table("Where the first estimate would settle, in people", header, rows)
