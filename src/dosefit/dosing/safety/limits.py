"""The limits of the safety policy, with their units and sources. See docs/safety-policy.md."""

from dosefit.core.limits import LimitTable
from dosefit.record.lows import STICK_CHECK_MIN
from dosefit.record.metrics import EVENT_MIN

_ADA = "ADA Standards of Care"
_LABELS = "insulin labels"
_CONSENSUS = "CGM consensus"

TABLE = LimitTable()
_limit = TABLE.declare

# Steps
FIRST_DOSE_U = _limit("First dose, weight not given", 10, "U a day", _LABELS)
FIRST_DOSE_U_PER_KG = _limit("First dose, by weight", 0.2, "U/kg a day", _LABELS)
SMALL_FIRST_DOSE_U_PER_KG = _limit("Small first dose", 0.1, "U/kg a day", _ADA)
RISE_U = _limit("Rise that any dose may take", 4, "U a day")
WEEKLY_RISE_U = _limit("The same for a weekly insulin, whose pen dials tens", 30, "U a week")
RISE_SHARE = _limit("Rise of a larger dose", 0.2, "of the dose")
LARGEST_RISE_U = _limit("Largest rise", 8, "U a day", "Treat-to-Target trial")
SHEET_RISE_U = _limit(
    "A sheet's rises for each of its weeks", 8, "U a day", "Treat-to-Target trial"
)
LARGEST_MULTIPLE = _limit("Largest multiple of the usual dose", 2, "times")
LEAST_WAIT_DAYS = _limit("Shortest wait between rises", 3, "days", _ADA)
PREMIX_RISE_SHARE = _limit("Rise of a premixed insulin", 0.1, "of the dose", "NZSSD guidance")
MEALTIME_INSULIN_SHARE = _limit("Change for someone on mealtime insulin", 0.15, "of the dose")
FALL_SHARE = _limit("Largest fall with no low", 0.2, "of the dose")
FALL_FROM_PUMP_SHARE = _limit("Largest fall from the pump's basal", 0.5, "of the dose")
THREE_QUARTERS = _limit("End of the plan, if asked for", 0.75, "of the estimate", "Engell 2022")

# Lows
CUT_SHARE = _limit("Cut after a low", 0.15, "of the dose", _ADA)
LEAST_CUT_SHARE = _limit("Smallest cut that counts", 0.1, "of the dose", _ADA)
MOST_CUT_SHARE = _limit("Largest cut after rounding", 0.2, "of the dose", _ADA)
PAUSE_DAYS = _limit("A dose that was cut stays down for", 7, "days")
CUT_WITHIN_DAYS = _limit("A low that no cut has followed cuts the dose for", 14, "days")
NO_RISE_DAYS = _limit("A low that no cut has followed stops rises for", 28, "days")
CEILING_DAYS = _limit("The dose of a low is not reached again for", 14, "days")
SEVERE_CEILING_DAYS = _limit("The same after a severe low", 28, "days")
_limit("Shortest sensor low", EVENT_MIN, "minutes", _CONSENSUS)
LONG_NIGHT_LOW_MIN = _limit("Long sensor low at night, if it is a clear one", 60, "minutes")
CLEAR_LOW_MMOL_L = _limit("A sensor low is clear, despite the sensor's error, under", 3.5, "mmol/L")
LONG_LOW_MIN = _limit("Any other long sensor low", 120, "minutes", _CONSENSUS)
REPEATED_LOW_DAYS = _limit("A second sensor low under 3.0 is serious within", 7, "days")
FREQUENT_LOWS = _limit("Clear sensor lows in that time that stop rises", 3, "lows")
NIGHT_FROM_HOUR = _limit("Night and fasting lows count from", 22, "o'clock")
NIGHT_UNTIL_HOUR = _limit("Night and fasting lows count until", 10, "o'clock")
LOW_MORNINGS_MMOL_L = _limit("Mean of three mornings that cuts the dose", 4.4, "mmol/L")
MILD_LOW_DAYS = _limit("A milder low stops rises for", 2, "days")
_limit("A finger-stick overrules a milder sensor low within", STICK_CHECK_MIN, "minutes")
ONSET_MIN = _limit("An injection can cause a low after", 60, "minutes")

