import json
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "type1-pump.csv"
# From the paired runs of scripts/build_type1_example.py.
TRUTH = {"isf_mmol_l_per_u": 1.40, "csf_mmol_l_per_g": 0.169, "carb_ratio_g_per_u": 10.6}


def test_the_example_gives_its_true_figures(dosefit):
    run = dosefit("response", EXAMPLE, "--json")
    answer = json.loads(run.out)
    assert (run.status, answer["status"]) == (0, "ok")
    for key, true in TRUTH.items():
        low, high = answer[f"{key}_interval"]
        assert low < true < high
        assert answer[key] == pytest.approx(true, rel=0.25)


def test_text_gives_the_curves_in_the_unit_asked_for(dosefit):
    out = dosefit("response", EXAMPLE, "--units", "mg/dL").out
    assert out.splitlines()[2].startswith("Glucose is lowest about")
    assert "Change in glucose, mg/dL" in out
    assert "per U" not in out
    assert "correction factor of `dosefit settings`" in " ".join(out.split())


def test_the_text_leads_with_the_results_alerts(dosefit):
    options = EXAMPLE, "--method", "thesis"
    (alert,) = json.loads(dosefit("response", *options, "--json").out)["alerts"]
    assert dosefit("response", *options).out.splitlines()[2] == f"ALERT: {alert['message']}"


def test_the_thesis_takes_its_options(dosefit):
    options = "--method", "thesis", "--kernels", 8, "--hours", "6-12", "--unconstrained"
    answer = json.loads(dosefit("response", EXAMPLE, *options, "--json").out)
    assert TRUTH.keys() <= answer.keys()
    assert (answer["options"]["kernels"], answer["options"]["nonnegative"]) == (8, False)
    assert "06:00 to 12:00" in dosefit("response", EXAMPLE, *options).out


@pytest.mark.parametrize(
    "options",
    [
        ("--kernels", 5),
        ("--method", "thesis", "--hours", "a-b"),
        ("--method", "thesis", "--hours", 3),
    ],
)
def test_bad_options_are_usage_errors(dosefit, options):
    run = dosefit("response", EXAMPLE, *options)
    assert (run.status, run.out) == (2, "")


def test_a_short_record_is_refused(dosefit, tmp_path):
    short = tmp_path / "short.csv"
    short.write_text("\n".join(EXAMPLE.read_text().splitlines()[:200]))
    run = dosefit("response", short, "--json")
    assert (run.status, json.loads(run.out)["reason"]) == (3, "too_little_data")
