"""Scenarios from files and names, with the strategies and people that they point to."""

import csv
import difflib
import inspect
import os
import runpy
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from dosefit.arrays import Floats
from dosefit.dosing.rules import Strategy
from dosefit.errors import InputError
from dosefit.trial.conduct import Arm
from dosefit.trial.scenario import Scenario, TrialCohort
from dosefit.trial.strategies import STRATEGIES

_BUILT_IN = Path(__file__).with_name("scenarios")
_LARGEST_SCENARIO_BYTES, _LARGEST_TABLE_BYTES = 2**20, 2**27


def built_in_scenarios() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_scenario(
    source: str | Path | Scenario, settings: Mapping[str, Any] | None = None
) -> Scenario:
    """A built-in name or a TOML file, with `settings` such as {"pump.gain": 4e-6} laid over it."""
    if isinstance(source, Scenario):
        table, name = source.model_dump(mode="json"), "scenario"
    else:
        table, name = _read(str(source), Path(), ()), str(source)
    for key, value in (settings or {}).items():
        _set(table, key, value)
    try:
        return Scenario.model_validate(table)
    except ValidationError as error:
        raise _bad(f"{name}: {_explain(error, Scenario)}") from None


def _bad(message: str) -> InputError:
    return InputError("bad_scenario", message)


def _text(path: Path, largest_bytes: int) -> str:
    try:
        if not path.is_file() or path.stat().st_size > largest_bytes:
            raise _bad(f"{path} is not a file of up to {largest_bytes >> 20} MB. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise _bad(f"Cannot read {path}: {error}. Use a readable UTF-8 text file.") from None


def _read(source: str, folder: Path, derived: tuple[Path, ...]) -> dict[str, Any]:
    names = built_in_scenarios()
    path = _BUILT_IN / f"{source}.toml" if source in names else folder / source
    if path.suffix != ".toml" and not os.path.isfile(path):  # noqa: PTH113 (never raises)
        raise _bad(f"{source!r} is no file and no built-in scenario. {_suggest(source, names)}")
    try:
        table = tomllib.loads(_text(path, _LARGEST_SCENARIO_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _bad(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if not table:
        raise _bad(f'{path} is empty. Begin it with based_on = "{names[0]}", or with settings.')
    _anchor_paths(table, path.parent)
    if "based_on" not in table:
        return table
    if path.resolve() in derived:
        raise _bad(f"{path} is based on itself. Change based_on.")
    base = _read(str(table.pop("based_on")), path.parent, (*derived, path.resolve()))
    return _merged(base, table)


def _anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """A scenario names other files from its own folder. Validation reports wrong shapes."""
    with suppress(KeyError, TypeError):
        table["cohort"]["table"] = str(folder / table["cohort"]["table"])
    with suppress(KeyError, TypeError):
        table["cohort"]["records"]["folder"] = str(folder / table["cohort"]["records"]["folder"])
    with suppress(KeyError, TypeError):
        for arm in table["arms"]:
            if ".py:" in arm["strategy"]:
                arm["strategy"] = str(folder / arm["strategy"])


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _set(table: Any, key: str, value: Any) -> None:
    # What follows "sweep." is itself a dotted key.
    *parents, last = key.split(".", 1 if key.startswith("sweep.") else -1)
    try:
        for part in parents:
            if isinstance(table, dict) and table.get(part) is None:
                table[part] = {}
            table = table[int(part) if isinstance(table, list) else part]
        table[int(last) if isinstance(table, list) else last] = value
    except (TypeError, ValueError, IndexError):
        raise _bad(f"{key} is no setting. Write it like pump.gain or arms.0.strategy.") from None


def _explain(error: ValidationError, model: Any = None) -> str:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        *parents, last = problem["loc"]
        return f"{key} is no setting. {_suggest(str(last), _keys(model, parents))}"
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] not in ("value_error", "missing"):
        message += f", and is {problem['input']!r:.60}"
    return f"{key}: {message}.".removeprefix(": ")


def _keys(kind: Any, parents: list[str | int]) -> list[str]:
    """The settings of the table at that place."""
    if not (inspect.isclass(kind) and not get_args(kind) and issubclass(kind, BaseModel)):
        return [key for inner in get_args(kind) for key in _keys(inner, parents)]
    names = [part for part in parents if part in kind.model_fields]
    if not names:
        return list(kind.model_fields)
    return _keys(kind.model_fields[str(names[0])].annotation, parents[1:])


def _suggest(word: str, known: Iterable[str]) -> str:
    known = [key for key in dict.fromkeys(known) if key != word]
    if close := difflib.get_close_matches(word, known, 1):
        return f"Did you mean {close[0]}?"
    return f"Use one of {', '.join(known)}." if known else "Leave it out."


def strategy_of(arm: Arm, own: Mapping[str, type[Strategy]]) -> type[Strategy]:
    """The arm's class, once it has accepted the arm's options."""
    known = {**STRATEGIES, **own}
    file, _, name = arm.strategy.rpartition(":")
    if file.endswith(".py"):
        if not os.path.isfile(file):  # noqa: PTH113
            raise _bad(f"Arm {arm.label}: {file} does not exist. Check the path.")
        known = {k: v for k, v in runpy.run_path(file).items() if hasattr(v, "prescribe")}
    else:
        name = arm.strategy
    if name not in known:
        raise _bad(f"Arm {arm.label}: {name!r} is no strategy. {_suggest(name, known)}")
    accepted = inspect.signature(known[name]).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values()):
        for option in arm.options.keys() - accepted.keys():
            raise _bad(f"Arm {arm.label}: {option} is no option. {_suggest(option, accepted)}")
    try:
        known[name](**arm.options)
    except (TypeError, ValueError) as error:
        cause = _explain(error) if isinstance(error, ValidationError) else error
        raise _bad(f"Arm {arm.label}: check its options. {cause}") from None
    return known[name]


def people_in_table(cohort: TrialCohort) -> dict[str, Floats] | None:
    """The columns of the cohort's table, if it has one."""
    if cohort.table is None:
        return None
    path = Path(cohort.table)
    rows = csv.reader(_text(path, _LARGEST_TABLE_BYTES).splitlines())
    try:
        names = [name.strip() for name in next(rows, [])]
        cohort.check_parameters(names)
        values = [_positive_numbers(row, len(names)) for row in rows if row]
    except (ValueError, csv.Error) as error:
        raise _bad(f"{path}, row {rows.line_num}: {error}.") from None
    if not values or len(set(names)) < len(names):
        raise _bad(f"{path} needs a header of distinct parameters, and a row for each person.")
    return dict(zip(names, np.array(values).T, strict=True))


def _positive_numbers(row: list[str], count: int) -> list[float]:
    with suppress(ValueError):
        numbers = list(map(float, row))
        if len(numbers) == count and all(0 < number < np.inf for number in numbers):
            return numbers
    raise ValueError(f"Give {count} positive numbers, one for each column")
