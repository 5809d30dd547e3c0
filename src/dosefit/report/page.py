"""From sections to one HTML page that loads nothing.

Its Content-Security-Policy forbids all connections, and allows only its own two scripts, by their
hashes. With over 24 figures, each is drawn when the reader scrolls near it, or prints. A trial's
hash is of its scenario's settings, and not of a cohort table or strategy file that those name.
"""

import base64
import functools
import hashlib
import html
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from dosefit.core import files
from dosefit.core.errors import InputError
from dosefit.core.options import FLAGS, worded
from dosefit.core.results import Refusal, Result
from dosefit.record import Record, Series
from dosefit.report import privacy
from dosefit.report.drawing import plot, svg
from dosefit.report.section import Figure
from dosefit.report.sections import overview_of, section_of, unit_of
from dosefit.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment, Template

People = Result | Iterable[Result | tuple[Record | None, Result]]

TEMPLATES = Path(__file__).with_name("templates")
# Found, but not imported, which is slow.
PLOTLY_JS = Path(getattr(find_spec("plotly"), "origin", "")).parent / "package_data/plotly.min.js"
_DETAIL_DAYS_IN_ALL, _LEAST_DETAIL_DAYS = 90, 7
_STILL_DETAIL_DAYS = 10
_STILL_PICTURES_BYTES = 250_000


