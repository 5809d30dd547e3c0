"""Each device format's own traps."""

import json

import pytest
from openpyxl import Workbook
from readers import made_up

from dosefit import read
from dosefit.readers.inspection import inspect_record


def test_clarity_in_german(sheet, refusal):
    header = "Index;Zeitstempel (JJJJ-MM-TTThh:mm:ss);a;b;c;d;e;Glukosewert (mmol/l);f;g;h;i;j;k"
    rows = [
        "1;;Warnung;Hoch;;;;13,9;;;;;;",
        "2;2024-05-14T07:00:00;EGV;;;;;5,5;;;;;;",
        "3;2024-05-14T07:05:00;EGV;Niedrig;;;;Niedrig;;;;;;",
        "4;2024-05-14T07:06:00;Kalibrierung;;;;;4,1;;;;;;",
        "5;2024-05-14T07:07:00;Insulin;Lang wirkend;;;;;22;;;;;",
    ]
    result = inspect_record(sheet(header, *rows))
    assert (result.readings, result.low_markers, result.meter_readings) == (1, 1, 1)
    assert (result.long_acting_u, result.bolus_u) == (22, 0)
    error = refusal(sheet, header, *rows, "6;2024-05-14T07:08:00;Insulin;Typ 2;;;;;4;;;;;")
    assert (error.reason, "row 7" in error.message) == ("unknown_insulin", True)


def test_libreview_in_any_language(sheet):
    header = "a,b,c,d,e mmol/L,f mmol/L,g,h,i,j,k,l,m,n,o mmol/L,p mmol/L,q,r,s"
    record = sheet(
        header,
        ',,14-05-2024 08:00,0,"5,5",,,,,,,,,,,,,,',
        ',,14-05-2024 08:01,1,,"9,9",,,,,,,,,,,,,',
        ',,14-05-2024 08:02,4,,,,"4,5",,,,,,,,,3,"1,5",',
        ",,14-05-2024 08:03,4,,,,,,,,,,,,,2,1,-1",
        ",,14-05-2024 08:04,4,,,,,,,,1,,,,,,,",
        ",,14-05-2024 08:05,5,,,,,,,2,,,,,,,,",
    )
    result = inspect_record(record)
    assert (result.readings, result.bolus_u, result.unsized_meals) == (1, 6.5, 1)
    assert result.long_acting_u is None


def test_libreview_entries_are_no_later_than_the_report(sheet, refusal):
    rows = made_up.LIBRE_HEADER, "Libre,1,03-09-2024 08:00,0,100" + "," * 14
    assert inspect_record(sheet("Data,Generated on,04-01-2024", *rows)).start[:10] == "2024-03-09"
    assert refusal(sheet, "Data,Generated on,10-11-2024", *rows).reason == "ambiguous_date_order"


def carelink(folder, *pump):
    """Readings from 10:00 to 12:00."""
    sensor = [
        (f"2024-05-14T{10 + m // 60}:{m % 60:02}:00", {"glucose": 100}) for m in range(0, 121, 5)
    ]
    rows = [(f"2024-05-14T{clock}:00", cells) for clock, cells in pump]
    return read(made_up.carelink_file(folder, rows, sensor))


SCHEDULE = ("00:00", {"rate": 1.0})
MICRO = {"delivered": 0.1, "source": "CLOSED_LOOP_AUTO_BASAL"}


@pytest.mark.parametrize(
    ("rows", "basal_u"),
    [
        ([("11:00", {"rate": 0.5})], 1.5),
        ([("10:30", {"temp": 50, "temp_type": "Percent", "temp_duration": "1:00:00"})], 1.5),
        ([("10:30", {"rate": 3, "temp": 3, "temp_type": "Rate"}), ("11:00", {"rate": 1})], 3),
        ([("10:30", {"suspend": "ALARM_SUSPEND"}), ("11:00", {"suspend": "NORMAL_PUMPING"})], 1.5),
        ([("10:22", MICRO), ("11:59", MICRO)], 0.2),
        ([("10:22", MICRO), ("11:00", {"alarm": "SMARTGUARD EXIT"})], 1.1),
        ([("00:00", {"delivered": 20, "source": "CLOSED_LOOP_AUTO_INSULIN"})], None),
    ],
)
def test_carelink_basal(tmp_path, rows, basal_u):
    result = inspect_record(carelink(tmp_path, SCHEDULE, *rows))
    assert (result.basal_u, result.bolus_u) == (pytest.approx(basal_u), 0)


def test_carelink_boluses_start_when_they_were_asked_for(tmp_path):
    now, slow = ({"kind": f"Dual ({part} part)", "number": 7} for part in ("normal", "square"))
    record = carelink(
        tmp_path,
        SCHEDULE,
        ("10:00", now | {"selected": 2}),
        ("10:00", slow | {"selected": 4, "duration": "2:00:00"}),
        ("10:02", now | {"selected": 2, "delivered": 2}),
        ("11:00", slow | {"selected": 4, "delivered": 2, "duration": "1:00:00"}),
        ("11:10", {"carbs": 50, "status": "Not Delivered"}),
        ("11:20", {"marker": "Meal: 30.00grams"}),
        ("11:20", {"marker": "Meal: 30.00grams"}),
    )
    assert (record.bolus_u.t_min - record.span_min[0]).tolist() == [0, 0]
    assert (record.bolus_u.values.tolist(), record.bolus_u.duration_min.tolist()) == (
        [2, 2],
        [0, 60],
    )
    assert record.carbs_g.values.tolist() == [30]


