"""The consensus CGM metrics (Battelino et al. 2019) and low and high events (2023)."""

from dataclasses import dataclass

import numpy as np

from dosefit.core.arrays import Bools, Floats, runs
from dosefit.record.series import Series
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MG_DL_PER_MMOL_L, VERY_LOW_MMOL_L

TIGHT_MMOL_L = 7.8
VERY_HIGH_MMOL_L = 13.9
EVENT_MIN = 15.0
"""An event starts after this long beyond a threshold, and ends after this long back."""
EXTENDED_MIN = 120.0
EXTENDED_HIGH_MIN = 90.0
"""An extended high is this long over 13.9 mmol/L, in all, within `EXTENDED_MIN`."""
BRIDGED_GAP_MIN = 45.0
_STEP_MIN = 5.0
SLOWEST_SENSOR_MIN, _NEARBY_STEPS = 15.0, 12
# The thresholds are 70 and 54 mg/dL, but 3.9 and 3.0 mmol/L, which is a little more.
_IN_MG_DL = {LOW_MMOL_L: 70 / MG_DL_PER_MMOL_L, VERY_LOW_MMOL_L: 54 / MG_DL_PER_MMOL_L}


@dataclass(frozen=True)
class CgmMetrics:
    """Shares are of time, and cumulative: `low_percent` includes the very low ones."""

    coverage_percent: float
    mean_mmol_l: float
    sd_mmol_l: float
    cv_percent: float
    gmi_percent: float
    very_low_percent: float
    low_percent: float
    in_range_percent: float
    tight_range_percent: float
    high_percent: float
    very_high_percent: float
    gri: float
    lbgi: float
    hbgi: float
    low_events: int
    very_low_events: int
    extended_low_events: int
    high_events: int
    very_high_events: int
    extended_high_events: int


@dataclass(frozen=True)
class GlucoseEvents:
    start_min: Floats
    end_min: Floats
    longest_run_min: Floats
    """The longest unbroken time beyond the threshold within each event."""

    def __len__(self) -> int:
        return len(self.start_min)


def is_below(mmol_l: Floats, threshold_mmol_l: float = LOW_MMOL_L) -> Bools:
    """Under the threshold in both units: neither 70 mg/dL nor 3.9 mmol/L is a low."""
    return mmol_l < _IN_MG_DL.get(threshold_mmol_l, threshold_mmol_l) - 1e-6


def is_above(mmol_l: Floats, threshold_mmol_l: float = HIGH_MMOL_L) -> Bools:
    return mmol_l > threshold_mmol_l + 1e-6


def cgm_metrics(sensor_mmol_l: Series, left_out_min: float = 0.0) -> CgmMetrics:
    """The metrics of at least one reading, such as `record.sensor_mmol_l()`.

    `left_out_min` of their span were left out on purpose, and do not lower the coverage.
    """
    t_min, g = sensor_mmol_l.t_min, sensor_mmol_l.values
    covered_min, span_min = _covered_min(t_min), np.ptp(t_min) - left_out_min
    minutes = _around_each_min(covered_min)

    def over_time(values: Floats | Bools) -> float:
        return float((minutes * values).sum() / minutes.sum())

    very_low, low = (100 * over_time(is_below(g, x)) for x in (VERY_LOW_MMOL_L, LOW_MMOL_L))
    loose, high, very_high = (
        100 * over_time(is_above(g, x)) for x in (TIGHT_MMOL_L, HIGH_MMOL_L, VERY_HIGH_MMOL_L)
    )
    mean = over_time(g)
    sd = (over_time((g - mean) ** 2) * len(g) / max(len(g) - 1, 1)) ** 0.5
    risk = 1.509 * (np.log(g * MG_DL_PER_MMOL_L) ** 1.084 - 5.381)
    gri = 3.0 * very_low + 2.4 * (low - very_low) + 1.6 * very_high + 0.8 * (high - very_high)
    coverage = float(covered_min.sum() / span_min) if span_min > 0 else 1.0
    lows, very_highs = events(sensor_mmol_l), events(sensor_mmol_l, VERY_HIGH_MMOL_L, below=False)
    return CgmMetrics(
        coverage_percent=100 * min(coverage, 1.0),
        mean_mmol_l=mean,
        sd_mmol_l=sd,
        cv_percent=100 * sd / mean,
        gmi_percent=3.31 + 0.02392 * mean * MG_DL_PER_MMOL_L,
        very_low_percent=very_low,
        low_percent=low,
        in_range_percent=100 - low - high,
        tight_range_percent=100 - low - loose,
        high_percent=high,
        very_high_percent=very_high,
        gri=min(gri, 100.0),
        lbgi=over_time(10 * np.minimum(risk, 0) ** 2),
        hbgi=over_time(10 * np.maximum(risk, 0) ** 2),
        low_events=len(lows),
        very_low_events=len(events(sensor_mmol_l, VERY_LOW_MMOL_L)),
        extended_low_events=int((lows.longest_run_min > EXTENDED_MIN).sum()),
        high_events=len(events(sensor_mmol_l, HIGH_MMOL_L, below=False)),
        very_high_events=len(very_highs),
        extended_high_events=_extended_highs(sensor_mmol_l),
    )


