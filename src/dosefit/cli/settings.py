"""`dosefit settings`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from dosefit.cli.people import PathsArgument, Shared, show_each, with_shared_options
from dosefit.cli.terminal import alerts_text, paragraphs, table_text

if TYPE_CHECKING:
    from dosefit.core.results import Refusal
    from dosefit.record import Record
    from dosefit.settings import SettingsResult


def _in_use(what: str) -> Any:
    return typer.Option(metavar="S", help=f"In use, in {what}: a number, or 00:00=1.2,06:00=0.9.")


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    basal: Annotated[str | None, _in_use("U/h")] = None,
    carb_ratio: Annotated[str | None, _in_use("g per U")] = None,
    correction_factor: Annotated[str | None, _in_use("the person's glucose unit per U")] = None,
    long_acting_dose: Annotated[
        float | None, typer.Option(metavar="U", help="In use on pens, in U a day.")
    ] = None,
    basal_step: Annotated[
        float | None, typer.Option(metavar="U/H", help="The pump's smallest step, such as 0.025.")
    ] = None,
) -> None:
    """Review basal rates, carb ratios and the correction factor by replaying recent weeks."""
    from dosefit.settings import review_settings
    from dosefit.settings.options import parse_options

    # A bad option is refused once, before any file is read.
    parse_options(basal, carb_ratio, correction_factor, long_acting_dose, basal_step)

    def answer(record: "Record") -> "SettingsResult | Refusal":
        return review_settings(
            record,
            basal=basal,
            carb_ratio=carb_ratio,
            correction_factor=correction_factor,
            long_acting_dose=long_acting_dose,
            basal_step=basal_step,
        )

    show_each("settings", paths, shared, answer, _describe)


def _describe(result: "SettingsResult", record: "Record") -> str:
    from dosefit.report import settings_tables as tables
    from dosefit.report.episodes import cause_text

    unit, alerts = record.unit, alerts_text(alert.message for alert in result.alerts)
    return paragraphs(
        "\n".join(
            filter(None, [result.source, alerts, tables.headline(result), *tables.causes(result)])
        ),
        *map(table_text, tables.schedules(result, unit)),
        cause_text(result.episode_causes),
        table_text(tables.evidence(result, unit)),
        table_text(tables.outcome(result, unit)),
        "\n".join(result.notes),
        "Research software: take this to the clinic before any change.",
    )
