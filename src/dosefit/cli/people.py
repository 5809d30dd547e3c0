"""What the commands that read records share: their options, and one answer per person."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

from dosefit.cli.terminal import alerts_text, say, say_error, say_json, table_text
from dosefit.core.errors import InputError
from dosefit.core.files import REPORT, SUMMARY, Output, check_outputs

if TYPE_CHECKING:
    from dosefit.core.results import Kind, Refusal, Result
    from dosefit.record import Record
    from dosefit.report.sections import Person

R = TypeVar("R", bound="Result")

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

    def selection(self) -> dict[str, Any]:
        """The keywords of `dosefit.answer_each`."""
        columns = {}
        for mapping in self.column or ():
            ours, _, theirs = mapping.partition("=")
            if not (ours and theirs):
                raise InputError("bad_option", f"--column {mapping}: write it as OURS=THEIRS.")
            columns[ours] = theirs
        same = "timezone date_order insulin long_acting since until last exclude units"
        named = {name: getattr(self, name) for name in same.split()}
        return named | {"columns": columns, "people": self.person or ()}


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


def show_each(
    kind: "Kind",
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
    from dosefit.study.runner import answer_each

    shared.now()  # a bad option is refused once, before any file is read
    outputs = [*outputs, (shared.summary, SUMMARY), (shared.report, REPORT)]
    check_outputs(outputs, [*paths, *inputs])
    arriving: Iterable[Result] = answer_each(
        paths, answer, kind=kind, if_several_people=if_several_people, **shared.selection()
    )
    if overview_first and not shared.json:
        arriving = list(arriving)
        if len(arriving) > 1:
            say(f"{_overview(arriving)}\n")
    results: list[Result] = []
    for result in arriving:
        record = result.record
        if shared.json:
            say_json(result)
            if record and (notes := _exclusion_notes(record, result)):
                say_error(notes)
        if record is None or _exit_status(result):
            say_error("\n" * bool(results and not shared.json) + _refusal_text(result))
        elif not shared.json:
            say("\n" * bool(results) + describe(cast(R, result), record))
            if notes := _exclusion_notes(record, result):
                say(f"\n{notes}")
        results.append(result)
    finish([cast(R, result) for result in results if not _exit_status(result)])
    if len(results) > 1 and not (shared.json or overview_first):
        say(f"\n{_overview(results)}")
    people = [(result.record, result) for result in results]
    write(people)
    _write_shared_outputs(people, shared)
    raise typer.Exit(max(map(_exit_status, results)))


def _exit_status(result: "Result") -> int:
    if result.status != "refused":
        return 0
    return 2 if getattr(result, "unusable_input", False) else 3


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


def _overview(results: "Sequence[Result]") -> str:
    from dosefit.report import overview_table

    return table_text(overview_table([(result.record, result) for result in results]))


def _write_shared_outputs(people: "list[Person]", shared: Shared) -> None:
    if shared.summary:
        from dosefit.study.summary import write_summary

        write_summary([result for _, result in people], shared.summary)
    if shared.report:
        from dosefit.report import write_report

        write_report(shared.report, people, show_names=shared.show_names)
