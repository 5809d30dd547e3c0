import math
from dataclasses import replace

import numpy as np
import pytest

from dosefit.record import GlucoseUnit, Record, Remark, Series
from dosefit.record.remarks import reported_lows

MMOL_L, MG_DL = GlucoseUnit.MMOL_L, GlucoseUnit.MG_DL


def lows(text, unit=MMOL_L):
    return reported_lows(Record(remarks=(Remark(5.0, text),), unit=unit))


@pytest.mark.parametrize(
    "text",
    [
        "hypo", "Hypo?: yes", "Hypos: 2", "Unterzucker", "nachts Unterzuckerung", "hipoglucemia",
        "Hypoglycémie", "夜间低血糖", "гипогликемия ночью", "went low overnight", "Lows: x",
        "no breakfast, hypo at 11", "hypo did not wake up", "low blood sugar after gardening",
        "hypo, not severe", "hypo, no ambulance needed", "hypo at 3.30am", "hypo at 3",
        "hypo after 2.5 hours of walking", "low after golf", "low sugar at work",
        "no lunch had hypo", "not sure why I had a hypo", "Hypo time: 03:00",
        "insulin not given because of hypo",
    ],
)  # fmt: skip
def test_a_plain_mention_is_a_low_without_a_number(text):
    (low,) = lows(text)
    assert math.isnan(low.mmol_l)
    assert (low.t_min, low.severe, low.text) == (5.0, False, text)


@pytest.mark.parametrize(
    ("text", "unit", "mmol_l"),
    [
        ("2.9 at 2am", MMOL_L, 2.9),
        ("Fasting: 9.1 (2.8 at 3am)", MMOL_L, 2.8),
        ("Lows: 2.8", MMOL_L, 2.8),
        ("2,7 um 3 Uhr", MMOL_L, 2.7),
        ("woke at 03:00 with 3.1, had juice", MMOL_L, 3.1),
        ("after the match sugar was 3.2 felt awful", MMOL_L, 3.2),
        ("BG 3", MMOL_L, 3.0),
        ("meter said LO", MG_DL, 1.1),
        ("54 mg/dL", MMOL_L, 3.0),
        ("Fasting: 160 (54 at 3am)", MG_DL, 3.0),
        ("Lows: 54", MG_DL, 3.0),
        ("woke sweating, 2.9", MMOL_L, 2.9),
        ("Besonderheiten: 2,8 um 3 Uhr", MMOL_L, 2.8),
        ("ночью сахар 2,8", MMOL_L, 2.8),  # noqa: RUF001
        ("0,54 g/L", MG_DL, 3.0),
        ("54 before lunch", MG_DL, 3.0),
        ("低血糖 3.3", MMOL_L, 3.3),
    ],
)
def test_a_number_that_can_only_be_a_low_reading_is_one(text, unit, mmol_l):
    assert [low.mmol_l for low in lows(text, unit)] == [pytest.approx(mmol_l, abs=0.01)]


@pytest.mark.parametrize("unit", GlucoseUnit)
@pytest.mark.parametrize(
    "text",
    [
        "no hypos", "Hypo?: no", "Hypos: 0", "keine Unterzuckerung", "无低血糖", "low carb",
        "hypothyroid", "low battery", "low on strips", "walked 3.5 km", "Sleep: 3.5", "3 eggs",
        "slept 3.5 hours", "ketones 1.8 mmol/L", "Ketones: 1.5 at 3am", "LDL 2.6 mmol/L",
        "snack to avoid a hypo", "didn't have any lows", "Lantus: 30 left thigh", "prednisone 40mg",
        "low sugar yoghurt", "5.2 at 3am", "70 mg/dL", "ambulance for my wife",
        "Ozempic 1.0 at 8am", "30 at 10pm", "pas d'hypo", "Severe hypo?: no", "45",
        "Sleep (h): 3.4", "Evening walk (km): 3.7", "walked (3.5)", "Schlaf (Std.): 3.1",
        "no episodes of hypoglycaemia", "no lows or hypos", "denies hypoglycemia", "Hypo: N/A",
        "worried about hypos", "if you have a hypo", "bed at 2.30", "battery low at 3am",
        "down 1.5 this morning", "hypos - none", "Bisoprolol: 2.5 at 8am",
        "glucagon expired", "no glucagon needed", "never used Baqsimi", "given glucagon training",
        "battery LO",
    ],
)  # fmt: skip
def test_anything_else_is_no_low(text, unit):
    assert lows(text, unit) == []


def test_a_number_near_the_dose_is_no_low():
    doses = Series(np.zeros(1), np.array([46.0]))
    record = Record(remarks=(Remark(5.0, "down to 44 at bedtime"),), unit=MG_DL)
    assert reported_lows(record)
    assert not reported_lows(replace(record, long_acting_u=doses))


@pytest.mark.parametrize(
    "text",
    [
        "severe hypo; ambulance called",
        "2.1 at 4am, glucagon given",
        "glucagon given",
        "needed Baqsimi",
    ],
)
def test_a_low_that_needed_help_is_severe(text):
    assert [low.severe for low in lows(text)] == [True]


def test_a_period_keeps_its_own_remarks_and_marks():
    t_min = np.arange(3) * 1440.0 + 600
    ones = Series(t_min, np.ones(3))
    remarks = tuple(Remark(t, "tired") for t in t_min)
    record = Record(meter_mmol_l=Series(t_min, np.full(3, 8.0)), after_meal=ones, remarks=remarks)
    part = record.window("1970-01-02", "1970-01-02")
    assert (part.remarks, part.after_meal) == (remarks[1:2], ones[1:2])
    assert part.with_earlier.remarks == remarks[:2]
