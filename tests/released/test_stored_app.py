"""The app's file and a prescription of each release still open, whole."""

import json
import shutil
import sqlite3
from contextlib import closing

from app.serving import Served
from released.test_stored import STORED, lost

from dosefit.dosing import Prescription


def test_the_apps_file_keeps_every_value_and_shows_its_decision(tmp_path):
    path = STORED / "0.3.0" / "app.sqlite"
    with (
        closing(sqlite3.connect(shutil.copy(path, tmp_path / "before.sqlite"))) as before,
        Served(shutil.copy(path, tmp_path / "app.sqlite")) as app,
    ):
        for (table,) in before.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            stored = before.execute(f"SELECT * FROM {table}")
            columns = ", ".join(column[0] for column in stored.description)
            opened = app.store.database.rows(f"SELECT {columns} FROM {table}")
            assert set(stored) <= set(map(tuple, opened))
        visit = app.visit("/people/1")
        assert not lost(json.loads(visit.in_force.advice), visit.in_force.advice_result)
        assert visit.prescription == Prescription.load(path.with_name("prescription.toml"))
        assert (visit.prescription.current_dose, visit.prescription.most_u) == ({"22:00": 22}, 60)
        assert "Start with 22 units" in app.text("/people/1/decisions/1")
        assert app.visit("/people/3").advice.usual_u_per_day == 30
