"""The participants that a real trial would need, as a table."""

from typing import TYPE_CHECKING

from dosefit.report.section import Table
from dosefit.report.trial_tables import with_interval
from dosefit.trial.setup.conduct import RATES

if TYPE_CHECKING:
    from dosefit.trial.result import SampleSize, TrialResult
    from dosefit.trial.setup.conduct import Power


def sample_size_table(result: "TrialResult") -> Table:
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
    reasons = dict.fromkeys(_reason(size, wanted) for size in result.sample_sizes)
    return Table(
        f"Participants needed to show {aim} {result.arms[0].name} in {wanted.outcome}{margin}",
        ["Arm", effect, "SDs", "In each arm", "Over the effect's interval"],
        rows,
        f"Parallel groups, {100 * wanted.power:g} % power, a two-sided alpha of {wanted.alpha:g}, "
        f"and {100 * wanted.dropout:g} % dropout.\nThe interval allows for the number of virtual "
        f"people, not for errors in the model.{''.join(reasons)}",
    )


def _count(people: int | None) -> str:
    return "no number" if people is None else f"{people:,}"


def _reason(size: "SampleSize", wanted: "Power") -> str:
    if size.per_arm:
        return ""
    if not (size.sd and any(size.sd)):
        return "\nAn arm has too few events, or no spread. Simulate more people or more weeks."
    if wanted.margin is None:
        return "\nAn arm that is not better cannot be shown superior. Give a margin with `margin`."
    return "\nAn arm that is worse by the margin cannot be shown non-inferior."
