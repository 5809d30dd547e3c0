import pytest

from dosefit import InputError, answer_each, estimate_dose, read, read_people
from dosefit.readers import read_each_person

STUDY = """Subject ID,Date,Fasting glucose (mmol/L),Lantus,Tresiba
A1,03/04/2024,8.6,30,
B2,03/04/2024,7.1,,12
B2,25/04/2024,7.3,,14
"""


def test_a_person_column_gives_one_record_each(tmp_path, refusal):
    (path := tmp_path / "study.csv").write_text(STUDY)
    first, second = read_people(path)
    assert (first.source, second.source) == (f"{path}#A1", f"{path}#B2")
    assert (first.long_acting_insulin, second.long_acting_insulin) == ("glargine", "degludec")
    assert second.long_acting_u.values.tolist() == [12, 14]
    assert first.clock.to_datetime(first.span_min[0]).month == 4  # the order of the whole table
    assert refusal(read, path).reason == "several_people"


def test_one_persons_bad_row_is_that_persons_error(tmp_path):
    (path := tmp_path / "study.csv").write_text(STUDY + "C3,25/04/2024,7,-5,\n")
    *good, bad = read_each_person(path).values()
    assert [len(record.meter_mmol_l) for record in good] == [1, 2]
    assert "row 5" in bad.message
    with pytest.raises(InputError):
        read_people(path)


def test_a_folder_of_study_tables(tmp_path, refusal):
    (tmp_path / "study.csv").write_text(STUDY)
    (tmp_path / "food.csv").write_text("subject,time,carbs_g\nb2,2024-04-03 08:00,40\n")
    assert sorted(len(record.carbs_g) for record in read_people(tmp_path)) == [0, 1]
    (tmp_path / "whose.csv").write_text("time,bolus_u\n2024-04-03 08:00,4\n")
    assert "whose.csv" in refusal(read_people, tmp_path).message


def test_one_person_is_read_as_ever(tmp_path):
    (path := tmp_path / "one.csv").write_text("time,meter_mmol_l\n2024-04-03 08:00,8\n")
    assert read_people(path) == [read(path)]


def test_a_prescription_may_stand_in_a_row_without_a_date(tmp_path):
    rows = (
        "Patient,Date,Fasting,Weight",
        "Max,,,88",
        ",2024-05-14,8,",
        ",Mean,8,",
        "Bo,2024-05-14,7,",
    )
    (path := tmp_path / "study.csv").write_text("\n".join(rows))
    first, second = read_people(path)
    assert (first.prescribed, second.prescribed) == ({"weight_kg": 88}, {})
    assert len(first.meter_mmol_l) == 1


@pytest.mark.parametrize("padding", [0, 30_000])  # small files are answered in turn, large at once
def test_answer_each_keeps_the_order_and_no_fault_stops_another(tmp_path, padding):
    rows = [f"{who},2024-05-{day},9,{u}" for who, u in ("A8", "B4", "Cz") for day in range(13, 27)]
    path, missing = tmp_path / "study.csv", tmp_path / "missing.csv"
    path.write_text("\n".join(["Patient,Date,Fasting,Lantus", *rows]) + "\n" * padding)
    a, b, c = answer_each([path], estimate_dose, kind="dose")
    assert [result.source for result in (a, b, c)] == [f"{path}#{who}" for who in "ABC"]
    assert (a.usual_u_per_day, b.usual_u_per_day, c.reason, c.kind) == (8, 4, "bad_number", "dose")
    lost, chosen = answer_each([missing, path], estimate_dose, people=["b"], last="7d")
    assert (lost.reason, chosen.source) == ("unreadable_file", b.source)
    assert len(chosen.record.meter_mmol_l) < len(b.record.meter_mmol_l)
    (refusal,) = answer_each([path], estimate_dose, if_several_people="Choose one.")
    assert refusal.reason == "several_people"
