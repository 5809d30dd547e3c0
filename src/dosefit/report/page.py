"""From results to one HTML page that loads nothing."""

import base64
import functools
import hashlib
import html
import json
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from dosefit import files
from dosefit.errors import InputError
from dosefit.record import GlucoseUnit, Record, Series
from dosefit.report import plot, privacy, svg
from dosefit.report.record import reading_notes, record_figures
from dosefit.report.section import Figure, Section, Table, View, counted
from dosefit.results import Refusal, Result
from dosefit.version import __version__

if TYPE_CHECKING:
    from jinja2 import Template

Person = tuple[Record | None, Result]

# By name, so that a report imports no method but its own. Each module has a `describe`.
_MODULES = {
    "Inspection": "inspection",
    "DoseResult": "dose",
    "ResponseResult": "response",
    "ThesisResult": "thesis",
    "ForecastResult": "forecast",
    "BacktestResult": "backtest",
    "TrialResult": "trial",
    "DesignResult": "design",
}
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
    sections = _sections(pairs, GlucoseUnit.named(units) if units else None, detail_days)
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
        [result.source], _sections([(result.record, result)], None, _STILL_DETAIL_DAYS), still=True
    )
    page = html.escape(page, quote=False).replace("'", "&#39;")
    return (
        "<iframe title='dosefit report' sandbox='' "
        f"style='width:100%;height:760px;border:0' srcdoc='{page}'></iframe>"
    )


def overview_table(people: Sequence[Person]) -> Table:
    """The table that opens a report of several people, for the terminal."""
    units = [record.unit if record else GlucoseUnit.MMOL_L for record, _ in people]
    results = [result for _, result in people]
    sections = [_describe(r, View(None, unit, 0)) for r, unit in zip(results, units, strict=True)]
    sources, columns = [result.source for result in results], _overview_columns(sections)
    folder = _shared_folder(sources)
    rows = [
        [
            str(number),
            source.removeprefix(folder) or source,
            section.verdict + f", {counted(len(section.alerts), 'alert')}" * bool(section.alerts),
            *(section.overview.get(name, "") for name in columns),
        ]
        for number, (source, section) in enumerate(zip(sources, sections, strict=True), 1)
    ]
    return Table("Everyone", ["", "Source", "Result", *columns], rows)


def _overview_columns(sections: Sequence[Section]) -> list[str]:
    return list(dict.fromkeys(name for section in sections for name in section.overview))


def _sections(
    people: Sequence[Person], unit: GlucoseUnit | None, detail_days: int
) -> list[Section]:
    sections = []
    for record, result in people:
        own_unit = record.unit if record else GlucoseUnit.MMOL_L
        section = _describe(result, View(record, unit or own_unit, detail_days))
        sections.append(replace(section, settings={**section.settings, **_origin(record, result)}))
    return sections


def _page(names: Sequence[str], sections: Sequence[Section], still: bool = False) -> str:
    drawn = any(section.has_figures for section in sections)
    scripts = _scripts() if drawn and not still else {}
    return _template().render(
        people=list(zip(names, sections, strict=True)),
        folder=_shared_folder(names),
        topics=list(dict.fromkeys(section.topic for section in sections if section.topic)),
        columns=_overview_columns(sections),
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


def _describe(result: Result, view: View) -> Section:
    if result.status == "refused":
        refusal = cast(Refusal, result)
        return Section(
            topic="",
            verdict="No answer",
            tone="refusal",
            headline=refusal.message,
            body=record_figures(view),
            diagnostics=[reading_notes(view)],
            settings={"Reason code": refusal.reason},
        )
    if (kind := type(result).__name__) not in _MODULES:
        raise InputError("bad_option", f"There is no report for a {kind}.")
    return import_module(f"dosefit.report.{_MODULES[kind]}").describe(result, view)


def _shared_folder(sources: Sequence[str]) -> str:
    folders = (sources[0][: end + 1] for end, letter in enumerate(sources[0]) if letter == os.sep)
    return max((f for f in folders if all(s.startswith(f) for s in sources)), default="")


def _origin(record: Record | None, result: Result) -> dict[str, str]:
    rows = {"Version": f"dosefit {__version__}"}
    if record:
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
