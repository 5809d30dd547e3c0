"""`dosefit settings`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from dosefit.cli.people import PathsArgument, Shared, option, with_shared_options

if TYPE_CHECKING:
    from dosefit.core.results import Result


def _in_use(what: str) -> Any:
    return option("S", f"In use, in {what}: a number, or 00:00=1.2,06:00=0.9.")


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    basal: Annotated[str | None, _in_use("U/h")] = None,
    carb_ratio: Annotated[str | None, _in_use("g per U")] = None,
    correction_factor: Annotated[str | None, _in_use("the person's glucose unit per U")] = None,
    long_acting_dose: Annotated[float | None, option("U", "In use on pens, in U a day.")] = None,
    basal_step: Annotated[
        float | None, option("U/H", "The pump's smallest step, such as 0.025.")
    ] = None,
) -> list["Result"]:
    """Review basal rates, carb ratios and the correction factor by replaying recent weeks."""
    from dosefit.settings import review_settings
    from dosefit.settings.options import parse_options

    typed: dict[str, Any] = {
        "basal": basal,
        "carb_ratio": carb_ratio,
        "correction_factor": correction_factor,
        "long_acting_dose": long_acting_dose,
        "basal_step": basal_step,
    }
    parse_options(*typed.values())  # a bad option is refused once, before any file is read
    return shared.show(shared.answers("settings", paths, partial(review_settings, **typed)))
