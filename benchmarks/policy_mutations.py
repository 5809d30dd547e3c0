"""Break the basal dose's safety policy in one place at a time, and list what no test notices.

python benchmarks/policy_mutations.py [MODULE...]

The mutations are Cosmic Ray's. Besides, each limit is made a quarter higher and a fifth lower.
Each mutant runs in a fork of one pytest process, which saves starting Python and compiling anew.
"""

import importlib.machinery
import os
import re
import signal
import sys
from itertools import count
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator

from dosefit import compiled

ROOT = Path(__file__).parents[1]
MODULES = (
    "limits",
    "policy",
    "situation",
    "lows",
    "plan",
    "regimen",
    "injections",
    "ambiguity",
    "screening",
)
TESTS = [ROOT / f"tests/dosing/test_{name}.py" for name in ("policy", "therapy", "screening")]
SWAPS = {
    "Comparison": "Lt_GtE LtE_Gt Gt_LtE GtE_Lt Eq_NotEq NotEq_Eq Is_IsNot IsNot_Is",
    "Binary": "Add_Sub Sub_Add Mul_Div Div_Mul",
}
OPERATORS = [
    *(f"Replace{kind}Operator_{swap}" for kind, swaps in SWAPS.items() for swap in swaps.split()),
    *("ReplaceAndWithOr", "ReplaceOrWithAnd", "AddNot", "ReplaceUnaryOperator_Delete_Not"),
    *("ReplaceTrueWithFalse", "ReplaceFalseWithTrue", "ZeroIterationForLoop"),
]


def mutants(module, source):
    if module == "limits":
        for number in re.finditer(r'_limit\(\s*"[^"]+",\s*([\d.]+)', source):
            for factor in (1.25, 0.8):
                changed = f"{factor * float(number[1]):g}"
                yield source[: number.start(1)] + changed + source[number.end(1) :]
        return
    for rule in re.finditer(r'Rule\(\s*"\w+",\s*(\w+)', source):
        no_bound = "0.0" if rule.start() < source.index("PLAN_CEILINGS") else "_NO_CEILING"
        yield f"{source[: rule.start(1)]}lambda *_: {no_bound}{source[rule.end(1) :]}"
    for name in OPERATORS:
        for occurrence in count():
            mutant = mutate_code(source, get_operator(f"core/{name}")(), occurrence)
            if mutant is None:
                break
            yield mutant


def import_with(module, mutant):
    """Import `dosing` anew. Kernels that hold no limit stay compiled, and others run as Python."""
    before = {name: sys.modules.pop(name) for name in list(sys.modules) if ".dosing" in name}

    def kernel(function):
        if function.__module__.endswith(("fasting", "insulin_action")):
            return getattr(before[function.__module__], function.__name__)
        return function

    loader = importlib.machinery.SourceFileLoader
    usual = loader.get_code
    loader.get_code = lambda self, name: (
        compile(mutant, self.path, "exec")
        if name.endswith(f".{module}") and ".dosing." in name
        else usual(self, name)
    )
    compiled.kernel = kernel
    from dosefit.dosing import estimate_dose, injections, regimen, screening

    return {
        "estimate_dose": estimate_dose,
        "screen": screening.screen,
        "Regimen": regimen.Regimen,
        "injections": injections,
    }


def first_failure(items):
    for position, item in enumerate(items):
        if any(report.failed for report in runtestprotocol(item, log=False)):
            return position
    return None


def is_noticed(module, mutant, items):
    """The test that noticed is tried first for the next mutant."""
    reading, writing = os.pipe()
    if not os.fork():
        signal.alarm(30)
        try:
            functions = import_with(module, mutant)
            for item in items:
                vars(item.module).update(functions)
            os.write(writing, str(first_failure(items)).encode())
        finally:
            os._exit(0)
    os.close(writing)
    os.wait()
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    if answer.isdigit():
        items.insert(0, items.pop(int(answer)))
    return answer != "None"


class Mutate:
    def pytest_runtestloop(self, session):
        items = list(session.items)
        assert first_failure(items) is None
        for module in sys.argv[1:] or MODULES:
            source = (ROOT / f"src/dosefit/dosing/{module}.py").read_text()
            assert not is_noticed(module, source, items)
            all_mutants, survivors = list(mutants(module, source)), 0
            for mutant in all_mutants:
                if not is_noticed(module, mutant, items):
                    survivors += 1
                    lines = zip(source.splitlines(), mutant.splitlines(), strict=False)
                    print("  survives:", next(new for old, new in lines if old != new).strip())
            print(
                f"{module}: {len(all_mutants) - survivors} of {len(all_mutants)} noticed",
                flush=True,
            )
        return True


if __name__ == "__main__":
    # The test of the manual's table would notice any changed limit, and says nothing of its effect.
    pytest.main([*map(str, TESTS), "-qs", "--tb=no", "-k", "not the_manual"], plugins=[Mutate()])
