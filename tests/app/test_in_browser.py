"""The five tasks from end to end in Chromium, each beside the command's own answer."""

import json
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from app.serving import TODAY, diary, table
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
PUMP = Path(__file__).parents[2] / "examples" / "type1-pump.csv"
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=30_000)

# What is wrong with a page, for someone who uses a keyboard, a screen reader or a small screen.
FAULTS = r"""() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const light = (colour) => channels(colour).slice(0, 3)
    .map((c) => (c <= 10 ? c / 3294 : (c / 269 + 0.052) ** 2.4))
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => !e ? "255 255 255"
    : channels(getComputedStyle(e).backgroundColor)[3] === 0 ? behind(e.parentElement)
    : getComputedStyle(e).backgroundColor;
  const isFaint = (e) => Math.abs(Math.log(light(getComputedStyle(e).color) / light(behind(e)))) < Math.log(4.5);
  const hasWords = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  return [
    ...shown("input, select, textarea").filter((e) => !e.labels.length && !e.ariaLabel),
    ...shown("a[href], button").filter((e) => !e.closest("svg, .modebar") && !e.textContent.trim()),
    ...shown("body *").filter((e) => !e.closest("svg, .plot") && hasWords(e) && isFaint(e)),
    ...(document.documentElement.scrollWidth > innerWidth ? [document.head] : []),
  ].map((e) => e.outerHTML.slice(0, 200));
}"""  # noqa: E501


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser, app):
    """A request to another host, a script's error or a breach of the policy fails the test."""
    context = browser.new_context(viewport=PHONE)
    context.set_default_timeout(60_000)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
    tab.on(
        "request", lambda sent: sent.url.startswith((app.origin, "blob:")) or faults.append(sent)
    )
    tab.goto(app.address)
    yield tab
    context.close()
    assert faults == []


@pytest.fixture
def command(dosefit, tmp_path):
    def run(name, content, *options):
        if isinstance(content, str):
            (path := tmp_path / "for-the-command.csv").write_text(content)
            content = path
        lines = dosefit(name, content, "--json", "--today", TODAY, *options).out.splitlines()
        return [*map(json.loads, lines)] if len(lines) > 1 else json.loads(lines[0])

    return run


def sound(tab):
    assert tab.evaluate(FAULTS) == []
    assert not re.search(r"--[a-z]|`|\b[a-z]+_[a-z]+\b", tab.inner_text("body"))


def follow(tab, name, role="link"):
    sound(tab)
    with tab.expect_navigation():
        tab.get_by_role(role, name=name, exact=True).first.click()
    sound(tab)


def choose_file(tab, content, name="diary.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    with tab.expect_navigation():
        tab.get_by_label("Drop files here").set_input_files(file)


def add_person(tab, kind="Type 2", unit="mmol/L"):
    follow(tab, "Add a person")
    tab.get_by_label("Name or ID").fill("Ann")
    tab.get_by_label(kind).check()
    tab.get_by_label(unit).check()
    follow(tab, "Add this person", "button")


def test_a_clinic_imports_a_table_and_works_down_its_list(tab, command):
    people = table(Ann={}, Bea={"mornings": [6, 5, 6, 2.7, 5]}, Cy={"ends_days_ago": 9})
    follow(tab, "Import a table")
    choose_file(tab, people)
    tab.get_by_label("Type 2").check()
    follow(tab, "Keep this", "button")
    rows = tab.locator(".people tr")
    expect(rows.nth(1)).to_contain_text("Dangerously low glucose")
    expect(rows.locator("bdi")).to_have_text(["Bea", "Cy", "Ann"])
    ann, bea, _ = command("dose", people, "--study")
    expect(rows.nth(1)).to_contain_text(f"{bea['start_u_per_day']:g} U (was 20)")
    expect(rows.nth(3)).to_contain_text(f"{ann['start_u_per_day']:g} U (was 20)")
    tab.get_by_label("Search").fill("y")
    expect(rows.locator("bdi")).to_have_text(["Cy"])
    tab.get_by_label("Search").fill("")
    follow(tab, "Lows 1")
    expect(rows.locator("bdi")).to_have_text(["Bea"])


def test_a_visit_ends_with_a_sheet_of_one_page(tab, app, command):
    home = app.with_diary()
    app.enter(home, note="Walked the dog")
    tab.reload()
    follow(tab, "Ann")
    expect(tab.locator(".notes")).to_contain_text("Walked the dog")
    tab.get_by_label("Weight", exact=True).fill("95")
    expect(tab.get_by_role("button", name="Accept the advice")).to_be_disabled()
    follow(tab, "Save the prescription", "button")
    expect(tab.locator(".advice .large b")).to_have_text("20 U")
    follow(tab, "I have read these notes", "button")
    answer = command("dose", diary(), "--weight", 95)
    expect(tab.locator(".advice .large b")).to_have_text(f"{answer['start_u_per_day']:g} U")
    expect(tab.locator(".plot .scatterlayer .trace").first).to_be_attached()

    app.enter(
        home, reading="9.9", reading_time="10:30", mark="after a meal"
    )  # as if in another tab
    tab.get_by_role("button", name="Accept the advice").click()
    expect(tab.locator(".deciding .fault")).to_contain_text("Nothing was saved")
    tab.reload()
    tab.get_by_text("Change the advice").click()
    expect(tab.get_by_role("button", name="Accept the advice")).to_be_hidden()
    tab.get_by_text("Change the advice").click()
    follow(tab, "Accept the advice", "button")
    expect(tab.get_by_label("Units", exact=True)).to_have_value(f"{answer['start_u_per_day']:g}")
    follow(tab, "Open the sheet to print")
    most_u = answer["sheet"]["tables"][0]["most_u"]
    expect(tab.locator(".sheet")).to_contain_text(f"Never more than {most_u:g} units")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper))) == 1


