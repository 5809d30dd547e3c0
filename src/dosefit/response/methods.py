"""The choice between the two methods."""

from typing import Any

from pydantic import ValidationError

from dosefit.compiled.threads import one_blas_thread
from dosefit.core.errors import InputError
from dosefit.core.results import refusing
from dosefit.record import Record
from dosefit.record.lows import later_low_alerts
from dosefit.response.result import ResponseResult, ThesisOptions, ThesisResult
from dosefit.response.robust import fit_robust
from dosefit.response.thesis import fit_thesis


@refusing("response")
@one_blas_thread()
def fit_response(
    record: Record, method: str = "robust", **options: Any
) -> ResponseResult | ThesisResult:
    """This person's glucose responses to insulin and food, with 90 % intervals.

    `method="thesis"` is that of Bauerle 2016, and takes the fields of `ThesisOptions` as options.
    """
    thesis = thesis_options(method, options)
    kept = record.to_learn_from()
    result = fit_thesis(kept, thesis) if thesis else fit_robust(kept)
    alerts = *later_low_alerts(record), *result.alerts
    return result.model_copy(update={"alerts": alerts}).about(record)


def thesis_options(method: str, options: dict[str, Any]) -> ThesisOptions | None:
    """Check the method and its options. The default method has none."""
    if method not in ("robust", "thesis"):
        raise InputError("bad_option", f"{method!r} is no method. Use robust or thesis.")
    if method == "robust":
        if options:
            raise InputError("bad_option", f"Only the method thesis takes {', '.join(options)}.")
        return None
    try:
        return ThesisOptions(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError("bad_option", f"{first['loc'][0]}: {first['msg']}.") from None
