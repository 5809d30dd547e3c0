"""What the commands that read records share: their options, and one answer per person."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, cast

import typer

from dosefit.cli.terminal import alerts_text, say, say_error, say_json, table_text
from dosefit.core.addresses import source_name
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.files import REPORT, SUMMARY, Output, check_outputs

if TYPE_CHECKING:
    from dosefit.core.results import Refusal, Result
    from dosefit.record import Record
    from dosefit.report.sections import Person

R = TypeVar("R", bound="Result")

_MOST_THREADS = 4
_PATH_HELP = "One person's file, folder, zip or Nightscout URL, or a table with a person column."
PathArgument = Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
PathsArgument = Annotated[list[str], typer.Argument(metavar="PATH...", help=_PATH_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write an offline report.")
]


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Shared:
    """The options of every command that reads records."""

    timezone: Annotated[str | None, option("ZONE", "Such as Europe/Berlin.")] = None
    date_order: Annotated[str | None, option("dmy|mdy|ymd", "How dates are written.")] = None
    column: Annotated[
        list[str] | None, option("OURS=THEIRS", "Name a sheet's column: bolus_u=Dose.")
    ] = None
    insulin: Annotated[
        str | None,
        option("NAME", "In pump and boluses: rapid (default), ultra-rapid, regular or a drug."),
    ] = None
    long_acting: Annotated[
        str | None, option("NAME", "The long-acting insulin (default glargine U100).")
    ] = None
    person: Annotated[
        list[str] | None, option("ID", "Only this person of a study's table. Repeatable.")
    ] = None
    since: Annotated[str | None, option("TIME", "Use the data from this ISO date or time.")] = None
    until: Annotated[str | None, option("TIME", "Use the data up to this date or time.")] = None
    last: Annotated[
        str | None, option("14d", "Use only the last days, hours (h) or weeks (w).")
    ] = None
    exclude: Annotated[
        list[str] | None,
        option("FROM..TO", "Learn nothing from these days; their lows still count. Repeatable."),
    ] = None
    today: Annotated[str | None, option("DATE", "Stands in for this computer's clock.")] = None
    units: Annotated[
        str | None, option("mmol/L|mg/dL", "Show glucose in this unit, not the file's own.")
    ] = None
    json: JsonOption = False
    summary: Annotated[Path | None, option("FILE.csv", "Write a row for each person.")] = None
    report: ReportOption = None
    show_names: Annotated[
        bool, typer.Option("--show-names", help="Put paths and names in the report.")
    ] = False

    def now(self) -> datetime | None:
        """What --today gives. A date alone is the start of that day."""
        from dosefit.record.window import parse_moment

        return None if self.today is None else parse_moment(self.today, "--today", time.min)

    def read(self, path: str) -> "dict[str, Record | InputError]":
        """The chosen people at that path, by source. A fault of the whole input is raised."""
        from dosefit.readers import read_each_person

        columns = {}
        for mapping in self.column or ():
            ours, _, theirs = mapping.partition("=")
            if not (ours and theirs):
                raise InputError("bad_option", f"--column {mapping}: write it as OURS=THEIRS.")
            columns[ours] = theirs
        people = read_each_person(
            path,
            timezone=self.timezone,
            date_order=self.date_order,
            columns=columns,
            insulin=self.insulin,
            long_acting=self.long_acting,
        )
        sources = {source.casefold(): source for source in people}
        chosen = [
            sources.get(f"{source_name(path)}#{name}".casefold()) for name in self.person or ()
        ]
        if None in chosen:
            raise InputError(
                "bad_option",
                f"{source_name(path)} is no table of several people with each one that --person "
                "names. `dosefit inspect` lists its people.",
            )
        return {source: people[source] for source in chosen if source} or people

    def shown_part(self, record: "Record") -> "Record":
        from dosefit.record import GlucoseUnit

        unit = GlucoseUnit.named(self.units) if self.units else record.unit
        return replace(record.window(self.since, self.until, self.last, self.exclude), unit=unit)


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show the fields of `Shared` as options, and pass them as the command's `shared`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "shared"]
    shared = inspect.signature(Shared).parameters

    @functools.wraps(command)
    def expanded(**options: Any) -> None:
        command(shared=Shared(**{name: options.pop(name) for name in shared}), **options)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    cast(Any, expanded).__signature__ = inspect.Signature(parameters)
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded


class _Outcome(NamedTuple):
    record: "Record | None"
    result: "Result"
    exit_status: int


def answer_each(
    paths: Sequence[str],
    shared: Shared,
    answer: Callable[["Record"], "R | Refusal"],
    describe: Callable[[R, "Record"], str],
    finish: Callable[[list[R]], None] = lambda answers: None,
    outputs: Sequence[Output] = (),
    inputs: Sequence[Path] = (),
    if_several_people: str | None = None,
    overview_first: bool = False,
    write: "Callable[[list[Person]], None]" = lambda people: None,
) -> None:
    """Print each person's answer in order, call `finish`, write the summary and report, and exit.

    `outputs` are the command's further files: `finish` writes those of the answers alone, and
    `write` those of everyone. `inputs` are the further files that it reads. With
    `if_several_people`, which is the remedy to give, a table of several people is refused instead
    of being answered person by person.
    """
    shared.now()  # a bad option is refused once, before any file is read
    outputs = [*outputs, (shared.summary, SUMMARY), (shared.report, REPORT)]
    check_outputs(outputs, [*paths, *inputs])
    arriving: Iterable[_Outcome] = _in_parallel(paths, shared, answer, if_several_people)
    if overview_first and not shared.json:
        arriving = list(arriving)
        if len(arriving) > 1:
            say(f"{_overview(arriving)}\n")
    outcomes: list[_Outcome] = []
    for outcome in arriving:
        record, result, status = outcome
        if shared.json:
            say_json(result)
            if record and (notes := _exclusion_notes(record, result)):
                say_error(notes)
        if record is None or status:
            say_error("\n" * bool(outcomes and not shared.json) + _refusal_text(result))
        elif not shared.json:
            say("\n" * bool(outcomes) + describe(cast(R, result), record))
            if notes := _exclusion_notes(record, result):
                say(f"\n{notes}")
        outcomes.append(outcome)
    finish([cast(R, outcome.result) for outcome in outcomes if not outcome.exit_status])
    if len(outcomes) > 1 and not (shared.json or overview_first):
        say(f"\n{_overview(outcomes)}")
    people = [(record, result) for record, result, _ in outcomes]
    write(people)
    _write_shared_outputs(people, shared)
    raise typer.Exit(max(outcome.exit_status for outcome in outcomes))


def _exclusion_notes(record: "Record", result: "Result") -> str:
    from dosefit.record.window import UNUSED_EXCLUSION

    unused = [note for note in record.notes if note.startswith(UNUSED_EXCLUSION)]
    return "\n".join([result.exclusion_note, *unused]).strip()


def _refusal_text(result: "Result") -> str:
    from dosefit.core.results import alerts_and_cause

    alerts, cause = alerts_and_cause(result)
    if alerts:
        return "\n".join([result.source, alerts_text(alerts), f"No answer: {cause}"])
    return cause if result.source in cause else f"{result.source}: {cause}"


def _overview(outcomes: Sequence[_Outcome]) -> str:
    from dosefit.report import overview_table

    return table_text(overview_table([(record, result) for record, result, _ in outcomes]))


def _in_parallel(
    paths: Sequence[str],
    shared: Shared,
    answer: Callable[["Record"], "Result"],
    if_several_people: str | None,
) -> Iterator[_Outcome]:
    from dosefit.core.results import Refusal

    def one_person(source: str, read: "Record | DosefitError") -> _Outcome:
        record = None
        try:
            if isinstance(read, DosefitError):
                raise read
            record = shared.shown_part(read)
            result = answer(record)
        except DosefitError as error:
            status = 2 if isinstance(error, InputError) else 3
            return _Outcome(record, Refusal.from_error(source, error), status)
        return _Outcome(record, result, 3 if result.status == "refused" else 0)

    def one_path(path: str) -> Iterable[_Outcome]:
        try:
            people = shared.read(path)
            if len(people) > 1 and if_several_people:
                cause = f"{source_name(path)} holds {len(people)} people, by its person column."
                mistaken = "If that column names no people, give --column ignore=ITS_NAME."
                raise InputError("several_people", f"{cause} {if_several_people} {mistaken}")
        except DosefitError as error:
            return [one_person(path, error)]
        if len(people) == 1:  # at once, not after every other path has been read
            return [one_person(*people.popitem())]
        return pool.map(one_person, people, people.values())

    pool = ThreadPoolExecutor(_MOST_THREADS)
    try:
        for outcomes in pool.map(one_path, paths):
            yield from outcomes
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _write_shared_outputs(people: "list[Person]", shared: Shared) -> None:
    if shared.summary:
        from dosefit.study.summary import write_summary

        write_summary([result for _, result in people], shared.summary)
    if shared.report:
        from dosefit.report import write_report

        write_report(shared.report, people, show_names=shared.show_names)
