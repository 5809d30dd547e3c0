import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dosefit import read
from dosefit.readers.inspection import inspect_record

START_MS = datetime(2024, 5, 14, 10, tzinfo=UTC).timestamp() * 1000


def at(minute, **fields):
    moment = datetime.fromtimestamp(START_MS / 1000 + minute * 60, UTC)
    return {"eventType": "<none>", "created_at": moment.isoformat()} | fields


def temp(minute, **fields):
    return at(minute, eventType="Temp Basal", **fields)


def schedule(zone="UTC", **rates):
    steps = [{"time": f"{hour[1:]}:00", "value": str(rate)} for hour, rate in rates.items()]
    return {"timezone": zone, "basal": steps}


def profile(start="2024-01-01T00:00:00Z", **store):
    return {"startDate": start, "defaultProfile": next(iter(store)), "store": store}


FLAT = profile(Main=schedule(h00=1), Sport=schedule(h00=0.5))


def site(folder, *objects, **options):
    """Two hours of readings from 10:00 UTC, with these treatments and profiles."""
    entries = [{"sgv": 120, "date": START_MS + minute * 60_000} for minute in range(0, 121, 5)]
    (folder / "site.json").write_text(json.dumps([*entries, *objects]))
    return read(folder / "site.json", **options)


def switch(minute, **fields):
    return at(minute, eventType="Profile Switch", **fields)


BASAL = {
    "a fixed offset in capitals": (2.5, profile(A=schedule("ETC/GMT-3", h00=0.5, h14=2))),
    "a legacy profile": (1.4, schedule(h00=0.7) | {"startDate": "2024-01-01"}),
    "a newer profile": (4, FLAT, profile("2024-05-14T11:00:00Z", A=schedule(h00=3))),
    "a profile that starts late": (None, profile("2024-05-14T11:00:00Z", A=schedule(h00=3))),
    "no zone": (None, profile(A=schedule(None, h00=1, h11=2))),
    "a timed switch": (1.75, FLAT, switch(30, profile="Sport", duration=30)),
    "back to the switch before": (
        1.25,
        FLAT,
        switch(-60, profile="Sport"),
        switch(30, profile="Main", duration=30),
    ),
    "a profile after a switch": (
        4.5,
        FLAT,
        switch(-60, profile="Sport"),
        profile("2024-05-14T11:00:00Z", A=schedule(h00=4)),
    ),
    "an unknown name": (None, FLAT, switch(30, profile="Gone")),
    "a shifted, scaled switch": (
        4.5,
        switch(
            0, profileJson=json.dumps(schedule(h00=1, h10=2)), percentage=150, timeshift=3_600_000
        ),
    ),
    "percent is a change": (2.5, FLAT, temp(0, percent=50, rate=9, duration=60)),
    "no percent of nothing": (None, temp(0, percent=50, duration=120)),
    "minus 100 percent": (0, temp(0, percent=-100, duration=120)),
    "a cancel": (2.5, FLAT, temp(0, absolute=4, duration=60), temp(10)),
    "exact duration": (2.025, FLAT, temp(0, absolute=2, duration=1, durationInMilliseconds=90_000)),
    "Loop's amount": (2.45, FLAT, temp(0, rate=2, amount=0.95, duration=30)),
    "a suspend as a temp": (1.5, FLAT, temp(0, type="PUMP_SUSPEND", duration=30)),
    "suspend and resume": (
        1.5,
        FLAT,
        at(0, eventType="Suspend Pump"),
        at(30, eventType="Resume Pump"),
    ),
    "no resume": (None, FLAT, at(0, eventType="Suspend Pump")),
    "a temp with no rate": (None, FLAT, temp(0, duration=30)),
    "a pen user's profile": (0, FLAT, at(5, insulin=20, insulinType="Tresiba")),
}


@pytest.mark.parametrize("case", BASAL)
def test_delivered_basal(tmp_path, case):
    expected_u, *objects = BASAL[case]
    assert inspect_record(site(tmp_path, *objects)).basal_u == pytest.approx(expected_u)


@given(
    st.dictionaries(
        st.integers(-40, 119),
        st.tuples(st.sampled_from(["absolute", "percent"]), st.integers(0, 8), st.integers(0, 60)),
        max_size=12,
    )
)
def test_temps_agree_with_a_minute_by_minute_pump(tmp_path_factory, temps):
    total_u, kind, level, ends = 0, "", 0, -99
    for minute in range(-40, 120):
        if minute in temps:
            kind, level, ends = *temps[minute][:2], minute + temps[minute][2]
        rate = 0.6 if minute < 60 else 1.4
        if minute < ends:
            rate = level if kind == "absolute" else rate * level / 4
        total_u += rate / 60 * (minute >= 0)
    objects = [
        temp(minute, duration=duration, **{kind: level if kind == "absolute" else 25 * level - 100})
        for minute, (kind, level, duration) in temps.items()
    ]
    record = site(tmp_path_factory.mktemp("temps"), profile(A=schedule(h00=0.6, h11=1.4)), *objects)
    assert inspect_record(record).basal_u == pytest.approx(total_u, abs=1e-5)


