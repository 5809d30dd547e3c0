"""Every limit on a basal dose, with its unit and source. docs/safety-policy.md explains them."""

from dosefit.limits import LimitTable

_ADA = "ADA Standards of Care"
_LABELS = "insulin labels"
_CONSENSUS = "CGM consensus"

TABLE = LimitTable()
_limit = TABLE.declare

# Steps
FIRST_DOSE_U = _limit("First dose, weight not given", 10, "U a day", _LABELS)
FIRST_DOSE_U_PER_KG = _limit("First dose, by weight", 0.2, "U/kg a day", _LABELS)
RISE_U = _limit("Rise that any dose may take", 4, "U a day")
RISE_SHARE = _limit("Rise of a larger dose", 0.2, "of the dose")
LARGEST_RISE_U = _limit("Largest rise", 8, "U a day", "Treat-to-Target trial")
LARGEST_MULTIPLE = _limit("Largest multiple of the usual dose", 2, "times")
PREMIX_RISE_SHARE = _limit("Rise of a premixed insulin", 0.1, "of the dose", "NZSSD guidance")
MEALTIME_INSULIN_SHARE = _limit("Change for someone on mealtime insulin", 0.15, "of the dose")
FALL_SHARE = _limit("Largest fall with no low", 0.2, "of the dose")
FALL_FROM_PUMP_SHARE = _limit("Largest fall from the pump's basal", 0.5, "of the dose")
THREE_QUARTERS = _limit(
    "End of the plan with --three-quarters", 0.75, "of the estimate", "Engell 2022"
)

# Lows
CUT_SHARE = _limit("Cut after a low", 0.15, "of the dose", _ADA)
LEAST_CUT_SHARE = _limit("Smallest cut that counts", 0.1, "of the dose", _ADA)
MOST_CUT_SHARE = _limit("Largest cut after rounding", 0.2, "of the dose", _ADA)
CUT_WITHIN_DAYS = _limit("A low cuts the dose for", 7, "days")
CEILING_DAYS = _limit("The dose of a low is not reached again for", 14, "days")
SENSOR_LOW_MIN = _limit("Shortest sensor low", 15, "minutes", _CONSENSUS)
LONG_NIGHT_LOW_MIN = _limit("Long sensor low, at night", 45, "minutes")
LONG_LOW_MIN = _limit("Long sensor low, at any time", 120, "minutes", _CONSENSUS)
NIGHT_FROM_HOUR = _limit("Night and fasting lows count from", 22, "o'clock")
NIGHT_UNTIL_HOUR = _limit("Night and fasting lows count until", 10, "o'clock")
LOW_MORNINGS_MMOL_L = _limit("Mean of three mornings that cuts the dose", 4.4, "mmol/L")
MILD_LOW_DAYS = _limit("A milder low stops rises for", 2, "days")
STICK_CHECK_MIN = _limit("A finger-stick overrules a milder sensor low within", 20, "minutes")

# Other reasons not to raise the dose
FASTING_WITHIN_DAYS = _limit("A rise needs a fasting reading in the last", 3, "days")
NEAR_TARGET_MMOL_L = _limit("Fasting glucose that is near the target", 1.2, "mmol/L above it")
AT_TARGET_MMOL_L = _limit("Fasting glucose at which a dose is kept", 0.6, "mmol/L under target")
NO_INSULIN_MMOL_L = _limit("Fasting glucose that needs no insulin", 7.2, "mmol/L", _ADA)
OVERNIGHT_FALL_MMOL_L = _limit("Large overnight fall", 2.8, "mmol/L", "Clinical Diabetes review")
OVERNIGHT_FALL_SHARE = _limit("Large overnight fall, at least", 0.5, "of the morning's reading")
HIGH_DOSE_FALL_SHARE = _limit("The same on a high dose", 0.33, "of the morning's reading")
HIGH_DOSE_U_PER_KG = _limit("High dose", 0.5, "U/kg a day", f"{_ADA} before 2025")
LOW_DOSE_U_PER_KG = _limit("Low dose", 0.3, "U/kg a day")
HIGH_MORNING_MMOL_L = _limit("A low dose rises despite a fall, at mornings over", 7.8, "mmol/L")
ASSUMED_WEIGHT_KG = _limit("Weight, if none is given", 80, "kg")
DOUBT_DAYS = _limit("A doubtful entry or extra injection stops rises for", 3, "days")
PUMP_STOPPED_H = _limit("A pump's basal counts as stopped after", 12, "hours")
NOT_NEEDED_DAYS = _limit("A dose may no longer be needed after", 4, "days without it at target")
STOPPED_DAYS = _limit("With no insulin logged, the dose is unknown after", 14, "days")

# Screening
ON_TIME_H = _limit("A daily injection is on time within", 4, "hours")
ON_TIME_WEEKLY_DAYS = _limit("A weekly injection is on time within", 2, "days")
SHORTEST_GAP_H = _limit("Shortest gap before a daily injection", 8, "hours")
SHORTEST_WEEKLY_GAP_DAYS = _limit("Shortest gap before a weekly injection", 4, "days")
SAME_INJECTION_MIN = _limit("Entries that are one injection", 30, "minutes apart")
SUSPECT_LOW_SHARE = _limit("A dose is suspect under", 0.5, "of the usual dose")
LEAST_MEANT_SHARE = _limit("After a low, a smaller dose is believed down to", 0.25, "of the usual")
LARGE_CHANGE = _limit("A new dose must be logged three times above", 1.5, "times the usual dose")
LARGEST_SHOT_U = _limit("Two entries are one split injection above", 80, "U")
SUSPECT_RATE = _limit("A pump rate is suspect beyond", 1.5, "times those around it")
FLAT_SENSOR_H = _limit("A sensor is stuck after", 3, "hours at one value")
STRAY_READING_H = _limit("A lone last sensor reading is stray after", 6, "hours")
STRAY_ROW_DAYS = _limit("A lone last row is stray after", 2.5, "days")

# Alerts
URGENT_FASTING_MMOL_L = _limit("Fasting glucose that needs a clinician today", 16.7, "mmol/L")
URGENT_MMOL_L = _limit("Any glucose that needs a clinician today", 22.2, "mmol/L")
