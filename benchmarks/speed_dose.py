"""Both dose methods, and the paper's fit beside CasADi with jit (which needs a C compiler).

python benchmarks/speed_dose.py
"""

import contextlib
import tempfile
import time

import casadi as ca
import numpy as np
from scipy.optimize import minimize

from dosefit import estimate_dose, estimate_doses
from dosefit.dosing.paper import fit_paper_model
from dosefit.simulation import simulate
from dosefit.trial import load_scenario

TABLE_I = np.array([0.44, 0.0672, 0.0018])
READINGS = 577


def casadi_objective():
    """Equation 14 and its gradient: 2x2 covariance, one Runge-Kutta step a reading, compiled."""
    z, theta, row = ca.SX.sym("z", 8), ca.SX.sym("theta", 3), ca.SX.sym("row", 2)
    dz = ca.SX.sym("dz", 8, 3)
    (p4, p6, p7), (u, y) = ca.vertsplit(theta), ca.vertsplit(row)

    def slope(v):
        x1, x2, x3, x4, P33, P34, P44 = ca.vertsplit(v)
        a, b, c, d = -0.011, 0.011 * p7, -p4 * x4, -(0.0023 + p4 * x3)
        return ca.vertcat(
            *((u - x1) / 60, (x1 - x2) / 60, 0.011 * (x2 + p7 * x4 - x3), p6 + d * x4),
            *(2 * (a * P33 + b * P34), c * P33 + (a + d) * P34 + b * P44),
            2 * (c * P34 + d * P44) + 0.02**2,
        )

    x1, x2, x3, x4, P33, P34, P44, cost = ca.vertsplit(z)
    e, Re = y - x4, P44 + 0.16
    K3, K4 = P34 / Re, P44 / Re
    v = ca.vertcat(x1, x2, x3 + K3 * e, x4 + K4 * e, P33 - K3 * P34, P34 - K3 * P44, P44 - K4 * P44)
    k1 = slope(v)
    k2 = slope(v + 2.5 * k1)
    k3 = slope(v + 2.5 * k2)
    v += 5 / 6 * (k1 + 2 * k2 + 2 * k3 + slope(v + 5 * k3))
    cost += (ca.log(2 * np.pi * Re) + e**2 / Re) / 2
    # Forward sensitivities carried inside the step: faster here than reverse mode through the loop.
    z_next = ca.vertcat(v, cost)
    dz_next = ca.jtimes(z_next, ca.vertcat(z, theta), ca.vertcat(dz, ca.diag(theta)))
    held, following = ca.vec(ca.horzcat(z, dz)), ca.vec(ca.horzcat(z_next, dz_next))
    scan = ca.Function("step", [held, row, theta], [ca.cse(following)]).fold(READINGS)

    log_theta, rows = ca.MX.sym("log_theta", 3), ca.MX.sym("rows", 2, READINGS)
    first = ca.vertcat(0, 0, ca.exp(log_theta[2]) * rows[1, 0], rows[1, 0], 0, 0, 1, 0)
    first = ca.vec(ca.densify(ca.horzcat(first, ca.jacobian(first, log_theta))))
    last = scan(first, rows, ca.exp(log_theta))
    jit = {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O3", "-march=native"]}}
    return ca.Function("V", [log_theta, rows], [last[7], last[15::8]], jit)


def casadi_fit(objective, record):
    glucose = record.glucose_mmol_l
    rows = np.column_stack([record.basal_u_per_h.held_at(glucose.t_min) / 60, glucose.values])
    at, cost, gradient = np.zeros(3), np.zeros(1), np.zeros(3)
    buffers, evaluate = objective.buffer()  # CasADi's fastest way in, with no conversions
    for position, (given, returned) in enumerate([(at, cost), (rows.ravel(), gradient)]):
        buffers.set_arg(position, memoryview(given))
        buffers.set_res(position, memoryview(returned))

    def cost_and_gradient(log_theta):
        at[:] = log_theta
        evaluate()
        return cost[0], gradient.copy()

    bounds = np.log(np.outer(TABLE_I, [1e-3, 1e3]))
    return minimize(cost_and_gradient, np.log(TABLE_I), jac=True, method="L-BFGS-B", bounds=bounds)


def records_of(study, count, settings=None):
    scenario = load_scenario(study, settings or {})
    people = scenario.cohort.draw(range(count), seed=5)
    during = scenario.model_copy(update={"meals": scenario.pump_meals or scenario.meals})
    return simulate(people, during, scenario.pump, scenario.pump.hours).records()


def ms_each(work, items):
    work(items[:2])
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work(items)
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds) / len(items)


def cpu_ms_each_in_turns(works, items, turns=10):
    """In short turns, so that a change in the machine's load falls on each work alike."""
    seconds = np.zeros(len(works))
    for turn in range(turns):
        for position, work in enumerate(works):
            start = time.process_time()
            work(items[turn::turns])
            seconds[position] += time.process_time() - start
    return 1000 * seconds / len(items)


def compare_with_casadi(study, objective):
    print(study)
    fasts = [r for r in records_of(study, 520) if len(r.glucose_mmol_l) == READINGS][:500]
    answered = sum(r.status == "estimated" for r in estimate_doses(fasts, "paper"))
    print(f"{answered} of {len(fasts)} people get a dose")
    gaps = [casadi_fit(objective, r).fun - fit_paper_model(r).cost for r in fasts[:100]]
    median, least, failed = np.nanmedian(gaps), np.nanmin(gaps), np.isnan(gaps).sum()
    print(f"CasADi's minimum less ours: median {median:.1e}, least {least:.1e}; {failed} failed")
    works = [
        lambda records: [casadi_fit(objective, r) for r in records],
        lambda records: [fit_paper_model(r) for r in records],
        lambda records: [estimate_dose(r, "paper") for r in records],
    ]
    peer, *ours = cpu_ms_each_in_turns(works, fasts * 3)
    print(f"CasADi, fit only, one core: {peer:.2f} ms")
    for job, ms in zip(("fit only", "Record to result"), ours, strict=True):
        print(f"paper, {job}, one core: {ms:.2f} ms, {peer / ms:.1f} times faster")


def main():
    objective = casadi_objective()
    for study in ("fasting-48h", "paper-48h"):
        compare_with_casadi(study, objective)
    for days in (3, 7, 14, 30):
        studies = records_of("meals-72h", 30, {"pump.hours": 24 * days})
        ours = ms_each(estimate_doses, studies)
        print(f"robust, {days} days with meals: {ours:.1f} ms on one core")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):  # for CasADi's C
        main()
