"""mySugr, Apple Health, xDrip+, Diabetes:M and Juggluco."""

import io
import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from readers import made_up

from dosefit import read
from dosefit.readers import json_stream, sources
from dosefit.readers.formats import apple_health
from dosefit.readers.inspection import inspect_record

STEPS = made_up.person(0.1)
MYSUGR = (
    "Date;Time;Tags;Blood Sugar Measurement (mmol/L);Insulin Injection Units (Pen);"
    "Basal Injection Units;Insulin Injection Units (pump);Insulin (Meal);Insulin (Correction);"
    "Temporary Basal Percentage;Temporary Basal Duration (Minutes);"
    "Meal Carbohydrates (Grams, Factor 1)"
)
MYSUGR_GERMAN = (
    "Datum;Zeit;Tags;Blutzuckermessung (mmol/L);Einheiten (Stift);Basalinjektion;"
    "Einheiten (Pumpe);Insulin (Essen);Insulin (Korrektur);Basalrate;Dauer (Minuten);"
    "Kohlenhydrate (BE, Faktor 12)"
)


def totals(record):
    found = inspect_record(record)
    return found.meter_readings, found.bolus_u, found.long_acting_u, found.carbs_g


@pytest.mark.parametrize(("header", "carbs_g"), [(MYSUGR, 4), (MYSUGR_GERMAN, 48)])
def test_mysugr_counts_a_bolus_and_its_parts_once(sheet, header, carbs_g):
    rows = ("14.05.2024;18:30;;LO;8;;;6;2;;;4", "14.05.2024;07:00;;8,4;3;24;;;;;;")
    record = sheet(header, *rows)
    assert (record.format, *totals(record)) == ("mysugr", 2, 11, 24, carbs_g)
    assert record.meter_mmol_l.values.tolist() == [8.4, 1.1]


@given(st.lists(st.tuples(*[st.integers(1, 60)] * 3), min_size=1, max_size=8), st.randoms())
def test_mysugr_keeps_every_unit_in_any_order_of_rows_and_columns(tmp_path_factory, days, chance):
    rows = [
        f"May {day}, 2024;10:00:00 PM;;7.5;;{basal};;{meal};;;;{carbs}"
        for day, (basal, meal, carbs) in enumerate(days, 1)
    ]
    order = chance.sample(range(12), 12)
    lines = [MYSUGR, *chance.sample(rows, len(rows))]
    path = tmp_path_factory.mktemp("mysugr") / "export.csv"
    path.write_text("\n".join(";".join(line.split(";")[i] for i in order) for line in lines))
    basal, meal, carbs = map(sum, zip(*days, strict=True))
    assert totals(read(path)) == (len(days), meal, basal, carbs)


@pytest.mark.parametrize("header", [MYSUGR, MYSUGR_GERMAN])
@pytest.mark.parametrize("percent", ["65%", "0 %", "120"])
def test_a_temp_basal_in_mysugr_shows_a_pump(sheet, header, percent):
    rows = (f"14.05.2024;18:30;;6,1;;;;;;{percent};90;", "14.05.2024;07:00;;8,4;;;;3;;;;")
    result = inspect_record(sheet(header, *rows))
    assert (result.bolus_u, result.basal_u) == (3, None)


@pytest.mark.parametrize("header", [MYSUGR, MYSUGR_GERMAN])
def test_mysugrs_workbook_has_the_whole_stamp_in_date_and_time(sheet, tmp_path, header):
    book, stamps = Workbook(), (datetime(2024, 5, 15), datetime(2024, 5, 14, 18, 30))
    book.active.append(header.split(";"))
    for stamp in stamps:
        book.active.append([stamp, stamp, None, 8.4, 3, 24, None, None, None, None, None, 4])
    book.save(tmp_path / "export.xlsx")
    rows = (f"{stamp:%d.%m.%Y;%H:%M};;8,4;3;24;;;;;;4" for stamp in stamps)
    assert read(tmp_path / "export.xlsx") == sheet(header, *rows)


