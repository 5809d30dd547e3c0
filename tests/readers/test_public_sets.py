from datetime import datetime, timedelta

import numpy as np
import pytest
from openpyxl import Workbook

from dosefit import read
from dosefit.readers.inspection import inspect_record

FOOD_CHINESE, INJECTED, BOLUS, BASAL, INTRAVENOUS = 5, 6, 8, 9, 10  # places in a Shanghai workbook


def shanghai(folder, cells):
    """Two days of hourly readings, with these cells by (hour, column)."""
    book = Workbook()
    book.active.append(["Date", "CGM ", "CBG ", "k", "f", "c", "Insulin dose - s.c.", *"dbri"])
    for hour in range(49):
        time = datetime(2021, 5, 6) + timedelta(hours=hour)
        book.active.append([time, 150, *(cells.get((hour, column)) for column in range(2, 11))])
    book.active.append([None, 140])
    book.save(folder / "2999_0_20210506.xlsx")
    return read(folder / "2999_0_20210506.xlsx")


PUMP = {
    (0, BASAL): 0.5,
    (4, BASAL): "temporarily suspend insulin delivery",
    (5, BASAL): 0.7,
    (8, BOLUS): 6,
}


@pytest.mark.parametrize(
    ("cells", "rates"),
    [
        ({}, {2: 0.5, 4: 0, 7: 0.7, 9: np.nan, 47: np.nan}),
        ({(11, INJECTED): "insulin degludec, 12 IU"}, {10: 0.7, 11: 0, 47: 0}),
        ({(30, INJECTED): "insulin degludec, 12 IU"}, {10: np.nan, 30: 0}),
        ({(1, INTRAVENOUS): "500ml 5% glucose, 6 IU Novolin R"}, {0: 0.5, 2: np.nan, 6: 0.7}),
        ({(40, BASAL): 0.9, (44, BASAL): 0.4}, {20: np.nan, 41: 0.9, 48: 0.4}),
    ],
)
def test_a_shanghai_pump_is_not_held_for_ever(tmp_path, cells, rates):
    record = shanghai(tmp_path, PUMP | cells)
    held = record.basal_u_per_h.held_at(record.span_min[0] + 60.0 * np.array(list(rates)))
    np.testing.assert_equal(held, list(rates.values()))
    assert record.insulin == "regular"


@pytest.mark.parametrize(
    ("text", "bolus_u", "long_acting_u", "long_acting"),
    [
        ("Novolin R, 10 IU", 10, 0, None),
        ("Novolin 30R, 10 IU", 3, 7, "premixed human 70/30"),
        ("Gansulin 40R, 10 IU", 4, 6, "premixed human 60/40"),
        ("SciLin M30, 10 IU", 3, 7, "premixed human 70/30"),
        ("Humulin 70/30  10 IU", 3, 7, "premixed human 70/30"),
        ("insulin aspart 50/50, 10 IU", 5, 5, "premixed aspart 50/50"),
        ("insulin\xa0glarigine, 10 IU", 0, 10, "glargine"),
        ("Humulin R, 4 IU; insulin detemir, 10 IU", 4, 10, "detemir"),
        ("something new, 10 IU", None, 0, None),
    ],
)
def test_shanghai_injections(tmp_path, text, bolus_u, long_acting_u, long_acting):
    result = inspect_record(shanghai(tmp_path, {(3, INJECTED): text, (3, FOOD_CHINESE): "米饭"}))
    assert (result.bolus_u, result.long_acting_u) == (bolus_u, long_acting_u)
    assert (result.long_acting_insulin, result.unsized_meals, result.readings) == (
        long_acting,
        1,
        49,
    )


def test_azt1d(sheet):
    record = sheet(
        "EventDateTime,Basal,TotalBolusInsulinDelivered,FoodDelivered,CarbSize,CGM",
        "2024-01-10 00:00:00,,,,,100",
        "2024-01-10 00:05:00,825,3,2,20,110",
        "2024-01-10 00:05:00,0.9,3,2,20,110",
        "2024-01-10 00:10:00,1200,,,,120",
        "2024-01-10 00:15:00,1200,,,,120",
    )
    result = inspect_record(record)
    assert (result.readings, result.bolus_u, result.carbs_g, result.basal_u) == (4, 3, 20, None)
    assert result.known_basal_u == pytest.approx((0.9 + 1.2) / 12)


def uom(root, person):
    boluses = [f"02/01/2024 {hour:02}:00,4" for hour in range(20)]
    files = {
        "Glucose Data/UoMGlucose": ["bg_ts,value", "02/01/2024 08:00,7", "02/01/2024 08:05,0.1"],
        "Insulin Data/Basal Data/UoMBasal": [
            "basal_ts,basal_dose,insulin_kind,,",
            "01/01/2024 22:00,30,L,,",
        ],
        "Insulin Data/Bolus Data/UoMBolus": [
            "bolus_ts,bolus_dose",
            *boluses,
            "02/01/2024 22:00,30",
            "02/01/2024 23:00,",
            "02/01/2204 23:00,5",
        ],
        "Nutrition Data/UoMNutrition": [
            "meal_ts,carbs_g",
            "02/01/2024 08:00,40",
            "02/01/2024,50",
            "02/01/2024 12:00,",
            "02/01/2033 12:00,9",
        ],
    }
    for stem, lines in files.items():
        (root / stem).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{stem}{person}.csv").write_text("\n".join(lines))
    return root / f"Glucose Data/UoMGlucose{person}.csv"


def test_t1d_uom(tmp_path, refusal):
    glucose_file = uom(tmp_path, 2399)
    record = read(tmp_path)
    result = inspect_record(record)
    assert (result.start, result.low_markers) == ("2024-01-02T08:00:00", 1)
    assert (result.bolus_u, result.long_acting_u, result.carbs_g, result.unsized_meals) == (
        80,
        60,
        40,
        1,
    )
    uom(tmp_path, 2499)
    assert read(glucose_file) == record
    assert refusal(read, tmp_path).reason == "several_people"


def test_a_second_copy_of_a_uom_file_counts_no_dose_twice(tmp_path):
    (tmp_path / "UoMGlucose1.csv").write_text("bg_ts,value\n14/05/2024 10:00,7\n")
    for name in ("UoMBolus1.csv", "UoMBolus1 (2).csv"):
        (tmp_path / name).write_text("bolus_ts,bolus_dose\n14/05/2024 10:00,4\n")
    assert inspect_record(read(tmp_path)).bolus_u == 4
