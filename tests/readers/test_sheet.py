from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from dosefit import InputError, Record, read
from dosefit.readers.inspection import inspect_record
from dosefit.record import grid

HEADER = "time,glucose_mmol_l,basal_u_per_h,bolus_u,carbs_g"
CLEAN = (HEADER, "2024-05-14T13:00,5.5,0.8,,", "2024-05-14T13:05,6.5,,4.5,45")


def test_the_plain_table(sheet):
    record = sheet(
        "time,glucose_mg_dl,meter_mg_dl,basal_u_per_h,bolus_u,bolus_minutes,long_acting_u,carbs_g,meal",
        "2024-05-14 10:00,108,,,,,,,",
        "2024-05-14 10:30,Low,90,2,1,,,20,",
        "2024-05-14 10:30,,,1.2,2,,,10,1",
        "2024-05-14 10:30,,,1.2,2,,,10,1",
        "2024-05-14 11:00,High,,unknown,6,60,14,,1",
        "2024-05-14 11:30,126,,0,unknown,,,,",
    )
    edges_min = record.span_min[0] + np.arange(0, 121, 30)
    assert record.glucose_mmol_l.values == pytest.approx([6, 7], abs=0.01)
    assert record.out_of_range.values.tolist() == [-1, 1]
    assert record.meter_mmol_l.values == pytest.approx([5], abs=0.01)
    np.testing.assert_allclose(
        grid.basal_u(record.basal_u_per_h, edges_min), [np.nan, 0.6, np.nan, 0]
    )
    assert grid.bolus_u(record.bolus_u, edges_min) == pytest.approx([0, 3, 3, 3])
    np.testing.assert_equal(record.carbs_g.values, [30, np.nan])
    assert (record.long_acting_u.values.tolist(), len(record.unsized_doses)) == ([14], 1)
    assert Record.from_frame(record.to_frame()) == record