def test_a_diary_is_typed_by_keyboard_on_a_phone(tab, command):
    add_person(tab, unit="mg/dL")
    mornings = [171, 182, 169, 176, 185, 174]
    rows = ["time,meter_mg_dl,long_acting_u"]
    tab.get_by_label("Day").fill(str(TODAY - timedelta(5)))
    tab.get_by_label("Glucose, mg/dL").focus()
    for ago, mg_dl in zip(range(5, -1, -1), mornings, strict=True):
        day = TODAY - timedelta(ago)
        expect(tab.get_by_label("Glucose, mg/dL")).to_be_focused()
        tab.keyboard.type(str(mg_dl))
        rows.append(f"{day}T07:00,{mg_dl},")
        if ago:
            tab.get_by_label("Long-acting dose").fill("20")
            rows.append(f"{day}T22:00,,20")
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
    tab.get_by_label("When").select_option("At another time")
    tab.get_by_label("Glucose, mg/dL").fill("471")
    expect(tab.locator(".query")).to_contain_text("471 mg/dL is high")
    tab.get_by_label("Yes, this is right").check()
    follow(tab, "Save", "button")
    follow(tab, "Correct: Glucose of Fri 20 Mar 2026, 11:00")
    tab.get_by_label("Glucose, mg/dL").fill("147")
    follow(tab, "Save the correction", "button")
    follow(tab, "Delete: Glucose of Fri 20 Mar 2026, 11:00", "button")
    expect(tab.locator(".entries").first).not_to_contain_text("147")
    follow(tab, "Undo: Glucose of Fri 20 Mar 2026, 11:00", "button")
    expect(tab.locator(".entries").first).to_contain_text("147 mg/dL")
    follow(tab, "Visit")
    answer = command("dose", "\n".join([*rows, f"{TODAY}T11:00,147,"]))
    assert answer["start_u_per_day"] > 20
    expect(tab.locator(".advice .large b")).to_have_text(f"{answer['start_u_per_day']:g} U")
    follow(tab, "Details")


