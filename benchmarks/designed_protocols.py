"""Design pump studies with meals on lifelike days of one body, and try each on other people.

Prints the table of docs/design.md. python benchmarks/designed_protocols.py [--people N]
"""

from dose_cohorts import parser, print_header, print_row, settings_of

from dosefit import design_protocol, run_trial

COHORTS = ["Real days, held out", "IGI", "Dalla Man", "Hovorka type 2"]
DESIGNS = [(24, 0.1), (72, 0.01), (72, 0.1), (168, 0.3)]


def design(hours, most_below_3_9):
    space = {"hours": [hours], "most_below_3_9": most_below_3_9, "most_u_per_kg_a_day": 0.8}
    return design_protocol("meals-72h", settings={"design": space | {"people": 80}}, threads=1)


def tried_on(settings, scenario, people, seed):
    if "cohort.records.folder" in settings:
        settings = settings | {"lifestyle": "regular"}
    settings = settings | {"days_after_pump": 1}
    arm = run_trial(scenario, people=people, seed=seed, settings=settings, threads=1).arms[0]
    shares = arm.estimate.overdosed / people, arm.estimate.in_range / people
    low = arm.means["below_3_9_on_pump"].value
    return f"{100 * shares[0]:.1f} / {100 * shares[1]:.0f} / {100 * low:.0f}"


if __name__ == "__main__":
    given = parser(__doc__, COHORTS).parse_args()
    print_header("Hours", "Limit on lows", *given.cohorts)
    results = []
    for hours, limit in DESIGNS:
        results.append(result := design(hours, limit))
        cohorts = (settings_of(cohort, given.data) for cohort in given.cohorts)
        cells = [tried_on(each, result.scenario, given.people, given.seed) for each in cohorts]
        print_row(hours, f"{100 * limit:g} %", *cells)
    for result in results:
        print(f"\n{result.to_toml()}")
