"""Reports in headless Chromium: figures are drawn, nothing is fetched, and text stays text."""

import re
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from report import sheets
from report.test_day_view import at
from report.test_record_figures import steady

from dosefit import estimate_dose, read, run_trial, write_sheet
from dosefit.core.results import Alert, Refusal
from dosefit.readers.inspection import inspect_record
from dosefit.record import Boluses

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = "</script><!--<img src=x.png onerror=alert(1)><a href='x'>&amp;\"{{7*7}}$x$</a>"
PHONE = {"width": 360, "height": 740}
DRAWN = """[...document.querySelectorAll('.plot')].map((plot) =>
    [...plot.querySelectorAll('.cartesianlayer :is(.js-line, .point), .hm image')]
    .some((mark) => mark.getBBox().width > 0))"""
TYPE1, TYPE2 = "type1-pump.csv", "type2-pump.csv"
TWO_ARMS = 'arms=[{strategy="ada"}, {strategy="paper"}]'
COMMANDS = {
    "dose": (["dose", TYPE2, "--units", "mg/dL"], 3),
    "response": (["response", TYPE1], 5),
    "thesis": (["response", TYPE1, "--method", "thesis"], 4),
    "forecast": (["forecast", TYPE1, "--bolus", "2"], 4),
    "backtest": (["backtest", TYPE1], 5),
    "replay": (["replay", TYPE1, "--from", "2025-01-19", "--bolus", "18:00=1"], 1),
    "settings": (["settings", TYPE1], 2),
    "sweep": (["trial", "paper-24h", "--people", "8", "--set", TWO_ARMS,
               "--set", 'sweep={"pump.gain"=[1e-6, 3e-6], "pump.hours"=[12, 24]}'], 5),
    "long trial": (["trial", "paper-24h", "--people", "8", "--set", "days_after_pump=14",
                    "--set", 'sweep={"pump.gain"=[1e-6, 3e-6]}'], 2),
    "design": (["design", "fasting-24h", "--set", "design.people=8",
                "--set", "design.rounds=1"], 2),
}  # fmt: skip


def printed_pages(tab, paper):
    return len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper)))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Open a file on a phone's screen. Any request, console message or dialog fails the test."""
    context = browser.new_context(viewport=PHONE, offline=True, timezone_id="Pacific/Auckland")
    tab, faults = context.new_page(), []
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", lambda event: faults.append(event))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def open_file(path):
        own = path.as_uri(), "data:", "blob:"
        tab.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        tab.goto(path.as_uri(), timeout=120_000)
        return tab

    open_file.faults = faults
    yield open_file
    context.close()
    assert faults == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_draws_its_figures(name, dosefit, examples, page, visit):
    arguments, least_figures = COMMANDS[name]
    arguments = [examples / word if word.endswith(".csv") else word for word in arguments]
    assert dosefit(*arguments, "--report", page.path).status == 0
    tab = visit(page.path)
    drawn = tab.evaluate(DRAWN)
    assert all(drawn)
    assert len(drawn) >= least_figures
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert not {"None", "nan", "inf"} & set(page.text.split())


def test_users_text_stays_text(type2, report, visit):
    record = replace(type2, source=MARKUP, notes=(MARKUP,))
    arms = [{"strategy": "ada", "name": MARKUP}, {"strategy": "paper"}]
    trial = run_trial("paper-24h", people=4, settings={"arms": arms})
    refusal = Refusal(source=MARKUP, reason="unreadable", message=MARKUP)
    tab = visit(report([(record, inspect_record(record)), trial, refusal], show_names=True).path)
    assert all(tab.evaluate(DRAWN))
    assert tab.locator("img, a[href=x], svg a").count() == 0
    assert tab.locator("h2").all_text_contents() == [MARKUP, "paper-24h", MARKUP]
    assert MARKUP in tab.locator(".legendtext").all_text_contents()
    assert MARKUP in tab.locator("td").all_text_contents()


def test_the_policy_stops_a_script_that_is_not_ours(type2, report, visit):
    page = report(inspect_record(type2))
    added = page.html.replace("</main>", "</main><script>window.ran = true</script>")
    page.path.write_text(added, encoding="utf-8")
    assert visit(page.path).evaluate("window.ran") is None
    assert "Content Security Policy" in visit.faults.pop()


def test_the_overview_leads_to_each_person_and_print_draws_everyone(type2, report, visit):
    hours = type2.window(last="3h")
    records = [replace(hours, source=f"study/person {number}") for number in range(13)]
    tab = visit(report([(record, inspect_record(record)) for record in records]).path)
    assert not any(tab.evaluate(DRAWN)[-2:])
    tab.get_by_role("link", name="person 12").click()
    tab.wait_for_selector("#result-13 .js-line", state="attached")
    assert tab.locator("section:target h2").inner_text() == "person 12"
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert all(tab.evaluate(DRAWN))
    widths = tab.evaluate("[...document.querySelectorAll('.main-svg')].map((s) => s.clientWidth)")
    assert set(widths) == {680}


def test_a_refusal_shows_the_record_on_the_persons_clock(type2, report, visit):
    tab = visit(report(estimate_dose(type2, "paper")).path)
    assert "assumes fasting" in tab.locator(".headline").inner_text()
    first = tab.evaluate(
        "const p = document.querySelector('.plot'); p._fullLayout.xaxis.c2d(p.calcdata[0][0].x)"
    )
    assert first == f"{type2.clock.to_datetime(type2.span_min[0]):%Y-%m-%d %H:%M}"


