"""Break the path from a record to a basal dose in one place at a time. List what no test notices.

python benchmarks/policy_mutations.py [MODULE...] [--sample N] [--seed N] [--only FILE]
    [--since COMMIT]

Each rule of the policy is removed, and each limit is made a quarter higher and a fifth lower. The
other mutants are Cosmic Ray's (the `benchmarks` extra). One run of the tests first notes the lines
that each runs. A mutant is then patched into a fork of that process, and meets only the tests
that run its lines, up to the first that fails.
"""

import argparse
import ast
import inspect
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from _pytest.runner import runtestprotocol
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator
from numba.extending import is_jitted

ROOT = Path(__file__).parents[1]
PATH_TO_A_DOSE = (
    "dosing.safety.limits dosing.safety.policy dosing.history.situation record.lows record.pump "
    "dosing.history.screening dosing.history.fasting dosing.history.injections "
    "dosing.history.ambiguity dosing.history.therapy dosing.regimen dosing.estimation.dose_rule "
    "dosing.titration.sheet dosing.titration.plan dosing.advice dosing.robust record.remarks"
)
MODULES = {path.rpartition(".")[2]: f"dosefit.{path}" for path in PATH_TO_A_DOSE.split()}
TESTS = [ROOT / "tests/dosing", *(ROOT / f"tests/record/test_{x}.py" for x in ("remarks", "lows"))]
# Generated cases, trials and real records take too long, so the counts are of the worked examples.
LEFT_OUT = "test_properties test_slips test_paper any_file people_who careless real_type"
SWAPS = {
    "Comparison": "Lt_GtE LtE_Gt Gt_LtE GtE_Lt Eq_NotEq NotEq_Eq Is_IsNot IsNot_Is",
    "Binary": "Add_Sub Sub_Add Mul_Div Div_Mul",
}
OPERATORS = [
    *(f"Replace{kind}Operator_{swap}" for kind, swaps in SWAPS.items() for swap in swaps.split()),
    *("ReplaceAndWithOr", "ReplaceOrWithAnd", "AddNot", "ReplaceUnaryOperator_Delete_Not"),
    *("ReplaceTrueWithFalse", "ReplaceFalseWithTrue", "ZeroIterationForLoop"),
]
GUARDS = "(strict|frozen)=True"
LONGEST_TEST_S = 10


class Mutant(NamedTuple):
    line: int
    source: str
    """Of the whole module."""


def moved_limits(source):
    for number in re.finditer(r'_limit\(\s*"[^"]+",\s*([\d.]+)', source):
        for factor in (1.25, 0.8):
            before, after = source[: number.start(1)], source[number.end(1) :]
            yield Mutant(before.count("\n") + 1, f"{before}{factor * float(number[1]):g}{after}")


def removed_rules(source):
    policy, lines = sys.modules[MODULES["policy"]], source.splitlines(keepends=True)
    functions = {node.name: node for node in ast.parse(source).body if hasattr(node, "name")}
    for rule in policy.RULES:
        first, name = functions[rule.bound_u.__name__].body[0].lineno, rule.bound_u.__name__
        removed = f"    return {'0.0' if rule in policy.FLOORS else 'math.inf'}  # {name}\n"
        yield Mutant(first, "".join([*lines[: first - 1], removed, *lines[first - 1 :]]))


def lines_to_mutate(path, source, commit):
    if not commit:
        return range(source.count("\n") + 2)
    diff = subprocess.check_output(["git", "diff", "-U0", commit, "--", path], cwd=ROOT, text=True)
    hunks = re.findall(r"^@@ \S+ \+(\d+),?(\d*)", diff, re.M)
    return {int(first) + n for first, length in hunks for n in range(int(length or 1))}


def changed_operators(source, lines, sample, seed):
    nodes, places = list(ast_nodes(get_ast(source))), []
    for operator in (get_operator(f"core/{name}")() for name in OPERATORS):
        found = (position for node in nodes for position in operator.mutation_positions(node))
        places += [(operator, n) for n, ((line, _), _) in enumerate(found) if line in lines]
    for operator, occurrence in random.Random(seed).sample(places, min(sample, len(places))):
        mutated = mutate_code(source, operator, occurrence)
        if len(re.findall(GUARDS, mutated)) < len(re.findall(GUARDS, source)):
            continue  # it guards only against a fault elsewhere
        if re.search(r"\bnot \w+ :=", mutated):
            continue  # that is no Python
        pairs = zip(source.splitlines(), mutated.splitlines(), strict=False)
        yield Mutant(next(n for n, (old, new) in enumerate(pairs, 1) if old != new), mutated)


def statements_at(line, source):
    """From the module's own statement that holds the line to the innermost."""
    nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt))
    return [node for node in nodes if node.lineno <= line <= node.end_lineno]


def function_at(module, line, source):
    """The live function, method or kernel that holds the line, and its definition."""
    live = module
    for node in statements_at(line, source)[:2]:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            live = vars(live)[node.name]
        if isinstance(node, ast.FunctionDef):
            live = getattr(live, "fget", None) or getattr(live, "func", live)
            return (live if is_jitted(live) else inspect.unwrap(live)), node
    return None, None


def patch(module, mutant):
    """A function gets new code. A constant or a kernel is defined anew, wherever it is imported."""
    function, node = function_at(module, mutant.line, mutant.source)
    node = node or statements_at(mutant.line, mutant.source)[0]
    before = dict(vars(module))
    if function:
        node.decorator_list = []
    names = dict(before) if inspect.isfunction(function) else vars(module)
    exec(compile(ast.Module([node], []), module.__file__, "exec"), names)
    if inspect.isfunction(function):
        new = names[node.name]
        function.__code__, function.__defaults__ = new.__code__, new.__defaults__
    changed = {name: old for name, old in before.items() if vars(module)[name] is not old}
    for other in project_modules():
        for name, value in list(vars(other).items()):
            if name in changed and value is changed[name]:
                vars(other)[name] = vars(module)[name]
    if module.__name__.endswith("limits"):  # constants elsewhere may be worked out from a limit
        for other in project_modules():
            for statement in derived_constants(other, changed):
                exec(statement, vars(other))
    forget_cached_results()


