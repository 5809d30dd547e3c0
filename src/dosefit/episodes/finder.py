"""From a record and its fitted model to its lows and highs, each with a cause."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from dosefit.episodes.background import Background
from dosefit.episodes.course import Course
from dosefit.episodes.evidence import Evidence
from dosefit.episodes.meals import read_log
from dosefit.episodes.result import Cause, Episode, Kind
from dosefit.episodes.suspects import find_suspects
from dosefit.episodes.verdict import Judge
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, Type1Fit, Unexplained, infer_unexplained
from dosefit.record import Record, Series
from dosefit.record.metrics import EVENT_MIN, events, is_below
from dosefit.record.units import HIGH_MMOL_L, LOW_MMOL_L, MIN_PER_H
from dosefit.replay.closed_loop import is_closed_loop


class _Span(NamedTuple):
    start_min: float
    end_min: float
    kind: Kind
    extreme_min: float
    extreme_mmol_l: float
    seen_by: Literal["sensor", "meter"]


def find_episodes(
    record: Record,
    fit: Type1Fit,
    *,
    since_min: float = -np.inf,
    unexplained: Unexplained | None = None,
) -> tuple[Episode, ...]:
    """In order of time, from `since_min` on. What is usual is also taken from those days."""
    spans = sorted(span for span in _spans(record) if span.end_min >= since_min)
    if not spans:
        return ()
    since = min(fit.diary.t_min.searchsorted(since_min), np.flatnonzero(fit.diary.used)[-1])
    bins = np.arange(max(since // BINS_PER_DAY - 2, 0) * BINS_PER_DAY, len(fit.diary.t_min))
    diary, unlogged_g = fit.diary.take(bins), (unexplained or infer_unexplained(fit)).food_g[bins]
    course = Course.replay(diary, fit.estimate)
    log = read_log(record, diary, course.ratio_g_per_u)
    background = Background.find(course, log, unlogged_g, is_closed_loop(record, diary))
    judge = Judge(course, background, find_suspects(course, log, background))
    evidence = Evidence(record, course, background)

    def episode(span: _Span, excluded: bool) -> Episode:
        first, last = diary.t_min.searchsorted(span[:2], "right").tolist()
        first -= 1
        cause: Cause = "unknown"
        if excluded:
            sentence = evidence.with_logs("This day is left out", span.start_min)
        elif first < 0 or span.start_min - diary.t_min[first] >= BIN_MIN:
            sentence = evidence.with_logs("There are too few sensor readings", span.start_min)
        else:
            verdict = judge.verdict(span.kind, first, max(last - 1, first + 1))
            cause = verdict.cause
            sentence = evidence.sentence(span.kind, verdict, first, span.start_min)
        return Episode(
            kind=span.kind,
            start=record.clock.to_datetime(span.start_min),
            end=record.clock.to_datetime(span.end_min),
            extreme_mmol_l=span.extreme_mmol_l,
            extreme_at=record.clock.to_datetime(span.extreme_min),
            seen_by=span.seen_by,
            cause=cause,
            evidence=sentence,
            excluded=excluded,
        )

    excluded = record.is_excluded(np.array([span.start_min for span in spans]))
    return tuple(map(episode, spans, excluded.tolist()))


def _spans(record: Record) -> Iterator[_Span]:
    """The sensor's consensus events, and the lows that only finger-sticks show."""
    sensor, meter = record.sensor_mmol_l(), record.meter_mmol_l
    sticks = meter[is_below(meter.values)]
    alone = np.ones(len(sticks), dtype=bool)
    kinds: tuple[tuple[Kind, float], ...] = ("low", LOW_MMOL_L), ("high", HIGH_MMOL_L)
    for kind, threshold in kinds:
        found = events(sensor, threshold, below=kind == "low")
        for start_min, end_min in zip(
            found.start_min.tolist(), found.end_min.tolist(), strict=True
        ):
            readings = [sensor.between(start_min - BIN_MIN, end_min)]
            if kind == "low":
                near = slice(
                    *sticks.t_min.searchsorted([start_min - EVENT_MIN, end_min + EVENT_MIN])
                )
                readings.append(sticks[near])
                alone[near] = False
            yield _Span(start_min, end_min, kind, *_extreme(kind, readings), "sensor")
    sticks = sticks[alone]
    firsts = np.flatnonzero(np.diff(sticks.t_min, prepend=-np.inf) > MIN_PER_H).tolist()
    for first, last in zip(firsts, [*firsts[1:], len(sticks)], strict=False):
        run = sticks[first:last]
        yield _Span(run.t_min[0], run.t_min[-1], "low", *_extreme("low", [run]), "meter")


def _extreme(kind: Kind, readings: list[Series]) -> tuple[float, float]:
    t_min = np.concatenate([one.t_min for one in readings])
    values = np.concatenate([one.values for one in readings])
    at = values.argmin() if kind == "low" else values.argmax()
    return float(t_min[at]), float(values[at])
