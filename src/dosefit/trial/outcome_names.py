"""The outcomes that every arm has, by how they are compared."""

RATES = (
    "confirmed_lows_per_year",
    "confirmed_night_lows_per_year",
    "true_lows_per_year",
    "days_below_3_0_per_year",
)
"""Compared by their ratio."""
_GOOD_SHARES = ("hba1c_below_7", "in_target", "reached_target")
_BAD_SHARES = (
    "had_confirmed_low",
    "below_3_9",
    "below_3_9_on_pump",
    "ever_below_3_0",
    "ever_on_too_much",
)
SHARES = (*_GOOD_SHARES, *_BAD_SHARES)
"""Yes or no for each person."""
HIGHER_IS_BETTER = (*_GOOD_SHARES, "percent_in_range", "cgm_percent_in_range")
LOWER_IS_BETTER = (
    *RATES,
    *_BAD_SHARES,
    "last_hba1c_percent",
    "hba1c_change_percent",
    "last_fasting_mmol_l",
    "days_to_target",
    "percent_below_3_9",
    "percent_below_3_0",
    "level_1_lows",
    "level_2_lows",
    "cgm_mean_mmol_l",
    "cgm_cv_percent",
    "cgm_percent_above_10",
    "cgm_percent_below_3_9",
    "cgm_percent_below_3_0",
    "fasting_cv_percent",
    "final_dose_u",
    "final_dose_u_per_kg",
)
