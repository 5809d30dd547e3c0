"""The AZT1D records (Khamesian et al., arXiv:2506.14789; CC BY 4.0).

Each row repeats the hour's basal rate, which in places has lost its decimal point. Rows are
repeated, at times with another rate beside the same bolus. `FoodDelivered` is insulin.
"""

import re
from collections.abc import Sequence

import numpy as np

from dosefit.readers.logs import basal
from dosefit.readers.logs.log import LOW_AND_HIGH, SourceLog, read_each
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.search import header_row, table_under
from dosefit.record import GlucoseUnit
from dosefit.record.units import MIN_PER_H

_HEADER = ("eventdatetime", "basal", "totalbolusinsulindelivered")
_PUMP_MAX_U_PER_H = 15.0


def recognises(document: Document) -> bool:
    return header_row(document, *_HEADER) is not None


def read(documents: Sequence[Document], options: Options) -> list[SourceLog]:
    return read_each("azt1d", documents, options, _read)


def _read(document: Document, log: SourceLog) -> None:
    table = table_under(document, header_row(document, *_HEADER) or 0)
    log.lenient = True
    log.person = next(reversed(re.findall(r"Subject ?(\d+)", document.name)), None)
    table, t_min = log.dated(table, "eventdatetime")
    mg_dl = table.numbers("cgm|readings cgm bgm", LOW_AND_HIGH)
    log.add_glucose(t_min, log.once(t_min, mg_dl), GlucoseUnit.MG_DL)
    log.add_boluses(t_min, log.once(t_min, table.numbers("totalbolusinsulindelivered")), table)
    log.expect(table, {"carbsize": "carbs"})
    log.add_carbs(t_min, log.once(t_min, table.numbers("carbsize")), table)
    log.add_automatic_doses(t_min)  # everyone in the study wore a closed loop
    rates = table.numbers("basal")
    known = ~np.isnan(rates) & ~np.isnan(t_min)
    t_min, rates = t_min[known], rates[known]
    whole = rates == rates.round()
    usual = np.quantile(rates[~whole], 0.999) if (~whole).any() else _PUMP_MAX_U_PER_H
    slipped = whole & (rates > min(_PUMP_MAX_U_PER_H, 2 * usual + 1))
    log.note("Basal rates whose decimal point was restored (825 for 0.825): {}.", slipped.sum())
    rates = np.where(slipped, rates / 1000, rates)
    log.set_basal(basal.changes(basal.segments(t_min, basal.PULSE_MIN, rates, MIN_PER_H)))