SAME_AS_CLEAN = {
    "semicolons": "Zeit;Glukose (mmol/l);Basalrate (IE/h);Bolus (IE);KH (g)\n"
    "14.05.2024 13:00;5,5;0,8;;\n14.05.2024 13:05;6,5;;4,5;45",
    "title, blanks, unsorted": "Date,May,Insulin,Humalog\n\n"
    "TIME,Sensor Glucose [MMOL/L],Basal U/h,Bolus,Carbs\n"
    "5/14/2024 1:05 PM,6.5,,4.5,45\n,,,,\n5/14/2024 1:00 PM,5.5,0.8,0,0",
    "date apart": "Date\tTime\tCGM\tbasal rate\tNovoRapid (U)\tCarbohydrates (grams)\n"
    "14 May 2024\t13:00\t5.5\t0.8\t\t\n\t13:05\t6.5\t\t4.5\t45",
    "units row and totals": "Time,Glucose,Basal,Bolus,Carbs\n,mmol/L,U/h,U,g\n"
    "2024/05/14 13:00,5.5,0.8,,\n2024/05/14 13:05,6.5,,4.5,45\nTotal,,,4.5,45",
    "units in cells": f"{HEADER}\n20240514T130000,5.5 mmol/L,0.8 U/h,n/a,-\n"
    "45426.545138889,6.5 mmol/L,,4.5U,45 g",
    "separator at the end": f"{HEADER}\n{CLEAN[1]},\n{CLEAN[2]},",
    "empty fields left off": f"{HEADER}\n2024-05-14T13:00,5.5,0.8\n{CLEAN[2]}",
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_home_made_sheets(sheet, variant):
    assert sheet(SAME_AS_CLEAN[variant]) == sheet(*CLEAN)


def test_a_workbook(sheet, tmp_path, refusal):
    book = Workbook()
    book.active.append(["Notes only"])
    page = book.create_sheet("Data")
    page.append(HEADER.split(","))
    page.append([datetime(2024, 5, 14, 13), 5.5, 0.8])
    page.append([datetime(2024, 5, 14, 13, 5), 6.5, None, 4.5, 45])
    book.save(tmp_path / "log.xlsx")
    assert read(tmp_path / "log.xlsx") == sheet(*CLEAN)
    page["D3"] = "#DIV/0!"
    book.save(tmp_path / "log.xlsx")
    assert "row 3: '#DIV/0!'" in refusal(read, tmp_path / "log.xlsx").message


def test_columns_can_be_named(sheet, refusal):
    lines = ("When,Sugar now,Pump,Shot,Food", *CLEAN[1:])
    names = dict(zip(HEADER.split(","), lines[0].split(","), strict=True))
    assert sheet(*lines, columns=names) == sheet(*CLEAN)
    assert refusal(sheet, *lines).reason == "unknown_format"
    assert "no such column" in refusal(sheet, *lines, columns=names | {"bolus_u": "Sht"}).message


def test_basal_as_units_a_row(sheet):
    rows = [f"2024-05-14 10:{minute:02},6,0.2" for minute in range(0, 35, 5)]
    record = sheet("time,glucose,basal", *rows, columns={"basal_u": "basal"})
    assert inspect_record(record).basal_u == pytest.approx(1.2)


def test_a_diary_of_finger_sticks_and_injections(sheet):
    rows = [f"2024-05-{day} 07:00,{20 - day / 2},18" for day in range(13, 20)]
    record = sheet("time,meter_mmol_l,long_acting_u", *rows, long_acting="Tresiba")
    assert record == sheet("Date,Fasting glucose,Tresiba (units)", *rows)
    result = inspect_record(record)
    assert (result.readings, result.meter_readings, result.long_acting_u) == (0, 7, 126)


def test_a_frame_with_datetimes_and_empty_columns(sheet):
    times = pd.to_datetime(["2024-05-14 13:00", "2024-05-14 13:05"])
    frame = pd.DataFrame(
        {"glucose_mmol_l": [5.5, 6.5], "basal_u_per_h": np.nan, "meal": None}, times
    )
    record = Record.from_frame(frame)
    assert record == sheet("time,glucose_mmol_l", "2024-05-14 13:00,5.5", "2024-05-14 13:05,6.5")
    zoned = Record.from_frame(frame.tz_localize("Asia/Kolkata"))
    assert zoned.to_frame()["time"][0].isoformat() == "2024-05-14T13:00:00+05:30"


def test_mixed_offsets_keep_the_persons_time_of_day(sheet):
    rows = ("2024-10-27T02:55+02:00,5", "2024-10-27T02:00+01:00,6", "2024-10-27T01:05Z,7")
    record = sheet("time,glucose_mmol_l", *rows)
    assert np.diff(record.glucose_mmol_l.t_min).tolist() == [5, 5]
    assert record.clock.minute_of_day(record.glucose_mmol_l.t_min).tolist() == [175, 120, 125]


def test_a_time_column_in_utc_is_not_local(sheet):
    record = sheet("Time (UTC),glucose", "2024-05-14 10:00,6", timezone="Europe/Berlin")
    assert inspect_record(record).start == "2024-05-14T12:00:00+02:00"


@pytest.mark.parametrize(
    ("dates", "options", "start"),
    [
        (("03/04/2024", "04/04/2024"), {}, "2024-04-03"),
        (("04/03/24", "04/04/24"), {}, "2024-04-03"),
        (("05/04/2024", "25/04/2024"), {}, "2024-04-05"),
        (("03/04/2024", "03/04/2024"), {"date_order": "mdy"}, "2024-03-04"),
        (("Tue, May 14th 2024", "14. Mai 2024"), {}, "2024-05-14"),
    ],
)
def test_date_order(sheet, dates, options, start):
    record = sheet("time;glucose", *(f"{date} 08:00;6" for date in dates), **options)
    assert inspect_record(record).start == f"{start}T08:00:00"


MANY = [f"2024-05-14T12:{minute:02},6.0,,," for minute in range(30)]


@pytest.mark.parametrize(
    ("lines", "reason", "named"),
    [
        ((*CLEAN, "yesterday,5,,,"), "bad_time", "row 4"),
        ((*CLEAN, ",5,,,"), "bad_time", "row 4"),
        ((*CLEAN, "2024-05-14T25:61,5,,,"), "bad_time", "row 4"),
        ((HEADER, *MANY, "2042-05-14T13:10,5,,,"), "bad_time", "row 32"),
        ((*CLEAN, "2024-05-14T13:10,5,,-2,"), "impossible_value", "row 4"),
        ((*CLEAN, "2024-05-14T13:10,5,,450,"), "impossible_value", "row 4"),
        ((*CLEAN, "2024-05-14T13:10,5,948,,"), "impossible_value", "row 4"),
        ((*CLEAN, "2024-05-14T13:10,5,,about 4,"), "bad_number", "row 4"),
        ((*CLEAN, "2024-05-14T13:10,5,5,,,"), "malformed_row", "row 4"),
        ((HEADER, "2024-05-14T13:10,5,5,,,", "2024-05-14T13:15,6,1,,,"), "malformed_row", "row 2"),
        ((*CLEAN, "2024-05-14T13:10,1"), "malformed_row", "row 4"),
        ((*CLEAN, '2024-05-14T13:10,"5,,,', *MANY), "malformed_row", "row 4"),
        ((*CLEAN, "2024-05-14T13:10Z,5,,,"), "unknown_timezone", "`timezone`"),
        (("time,bg,insulin_name", "2024-05-14T13:10,5,tea"), "unknown_insulin", "row 2"),
        (("time,bolus_u", "2024-05-14T13:10,5"), "no_glucose", "`columns`"),
        (("time,glucose", "03/04/2024 13:10,5"), "ambiguous_date_order", "`date_order`"),
        (("time,glucose_mmol_l", "2024-05-14T13:10,140"), "unknown_unit", "header"),
        (("time,glucose_mg_dl", "2024-05-14T13:10,7.7"), "unknown_unit", "header"),
        (("time,glucose,basal", "2024-05-14T13:10,5,1"), "unknown_unit", "basal_u_per_h"),
        (("time,glucose,insulin", "2024-05-14T13:10,5,1"), "unknown_unit", "long_acting_u"),
        (("time,glucose,carbs (BE)", "2024-05-14T13:10,5,1"), "unknown_unit", "carbs_g"),
        (("time,bg,bolus,bolus total", "2024-05-14T13:10,5,1,1"), "unknown_unit", "ignore"),
        (("time,glucose,format_version", "2024-05-14T13:10,5,4"), "unknown_format", "newer"),
        (
            ("time,gl,id", *(f"2024-05-14T13:1{i},5,{i % 2}" for i in range(8))),
            "several_people",
            "own",
        ),
    ],
)
def test_what_could_be_misread_is_refused(sheet, refusal, lines, reason, named):
    error = refusal(sheet, *lines)
    assert error.reason == reason
    assert named in error.message
    assert "log.csv" in error.message


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"timezone": "Mars/Base"}, "unknown_timezone"),
        ({"date_order": "dym"}, "bad_option"),
        ({"insulin": "Lantus"}, "unknown_insulin"),
        ({"columns": {"x": "time"}}, "bad_option"),
    ],
)
def test_bad_options(sheet, refusal, option, reason):
    assert refusal(sheet, *CLEAN, **option).reason == reason


