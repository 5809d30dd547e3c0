"""Reopening the results that `--json` wrote, in this or any earlier version."""

import json
import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dosefit.core.errors import InputError
from dosefit.core.results import FORMAT_VERSION, Refusal, Result

MOST_BYTES = 1_000_000_000
_VALUE_START = re.compile(r"\S")


def load_result(path: str | os.PathLike[str]) -> Result:
    """The result in a JSON file, as the class that its command returns in Python."""
    results = load_results(path)
    if len(results) > 1:
        raise _unreadable(path, f"it holds {len(results)} results", "Use dosefit.load_results")
    return results[0]


def load_results(path: str | os.PathLike[str]) -> list[Result]:
    """The results of several people, in order: one object a line, or a JSON list."""
    return [_result(stored, path) for stored in _json_values(path)]


def _json_values(path: str | os.PathLike[str]) -> list[Any]:
    values, decoder, position = [], json.JSONDecoder(), 0
    try:
        if Path(path).stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES / 1e9:g} GB")
        text = Path(path).read_text(encoding="utf-8-sig")
        while start := _VALUE_START.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values += value if isinstance(value, list) else [value]
    except OSError as error:
        raise _unreadable(path, str(error.strerror), "Check the path") from None
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, f"it is not whole JSON in UTF-8 ({error})") from None
    if not values:
        raise _unreadable(path, "it is empty")
    return values


def _result(stored: Any, path: str | os.PathLike[str]) -> Result:
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise _unreadable(path, f"its format is version {version}", "Upgrade dosefit")
    if version is None or (kind := _class_of(stored)) is None:
        raise _unreadable(path, "it holds no result of dosefit")
    try:
        return kind.model_validate_json(json.dumps(stored))
    except ValidationError as error:
        first = error.errors()[0]
        raise _unreadable(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _class_of(stored: dict[str, Any]) -> type[Result] | None:
    """By a key that only one kind of result has. Only that kind's libraries are imported."""
    match stored:
        case {"readings": _, "metrics": _}:
            from dosefit.readers.inspection import Inspection

            return Inspection
        case {"estimate_u_per_day": _}:
            from dosefit.dosing import DoseResult

            return DoseResult
        case {"isf_mmol_l_per_u": _, "method": method}:
            from dosefit.response import ResponseResult, ThesisResult

            return ThesisResult if method == "thesis" else ResponseResult
        case {"forecast": _} | {"train_until": _}:
            from dosefit.forecast import BacktestResult, ForecastResult

            return ForecastResult if "forecast" in stored else BacktestResult
        case {"trace": _}:
            from dosefit.replay import ReplayResult

            return ReplayResult
        case {"suggested": _}:
            from dosefit.settings import SettingsResult

            return SettingsResult
        case {"scenario": _}:
            from dosefit.trial import DesignResult, TrialResult

            return TrialResult if "arms" in stored else DesignResult
        case {"status": "refused"}:
            return Refusal
    return None


def _unreadable(
    path: str | os.PathLike[str], cause: str, remedy: str = "Save the output of --json again"
) -> InputError:
    return InputError("unreadable_file", f"Cannot load {os.fspath(path)}: {cause}. {remedy}.")