def render_html(people: People, *, units: str | None = None, show_names: bool = False) -> str:
    """One offline HTML page for a result, several results, or (record, result) pairs.

    Glucose is shown in each record's own unit, unless `units` is "mmol/L" or "mg/dL". The
    inputs' paths, which may name a person, appear only with `show_names`.
    """
    results = _results(people)
    detail_days = max(_LEAST_DETAIL_DAYS, _DETAIL_DAYS_IN_ALL // len(results))
    return _page(results, units, show_names, detail_days)


def render_sheet(people: People, *, units: str | None = None, show_names: bool = False) -> str:
    """The patient's page of each result of `estimate_dose`, as one HTML page to print.

    A result with nothing to follow gives a page that says why. The options are `render_html`'s,
    but a result without its record needs `units`.
    """
    from dosefit.dosing import DoseResult
    from dosefit.report.answers.patient_page import patient_page, why_none

    pages = []
    for number, result in enumerate(_results(people), 1):
        if not isinstance(result, DoseResult | Refusal):
            raise InputError("bad_option", f"There is no sheet for a result of {result.kind}.")
        if not (
            result.record or units or why_none(result)
        ):  # a table in the wrong unit always adds
            message = "A saved result does not say which unit the patient's meter shows. "
            raise InputError("bad_option", message + 'Give units="mmol/L" or units="mg/dL".')
        name = result.source if show_names else privacy.label(result.source, number)
        pages.append((PurePath(name).name, patient_page(result, unit_of(result, units))))
    return _template("patient_pages.html").render(pages=pages, scripts={}, version=__version__)


def write_report(
    path: str | os.PathLike[str],
    people: People,
    *,
    units: str | None = None,
    show_names: bool = False,
) -> None:
    """Write the page of `render_html` to a file."""
    page = render_html(people, units=units, show_names=show_names)
    files.write_text(Path(path), page, files.REPORT)


def write_sheet(
    path: str | os.PathLike[str],
    people: People,
    *,
    units: str | None = None,
    show_names: bool = False,
) -> None:
    """Write the page of `render_sheet` to a file."""
    page = render_sheet(people, units=units, show_names=show_names)
    files.write_text(Path(path), page, files.REPORT)


def _results(people: People) -> list[Result]:
    results = []
    for one in [people] if isinstance(people, Result) else people:
        record, result = (None, one) if isinstance(one, Result) else one
        results.append(result.model_copy().about(record) if record else result)
    if not results:
        raise InputError("bad_option", "There is nothing to report. Give at least one result.")
    return results


def notebook_html(result: Result) -> str:
    """The report with still pictures, in a frame that keeps its styles apart from the host's."""
    page = _page([result], None, True, _STILL_DETAIL_DAYS, still=True)
    page = html.escape(page, quote=False).replace("'", "&#39;")
    return (
        "<iframe title='dosefit report' sandbox='' "
        f"style='width:100%;height:760px;border:0' srcdoc='{page}'></iframe>"
    )


def _page(
    results: Sequence[Result], units: str | None, show_names: bool, days: int, still: bool = False
) -> str:
    names = [r.source if show_names else _private_name(r, n) for n, r in enumerate(results, 1)]
    sections = [section_of(result, units=units, detail_days=days) for result in results]
    overview = overview_of(results, sections, names, units)
    for place, row in enumerate(overview.rows):
        result, section = results[row.number - 1], row.section
        if not (show_names or hasattr(result, "scenario")):
            section = privacy.without_paths(section, result.source, names[row.number - 1])
        section = replace(section, settings={**section.settings, **_origin(result)})
        overview.rows[place] = row._replace(section=section)
    return _template("page.html").render(
        names=names,
        overview=overview,
        topics=list(dict.fromkeys(section.topic for section in sections if section.topic)),
        scripts=_scripts() if not still and any(s.has_figures for s in sections) else {},
        picture=_within_budget() if still else None,
        version=__version__,
    )


def _private_name(result: Result, number: int) -> str:
    is_virtual = hasattr(result, "scenario")
    return PurePath(result.source).name if is_virtual else privacy.label(result.source, number)


def _origin(result: Result) -> dict[str, str]:
    rows = {"Version": f"dosefit {__version__}"}
    if record := result.record:
        rows["Read as"] = f"{record.format}, with {record.insulin} insulin in pump and boluses"
        rows["SHA-256 of the data as read"] = _digest(record)
    elif scenario := getattr(result, "scenario", None):
        settings = scenario.model_dump_json().encode()
        rows["SHA-256 of the scenario"] = hashlib.sha256(settings).hexdigest()
    return rows


def _digest(record: Record) -> str:
    """Of the data alone: a file's name and layout, and the unit shown, do not change it."""
    digest = hashlib.sha256(f"{record.insulin},{record.long_acting_insulin}".encode())
    streams = [value for value in vars(record).values() if isinstance(value, Series)]
    for series in (*streams, record.clock.offsets_min):
        digest.update(f",{len(series)},".encode())
        for column in fields(series):
            values = np.nan_to_num(getattr(series, column.name), nan=-1)
            digest.update(np.rint(values * 1e4).astype("<i8"))
    return digest.hexdigest()


def _within_budget() -> Callable[[Figure], str]:
    """Draws still pictures for as long as they fit the size that a notebook's cell may have."""
    bytes_left = _STILL_PICTURES_BYTES

    def picture(figure: Figure) -> str:
        nonlocal bytes_left
        if len(drawn := svg.picture(figure)) > bytes_left:
            return "<p>This figure is too large for a notebook. write_report() draws it.</p>"
        bytes_left -= len(drawn)
        return drawn

    return picture


@functools.cache
def _scripts() -> dict[str, str]:
    """Each script under the hash by which the page's policy allows it, and no other."""
    texts = [path.read_text(encoding="utf-8") for path in (PLOTLY_JS, TEMPLATES / "draw.js")]
    return {
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(): text for text in texts
    }


def _plot_json(figure: Figure) -> str:
    text = json.dumps(plot.encoded(figure.plot), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


@functools.cache
def _template(name: str) -> "Template":
    return environment().get_template(name)


def environment(*more_folders: Path, words: Mapping[str, str] = FLAGS) -> "Environment":
    """Jinja with the report's templates. It escapes all text, and words options by `words`."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    def shown(value: Any) -> Any:
        return files.printable(worded(value, words)) if type(value) is str else value

    jinja = Environment(
        loader=FileSystemLoader([*more_folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters["plot_json"] = _plot_json
    return jinja
