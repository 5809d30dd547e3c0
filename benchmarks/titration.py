"""The tables of docs/validation-titration.md: titration from no insulin.

python benchmarks/titration.py [--people 1000] [--cohorts NAME...] [--regimens NAME...]
"""

from dose_cohorts import NAMES, parser, print_header, print_row, settings_of

from dosefit import run_trial

REGIMENS = {
    "glargine at 22:00": ("glargine", "22:00", "ada"),
    "glargine at 07:00": ("glargine", "07:00", "ada"),
    "icodec": ("icodec", "22:00", "icodec"),
    "degludec at 22:00": ("degludec", "22:00", "ada"),
    "degludec at 07:00": ("degludec", "07:00", "ada"),
    "detemir at 22:00": ("detemir", "22:00", "ada"),
    "nph at 22:00": ("nph", "22:00", "ada"),
}
OTHER_DRUG = {"from_day": 35, "fasting_fall": 0.25}
FOLLOW_UPS = {"sticks": "meter", "sensor": "sensor"}


def trial(settings, regimen, people, seed, pump):
    insulin, inject_at, rule = REGIMENS[regimen]
    arms = [{"strategy": rule}] + [
        {"strategy": "robust", "name": name, "options": {"pump": pump, "follow_up": follow_up}}
        for name, follow_up in FOLLOW_UPS.items()
    ]
    settings = settings | {
        "schedule.run_in_days": 0 if pump else 3,
        "adherence": {"missed_doses": 0.05 * (insulin != "icodec"), "missed_readings": 0.1},
        "arms": [arm | {"insulin": insulin, "inject_at": inject_at} for arm in arms],
    }
    # One thread, since the estimator holds the interpreter most of the time.
    return run_trial("meals-72h", people=people, seed=seed, settings=settings, threads=1)


def cells(result):
    """Each holds the rule's figure, then dosefit's by finger-sticks and by sensor."""

    def each(mean, scale=1, digits=1):
        return " / ".join(f"{scale * arm.means[mean].value:.{digits}f}" for arm in result.arms)

    days = (arm.median_days_to_target.value for arm in result.arms)
    return [
        " / ".join(f"> {result.days - 2}" if day is None else f"{day:.0f}" for day in days),
        each("percent_in_range", digits=0),
        each("days_below_3_0_per_year", digits=2),
        each("ever_on_too_much", scale=100),
    ]


if __name__ == "__main__":
    options = parser(__doc__, [name for name in NAMES if "tuning" not in name])
    options.add_argument("--regimens", nargs="+", default=list(REGIMENS)[:3], choices=REGIMENS)
    options.add_argument("--weeks", type=int, default=8)
    options.add_argument(
        "--pump", action="store_true", help="dosefit begins with meals-72h's study"
    )
    options.add_argument("--lifelike", action="store_true")
    options.add_argument("--other-drug", action="store_true", help="started in the sixth week")
    given = options.parse_args()
    outcomes = "Days to target", "Time in range, %", "Days a year under 3.0", "Ever too much, %"
    print_header("Cohort", "Insulin", *outcomes)
    for cohort in given.cohorts:
        settings = settings_of(cohort, given.data) | {"weeks": given.weeks}
        settings |= {"lifestyle": "lifelike"} if given.lifelike else {}
        settings |= {"physiology.other_drug": OTHER_DRUG} if given.other_drug else {}
        for regimen in given.regimens:
            result = trial(settings, regimen, given.people, given.seed, given.pump)
            print_row(cohort, regimen, *cells(result))