def test_boluses_and_carbs(tmp_path):
    pens = json.dumps([{"insulin": "Levemir", "units": 12}, {"insulin": "Fiasp", "units": 3}])
    record = site(
        tmp_path,
        at(0, eventType="Combo Bolus", insulin=2, enteredinsulin=5, relative=3, duration=60),
        at(10, eventType="Correction Bolus", insulin=1.5, programmed=4, duration=45),
        at(20, insulin=15, insulinInjections=pens),
        at(30, carbs=20),
        at(30.05, carbs=20, insulin=None),
        at(40, carbs=30, duration=1_800_000),
        at(50, insulin=9, isValid=False),
    )
    assert record.bolus_u.values.tolist() == [2, 3, 1.5, 3]
    assert record.bolus_u.duration_min.tolist() == [0, 60, 45, 0]
    assert record.long_acting_u.values.tolist() == [12]
    assert (record.insulin, record.long_acting_insulin) == ("ultra-rapid", "detemir")
    assert record.carbs_g.values.tolist() == [20, 15, 15]


def test_codes_lows_meters_and_echoes(tmp_path):
    extra = [{"sgv": 12}, {"sgv": 39}, {"mbg": 180}]
    objects = [item | {"date": START_MS + 60_000 * (1 + i)} for i, item in enumerate(extra)]
    result = inspect_record(site(tmp_path, *objects, {"sgv": 121, "date": START_MS + 2000}))
    assert (result.readings, result.low_markers, result.meter_readings) == (25, 1, 1)


def test_time_of_day_is_the_profiles(tmp_path):
    record = site(tmp_path, profile(A=schedule("America/New_York", h00=1)))
    assert record.clock.minute_of_day(np.array(record.span_min)).tolist() == [360, 480]


def test_a_loop_that_uploaded_nothing_did_not_run_its_schedule(tmp_path):
    temps = [temp(-2000 - 5 * i, absolute=2, duration=30) for i in range(60)]
    assert inspect_record(site(tmp_path, FLAT, *temps)).basal_u is None


def test_csv_from_the_api(sheet):
    record = sheet(f'"x",{START_MS:.0f},162,"Flat",', f'"x",{START_MS - 300_000:.0f},5,"",')
    assert inspect_record(record).end == "2024-05-14T10:00:00+00:00"
    assert len(record.glucose_mmol_l) == 1


def test_csv_from_the_web_exporter_has_no_basal(sheet):
    record = sheet(
        "# CGM ENTRIES",
        "Date,Time,Glucose (mg/dL),Type,Device,Trend,ID",
        "5/14/2024,1:05:00 PM,130,sgv,,,a",
        "5/14/2024,1:00:00 PM,120,sgv,,,b",
        "# TREATMENTS (Insulin, Carbs)",
        "Date,Time,Event Type,Insulin (U),Carbs (g),Notes,ID",
        "5/14/2024,1:02:00 PM,SMB,0.4,,,c",
        "5/14/2024,1:01:00 PM,Temp Basal,,,,d",
    )
    result = inspect_record(record)
    assert (result.readings, result.bolus_u, result.basal_u) == (2, 0.4, None)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("step", [1, -1])
def test_entries_and_treatments_as_csv_keep_their_finger_sticks(tmp_path, separator, step):
    files = {
        "entries.csv": (
            "_id,type,date,sgv,mbg",
            "a,sgv,1715680800000,120,",
            "b,sgv,1715681100000,10,",
            "c,mbg,1715681400000,,54",
            "d,mbg,1715681700000,63,",
        ),
        "treatments.csv": (
            "created_at,eventType,glucose,glucoseType,insulin,insulinType,isValid",
            "2024-05-14T11:00:00Z,BG Check,5,Finger,,,",
            "2024-05-14T11:05:00Z,Correction Bolus,,,2,,true",
            "2024-05-14T11:10:00Z,Correction Bolus,,,9,,false",
            "2024-05-14T20:00:00Z,Note,,,18,Tresiba,",
        ),
    }
    for name, rows in files.items():
        (tmp_path / name).write_text("\n".join(separator.join(r.split(",")[::step]) for r in rows))
    record = read(tmp_path)
    result = inspect_record(record)
    assert record.meter_mmol_l.values == pytest.approx([3, 3.5, 5], abs=0.01)
    assert (result.readings, result.bolus_u, result.long_acting_u) == (1, 2, 18)


def test_the_apis_csv_says_that_it_leaves_out_a_finger_stick(sheet):
    rows = (
        "2024-05-14T10:05:00Z,1715681100000,,,meter",
        "2024-05-14T10:00:00Z,1715680800000,120,,",
    )
    assert any("whose value this CSV leaves out" in note for note in sheet(*rows).notes)


def test_a_treatment_that_was_edited_between_two_exports_counts_once(tmp_path):
    for name, units in (("a.json", 4), ("b.json", 5)):
        dose = {"_id": "1", "created_at": "2024-05-14T10:00:00Z", "insulin": units}
        (tmp_path / name).write_text(json.dumps([{"sgv": 120, "date": 1715680800000}, dose]))
    assert inspect_record(read(tmp_path)).bolus_u == 4
