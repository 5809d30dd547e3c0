"""CPU time of `review_settings` and of replays, as the least of several runs.

With --autotune it also times oref0 on the same 30 days (see settings_peers.py).
"""

import os
import sys
import time
from datetime import datetime, timedelta

from settings_peers import autotune
from type1_people import draw_person, live

from dosefit import review_settings
from dosefit.replay import Replayer


def least_seconds(job, *arguments, repeats=5, **options):
    def once():
        started = time.process_time() + sum(os.times()[2:4])  # with child processes
        job(*arguments, **options)
        return time.process_time() + sum(os.times()[2:4]) - started

    return min(once() for _ in range(repeats))


person = draw_person("hovorka", 1)
for days in 30, 90, 365:
    lived = live(person, person.right_therapy, days)
    record = lived.record()
    print(f"{days} days: review {least_seconds(review_settings, record):.2f} s")
    print(f"  fit for replays {least_seconds(Replayer, record):.2f} s")
    replay = Replayer(record).replay
    for replayed in 1, 14, days:
        start = datetime(2024, 1, 1) + timedelta(days - replayed)
        seconds = least_seconds(replay, start, basal_factor=0.8, carbs={"15:00": 20}, repeats=9)
        print(f"  replay of {replayed} days: {1000 * seconds / replayed:.1f} ms a day")
    if days == 30 and "--autotune" in sys.argv:
        print(f"  autotune {least_seconds(autotune, lived, person.right_therapy, repeats=2):.1f} s")
