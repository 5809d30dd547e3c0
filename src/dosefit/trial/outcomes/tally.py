"""What is kept of an arm as chunks of people finish: counts, and a few numbers for each person."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dosefit.core.arrays import Floats, Ints
from dosefit.record import Record
from dosefit.simulation.settings import STEPS_PER_DAY, STEPS_PER_H
from dosefit.trial.arm import ArmRun
from dosefit.trial.outcomes import intervals
from dosefit.trial.outcomes.measures import (
    Columns,
    Glycation,
    background,
    endpoints,
    outcomes,
    score_estimate,
)
from dosefit.trial.result import (
    PERCENTILES,
    ArmResult,
    Course,
    EstimateScore,
    PersonCurves,
    Quantity,
)
from dosefit.trial.setup.conduct import RATES, Arm

_CURVES_PEOPLE, _CURVES_MOST_DAYS = 100, 10
# Histograms add up exactly, whatever the chunks. The last bin holds all beyond it.
_BINS, _GLUCOSE_BIN_MMOL_L, _DOSE_BIN_U = 500, 0.05, 0.5


@dataclass
class Tally:
    first_injection_day: int
    fasting_counts: Ints
    dose_counts: Ints
    outcomes: list[Columns]
    others: list[Columns]
    curves: list[dict[str, Floats]]
    records: dict[int, Record]

    @classmethod
    def of(cls, run: ArmRun, before: Glycation, keep: frozenset[int]) -> Self:
        numbers = run.people.draws.numbers
        scores = score_estimate(run.people, run.estimate) if run.estimate else {}
        drawn = int((numbers < _CURVES_PEOPLE).sum())
        short = run.prescribed_u.shape[1] <= _CURVES_MOST_DAYS
        return cls(
            run.first_injection_day,
            _histograms(run.fasting_mmol_l, _GLUCOSE_BIN_MMOL_L),
            _histograms(run.prescribed_u, _DOSE_BIN_U),
            [outcomes(run) | endpoints(run, before)],
            [background(run) | {"first_hba1c_percent": before.hba1c_percent} | scores],
            [_curves(run, drawn)] if drawn and short else [],
            {n: run.simulation.record(i) for i, n in enumerate(numbers.tolist()) if n in keep},
        )

    @property
    def people(self) -> int:
        return int(self.fasting_counts[0].sum())

    def add(self, later: Self) -> None:
        self.fasting_counts = self.fasting_counts + later.fasting_counts
        self.dose_counts = self.dose_counts + later.dose_counts
        self.outcomes += later.outcomes
        self.others += later.others
        self.curves += later.curves
        self.records |= later.records

    def columns(self) -> Columns:
        return _joined(self.outcomes) | _joined(self.others)

    def result(self, arm: Arm, first: Self) -> ArmResult:
        columns, ours, theirs = self.columns(), self.comparable(), first.comparable()
        counted = ("below_3_9", "in_target", "ever_below_3_0", "reached_target")
        days = np.arange(len(self.fasting_counts))
        return ArmResult(
            name=arm.label,
            strategy=arm.strategy,
            first_injection_day=self.first_injection_day,
            **{name: int(columns[name].sum()) for name in counted},
            median_days_to_target=intervals.median(columns["days_to_target"]),
            estimate=_estimate_score(columns) if "estimate_u" in columns else None,
            means={name: _mean(name, values) for name, values in ours.items()},
            minus_first_arm={
                name: intervals.difference(values, theirs[name])
                for name, values in ours.items()
                if name in theirs and self is not first
            },
            ratio_to_first_arm={
                name: intervals.ratio(ours[name], theirs[name])
                for name in RATES
                if self is not first
            },
            course=Course(
                fasting_mmol_l=_percentiles(self.fasting_counts, _GLUCOSE_BIN_MMOL_L),
                dose_u=_percentiles(self.dose_counts, _DOSE_BIN_U),
                reached_target=[(columns["days_to_target"] <= day).mean() for day in days],
            ),
            curves=self._shown_curves(columns),
        )

    def comparable(self) -> Columns:
        """For a mean, those who never reach target count as reaching it at the trial's end."""
        columns, others = _joined(self.outcomes), _joined(self.others)
        last_day = len(self.dose_counts)
        columns["days_to_target"] = np.minimum(columns["days_to_target"], last_day)
        scores = others.keys() & {"estimate_overdosed", "estimate_in_range"}
        return columns | {name: others[name] for name in sorted(scores)}

    def _shown_curves(self, columns: Columns) -> PersonCurves | None:
        if not self.curves:
            return None
        rows = {name: values.round(2).tolist() for name, values in _joined(self.curves).items()}
        return PersonCurves(**rows, below_3_9=columns["below_3_9"][:_CURVES_PEOPLE].tolist())


def _joined(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _mean(name: str, values: Any) -> Quantity:
    if values.dtype == bool:
        return intervals.share(values)
    return intervals.mean(values, least=-np.inf if name == "hba1c_change_percent" else 0)


def _estimate_score(columns: Columns) -> EstimateScore:
    ratios = columns["interval_ratio"][~np.isnan(columns["interval_ratio"])]
    return EstimateScore(
        given=int((~np.isnan(columns["estimate_u"])).sum()),
        overdosed=int(columns["estimate_overdosed"].sum()),
        in_range=int(columns["estimate_in_range"].sum()),
        interval_holds_truth=int(columns["interval_holds_truth"].sum()) if len(ratios) else None,
        median_interval_ratio=intervals.median(ratios).value,
    )


def _histograms(values: Floats, width: float) -> Ints:
    """[people, days] -> [days, bins]"""
    days = values.shape[1]
    bins = np.minimum(np.round(values / width), _BINS - 1).astype(np.int64)
    cells = (bins + _BINS * np.arange(days)).ravel()
    return np.bincount(cells, minlength=days * _BINS).reshape(days, _BINS)


def _percentiles(counts: Ints, width: float) -> list[list[float]]:
    reached = 100 * counts.cumsum(axis=1)
    bins = [(reached >= percent * counts[0].sum()).argmax(axis=1) for percent in PERCENTILES]
    return np.round(width * np.array(bins), 2).tolist()


def _curves(run: ArmRun, people: int) -> dict[str, Floats]:
    glucose = run.glucose_mmol_l[:people]
    rates = run.basal_u_per_h[:people, : run.first_injection_day * STEPS_PER_DAY]
    lowest = glucose[:, 1:].reshape(people, -1, STEPS_PER_H).min(axis=2)
    return {
        "glucose_mmol_l": np.hstack([glucose[:, :1], lowest]),
        "pump_u_per_h": rates.reshape(people, -1, STEPS_PER_H).mean(axis=2),
        "injected_u": run.injected_u[:people],
    }
