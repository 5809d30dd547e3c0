"""The prescription: where it comes from, what is refused, and what it does to the answer."""

import json
from dataclasses import replace
from datetime import date, timedelta

import pytest
import tomli_w
from dosing.cases import (
    TODAY,
    alerts_of,
    answer,
    at,
    diary,
    during_study,
    highest,
    named,
    pump_record,
    weekly,
    with_injections,
    with_sticks,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError, read
from dosefit.dosing import Prescription

WHOLE = """
insulin = "Humulin N"
since = 2026-05-13
target_mg_dl = 126
weight_kg = 95
most_u = 60
max_step_u = 4
next_visit_days = 14
notes_read = 2026-05-20

[current_dose]
"7:30" = 24
"22:00" = 16
"""


@pytest.fixture
def written(tmp_path):
    def write(content):
        path = tmp_path / "prescription.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def test_a_file_holds_every_part(written):
    assert Prescription.load(written("\ufeff" + WHOLE)).stated() == {
        "insulin": "Humulin N",
        "current_dose": {"07:30": 24, "22:00": 16},
        "since": date(2026, 5, 13),
        "target_mmol_l": pytest.approx(7, abs=0.01),
        "weight_kg": 95,
        "most_u": 60,
        "max_step_u": 4,
        "next_visit_days": 14,
        "notes_read": date(2026, 5, 20),
    }


def test_options_a_file_and_a_tables_columns_give_one_answer(dosefit, written, tmp_path):
    rows = [f"2026-05-{day},12.{day % 7},30" for day in range(10, 28)]
    plain, study = tmp_path / "plain.csv", tmp_path / "study.csv"
    plain.write_text("\n".join(["Date,Fasting,Lantus", *rows]))
    titles = (
        "Patient,Date,Fasting,Lantus,Weight,Target,Current dose,Max dose,Max step,Next visit days"
    )
    study.write_text("\n".join([titles, *(f"A,{row},95,7,21:00=30,37,3,14" for row in rows)]))
    keys = {"weight_kg": 95, "target_mmol_l": 7, "most_u": 37, "max_step_u": 3}
    toml = tomli_w.dumps(keys | {"next_visit_days": 14, "current_dose": {"21:00": 30}})
    options = (
        "--weight 95 --target 7 --most 37 --max-step 3 --next-visit 14 --current-dose 21:00=30"
    )
    first, *others = (
        json.loads(dosefit("dose", *arguments, "--json", "--today", TODAY).out) | {"source": ""}
        for arguments in (
            [plain, *options.split()],
            [plain, "--prescription", written(toml)],
            [study],
        )
    )
    assert others == [first, first]
    (table,) = first["sheet"]["tables"]
    assert (table["time_of_day"], first["sheet"]["valid_days"]) == ("21:00", 14)
    assert (table["start_u"], table["most_u"], first["weight_kg"]) == (33, 37, 95)
    assert read(study).prescribed["target_mmol_l"] == first["target_mmol_l"] == 7


def test_an_option_overrules_the_file_and_that_a_column(written):
    record = replace(
        diary(30), prescribed={"weight_kg": 70, "target_mmol_l": 8, "next_visit_days": 7}
    )
    result = answer(
        record, prescription=written("weight_kg = 90\ntarget_mmol_l = 7"), weight_kg=110
    )
    assert (result.weight_kg, result.target_mmol_l, result.sheet.valid_days) == (110, 7, 7)
    (alert,) = result.alerts
    assert (alert.code, "8.0 mmol/L, but this answer goes by 7.0" in alert.message) == (
        "overruled_column",
        True,
    )
    assert not answer(record, target_mmol_l=8).alerts


def test_the_date_of_one_dose_is_not_given_to_another():
    record = replace(
        diary(30), prescribed={"current_dose": {"22:00": 26}, "since": date(2026, 5, 20)}
    )
    assert answer(record).since_last_visit.start.date() == date(2026, 5, 20)
    result = answer(record, current_dose={"22:00": 30})
    assert result.since_last_visit.start.date() == date(2026, 5, 13)
    assert "26 U at 22:00, but this answer goes by 30 U" in result.alerts[0].message


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("weight = 80", "weight: This key is unknown. Use .*weight_kg"),
        ("weight_kg = 8", "weight_kg: 8 is out of range. Give 30 to 350 kg"),
        ("weight_kg = nan", "nan is out of range"),
        ("most_u = true", "most_u: Give a number"),
        ("next_visit_days = true", "Give a number"),
        ("next_visit_days = 0", "1 to 183 days"),
        ("notes_read = true", "notes_read: Give a day"),
        ("since = 0", "since: Give a day"),
        ('insulin = "water"', "no known long-acting insulin"),
        ('current_dose = {"25:00" = 30}', "no time of day"),
        ('current_dose = {"22:00" = 0}', "out of range"),
        ('current_dose = {"7:30" = 10, "07:30" = 12}', "named twice"),
        ('current_dose = {"06:00" = 1, "12:00" = 1, "18:00" = 1, "22:00" = 1}', "at most 3"),
        ('inject_at = "08:00"\ncurrent_dose = {"22:00" = 30}', "different times"),
        ('inject_at = ["08:00", "8:00"]', "names a time twice"),
        ("target_mmol_l = 6\ntarget_mg_dl = 110", "Give one number"),
        (f"target_mg_dl = {10**400}", "out of range"),
        ("format_version = 2", "Upgrade dosefit"),
        (
            "[[tables]]\nrows = []\nevery_day = 3",
            "every_day: This key is unknown. Use .*every_days",
        ),
        ("weight_kg = ", "Give a TOML file"),
        ("weight_kg = 80".encode("utf-16"), "in UTF-8"),
        ("#" * 100_001, "over 100 kB"),
        ("a = " + "[" * 5000, "Give a TOML file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(written, content, complaint):
    with pytest.raises(InputError, match=complaint):
        Prescription.load(written(content))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "none.toml", tmp_path):
        with pytest.raises(InputError, match="Cannot read the prescription"):
            answer(diary(30), prescription=path)


TIMES = st.sampled_from(["07:30", "7:30", "22:00", "24:00", ""])
SCALARS = st.one_of(
    st.sampled_from([0, 1, 7, 30, 110, 10**400, "Lantus", "Awiqli", "2026-05-20"]),
    *(TIMES, st.floats(), st.booleans(), st.dates(), st.times(), st.datetimes()),
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(TIMES, SCALARS, max_size=2)
KEYS = st.sampled_from([*Prescription.model_fields, "target_mg_dl"])


@settings(max_examples=400)
@given(st.dictionaries(KEYS, VALUES, min_size=1, max_size=2))
def test_any_file_is_an_input_error_or_is_kept_whole_and_gets_an_answer(tmp_path_factory, keys):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_text(tomli_w.dumps(keys))
    try:
        told = Prescription.load(path)
        result = answer(diary(30), prescription=path)
    except InputError as error:
        assert len(str(error)) < 600
        return
    assert len(told.stated()) == len(keys)
    assert len(told.current_dose) == len(keys.get("current_dose", {}))
    assert (result.start_u_per_day or 0) <= 8 + (sum(told.current_dose.values()) or 30)


def test_the_prescription_is_the_regimen_and_a_diary_that_differs_is_an_alert():
    for logged_u in (24, 40):
        result = answer(diary(logged_u), current_dose={"22:00": 30})
        assert (named(result), result.regimen_from) == ([("22:00", 30, "glargine")], "prescription")
        assert f"30 U of glargine, but the diary has {logged_u} U" in result.alerts[0].message
    assert highest(diary(30), current_dose={"22:00": 30}) == (36, "largest_step")
    assert not alerts_of(diary(30), current_dose={"22:00": 30})


def test_entries_from_before_the_prescription_and_extra_ones_do_not_differ_from_it():
    assert not alerts_of(diary(24), current_dose={"22:00": 30}, dose_since=TODAY)
    extra = with_injections(diary(30), (0, 6, 10))
    assert list(alerts_of(extra, current_dose={"22:00": 30})) == ["irregular_dose"]


@pytest.mark.parametrize(
    ("doses_u", "days_ago", "differs"),
    [([24] * 14, 1, False), ([24] * 14, 2, True), ([24] * 13 + [26], 1, True)],
)
def test_the_dose_so_far_may_be_taken_on_the_day_of_a_new_one(doses_u, days_ago, differs):
    told = {"current_dose": {"22:00": 28}, "dose_since": TODAY - timedelta(days_ago)}
    assert ("unlike_prescription" in alerts_of(diary(doses_u), **told)) == differs


def test_a_prescription_is_not_raised_before_it_has_been_taken():
    told = {"current_dose": {"22:00": 30}}
    assert answer(diary(30), **told, dose_since=TODAY).start_u_per_day == 30
    assert answer(diary(30), **told, dose_since=TODAY - timedelta(1)).start_u_per_day > 30


@pytest.mark.parametrize(("days_ago", "code"), [(0, "irregular_dose"), (1, "injections_stopped")])
def test_injections_have_stopped_only_if_one_of_this_prescription_is_missed(days_ago, code):
    told = {"current_dose": {"22:00": 30}, "dose_since": TODAY - timedelta(days_ago)}
    assert list(alerts_of(diary([30] * 9 + [None] * 5), **told)) == [code]


def test_a_dose_of_0_in_a_table_holds_the_advice_until_a_dose_is_given():
    record = replace(diary(30), prescribed={"current_dose": {"22:00": 0.0}})
    assert answer(record).reason == "on_hold"
    assert answer(record, current_dose={"22:00": 30}).usual_u_per_day == 30


def test_a_prescription_on_hold_gives_no_dose_and_hides_no_low():
    told = Prescription(on_hold="Stopped for surgery.")
    result = answer(with_sticks(diary(30), (0, 3, 2.5)), prescription=told)
    assert (result.reason, result.start_u_per_day) == ("on_hold", None)
    assert "dangerously low" in result.message
    assert result.message.endswith("Stopped for surgery.")


def test_a_weekly_dose_that_is_not_logged_needs_its_day():
    record, told = diary([None] * 14), Prescription(insulin="Awiqli", current_dose={"08:00": 140})
    assert answer(record, prescription=told).reason == "weekly_insulin"
    result = answer(record, prescription=told, dose_since=TODAY - timedelta(10))
    assert result.next_injection_at.date() == TODAY + timedelta(4)


def test_a_prescription_settles_a_diary_that_would_be_refused():
    record = diary([30] * 9 + [44] * 2)
    assert answer(record).reason == "unclear_regimen"
    result = answer(record, current_dose={"22:00": 44})
    assert (result.start_u_per_day, result.alerts) == (44, ())


def test_a_prescribed_injection_that_the_diary_lacks_stays_and_is_not_raised():
    result = answer(diary(16, insulin="nph"), current_dose={"22:00": 16, "07:30": 24})
    assert named(result) == [("07:30", 24, "nph"), ("22:00", 16, "nph")]
    assert "24 U of nph at 07:30, but the diary has no such" in result.alerts[0].message


@pytest.mark.parametrize(("since", "differs"), [("2026-05-25", True), ("2026-05-26", False)])
def test_an_injection_that_was_only_just_prescribed_is_not_missing(since, differs):
    told = {"current_dose": {"22:00": 16, "07:30": 24}, "dose_since": since}
    assert ("unlike_prescription" in alerts_of(diary(16), **told)) == differs


def test_a_diary_with_no_insulin_is_taken_to_follow_the_prescription_from_its_date():
    record, told = diary([None] * 14), {"current_dose": {"22:00": 30}}
    assert (
        highest(record, **told)
        == highest(record, **told, since="2026-05-24")
        == (36, "largest_step")
    )
    assert highest(record, **told, since="2026-05-25") == (30, "wait_for_steady_state")
    assert highest(with_sticks(record, (9, 3, 2.8)), **told)[0] == 25
    assert any("as prescribed" in note for note in answer(record, **told).notes)


def test_a_weekly_prescription_keeps_the_diarys_weekday_and_has_one_injection():
    record = weekly(200).until(at(2, 12))
    result = answer(record, current_dose={"22:00": 200}, today="2026-05-25")
    assert record.clock.to_minutes(result.next_injection_at) == at(0, 22)
    with pytest.raises(InputError, match="one injection"):
        answer(record, current_dose={"08:00": 100, "22:00": 100})


def test_the_papers_method_takes_no_prescription():
    with pytest.raises(InputError, match="Only the default method"):
        answer(pump_record(), "paper", most_u=30)


def test_injections_are_not_taken_to_have_been_given_while_a_pump_ran():
    result = answer(pump_record(72, 0, 1), current_dose={"22:00": 24})
    assert (result.start_u_per_day, result.recent_injections) == (24, ())


def test_a_prescribed_dose_of_a_premix_stays_one_after_a_pump():
    record = replace(
        during_study(pump_record(), "long_acting_u", 14, -10), long_acting_insulin="NovoMix 30"
    )
    assert named(answer(record, current_dose={"08:00": 20})) == [
        ("08:00", 20, "premixed aspart 70/30")
    ]


def test_a_diary_that_logs_only_zeros_has_not_followed_the_prescription():
    assert highest(diary([0] * 14), current_dose={"22:00": 30}) == (30, "wait_for_steady_state")


@pytest.mark.parametrize(("units", "differs"), [(48, False), (49, True)])
def test_a_new_prescription_of_over_twice_the_diarys_dose_is_an_alert(units, differs):
    told = {"current_dose": {"22:00": units}, "dose_since": TODAY}
    assert ("unlike_prescription" in alerts_of(diary(24), **told)) == differs
