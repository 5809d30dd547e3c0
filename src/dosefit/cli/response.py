"""`dosefit response`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dosefit.cli.people import PathsArgument, Shared, show_each, with_shared_options
from dosefit.cli.terminal import alerts_text, facts_text, paragraphs, table_text
from dosefit.core.errors import InputError

if TYPE_CHECKING:
    from dosefit.record import Record
    from dosefit.response import ResponseResult, ThesisResult


def _thesis(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=f"Thesis: {text}")


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    method: Annotated[
        Literal["robust", "thesis"], typer.Option(help="thesis: Bauerle 2016, for comparison.")
    ] = "robust",
    kernels: Annotated[int | None, _thesis("N", "kernels to a curve (20).")] = None,
    spacing: Annotated[float | None, _thesis("MIN", "between the kernels (18).")] = None,
    width: Annotated[float | None, _thesis("MIN", "the kernels' sigma (18).")] = None,
    hours: Annotated[str | None, _thesis("FROM-TO", "fit these hours only: 11-15.")] = None,
    no_offsets: Annotated[
        bool, typer.Option("--no-offsets", help="Thesis: fit no daily offsets.")
    ] = False,
    unconstrained: Annotated[
        bool, typer.Option("--unconstrained", help="Thesis: allow negative weights.")
    ] = False,
) -> None:
    """Fit the curves of glucose after insulin and after carbs."""
    from dosefit.response.methods import fit_response, thesis_options

    if hours and hours.count("-") != 1:
        raise InputError("bad_option", f"--hours {hours}: write it as FROM-TO, such as 11-15.")
    given = {
        "kernels": kernels,
        "spacing_min": spacing,
        "width_min": width,
        "hours": hours.split("-") if hours else None,
        "daily_offsets": False if no_offsets else None,
        "nonnegative": False if unconstrained else None,
    }
    options = {name: value for name, value in given.items() if value is not None}
    thesis_options(method, options)  # a bad option is refused once, before any file is read
    show_each(
        "response", paths, shared, lambda record: fit_response(record, method, **options), _describe
    )


def _describe(result: "ResponseResult | ThesisResult", record: "Record") -> str:
    from dosefit.report import response, thesis
    from dosefit.report.section import View

    parts = [table_text(response.curve_table(result, View(None, record.unit, 0)))]
    if result.method == "thesis":
        parts.append(table_text(thesis.scores_table(result)))
    else:
        parts.append(facts_text(response.timing_facts(result)))
    return paragraphs(
        f"{result.source}: {result.days:.0f} days",
        alerts_text(alert.message for alert in result.alerts),
        *parts,
        "\n".join([*result.notes, "Research software. Do not change therapy on these curves."]),
    )
