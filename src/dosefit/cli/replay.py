"""`dosefit replay`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathsArgument, Shared, show_each, with_shared_options
from dosefit.cli.terminal import alerts_text, facts_text, paragraphs, table_text

if TYPE_CHECKING:
    from dosefit.record import Record
    from dosefit.replay import ReplayResult


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    start: Annotated[str, typer.Option("--from", metavar="TIME", help="When the change starts.")],
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="When the change ends.")
    ] = None,
    basal_factor: Annotated[
        float, typer.Option(metavar="F", help="Scale the pump's basal or the long-acting doses.")
    ] = 1.0,
    bolus_factor: Annotated[float, typer.Option(metavar="F", help="Scale the boluses.")] = 1.0,
    bolus: Annotated[
        list[str] | None, typer.Option(metavar="TIME=U", help="Add a bolus; negative takes away.")
    ] = None,
    carbs: Annotated[
        list[str] | None, typer.Option(metavar="TIME=G", help="Add food; negative takes away.")
    ] = None,
) -> None:
    """Replay the person's own days with other insulin or food."""
    from dosefit.replay import Replayer
    from dosefit.replay.therapy import TherapyChange

    typed = start, end, basal_factor, bolus_factor, bolus or (), carbs or ()
    TherapyChange.parse(*typed)  # a bad option is refused once, before any file is read

    def answer(record: "Record") -> "ReplayResult":
        return Replayer(record).run(TherapyChange.parse(*typed, record.clock))

    show_each("replay", paths, shared, answer, _describe)


def _describe(result: "ReplayResult", record: "Record") -> str:
    from dosefit.report.replay import extremes, headline, hours_table, metrics_of

    unit = record.unit
    return paragraphs(
        alerts_text(alert.message for alert in result.alerts),
        f"{result.source}: {headline(result, unit)}",
        facts_text(extremes(result, unit)),
        table_text(metrics_of(result, unit)),
        table_text(hours_table(result, unit)),
        "\n".join([*result.notes, "Research software: do not dose from this."]),
    )
