"""Person-days a second on one core, beside a plain Numba loop and, if installed, simglucose.

First the cost of a year of estimates beside the ADA rule, which is all with --only-estimates.
With --large, that is for 1,000 people, and whole `dosefit trial` commands have up to 100,000.
"""

import importlib.util
import os
import subprocess
import sys
import time

import numba
import numpy as np

from dosefit import run_trial
from dosefit.simulation import BODIES, Cohort, Conditions, Integrator, simulate

PEOPLE, DAYS, REPEATS = 256, 7, 7
NAMES = "egp", "gss", "iss", "central_l", "peripheral_l", "q", "clg", "clgi", "insulin_l", "cli"
NAMES += "kge", "kie", "iprg", "bio", "ka", "emax", "t50"


@numba.njit(fastmath=True)
def plain_loop(parameters, days):
    """IGI with depots, meals, noise, a sensor and the integrator, as one would first write it."""
    out = np.empty((len(parameters), 288 * days, 3))
    for n in range(len(parameters)):
        egp, gss, iss, vg, vp, q, clg, clgi, vi, cli, kge, kie, iprg, bio, ka, emax, t50 = (
            parameters[n]
        )
        g = gp = ge = tissue = gss
        i = ie = iss
        gut = transit = fast1 = fast2 = long1 = long2 = rate = 0.0
        for minute in range(1440 * days):
            if minute % 5 == 0:
                reading = tissue + 0.4 * np.random.standard_normal()  # noqa: NPY002
                rate = max(0.0, rate + 2e-6 * 5 * (reading - 5.8))
                out[n, minute // 5] = g, reading, rate
            meal = 208.0 if minute % 1440 in (30, 330, 690) else 0.0
            secretion = cli * iss * (ge / gss) ** iprg * (1 + emax * transit / (t50 + transit))
            dg = (egp + ka * transit - (clg + clgi * ie) * g - q * (g - gp)) / vg
            gp += q * (g - gp) / vp
            ge += kge * (g - ge)
            tissue += (g - tissue) / 10
            ie += kie * (i - ie)
            i += (secretion + 1000 * (fast2 / 55 + long2 / 1038) - cli * i) / vi
            transit += ka * (gut - transit)
            gut += bio * meal - ka * gut
            fast1, fast2 = fast1 + rate - fast1 / 55, fast2 + (fast1 - fast2) / 55
            long1, long2 = long1 - long1 / 240, long2 + long1 / 240 - long2 / 1038
            g += dg + 0.02 * np.random.standard_normal()  # noqa: NPY002
    return out


def best_seconds(jobs):
    """Taking turns, so that a busy machine slows each alike. The first turn compiles."""
    seconds = {name: [] for name in jobs}
    for _ in range(REPEATS + 1):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            seconds[name].append(time.process_time() - start)
    return {name: min(times[1:]) for name, times in seconds.items()}


def simglucose_seconds():
    """One person-day of its patient model alone."""
    from simglucose.patient.t1dpatient import Action, T1DPatient

    patient, start = T1DPatient.withName("adult#001"), time.process_time()
    for minute in range(1440):
        patient.step(Action(CHO=40 * (minute in (30, 330, 690)), insulin=0.02))
    return time.process_time() - start


def simulation():
    pump, jobs = Integrator(hours=24 * DAYS), {}
    drawn = Cohort().draw(range(PEOPLE), 1).parameters
    table = np.column_stack([getattr(drawn, name) for name in NAMES])
    jobs["plain Numba loop, igi"] = lambda: plain_loop(table, DAYS)
    for body in BODIES:
        people = Cohort(body=body).draw(range(PEOPLE), 1)
        jobs[f"dosefit, {body}"] = lambda p=people: simulate(p, Conditions(), pump, 24 * DAYS)
    people = Cohort().draw(range(PEOPLE), 1)
    lifelike = Conditions(lifestyle="lifelike")
    jobs["dosefit, igi, lifelike days"] = lambda: simulate(people, lifelike, pump, 24 * DAYS)
    a_day = {name: s / PEOPLE / DAYS for name, s in best_seconds(jobs).items()}
    if importlib.util.find_spec("simglucose"):
        a_day["simglucose"] = simglucose_seconds()
    print("| Simulator | Person-days a second | Times the plain loop |\n|---|---|---|")
    for name, seconds in a_day.items():
        print(f"| {name} | {1 / seconds:,.6g} | {a_day['plain Numba loop, igi'] / seconds:.2g} |")


def year_seconds(arm, people, weeks=52, **workers):
    """On the clock and of CPU, which includes that of worker processes."""
    settings = {"weeks": weeks, "arms": [arm | {"inject_at": "22:00"}]}
    before = os.times()
    run_trial("monthly-visits", people=people, settings=settings, **workers)
    used = np.subtract(os.times(), before)
    return used[4], used[:4].sum()


def robust(follow_up, visit_every_days):
    options = {"pump": False, "follow_up": follow_up, "visit_every_days": visit_every_days}
    return {"strategy": "robust", "options": options}


def estimates(people):
    print(f"\n| A year of {people:,} people, one thread | CPU s | Times the ADA rule | At most |")
    print("|---|---|---|---|")
    year_seconds(robust("sensor", 28), 1, weeks=8)  # compiles
    _, ada_s = year_seconds({"strategy": "ada"}, people, threads=1)
    print(f"| ADA rule | {ada_s:.1f} | 1 | |")
    for days, most in (28, 2), (1, 14):
        for follow_up in "meter", "sensor":
            _, cpu_s = year_seconds(robust(follow_up, days), people, threads=1)
            name = f"{follow_up}, {'daily' if days == 1 else f'a visit every {days} days'}"
            print(f"| {name} | {cpu_s:.1f} | {cpu_s / ada_s:.1f} | {most} |", flush=True)

    choices = {
        "One thread": {"threads": 1},
        "Two threads": {"threads": 2},
        "run_trial's default": {},
        "The command's default": {"processes": True},
    }
    print(f"\n| Seconds on the clock, by meter | {' | '.join(choices)} |\n|---|---|---|---|---|")
    for name, days, weeks in ("a year of monthly visits", 28, 52), ("8 weeks, daily", 1, 8):
        times = (year_seconds(robust("meter", days), people, weeks, **c) for c in choices.values())
        print(f"| {name} | {' | '.join(f'{wall_s:.1f}' for wall_s, _ in times)} |", flush=True)


def commands(scenario, counts):
    print(f"\n| `dosefit trial {scenario} --people` | Wall s | CPU s | MB |\n|---|---|---|---|")
    command = [sys.executable, "-m", "dosefit", "trial", *scenario.split(), "--people"]
    subprocess.run([*command, "1"], stdout=subprocess.DEVNULL, check=True)
    for count in counts:
        start = time.perf_counter()
        process = subprocess.Popen([*command, str(count)], stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        wall_s, cpu_s = time.perf_counter() - start, used.ru_utime + used.ru_stime
        print(f"| {count:,} | {wall_s:.1f} | {cpu_s:.1f} | {used.ru_maxrss / 1024:.0f} |")


if __name__ == "__main__":
    large = "--large" in sys.argv
    estimates(1000 if large else 128)
    if "--only-estimates" in sys.argv:
        sys.exit()
    print()
    simulation()
    commands("paper-48h", (100, 10_000, 100_000)[: 2 + large])
    commands("insulin-naive --set weeks=52", (250, 1000, 4000)[: 2 + large])
