"""Every limit on a suggested setting, with its unit and source. docs/settings.md lists them."""

from dosefit.limits import ASSUMPTION, Limit

_CONSENSUS = "CGM consensus"

TABLE: list[Limit] = []


def _limit(name: str, value: float, unit: str, source: str = ASSUMPTION) -> float:
    TABLE.append(Limit(name, value, unit, source))
    return value


FEWEST_DAYS = _limit("Shortest record that is reviewed", 5, "days")
LARGEST_CHANGE = _limit("Largest change", 0.2, "of the setting")
SMALLEST_CHANGE = _limit("Smallest change", 0.04, "of the setting")
CHANCE_FOR_MORE = _limit("Certainty needed for more insulin", 0.85, "probability")
CHANCE_FOR_LESS = _limit("Certainty needed for less insulin", 0.8, "probability")
MOST_LOW_PERCENT = _limit("Low readings that forbid more insulin", 4, "%", _CONSENSUS)
BASAL_ACTS_H = _limit("Lows count against basal for", 2, "hours")
BOLUS_ACTS_H = _limit("Lows count against a bolus for", 5, "hours")
FASTING_MMOL_L = _limit("Fasting glucose over which basal may rise", 6.5, "mmol/L")
LEAST_USE = _limit("Least that boluses must give of a setting's dose", 0.85, "of the dose")
LEAST_CORRECTION = _limit("Correction factor is not lowered under", 90, "mmol/L ÷ daily units")
FIRST_CORRECTION = _limit("Correction factor where none is known", 110, "mmol/L ÷ daily units")