def tandem(folder, delivered, extended, percent):
    files = made_up.tandem_files(made_up.person(0.01))
    start, end = "2024-05-13T08:01:00", "2024-05-13T09:01:00"
    row = f"Bolus,,Extended,,1,{start},{delivered},,,,{start},{end},{extended},,{percent},60,,,,"
    list(files.values())[2].append(row)
    return read(made_up.zipped(folder / "t.zip", files))


@pytest.mark.parametrize("delivered", [3, 5])
def test_tandem_extended_part_counts_once_whether_included_or_not(tmp_path, delivered):
    boluses = tandem(tmp_path, delivered, 2, 60).bolus_u
    assert (boluses.values.tolist(), boluses.duration_min.tolist()) == ([3, 2], [0, 60])


def test_tandem_extended_part_that_fits_neither_is_refused(tmp_path, refusal):
    error = refusal(tandem, tmp_path, 4, 2, 60)
    assert error.reason == "ambiguous_dose"
    assert made_up.SERIAL not in error.message


def test_tandem_in_another_language(tmp_path):
    files = made_up.tandem_files(made_up.person(0.1))
    english = read(made_up.zipped(tmp_path / "en.zip", files))
    for lines in files.values():
        lines[0] = ",".join(f"Spalte {i}" for i in range(lines[0].count(",") + 1))
    assert read(made_up.zipped(tmp_path / "de.zip", files)) == english


def test_tandem_without_its_basal_file_has_unknown_basal(sheet):
    readings, _, boluses = made_up.tandem_files(made_up.person(0.1)).values()
    result = inspect_record(sheet(f"Patient Name,{made_up.NAME}", "", *readings, "", *boluses))
    assert (result.readings, result.bolus_u, result.basal_u) == (30, 4.5, None)


@pytest.mark.parametrize(("total_u", "basal_u"), [(1.0, 1.0), (17.5, None)])
def test_glooko_holes_are_zero_only_if_the_days_total_says_so(
    tmp_path, inspected, total_u, basal_u
):
    title = "Name:A,Datumsbereich:03.04.2024 - 03.04.2024"
    files = {
        "cgm_data_1.csv": [
            "a,b (mmol/l),c",
            '03.04.2024 12:00,"5,5",',
            '03.04.2024 11:00,"0,1",',
            '03.04.2024 10:30,"111,1",',
            "03.04.2024 10:00,6,",
        ],
        "Insulin data/basal_data_1.csv": [
            "a,b,c,d,e,f,g",
            "03.04.2024 11:30,Eingeplant,30,,1,,",
            "03.04.2024 10:00,Eingeplant,30,,1,,",
        ],
        "Insulin data/insulin_data_1.csv": ["a,b,c,d,e", f"03.04.2024 23:00,0,0,{total_u},"],
        "Insulin data/bolus_data_1.csv": [
            "a,b,c,d,e,f,g,h,i",
            "03.04.2024 10:05,Normal,0,40,,5,3,2,",
            "03.04.2024 10:04,Normal,0,403,,,,,",
        ],
        "Manual data/food_data_1.csv": ["a,Name,Kohlenhydrate (g)", "03.04.2024 10:10,x,40"],
        "Manual data/manual_insulin_data_1.csv": ["a,Name,Wert,Typ", "03.04.2024 10:10,Lantus,10,"],
    }
    result = inspected(
        made_up.zipped(tmp_path / "g.zip", {k: [title, *v] for k, v in files.items()})
    )
    assert (result.readings, result.low_markers, result.high_markers) == (2, 1, 1)
    assert (result.bolus_u, result.long_acting_u, result.carbs_g) == (5, 10, 40)
    assert (result.start[:10], result.basal_u) == ("2024-04-03", basal_u)


def test_tidepool_workbook_and_json_in_minutes_agree(tmp_path):
    times = [f"2024-05-14T{hour}:00:00.000Z" for hour in (10, 11, 12)]
    low = [{"code": "bg/out-of-range", "value": "low", "threshold": 40}]
    nutrition = {"carbohydrate": {"net": 12, "units": "grams"}}
    pen = {"dose": {"total": 9}, "formulation": {"simple": {"actingType": "long"}}}
    sheets = {
        ("CGM", "cbg"): [
            {"value": v, "units": "mg/dL", "annotations": low * (v < 40)} for v in (100, 39, 120)
        ],
        ("Basal", "basal"): [
            {"deliveryType": "temp", "rate": 0.5, "duration": 60},
            {"deliveryType": "suspend", "rate": None, "duration": 60},
        ],
        ("Bolus", "bolus"): [{"normal": 2, "extended": 1, "duration": 30}],
        ("Food", "food"): [{"nutrition": nutrition}],
        ("Insulin", "insulin"): [pen],
    }
    book, objects = Workbook(), []
    for (title, kind), items in sheets.items():
        page = book.create_sheet(title)
        names = {"duration": "Duration (mins)", "deliveryType": "Delivery Type"}
        page.append(["Zulu Time", "Local Time", *(names.get(k, k.title()) for k in items[0])])
        for time, item in zip(times, items, strict=False):
            cells = (json.dumps(v) if isinstance(v, list | dict) else v for v in item.values())
            page.append([time, time.replace(":00:00.000Z", ":30:00"), *cells])
            objects.append(item | {"type": kind, "time": time, "timezoneOffset": 30})
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.json").write_text(json.dumps(objects))
    record = read(tmp_path / "t.xlsx")
    assert record == read(tmp_path / "t.json")
    result = inspect_record(record)
    assert (result.readings, result.low_markers, result.basal_u) == (2, 1, 0.5)
    assert (result.bolus_u, result.long_acting_u, result.carbs_g) == (3, 9, 12)
    assert record.bolus_u.duration_min.tolist() == [0, 30]