def test_a_dropped_file_asks_its_question_and_an_overlap_counts_once(tab, command):
    first = "Date,Fasting,Lantus\n03/02/2026,9.1,20\n01/03/2026,9,22\n02/01/2026,8,18\n"
    later = "Date,Fasting,Lantus\n01/03/2026,9,22\n03/02/2026,9.1,20\n19/03/2026,7,24\n"
    add_person(tab)
    follow(tab, "Files")
    drop = """(text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "diary.csv"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    with tab.expect_navigation():
        tab.evaluate(drop, first)
    tab.get_by_label("the day comes first").check()
    follow(tab, "Read it again", "button")
    expect(tab.locator(".headline")).to_contain_text("3 readings from 2026-01-02 to 2026-03-01")
    follow(tab, "Keep this", "button")
    follow(tab, "Files")
    choose_file(tab, later)
    expect(tab.locator(".headline")).to_contain_text("1 of them is new")
    follow(tab, "Keep this", "button")
    follow(tab, "Files")
    whole = command("inspect", first + later.splitlines()[-1])
    assert (whole["meter_readings"], whole["long_acting_u"]) == (4, 84)
    expect(tab.locator(".parts").first).to_contain_text("4 readings from 2026-01-02")
    expect(tab.locator(".parts").first).to_contain_text("84 U")


def test_type_1_days_are_compared_replayed_and_reviewed(tab, app, command):
    app.now = datetime(2025, 1, 20, 12)
    add_person(tab, "Type 1")
    follow(tab, "Files")
    choose_file(tab, PUMP.read_text())
    follow(tab, "Keep this", "button")
    weeks = command("inspect", PUMP, "--since", "2025-01-07", "--compare", "2025-01-14")
    in_range = weeks["comparison"]["figures"][0]
    row = tab.get_by_role("row", name="Time in range, %")
    expect(row).to_contain_text(f"{in_range['after']:.0f} ({in_range['after_interval'][0]:.0f} to")
    share = command("inspect", PUMP, "--last", "14d")["metrics"]["in_range_percent"]
    expect(tab.locator(".profile")).to_contain_text(f"{share:.1f} %")
    episodes = command("settings", PUMP)["episodes"]
    expect(tab.locator(".episodes li")).to_have_count(len(episodes))
    day = [one for one in episodes if one["kind"] == "low"][-1]["start"][:10]
    follow(tab, tab.locator(".episodes a").first.inner_text())
    expect(tab.get_by_label("Day", exact=True)).to_have_value(day)

    bolus = tab.get_by_label(re.compile(r"\d bolus, U")).first
    time = bolus.get_attribute("name").split()[1]
    bolus.fill(f"{float(bolus.input_value()) + 2:.2f}")
    start = (datetime.fromisoformat(day) - timedelta(hours=6)).isoformat()
    replay = command("replay", PUMP, "--from", start, "--to", day, "--bolus", f"{time}=2")
    assert replay["replayed"]["mean_mmol_l"] < replay["observed"]["mean_mmol_l"] - 0.1
    expect(tab.locator("#replay .summary")).to_contain_text(
        f"to {replay['replayed']['mean_mmol_l']:.1f} mmol/L"
    )
    expect(tab.locator("#replay .legend")).to_contain_text("90 % band")

    follow(tab, "Settings")
    typed = {"Basal rates": "0.9", "Carb ratio": "13", "First day": "2025-01-10"}
    for label, text in typed.items():
        tab.get_by_label(label).fill(text)
    follow(tab, "Save, and review again", "button")
    options = "--basal", 0.9, "--carb-ratio", 13, "--exclude", "2025-01-10"
    review = command("settings", PUMP, *options)
    expect(tab.locator(".summary")).to_contain_text(
        f"{review['replayed']['in_range_percent']:.1f} %"
    )
    expect(tab.locator(".summary")).to_contain_text("Left out of what is learned: 2025-01-10")
    follow(tab, "Compare")
    tab.get_by_label("First day after the change").fill("2025-01-12")
    follow(tab, "Compare", "button")
    after = command("inspect", PUMP, "--compare", "2025-01-12")["comparison"]["figures"][0]["after"]
    expect(tab.get_by_role("row", name="Time in range, %")).to_contain_text(f"{after:.0f} (")


def test_an_empty_app_offers_simulated_people_dated_up_to_today(tab, app):
    follow(tab, "Add simulated people", "button")
    people = app.store.people()
    expect(tab.get_by_text(", simulated")).to_have_count(len(people))
    for person in people:
        record = app.clinic.record(person)
        assert 0 <= record.clock.to_minutes(app.now) - record.span_min[1] < 1440
    expect(tab.locator(".people tr", has_text="Type 1")).to_contain_text("low")
    follow(tab, "Delete the simulated people", "button")
    assert not app.store.people()
