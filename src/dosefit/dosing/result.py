"""What `estimate_dose` returns."""

from datetime import date, datetime
from typing import TYPE_CHECKING, Literal

from dosefit.core.results import Frozen, Result
from dosefit.dosing.history.injections import Kind
from dosefit.dosing.titration.table import Sheet
from dosefit.statespace import InnovationChecks, Stop

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["robust", "paper"]
RegimenSource = Literal["prescription", "diary", "pump", "none"]
ASSUMES = "Boluses, other diabetes drugs, diet and activity stay as they were in the record."
NOT_FOR = (
    "Research software, not a medical device. Not for type 1 diabetes, pregnancy, children, "
    "acute illness, steroid treatment or kidney failure."
)


class PlannedInjection(Frozen):
    time_of_day: str | None
    """HH:MM; None if the diary gives no times."""
    units: float
    insulin: str

    def in_words(self) -> str:
        return f"{self.units:g} U of {self.insulin} at {self.time_of_day or 'the usual time'}"


class LoggedInjection(Frozen):
    time: datetime
    units: float | None
    """0 if it was missed, and None if it has no amount."""
    insulin: str
    kind: Kind


class SinceLastVisit(Frozen):
    """From the prescription's date if it has one, and else over the last four weeks."""

    start: datetime
    fasting_readings: int
    mean_fasting_mmol_l: float | None
    last_week_fasting_mmol_l: float | None
    lows: int
    very_lows: int
    """Of those, the ones under 3.0 mmol/L or reported as severe."""
    doses_due: int
    missed_doses: int


class PlanStep(Frozen):
    """Take `dose_u_per_day` from `day` on, where day 1 is the next injection.

    Go on to the next step only while fasting glucose is at or above `hold_below_mmol_l`.
    After any reading under `cut_below_mmol_l`, take `cut_to_u_per_day` and stop stepping.
    """

    day: int
    route: Literal["injection", "pump"]
    dose_u_per_day: float
    hold_below_mmol_l: float
    cut_below_mmol_l: float
    cut_to_u_per_day: float
    instruction: str


class DoseCurve(Frozen):
    """Steady fasting glucose against the daily dose, with its 90 % band if the method has one."""

    dose_u_per_day: tuple[float, ...]
    glucose_mmol_l: tuple[float, ...]
    low: tuple[float, ...] | None = None
    high: tuple[float, ...] | None = None


class FitSummary(Frozen):
    stop: Stop
    passes: int
    negative_log_likelihood: float
    parameters: dict[str, float]
    """By the names under which the model in `dosefit.physiology` declares units and sources."""
    innovations: InnovationChecks
    minutes: tuple[float, ...]
    """Since the result's `data_start`."""
    glucose_mmol_l: tuple[float, ...]
    """What the fitted model gives at those minutes from insulin alone."""


class DoseResult(Result):
    kind: Literal["dose"] = "dose"
    status: Literal["estimated", "fallback", "refused"]
    reason: str | None = None
    message: str | None = None
    """Why there is no estimate, and what data would give one."""
    method: Method
    target_mmol_l: float | None = None
    weight_kg: float | None = None
    estimate_u_per_day: float | None = None
    """Holds fasting glucose at the target."""
    interval_u_per_day: tuple[float, float] | None = None
    """90 %."""
    maintenance_u_per_day: float | None = None
    """The cautious dose at which the plan ends."""
    start_u_per_day: float | None = None
    """The next dose, per day: a weekly injection is 7 times this."""
    if_notes_read_u_per_day: float | None = None
    """What the next dose would be once the notes are read; None if none is unread."""
    usual_u_per_day: float | None = None
    usual_injections: tuple[PlannedInjection, ...] = ()
    """What was taken to be the regimen."""
    regimen_from: RegimenSource | None = None
    injections: tuple[PlannedInjection, ...] | None = None
    """The next dose, injection by injection."""
    days_between_injections: int | None = None
    next_injection_at: datetime | None = None
    sheet: Sheet | None = None
    """The tables to follow until the next visit; None where no insulin is advised."""
    today: date | None = None
    """The day of the visit, from which the sheet's days count."""
    limited_by: tuple[str, ...] = ()
    """The rules of the safety policy that bound."""
    since_last_visit: SinceLastVisit | None = None
    suggested_reading: str | None = None
    """The one further finger-stick that would tell most."""
    recent_injections: tuple[LoggedInjection, ...] = ()
    plan: tuple[PlanStep, ...] | None = None
    long_acting_insulin: str | None = None
    brand: str | None = None
    """The product as the person or the prescription names it."""
    data_start: datetime | None = None
    data_end: datetime | None = None
    assumes: str = ASSUMES
    not_for: str = NOT_FOR
    curve: DoseCurve | None = None
    fit: FitSummary | None = None

    def to_frame(self) -> "pd.DataFrame":
        """The plan, one step a row."""
        import pandas as pd

        steps = [step.model_dump() for step in self.plan or ()]
        return pd.DataFrame(steps, columns=list(PlanStep.model_fields))
