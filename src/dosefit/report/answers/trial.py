"""What `dosefit trial` says, in words and tables.

The headline on time to target names the arm that arrived soonest, among those whose share of people
under 3.0 mmol/L is within one percentage point of the safest arm's.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dosefit.record import GlucoseUnit
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report.answers.trial_charts import each_arm, over_time, sweep_figures, while_treated
from dosefit.report.section import Fact, Section, Table, View, counted
from dosefit.trial.result import ArmResult, Quantity, TrialResult
from dosefit.trial.setup.conduct import RATES
from dosefit.trial.setup.scenario import Scenario

_AS_SAFE_SHARE, _MOST_ARMS_IN_HEADLINE = 0.01, 4
SIMULATED = (
    "Simulated people are simpler than real ones: this compares methods, and proves none safe."
)
_LEAST_DAYS_FOR_HBA1C = 84
_MEDIAN = "Median days to target"
_MILESTONE_DAYS = (7, 14, 28, 56, 84, 182)


def describe(result: TrialResult, view: View) -> Section:
    scenario, arms, unit = result.scenario, result.arms, view.unit
    lead = _soonest_of_the_safest(arms, result.people)
    facts = _facts(lead, result.days, view)
    main, further = _tables(result, unit)
    by_hba1c = reports_hba1c(result) and len(arms) <= _MOST_ARMS_IN_HEADLINE
    return Section(
        topic="Virtual trial",
        verdict="Simulated",
        headline=_hba1c_headline(result) if by_hba1c else _safety_headline(result, lead, view),
        facts=[] if by_hba1c else facts,
        premise=(
            f"{counted(result.people, 'person', 'people')} on the {scenario.cohort.body} simulator "
            f"for {result.days} days, seed {scenario.seed}. Glucose is in {unit}, and brackets "
            "hold 95 % intervals."
        ),
        rests_on=(
            "Every arm has the same people and noise. Outcomes are judged by true glucose, except "
            f"confirmed lows and CGM metrics. {SIMULATED}"
        ),
        notes=result.notes,
        overview={"People": f"{result.people:,}", "Arm": lead.name}
        | {f.label: f.value for f in facts},
        body=[
            sample_size_table(result),
            *main,
            *view.draw(result, sweep_figures),
            sweep_table(result, unit),
            *view.draw(arms, over_time, each_arm),
        ],
        diagnostics=further,
        settings=scenario_settings(scenario, without="design"),
    )


def _hba1c_headline(result: TrialResult) -> str:
    arms = "; ".join(
        f"with {arm.name}, {arm.means['last_hba1c_percent'].value:.2f} % and "
        f"{arm.means['confirmed_lows_per_year'].value:.2f}"
        for arm in result.arms
    )
    return (
        f"Mean HbA1c after {result.days // 7} weeks, and confirmed lows per patient-year: {arms}."
    )


def _safety_headline(result: TrialResult, lead: ArmResult, view: View) -> str:
    low, very_low = view.unit.show(LOW_MMOL_L), view.unit.show(VERY_LOW_MMOL_L)
    counts = (
        f"{lead.below_3_9:,} of {counted(result.people, 'virtual person', 'virtual people')} went "
        f"under {low}{while_treated(lead)}, and {lead.in_target:,} ended in the fasting target "
        "range."
    )
    if len(result.arms) == 1:
        return counts
    opening = f"Of the safest arms (by lows under {very_low}), {lead.name} reached target soonest."
    return f"{opening * (lead.reached_target > 0)} With {lead.name}, {counts}".lstrip()


def _facts(arm: ArmResult, trial_days: int, view: View) -> list[Fact]:
    def share(label: str, of: Quantity) -> Fact:
        return Fact(
            label, f"{100 * (of.value or 0):.1f} %", f"95 % interval {interval(of, 100, 1)}"
        )

    days, label = arm.median_days_to_target, "Median days to target"
    return [
        share(f"Under {view.unit.show(LOW_MMOL_L)}", arm.means["below_3_9"]),
        share(f"Ever under {view.unit.show(VERY_LOW_MMOL_L)}", arm.means["ever_below_3_0"]),
        share("Ends in target", arm.means["in_target"]),
        Fact(label, f"{days.value:g}", f"95 % interval {interval(days, 1, 0)}")
        if days.value is not None
        else Fact(label, "Not reached", f"in {trial_days} days", known=False),
    ]


def _median_days(arm: ArmResult) -> float:
    days = arm.median_days_to_target.value
    return math.inf if days is None else days


def _soonest_of_the_safest(arms: Sequence[ArmResult], people: int) -> ArmResult:
    """An overdose reaches target quickly, so speed counts only among arms with few serious lows."""
    limit = min(arm.ever_below_3_0 for arm in arms) + _AS_SAFE_SHARE * people
    safest = [arm for arm in arms if arm.ever_below_3_0 <= limit]
    return min(safest, key=lambda arm: (_median_days(arm), -arm.reached_target, arm.below_3_9))


def scenario_settings(scenario: Scenario, without: str = "") -> dict[str, str]:
    """A row for each table of the scenario, under its own names and so in mmol/L."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} = {json.dumps(item)}" for key, item in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else str(value)

    table = scenario.model_dump(mode="json", exclude_none=True, exclude={"format_version", without})
    return {name: text for name, value in table.items() if (text := shown(value))}


