"""Design 24 and 12 hour studies with meals on one body, and try each on all three.

Prints the tables of docs/design.md. python benchmarks/designed_protocols.py [--people N]
"""

import argparse

from dosefit import design_protocol, run_trial

BODIES = "igi", "dalla-man", "hovorka-type-2"
DESIGNS = [
    (24, "dalla-man", 0.01),
    (24, "dalla-man", 0.1),
    (24, "igi", 0.01),
    (12, "dalla-man", 0.1),
]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def design(hours, body, most_below_3_9):
    settings = {"hours": [hours], "most_below_3_9": most_below_3_9, "people": 80}
    return design_protocol("meals-72h", settings={"cohort.body": body, "design": settings})


def tried_on(body, scenario, people):
    result = run_trial(
        scenario, people=people, settings={"cohort.body": body, "days_after_pump": 1}
    )
    arm = result.arms[0]
    shares = arm.estimate.overdosed / people, arm.estimate.in_range / people
    low = arm.means["below_3_9_on_pump"].value
    return " / ".join(f"{100 * share:.1f}" for share in (*shares, low))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    people = parser.parse_args().people
    row("Hours", "Designed on", "Limit on lows", *(f"`{body}`" for body in BODIES))
    print("|---" * (3 + len(BODIES)) + "|")
    results = []
    for hours, designed_on, limit in DESIGNS:
        results.append(design(hours, designed_on, limit))
        cells = [tried_on(body, results[-1].scenario, people) for body in BODIES]
        row(hours, f"`{designed_on}`", f"{100 * limit:g} %", *cells)
    for result in results:
        print(f"\n{result.to_toml()}")
