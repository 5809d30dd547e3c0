"""What all pages share: their templates, their words for options, and how a form is saved once."""

import functools
import secrets
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import APIRouter, Request
from jinja2 import Environment
from markupsafe import escape
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from dosefit.app import uploads
from dosefit.app.clinic import Clinic
from dosefit.app.pages.form import Form, UnconfirmedError
from dosefit.app.store import File, Person, not_found
from dosefit.core.errors import DosefitError, InputError
from dosefit.core.files import printable
from dosefit.core.options import FLAGS, worded
from dosefit.report.page import environment
from dosefit.version import __version__

WORDS = {name: f"“{name.replace('_', ' ').capitalize()}”" for name in FLAGS} | {
    "basal": "“Basal rates”",
    "basal_step": "the pump's own rates",
    "bolus": "The changed bolus",
    "carbs": "The changed meal",
    "columns": "“What the columns hold”",
    "compare": "“First day after the change”",
    "current_dose": "the prescription's “Injections”",
    "date_order": "“Order of dates”",
    "dose_since": "“Taken since” in the prescription",
    "exclude": "“Days to leave out”",
    "inject_at": "“Injections” in the prescription",
    "long_acting": "“Insulin”",
    "long_acting_dose": "“Long-acting dose”",
    "most_u": "“Highest dose” in the prescription",
    "new_to_insulin": "“New to insulin” in the prescription",
    "notes_read": "“I have read these notes”",
    "timezone": "“Time zone”",
    "units": "“Glucose unit” under Details",
    "dosefit dose": "the pages for type 2 diabetes",
    "dosefit forecast": "A forecast",
    "dosefit inspect": "the Files page",
    "dosefit response": "a response curve",
    "dosefit settings": "the pages for type 1 diabetes",
}
_STATUS = {"not_found": 404, "changed_elsewhere": 409, "too_large": 413, "not_saved": 507}
_MOST_FORM_BYTES = 100_000
_LARGEST_NUMBER = 2**63 - 1


class Page:
    """One request: the clinic, the person in its path, and its form or query."""

    def __init__(self, request: Request, form: Form) -> None:
        self.request, self.form = request, form
        self.clinic: Clinic = request.app.state.clinic
        self.store = self.clinic.store
        self.once_saved: Callable[[], object] = lambda: None

    def number(self, name: str) -> int:
        if (number := self.request.path_params[name]) > _LARGEST_NUMBER:
            raise not_found(name)
        return number

    @functools.cached_property
    def person(self) -> Person:
        return self.store.person(self.number("person"))

    @property
    def home(self) -> str:
        return f"/people/{self.person.id}"

    def show(self, template: str, **values: Any) -> Response:
        person = self.person if "person" in self.request.path_params else None
        shared = {"person": person, "today": self.clinic.today, "done": self.form.text("done")}
        return _html(self.request, template, 200, shared | values)

    def go_to(self, path: str) -> Response:
        location = self.request.scope["root_path"] + path
        if _wants_json(self.request):
            return JSONResponse({"location": location})
        return RedirectResponse(location, 303)


Shows = Callable[[Page], Response]
Saves = Callable[[Page], str]


class Routes:
    def __init__(self) -> None:
        self.router = APIRouter()

    def shows(self, path: str) -> Callable[[Shows], Shows]:
        def register(handler: Shows) -> Shows:
            @self.router.get(path)
            def endpoint(request: Request) -> Response:
                return handler(Page(request, Form(request.query_params.multi_items())))

            return handler

        return register

    def receives(self, path: str, most_bytes: int = _MOST_FORM_BYTES) -> Callable[[Shows], Shows]:
        """A form that is answered without any change."""

        def register(handler: Shows) -> Shows:
            @self.router.post(path)
            async def endpoint(request: Request) -> Response:
                return await run_in_threadpool(
                    handler, Page(request, await _form(request, most_bytes))
                )

            return handler

        return register

    def saves(self, path: str) -> Callable[[Saves], Saves]:
        """The handler's changes are saved whole, and once. It returns the path to go on to."""

        def register(handler: Saves) -> Saves:
            @self.receives(path)
            def once(page: Page) -> Response:
                page.form.required("form_id", "The form")
                digest = f"{page.request.url.path.split('/', 2)[2]} {page.form.digest}"
                with page.store.database.transaction():
                    if not (location := page.store.earlier_submission(digest)):
                        page.store.add_submission(digest, location := handler(page))
                page.once_saved()
                return page.go_to(location)

            return handler

        return register


async def _form(request: Request, most_bytes: int) -> Form:
    # The server holds a body to its stated length, so nothing larger is ever read.
    if int(request.headers.get("content-length", most_bytes + 1)) > most_bytes:
        raise InputError("too_large", too_large(most_bytes))
    async with request.form() as sent:
        items = sent.multi_items()
        files = [
            File(_file_name(value.filename), await value.read())
            for _, value in items
            if isinstance(value, UploadFile) and value.filename
        ]
    return Form([(name, value) for name, value in items if isinstance(value, str)], files)


def too_large(most_bytes: int) -> str:
    cause = f"This is over the limit of {most_bytes / 1e6:g} MB, and nothing was kept."
    return f"{cause} Send less at once, such as a shorter period."


def _file_name(sent: str) -> str:
    return printable(PureWindowsPath(sent).name)[-120:].replace("\\", "").lstrip(".") or "file"


def show_error(request: Request, error: Exception) -> Response:
    if isinstance(error, DosefitError):
        status, message = _STATUS.get(error.reason, 422), error.message
    elif isinstance(error, OSError):  # a large upload waits in a nameless temporary file
        status, message = 507, f"Nothing was saved: {error.strerror}. Is the disk full?"
    elif (status := getattr(error, "status_code", 500)) < 500:
        message = "There is no such page." if status == 404 else "This request is not understood."
    else:
        message = "dosefit failed on this, and nothing was changed. That is a fault in dosefit."
    if _wants_json(request):
        token = error.token if isinstance(error, UnconfirmedError) else None
        return JSONResponse({"message": worded(message, WORDS), "confirm": token}, status)
    return _html(request, "error.html", status, {"person": None, "done": "", "message": message})


def _wants_json(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def _html(request: Request, template: str, status: int, values: dict[str, Any]) -> Response:
    root, person = request.scope["root_path"], values["person"]
    home = f"{root}/people/{person.id}" if person else root
    shared = {"root": root, "home": home, "form_id": secrets.token_urlsafe(12)}
    return HTMLResponse(_templates().get_template(template).render(shared | values), status)


@functools.cache
def _templates() -> Environment:
    templates = environment(Path(__file__).parents[1] / "templates", words=WORDS)
    templates.globals |= {
        "version": __version__,
        "most_upload_bytes": uploads.MOST_BYTES,
        "too_large": too_large(uploads.MOST_BYTES),
    }
    templates.filters["exact"] = escape  # the user's own text, in which no option is to be worded
    templates.filters["day"] = lambda day: f"{day:%a} {day.day} {day:%b %Y}"
    templates.filters["amount"] = lambda value: "" if value is None else f"{round(value, 2):g}"
    return templates