def test_xdrip_remarks(sheet):
    record = sheet(
        made_up.XDRIP_HEADER,
        "03.04.2024;10:00;120;;;;",
        "03.04.2024;10:05;38;;;;",
        '03.04.2024;10:10;;;30;4;"pizza; with a long walk',
        "and a second line",
        "03.04.2024;10:20;;;;2;Priming 2.0U",
        "03.04.2024;11:00;;;;3;forgot Lantus",
        "03.04.2024;22:00;;;;20;Tresiba",
    )
    assert totals(record) == (0, 7, 20, 30)
    assert (len(record.glucose_mmol_l), record.long_acting_insulin) == (1, "degludec")
    assert inspect_record(record).start == "2024-04-03T10:00:00"


def test_diabetes_m_tells_a_rate_from_an_injection(sheet):
    record = sheet(
        made_up.DIABETES_M_HEADER,
        "2024-05-14 07:00:00,148,40,4,-1,2,60,0.8,true,false",
        "2024-05-14 09:00:00,160,0,0,0,0,0,0,false,false",
        "2024-05-14 22:00:00,0,0,0,0,0,0,18,false,false",
    )
    assert totals(record) == (2, 5, 18, 40)
    assert inspect_record(record).basal_u == pytest.approx(1.6)
    assert record.unit == "mg/dL"


@pytest.mark.parametrize(
    ("labels", "columns", "expected"),
    [
        (("Fast Insuli", "Long Insuli", "Blood", "Yoga"), {}, (1, 6, 20, 0)),
        (("Insu rápida", "Insu largos", "Sangre", "Carbohidrat"), {}, (1, 6, 20, 30)),
        (("Insu Rápida", "Insul Lenta", "Sangue", "Glicemia"), {}, (1, 6, 20, 0)),
        (("Fiasp", "Evening", "Blood", "Bike"), {}, (1, None, None, 0)),
        (("Fiasp", "Evening", "Blood", "Bike"), {"long_acting_u": "Evening"}, (1, 6, 20, 0)),
    ],
)
def test_juggluco_labels(tmp_path, labels, columns, expected):
    amounts = list(zip(STEPS, (6, 20, 131, 30), labels, strict=False))
    path = made_up.zipped(tmp_path / "a.zip", made_up.juggluco_files(STEPS, amounts))
    assert totals(read(path, columns=columns)) == expected


@pytest.mark.parametrize(
    "labels",  # carbs, sugar tablets, fast, long, cycling, walking, blood
    [
        "Carbohydra|Dextro|Fast Insuli|Long Insuli|Bike|Walk|Blood",
        "Kohlenhydra|Dextrose|Ins schnell|Langes Insu|radeln|Walk|Blut",
        "Glucides|Dextro|Ins. rapide|Ins. basale|Vélo|Marche|Sang",
        "Koolhydraat|Dextro|Insuli snel|Insuli lang|Fietsen|Wandelen|Bloed",
        "Węglowodan|Dextro|Insul szybk|Insul dług|Rower|Spacer|Krew",
        "Kolhydrater|Dextro|Insulin|Basinsulin|Cykling|Promenad|Blod",
        "Karbonhidrt|Dextro|HizliEtkili|Uzun Etkili|Bisiklet|Yürüyüş|Kan Degeri",
        "Karbohidrat|Dekstro|Tez insulin|UzunInsulin|Velosiped|Gəzinti|Qan",
        "Uglevod|Dextro|Tez insulin|Bazal ins.|Velosiped|Yurish|Qon",
        "Carb|Dextro|Tez Insuli|Lambi Insul|Cycle|Paidal|Khoon",
        "Углeвoд|Сaхар|Кopoтkий|Дoлгий|Вeлик|Ходьба|Кpoвь",
        "Вуглев|Дэкстр|Швидкий|Довгий|Велос|Прагул|Кров",
        "Вугляв|Дэкстр|Хуткі|Доўгі|Ровар|Прагул|Кроў",
        "碳水化合物|右旋糖酐|快速胰岛素|长效胰岛素|骑自行车|步行|血液",
        "碳水化|右旋糖|快速胰|长效胰|骑自行|步行|血液",
        "糖質|葡萄糖|速効型|持効型|自転車|散歩|血糖",
        "탄수|포도당|속효성|지속형|자전거|걷기|혈당",
        "ﺏﺮﻛ|ﺲﻛﺩ|ﻱﺮﺳ|ﻱﻮﻃ|ﺝﺭﺩ|ﻲﺸﻣ|ﻡﺩ",
        "کرب|دکس|سری|پای|دوچ|پیا|خون",
    ],
)
def test_jugglucos_own_labels_in_each_language(tmp_path, labels):
    amounts = list(zip(STEPS, (45, 3, 6, 22, 30, 20, 58), labels.split("|"), strict=False))
    record = read(made_up.zipped(tmp_path / "a.zip", made_up.juggluco_files(STEPS, amounts)))
    assert totals(record) == (1, 6, 22, 45)
    assert (inspect_record(record).unsized_meals, record.remarks) == (1, ())


