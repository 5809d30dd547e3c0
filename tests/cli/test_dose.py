import json
import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/type2-pump.csv"
HEADER = "time,meter_mmol_l,long_acting_u,notes\n"
TODAY = "--today", "2026-03-21"


def rows(mmol_l=11.0, dose_u=30, note="", person="", last_day=21):
    """Three weeks of mornings and bedtime injections. The note is on the last day but one."""
    lines = []
    for day in range(1, last_day + 1):
        reading = mmol_l + (0.3, -0.3, 0)[day % 3]
        lines.append(f"2026-03-{day:02} 07:00,{reading:.1f},,{note * (day == last_day - 1)}")
        lines.append(f"2026-03-{day:02} 22:00,,{dose_u},")
    return "".join(f"{person}{line}\n" for line in lines[:-1])


@pytest.fixture
def diary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**keys):
        Path("diary.csv").write_text(HEADER + rows(**keys))
        return "diary.csv"

    return write


@pytest.fixture
def answer(dosefit):
    return lambda *arguments: json.loads(dosefit("dose", *arguments, "--json").out)


def codes(result):
    return [alert["code"] for alert in result["alerts"]]


def test_the_text_goes_from_the_regimen_to_the_table(dosefit, diary, answer):
    asked = diary(note="knee is sore"), "--long-acting", "Lantus", "--units", "mg/dL"
    result, run = answer(*asked), dosefit("dose", *asked)
    lines = run.out.splitlines()
    assert lines[1].startswith("Regimen so far, from the diary: 30 U of ")
    alerts = [line.removeprefix("ALERT: ") for line in lines if line.startswith("ALERT")]
    assert alerts == [alert["message"] for alert in result["alerts"]]
    assert {"unread_notes", "stale_record"} <= set(codes(result))
    parts = "ALERT", "Next dose", "Fasting, last week", "Lows", "Missed doses", "Until the next"
    places = [run.out.index(part) for part in (*parts, "Not for type 1")]
    assert places == sorted(places)
    assert re.search(r"Fasting, whole period +198 mg/dL", run.out)
    assert "mmol" not in run.out


def test_a_refusal_shows_its_alerts(dosefit, diary, answer):
    asked = diary(mmol_l=24), "--long-acting", "Xultophy", *TODAY
    run, result = dosefit("dose", *asked, "--report", "r.html"), answer(*asked)
    assert (run.status, result["reason"]) == (3, "fixed_combination")
    assert codes(result) == ["very_high_glucose"]
    message = result["alerts"][0]["message"]
    assert f"ALERT: {message}" in run.err
    assert run.err.count(message) == Path("r.html").read_text().count(message) == 1


def test_options_prescribe_and_overrule_the_file(diary, answer):
    Path("rx.toml").write_text('most_u = 60\nnext_visit_days = 14\ncurrent_dose = {"21:00" = 30}')
    result = answer(diary(), "--prescription", "rx.toml", *TODAY)
    assert (result["regimen_from"], result["sheet"]["valid_days"]) == ("prescription", 14)
    assert result["injections"][0]["time_of_day"] == "21:00"
    options = "--current-dose", "22:00=30", "--dose-since", "2026-03-10", "--most", 31
    result = answer("diary.csv", "--prescription", "rx.toml", *options, "--next-visit", 84, *TODAY)
    (table,) = result["sheet"]["tables"]
    assert (result["sheet"]["valid_days"], table["time_of_day"]) == (84, "22:00")
    assert table["most_u"] == 31
    assert result["since_last_visit"]["start"].startswith("2026-03-10")


def test_current_dose_is_repeated_for_each_injection(diary, answer):
    doses = "--current-dose", "7:00=12", "--current-dose", "22:00=30"
    usual = answer(diary(), *doses, *TODAY)["usual_injections"]
    assert [(one["time_of_day"], one["units"]) for one in usual] == [("07:00", 12), ("22:00", 30)]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--current-dose 30", "HH:MM=U"),
        ("--current-dose 25:00=30", "no time of day"),
        ("--current-dose 22:00=nan", "out of range"),
        ("--current-dose 7:00=3 --current-dose 07:00=4", "a time twice"),
        ("--current-dose 22:00=30 diary.csv", "one person's"),
        ("--current-dose 22:00=30 --study", "one person's"),
        ("--dose-since yesterday", "since"),
        ("--most -1", "out of range"),
        ("--next-visit 0", "1 to 183"),
        ("--prescription absent.toml", "Cannot read the prescription"),
        ("--today tomorrow", "2025-03-14"),
    ],
)
def test_a_bad_option_is_named(dosefit, diary, options, says):
    run = dosefit("dose", diary(), *options.split())
    assert run.status == 2
    assert says in run.err


def test_the_sheet_has_no_rise_until_the_notes_are_read(dosefit, diary):
    asked = "dose", diary(note="started new tablets"), *TODAY, "--sheet", "s.html"
    assert dosefit(*asked).status == 0
    page = Path("s.html").read_text()
    assert all(words in page for words in ("<b>30 units</b>", "Do not raise", "notes before you"))
    assert "<td>add" not in page
    dosefit(*asked, "--notes-read")
    page = Path("s.html").read_text()
    assert ("<td>add" in page, "notes before you" in page) == (True, False)


