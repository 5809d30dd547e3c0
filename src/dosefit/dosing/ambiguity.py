"""Diaries that could mean two regimens, of which one would be an overdose. They are refused."""

from itertools import pairwise
from statistics import median

from dosefit.dosing import limits
from dosefit.dosing.injections import Dose, Entries, Kind
from dosefit.errors import NoAnswerError
from dosefit.physiology.insulins import Insulin, long_acting_insulin
from dosefit.record import Record
from dosefit.record.units import MIN_PER_DAY

_WEEKLY_GAP_MIN = 4 * MIN_PER_DAY
_DOUBLED_WITHIN_DAYS, _CHANGING_DAYS = 4, 2


def check_doubled_entries(entries: Entries, record: Record, now_min: float) -> None:
    """One such pair is a suspect dose. More could pass for the usual dose."""
    recent = entries.between(now_min - _DOUBLED_WITHIN_DAYS * MIN_PER_DAY, now_min)
    rows = zip(recent.t_min.tolist(), recent.values.tolist(), recent.insulin.tolist(), strict=True)
    doubled_min = [
        t_min
        for (t_min, first_u, first), (later_min, second_u, second) in pairwise(rows)
        if later_min - t_min <= limits.SAME_INJECTION_MIN
        and (first != second or first_u + second_u <= limits.LARGEST_SHOT_U)
    ]
    if doubled_min and doubled_min[-1] - doubled_min[0] > limits.SAME_INJECTION_MIN:
        raise NoAnswerError(
            "unclear_regimen",
            "Two basal doses are logged at one time on several days, last on "
            f"{record.clock.to_datetime(doubled_min[-1]):%Y-%m-%d}. If one is a repeat or another "
            "person's, remove it. If they are halves of one injection, log their total. dosefit "
            "gives no advice on two basal insulins that are injected together.",
        )


def check_settled(by_slot: list[list[Dose]], now_min: float) -> None:
    """Midway through a change, the old and the new injections must not be advised together."""
    first_min, several = now_min - _CHANGING_DAYS * MIN_PER_DAY, len(by_slot) > 1
    recent = [[dose for dose in doses if dose.t_min >= first_min] for doses in by_slot]
    kinds = [[dose.kind for dose in doses] for doses in recent]
    new_times = any(
        each.count(Kind.EXTRA) > 1 or (several and each.count(Kind.MISSED) > 1) for each in kinds
    )
    new_dose = any(Kind.SUSPECT in each or Kind.CHANGE in each for each in kinds)
    switches = [
        [long_acting_insulin(dose.insulin) for dose in doses[-2:]]
        for doses in by_slot
        if len(doses) > 1 and doses[-1].insulin != doses[-2].insulin
    ]
    new_insulin = any(several or old.fast_share != new.fast_share for old, new in switches)
    if (new_times and new_dose) or new_insulin:
        raise NoAnswerError(
            "unclear_regimen",
            "The insulin or the number of injections seems to have just changed. If that is a slip "
            "in the log, correct it. If not, keep to what was prescribed, and ask again once three "
            "days of it are logged.",
        )


def check_spacing(entries: Entries, insulin: Insulin, named: bool) -> None:
    """A weekly dose taken daily, or a daily one read as weekly, is seven times wrong."""
    gaps_min = [later - earlier for earlier, later in pairwise(entries.t_min[-6:].tolist())]
    if insulin.weekly and len(gaps_min) > 1 and median(gaps_min) < _WEEKLY_GAP_MIN / 2:
        raise NoAnswerError(
            "weekly_insulin",
            f"{insulin.name} is injected once a week, but this record has it about every day. If "
            "it was really taken so often, get medical help today. If the insulin is another "
            "one, name it with --long-acting.",
        )
    if not named and gaps_min and min(gaps_min[-3:]) > _WEEKLY_GAP_MIN:
        raise NoAnswerError(
            "weekly_insulin",
            "The injections are logged days apart, and their insulin is not named. Name it with "
            "--long-acting, such as icodec; if it is a daily one, log each injection.",
        )
