"""Rebuild the population forecaster: python scripts/train_forecaster.py [DATA_FOLDER]

The folder holds the AZT1D, T1D-UOM and Shanghai data sets (credited in docs/forecast.md).
"""

import sys
from pathlib import Path

from dosefit import Record, read
from dosefit.forecast.ensemble import Ensemble
from dosefit.forecast.storage import POPULATION_FILE, save_ensemble

DATA_FOLDER = Path("../shared/data")
DATA_SETS = {
    "AZT1D": "azt1d/*/*/*.csv",
    "T1D-UOM": "t1d-uom/Glucose Data/*.csv",
    "Shanghai": "shanghai/*/*.xls*",
}


def people(folder: Path) -> list[tuple[str, list[Record]]]:
    """Each person's data set and records. Shanghai has a file for each stay: 2001_0, 2001_1."""
    found: dict[tuple[str, str], list[Record]] = {}
    for name, pattern in DATA_SETS.items():
        paths = sorted(folder.glob(pattern))
        if not paths:
            sys.exit(f"{folder} has no {pattern}. Name the folder that holds the data sets.")
        for path in paths:
            found.setdefault((name, path.stem.split("_")[0]), []).append(read(path))
    return [(name, records) for (name, _), records in found.items()]


if __name__ == "__main__":
    everyone = people(Path(sys.argv[1]) if sys.argv[1:] else DATA_FOLDER)
    records = [record for _, own in everyone for record in own]
    save_ensemble(Ensemble.trained(records), POPULATION_FILE)
    print(f"Trained on {len(everyone)} people and wrote {POPULATION_FILE}")
