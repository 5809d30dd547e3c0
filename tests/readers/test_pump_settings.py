import json
from datetime import datetime

import numpy as np
import pytest
from openpyxl import Workbook

from dosefit import read
from dosefit.readers.logs.schedules import revealed, shown_by_rates
from dosefit.record import Clock, Series


def steps(schedule):
    return dict(zip(schedule.t_min.tolist(), schedule.values.round(2).tolist(), strict=True))


def test_boluses_reveal_a_schedule_but_not_where_it_steps():
    hours = np.array([7, 9, 12, 19])
    found = revealed(hours * 60.0, np.array([8.0, 8, 12, 12]), Clock())
    np.testing.assert_equal(found.held_at(np.array([3, 8, 10, 15]) * 60.0), [np.nan, 8, np.nan, 12])


def test_a_changed_setting_replaces_the_old_one_everywhere():
    hours = np.array([7, 12, 19, 24 + 7])
    assert steps(revealed(hours * 60.0, np.array([10.0, 10, 10, 8]), Clock())) == {0: 8}


def test_nightscout(tmp_path):
    profile = {
        "units": "mg/dl",
        "timezone": "UTC",
        "basal": [{"time": "00:00", "value": 1}, {"time": "06:00", "value": "0.8"}],
        "carbratio": [{"time": "00:00", "value": 10}],
        "sens": [{"time": "00:00", "value": 36}],
    }
    objects = [
        {"startDate": "2024-01-01T00:00Z", "defaultProfile": "a", "store": {"a": profile}},
        {"sgv": 100, "date": 1715680800000},
        {"eventType": "SMB", "insulin": 0.3, "created_at": "2024-05-14T10:00Z"},
    ]
    (tmp_path / "site.json").write_text(json.dumps(objects))
    record = read(tmp_path)
    settings = record.pump_settings
    assert steps(settings.basal_u_per_h) == {0: 1, 360: 0.8}
    assert steps(settings.carb_ratio_g_per_u) == {0: 10}
    assert steps(settings.correction_mmol_l_per_u) == {0: 2}
    assert settings.closed_loop
    assert record.until(record.span_min[0] - 5000).pump_settings.basal_u_per_h is None


def test_tidepool_takes_the_active_profile(tmp_path):
    def both(key, home, away):
        return {"Home": [{"start": 0, key: home}], "Away": [{"start": 0, key: away}]}

    when = {"time": "2024-05-14T10:00Z"}
    objects = [
        when | {"type": "cbg", "value": 6, "units": "mmol/L"},
        when
        | {"type": "pumpSettings", "activeSchedule": "Away", "basalSchedules": both("rate", 1, 2)}
        | {"carbRatios": both("amount", 9, 8), "insulinSensitivities": both("amount", 3, 2.5)},
    ]
    (tmp_path / "data.json").write_text(json.dumps(objects))
    found = read(tmp_path).pump_settings
    schedules = found.basal_u_per_h, found.carb_ratio_g_per_u, found.correction_mmol_l_per_u
    assert [steps(schedule) for schedule in schedules] == [{0: 2}, {0: 8}, {0: 2.5}]
    assert not found.closed_loop


@pytest.mark.parametrize(
    ("sample", "hour", "expected"),
    [
        ("carelink/780g_mmol_pump_only.csv", 9.3, (0.65, 7, None, True)),
        ("tandem/tconnect_timeline.csv", 12.9, (None, 6, 1.67, False)),
        ("tidepool/omnipod.json", 1, (0.65, 15, 3.33, False)),
    ],
)
def test_real_exports(shared, sample, hour, expected):
    found = read(shared / "exports/samples" / sample).pump_settings
    schedules = found.basal_u_per_h, found.carb_ratio_g_per_u, found.correction_mmol_l_per_u
    values = [s and s.held_at(np.array([hour * 60])).round(2)[0] for s in schedules]
    assert (*values, found.closed_loop) == expected


WHEN = {"time": "2024-05-14T10:00Z"}


def read_json(tmp_path, *objects):
    (tmp_path / "data.json").write_text(json.dumps(objects))
    return read(tmp_path)


@pytest.mark.parametrize(
    ("glucose_unit", "shown", "target", "amount", "mmol_l"),
    [
        ("mmol/L", "mmol/L", None, 18, 18),
        ("mmol/L", "mg/dL", None, 18, 18),
        ("mg/dL", "mg/dL", None, 9, 0.5),
        ("mg/dL", "mg/dL", 110, 9, 0.5),
        ("mg/dL", "mg/dL", 6.1, 9, 9),
    ],
)
def test_tidepools_unit_is_never_guessed_from_the_factor(
    tmp_path, glucose_unit, shown, target, amount, mmol_l
):
    settings = {"units": {"bg": shown}, "insulinSensitivity": [{"start": 0, "amount": amount}]}
    settings["bgTarget"] = [{"start": 0, "target": target}]
    reading = {"type": "cbg", "units": glucose_unit, "value": 6 if "mol" in glucose_unit else 99}
    record = read_json(tmp_path, WHEN | reading, WHEN | {"type": "pumpSettings"} | settings)
    assert steps(record.pump_settings.correction_mmol_l_per_u) == {0: mmol_l}


