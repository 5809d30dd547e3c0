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

from dosefit import files
from dosefit.errors import InputError
from dosefit.record import GlucoseUnit
from dosefit.report import plot, privacy, svg
from dosefit.report.section import Figure, Section
from dosefit.report.sections import Person, overview_columns, sections_of, shared_folder
from dosefit.results import Result
from dosefit.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

_TEMPLATES = Path(__file__).with_name("templates")
_DETAIL_DAYS_IN_ALL, _LEAST_DETAIL_DAYS = 90, 7
_STILL_DETAIL_DAYS = 10
_STILL_PICTURES_BYTES = 250_000


def write_report(
    path: str | os.PathLike[str],
    people: Result | Iterable[Result | Person],
    *,
    units: str | None = None,
    show_names: bool = False,
) -> None:
    """Write one offline HTML file for a result, several results, or (record, result) pairs.

    Glucose is shown in each record's own unit, unless `units` is "mmol/L" or "mg/dL". The
    inputs' paths, which may name a person, appear only with `show_names`.
    """
    given = [people] if isinstance(people, Result) else list(people)
    if not given:
        raise InputError("bad_option", "There is nothing to report. Give at least one result.")
    pairs = [(one.record, one) if isinstance(one, Result) else one for one in given]
    detail_days = max(_LEAST_DETAIL_DAYS, _DETAIL_DAYS_IN_ALL // len(pairs))
    sections = sections_of(pairs, GlucoseUnit.named(units) if units else None, detail_days)
    names = [result.source for _, result in pairs]
    for i, (_, result) in enumerate(() if show_names else pairs):
        if hasattr(result, "scenario"):  # of virtual people
            names[i] = PurePath(result.source).name
        else:
            names[i] = privacy.label(result.source, i + 1)
            sections[i] = privacy.without_paths(sections[i], result.source, names[i])
    files.write_text(Path(path), _page(names, sections), files.REPORT)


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
    return _template().render(
        people=list(zip(names, sections, strict=True)),
        folder=shared_folder(names),
        topics=list(dict.fromkeys(section.topic for section in sections if section.topic)),
        columns=overview_columns(sections),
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
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    def shown(value: Any) -> Any:
        return files.printable(value) if type(value) is str else value

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plot_json"] = _plot_json
    return environment.get_template("page.html")
