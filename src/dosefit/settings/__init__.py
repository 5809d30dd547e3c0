"""A review of basal rates, carb ratios and the correction factor, by replaying recent weeks."""

from dosefit.settings.result import SettingsResult
from dosefit.settings.review import review_settings

__all__ = ["SettingsResult", "review_settings"]