def derived_constants(module, limits):
    lines = Path(module.__file__).read_text().splitlines() if "dosing" in module.__name__ else []
    return [x for x in lines if re.match(r"\w+ = ", x) and any(f"limits.{n}" in x for n in limits)]


def project_modules():
    return [module for name, module in list(sys.modules.items()) if name.startswith("dosefit")]


def forget_cached_results():
    for value in vars(sys.modules[MODULES["remarks"]]).values():
        getattr(value, "cache_clear", lambda: None)()


def fails(item):
    signal.alarm(LONGEST_TEST_S)
    return any(report.failed for report in runtestprotocol(item, log=False))


def first_failure(module, mutant, items):
    """The position of the test that fails or hangs, in a fork; None if all pass."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            patch(module, mutant)
            for item in items:
                os.write(writing, b".")
                if fails(item):
                    break
            else:
                os.write(writing, b"!")
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        progress = pipe.read()
    os.waitpid(child, 0)
    if not progress:
        raise RuntimeError(f"Line {mutant.line} of {module.__name__} could not be patched.")
    return None if progress.endswith("!") else len(progress) - 1


class Check:
    def __init__(self, options):
        self.options = options
        self.tests_of = defaultdict(set)  # by file and line
        self.seconds, self.kills = {}, defaultdict(Counter)

    def note_coverage(self, item):
        def on_line(frame, *_):
            self.tests_of[frame.f_code.co_filename, frame.f_lineno].add(item)
            return on_line

        files = {sys.modules[name].__file__ for name in MODULES.values()}
        forget_cached_results()
        start_s = time.process_time()
        sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename in files else None)
        failed = any(report.failed for report in runtestprotocol(item, log=False))
        sys.settrace(None)
        self.seconds[item] = time.process_time() - start_s
        if failed:
            pytest.exit(f"{item.nodeid} fails without any mutant. Mend that first.", 1)

    def tests_for(self, module, source, line):
        """Those that run the statement. For a constant or a kernel, those that run its users."""
        function, _ = function_at(module, line, source)
        outer, *_, inner = statements_at(line, source) * 2
        if inspect.isfunction(function):
            lines = range(inner.lineno, inner.end_lineno + 1)
            return set().union(*(self.tests_of[module.__file__, n] for n in lines))
        name, tests = (
            re.match(r"(?:def |class )?(\w*)", source.splitlines()[outer.lineno - 1])[1],
            set(),
        )
        for other in map(sys.modules.get, MODULES.values()):
            for n, text in enumerate(Path(other.__file__).read_text().splitlines(), 1):
                tests |= self.tests_of[other.__file__, n] if name in text else set()
        # A limit may also bear on an alert, whose lines are not followed.
        return tests if tests and not module.__name__.endswith("limits") else set(self.seconds)

    def run(self, title, module, source, mutants):
        tried = noticed = 0
        checked = set()
        for mutant in sorted(mutants):
            shown = f"{title}: {mutant.source.splitlines()[mutant.line - 1].strip()}"
            if self.options.only and shown not in self.options.only.read_text():
                continue
            # The tests that noticed a mutant nearby come first, and then the quickest.
            near, anywhere = self.kills[title, mutant.line // 15], self.kills[title]
            tests = self.tests_for(module, source, mutant.line)
            tests = sorted(tests, key=lambda t: (-near[t], -anywhere[t], self.seconds[t]))
            # Patching must break nothing by itself, or every mutant would seem to be noticed.
            kind = type(function_at(module, mutant.line, source)[0])
            if (
                kind not in checked
                and first_failure(module, Mutant(mutant.line, source), tests) is not None
            ):
                raise RuntimeError(f"A test fails on line {mutant.line} of {title}, unchanged.")
            checked.add(kind)
            failed = first_failure(module, mutant, tests)
            tried, noticed = tried + 1, noticed + (failed is not None)
            if failed is None:
                print(f"  survives in {shown}", flush=True)
            else:
                near[tests[failed]] += 1
                anywhere[tests[failed]] += 1
        print(f"{title}: {noticed} of {tried} noticed", flush=True)

    def pytest_runtestloop(self, session):
        for item in session.items:
            self.note_coverage(item)
        for name in self.options.modules or MODULES:
            module = sys.modules[MODULES[name]]
            source = Path(module.__file__).read_text()
            lines = lines_to_mutate(module.__file__, source, self.options.since)
            if name == "policy":
                self.run("rules", module, source, removed_rules(source))
            mutants = changed_operators(source, lines, self.options.sample, self.options.seed)
            if name == "limits":
                mutants = (mutant for mutant in moved_limits(source) if mutant.line in lines)
            self.run(name, module, source, mutants)
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=", ".join(MODULES))
    parser.add_argument("--sample", type=int, default=10**6, help="operator mutants a module")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=Path, help="an earlier output, whose survivors to try again")
    parser.add_argument("--since", metavar="COMMIT", help="only the lines changed since then")
    options = parser.parse_args()
    if unknown := set(options.modules) - set(MODULES):
        parser.error(f"{unknown.pop()} is not one of {', '.join(MODULES)}")
    chosen = f"not ({' or '.join(LEFT_OUT.split())})"
    arguments = [*map(str, TESTS), "-qs", "--tb=no", "--assert=plain", "-k", chosen]
    sys.exit(pytest.main(arguments, plugins=[Check(options)]))
