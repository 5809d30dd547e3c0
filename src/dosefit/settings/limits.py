"""Every limit on a suggested setting, with its unit and source. docs/settings.md lists them."""

from dosefit.core.limits import LimitTable

_CONSENSUS = "CGM consensus"

TABLE = LimitTable()
_limit = TABLE.declare

# Steps
LARGEST_CHANGE = _limit("Largest change", 0.2, "of the setting")
SMALLEST_CHANGE = _limit("Smallest change", 0.04, "of the setting")
LARGEST_INJECTION_RISE_U = _limit("Largest rise of a long-acting dose", 8, "U a day")

# Evidence
FEWEST_DAYS = _limit("Shortest record that is reviewed", 5, "days")
CHANCE_FOR_MORE = _limit("Certainty needed for more insulin", 0.85, "probability")
CHANCE_FOR_LESS = _limit("Certainty needed for less insulin", 0.8, "probability")
FEWEST_BOLUSES = _limit("Fewest boluses on which a setting gives more insulin", 5, "boluses")
LEAST_USE = _limit("Least that boluses must give of a carb ratio's dose", 0.85, "of the dose")

# Lows
MOST_LOW_PERCENT = _limit("Low readings that forbid more insulin", 4, "%", _CONSENSUS)
MOST_VERY_LOW_PERCENT = _limit("Goal for readings under 3.0 mmol/L", 1, "%", _CONSENSUS)
BASAL_ACTS_H = _limit("Lows count against basal for", 2, "hours")
BOLUS_ACTS_H = _limit("Lows count against a bolus for", 5, "hours")
RECENT_LOW_DAYS = _limit("Lows count, whatever period is chosen, for", 14, "days")
BEFORE_SERIOUS_LOW_H = _limit("A serious low forbids more insulin before it for", 6, "hours")
AFTER_SERIOUS_LOW_H = _limit("A serious low forbids more insulin after it for", 4, "hours")
FRESH_LOW_DAYS = _limit("A serious low forbids more insulin at any hour for", 3, "days")
DIP_MMOL_L = _limit("Glucose at which a low may have been headed off", 5.2, "mmol/L")
MOST_DIP_SHARE = _limit("Days with such a dip that forbid more basal", 0.5, "of the days")
MOST_TREATED_SHARE = _limit("Days with a treated low that forbid more basal", 0.25, "of the days")
FEW_LOWS_PERCENT = _limit("Lows to which rises may always take the replay", 2.5, "%")
MOST_ADDED_LOW_PERCENT = _limit("Lows that rises may add beyond that", 1, "percentage point")
FASTING_MMOL_L = _limit("Fasting glucose over which basal may rise", 6.3, "mmol/L")
AFTER_BOLUS_MMOL_L = _limit("Glucose after 4 hours over which a bolus may rise", 5.5, "mmol/L")

# Settings that are not reviewed
MOST_UNLIKE = _limit("Basal or long-acting dose unlike the record's", 1.5, "times")
MOST_UNLIKE_RATIO = _limit("Carb ratio unlike the boluses", 1.6, "times")
STRONGEST_CORRECTION = _limit("Lowest plausible correction factor", 25, "mmol/L ÷ daily units")
WEAKEST_CORRECTION = _limit("Highest plausible correction factor", 400, "mmol/L ÷ daily units")

# The correction factor
LEAST_CORRECTION = _limit("Correction factor is not lowered under", 90, "mmol/L ÷ daily units")
FIRST_CORRECTION = _limit("Correction factor where none is known", 110, "mmol/L ÷ daily units")
