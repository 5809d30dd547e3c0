"""`dosefit app`."""

from datetime import datetime, time
from pathlib import Path
from typing import Annotated

import typer

from dosefit.cli.terminal import say, say_error


def command(
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, in the user's data folder.")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default, any free one.")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    today: Annotated[
        str | None, typer.Option(metavar="DATE", help="Stands in for this computer's clock.")
    ] = None,
) -> None:
    """Open the app in a browser: a worklist, visits, diaries, files and type 1 days."""
    from dosefit.app.server import serve
    from dosefit.record.window import parse_moment

    def announce(address: str, path: Path) -> None:
        say(address)
        say_error(f"The data is in {path}. Keep this window open; Ctrl+C stops the app.")

    moment = today and parse_moment(today, "`today`", time(23, 59)).replace(tzinfo=None)
    serve(data, port, not no_browser, announce, lambda: moment or datetime.now())