def events(
    sensor_mmol_l: Series, threshold_mmol_l: float = LOW_MMOL_L, below: bool = True
) -> GlucoseEvents:
    """The consensus events, on a 5-minute grid. A gap of over 45 minutes ends an event."""
    if not len(sensor_mmol_l):
        return GlucoseEvents(*np.empty((3, 0)))
    grid_min, g, seen = _on_grid(sensor_mmol_l)
    beyond = seen & (is_below if below else is_above)(g, threshold_mmol_l)
    found = grid_events(beyond, seen)
    origin_min = grid_min[0] if len(found) else 0.0
    return GlucoseEvents(
        origin_min + found.start_min, origin_min + found.end_min, found.longest_run_min
    )


def _on_grid(sensor_mmol_l: Series) -> tuple[Floats, Floats, Bools]:
    """The times of a 5-minute grid, glucose at them, and which are not in a long gap."""
    t_min = sensor_mmol_l.t_min
    grid_min = np.arange(np.ceil(t_min[0] / _STEP_MIN), t_min[-1] // _STEP_MIN + 1) * _STEP_MIN
    before, after = t_min.searchsorted(grid_min, side="right") - 1, t_min.searchsorted(grid_min)
    seen = t_min[after] - t_min[before] <= BRIDGED_GAP_MIN
    return grid_min, np.interp(grid_min, t_min, sensor_mmol_l.values), seen


def _extended_highs(sensor_mmol_l: Series) -> int:
    """Each lasts until glucose has been at or under 10 mmol/L for 15 minutes, or a long gap."""
    grid_min, g, seen = _on_grid(sensor_mmol_l)
    very_high_min = grid_min[seen & is_above(g, VERY_HIGH_MMOL_L)]
    steps, steps_back = round(EXTENDED_HIGH_MIN / _STEP_MIN), round(EVENT_MIN / _STEP_MIN)
    if len(very_high_min) < steps:
        return 0
    back = np.convolve(~is_above(g), np.ones(steps_back))[: len(g)] == steps_back
    ends_min = np.append(grid_min[back | ~seen], np.inf)
    firsts_min, lasts_min = very_high_min[: 1 - steps], very_high_min[steps - 1 :]
    enough = lasts_min - firsts_min < EXTENDED_MIN
    firsts_min, lasts_min = firsts_min[enough], lasts_min[enough]
    count = following = 0
    while following < len(firsts_min):
        count += 1
        following = int(
            firsts_min.searchsorted(ends_min[ends_min.searchsorted(lasts_min[following])])
        )
    return count


def grid_events(beyond: Bools, seen: Bools | None = None) -> GlucoseEvents:
    """The events among 5-minute steps that are `beyond` a threshold, timed from the first step."""
    found: list[tuple[int, int, int]] = []
    for start, end in runs(beyond).tolist():
        if found and (start - found[-1][1]) * _STEP_MIN < EVENT_MIN:
            first, last, longest = found[-1]
            if seen is None or seen[last:start].all():
                found[-1] = first, end, max(longest, end - start)
                continue
        if (end - start) * _STEP_MIN >= EVENT_MIN:
            found.append((start, end, end - start))
    return GlucoseEvents(*np.array(found).reshape(-1, 3).T * _STEP_MIN)


def minutes_of_each(t_min: Floats) -> Floats:
    """The time that each reading stands for, so that a faster sensor weighs no more."""
    return _around_each_min(_covered_min(t_min))[: len(t_min)]


def _around_each_min(covered_min: Floats) -> Floats:
    steps_min = np.maximum(covered_min, 1e-6) if len(covered_min) else np.array([_STEP_MIN])
    padded = np.concatenate([steps_min[:1], steps_min, steps_min[-1:]])
    return (padded[1:] + padded[:-1])[: len(covered_min) + 1] / 2


def _covered_min(t_min: Floats) -> Floats:
    """Each step between readings. Of a gap, only the interval of the sensor beside it counts."""
    steps_min = np.diff(t_min)
    if not len(steps_min) or steps_min.max() < 1.5 * min(steps_min.min(), SLOWEST_SENSOR_MIN):
        return steps_min
    shortest_min = min(np.quantile(steps_min, 0.1), SLOWEST_SENSOR_MIN)
    long = np.flatnonzero(steps_min >= 1.5 * shortest_min)
    padded = np.pad(steps_min, _NEARBY_STEPS, "reflect")
    runs = np.lib.stride_tricks.sliding_window_view(padded, _NEARBY_STEPS)
    sides = np.sort([runs[long], runs[long + _NEARBY_STEPS + 1]])
    usual_min = sides[..., 3 * _NEARBY_STEPS // 4].max(axis=0).clip(max=SLOWEST_SENSOR_MIN)
    steps_min[long] = np.where(steps_min[long] < 1.5 * usual_min, steps_min[long], usual_min)
    return steps_min
