"""`dosefit forecast`."""

from typing import TYPE_CHECKING, Annotated

from dosefit.cli.people import PathArgument, Shared, option, with_shared_options

if TYPE_CHECKING:
    from dosefit.core.results import Result
    from dosefit.record import Record


@with_shared_options
def command(
    path: PathArgument,
    shared: Shared,
    at: Annotated[str | None, option("TIME", "Use only what was known at this ISO time.")] = None,
    bolus: Annotated[float, option("U", "What if this were given now?")] = 0.0,
    carbs: Annotated[float, option("G", "What if this were eaten now?")] = 0.0,
    basal: Annotated[float | None, option("U/H", "What if the pump ran at this rate?")] = None,
    basal_minutes: Annotated[float, option("MIN", "How long that rate would last.")] = 240.0,
) -> list["Result"]:
    """Forecast the next 4 hours, as usual and with no action, with bands, risks and what-ifs."""
    from dosefit.forecast import fit_forecaster
    from dosefit.record.window import Window

    def answer(record: "Record") -> "Result":
        until = at or Window.parse(None, shared.until, None).until
        return fit_forecaster(record, until, today=shared.today).forecast(
            at, bolus_u=bolus, carbs_g=carbs, basal_u_per_h=basal, basal_minutes=basal_minutes
        )

    return shared.show(shared.answers("forecast", [path], answer))