class _Column(NamedTuple):
    outcome: str
    label: str
    digits: int = 1
    scale: float = 1.0


def reports_hba1c(result: TrialResult) -> bool:
    """A shorter trial hardly moves it, and a result of version 0.1 has none."""
    return result.days >= _LEAST_DAYS_FOR_HBA1C and "last_hba1c_percent" in result.arms[0].means


def _tables(result: TrialResult, unit: GlucoseUnit) -> tuple[list[Table], list[Table]]:
    """The main ones, and those that a trial which reports HbA1c leaves to the diagnostics."""
    columns = _safety_columns(unit)
    rows = [[arm.name, *_cells(arm.means, columns)] for arm in result.arms]
    safety = Table("Shares of people", ["Arm", *(column.label for column in columns)], rows)
    columns = [
        _Column("last_fasting_mmol_l", f"Last fasting, {unit}", 1, unit.per_mmol_l),
        _Column("percent_in_range", "Time in range, %"),
        _Column("percent_below_3_9", f"Time under {unit.number(LOW_MMOL_L)}, %", 2),
        _Column("level_2_lows", "Level 2 lows", 2),
        _Column("final_dose_u", "Final dose, U"),
    ]
    means = _compared("Means over the whole trial", result.arms, columns)
    further = [means, _estimates(result.arms, unit)]
    if not reports_hba1c(result):
        return [safety, _target(result), *further], []
    main = [table(result, unit) for table in (_efficacy, _lows, _cgm)]
    return [*main, _target(result)], [safety, *further]


def sweep_table(result: TrialResult, unit: GlucoseUnit) -> Table:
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


def interval(quantity: Quantity, scale: float, digits: int) -> str:
    if quantity.low is None:
        return "unknown"
    high = "or more" if quantity.high is None else f"to {scale * quantity.high:z.{digits}f}"
    return f"{scale * quantity.low:z.{digits}f} {high}"


def with_interval(quantity: Quantity | None, scale: float, digits: int) -> str:
    if quantity is None or quantity.value is None:
        return "\N{EN DASH}"
    return f"{scale * quantity.value:z.{digits}f} ({interval(quantity, scale, digits)})"


def _cells(quantities: Mapping[str, Quantity], columns: Sequence[_Column]) -> list[str]:
    return [with_interval(quantities.get(c.outcome), c.scale, c.digits) for c in columns]


def _median(arm: ArmResult) -> str:
    days = arm.median_days_to_target
    return "not reached" if days.value is None else with_interval(days, 1, 0)


def _compared(
    title: str,
    arms: Sequence[ArmResult],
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


def _efficacy(result: TrialResult, unit: GlucoseUnit) -> Table:
    columns = [
        _HBA1C,
        _Column("hba1c_change_percent", "Change in HbA1c", 2),
        _Column("last_fasting_mmol_l", f"Fasting, {unit}", 1, unit.per_mmol_l),
        _DOSE,
    ]
    return _compared("At the end of the trial", result.arms, columns)


def _lows(result: TrialResult, unit: GlucoseUnit) -> Table:
    columns = [
        _Column("confirmed_lows_per_year", "Confirmed", 2),
        _Column("confirmed_night_lows_per_year", "Confirmed, nocturnal", 2),
        _Column("true_lows_per_year", f"All true lows under {unit.number(VERY_LOW_MMOL_L)}", 2),
    ]
    threshold = unit.show(result.scenario.outcomes.confirmed_below_mmol_l)
    caption = f"A low is confirmed by a finger-stick under {threshold}, when fasting or when felt."
    return _compared("Lows per patient-year", result.arms, columns, caption, by_ratio=True)


def _cgm(result: TrialResult, unit: GlucoseUnit) -> Table:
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


def _target(result: TrialResult) -> Table:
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


def _estimates(arms: Sequence[ArmResult], unit: GlucoseUnit) -> Table:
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


def sample_size_table(result: TrialResult) -> Table:
    """In the outcome's own unit, as the margin is."""
    if not (wanted := result.scenario.power):
        return Table("", [], [])
    aim = "superiority to" if wanted.margin is None else "non-inferiority to"
    margin = "" if wanted.margin is None else f", with a margin of {wanted.margin:g}"
    effect = "Simulated ratio" if wanted.outcome in RATES else "Simulated difference"
    rows = [
        [
            size.arm,
            with_interval(size.effect, 1, 2),
            " and ".join(f"{sd:.2f}" for sd in size.sd or ()),
            _count(size.per_arm),
            f"{_count(size.fewest)} to {_count(size.most)}" if size.fewest else "",
        ]
        for size in result.sample_sizes
    ]
    return Table(
        f"Participants needed to show {aim} {result.arms[0].name} in {wanted.outcome}{margin}",
        ["Arm", effect, "SDs", "In each arm", "Over the effect's interval"],
        rows,
        f"Parallel groups, {100 * wanted.power:g} % power, a two-sided alpha of {wanted.alpha:g}, "
        f"and {100 * wanted.dropout:g} % dropout.\nThe interval allows for the number of virtual "
        "people, not for errors in the model.",
    )


def _count(people: int | None) -> str:
    return "no number" if people is None else f"{people:,}"
