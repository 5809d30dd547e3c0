"""Pen doses as Nightscout's uploaders write them."""

import pytest
from readers.test_nightscout import FLAT, at, site, temp

from dosefit.readers.inspection import inspect_record

XDRIP = '[{"insulin": "Novorapid", "units": 2}]'
TREATMENTS = {
    "Spike": (temp(5, absolute=20, duration=1440, insulinName="Lantus"), (0, 20, 0)),
    "Spike, translated": (temp(5, absolute=20, duration=1440, insulinName="Mine"), (None, None, 0)),
    "JugglucoNG": (temp(5, insulin=24, notes="Long-Acting", insulinType="Mine"), (0, 24, 0)),
    "AAPS": (at(5, insulin=24, isBasalInsulin=True), (0, 24, 0)),
    "premix": (at(5, insulin=30, insulinType="NovoMix 30"), (9, 21, 0)),
    "premix without a ratio": (at(5, insulin=30, insulinType="Pre-mixed"), (None, None, 0)),
    "unknown name": (at(5, insulin=30, insulinType="Blue pen"), (None, None, 0)),
    "named in a note": (at(5, insulin=18, notes="Levemir"), (0, 18, 0)),
    "only a note": (at(5, notes="Tresiba 18u"), (0, 18, 0)),
    "a note beside a bolus": (at(5, insulin=4, notes="Tresiba 18u"), (4, 18, 0)),
    "no amount": (at(5, insulinType="Tresiba"), (0, None, 0)),
    "a bolus without its amount": (at(5, insulinName="Humalog"), (None, 0, 2)),
    "air shot": (at(5, insulinInjections=XDRIP, notes="Priming 2.0U"), (0, 0, 2)),
    "food in a note": (at(5, insulin=4, notes="trail mix 30 g, long walk"), (4, 0, 2)),
    "a dose not taken": (at(5, insulin=4, notes="forgot Lantus"), (4, 0, 2)),
    "a kind in the event type": (at(5, insulin=24, eventType="Basal Injection"), (0, 24, 0)),
    "a temp with units and no rate": (temp(5, insulin=24), (0, 24, 0)),
    "sent as a rate": (temp(5, rate=10, duration=1440, insulinType="Tresiba"), (0, 10, 0)),
    "a kind without its amount": (at(5, insulinType="Mine", notes="Rapid-Acting"), (None, 0, 2)),
    "a bare bolus": (at(5, eventType="Correction Bolus"), (None, 0, 2)),
    "a cancelled bolus": (at(5, eventType="Correction Bolus", programmed=2), (0, 0, 2)),
    "a sentence": (at(5, insulin=24, notes="took my long acting before bed"), (None, None, 0)),
    "a doubt": (at(5, insulin=24, notes="Lantus, no snack"), (None, None, 0)),
    "two names": (at(5, insulin=24, notes="Lantus + Humalog"), (None, None, 0)),
    "a brand of several kinds": (at(5, insulin=24, notes="Humulin"), (None, None, 0)),
    "protamine": (at(5, insulin=24, insulinType="insulin aspart protamine"), (None, None, 0)),
    "a premix in Chinese": (at(5, insulin=30, insulinType="诺和锐30"), (9, 21, 0)),
    "a pump turned down": (temp(0, absolute=0.5, duration=120, notes="took Lantus"), (0, 0, 1)),
    "a loop's temp": (temp(0, absolute=3, duration=60, insulinType="Fiasp"), (0, 0, 4)),
    "suspension": (at(0, eventType="Basal Suspension", duration=60), (0, 0, 1)),
}


@pytest.mark.parametrize("name", TREATMENTS)
def test_bolus_long_acting_and_pump_basal(tmp_path, name):
    treatment, expected = TREATMENTS[name]
    result = inspect_record(site(tmp_path, FLAT, treatment))
    assert (result.bolus_u, result.long_acting_u, result.basal_u) == expected


@pytest.mark.parametrize(
    "texts", [("PumpSuspend", "PumpResume"), ("Pump suspended by user", "Pump resumed")]
)
def test_a_suspension_in_notes(tmp_path, texts):
    notes = (at(m, eventType="Note", notes=n) for m, n in zip((30, 90), texts, strict=True))
    assert inspect_record(site(tmp_path, FLAT, *notes)).basal_u == 1


@pytest.mark.parametrize("units", [8, 20])
def test_a_pen_dose_that_looks_like_a_rate_is_refused(tmp_path, refusal, units):
    error = refusal(site, tmp_path, temp(0, absolute=units, duration=1440))
    assert (error.reason, f"{24 * units} U a day" in error.message) == ("impossible_value", True)


@pytest.mark.parametrize(
    ("glucose", "units", "mmol_l"), [(30, "mg/dl", 1.7), (30, "mmol", 30), (7.2, "mg/dl", 7.2)]
)
def test_a_severe_low_on_a_meter_is_not_taken_for_mmol_l(tmp_path, glucose, units, mmol_l):
    record = site(tmp_path, at(5, eventType="BG Check", glucose=glucose, units=units))
    assert record.meter_mmol_l.values.round(1).tolist() == [mmol_l]


def test_doses_that_all_lack_a_time_are_refused(tmp_path, refusal):
    assert refusal(site, tmp_path, at(5, insulin=4) | {"created_at": None}).reason == "bad_time"


def test_notes_name_the_insulin_in_the_web_exporters_csv(sheet):
    record = sheet(
        "Date,Time,Glucose (mg/dL),Type,Trend,ID",
        "5/14/2024,9:00:00 PM,120,sgv,Flat,a",
        "Date,Time,Event Type,Insulin (U),Carbs (g),Notes,ID",
        "5/14/2024,9:05:00 PM,Note,24,,Tresiba,b",
        "5/14/2024,9:10:00 PM,Note,2,,Priming 2.0U,c",
    )
    assert (record.long_acting_u.values.tolist(), len(record.bolus_u)) == ([24], 0)


@pytest.mark.parametrize("column", ["bolus_u", "long_acting_u"])
def test_a_dose_repeated_on_every_row_is_refused(sheet, refusal, column):
    rows = (f"2024-05-14 {hour:02}:00,7,30" for hour in range(24))
    assert "720 U a day" in refusal(sheet, f"time,glucose_mmol_l,{column}", *rows).message
