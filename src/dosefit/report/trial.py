"""The report of `dosefit trial`."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dosefit.record.units import FASTING_RANGE_MMOL_L, LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report import plot
from dosefit.report.plot import Panel
from dosefit.report.record import shaded_range
from dosefit.report.section import Fact, Figure, Section, Table, View, counted
from dosefit.report.sweep import sweep_parts

if TYPE_CHECKING:
    from dosefit.trial import result as trial
    from dosefit.trial.result import ArmResult, Course, Curves, TrialResult
    from dosefit.trial.scenario import Scenario

_MOST_ARMS_BY_PERSON = 4
_AS_SAFE_SHARE = 0.01
SIMULATED = (
    "Simulated people are simpler than real ones: this compares methods, and proves none safe."
)


def describe(result: "TrialResult", view: View) -> Section:
    scenario, arms = result.scenario, result.arms
    low, very_low = view.unit.show(LOW_MMOL_L), view.unit.show(VERY_LOW_MMOL_L)
    lead = _soonest_of_the_safest(arms, result.people)
    headline = (
        f"{lead.below_3_9:,} of {counted(result.people, 'virtual person', 'virtual people')} went "
        f"under {low}{_while(lead)}, and {lead.in_target:,} ended in the fasting target range."
    )
    if len(arms) > 1:
        opening = (
            f"Of the safest arms (by lows under {very_low}), {lead.name} reached target soonest."
        )
        headline = f"{opening * (lead.reached_target > 0)} With {lead.name}, {headline}".lstrip()
    days = lead.median_days_to_target
    facts = [
        _share_fact(f"Under {low}", lead.means["below_3_9"]),
        _share_fact(f"Ever under {very_low}", lead.means["ever_below_3_0"]),
        _share_fact("Ends in target", lead.means["in_target"]),
        Fact("Median days to target", f"{days.value:g}", f"95 % interval {_ends(days, 1, 0)}")
        if days.value is not None
        else Fact("Median days to target", "Not reached", f"in {result.days} days", known=False),
    ]
    return Section(
        topic="Virtual trial",
        verdict="Simulated",
        headline=headline,
        facts=facts,
        rests_on=(
            f"{_people(result.people)} on the {scenario.cohort.body} simulator for "
            f"{result.days} days, with the same people and noise in every arm. Outcomes are judged "
            f"by true glucose. {SIMULATED}"
        ),
        overview={"People": f"{result.people:,}", "Arm": lead.name}
        | {f.label: f.value for f in facts},
        body=[
            *([_outcomes(arms, view)] if len(arms) > 1 else []),
            *sweep_parts(result, view),
            *_over_time(arms, view),
            *_each_arm(arms, view),
        ],
        diagnostics=[
            _means("Means", {arm.name: arm.means for arm in arms}, view),
            _means(
                f"Minus {arms[0].name}, person by person",
                {arm.name: arm.minus_first_arm for arm in arms[1:]},
                view,
            ),
            _estimates(arms, view),
        ],
        settings=scenario_settings(scenario, without="design"),
    )


def _people(count: int) -> str:
    return counted(count, "person", "people")


def _injects(arm: "ArmResult") -> bool:
    return arm.strategy != "pump-only"


def _while(arm: "ArmResult") -> str:
    return " on injections" if _injects(arm) else ""


def _median_days(arm: "ArmResult") -> float:
    days = arm.median_days_to_target.value
    return np.inf if days is None else days


def _soonest_of_the_safest(arms: Sequence["ArmResult"], people: int) -> "ArmResult":
    """An overdose reaches target quickly, so speed counts only among arms with few serious lows."""
    limit = min(arm.ever_below_3_0 for arm in arms) + _AS_SAFE_SHARE * people
    safest = [arm for arm in arms if arm.ever_below_3_0 <= limit]
    return min(safest, key=lambda arm: (_median_days(arm), -arm.reached_target, arm.below_3_9))


def _ends(figure: "trial.Quantity", scale: float, digits: int) -> str:
    if figure.low is None:
        return "unknown"
    low = f"{scale * figure.low:z.{digits}f}"
    return (
        f"{low} or more" if figure.high is None else f"{low} to {scale * figure.high:z.{digits}f}"
    )


def _cell(figure: "trial.Quantity", scale: float = 1, digits: int = 1) -> str:
    if figure.value is None:
        return "not reached"
    return f"{scale * figure.value:z.{digits}f} ({_ends(figure, scale, digits)})"


def _share_fact(label: str, share: "trial.Quantity") -> Fact:
    value = f"{100 * (share.value or 0):.1f} %"
    return Fact(label, value, f"95 % interval {_ends(share, 100, 1)}")


def _outcomes(arms: Sequence["ArmResult"], view: View) -> Table:
    low, very_low = view.unit.number(LOW_MMOL_L), view.unit.number(VERY_LOW_MMOL_L)
    shares = "ever_below_3_0", "below_3_9", "in_target"
    return Table(
        "The arms",
        [
            "Arm",
            "Median days to target",
            f"Ever under {very_low}, %",
            f"Under {low}, %",
            "Ends in target, %",
        ],
        [
            [arm.name, _cell(arm.median_days_to_target, digits=0)]
            + [_cell(arm.means[name], 100) for name in shares]
            for arm in arms
        ],
        "Shares of people, with 95 % intervals. Target is reached on the first of three mornings "
        "running in the fasting range, on injections; days on the pump count.",
    )


def _means(title: str, arms: Mapping[str, Mapping[str, "trial.Quantity"]], view: View) -> Table:
    unit = view.unit
    columns = {
        "last_fasting_mmol_l": (f"Last fasting, {unit}", unit.per_mmol_l, 1),
        "percent_in_range": ("Time in range, %", 1, 1),
        "percent_below_3_9": (f"Time under {unit.number(LOW_MMOL_L)}, %", 1, 2),
        "level_2_lows": ("Level 2 lows", 1, 2),
        "final_dose_u": ("Final dose, U", 1, 0),
    }
    rows = [
        [name, *(_cell(means[key], scale, digits) for key, (_, scale, digits) in columns.items())]
        for name, means in arms.items()
    ]
    header = ["Arm", *(label for label, _, _ in columns.values())]
    return Table(title, header, rows, "With 95 % intervals.")


def _estimates(arms: Sequence["ArmResult"], view: View) -> Table:
    rows = [
        [arm.name]
        + [
            "" if count is None else f"{count:,}"
            for count in (score.given, score.overdosed, score.in_range, score.interval_holds_truth)
        ]
        for arm in arms
        if (score := arm.estimate)
    ]
    low = f"Under {view.unit.number(LOW_MMOL_L)}"
    header = ["Arm", "Estimated", low, "In the fasting range", "Truth in the interval"]
    return Table("Where the first estimate would settle, in people", header, rows)


def _course(arm: "ArmResult") -> "Course":
    assert arm.course  # only the arms of a sweep have none
    return arm.course


def _over_time(arms: Sequence["ArmResult"], view: View) -> list[Figure]:
    if len(arms) == 1:
        return []

    def lines(daily: Callable[["Course"], Sequence[float]]) -> list[plot.Spec]:
        values = [daily(_course(arm)) for arm in arms]
        day = np.arange(len(values[0]))
        return [plot.nth_line(n, arm.name, day, values[n]) for n, arm in enumerate(arms)]

    fasting, doses = lines(lambda c: c.fasting_mmol_l[2]), lines(lambda c: c.dose_u[2])
    reached = lines(lambda c: [100 * share for share in c.reached_target])
    return [
        plot.figure(
            "The arms over time",
            f"Glucose and dose are medians. {shaded_range(view, FASTING_RANGE_MMOL_L)}",
            "Day",
            Panel("Reached target, %", reached, 190, {"range": [0, 102]}),
            plot.glucose_panel(view.unit, fasting, FASTING_RANGE_MMOL_L, "Fasting", 190),
            Panel("Injected, U a day", doses, 170, plot.FROM_ZERO),
        )
    ]


def _each_arm(arms: Sequence["ArmResult"], view: View) -> list[Figure]:
    limits = 2.0, 1.03 * max(max(_course(arm).fasting_mmol_l[-1]) for arm in arms)
    return [
        _person_by_person(arm, arm.curves, view)
        if arm.curves and number < _MOST_ARMS_BY_PERSON
        else _percentiles(arm, view, limits, half_width=len(arms) > 1)
        for number, arm in enumerate(arms)
    ]


def _percentiles(
    arm: "ArmResult", view: View, limits: tuple[float, float], half_width: bool
) -> Figure:
    course = _course(arm)
    fasting, doses = (
        [trace | {"showlegend": False} for trace in plot.spread(np.arange(len(rows[0])), rows)]
        for rows in (course.fasting_mmol_l, course.dose_u)
    )
    return plot.figure(
        arm.name,
        "Median, 25 to 75 % and 5 to 95 % of people.",
        "Day",
        plot.glucose_panel(view.unit, fasting, FASTING_RANGE_MMOL_L, "Fasting", 130, limits),
        Panel("U a day", doses * _injects(arm), 70, plot.FROM_ZERO),
        half_width=half_width,
    )


def _person_by_person(arm: "ArmResult", curves: "Curves", view: View) -> Figure:
    """Laid out as figures 2 to 4 of Engell 2022."""
    low = np.array(curves.below_3_9)
    limit = view.unit.number(LOW_MMOL_L)

    def lines(rows: "trial.Rows") -> list[plot.Spec]:
        values = np.array(rows)
        day = np.arange(values.shape[1]) / 24
        return [
            plot.many_lines("No low", day, values[~low], plot.faded(plot.GREY, 0.55), width=0.7),
            plot.many_lines(f"Under {limit}{_while(arm)}", day, values[low], plot.RED, width=1.4),
        ]

    last_day = len(curves.injected_u[0])
    threshold = plot.line("", [0, last_day], [LOW_MMOL_L] * 2, plot.INK, dash="dot", width=1)
    glucose = [*lines(curves.glucose_mmol_l), threshold]
    injected_u = np.array(curves.injected_u)[:, arm.first_injection_day :]
    days = np.broadcast_to(
        arm.first_injection_day + np.arange(injected_u.shape[1]), injected_u.shape
    )
    boxes = plot.points("Doses", days.ravel(), injected_u.ravel(), size=4)
    boxes = {key: boxes[key] for key in ("name", "x", "y", "marker")} | {
        "type": "box",
        "width": 0.3,
    }
    # Beside the boxes, so that one can see whether the lows had the outlying doses.
    marks = plot.points(
        "Their doses",
        days[low].ravel() + 0.25,
        injected_u[low].ravel(),
        plot.RED,
        symbol="x",
        size=5,
    )
    return plot.figure(
        f"{arm.name}: person by person",
        f"{_people(len(low))}, laid out as figures 2 to 4 of Engell et al. 2022: "
        "the lowest true glucose of each hour, the pump's fast-acting insulin, and the daily "
        f"injections. {shaded_range(view, FASTING_RANGE_MMOL_L)}",
        "Day",
        plot.glucose_panel(view.unit, glucose, FASTING_RANGE_MMOL_L),
        Panel("Pump, U/h", lines(curves.pump_u_per_h), 110, plot.FROM_ZERO),
        Panel("Injected, U", [boxes, marks] * _injects(arm), 130, plot.FROM_ZERO),
        x_axis={"range": [0, last_day]},
    )


def scenario_settings(scenario: "Scenario", without: str = "") -> dict[str, str]:
    """A row for each table of the scenario, under its own names and so in mmol/L."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} = {json.dumps(item)}" for key, item in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else str(value)

    table = scenario.model_dump(mode="json", exclude_none=True, exclude={"format_version", without})
    return {name: text for name, value in table.items() if (text := shown(value))}
