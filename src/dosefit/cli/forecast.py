"""`dosefit forecast`."""

from typing import TYPE_CHECKING, Annotated

import typer

from dosefit.cli.people import PathArgument, Shared, answer_each, with_shared_options
from dosefit.cli.terminal import table

if TYPE_CHECKING:
    from dosefit.forecast import ForecastResult
    from dosefit.record import Record
    from dosefit.results import Refusal


@with_shared_options
def command(
    path: PathArgument,
    shared: Shared,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Use only what was known at this ISO time.")
    ] = None,
    bolus: Annotated[float, typer.Option(metavar="U", help="What if this were given now?")] = 0.0,
    carbs: Annotated[float, typer.Option(metavar="G", help="What if this were eaten now?")] = 0.0,
) -> None:
    """Forecast the next 4 hours, with a band, the chance of a low, and what-ifs."""
    from dosefit.forecast import fit_forecaster

    def answer(record: "Record") -> "ForecastResult | Refusal":
        return fit_forecaster(record, until=at).forecast(at, bolus_u=bolus, carbs_g=carbs)

    answer_each([path], shared, answer, describe)


def describe(result: "ForecastResult", record: "Record") -> str:
    number = record.unit.number
    last = record.unit.show(result.last_glucose_mmol_l)
    lines = [f"{result.source}: {last} at {result.origin.replace('T', ' ')}"]
    if result.without_what_if:
        lines.append(f"What if: {result.bolus_u:g} U and {result.carbs_g:g} g more at that time")
    rows = [["minutes", "glucose", "90 % band", "low by then", "high by then"]]
    rows[0] += ["insulin", "carbs", "drift"]
    for p in result.forecast:
        parts = map(number, (p.insulin_mmol_l, p.carbs_mmol_l, p.drift_mmol_l))
        rows.append(
            [str(p.minutes), number(p.glucose_mmol_l), f"{number(p.low)} to {number(p.high)}"]
            + [_chance(p.p_low), _chance(p.p_high)]
            + [f"{part if float(part) else 0:>5}" for part in parts]
        )
    lines += [
        table(rows),
        f"A low is under {number(3.9)} and a high over {number(10)}. "
        "The last three columns add up to the change.",
        *result.notes,
        "Research software: do not dose from this.",
    ]
    return "\n".join(lines)


def _chance(p: float) -> str:
    return "<1 %" if p < 0.01 else ">99 %" if p > 0.99 else f"{100 * p:.0f} %"
