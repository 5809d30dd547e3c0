"""One person's data: the record, its units and clock, the time grid and the CGM metrics."""

from dosefit.record.clock import Clock
from dosefit.record.pump import PumpSettings
from dosefit.record.record import Record
from dosefit.record.remarks import Remark
from dosefit.record.series import Boluses, Series
from dosefit.record.units import GlucoseUnit

__all__ = ["Boluses", "Clock", "GlucoseUnit", "PumpSettings", "Record", "Remark", "Series"]
