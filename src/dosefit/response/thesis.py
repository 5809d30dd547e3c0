"""The method of Bauerle 2016: glucose as a sum of smoothed step responses. Its equation numbers.

Each problem is reduced to the triangular factors of up to ten blocks of days. Every fit, score
and interval is then a small problem, and daily offsets cost nothing: they are projected out.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtrit

from dosefit.core.arrays import Bools, Floats, Ints
from dosefit.core.errors import NoAnswerError
from dosefit.core.results import Alert
from dosefit.physiology.type1 import BIN_MIN, Diary, read_diary
from dosefit.physiology.type1.intake import convolve
from dosefit.record import Record, grid
from dosefit.record.units import MIN_PER_DAY, MIN_PER_H
from dosefit.response.curves import CSF, CURVE_MIN, ISF, RATIO, largest, last_week, settled
from dosefit.response.result import (
    Band,
    ResponseCurves,
    Score,
    ThesisOptions,
    ThesisResult,
    numbers,
)

_FOR_COMPARISON = "The thesis's figures are for comparison: they are often far off."
LUNCH_HOURS = (11.0, 15.0)
_BLOCKS = 10
_FITTED_SHARE = 0.7


def step_kernels(t_min: Floats, count: int, spacing_min: float, width_min: float) -> Floats:
    """Equation 2 at each centre, one row a kernel. Nothing acts before it is taken."""
    centres_min = spacing_min * np.arange(1, count + 1)
    return ndtr((t_min - np.c_[centres_min]) / width_min) * (t_min > 0)


def _kernels(t_min: Floats, options: ThesisOptions, liver: bool = False) -> Floats:
    """The liver's kernels are stretched over the day between two of its events."""
    stretch = MIN_PER_DAY / (options.kernels * options.spacing_min) if liver else 1
    return step_kernels(t_min / stretch, options.kernels, options.spacing_min, options.width_min)