@pytest.mark.parametrize(
    ("options", "status"),
    [("--today 2026-03-30", 0), ("--long-acting Soliqua", 3), ("--weight 1", 2)],
    ids=["stale", "refused", "unusable"],
)
def test_yesterdays_sheet_does_not_outlive_a_run_that_gives_none(dosefit, diary, options, status):
    asked = "dose", diary(), *TODAY, "--sheet", "s.html"
    dosefit(*asked)
    assert "Start with" in Path("s.html").read_text()
    run = dosefit(*asked, *options.split())
    assert (run.status, "no sheet to follow" in run.err) == (status, True)
    assert "Start with" not in Path("s.html").read_text()


def test_a_clinics_own_table_is_what_is_printed(dosefit, diary):
    rows = "[{above_mmol_l = 9.5, change_u = 3}, {below_mmol_l = 4.7, change_u = -5}]"
    Path("rx.toml").write_text(f'insulin = "Lantus"\n[[tables]]\nevery_days = 7\nrows = {rows}')
    dosefit("dose", diary(), "--prescription", "rx.toml", *TODAY, "--sheet", "s.html")
    page = Path("s.html").read_text()
    assert re.findall(r"<td>([^<]+)</td><td>([^<]+)</td>", page) == [
        ("over 9.5", "add 3 units"),
        ("4.7 to 9.5", "keep the same dose"),
        ("under 4.7", "take 5 units less"),
    ]
    assert ("Lantus" in page, "Every 7 days" in page) == (True, True)


def test_a_study_opens_with_its_worklist(dosefit, diary):
    people = [rows(6, person="A,"), rows(person="B,", last_day=12), rows(6, -1, person="C,")]
    people += [rows(6, note="felt odd", person="D,"), rows(2.5, person="E,")]
    Path("study.csv").write_text(f"id,{HEADER}{''.join(people)}")
    run = dosefit("dose", "study.csv", "--study", *TODAY, "--report", "r.html", "--sheet", "s.html")
    title, _, *lines = run.out.partition("\n\n")[0].splitlines()
    assert title == "Worklist, most urgent first"
    assert [line.split()[1][-1] for line in lines] == list("EDCBA")
    reasons = "Dangerously low", "Unread notes", "No dose", "No entry for 9 days", "(as before)"
    assert all(reason in line for reason, line in zip(reasons, lines, strict=True))
    assert re.findall(r'result-\d">Person (\w)', Path("r.html").read_text()) == list("EDCBA")
    assert re.findall(r"<small>Person (\w)", Path("s.html").read_text()) == list("ABCDE")


def test_a_note_cannot_drive_the_terminal(dosefit, diary):
    out = dosefit("dose", diary(note="see\x1b[2Jthis\u202e")).out
    assert ("see" in out, "\x1b" in out, "\u202e" in out) == (True, False, False)


@pytest.mark.parametrize("command", ["inspect", "convert", "response", "backtest", "settings"])
def test_every_command_takes_today_and_checks_it(dosefit, diary, command):
    asked = command, diary(), *["--out", "table.csv"] * (command == "convert"), "--json"
    assert dosefit(*asked, *TODAY).out == dosefit(*asked).out != ""
    run = dosefit(*asked, "--today", "soon")
    assert (run.status, "--today soon" in run.err) == (2, True)


def test_each_person_gets_a_line_in_order_and_the_highest_status_wins(dosefit, tmp_path):
    no_insulin = tmp_path / "sensor.csv"
    no_insulin.write_text("time,glucose_mmol_l\n2026-01-01 07:00,8\n2026-01-01 07:05,8.1\n")
    run = dosefit("dose", tmp_path / "absent.csv", EXAMPLE, no_insulin, "--json")
    lines = [json.loads(line) for line in run.out.splitlines()]
    assert [line["status"] for line in lines] == ["refused", "estimated", "refused"]
    assert lines[2]["reason"] == "unknown_basal"
    assert run.status == 3
    assert dosefit("dose", tmp_path / "absent.csv", EXAMPLE).status == 2


def test_a_target_may_be_in_either_unit(dosefit):
    first, second = (
        json.loads(dosefit("dose", EXAMPLE, "--json", "--target", target).out)
        for target in (7, 7 * 18.016)
    )
    assert first["estimate_u_per_day"] == pytest.approx(second["estimate_u_per_day"])


@pytest.mark.parametrize("output", ["--report", "--sheet", "--summary"])
@pytest.mark.parametrize("name", ["diary.csv", "rx.toml"])
def test_no_output_replaces_an_input(dosefit, diary, output, name):
    Path("rx.toml").touch()  # any other empty file may be replaced
    asked = "dose", diary(), "--prescription", "rx.toml", output, name
    before, run = Path(name).read_bytes(), dosefit(*asked)
    assert (run.status, "is an input" in run.err, Path(name).read_bytes()) == (2, True, before)


def test_the_sheet_and_the_report_need_a_file_each(dosefit, diary):
    run = dosefit("dose", diary(), "--sheet", "one.html", "--report", "one.html")
    assert (run.status, Path("one.html").exists()) == (2, False)


def test_a_file_name_cannot_drive_the_terminal(dosefit, tmp_path):
    record = tmp_path / "a\x1b[2Jb.csv"
    record.write_bytes(EXAMPLE.read_bytes())
    assert "\\x1b[2J" in dosefit("dose", record).out
