"""What the commands that read records share: their options, and one answer per person."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import dosefit
from dosefit.cli.terminal import (
    overview_text,
    say,
    say_error,
    say_json,
    section_for,
    section_text,
)
from dosefit.core.errors import InputError
from dosefit.core.files import REPORT, SUMMARY, Output, check_outputs

if TYPE_CHECKING:
    from dosefit.core.results import Kind, Result
    from dosefit.record import Record
    from dosefit.report.section import Section

_Person = tuple["Result", "Section"]

_PATH_HELP = "One person's file, folder, zip or Nightscout URL, or a table with a person column."
PathArgument = Annotated[str, typer.Argument(metavar="PATH", help=_PATH_HELP)]
PathsArgument = Annotated[list[str], typer.Argument(metavar="PATH...", help=_PATH_HELP)]


def option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


JsonOption = Annotated[bool, switch("--json", "Print one JSON object a line.")]
AllOption = Annotated[bool, switch("--all", "Print every row and table, with the diagnostics.")]
ReportOption = Annotated[Path | None, option("FILE.html", "Write an offline report.")]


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
    everything: AllOption = False
    summary: Annotated[Path | None, option("FILE.csv", "Write a row for each person.")] = None
    report: ReportOption = None
    show_names: Annotated[bool, switch("--show-names", "Put paths and names in the report.")] = (
        False
    )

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

    def answers(
        self,
        kind: "Kind",
        paths: Sequence[str],
        answer: Callable[["Record"], "Result"],
        outputs: Sequence[Output] = (),
        inputs: Sequence[Path] = (),
        if_several_people: str | None = None,
    ) -> Iterator["Result"]:
        """See `dosefit.answer_each`. `outputs` and `inputs` are the command's further files."""
        from dosefit.study.runner import answer_each

        self.now()  # a bad option is refused once, before any file is read
        check_outputs([*outputs, (self.summary, SUMMARY), (self.report, REPORT)], [*paths, *inputs])
        return answer_each(
            paths, answer, kind=kind, if_several_people=if_several_people, **self.selection()
        )

    def show(self, arriving: Iterable["Result"], overview_first: bool = False) -> list["Result"]:
        """Print each person's answer in order, and the table of everyone. Refusals go to stderr."""
        if self.json:
            results = []
            for result in arriving:
                results.append(result)
                say_json(result)
                if result.status == "refused":
                    say_error(section_text(result.source, section_for(result)))
            return results
        people: Iterable[_Person] = ((one, section_for(one, self.everything)) for one in arriving)
        if overview_first:
            people = everyone = list(people)
            if len(everyone) > 1:
                say(f"{_overview(everyone)}\n")
        shown: list[_Person] = []
        for result, section in people:
            text = "\n" * bool(shown) + section_text(result.source, section, self.everything)
            (say_error if result.status == "refused" else say)(text)
            shown.append((result, section))
        if len(shown) > 1 and not overview_first:
            say(f"\n{_overview(shown)}")
        return [result for result, _ in shown]


def _overview(people: Sequence[_Person]) -> str:
    from dosefit.report.sections import overview_of

    results, sections = zip(*people, strict=True)
    return overview_text(overview_of(results, sections, [result.source for result in results]))


def with_shared_options(command: Callable[..., list["Result"]]) -> Callable[..., int]:
    """Show the fields of `Shared` as options, and pass them as the command's `shared`.

    The results that it returns go into the summary and the report, and decide the exit status.
    """
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "shared"]
    fields = inspect.signature(Shared).parameters

    @functools.wraps(command)
    def expanded(**options: Any) -> int:
        shared = Shared(**{name: options.pop(name) for name in fields})
        results = command(shared=shared, **options)
        if shared.summary:
            from dosefit.study.summary import write_summary

            write_summary(results, shared.summary)
        if shared.report:
            dosefit.write_report(shared.report, results, show_names=shared.show_names)
        return max(map(_exit_status, results))

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *fields.values())]
    cast(Any, expanded).__signature__ = inspect.Signature(parameters)
    expanded.__annotations__ = {p.name: p.annotation for p in parameters}
    return expanded


def _exit_status(result: "Result") -> int:
    if result.status != "refused":
        return 0
    return 2 if getattr(result, "unusable_input", False) else 3