def test_the_named_time_outranks_another_clock_but_not_a_doses_own_time(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "Sensor UTC time,Shown,Glucose mmol/L,Bolus U,Bolus time\n"
        "2025-02-03 13:00,2025-02-03 08:00,6.2,4,08:20\n"
    )
    record = read(path, columns={"time": "Shown"})
    assert [s.t_min[0] % 1440 for s in (record.glucose_mmol_l, record.bolus_u)] == [480, 500]


def rows_of_values(tmp_path, *rows):
    lines = [f"2025-02-03 {8 + hour:02}:00,{row}" for hour, row in enumerate(rows)]
    (path := tmp_path / "log.csv").write_text("\n".join(["Time,Type,Name,Value,Unit", *lines]))
    return path


def test_a_row_for_each_value_may_name_its_medicine_or_food(tmp_path):
    rows = "BG,,120,mg/dL", "Med,Humalog,3,U", "Insulin,Long acting,14,U", "Med,Metformin,500,mg"
    rows += ("Alcohol,Beer,2,units",)
    record = read(rows_of_values(tmp_path, *rows, "Carbs,Juice for a hypo,15,g", "Med,Lantus,,"))
    streams = record.bolus_u, record.long_acting_u, record.carbs_g
    assert [series.values.tolist() for series in streams] == [[3], [14], [15]]
    assert [remark.text for remark in record.remarks] == ["Juice for a hypo", "Med Lantus"]


@pytest.mark.parametrize(
    ("row", "title", "ours"),
    [("M,Blue pen,6,units", "Blue pen U", "bolus_u"), ("F,Toast,6,grams", "F g", "carbs_g")],
)
def test_units_or_grams_of_something_unknown_are_asked_about(tmp_path, row, title, ours):
    path = rows_of_values(tmp_path, "BG,,120,mg/dL", row)
    with pytest.raises(InputError, match=f"OURS={title}"):
        read(path)
    assert getattr(read(path, columns={ours: title}), ours).values.tolist() == [6]


def test_one_column_may_give_both_an_insulins_kind_and_a_readings_mark(sheet):
    record = sheet(
        "Item Type,Date and Time,Value,Unit,Additional Value",
        "Insulin,2025-02-03 07:15,5,u,Rapid",
        "Blood Sugar Reading,2025-02-03 09:00,190,mg/dL,After Meal",
        "Insulin,2025-02-03 22:00,18,u,Long",
    )
    assert (record.bolus_u.values.tolist(), record.long_acting_u.values.tolist()) == ([5], [18])
    assert (len(record.after_meal), record.remarks) == (1, ())


def test_a_meal_in_grams_is_carbohydrate(sheet):
    record = sheet("Date and Time,BGValue [mg/dL],Meal [g]", "2025-02-03 12:00,110,35")
    assert record.carbs_g.values.tolist() == [35]


def test_names_beside_readings_are_still_people(tmp_path):
    rows = "Bolus,Ann,3,U", "BG,Ann,120,mg/dL", "Bolus,Bo,4,U", "BG,Bo,99,mg/dL"
    with pytest.raises(InputError, match="several people"):
        read(rows_of_values(tmp_path, *rows))
