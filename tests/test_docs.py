"""The manual's examples print what it shows, its links lead somewhere, and it has every rule."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from string import Formatter

import pytest

from dosefit.dosing.history.injections import Kind
from dosefit.dosing.safety import alerts as dose_alerts
from dosefit.dosing.safety import limits as dose_limits
from dosefit.dosing.safety import policy as dose_policy
from dosefit.settings import limits as settings_limits
from dosefit.settings import policy as settings_policy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
END = "-- end of an example --"
PRINT_END = {"sh": f"echo '{END}'\n", "python": f"print('{END}')\n"}


def text_of(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples(page, language):
    """Each block of code, with the `output` block that follows it, or None."""
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    for (kind, code), (next_kind, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=False):
        if kind == language:
            yield code, shown if next_kind == "output" else None


def shows(shown, printed):
    """`...` stands for anything, and runs of white space are alike. Words must be whole."""
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    pattern = ".*".join(rf"(?<!\S){part}(?!\S)" if part else "" for part in parts)
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


def test_a_stale_figure_is_noticed():
    printed = "Dose:  17 U\nLows: 0\n"
    assert all(shows(right, printed) for right in ("Dose: 17 U Lows: 0", "... 17 U\n...", "... 0"))
    for stale in "Dose: 17 U", "... 7 U ...", "Dose: 1 ...", "... Lows: 0 ... 17 U ...":
        assert not shows(stale, printed)


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, kind) for page in PAGES for kind in PRINT_END if any(examples(page, kind))],
    ids=lambda value: getattr(value, "name", value),
)
def test_examples_run_and_print_what_is_shown(page, language, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    found = list(examples(page, language))
    script = tmp_path / "page"
    script.write_text("".join(code + PRINT_END[language] for code, _ in found), encoding="utf-8")
    command = ["bash", "-e"] if language == "sh" else [sys.executable]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run = subprocess.run(
        [*command, script], cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
    for (code, shown), printed in zip(found, run.stdout.decode().split(END)[:-1], strict=True):
        assert shown is None or shows(shown, printed), f"{code}\nprints\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_output_follows_an_example(page):
    kinds = [kind for kind, _ in FENCE.findall(page.read_text(encoding="utf-8"))]
    before = {kind for kind, then in zip(["", *kinds], kinds, strict=False) if then == "output"}
    assert before <= set(PRINT_END)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_reason_and_alert_code_is_in_the_manual():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    raised = r'(?:InputError|NoAnswerError|_refuse|Doubt|Alert)\(\s*(?:code=)?"([a-z_]+)",'
    codes = set(re.findall(raised, source))
    manual = "".join(map(prose, PAGES))
    assert len(codes) > 20
    assert sorted(code for code in codes if f"`{code}`" not in manual) == []


def test_every_alert_of_a_dose_and_kind_of_injection_is_listed():
    on_alerts = text_of("dose.md").split("## Alerts")[1].split("\n## ")[0]
    assert re.findall(r"`(\w+)`", on_alerts) == list(dose_alerts.ORDER)
    assert all(f"`{kind}`" in text_of("safety-policy.md") for kind in Kind)


@pytest.mark.parametrize(
    ("name", "heading", "policy"),
    [
        ("safety-policy.md", "The rules", dose_policy),
        ("settings.md", "The policy", settings_policy),
    ],
)
def test_every_rule_is_listed_in_order(name, heading, policy):
    section = text_of(name).split(f"## {heading}\n")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", section, re.M) == [rule.name for rule in policy.RULES]


# The manual's words around each limit. A share is written as a percentage.
DOSE_PHRASES = """
no more than {FIRST_DOSE_U_PER_KG} U/kg and {HIGHEST_FIRST_DOSE_U} U, or {FIRST_DOSE_U} U a day
does not take it under {SMALL_FIRST_DOSE_U_PER_KG} U/kg
rises by {RISE_U} U (weekly: {WEEKLY_RISE_U} U) or {RISE_SHARE:%} %
at most by {LARGEST_RISE_U} U a day and to {LARGEST_MULTIPLE} times
rises by at most {SHEET_RISE_U} U for each of its weeks
at most {LARGEST_MULTIPLE} times the pump's
and at least {LEAST_WAIT_DAYS} days
A premix rises by at most {PREMIX_RISE_SHARE:%} %
mealtime insulin by at most {MEALTIME_INSULIN_SHARE:%} %
falls by at most {FALL_SHARE:%} % (on mealtime insulin {MEALTIME_INSULIN_SHARE:%} %
from a pump {FALL_FROM_PUMP_SHARE:%} %
at {THREE_QUARTERS:%} % of the estimate
within {CUT_WITHIN_DAYS} days of a serious low, by {CUT_SHARE:%} %
({LEAST_CUT_SHARE:%} to {MOST_CUT_SHARE:%} % after rounding)
for {PAUSE_DAYS} days after a serious low, or {MILD_LOW_DAYS} days after a mild one
for {NO_RISE_DAYS} days after a serious low that no cut
for {CEILING_DAYS} days (severe: {SEVERE_CEILING_DAYS} days)
a sensor under it for {EVENT_MIN} minutes
a sensor low under {CLEAR_LOW_MMOL_L} |
a sensor low of {LONG_LOW_MIN} minutes, or a clear one of {LONG_NIGHT_LOW_MIN} minutes
from {NIGHT_FROM_HOUR}:00 to {NIGHT_UNTIL_HOUR}:00
a second very low sensor low within {REPEATED_LOW_DAYS} days
or {FREQUENT_LOWS} clear lows
mornings that average under {LOW_MORNINGS_MMOL_L} |
finger-stick within {STICK_CHECK_MIN} minutes
injection at least {ONSET_MIN} minutes before
for {NOTES_DAYS} days after a [remark]
reading in the last {READING_WITHIN_DAYS} days
average more than {AT_TARGET_MMOL_L} under the target
the target plus {AT_TARGET_MMOL_L},
fasting glucose is at most {NO_INSULIN_MMOL_L},
by both {OVERNIGHT_FALL_MMOL_L} and {OVERNIGHT_FALL_SHARE:%} %
({HIGH_DOSE_FALL_SHARE:%} % on over {HIGH_DOSE_U_PER_KG} U/kg). Doses under {LOW_DOSE_U_PER_KG} U/kg
past {VERY_HIGH_DOSE_U_PER_KG} U/kg
at most {GOOD_MORNING_MMOL_L} above the target, and its days over {HIGH_DAY_MMOL_L} above
a weight, {ASSUMED_WEIGHT_KG} kg is assumed
for {DOUBT_DAYS} days after an extra
for {DOUBT_DAYS} days after screening
after {PUMP_STOPPED_H} hours without the pump
logged for {STOPPED_DAYS} days, or for {NOT_NEEDED_DAYS} days with
within {ON_TIME_H} hours of its time (weekly: {ON_TIME_WEEKLY_DAYS} days)
least {SHORTEST_GAP_H} hours after the last (weekly: {SHORTEST_WEEKLY_GAP_DAYS} days)
believed after {SETTLED_TIMES} days
from {BELIEVED_SHARE:%} % of the last ({LEAST_MEANT_SHARE:%} % after a low)
- {MOST_EXTRA_SHARE:%} % of a week's injections
loading dose of {LOADING_FACTOR} times
within {SAME_INJECTION_MIN} minutes are one injection if they come to over {LARGEST_SHOT_U} U
at one value for {FLAT_SENSOR_H} hours, a pump rate beyond {SUSPECT_RATE} times
after {STRAY_ROW_DAYS} days (a sensor's: {STRAY_READING_H} hours)
glucose of at least {URGENT_MMOL_L} (fasting: {URGENT_FASTING_MMOL_L})
for {STUCK_WEEKS} weeks of fasting glucose {STUCK_MMOL_L} above
that is {STALE_DAYS} days old
"""
SETTINGS_PHRASES = """
changes by {SMALLEST_CHANGE:%} to {LARGEST_CHANGE:%} %
rises by at most {LARGEST_INJECTION_RISE_U} U a day
needs {FEWEST_DAYS} days
is {CHANCE_FOR_MORE:%} % likely to do better, or less is {CHANCE_FOR_LESS:%} %
with under {FEWEST_BOLUSES} boluses
gave under {LEAST_USE:%} %
lows, {MOST_LOW_PERCENT} % under 3.9 and {MOST_VERY_LOW_PERCENT} % under 3.0
up to {BASAL_ACTS_H} hours after basal, or {BOLUS_ACTS_H} hours after a bolus
for {FRESH_LOW_DAYS} days after a serious low; for {RECENT_LOW_DAYS} days
from {BEFORE_SERIOUS_LOW_H} hours before to {AFTER_SERIOUS_LOW_H} hours after
dips under {DIP_MMOL_L} on over {MOST_DIP_SHARE:%} %
treated on over {MOST_TREATED_SHARE:%} %
over {FEW_LOWS_PERCENT} % and {MOST_ADDED_LOW_PERCENT} point more
fasting glucose is over {FASTING_MMOL_L},
after 4 hours is over {AFTER_BOLUS_MMOL_L} |
is {MOST_UNLIKE} times off the doses, a carb ratio {MOST_UNLIKE_RATIO} times off
outside {STRONGEST_CORRECTION} to {WEAKEST_CORRECTION} mmol/L
not lowered under {LEAST_CORRECTION} divided
no less than {FIRST_CORRECTION} divided
"""


@pytest.mark.parametrize(
    ("name", "limits", "phrases"),
    [
        pytest.param("safety-policy.md", dose_limits, DOSE_PHRASES, id="dose"),
        pytest.param("settings.md", settings_limits, SETTINGS_PHRASES, id="settings"),
    ],
)
def test_every_limit_is_stated_with_its_value(name, limits, phrases):
    stated, filled = set(), ""
    for words, limit, percent, _ in Formatter().parse(phrases):
        filled += words
        if limit:
            filled += f"{getattr(limits, limit) * (100 if percent else 1):g}"
            stated.add(limit)
    assert len(stated) == len(limits.TABLE)
    page = " ".join(text_of(name).split())
    assert [phrase for phrase in filled.splitlines() if phrase not in page] == []
