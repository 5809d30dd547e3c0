"""`dosefit convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.inspect import summary
from dosefit.cli.people import PathArgument, Shared, show_each, with_shared_options
from dosefit.core.files import table_kind

if TYPE_CHECKING:
    from dosefit.core.results import Refusal
    from dosefit.record import Record


@with_shared_options
def command(
    path: PathArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .xlsx file to write.")],
    shared: Shared,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace FILE even if dosefit did not leave it so.")
    ] = False,
) -> None:
    """Write one person's data as the plain table."""
    from dosefit.readers import write_table
    from dosefit.readers.inspection import Inspection, inspect_record

    def convert(record: "Record") -> "Inspection | Refusal":
        write_table(record, out, replace)
        return inspect_record(record).model_copy(update={"kind": "convert"})

    def describe(result: Inspection, record: "Record") -> str:
        whole = ", with the excluded days too: give --exclude again with it." * bool(
            record.excluded
        )
        return f"{summary(result, record)}\n\nWrote {out}{whole}"

    show_each(
        "convert",
        [path],
        shared,
        convert,
        describe,
        outputs=[(out, table_kind(out, replace))],
        if_several_people="Choose one with --person ID.",
    )
