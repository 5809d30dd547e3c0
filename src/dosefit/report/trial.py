"""The report of `dosefit trial`."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dosefit.record.units import LOW_MMOL_L, VERY_LOW_MMOL_L
from dosefit.report import trial_tables as tables
from dosefit.report.section import Fact, Section, View, counted
from dosefit.report.sweep import sweep_figures
from dosefit.report.trial_charts import each_arm, over_time, while_treated
from dosefit.report.trial_power import sample_size_table

if TYPE_CHECKING:
    from dosefit.trial.result import ArmResult, Quantity, TrialResult
    from dosefit.trial.setup.scenario import Scenario

_AS_SAFE_SHARE, _MOST_ARMS_IN_HEADLINE = 0.01, 4
SIMULATED = (
    "Simulated people are simpler than real ones: this compares methods, and proves none safe."
)


def describe(result: "TrialResult", view: View) -> Section:
    scenario, arms, unit = result.scenario, result.arms, view.unit
    lead = _soonest_of_the_safest(arms, result.people)
    facts = _facts(lead, result.days, view)
    by_hba1c = tables.reports_hba1c(result) and len(arms) <= _MOST_ARMS_IN_HEADLINE
    return Section(
        topic="Virtual trial",
        verdict="Simulated",
        headline=_hba1c_headline(result) if by_hba1c else _safety_headline(result, lead, view),
        facts=[] if by_hba1c else facts,
        rests_on=" ".join(
            [
                f"{counted(result.people, 'person', 'people')} on the {scenario.cohort.body} "
                f"simulator for {result.days} days, with the same people and noise in every arm. "
                "Outcomes are judged by true glucose, except confirmed lows and CGM metrics.",
                *result.notes,
                SIMULATED,
            ]
        ),
        overview={"People": f"{result.people:,}", "Arm": lead.name}
        | {f.label: f.value for f in facts},
        body=[
            sample_size_table(result),
            *tables.main_tables(result, unit),
            *sweep_figures(result, view),
            tables.sweep_table(result, unit),
            *over_time(arms, view),
            *each_arm(arms, view),
        ],
        diagnostics=tables.further_tables(result, unit),
        settings=scenario_settings(scenario, without="design"),
    )


def _hba1c_headline(result: "TrialResult") -> str:
    arms = "; ".join(
        f"with {arm.name}, {arm.means['last_hba1c_percent'].value:.2f} % and "
        f"{arm.means['confirmed_lows_per_year'].value:.2f}"
        for arm in result.arms
    )
    return (
        f"Mean HbA1c after {result.days // 7} weeks, and confirmed lows per patient-year: {arms}."
    )


def _safety_headline(result: "TrialResult", lead: "ArmResult", view: View) -> str:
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


def _facts(arm: "ArmResult", trial_days: int, view: View) -> list[Fact]:
    def share(label: str, of: "Quantity") -> Fact:
        interval = f"95 % interval {tables.interval(of, 100, 1)}"
        return Fact(label, f"{100 * (of.value or 0):.1f} %", interval)

    days, label = arm.median_days_to_target, "Median days to target"
    return [
        share(f"Under {view.unit.show(LOW_MMOL_L)}", arm.means["below_3_9"]),
        share(f"Ever under {view.unit.show(VERY_LOW_MMOL_L)}", arm.means["ever_below_3_0"]),
        share("Ends in target", arm.means["in_target"]),
        Fact(label, f"{days.value:g}", f"95 % interval {tables.interval(days, 1, 0)}")
        if days.value is not None
        else Fact(label, "Not reached", f"in {trial_days} days", known=False),
    ]


def _median_days(arm: "ArmResult") -> float:
    days = arm.median_days_to_target.value
    return math.inf if days is None else days


def _soonest_of_the_safest(arms: Sequence["ArmResult"], people: int) -> "ArmResult":
    """An overdose reaches target quickly, so speed counts only among arms with few serious lows."""
    limit = min(arm.ever_below_3_0 for arm in arms) + _AS_SAFE_SHARE * people
    safest = [arm for arm in arms if arm.ever_below_3_0 <= limit]
    return min(safest, key=lambda arm: (_median_days(arm), -arm.reached_target, arm.below_3_9))


def scenario_settings(scenario: "Scenario", without: str = "") -> dict[str, str]:
    """A row for each table of the scenario, under its own names and so in mmol/L."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key} = {json.dumps(item)}" for key, item in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else str(value)

    table = scenario.model_dump(mode="json", exclude_none=True, exclude={"format_version", without})
    return {name: text for name, value in table.items() if (text := shown(value))}
