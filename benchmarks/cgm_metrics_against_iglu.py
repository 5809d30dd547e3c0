"""Our CGM metrics beside iglu_python's, on the public records.

pip install iglu_python; python benchmarks/cgm_metrics_against_iglu.py [DATA_FOLDER]
"""

import sys
import warnings
from pathlib import Path

import iglu_python as iglu
import numpy as np
import pandas as pd

from dosefit import read
from dosefit.record.metrics import cgm_metrics
from dosefit.record.units import MG_DL_PER_MMOL_L

EVENTS = {
    "low_events": ("hypo", "lv1"),
    "very_low_events": ("hypo", "lv2"),
    "extended_low_events": ("hypo", "extended"),
    "high_events": ("hyper", "lv1"),
    "very_high_events": ("hyper", "lv2"),
}


def theirs(data: pd.DataFrame) -> dict[str, float]:
    def one(function, **options) -> float:
        return float(function(data, **options).iloc[0, -1])

    episodes = iglu.episode_calculation(data, dt0=5, tz="UTC").set_index(["type", "level"])
    return {
        "mean_mmol_l": one(iglu.mean_glu) / MG_DL_PER_MMOL_L,
        "cv_percent": one(iglu.cv_glu),
        "gmi_percent": one(iglu.gmi),
        "very_low_percent": one(iglu.below_percent, targets_below=[54]),
        "low_percent": one(iglu.below_percent, targets_below=[70]),
        "in_range_percent": one(iglu.in_range_percent, target_ranges=[[70, 180]]),
        "high_percent": one(iglu.above_percent, targets_above=[180]),
        "very_high_percent": one(iglu.above_percent, targets_above=[250]),
        "gri": one(iglu.gri),
        "lbgi": one(iglu.lbgi),
        "hbgi": one(iglu.hbgi),
    } | {name: episodes.loc[key, "total_episodes"] for name, key in EVENTS.items()}


def main() -> None:
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    pairs = []
    for path in sorted(folder.glob("azt1d/*/Subject *")):
        sensor = read(path).sensor_mmol_l()
        times = pd.to_datetime(np.round(sensor.t_min * 60), unit="s", utc=True)
        mg_dl = (sensor.values * MG_DL_PER_MMOL_L).round(6)
        other = theirs(pd.DataFrame({"id": "person", "time": times, "gl": mg_dl}))
        pairs.append([(getattr(cgm_metrics(sensor), name), value) for name, value in other.items()])
    print(f"{len(pairs)} people\n\n| Metric | Our mean | iglu's mean | Largest difference |")
    print("|---|---|---|---|")
    for name, (ours, others) in zip(other, np.transpose(pairs, (1, 2, 0)), strict=True):
        largest = np.abs(ours - others).max()
        print(f"| `{name}` | {ours.mean():.3f} | {others.mean():.3f} | {largest:.3f} |")


if __name__ == "__main__":
    main()
