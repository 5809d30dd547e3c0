"""`dosefit convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathArgument, Shared, option, switch, with_shared_options
from dosefit.cli.terminal import refusal_as_json, say
from dosefit.core.files import table_kind

if TYPE_CHECKING:
    from dosefit.core.results import Result


@with_shared_options
def command(
    path: PathArgument,
    out: Annotated[Path, option("FILE", "The .csv or .xlsx file to write.")],
    shared: Shared,
    replace: Annotated[
        bool, switch("--replace", "Replace FILE even if dosefit did not leave it so.")
    ] = False,
) -> list["Result"]:
    """Write one person's data as the plain table."""
    from dosefit.readers import write_table
    from dosefit.readers.inspection import inspect_record

    outputs, remedy = [(out, table_kind(out, replace))], "Choose one with --person ID."
    (result,) = shared.answers("convert", [path], inspect_record, outputs, if_several_people=remedy)
    if result.status == "refused" or not (record := result.record):
        return shared.show([result])
    with refusal_as_json("convert", path, shared.json):
        write_table(record, out, replace)
    results = shared.show([result.model_copy(update={"kind": "convert"})])
    if not shared.json:
        whole = ", with the excluded days too: give --exclude again with it."
        say(f"\nWrote {out}{whole * bool(record.excluded)}")
    return results
