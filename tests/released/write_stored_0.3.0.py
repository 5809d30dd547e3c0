"""Wrote stored/0.3.0, with dosefit 0.3.0 and tests/ on the path. Never run it with a later one."""

from pathlib import Path

import tomli_w
from app.serving import Served, table

stored = Path(__file__).with_name("stored") / "0.3.0"
stored.mkdir()
with Served(stored / "app.sqlite") as app:
    home = app.with_diary()
    app.enter(home, note="Went for a walk")
    app.save(f"{home}/notes", shown=app.field(home, "shown"))
    app.prescribe(home, weight="90", most_u="60")
    app.decide(home, "change", dose_0="22", reason="Frail")
    app.keep(app.upload("/import", table(Bea={}, Cy={"units": 30})), diabetes_type=2)
    (stored / "prescription.toml").write_text(tomli_w.dumps(app.visit(home).prescription.to_keys()))
