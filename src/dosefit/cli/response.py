"""`dosefit response`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dosefit.cli.people import PathsArgument, Shared, option, switch, with_shared_options
from dosefit.core.errors import InputError

if TYPE_CHECKING:
    from dosefit.core.results import Result


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    method: Annotated[
        Literal["robust", "thesis"], typer.Option(help="thesis: Bauerle 2016, for comparison.")
    ] = "robust",
    kernels: Annotated[int | None, option("N", "Thesis: kernels to a curve (20).")] = None,
    spacing: Annotated[float | None, option("MIN", "Thesis: between the kernels (18).")] = None,
    width: Annotated[float | None, option("MIN", "Thesis: the kernels' sigma (18).")] = None,
    hours: Annotated[str | None, option("FROM-TO", "Thesis: fit these hours only: 11-15.")] = None,
    no_offsets: Annotated[bool, switch("--no-offsets", "Thesis: fit no daily offsets.")] = False,
    unconstrained: Annotated[
        bool, switch("--unconstrained", "Thesis: allow negative weights.")
    ] = False,
) -> list["Result"]:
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
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    thesis_options(method, options)  # a bad option is refused once, before any file is read
    answer = partial(fit_response, method=method, **options)
    return shared.show(shared.answers("response", paths, answer))
