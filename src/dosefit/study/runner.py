"""The one way from paths to results: the people, the period and the unit, then an answer each."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from dosefit.core.addresses import source_name
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.results import Kind, Refusal, Result
from dosefit.readers import read_each_person
from dosefit.record import GlucoseUnit, Record
from dosefit.record.window import Moment, Periods

_MOST_THREADS = 4
_DIARY_BYTES = 20_000
"""Diaries are answered in turn: their work is all in Python, and threads would only slow it."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """How to read an input, and which part of it to answer for. See `dosefit.read`."""

    timezone: str | None = None
    date_order: str | None = None
    columns: Mapping[str, str] | None = None
    insulin: str | None = None
    long_acting: str | None = None
    people: Sequence[str] = ()
    """Only these of a table with a person column."""
    since: Moment | None = None
    until: Moment | None = None
    last: str | timedelta | None = None
    exclude: Periods = ()
    units: str | None = None
    """The unit in which glucose is shown, if it is not to be the file's own."""

    def read(self, path: str | os.PathLike[str]) -> dict[str, Record | InputError]:
        """The chosen people at that path, by source. A fault of the whole input is raised."""
        people = read_each_person(
            path,
            timezone=self.timezone,
            date_order=self.date_order,
            columns=self.columns,
            insulin=self.insulin,
            long_acting=self.long_acting,
        )
        sources = {source.casefold(): source for source in people}
        chosen = [sources.get(f"{source_name(path)}#{name}".casefold()) for name in self.people]
        if None in chosen:
            raise InputError(
                "bad_option",
                f"{source_name(path)} is no table of several people with each one that `people` "
                "names. `dosefit inspect` lists its people.",
            )
        return {source: people[source] for source in chosen if source} or people

    def part_of(self, record: Record) -> Record:
        unit = GlucoseUnit.named(self.units) if self.units else record.unit
        return replace(record.window(self.since, self.until, self.last, self.exclude), unit=unit)

    def answer(
        self,
        source: str,
        read: Record | DosefitError,
        method: Callable[[Record], Result],
        kind: Kind | None = None,
    ) -> Result:
        """The method's result for the chosen part of a record. Any fault becomes a `Refusal`."""
        if isinstance(read, DosefitError):
            return Refusal.from_error(source, read, kind)
        part = None
        try:
            return method(part := self.part_of(read))
        except DosefitError as error:
            refusal = Refusal.from_error(source, error, kind)
            return refusal.about(part) if part else refusal


def answer_each(
    paths: Iterable[str | os.PathLike[str]],
    method: Callable[[Record], Result],
    *,
    kind: Kind | None = None,
    if_several_people: str | None = None,
    **selection: Any,
) -> Iterator[Result]:
    """The result of `method` for each person at the paths, in order. One fault stops no other.

    `selection` has the options of `read`, and `people` and `units`. `kind` goes into the refusal
    of an unusable input. With `if_several_people`, which is the remedy to give, a table of several
    people is refused instead of being answered person by person.
    """
    chosen = Selection(**selection)

    def one_person(source: str, read: Record | DosefitError) -> Result:
        return chosen.answer(source, read, method, kind)

    def one_path(path: str | os.PathLike[str]) -> Iterable[Result]:
        try:
            people = chosen.read(path)
            if len(people) > 1 and if_several_people:
                cause = f"{source_name(path)} holds {len(people)} people, by its person column."
                mistaken = "If that column names no people, give `columns` ignore=ITS_NAME."
                raise InputError("several_people", f"{cause} {if_several_people} {mistaken}")
        except DosefitError as error:
            return [one_person(os.fspath(path), error)]
        if len(people) == 1:  # at once, not after every other path has been read
            return [one_person(*people.popitem())]
        sensor = any(isinstance(p, Record) and len(p.glucose_mmol_l) for p in people.values())
        return (pool.map if sensor else map)(one_person, people, people.values())

    paths, pool = list(paths), ThreadPoolExecutor(_MOST_THREADS)
    try:
        for results in (map if all(map(_is_small, paths)) else pool.map)(one_path, paths):
            yield from results
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _is_small(path: str | os.PathLike[str]) -> bool:
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a long name)
    return is_file and Path(path).stat().st_size < _DIARY_BYTES
