"""Two other ways to review settings: a simple rule, and the autotune of oref0 0.7.1.

Each takes the simulated days and the therapy that they were lived on, and returns the next therapy.
Autotune needs Node.js, and `npm install oref0` in a folder that NODE_PATH names.
"""

import json
import os
import subprocess
from dataclasses import replace

import numpy as np
from type1_people import STEPS_PER_DAY, STEPS_PER_H

from dosefit.record.units import MG_DL_PER_MMOL_L

# As `oref0-autotune` does: one day at a time from 04:00, each starting from the last one's result.
_AUTOTUNE = """
const prepare = require("oref0/lib/autotune-prep"), tune = require("oref0/lib/autotune");
const {pump, days} = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.error = process.stderr.write = () => {};
let profile = structuredClone(pump);
for (const {glucose, history} of days) {
  const preppedGlucose = prepare(
    {history, glucose, carbs: [], profile: structuredClone(profile), pumpprofile: pump});
  profile = tune({preppedGlucose, previousAutotune: profile, pumpProfile: pump});
}
process.stdout.write(JSON.stringify(profile));
"""


def simple_rule(days, therapy):
    """Basal follows the median of the nights, and the ratio that of 3 to 4 h after meals."""
    sensor = days.sensor_mmol_l
    night = np.median(sensor.reshape(-1, STEPS_PER_DAY)[:, 2 * STEPS_PER_H : 7 * STEPS_PER_H])
    meals = np.flatnonzero(days.logged_g[: -4 * STEPS_PER_H])
    after = np.median(sensor[np.c_[meals] + np.arange(3 * STEPS_PER_H, 4 * STEPS_PER_H)])
    basal, bolus = np.clip(np.sqrt([night / 6.5, after / (night + 0.5)]), 0.8, 1.2)
    return therapy.scaled(basal=basal, ratio=1 / bolus)


def autotune(days, therapy):
    """With its default limits: 0.7 to 1.2 times the pump's settings."""
    isf_mg_dl = therapy.correction_mmol_l_per_u[0] * MG_DL_PER_MMOL_L
    pump = {
        "basalprofile": [
            {"i": hour, "start": f"{hour:02}:00:00", "minutes": 60 * hour, "rate": rate}
            for hour, rate in enumerate(therapy.basal_u_per_h)
        ],
        "isfProfile": {"sensitivities": [{"i": 0, "offset": 0, "sensitivity": isf_mg_dl}]},
        "sens": isf_mg_dl,
        "carb_ratio": therapy.carb_ratio_g_per_u[0],
        "dia": 6,
        "curve": "rapid-acting",
        "min_5m_carbimpact": 8,
        "autosens_min": 0.7,
        "autosens_max": 1.2,
    }
    starts = range(4 * STEPS_PER_H, len(days.t_min) - STEPS_PER_DAY, STEPS_PER_DAY)
    given = json.dumps({"pump": pump, "days": [_nightscout_day(days, start) for start in starts]})
    output = subprocess.check_output(
        ["node", "-e", _AUTOTUNE], input=given.encode(), env={**os.environ, "TZ": "UTC"}
    )
    tuned = json.loads(output)
    return replace(
        therapy,
        basal_u_per_h=np.array([hour["rate"] for hour in tuned["basalprofile"]]),
        carb_ratio_g_per_u=np.full(24, tuned["carb_ratio"]),
        correction_mmol_l_per_u=np.full(24, tuned["sens"] / MG_DL_PER_MMOL_L),
    )


def _nightscout_day(days, start):
    t_min, sensor_mg_dl = days.t_min, days.sensor_mmol_l * MG_DL_PER_MMOL_L
    glucose, history = [], []
    for k in range(start + STEPS_PER_DAY - 1, max(start - 6 * STEPS_PER_H, 0), -1):
        time = f"{np.datetime64(int(t_min[k]), 'm')}:00.000Z"
        if k >= start:
            glucose.append({"date": 60_000 * t_min[k], "sgv": round(sensor_mg_dl[k])})
        if days.bolus_u[k]:
            bolus = {"_type": "Bolus", "amount": days.bolus_u[k], "insulin": days.bolus_u[k]}
            history.append({"created_at": time, "timestamp": time, **bolus})
        if days.logged_g[k]:
            history.append({"created_at": time, "carbs": days.logged_g[k]})
    return {"glucose": glucose, "history": history}
