"""Starting the app."""

import socket
import webbrowser
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import FastAPI
from platformdirs import user_data_path
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from dosefit.app import simulated
from dosefit.app.clinic import Clinic
from dosefit.app.database import Database
from dosefit.app.guard import HOST, Guard, log_fault
from dosefit.app.pages import diary, files, people, prescription, type1, visit
from dosefit.app.pages.page import show_error
from dosefit.app.uploads import Uploads
from dosefit.app.worklist import Worklist
from dosefit.core.errors import DosefitError, InputError
from dosefit.report.page import PLOTLY_JS, TEMPLATES


def create_app(clinic: Clinic, worklist: Worklist, port: int) -> Guard:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.clinic, app.state.worklist, app.state.uploads = clinic, worklist, Uploads()
    for pages in (people, visit, prescription, diary, files, type1):
        app.include_router(pages.routes.router)
    for path, folder in (
        ("/static/plotly", PLOTLY_JS.parent),
        ("/static/report", TEMPLATES),
        ("/static", Path(__file__).with_name("static")),
    ):
        app.mount(path, StaticFiles(directory=folder))
    for kind in (DosefitError, HTTPException, Exception):
        app.add_exception_handler(kind, show_error)
    return Guard(app, port)


def serve(
    data: Path | None,
    port: int,
    open_browser: bool,
    announce: Callable[[str, Path], None],
    now: Callable[[], datetime] = datetime.now,
) -> None:
    """Runs until it is interrupted. Port 0 is any free one."""
    database = Database(data or user_data_path("dosefit", appauthor=False) / "dosefit.sqlite")
    try:
        listening = socket.create_server((HOST, port))
    except OSError as error:
        message = f"Cannot listen on port {port}: {error.strerror}. Choose another port."
        raise InputError("bad_option", message) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each page waits 40 ms
    clinic = Clinic(database, now)
    worklist = Worklist(clinic)
    app = create_app(clinic, worklist, listening.getsockname()[1])
    announce(app.address, database.path)
    Thread(target=_warm_up, args=[worklist], daemon=True).start()
    if open_browser:
        Thread(target=webbrowser.open, args=[app.address], daemon=True).start()
    # The access log would hold the key and the words of a search.
    config = uvicorn.Config(
        app, log_level="critical", access_log=False, lifespan="off", ws="none",
        server_header=False, proxy_headers=False, timeout_graceful_shutdown=2,
    )  # fmt: skip
    uvicorn.Server(config).run([listening])


def _warm_up(worklist: Worklist) -> None:
    """Checks everyone, and compiles the kernels that the pages will need."""
    try:
        worklist.rows(wait_s=3600)
        simulated.compile_kernels()
    except Exception as error:
        log_fault(error)
