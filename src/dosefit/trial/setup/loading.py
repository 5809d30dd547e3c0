"""Scenarios from files and names, with the strategies that they point to."""

import difflib
import inspect
import os
import runpy
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from dosefit.core.errors import InputError
from dosefit.dosing.titration.table import TitrationTable
from dosefit.trial.setup.conduct import Arm, VisitSchedule
from dosefit.trial.setup.scenario import Scenario
from dosefit.trial.strategies import STRATEGIES
from dosefit.trial.strategies.morning import Strategy
from dosefit.trial.strategies.tables import FixedSheet, TableRule, has_a_sheets_keys

_BUILT_IN = Path(__file__).with_name("scenarios")
_LARGEST_BYTES = 2**20


def built_in_scenarios() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_scenario(
    source: str | Path | Scenario, settings: Mapping[str, Any] | None = None
) -> Scenario:
    """A built-in name or a TOML file, with `settings` such as {"pump.gain": 4e-6} laid over it."""
    if isinstance(source, Scenario):
        table, name = source.model_dump(mode="json"), "scenario"
    else:
        table, name = _read(str(source), Path(), []), str(source)
    for key, value in (settings or {}).items():
        _set(table, key, value)
    try:
        return Scenario.model_validate(table)
    except ValidationError as error:
        raise _bad(f"{name}: {_explain(error, Scenario)}") from None


def input_paths(source: str, scenario: Scenario) -> list[Path]:
    """Every file and folder that the scenario from that source reads, in its sweep too."""
    _read(source, Path(), paths := list[Path]())
    swept = ({key: value} for key, values in scenario.sweep.items() for value in values)
    for each in (scenario, *(load_scenario(scenario, setting) for setting in swept)):
        named = [each.cohort.table, each.cohort.records and each.cohort.records.folder]
        named += [arm.strategy.rpartition(":")[0] for arm in each.arms]
        paths += [Path(name) for name in named if isinstance(name, str) and name]
    return paths


def _bad(message: str) -> InputError:
    return InputError("bad_scenario", message)


def _text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            raise _bad(f"{path} is not a file of up to {_LARGEST_BYTES >> 20} MB. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise _bad(f"Cannot read {path}: {error}. Use a readable UTF-8 text file.") from None


def _read(source: str, folder: Path, chain: list[Path]) -> dict[str, Any]:
    """Each file that is read is added to `chain`."""
    names = built_in_scenarios()
    path = _BUILT_IN / f"{source}.toml" if source in names else folder / source
    if path.suffix != ".toml" and not os.path.isfile(path):  # noqa: PTH113 (never raises)
        raise _bad(f"{source!r} is no file and no built-in scenario. {_suggest(source, names)}")
    try:
        table = tomllib.loads(_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _bad(f"{path} is not valid TOML: {error}. Mend that line.") from None
    if not table:
        raise _bad(f'{path} is empty. Begin it with based_on = "{names[0]}", or with settings.')
    _anchor_paths(table, path.parent)
    if path.resolve() in chain:
        raise _bad(f"{path} is based on itself. Change based_on.")
    chain.append(path.resolve())
    if "based_on" not in table:
        return table
    base = _read(str(table.pop("based_on")), path.parent, chain)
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


def strategy_of(
    arm: Arm, schedule: VisitSchedule, own: Mapping[str, type[Strategy]]
) -> type[Strategy]:
    """The arm's class, once it has accepted the arm's options and the visits."""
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
    strategy = known[name]
    if strategy is TableRule and has_a_sheets_keys(arm.options):
        strategy = FixedSheet
    accepted = inspect.signature(strategy).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values()):
        for option in arm.options.keys() - accepted.keys():
            raise _bad(f"Arm {arm.label}: {option} is no option. {_suggest(option, accepted)}")
    try:
        every_days = getattr(strategy(**arm.options), "every_days", 1)
    except (TypeError, ValueError) as error:
        model = TitrationTable if strategy is FixedSheet else None
        cause = _explain(error, model) if isinstance(error, ValidationError) else error
        raise _bad(f"Arm {arm.label}: check its options. {cause}") from None
    if not schedule.meets_rule(every_days):
        raise _bad(
            f"Arm {arm.label} raises the dose every {every_days} days, and most visits fall on "
            "other days. Make the schedule's days multiples of that, or change options.every_days."
        )
    return strategy
