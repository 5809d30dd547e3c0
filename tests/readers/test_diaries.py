"""Diaries as people keep them. Each expectation lists what was read on 14 May, or from then on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dosefit import InputError, Record, read
from dosefit.readers import write_table


def listed(record, series, scale=1.0):
    """As "07:00=8.6", with a + for each day after 14 May."""
    entries = []
    for t_min, value in zip(series.t_min, series.values, strict=True):
        when = record.clock.to_datetime(t_min)
        days = when.day - 14
        entries.append(f"{'+' * days}{'-' * -days}{when:%H:%M}={round(value * scale, 1):g}")
    return " ".join(entries)


def diary(sheet, text, **options):
    record = sheet(
        *text.replace("D1", "14/05/2024").replace("D2", "15/05/2024").split("|"), **options
    )
    assert Record.from_frame(record.to_frame()) == record
    return record


LAYOUTS = {
    "Date,Breakfast,Lunch,Dinner,Bedtime,Lantus (U)|D1,8.6,8.1,3.1,10.0,30": (
        "07:00=8.6 12:00=8.1 18:00=3.1 21:55=10", "22:00=30", "glargine"),
    "Day,Date,FBS,Post-breakfast,2h after lunch,After dinner,3am,Tresiba U200|Tue,D1,140,200,180,170,60,64": (
        "07:00=140 10:30=200 14:00=180 19:55=170 +03:00=60", "22:00=64", "degludec-u200"),
    "Date,Night,Fasting (mmol/L),Toujeo (insulin glargine) 300 U/mL|D1,2.9,6.1,40": (
        "03:00=2.9 07:00=6.1", "22:00=40", "glargine-u300"),
    "Date,AM glucose,PM glucose,NPH morning,NPH bedtime|D1,8.6,9.1,24,16": (
        "07:00=8.6 18:00=9.1", "07:05=24 22:00=16", "nph"),
    "Insulin: Levemir|Date,Fasting,Morning dose,Evening dose|D1,8.6,24,16": (
        "07:00=8.6", "07:05=24 18:05=16", "detemir"),
    "Date,Fasting BG,Insulin,Dose (units),Metformin (mg)|D1,8.6,Basaglar,24,1000|D2,8.1,,26,1000": (
        "07:00=8.6 +07:00=8.1", "22:00=24 +22:00=26", "glargine"),
    "Date,Fasting,Medication|D1,8.6,\"Tresiba 20u, metformin 500 mg\"|D2,8.1,22 units Tresiba": (
        "07:00=8.6 +07:00=8.1", "22:00=20 +22:00=22", "degludec"),
    "Date,Breakfast,,Dinner,,Lantus|,Before,After,Before,2 h after,units|D1,8.6,12.1,7.7,11.2,30": (
        "07:00=8.6 10:30=12.1 18:00=7.7 19:55=11.2", "22:00=30", "glargine"),
    ",Breakfast,,Dinner,,|Date,Before,After,Before,After,Lantus|D1,8.6,12.1,7.7,11.2,30": (
        "07:00=8.6 10:30=12.1 18:00=7.7 19:55=11.2", "22:00=30", "glargine"),
    "Date,Blood sugar (mg/dL),,NPH (units),|,AM,PM,AM,PM|D1,140,160,20,10": (
        "07:00=140 18:00=160", "07:05=20 18:05=10", "nph"),
    "Date,Time,Glucose,Time,Lantus|D1,7am,8.6,9:30 pm,30|D2,0715,8.1,,30|16/05/2024,7:20,8,21:30,0": (
        "07:00=8.6 +07:15=8.1 ++07:20=8", "21:30=30 +21:30=30 ++21:30=0", "glargine"),
    "Date,Fasting glucose,Bedtime glucose,Bedtime time,Lantus dose,Injection time|D1,8.6,9.5,00:30,30,21:15": (
        "07:00=8.6 +00:30=9.5", "21:15=30", "glargine"),
    "Date,Time,Fasting glucose (mmol/L),Before dinner,Lantus (U)|D1,06:30,8.6,2.8,30": (
        "06:30=8.6 18:00=2.8", "22:00=30", "glargine"),
    "Date,When,Reading,Lantus|D1,Before breakfast,8.6,|,After lunch,11.1,|,Bedtime,9.2,30": (
        "07:00=8.6 14:00=11.1 21:55=9.2", "22:00=30", "glargine"),
    "Date,Time,BG,Levemir|D1,Fasting,8.6,12|D1,Dinner,9.2,14": (
        "07:00=8.6 18:00=9.2", "07:05=12 18:05=14", "detemir"),
    "Date,Meal,Before,After,Lantus|D1,Breakfast,8.6,12.3,|D1,Dinner,7.7,11.1,30": (
        "07:00=8.6 10:30=12.3 18:00=7.7 19:55=11.1", "18:05=30", "glargine"),
    "Date,Time,Type,Value,Unit|D1,07:10,Blood glucose,140,mg/dL|D1,21:00,Lantus,30,U|D1,21:00,Weight,90,kg": (
        "07:10=140", "21:00=30", "glargine"),
    "Date,Time,BG,Insulin type,Units|D1,07:10,8.6,Humalog,6|D1,21:00,,Lantus,30": (
        "07:10=8.6", "21:00=30", "glargine"),
    "Datum;Nüchtern;Mittags;Vor dem Schlafen;Basal (IE)|14.05.2024;8,6;7,1;9,9;30": (
        "07:00=8.6 12:00=7.1 21:55=9.9", "22:00=30", None),
    "Date;Glycémie à jeun (g/L);Abasaglar|D1;1,26;30": ("07:00=126", "22:00=30", "glargine"),
    "Date,Fasting,Lantus last night,New dose|D1,8.6,30,32": ("07:00=8.6", "-22:00=30", "glargine"),
    "Date,Fasting,Breakfast,Lantus 9pm|D1,3.1 / 5.6 (after juice),toast,30*|D2,forgot,eggs,missed": (
        "07:00=3.1 07:00=5.6", "21:00=30 +21:00=0", "glargine"),
    "Date,Fasting,Lantus,Notes|D1,8.6,30,hypo 2.8 at 3am|D2,8.1,same,low carb day 30 g": (
        "07:00=8.6 +07:00=8.1", "22:00=30 +22:00=30", "glargine"),
    "Date,Blood glucose,Lantus|D1,8.6,30": ("12:00=8.6", "22:00=30", "glargine"),
    "Date,Fasting,Bedtime,Lantus|D1,LO,HI,30|D2,<3.9,>15,30": (
        "07:00=1.1 21:55=33.3 +07:00=3.8 +21:55=15", "22:00=30 +22:00=30", "glargine"),
    "Date,Breakfast,Insulin,Lunch,Insulin,Bedtime,Lantus|D1,8.6,6,7.1,8,9.9,30": (
        "07:00=8.6 12:00=7.1 21:55=9.9", "22:00=30", "glargine"),
    "Date,BB,AB,BD,HS,LantusDose,Total daily insulin|Week 1,,,,,,|D1,140,200,60,150,20,20": (
        "07:00=140 10:30=200 18:00=60 21:55=150", "22:00=20", "glargine"),
    "Date,Fasting,70/30 AM,70/30 PM|D1,140,30,20": (
        "07:00=140", "07:05=21 18:05=14", "premixed human 70/30"),
    "Date,Fasting,Lantus|D1,8.1 (6:15),20 @ 9pm|D2,8.0,20 units (00:30)": (
        "06:15=8.1 +07:00=8", "21:00=20 ++00:30=20", "glargine"),
    "Date,Fasting,Notes|D1,8.1,Tresiba 20u|D2,8.0,Tresiba 22u": (
        "07:00=8.1 +07:00=8", "22:00=20 +22:00=22", "degludec"),
    "Datum,Klockslag,Blodsocker,Lantus|D1,07:30,8.1,|D1,22:30,,20": (
        "07:30=8.1", "22:30=20", "glargine"),
    "Date,Fasting,Lantus,Humalog|D1,8.6,20+2,6+6|D2,8.1,20 U + 2 U @ 9pm,": (
        "07:00=8.6 +07:00=8.1", "22:00=22 +21:00=22", "glargine"),
    "Date,Time,mbg|D1,07:00,8.6": ("07:00=8.6", "", None),
    "Date,Fasting,Lantus|D1,8.6,9.0E+01": ("07:00=8.6", "22:00=90", "glargine"),
    "Day,Date,Fasting,Lantus,7 day avg BG,Avg dose|Tue,D1,8.6,20,8,20|,Week 1 average,8.3,20,,|Ø,,8,20,,": (
        "07:00=8.6", "22:00=20", "glargine"),
    "Date,When,Reading,Lantus,Mood|D1,Fasting,8.6,,|,Bedtime,3.1,20,average|,Average,5.9,,": (
        "07:00=8.6 21:55=3.1", "22:00=20", "glargine"),
    "Date,Time,BG,Lantus|45426,0.3125,8.6,|,22:00,,20|45427.0,0,8.1,|D2,6.94E-03,,4": (
        "07:30=8.6 +00:00=8.1", "22:00=20 +00:10=4", "glargine"),
    "Date,Time,BG,Lantus|D1,7.30,8.6,|D2,0.30,,20": ("07:30=8.6", "+00:30=20", "glargine"),
    "Date,Fasting,Bedtime|D1,6.1 & 3.4,7 and 9": ("07:00=3.4 07:00=6.1 21:55=7 21:55=9", "", None),
    "Datum;Uhrzeit;Messwert;Einheit;Funktionskontrolle|D1;07:05;169;mg/dl; |D2;06:55;52;mg/dl;X": (
        "07:05=169", "", None),
    "日期,空腹,晚餐前,甘精胰岛素|D1,8.1,3.2,16": ("07:00=8.1 18:00=3.2", "22:00=16", "glargine"),
}  # fmt: skip


@pytest.mark.parametrize("text", LAYOUTS)
def test_layouts(sheet, text):
    record = diary(sheet, text)
    readings = listed(record, record.meter_mmol_l, record.unit.per_mmol_l)
    assert (readings, listed(record, record.long_acting_u), record.long_acting_insulin) == LAYOUTS[
        text
    ]
    assert not len(record.glucose_mmol_l)


def test_a_brand_of_several_insulins_is_not_ignored(sheet, refusal):
    assert "Humulin" in refusal(diary, sheet, "Date,Fasting,Humulin|D1,8.6,30").message


@pytest.mark.parametrize(
    ("text", "remarks"),
    [
        ("Date,Fasting,Lantus,Humalog|D1,8.6,20+2,6+2", ["Lantus: 20+2"]),
        ('Date,Fasting|D1,"130,54"|D2,140|16/05/2024,150', ["Fasting: 130,54"]),
        ('Date,Fasting|D1,"130,54"|D2,"144,13"', []),
        ("Date,Fasting,Weekly average|D1,8,|D2,9,8.5|Max dose reached,,", ["Max dose reached"]),
        ("Date,Fasting,Lantus,Notes|D1,8,20,|D2,9,20,|Week 1 total,,40,unwell", ["unwell"]),
        ("Date,Fasting,Meal marker,Data source|D1,8,No mark,Manual|D2,8,Fasting,Meter", []),
        ("time,meter,remark,format_version|D1 07:00,8,,3|D1 22:00,,Lantus 9,|D2 22:00,,Lantus 9,", ["Lantus 9"] * 2),
    ],
)  # fmt: skip
def test_a_cell_that_may_mean_more_is_kept_as_a_remark(sheet, text, remarks):
    assert [remark.text for remark in diary(sheet, text).remarks] == remarks


def test_assumed_injection_times_are_marked(sheet):
    assert not diary(sheet, "Date,Fasting,Lantus|D1,8.6,30").injection_times_known
    assert diary(sheet, "Date,Fasting,Lantus 9pm|D1,8.6,30").injection_times_known
    assert diary(sheet, "Date,Time,Fasting,Lantus|D1,07:00,8.6,30").injection_times_known


def test_a_premix_is_split_and_written_back_whole(sheet, tmp_path):
    record = diary(sheet, "time,meter,Novolin 70/30 (U),bolus|D1 07:00,8.6,20,2|D1 18:00,,10,")
    assert listed(record, record.long_acting_u) == "07:00=14 18:00=7"
    assert listed(record, record.bolus_u) == "07:00=8 18:00=3"
    assert (record.long_acting_insulin, record.insulin) == ("premixed human 70/30", "regular")
    assert record.to_frame()["long_acting_u"].tolist() == [20, 10]
    by_option = "time,meter,long_acting_u,bolus|D1 07:00,8.6,20,2|D1 18:00,,10,"
    assert diary(sheet, by_option, long_acting="Humulin M3") == record


def test_each_injection_has_its_own_insulin(sheet, tmp_path):
    record = diary(sheet, "time,meter,NPH,Tresiba|D1 22:00,8.6,20,|D2 22:00,8.1,6,16")
    write_table(record, tmp_path / "out.csv")
    for copy in (record, read(tmp_path / "out.csv")):
        names = [copy.long_acting_at(t) for t in copy.long_acting_u.t_min]
        assert names == ["nph", "nph", "degludec"]
        assert copy.until(copy.long_acting_u.t_min[0]).long_acting_insulin == "nph"


@pytest.mark.parametrize(
    ("unit", "usual", "typed", "meant"), [("mmol_l", 8, 54, 3), ("mg_dl", 150, 3.1, 3.1)]
)
def test_a_reading_in_the_other_unit_is_set_aside(sheet, unit, usual, typed, meant):
    record = diary(sheet, f"time,meter_{unit}|D1 07:00,{usual}|D1 19:00,{usual}|D2 07:00,{typed}")
    assert record.other_unit_mmol_l.values == pytest.approx([meant], abs=0.01)
    assert len(record.meter_mmol_l) == 2
    assert any("row 4" in note for note in record.notes)


def test_a_sensors_status_code_is_no_reading_in_the_other_unit(sheet):
    rows = (f"D1 07:{minute:02},{5 if minute == 10 else 150}" for minute in range(0, 30, 5))
    assert not len(diary(sheet, "|".join(["time,glucose_mg_dl", *rows])).other_unit_mmol_l)


@pytest.mark.parametrize(
    ("rows", "doses_u"),
    [
        ("D1 07:00,8.0,18|D1 07:00,2.9,20", [18, 20]),
        ("D1 07:00,8.0,18|D1 07:00,2.9,18|D1 07:00,,18", [18, 18, 18]),
        ("D1 07:00,8.0,80|D1 07:00,,20", [100]),
        ("D1 07:00,8.0,18|D2 07:00,8.1,0", [18, 0]),
        ("D1 07:00,8.0,0|D1 22:00,8.0,18|D2 07:00,8.1,0|D2 12:00,8.1,0", [18]),
        ("D1 07:00,8.0,0|D1 22:00,8.0,0|D2 07:00,8.1,0|D2 12:00,8.1,0", [0, 0]),
    ],
)
def test_injections_at_one_time_and_of_zero(sheet, rows, doses_u):
    record = diary(sheet, f"time,meter_mmol_l,long_acting_u|{rows}")
    assert record.long_acting_u.values.tolist() == doses_u
    assert ("2.9" in rows) == (2.9 in record.meter_mmol_l.values)


def test_the_table_keeps_version_1_where_that_is_enough(sheet):
    def version(rows):
        return diary(sheet, f"time,meter_mmol_l,long_acting_u|{rows}").to_frame()["format_version"][
            0
        ]

    assert (version("D1 07:00,8,18"), version("D1 07:00,LO,18")) == (1, 2)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Name,time,meter|Ann,D1 07:00,8|Bo,D1 07:00,9", "several_people"),
        ("Date,Fasting,Insulin dose|D1,8.6,30", "unknown_unit"),
        ("Date,Fasting,Humalog Mix (U)|D1,8.6,30", "unknown_insulin"),
        ("Date,Fasting,Humulin R U-500|D1,8.6,30", "unknown_insulin"),
        ("Date,Fasting,Lantus (mL)|D1,8.6,0.3", "unknown_unit"),
        ("Date,Fasting,Lantus|D1,8.6,20+6", "bad_number"),
        ("Date,Fasting,Lantus|D1,8.6,20|D2,8.6,+2", "bad_number"),
        ("Date,Fasting,Lantus|D1,8.6,20+6 Humalog", "bad_number"),
        ("Date,Fasting|D1,8.1|Total collapse D2,2.9", "bad_time"),
        ("Date,Fasting|D1,8.1 30", "bad_number"),
        ("Date,Fasting|2024-11-05,8|2024-12-05,8|13/05/2024,8|D1,8", "bad_time"),
        (
            "Date,Fasting,Lunch|" + "|".join(f"{d}/05/2024,8.6,6" for d in range(14, 20)),
            "unknown_unit",
        ),
    ],
)
def test_what_a_diary_leaves_open_is_refused(sheet, refusal, text, reason):
    assert refusal(diary, sheet, text).reason == reason


def test_a_remark_does_not_come_to_mark_the_entries_of_its_time(tmp_path):
    path = tmp_path / "diary.csv"
    header = "Date,Breakfast,,Dinner,,Lantus\n,Before,Blood glucose,Before,2 h after,units\n"
    path.write_text(f"{header}14/05/2024,8.6,12.1,?,11.2,30\n")
    record = read(path)
    assert record.remarks
    write_table(record, tmp_path / "out.csv")
    assert read(tmp_path / "out.csv") == record


CELLS = sorted(
    {cell for text in LAYOUTS for cell in text.replace("|", ",").split(",")} - {"D1", "D2"}
)
CELLS += ["0", "54", "-1", "x", "?", "NovoMix 30", "Name", "id", "Basal", "1e400", "14/05/2024"]


@given(chance=st.randoms(use_true_random=False))
@settings(max_examples=60)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_changed_diary_is_refused_or_survives_the_plain_table(tmp_path_factory, chance):
    text = chance.choice(list(LAYOUTS)).replace("D1", "14/05/2024").replace("D2", "15/05/2024")
    rows = [line.split(",") for line in text.split("|")]
    rows.append(list(chance.choice(rows)))
    for row in chance.choices(rows, k=chance.randint(1, 3)):
        row[chance.randrange(len(row))] = chance.choice(CELLS)
    path = tmp_path_factory.mktemp("diary") / "log.csv"
    path.write_text("\n".join(map(",".join, rows)), encoding="utf-8")
    try:
        record = read(path, timezone=chance.choice([None, "Europe/Berlin"]))
    except InputError:
        return
    write_table(record, path.with_name("out.csv"))
    assert read(path.with_name("out.csv")) == record


def test_every_shared_diary_survives_the_plain_table(shared, tmp_path, refusal):
    for path in (shared / "doses").glob("*.csv"):
        if path.stem == "two-people":
            assert refusal(read, path).reason == "several_people"
        elif path.stem != "expected":
            record = read(path)
            write_table(record, tmp_path / "out.csv")
            assert read(tmp_path / "out.csv") == record, path.name
            assert np.all(record.long_acting_u.values < 100)


def test_mbg_beside_sgv_is_a_finger_stick(tmp_path):
    rows = "2025-01-01 08:00,120,\n2025-01-01 08:05,125,\n2025-01-01 08:07,,50\n"
    (path := tmp_path / "entries.csv").write_text(f"time,sgv,mbg\n{rows}")
    record = read(path)
    assert (len(record.glucose_mmol_l), record.meter_mmol_l.values.round(1).tolist()) == (2, [2.8])