def model_matrix(diary: Diary, options: ThesisOptions) -> Floats:
    """Equation 8 with a column for each weight: carbs, then insulin, then the liver."""
    midnights = np.sign(np.diff(diary.wall_min // MIN_PER_DAY, prepend=-np.inf))
    reach = 1 + 6 * options.width_min / (options.kernels * options.spacing_min)
    columns = []
    for amounts, liver in (diary.carbs_g, False), (-diary.insulin_u, False), (midnights, True):
        span_min = MIN_PER_DAY if liver else options.kernels * options.spacing_min
        lags_min = np.arange(0, reach * span_min + BIN_MIN, BIN_MIN)[: len(amounts)]
        rises = np.diff(_kernels(lags_min, options, liver), prepend=0)
        columns.append(convolve(amounts, rises).cumsum(axis=1))
    return np.vstack(columns).T


@dataclass(frozen=True)
class Problem:
    """Least squares of `readings` on `matrix`, with a free offset for each day or with none."""

    matrix: Floats
    readings: Floats
    day: Ints
    offsets: bool
    factors: Floats
    """Of [matrix, readings] without its offsets, one for each block of days."""

    @classmethod
    def of(cls, matrix: Floats, readings: Floats, day: Ints, offsets: bool) -> "Problem":
        day = np.unique(day, return_inverse=True)[1]
        days, width = day.max() + 1, matrix.shape[1] + 1
        block = day * min(days, _BLOCKS) // days
        factors = np.zeros((block.max() + 1, width, width))
        for number, factor in enumerate(factors):
            rows = block == number
            both = np.c_[matrix[rows], readings[rows]]
            if offsets:
                both -= _daily_means(both, day[rows])
            factor[: len(both)] = _triangle(both)
        return cls(matrix, readings, day, offsets, factors)

    def solve(self, nonnegative: bool, blocks: Any = slice(None)) -> Floats:
        """Equation 9, or 11."""
        factor = _triangle(np.vstack(self.factors[blocks]))
        norms = np.linalg.norm(factor[:, :-1], axis=0)
        # What is left of a column that the offsets explain is rounding error.
        scales = np.where(norms > 1e-9 * norms.max(), norms, np.inf)
        A, b = factor[:, :-1] / scales, factor[:, -1]
        if not nonnegative:
            return np.linalg.lstsq(A, b, rcond=1e-10)[0] / scales
        from scipy.optimize import nnls  # slow to import, and the default method has no use for it

        return nnls(A, b, maxiter=100 * len(b))[0] / scales

    def explained(self, weights: Floats, blocks: Any = slice(None)) -> float:
        """One less equation 10. The baseline is the same problem with no weights."""
        residual = np.linalg.norm(self.factors[blocks] @ np.append(weights, -1))
        return float(1 - residual / (np.linalg.norm(self.factors[blocks][..., -1]) + 1e-9))

    def fitted(self, weights: Floats) -> Floats:
        responses = self.matrix @ weights
        return (
            responses
            + self.offsets * _daily_means(np.c_[self.readings - responses], self.day)[:, 0]
        )

    def score(self, data: Any, model: Any) -> Score:
        nonnegative, split = model == "non-negative", round(_FITTED_SHARE * len(self.factors))
        earlier = self.solve(nonnegative, slice(split))
        return Score(
            data=data,
            model=model,
            explained=self.explained(self.solve(nonnegative)),
            explained_later=self.explained(earlier, slice(split, None)),
        )


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _daily_means(columns: Floats, day: Ints) -> Floats:
    day = day - day.min()
    sums = np.transpose([np.bincount(day, column) for column in columns.T])
    return (sums / np.c_[np.bincount(day)])[day]


def fit_thesis(record: Record, options: ThesisOptions) -> ThesisResult:
    diary = read_diary(record)
    matrix = model_matrix(diary, options)
    edges_min = np.append(diary.t_min, diary.t_min[-1] + BIN_MIN) - BIN_MIN / 2
    read = diary.used & (grid.counts(record.sensor_mmol_l(), edges_min) > 0)
    hours = options.hours or LUNCH_HOURS
    since_opening_min = diary.wall_min - hours[0] * MIN_PER_H
    open_min = ((hours[1] - hours[0]) % 24 or 24) * MIN_PER_H
    in_subset = read & (since_opening_min % MIN_PER_DAY < open_min)

    def problems(rows: Bools, wall_min: Floats) -> list[Problem]:
        """Without and with offsets; none unless two days have readings."""
        parts = (
            matrix[rows],
            diary.glucose_mmol_l[rows],
            (wall_min[rows] // MIN_PER_DAY).astype(int),
        )
        return [Problem.of(*parts, offsets) for offsets in (False, True) if len(set(parts[2])) > 1]

    def stretch(rows: Bools, fits: dict[str, Floats]) -> Any:
        spread_out = np.full((len(fits), len(rows)), np.nan)
        spread_out[:, rows] = list(fits.values())
        readings = np.where(rows, diary.glucose_mmol_l, np.nan)
        return last_week(
            record.clock, diary.t_min, readings, dict(zip(fits, spread_out, strict=True))
        )

    whole, subset = problems(read, diary.wall_min), problems(in_subset, since_opening_min)
    if not (chosen := subset if options.hours else whole):
        raise NoAnswerError("too_little_data", "Under two days have readings in those hours.")
    plain, offset = whole
    kernels = _kernels(CURVE_MIN, options)
    figure_1 = {"without offsets": plain, "with offsets": offset}
    figure_2, figure_3, scores = {}, None, _scores("all", plain) + _scores("offsets", offset)
    if subset:
        loose, free, signed = subset[0].solve(False), subset[1].solve(False), subset[1].solve(True)
        for name, weights in (
            ("without offsets", loose),
            ("with offsets", free),
            ("non-negative", signed),
        ):
            figure_2[name] = numbers(weights[: options.kernels] @ kernels)
        fits = {"least squares": free, "non-negative": signed, "no model": 0 * free}
        figure_3 = stretch(in_subset, {name: subset[1].fitted(w) for name, w in fits.items()})
        scores += _scores("subset", subset[1])
    return ThesisResult(
        source=record.source,
        **_responses(chosen[options.daily_offsets], options, diary.has_counted_carbs),
        days=diary.days,
        alerts=(Alert(code="for_comparison", message=_FOR_COMPARISON),),
        notes=diary.notes,
        stretch=stretch(read, {name: p.fitted(p.solve(False)) for name, p in figure_1.items()}),
        options=options,
        scores=tuple(scores),
        subset_hours=hours,
        subset_carbs_mmol_l_per_g=figure_2,
        subset_stretch=figure_3,
    )


def _scores(data: Literal["all", "offsets", "subset"], problem: Problem) -> list[Score]:
    """The model and its controls. With offsets, the daily average is the baseline itself."""
    controls = {"random": np.random.default_rng(0).standard_normal(problem.matrix.shape)}
    if not problem.offsets:
        controls["average"] = np.ones((len(problem.readings), 1))
    return [problem.score(data, model) for model in ("least squares", "non-negative")] + [
        Problem.of(matrix, problem.readings, problem.day, problem.offsets).score(data, model)
        for model, matrix in controls.items()
    ]


def _responses(problem: Problem, options: ThesisOptions, counted: bool) -> dict[str, Any]:
    """The curves and figures. Intervals are by the jackknife over the blocks of days."""
    count = len(problem.factors)
    kept = np.vstack([np.ones(count, bool), ~np.eye(count, dtype=bool)])
    weights = np.array([problem.solve(options.nonnegative, blocks) for blocks in kept])
    carbs, insulin, liver = np.split(weights, 3, axis=1)
    rise, drop = (part @ _kernels(CURVE_MIN, options) for part in (carbs, insulin))

    def around(quantity: Floats) -> Floats:
        reach = stdtrit(count - 1, 0.95) * np.sqrt((count - 1) * quantity[1:].var(axis=0))
        return np.array([quantity[0], quantity[0] - reach, quantity[0] + reach])

    keys: dict[str, Any] = dict.fromkeys([CSF, RATIO, f"{CSF}_interval", f"{RATIO}_interval"])
    figures = {ISF: largest(drop)} | ({CSF: largest(rise)} if counted else {})
    if counted and settled(drop)[0] > 0 and (settled(rise) > 0).all():
        figures[RATIO] = settled(drop) / settled(rise)
    for key, figure in figures.items():
        keys[key], *keys[f"{key}_interval"] = around(figure).clip(0).tolist()
    hourly_min = np.arange(0, MIN_PER_DAY + 1, MIN_PER_H)
    return keys | {
        "curves": ResponseCurves(
            minutes=numbers(CURVE_MIN),
            insulin_mmol_l_per_u=Band.of(*0 - around(drop)),
            carbs_mmol_l_per_g=Band.of(*around(rise)) if counted else None,
        ),
        "liver_mmol_l": numbers(liver[0] @ _kernels(hourly_min, options, liver=True)),
    }