def test_tidepools_split_settings_are_of_the_latest_upload_and_the_active_schedule(tmp_path):
    def step(start, amount, name="Work", **more):
        names = {"scheduleName": name, "activeSchedule": "Work", "units.bg": "mg/dL"}
        values = {"insulinSensitivity.start": start, "insulinSensitivity.amount": amount}
        return WHEN | {"type": "pumpSettings.insulinSensitivities"} | names | values | more

    record = read_json(
        tmp_path,
        WHEN | {"type": "cbg", "value": 99, "units": "mg/dL"},
        step("1970-01-01T00:00:00.000Z", 9),
        step("1970-01-01T06:30:00.000Z", 36),
        step(3_600_000, 90, "Sport"),
        step(7_200_000, 90, time="2024-05-13T10:00Z"),
    )
    assert steps(record.pump_settings.correction_mmol_l_per_u) == {0: 0.5, 390: 2}


def test_tidepools_workbook_has_a_sheet_for_each_schedule(tmp_path):
    when, book = datetime(2024, 5, 14, 10), Workbook()
    sheets = {
        "CGM": [["Value", "Units"], [6, "mmol/L"]],
        "Basal Schedules": [
            ["Active Schedule", "Schedule Name", "Basal Schedule Start", "Basal Schedule Rate"],
            ["A", "A", datetime(1970, 1, 1), 0.4],
            ["A", "A", datetime(1970, 1, 1, 15), 0.5],
        ],
        "Carb Ratios": [["Carb Ratio Start", "Carb Ratio Amount", "Units"], [0, 2, "exchanges"]],
        "Insulin Sensitivities": [
            ["Insulin Sensitivity Start", "Insulin Sensitivity Amount", "Units"],
            [datetime(1970, 1, 1), 17, "mmol/L"],
        ],
    }
    for name, (header, *rows) in sheets.items():
        sheet = book.create_sheet(name)
        for row in (["Zulu Time", *header], *([when, *row] for row in rows)):
            sheet.append(row)
    book.save(tmp_path / "export.xlsx")
    found = read(tmp_path).pump_settings
    assert steps(found.basal_u_per_h) == {0: 0.4, 900: 0.5}
    assert (steps(found.correction_mmol_l_per_u), found.carb_ratio_g_per_u) == ({0: 17}, None)


def saved(day, rate, **more):
    profile = {"timezone": "UTC", "basal": [{"time": "00:00", "value": rate}]}
    return {
        "startDate": f"2024-05-{day}T00:00Z",
        "defaultProfile": "a",
        "store": {"a": profile},
    } | more


def by_aaps(day, event):
    return {
        "eventType": event,
        "profile": "a",
        "app": "AAPS",
        "created_at": f"2024-05-{day}T06:00Z",
    }


@pytest.mark.parametrize(
    ("objects", "rate"),
    [
        ([saved(10, 1), by_aaps(11, "Profile Switch"), saved(12, 2)], 1),
        ([saved(10, 1), by_aaps(11, "Site Change"), saved(12, 2)], 1),
        (
            [saved(10, 1), by_aaps(11, "Site Change"), saved(12, 2), by_aaps(13, "Profile Switch")],
            2,
        ),
        ([saved(10, 1), by_aaps(11, "Profile Switch"), saved(12, 2, enteredBy="Trio")], 2),
        ([saved(10, 1), saved(12, 2)], 2),
        ([by_aaps(11, "Site Change"), saved(12, 2)], np.nan),
    ],
)
def test_aaps_runs_only_a_profile_that_was_switched_to(tmp_path, objects, rate):
    record = read_json(tmp_path, *objects, {"sgv": 100, "date": 1715680800000})
    listed = record.pump_settings.basal_u_per_h
    found = record.basal_u_per_h.values[-1], listed.values[0] if listed else np.nan
    np.testing.assert_equal(found, (rate, rate))


@pytest.mark.parametrize(
    ("device", "is_loop"),
    [("CamAPS mylife YpsoPump", True), ("Omnipod® 5", True), ("mylife YpsoPump", False)],
)
@pytest.mark.parametrize("export", ["glooko", "tidepool", "nightscout"])
def test_an_export_that_names_a_loop_is_one_however_even_its_basal(
    tmp_path, export, device, is_loop
):
    if export == "glooko":
        (tmp_path / "cgm_data_1.csv").write_text(
            f"Timestamp,CGM Glucose Value (mmol/l),Serial Number\n2024-05-14 10:00,6,{device}\n",
            encoding="utf-8",
        )
        record = read(tmp_path)
    elif export == "tidepool":
        basal = {"type": "basal", "rate": 1, "duration": 600_000, "origin": {"name": device}}
        reading = {"type": "cbg", "value": 6, "units": "mmol/L"}
        record = read_json(tmp_path, WHEN | basal, WHEN | reading)
    else:
        temp = {"eventType": "Temp Basal", "absolute": 1, "duration": 30, "enteredBy": device}
        reading = {"sgv": 100, "date": 1715680800000}
        record = read_json(tmp_path, temp | {"created_at": WHEN["time"]}, reading)
    assert bool(record.pump_settings and record.pump_settings.closed_loop) == is_loop


@pytest.mark.parametrize(
    ("rates", "is_loop"),
    [
        (np.arange(288) % 17 / 10, True),
        (np.arange(288) // 6 / 40, False),
        ([0.6, 1.2] * 144, False),
    ],
)
def test_more_rates_than_a_schedule_holds_show_a_loop(rates, is_loop):
    assert bool(shown_by_rates(Series(5.0 * np.arange(3 * 288), np.tile(rates, 3)))) == is_loop
