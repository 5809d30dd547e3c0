"""From a record and its fitted model to its lows and highs, each with a cause."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dosefit.core.arrays import Floats
from dosefit.episodes.background import Background
from dosefit.episodes.course import Course
from dosefit.episodes.evidence import Evidence
from dosefit.episodes.meals import read_log
from dosefit.episodes.result import Cause, Episode, Kind
from dosefit.episodes.suspects import Judge, find_suspects
from dosefit.physiology.type1 import BIN_MIN, BINS_PER_DAY, Type1Fit, unexplained_food_g
from dosefit.record import Record
from dosefit.record.lows import SeenBy, distinct_lows
from dosefit.record.metrics import events
from dosefit.record.units import HIGH_MMOL_L


class _Span(NamedTuple):
    start_min: float
    end_min: float
    kind: Kind
    extreme_min: float
    extreme_mmol_l: float
    seen_by: SeenBy


def find_episodes(
    record: Record,
    fit: Type1Fit,
    *,
    since_min: float = -np.inf,
    unexplained_g: Floats | None = None,
) -> tuple[Episode, ...]:
    """In order of time, from `since_min` on. What is usual is also taken from those days."""
    spans = sorted(span for span in _spans(record) if span.end_min >= since_min)
    if not spans:
        return ()
    since = min(fit.diary.t_min.searchsorted(since_min), np.flatnonzero(fit.diary.used)[-1])
    bins = np.arange(max(since // BINS_PER_DAY - 2, 0) * BINS_PER_DAY, len(fit.diary.t_min))
    diary = fit.diary.take(bins)
    unlogged_g = (unexplained_food_g(fit) if unexplained_g is None else unexplained_g)[bins]
    course = Course.replay(diary, fit.estimate)
    log = read_log(record, diary, course.ratio_g_per_u)
    background = Background.find(course, log, unlogged_g, diary.is_on_closed_loop(record))
    judge = Judge(course, background, find_suspects(course, log, background))
    evidence = Evidence(record, course, background)

    def episode(span: _Span, excluded: bool) -> Episode:
        first, last = diary.t_min.searchsorted(span[:2], "right").tolist()
        first -= 1
        cause: Cause = "unknown"
        if excluded:
            sentence = evidence.with_logs("This day is left out", span.start_min)
        elif span.seen_by == "note":
            sentence = "Only a note shows this low, and its time may not be the low's."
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
            extreme_mmol_l=None if np.isnan(span.extreme_mmol_l) else span.extreme_mmol_l,
            extreme_at=record.clock.to_datetime(span.extreme_min),
            seen_by=span.seen_by,
            cause=cause,
            evidence=sentence,
            excluded=excluded,
        )

    excluded = record.is_excluded(np.array([span.start_min for span in spans]))
    return tuple(map(episode, spans, excluded.tolist()))


def _spans(record: Record) -> Iterator[_Span]:
    for low in distinct_lows(record):
        yield _Span(low.start_min, low.end_min, "low", low.lowest_min, low.mmol_l, low.seen_by)
    sensor = record.sensor_mmol_l()
    highs = events(sensor, HIGH_MMOL_L, below=False)
    for start_min, end_min in zip(highs.start_min.tolist(), highs.end_min.tolist(), strict=True):
        own = sensor.between(start_min - BIN_MIN, end_min)
        at = own.values.argmax()
        yield _Span(start_min, end_min, "high", own.t_min[at], own.values[at], "sensor")
