"""How well a classifier tells simulated days from those of real people who were held out.

    python benchmarks/lifelike_days.py ../shared/data/shanghai/Shanghai_T2DM

Each classifier learns from the tuning people and one set of virtual people. It is scored on the
held-out people and other virtual people. An AUC of 0.5 is chance.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dosefit.simulation import RealRecords

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
import day_features

PEOPLE = 120
CLASSIFIERS = {
    "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "Random forest": RandomForestClassifier(
        200, min_samples_leaf=3, class_weight="balanced", random_state=1
    ),
    "Gradient boosting": HistGradientBoostingClassifier(class_weight="balanced", random_state=1),
}


def table(days):
    return np.array(list(day_features.features(list(days))[0].values())).T


def real(folder, use):
    records = list(day_features.real_records(RealRecords(folder=folder, use=use)))
    days = table(day_features.of_record(record) for _, record in records)
    print(f"{use}: {len(dict(records))} people, {len(days)} days")
    return days


def simulated(body, lifestyle, seed):
    run, _ = day_features.on_steady_therapy(body, lifestyle, PEOPLE, seed)
    return table(day_features.simulated_days(run))


def labelled(real_days, simulated_days):
    is_real = np.repeat([1, 0], [len(real_days), len(simulated_days)])
    return np.vstack([real_days, simulated_days]), is_real


def main(folder):
    tuning, held_out = real(folder, "tuning"), real(folder, "held-out")
    print("\n| Body | Days |", " | ".join(CLASSIFIERS), "|\n" + "|---" * 5 + "|")
    for body in "igi", "dalla-man", "hovorka-type-2":
        for lifestyle in "regular", "lifelike":
            taught = labelled(tuning, simulated(body, lifestyle, 2))
            days, is_real = labelled(held_out, simulated(body, lifestyle, 3))
            scores = [
                model.fit(*taught).predict_proba(days)[:, 1] for model in CLASSIFIERS.values()
            ]
            cells = [f"{roc_auc_score(is_real, score):.2f}" for score in scores]
            print(f"| `{body}` | {lifestyle} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(sys.argv[1])
