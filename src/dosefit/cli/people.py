"""What the commands that read records share: their options, and one answer per person."""

import functools
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

from dosefit.cli.terminal import say, say_error, say_json
from dosefit.errors import DosefitError, InputError
from dosefit.files import REPORT, Output, check_outputs

if TYPE_CHECKING:
    from dosefit.record import Record
    from dosefit.results import Refusal, Result

R = TypeVar("R", bound="Result")

_PATH_HELP = "One person: a file, a folder of their files, a zip or a Nightscout URL."
PathArgument = Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
PathsArgument = Annotated[list[str], typer.Argument(metavar="PATH...", help=_PATH_HELP)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write an offline report.")
]


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Shared:
    """The options of every command that reads records."""

    timezone: Annotated[str | None, _option("ZONE", "Such as Europe/Berlin.")] = None
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "How dates are written.")] = None
    column: Annotated[
        list[str] | None, _option("OURS=THEIRS", "Name a sheet's column: bolus_u=Dose.")
    ] = None
    insulin: Annotated[
        str | None,
        _option("NAME", "In pump and boluses: rapid (default), ultra-rapid, regular or a drug."),
    ] = None
    long_acting: Annotated[
        str | None, _option("NAME", "The long-acting insulin (default glargine U100).")
    ] = None
    since: Annotated[str | None, _option("TIME", "Use the data from this ISO date or time.")] = None
    until: Annotated[str | None, _option("TIME", "Use the data up to this date or time.")] = None
    last: Annotated[
        str | None, _option("14d", "Use only the last days, hours (h) or weeks (w).")
    ] = None
    units: Annotated[
        str | None, _option("mmol/L|mg/dL", "Show glucose in this unit, not the file's own.")
    ] = None
    json: JsonOption = False
    report: ReportOption = None

    def read(self, path: str) -> "Record":
        from dosefit.readers import read
        from dosefit.record import GlucoseUnit

        columns = {}
        for mapping in self.column or ():
            ours, _, theirs = mapping.partition("=")
            if not (ours and theirs):
                raise InputError("bad_option", f"--column {mapping}: write it as OURS=THEIRS.")
            columns[ours] = theirs
        unit = GlucoseUnit.named(self.units) if self.units else None
        record = read(
            path,
            timezone=self.timezone,
            date_order=self.date_order,
            columns=columns,
            insulin=self.insulin,
            long_acting=self.long_acting,
        )
        return replace(record.window(self.since, self.until, self.last), unit=unit or record.unit)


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


def answer_each(
    paths: Sequence[str],
    shared: Shared,
    answer: Callable[["Record"], "R | Refusal"],
    describe: Callable[[R, "Record"], str],
    finish: Callable[[list[R]], None] = lambda answers: None,
    outputs: Sequence[Output] = (),
) -> None:
    """Print each person's answer in order, call `finish`, write the report, and exit.

    `outputs` are the files that the command writes besides the report.
    """
    from dosefit.results import Refusal

    check_outputs([*outputs, (shared.report, REPORT)], paths)

    def one_person(path: str) -> "tuple[Record | None, Result, int]":
        record = None
        try:
            record = shared.read(path)
            result = answer(record)
        except DosefitError as error:
            refusal = Refusal.from_error(path, error)
            return record, refusal, 2 if isinstance(error, InputError) else 3
        return record, result, 3 if result.status == "refused" else 0

    exit_status, answers, people = 0, [], []
    pool = ThreadPoolExecutor(min(len(paths), 4))
    try:
        for record, result, status in pool.map(one_person, paths):
            exit_status = max(exit_status, status)
            if shared.json:
                say_json(result)
            if record is None or status:
                message = cast(Refusal, result).message
                say_error(message if result.source in message else f"{result.source}: {message}")
            else:
                answers.append(cast(R, result))
                if not shared.json:
                    say(describe(answers[-1], record) + "\n" * (len(paths) > 1))
            if shared.report:
                people.append((record, result))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    finish(answers)
    if shared.report:
        from dosefit.report import write_report

        write_report(shared.report, people)
    raise typer.Exit(exit_status)
