"""Tidepool's pump settings. Correction factors are stored in mmol/L, whatever the pump shows."""

import ast
import json
from typing import Any

import numpy as np

from dosefit.arrays import Floats
from dosefit.readers import schedules
from dosefit.readers.cells import json_number
from dosefit.readers.log import SourceLog
from dosefit.readers.table import TextTable
from dosefit.record import GlucoseUnit, PumpSettings, Series

FIELDS = (
    "units", "activeSchedule", "basalSchedules", "carbRatio", "carbRatios", "insulinSensitivity",
    "insulinSensitivities",
)  # fmt: skip
_LONGEST_CELL = 100_000
_LEAST_MG_DL_PER_U = 15.0
"""An export in mg/dL converts the factors too, and does not say so."""


def read_settings(table: TextTable, t_min: Floats, log: SourceLog) -> None:
    if np.isnan(t_min).all():
        return
    row = int(np.nanargmax(t_min))
    active = table.texts("active ?schedule")[row]

    def schedule(column: str, key: str) -> Series | None:
        cells = (table.texts(column + plural)[row] for plural in ("y?", "(s|ies)"))
        steps = _parsed(max(cells, key=len))
        steps = steps.get(active) if isinstance(steps, dict) else steps
        if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
            return None
        start_ms, values = (
            np.array([json_number(s.get(k)) for s in steps]) for k in ("start", key)
        )
        return schedules.listed(start_ms / 60_000, values, positive=key != "rate")

    corrections = schedule("insulin ?sensitivit", "amount")
    in_mg_dl = corrections is not None and corrections.values.min() >= _LEAST_MG_DL_PER_U
    in_exchanges = "exchanges" in table.texts("units")[row]
    settings = PumpSettings(
        as_of_min=t_min[row],
        basal_u_per_h=schedule("basal ?schedule", "rate"),
        carb_ratio_g_per_u=None if in_exchanges else schedule("carb ?ratio", "amount"),
        correction_mmol_l_per_u=schedules.in_mmol_l(
            corrections, GlucoseUnit.MG_DL if in_mg_dl else GlucoseUnit.MMOL_L
        ),
    )
    log.pump_settings.append(settings)


def _parsed(cell: str) -> Any:
    """A nested object, which a cell holds as JSON or as a Python literal."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(cell[:_LONGEST_CELL])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None
