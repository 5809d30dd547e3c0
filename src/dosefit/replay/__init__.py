"""A person's own days, replayed with other insulin or food."""

from dosefit.replay.replayer import Replayer, replay_therapy
from dosefit.replay.result import ReplayResult

__all__ = ["ReplayResult", "Replayer", "replay_therapy"]
