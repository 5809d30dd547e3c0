"""Each low and high of a type 1 record, with its likely cause (docs/episodes.md)."""

from dosefit.episodes.finder import find_episodes
from dosefit.episodes.result import Cause, CauseSummary, Episode, summarise_causes

__all__ = ["Cause", "CauseSummary", "Episode", "find_episodes", "summarise_causes"]
