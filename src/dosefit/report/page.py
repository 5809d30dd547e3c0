"""From sections to one HTML page that loads nothing."""

import base64
import functools
import hashlib
import html
import json
import os
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from dosefit.core import files
from dosefit.core.errors import InputError
from dosefit.core.options import worded
from dosefit.core.results import Refusal, Result
from dosefit.record import GlucoseUnit
from dosefit.report import plot, privacy, svg
from dosefit.report.section import Figure, Section
from dosefit.report.sections import (
    WORKLIST,
    Person,
    overview_columns,
    overview_order,
    sections_of,
    shared_folder,
    unit_of,
)
from dosefit.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

People = Result | Iterable[Result | Person]

_TEMPLATES = Path(__file__).with_name("templates")
_DETAIL_DAYS_IN_ALL, _LEAST_DETAIL_DAYS = 90, 7
_STILL_DETAIL_DAYS = 10
_STILL_PICTURES_BYTES = 250_000


def render_html(people: People, *, units: str | None = None, show_names: bool = False) -> str:
    """One offline HTML page for a result, several results, or (record, result) pairs.

    Glucose is shown in each record's own unit, unless `units` is "mmol/L" or "mg/dL". The
    inputs' paths, which may name a person, appear only with `show_names`.
    """
    pairs = _pairs(people)
    detail_days = max(_LEAST_DETAIL_DAYS, _DETAIL_DAYS_IN_ALL // len(pairs))
    sections = sections_of(pairs, GlucoseUnit.named(units) if units else None, detail_days)
    names = _names(pairs, show_names)
    for i, (_, result) in enumerate(() if show_names else pairs):
        if not hasattr(result, "scenario"):
            sections[i] = privacy.without_paths(sections[i], result.source, names[i])
    return _page(names, sections)


def render_sheet(people: People, *, units: str | None = None, show_names: bool = False) -> str:
    """The patient's page of each result of `estimate_dose`, as one HTML page to print.

    A result with nothing to follow gives a page that says why. The options are `render_html`'s,
    but a result without its record needs `units`.
    """
    from dosefit.dosing import DoseResult
    from dosefit.report.patient_page import patient_page, why_none

    pairs, pages = _pairs(people), []
    for name, (record, result) in zip(_names(pairs, show_names), pairs, strict=True):
        if not isinstance(result, DoseResult | Refusal):
            raise InputError("bad_option", f"There is no sheet for a {type(result).__name__}.")
        if not (record or units or why_none(result)):  # a table in the wrong unit always adds
            message = "A saved result does not say which unit the patient's meter shows. "
            raise InputError("bad_option", message + 'Give units="mmol/L" or units="mg/dL".')
        unit = GlucoseUnit.named(units) if units else unit_of(record)
        pages.append((PurePath(name).name, patient_page(result, unit)))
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


def _pairs(people: People) -> list[Person]:
    given = [people] if isinstance(people, Result) else list(people)
    if not given:
        raise InputError("bad_option", "There is nothing to report. Give at least one result.")
    return [(one.record, one) if isinstance(one, Result) else one for one in given]


def _names(people: Sequence[Person], show_names: bool) -> list[str]:
    def private(number: int, result: Result) -> str:
        is_virtual = hasattr(result, "scenario")
        return PurePath(result.source).name if is_virtual else privacy.label(result.source, number)

    return [r.source if show_names else private(n, r) for n, (_, r) in enumerate(people, 1)]


def notebook_html(result: Result) -> str:
    """The report with still pictures, in a frame that keeps its styles apart from the host's."""
    page = _page(
        [result.source],
        sections_of([(result.record, result)], None, _STILL_DETAIL_DAYS),
        still=True,
    )
    page = html.escape(page, quote=False).replace("'", "&#39;")
    return (
        "<iframe title='dosefit report' sandbox='' "
        f"style='width:100%;height:760px;border:0' srcdoc='{page}'></iframe>"
    )


def _page(names: Sequence[str], sections: Sequence[Section], still: bool = False) -> str:
    drawn = any(section.has_figures for section in sections)
    scripts = _scripts() if drawn and not still else {}
    return _template("page.html").render(
        people=list(zip(names, sections, strict=True)),
        folder=shared_folder(names),
        topics=list(dict.fromkeys(section.topic for section in sections if section.topic)),
        columns=overview_columns(sections),
        order=overview_order(sections),
        worklist=WORKLIST if sections[0].rank is not None else "",
        scripts=scripts,
        picture=_within_budget() if still else None,
        version=__version__,
    )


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
    plotly = find_spec("plotly")  # found, but not imported, which is slow
    assert plotly and plotly.origin
    paths = Path(plotly.origin).parent / "package_data" / "plotly.min.js", _TEMPLATES / "draw.js"
    texts = [path.read_text(encoding="utf-8") for path in paths]
    return {
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(): text for text in texts
    }


def _plot_json(figure: Figure) -> str:
    text = json.dumps(plot.encoded(figure.plot), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


@functools.cache
def _template(name: str) -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    def shown(value: Any) -> Any:
        return files.printable(worded(value)) if type(value) is str else value

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plot_json"] = _plot_json
    return environment.get_template(name)