def test_a_notebook_shows_the_same_figures(type2, report, visit, tmp_path):
    result = estimate_dose(type2)
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{result._repr_html_()}", encoding="utf-8")
    frame = visit(notebook).frames[1]
    titles = frame.locator("figure:has(svg path) h3").all_text_contents()
    assert notebook.stat().st_size < 100_000
    assert titles == list(report([(type2, result)]).figures)


def test_the_glucose_profile_prints_on_one_sheet(examples, report, visit):
    record = read(examples / TYPE1)
    sensor = record.glucose_mmol_l  # with gaps, so that the sheet also holds its caution
    record = replace(record, glucose_mmol_l=sensor[sensor.t_min % 1440 < 800])
    tab = visit(report(inspect_record(record), units="mg/dL").path)
    tab.set_viewport_size({"width": 1200, "height": 800})
    assert tab.locator(".days svg").count() == 14
    assert "may not be typical" in tab.locator(".alerts").inner_text()
    for paper in ("A4", "Letter"):
        assert printed_pages(tab, paper) == 1, paper
    tab.get_by_label("Print what follows").check()
    assert printed_pages(tab, "A4") > 2


LAYOUT = """(sheet) => ({
    type_pt: parseFloat(getComputedStyle(sheet).fontSize) * 0.75,
    spills: [sheet, ...sheet.querySelectorAll('*')].some((part) =>
        part.clientWidth && part.scrollWidth > part.clientWidth + 1)})"""


@pytest.mark.parametrize("units", ["mmol/L", "mg/dL"])
@pytest.mark.parametrize("kind", sheets.KINDS)
def test_a_patients_page_prints_on_one_sheet_in_legible_type(kind, units, page, visit):
    write_sheet(page.path, sheets.KINDS[kind], units=units)
    tab = visit(page.path)
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert [printed_pages(tab, paper) for paper in ("A4", "Letter")] == [1, 1]
    tab.emulate_media(media="print")
    layout = tab.locator(".sheet").evaluate(LAYOUT)
    assert layout["type_pt"] >= (11 if len(sheets.KINDS[kind].sheet.tables) == 1 else 9.5)
    assert not layout["spills"]


@pytest.mark.parametrize("units", ["mmol/L", "mg/dL"])
def test_each_of_many_patients_gets_one_sheet(units, page, visit):
    write_sheet(page.path, map(sheets.any_result, range(60)), units=units)
    tab = visit(page.path)
    assert tab.locator(".diary").count() > 50
    assert [printed_pages(tab, paper) for paper in ("A4", "Letter")] == [60, 60]


def test_a_report_prints_the_patients_page_alone_while_it_is_open(type2, report, visit):
    people = [(type2, sheets.KINDS[kind]) for kind in ("bedtime", "premix")]
    tab = visit(report(people).path)
    tab.get_by_text("The patient's page").last.click()
    assert [printed_pages(tab, paper) for paper in ("A4", "Letter")] == [1, 1]
    tab.emulate_media(media="print")
    printed = tab.locator("body").inner_text()
    assert ("NovoMix" in printed, "Lantus" in printed, "977" in printed) == (True, False, False)


def test_the_next_dose_is_the_only_large_number(type2, report, visit):
    result = estimate_dose(type2, today=sheets.last_day(type2))
    tab = visit(report(result).path)
    large = tab.evaluate("""[...document.querySelectorAll('main *')].filter((part) =>
        part.checkVisibility() && parseFloat(getComputedStyle(part).fontSize) > 18
        && /\\d/.test(part.textContent)).map((part) => part.textContent)""")
    assert large == [f"{result.start_u_per_day:g} U"]


def test_users_text_stays_text_in_a_dose_and_its_sheet(type2, page, report, visit):
    name = "<img src=x onerror=alert(1)>"
    result = sheets.result(source=name, brand=name)
    result = result.model_copy(update={"alerts": (Alert(code="unread_notes", message=MARKUP),)})
    tab = visit(report([(type2, result)] * 2, show_names=True).path)
    assert tab.locator("img, a[href=x]").count() == 0
    assert tab.locator(".alerts li").all_text_contents() == [MARKUP] * 2
    write_sheet(page.path, [(type2, result)], show_names=True)
    tab = visit(page.path)
    assert tab.locator("img").count() == 0
    assert tab.locator(".insulin strong, .top small").all_text_contents() == [name] * 2


LABELS = """[...document.querySelectorAll('.amounts text')].map((label) =>
    [label.textContent, label.getBoundingClientRect().toJSON()])"""


def test_the_day_view_steps_through_the_days_and_no_amount_covers_another(report, visit):
    crowded = Boluses.at_once(at(*(32 + np.arange(40) / 12), 60), np.arange(1, 42) / 4)
    tab = visit(report(inspect_record(steady(3, bolus_u=crowded))).path)
    assert [text for text, _ in tab.evaluate(LABELS)] == ["10.25"]
    assert tab.get_by_role("button", name="Later").is_disabled()
    tab.get_by_role("button", name="Earlier").click()
    tab.wait_for_selector(".crowded:not(:empty)")
    assert tab.get_by_label("Day", exact=True).input_value() == "2024-10-05"
    texts, boxes = zip(*tab.evaluate(LABELS), strict=True)
    assert "10" in texts
    assert f"label: {40 - len(texts)}." in tab.locator(".crowded").inner_text()
    for a, b in combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert across < 2 or abs(a["top"] - b["top"]) >= 11
    tab.get_by_label("Day", exact=True).fill("2024-10-04")
    tab.wait_for_selector(".amounts text", state="detached")
