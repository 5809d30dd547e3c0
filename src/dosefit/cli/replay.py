"""`dosefit replay`."""

from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathsArgument, Shared, option, with_shared_options

if TYPE_CHECKING:
    from dosefit.core.results import Result
    from dosefit.record import Record


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    start: Annotated[str, option("TIME", "When the change starts.", "--from")],
    end: Annotated[str | None, option("TIME", "When the change ends.", "--to")] = None,
    basal_factor: Annotated[
        float, option("F", "Scale the pump's basal or the long-acting doses.")
    ] = 1.0,
    bolus_factor: Annotated[float, option("F", "Scale the boluses.")] = 1.0,
    bolus: Annotated[
        list[str] | None, option("TIME=U", "Add a bolus; negative takes away.")
    ] = None,
    carbs: Annotated[list[str] | None, option("TIME=G", "Add food; negative takes away.")] = None,
) -> list["Result"]:
    """Replay the person's own days with other insulin or food."""
    from dosefit.replay import Replayer
    from dosefit.replay.therapy import TherapyChange

    typed = start, end, basal_factor, bolus_factor, bolus or (), carbs or ()
    TherapyChange.parse(*typed)  # a bad option is refused once, before any file is read

    def answer(record: "Record") -> "Result":
        return Replayer(record).run(TherapyChange.parse(*typed, record.clock))

    return shared.show(shared.answers("replay", paths, answer))