def test_jugglucos_label_insulin_alone_is_of_no_known_kind(tmp_path):
    files = made_up.juggluco_files(STEPS, [(STEPS[0], 22, "Insulin")])
    assert totals(read(made_up.zipped(tmp_path / "a.zip", files))) == (0, None, None, 0)


def apple_records():
    start, record = STEPS[0].local, made_up.apple_record
    return [
        *(record("BloodGlucose", "mmol&lt;180.1558800000541&gt;/L", 6, s.local) for s in STEPS),
        record("BloodGlucose", "mg/dL", 50, start, source="Meter"),
        record("StepCount", "count", 500, start),
        record("InsulinDelivery", "IU", 22, start, reason=1),
        record("InsulinDelivery", "IU", 5, start, reason=2),
        record("InsulinDelivery", "IU", 5, start + timedelta(seconds=20), reason=2, source="Pen"),
        record("DietaryCarbohydrates", "g", 40, start),
    ]


@given(block=st.integers(40, 3000), chance=st.randoms())
def test_apple_health_in_any_order_and_size_of_block(tmp_path_factory, block, chance):
    records = apple_records()
    chance.shuffle(records)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(apple_health, "_BLOCK", block)
        record = read(made_up.apple_file(tmp_path_factory.mktemp("apple"), records))
    assert totals(record) == (1, 5, 22, 40)
    assert record.glucose_mmol_l.values.tolist() == [6] * len(STEPS)


def test_apple_insulin_without_a_reason_is_unknown(tmp_path):
    unexplained = made_up.apple_record("InsulinDelivery", "IU", 9, STEPS[9].local)
    assert totals(read(made_up.apple_file(tmp_path, [*apple_records(), unexplained])))[1] is None


def test_apple_xml_has_a_limit_of_its_own_and_must_be_whole(tmp_path, monkeypatch, refusal):
    (path := tmp_path / "export.xml").write_text("\n".join(["<HealthData>", *apple_records()]))
    monkeypatch.setattr(sources, "MAX_BYTES", 100)
    assert "cut short" in refusal(read, path).message


JSON = st.recursive(
    st.integers() | st.sampled_from(["}, {", '"', "]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=5,
)


@given(st.lists(st.dictionaries(st.sampled_from("xy"), JSON)), st.integers(1, 60), st.booleans())
def test_streamed_json_is_what_the_library_reads_whole(objects, block, one_a_line):
    text = "\n".join(map(json.dumps, objects)) if one_a_line else json.dumps(objects)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK", block)
        batches = json_stream.batches(io.StringIO(text), "export.json")
        assert [item for batch in batches for item in batch] == objects
