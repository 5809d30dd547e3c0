"""`dosefit inspect`."""

from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathsArgument, Shared, option, with_shared_options

if TYPE_CHECKING:
    from dosefit.core.results import Result


@with_shared_options
def command(
    paths: PathsArgument,
    shared: Shared,
    compare: Annotated[
        str | None, option("DATE", "Set the days before this date beside those from it on.")
    ] = None,
) -> list["Result"]:
    """Show what was read and dropped, daily totals, finger-sticks, remarks and CGM metrics."""
    from dosefit.readers.comparison import parse_date
    from dosefit.readers.inspection import inspect_record

    day = None if compare is None else parse_date(compare)
    return shared.show(shared.answers("inspect", paths, lambda record: inspect_record(record, day)))