# Other reasons not to raise the dose
NOTES_DAYS = _limit("An unread note stops rises for", 14, "days")
READING_WITHIN_DAYS = _limit("A rise needs a reading in the last", 3, "days")
AT_TARGET_MMOL_L = _limit("Glucose at which a dose is kept", 0.6, "mmol/L from the target")
NO_INSULIN_MMOL_L = _limit("Fasting glucose that needs no insulin", 7.2, "mmol/L", _ADA)
OVERNIGHT_FALL_MMOL_L = _limit("Large overnight fall", 2.8, "mmol/L", "Clinical Diabetes review")
OVERNIGHT_FALL_SHARE = _limit("Large overnight fall, at least", 0.5, "of the morning's reading")
HIGH_DOSE_FALL_SHARE = _limit("The same on a high dose", 0.33, "of the morning's reading")
HIGH_DOSE_U_PER_KG = _limit("High dose", 0.5, "U/kg a day", f"{_ADA} before 2025")
VERY_HIGH_DOSE_U_PER_KG = _limit("Dose that needs a review before any rise", 1.2, "U/kg a day")
LOW_DOSE_U_PER_KG = _limit("Dose under which an overnight fall does not count", 0.3, "U/kg a day")
GOOD_MORNING_MMOL_L = _limit("Good mornings average at most", 1.2, "mmol/L above the target")
HIGH_DAY_MMOL_L = _limit("High days average over", 5, "mmol/L above the target")
ASSUMED_WEIGHT_KG = _limit("Weight, if none is given", 80, "kg")
DOUBT_DAYS = _limit("A doubtful entry or extra injection stops rises for", 3, "days")
PUMP_STOPPED_H = _limit("A pump's basal counts as stopped after", 12, "hours")
NOT_NEEDED_DAYS = _limit("A dose may no longer be needed after", 4, "days without it at target")
STOPPED_DAYS = _limit("With no insulin logged, the dose is unknown after", 14, "days")

# Reading the injections
ON_TIME_H = _limit("A daily injection is on time within", 4, "hours")
ON_TIME_WEEKLY_DAYS = _limit("A weekly injection is on time within", 2, "days")
SHORTEST_GAP_H = _limit("Shortest gap before a daily injection", 8, "hours")
SHORTEST_WEEKLY_GAP_DAYS = _limit("Shortest gap before a weekly injection", 4, "days")
SETTLED_TIMES = _limit("A new injection, time or distant dose is believed after", 4, "days")
BELIEVED_SHARE = _limit("A smaller dose is believed at once down to", 0.75, "of the usual")
LEAST_MEANT_SHARE = _limit("After a low, a smaller dose is believed down to", 0.25, "of the usual")
MOST_EXTRA_SHARE = _limit("Extra injections that make a regimen unclear", 0.3, "of a week's")
HIGHEST_FIRST_DOSE_U = _limit("Highest first dose that is believed", 30, "U a day")
LOADING_FACTOR = _limit("A weekly insulin's loading dose", 1.5, "times the usual", "icodec's label")
SAME_INJECTION_MIN = _limit("Entries that can be one split injection", 30, "minutes apart")
LARGEST_SHOT_U = _limit("An injection may be split above", 80, "U")

# Screening
SUSPECT_RATE = _limit("A pump rate is suspect beyond", 1.5, "times those around it")
FLAT_SENSOR_H = _limit("A sensor is stuck after", 3, "hours at one value")
STRAY_READING_H = _limit("A lone last sensor reading is stray after", 6, "hours")
STRAY_ROW_DAYS = _limit("A lone last row is stray after", 2.5, "days")

# Alerts
URGENT_FASTING_MMOL_L = _limit("Fasting glucose that needs a clinician today", 16.7, "mmol/L")
URGENT_MMOL_L = _limit("Any glucose that needs a clinician today", 22.2, "mmol/L")
STUCK_MMOL_L = _limit("Fasting glucose is stuck at", 1.4, "mmol/L above the target")
STUCK_WEEKS = _limit("Fasting glucose is stuck after", 4, "weeks")
STALE_DAYS = _limit("A record is old after", 2, "days")
