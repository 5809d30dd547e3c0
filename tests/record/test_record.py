import subprocess
import sys
from dataclasses import replace

import numpy as np

from dosefit.record import Boluses, Record, Series

READINGS = Series(np.array([0.0, 5, 15]), np.array([5.0, 6, 7]))


def test_series_look_ups():
    assert READINGS.between(5, 15).values.tolist() == [6, 7]
    np.testing.assert_equal(READINGS.held_at(np.array([-1.0, 0, 14, 99])), [np.nan, 5, 6, 7])


def test_records_are_equal_by_their_data():
    record = Record(glucose_mmol_l=READINGS)
    nearly = Series(READINGS.t_min, READINGS.values + 1e-9)
    assert record == Record(glucose_mmol_l=nearly, source="elsewhere")
    assert record != replace(record, glucose_mmol_l=READINGS[:2])
    assert record != replace(record, insulin="regular")


def test_low_and_high_stand_at_the_sensors_limits():
    marks = Series(np.array([10.0, 20]), np.array([-1.0, 1]))
    record = Record(glucose_mmol_l=READINGS, out_of_range=marks)
    assert record.sensor_mmol_l().values.tolist() == [5, 6, 2.2, 7, 22.2]
    assert record.span_min == (0, 20)


def test_until_cuts_every_stream():
    streams = {name: READINGS for name, value in vars(Record()).items() if type(value) is Series}
    record = Record(**streams, bolus_u=Boluses.at_once(READINGS.t_min, READINGS.values)).until(5)
    assert {len(value) for value in vars(record).values() if isinstance(value, Series)} == {2}


def test_records_and_readers_load_without_pandas():
    code = "import sys, dosefit.readers; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
