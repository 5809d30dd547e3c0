import json

import numpy as np
import pytest

from dosefit import read
from dosefit.readers.schedules import revealed
from dosefit.record import Clock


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
