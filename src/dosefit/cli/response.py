"""`dosefit response`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dosefit.cli.people import PathsArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table
from dosefit.errors import InputError

if TYPE_CHECKING:
    from dosefit.record import Record
    from dosefit.response import ResponseResult, ThesisResult

_SHOWN_HOURS = range(0, 24, 3)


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
    """Fit insulin and carb response curves, and the therapy settings that they imply."""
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
    answer_each(paths, shared, lambda record: fit_response(record, method, **options), _describe)


def _describe(result: "ResponseResult | ThesisResult", record: "Record") -> str:
    from dosefit.report.response import figures_of

    rows = [(f.label, f.value, f"({f.detail})") for f in figures_of(result, record.unit).values()]
    lines = [f"{result.source}: {result.days:.0f} days, with 90 % intervals", table(rows)]
    lines += _scores(result) if result.method == "thesis" else _by_hour(result, record)
    lines += [f"Note: {note}" for note in result.notes]
    return "\n".join([*lines, "Research software. Do not change therapy on these figures alone."])


def _by_hour(result: "ResponseResult", record: "Record") -> list[str]:
    from dosefit.report.response import number

    day, unit = result.by_hour, record.unit
    isf, ratio = day.isf_mmol_l_per_u, day.carb_ratio_g_per_u
    rows = [
        (label, *(number(values[hour] * scale) for hour in _SHOWN_HOURS))
        for label, values, scale in (
            ("Basal given, U/h", day.basal_given_u_per_h, 1),
            (f"Sensitivity, {unit.value} per U", isf.value if isf else None, unit.per_mmol_l),
            ("Carb ratio, g per U", ratio.value if ratio else None, 1),
        )
        if values
    ]
    header = ("", *(f"{hour:02}:00" for hour in _SHOWN_HOURS))
    return ["By time of day", table([header, *rows])] if rows else []


def _scores(result: "ThesisResult") -> list[str]:
    hours = "{:g} to {:g} h, with offsets".format(*result.subset_hours)
    names = {"all": "All data", "offsets": "With daily offsets", "subset": hours}
    rows = [
        (names[s.data], s.model, f"{s.explained:z.0%}", f"{s.explained_later:z.0%}")
        for s in result.scores
    ]
    return ["Share explained", table([("", "", "fitted days", "later days"), *rows])]
