"""Reopening the results that `--json` wrote, in this or any earlier version."""

import json
import os
import pkgutil
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dosefit.core.errors import InputError
from dosefit.core.results import FORMAT_VERSION, Refusal, Result

MOST_BYTES = 1_000_000_000
_VALUE_START = re.compile(r"\S")
_CLASSES = {
    "inspect": "readers.inspection:Inspection",
    "convert": "readers.inspection:Inspection",
    "dose": "dosing:DoseResult",
    "response": "response:ResponseResult",
    "thesis": "response:ThesisResult",
    "forecast": "forecast:ForecastResult",
    "backtest": "forecast:BacktestResult",
    "replay": "replay:ReplayResult",
    "settings": "settings:SettingsResult",
    "trial": "trial:TrialResult",
    "design": "trial:DesignResult",
}
_TELLING_KEYS = {
    "readings": "inspect",
    "estimate_u_per_day": "dose",
    "isf_mmol_l_per_u": "response",
    "forecast": "forecast",
    "train_until": "backtest",
    "trace": "replay",
    "suggested": "settings",
    "arms": "trial",
    "scenario": "design",
}


def load_result(path: str | os.PathLike[str]) -> Result:
    """The result in a JSON file, as the class that its command returns in Python."""
    results = load_results(path)
    if len(results) > 1:
        raise _unreadable(path, f"it holds {len(results)} results", "Use dosefit.load_results")
    return results[0]


def load_results(path: str | os.PathLike[str]) -> list[Result]:
    """The results of several people, in order: one object a line, or a JSON list."""
    return [result_from(stored, path) for stored in _json_values(path)]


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


def result_from(stored: Any, path: str | os.PathLike[str]) -> Result:
    """From parsed JSON. `path` is for the message, should it be no result."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise _unreadable(path, f"its format is version {version}", "Upgrade dosefit")
    if version is not None and "kind" not in stored:
        stored = _from_version_1(stored)
    if version is None or (model := _class_of(stored)) is None:
        raise _unreadable(path, "it holds no result of dosefit")
    try:
        return model.model_validate_json(json.dumps(stored))
    except ValidationError as error:
        first = error.errors()[0]
        raise _unreadable(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _class_of(stored: dict[str, Any]) -> type[Result] | None:
    """Only that kind's libraries are imported."""
    if stored.get("status") == "refused" and "method" not in stored:
        return Refusal
    name = _CLASSES.get("thesis" if stored.get("method") == "thesis" else str(stored["kind"]))
    return pkgutil.resolve_name(f"dosefit.{name}") if name else None


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It has no `kind`, and other names for its messages. The earlier keys stay as they are."""
    kind = next((kind for key, kind in _TELLING_KEYS.items() if key in stored), None)
    match kind, stored:
        case "dose", {"warnings": notes, "last_day_basal_u": usual_u}:
            stored = {"notes": notes, "usual_u_per_day": usual_u} | stored
        case "replay", {"warnings": list(messages)}:
            stored = {"alerts": [{"code": "warning", "message": m} for m in messages]} | stored
        case "settings", {"notes": list(notes), "data_notes": list(more)}:
            stored = stored | {"notes": notes + more}
    return stored | {"kind": kind}


def _unreadable(
    path: str | os.PathLike[str], cause: str, remedy: str = "Save the result as JSON again"
) -> InputError:
    return InputError("unreadable_file", f"Cannot load {os.fspath(path)}: {cause}. {remedy}.")
