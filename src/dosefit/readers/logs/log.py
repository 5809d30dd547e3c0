"""What one reader has found so far: streams of entries, and notes on what was repaired."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dosefit.core.arrays import Bools, Floats
from dosefit.core.errors import InputError
from dosefit.core.files import printable
from dosefit.physiology import insulin_names, insulins
from dosefit.readers.logs import schedules
from dosefit.readers.logs.entries import UNNAMED, SourceEntries
from dosefit.readers.options import Options
from dosefit.readers.sources import Document
from dosefit.readers.tables.cells import BLANKS, Texts, unit_in
from dosefit.readers.tables.table import TextTable
from dosefit.readers.tables.times import TimeReader
from dosefit.record import GlucoseUnit, PumpSettings, Series
from dosefit.record.record import ABOVE_RANGE, BELOW_RANGE, UNSIZED_BOLUS, UNSIZED_LONG_ACTING
from dosefit.record.remarks import LONGEST_REMARK, Remark
from dosefit.record.units import METER_RANGE_MMOL_L, MIN_PER_DAY

LOW, HIGH, UNKNOWN = -np.inf, np.inf, np.inf
"""Stand-ins among parsed numbers, where NaN already means an empty cell."""
LOW_AND_HIGH = {
    r"(lo|low|niedrig|bajo|bas|basse|laag|l[aå]gt?|lavt?|niski|basso|baixo|matala|n[ií]zk[áý]"
    r"|düşük|низк\w+|χαμηλ\w+|低値?|낮음)\.?|<\s*[\d.,]+": LOW,
    r"(hi|high|hoch|alto|haut|haute|.lev.e?|hoog|h[oöø][gyj]t?|wysoki|korkea|vysok[áý]"
    r"|yüksek|высок\w+|υψηλ\w+|高値?|높음)\.?|>\s*[\d.,]+": HIGH,
}
GLUCOSE_RANGE_MMOL_L = (1.0, 55.6)
_LEAST_ON_A_METER_MMOL_L = 0.55  # some read down to 10 mg/dL
_USUAL_MEDIAN_MMOL_L = (2.0, 34.0)
_NAMED_ROWS = 5
LOGGED_TWICE = "Entries that were logged twice, counted once: {}."
# The largest entry that is believed, with its name and unit.
LIMITS = {
    "bolus_u": (200.0, "bolus", "U"),
    "long_acting_u": (400.0, "long-acting dose", "U"),
    "basal_u_per_h": (35.0, "basal rate", "U/h"),
    "carbs_g": (1000.0, "meal", "g"),
    "bolus_minutes": (MIN_PER_DAY, "bolus duration", "minutes"),
}
_USUAL_CORRECTION_MMOL_L_PER_U = (0.2, 25.0)


@dataclass
class SourceLog(TimeReader):
    """The entries of one file, or of files that belong together.

    The `add_` methods skip entries whose time or value is NaN. Given the table that the entries
    came from, their errors name the row.
    """

    format: str = field(kw_only=True)
    unit: GlucoseUnit | None = None
    insulin: str | None = None
    long_acting_insulin: str | None = None
    """Of the injections that name none of their own."""
    injection_times_known: bool = True
    written_by_dosefit: bool = False
    """Whether each injection, of 0 U too, is known to be one entry of a Record."""
    person: str | None = None
    """Tells people apart, and reaches no output."""
    basal_u_per_h: Series = field(default_factory=Series)
    times_assumed: bool = False
    """Whether readings have only a day or a time of day, so that another file's may differ."""
    remarks: list[tuple[Remark, bool]] = field(default_factory=list)
    """Each with whether its time within the day is assumed."""
    after_meal_min: list[float] = field(default_factory=list)
    before_dinner_min: list[float] = field(default_factory=list)
    brands: list[tuple[float, str]] = field(default_factory=list)
    """Words that name a long-acting product, with the last time at which they stand."""
    concentrated: str | None = None
    """Words that name a fast insulin of over 100 U/mL."""
    prescribed: dict[str, object] = field(default_factory=dict)
    pump_settings: list[PumpSettings] = field(default_factory=list)
    streams: dict[str, list[SourceEntries]] = field(default_factory=lambda: defaultdict(list))

    def expect(self, table: TextTable, column: str | int, content: str) -> None:
        """Note a column that this export usually has, if it was deleted or renamed."""
        missing = len(table) > 0 and table.find(column) is None
        self.note(f"The export's column for {content} is missing, so none were read.", missing)

    @property
    def has_data(self) -> bool:
        return any(map(self.count, self.streams)) or len(self.basal_u_per_h) > 0

    def count(self, stream: str) -> int:
        return sum(map(len, self.streams[stream]))

    def once(self, t_min: Floats, values: Floats, within_min: float = 1e-6) -> Floats:
        """The values, with NaN for each that repeats an equal one of just before."""
        order = np.lexsort((t_min, values))
        echo = (values[order][1:] == values[order][:-1]) & (np.diff(t_min[order]) <= within_min)
        values = values.copy()
        repeats = order[1:][echo]
        self.note(LOGGED_TWICE, np.count_nonzero(values[repeats]))
        values[repeats] = np.nan
        return values

    def add_glucose(
        self,
        t_min: Floats,
        values: Floats,
        unit: GlucoseUnit,
        meter: bool = False,
        typed_in: TextTable | None = None,
    ) -> None:
        """A meter's values, and those `typed_in` a table, may be in the other unit by mistake."""
        mmol_l = np.where(self._present(t_min, values), values / unit.per_mmol_l, np.nan)
        marked = np.isinf(mmol_l)
        if (positive := mmol_l[~marked & (mmol_l > 0)]).size > (2 if meter else 0):
            median = np.median(positive)
            if not _USUAL_MEDIAN_MMOL_L[0] <= median <= _USUAL_MEDIAN_MMOL_L[1]:
                message = f"{self.name}: glucose around {unit.show(median)} is not possible."
                raise InputError("unknown_unit", f"{message} Correct the unit in the header.")
        if meter or typed_in is not None:
            mmol_l = self._without_other_unit(t_min, mmol_l, unit, typed_in)
        least = _LEAST_ON_A_METER_MMOL_L if meter else GLUCOSE_RANGE_MMOL_L[0]
        possible = (mmol_l >= least) & (mmol_l <= GLUCOSE_RANGE_MMOL_L[1])
        self.note("Impossible glucose values dropped: {}.", (np.isfinite(mmol_l) & ~possible).sum())
        self.add("meter_mmol_l" if meter else "glucose_mmol_l", t_min[possible], mmol_l[possible])
        ends = METER_RANGE_MMOL_L if meter else (BELOW_RANGE, ABOVE_RANGE)
        sides = np.where(mmol_l[marked] == LOW, *ends)
        self.add("meter_mmol_l" if meter else "out_of_range", t_min[marked], sides)
        if (possible | marked).any() and not (meter and self.unit):
            self.unit = unit

    def add_glucose_with_units(
        self, table: TextTable, t_min: Floats, values: Floats, meter: bool
    ) -> None:
        """From a table that gives each row's unit."""
        units = table.each("units?", unit_in, object)
        if (bare := ~np.isnan(values) & ~units.astype(bool)).any():
            raise table.error(bare, "unknown_unit", "glucose has no unit. Export the data again.")
        for unit in GlucoseUnit:
            self.add_glucose(t_min[units == unit], values[units == unit], unit, meter)

    def _without_other_unit(
        self, t_min: Floats, mmol_l: Floats, unit: GlucoseUnit, table: TextTable | None
    ) -> Floats:
        other = next(candidate for candidate in GlucoseUnit if candidate is not unit)
        meant = mmol_l * unit.per_mmol_l / other.per_mmol_l
        lowest, highest = GLUCOSE_RANGE_MMOL_L[0], METER_RANGE_MMOL_L[1] + 0.05
        mistyped = ((mmol_l < lowest) | (mmol_l > highest)) & (meant >= lowest) & (meant <= highest)
        self.add("other_unit_mmol_l", t_min[mistyped], meant[mistyped])
        for row in np.flatnonzero(mistyped)[:_NAMED_ROWS]:
            when = self.clock.when(t_min[row])
            where = f"At {when}" if table is None else f"In row {table.row_numbers[row]} ({when})"
            value = f"{mmol_l[row] * unit.per_mmol_l:g}"
            self.note(f"{where}, {value} is no reading in {unit}. It is set aside as {other}.")
        self.note("Further readings set aside so: {}.", max(mistyped.sum() - _NAMED_ROWS, 0))
        return np.where(mistyped, np.nan, mmol_l)

    def add_boluses(
        self,
        t_min: Floats,
        dose_u: Floats,
        table: TextTable | None = None,
        duration_min: Floats | None = None,
    ) -> None:
        dose_u = self._without_unsized(t_min, dose_u, UNSIZED_BOLUS)
        dose_u = self.checked("bolus_u", t_min, dose_u, table)
        given = self._present(t_min, np.where(dose_u == 0, np.nan, dose_u))
        if duration_min is not None:
            duration_min = self.checked("bolus_minutes", t_min, duration_min * given, table)
            duration_min = np.nan_to_num(duration_min[given])
        self.add("bolus_u", t_min[given], dose_u[given], duration_min)

    def add_long_acting(
        self,
        t_min: Floats,
        dose_u: Floats,
        table: TextTable | None = None,
        insulin: str | None = None,
    ) -> None:
        """Whole doses, a premix's too. A dose of 0 is kept, as one that was not taken."""
        dose_u = self._without_unsized(t_min, dose_u, UNSIZED_LONG_ACTING)
        name = self.options.long_acting or insulin or self.long_acting_insulin
        days = insulins.long_acting_insulin(name).days_between
        dose_u = self.checked("long_acting_u", t_min, dose_u, table, days)
        given = self._present(t_min, np.where(dose_u == 0, np.nan, dose_u))
        given |= (dose_u == 0) & ~np.isnan(t_min)
        names = [known.name for known in insulins.LONG_ACTING]
        place = np.full(given.sum(), float(names.index(insulin)) if insulin else UNNAMED)
        self.add("long_acting_u", t_min[given], dose_u[given], place)

    def add_brand(self, text: str, t_min: float = 0.0) -> None:
        """The plain table's own names for the insulins are no brands."""
        insulin = insulins.insulin_in(text[:200])
        if insulin and not (text == insulin.name and self.format == "plain"):
            self.brands.append((t_min, text[:200]))

    def check_strength(self, texts: Iterable[str]) -> None:
        self.concentrated = next(filter(is_concentrated, texts), self.concentrated)

    def add_remarks(self, t_min: Floats, texts: Texts, assumed: Bools | None = None) -> None:
        """Each text becomes one printable line. One without a time counts as of the last entry."""
        assumed = np.zeros(len(t_min), bool) if assumed is None else assumed
        for time_min, text, is_assumed in zip(t_min.tolist(), texts, assumed.tolist(), strict=True):
            text = printable(" ".join(text.split()))[:LONGEST_REMARK].rstrip()
            text = re.sub(r"^'+(?=[-=+@])", "", text)  # what `spreadsheet_text` put there
            if text.strip("-\u2013\u2014_./ ") and text.lower() not in BLANKS:
                self.remarks.append((Remark(time_min, text), is_assumed))

    def add_unsized(self, t_min: Floats) -> None:
        """Injections that could be of either kind."""
        t_min = t_min[~np.isnan(t_min)]
        for kind in (UNSIZED_BOLUS, UNSIZED_LONG_ACTING):
            self.add("unsized_doses", t_min, np.full(len(t_min), kind))

    def add_carbs(self, t_min: Floats, carbs_g: Floats, table: TextTable | None = None) -> None:
        """`UNKNOWN` is a meal of unknown size."""
        eaten = self._present(t_min, np.where(carbs_g == 0, np.nan, carbs_g))
        carbs_g = np.where(carbs_g == UNKNOWN, np.nan, carbs_g)
        carbs_g = self.checked("carbs_g", t_min, carbs_g, table)
        self.add("carbs_g", t_min[eaten], carbs_g[eaten])

    def set_basal(self, rates: Series) -> None:
        values = self.checked("basal_u_per_h", rates.t_min, rates.values)
        self.basal_u_per_h = Series(rates.t_min, values)

    def add_calculator_settings(
        self, t_min: Floats, carb_ratios: Floats, corrections: Floats, unit: GlucoseUnit | None
    ) -> None:
        """The settings that the pump's bolus calculator used at these times."""
        ratio = schedules.revealed(t_min, carb_ratios, self.clock)
        correction = schedules.revealed(t_min, corrections, self.clock)
        if ratio or correction:
            settings = PumpSettings(
                as_of_min=np.nanmax(t_min[(carb_ratios > 0) | (corrections > 0)]),
                carb_ratio_g_per_u=ratio,
                correction_mmol_l_per_u=self.in_mmol_l(correction, unit),
            )
            self.pump_settings.append(settings)

    def in_mmol_l(self, corrections: Series | None, unit: GlucoseUnit | None) -> Series | None:
        """Correction factors, or None if their unit is not given or does not fit them."""
        if corrections is None:
            return None
        lowest, highest = _USUAL_CORRECTION_MMOL_L_PER_U
        values = corrections.values / (unit.per_mmol_l if unit else 1)
        if unit is None or ((values < lowest) | (values > highest)).any():
            self.note("The pump's correction factors are left out: their unit is not clear.")
            return None
        return Series(corrections.t_min, values)

    def add_automatic_doses(self, t_min: Floats) -> None:
        """The times at which a closed loop is known to have run."""
        if not np.isnan(t_min).all():
            self.pump_settings.append(PumpSettings(as_of_min=np.nanmax(t_min), closed_loop=True))

    def set_unknown_basal(self, why: str) -> None:
        """A pump ran, but this log does not say what it gave."""
        t_min = np.concatenate([[], *(s.t_min for parts in self.streams.values() for s in parts)])
        if len(t_min):
            self.basal_u_per_h = Series(t_min.min(keepdims=True), np.array([np.nan]))
            self.note(f"Basal is unknown: {why}.")

    def checked(
        self,
        kind: str,
        t_min: Floats,
        values: Floats,
        table: TextTable | None = None,
        days: int = 1,
    ) -> Floats:
        """Refuse amounts that are negative or beyond belief, or if lenient make them NaN."""
        most, noun, unit = LIMITS[kind]
        most *= days
        wrong = ((values < 0) | (values > most)) & ~np.isnan(t_min)
        if self.lenient or not wrong.any():
            self.note(f"Impossible amounts dropped ({noun}): {{}}.", wrong.sum())
            return np.where(wrong, np.nan, values)
        message = (
            f"a {noun} of {values[wrong][0]:g} {unit} is impossible (0 to {most:g} is read). "
            "Correct or delete it, and check the unit."
        )
        if table is not None:
            raise table.error(wrong, "impossible_value", message)
        when = self.clock.when(t_min[wrong][0])
        raise InputError("impossible_value", f"{self.name}, at {when}: {message}")

    def _without_unsized(self, t_min: Floats, dose_u: Floats, kind: float) -> Floats:
        unsized = (dose_u == UNKNOWN) & ~np.isnan(t_min)
        self.note("Injections with no readable amount: {}.", unsized.sum())
        self.add("unsized_doses", t_min[unsized], np.full(unsized.sum(), kind))
        return np.where(unsized, np.nan, dose_u)

    def _present(self, t_min: Floats, values: Floats) -> Bools:
        undated = np.isnan(t_min) & ~np.isnan(values)
        self.note("Entries dropped for lack of a usable time: {}.", undated.sum())
        return ~np.isnan(t_min) & ~np.isnan(values)

    def add(self, stream: str, t_min: Floats, values: Floats, detail: Floats | None = None) -> None:
        detail = np.zeros(len(t_min)) if detail is None else detail
        self.streams[stream].append(SourceEntries(t_min, values, detail))


@functools.lru_cache(maxsize=1024)
def is_concentrated(text: str) -> bool:
    """Whether the text gives a strength of over 100 U/mL, and not of a long-acting insulin."""
    insulin = insulins.insulin_in(text[:200], misspelt=False)
    if insulin and insulin not in insulins.FAST:
        return False
    named = re.search(r"(?i)(humalog|lyumjev|liprolog|lispro) ?200\b", text[:200])
    return bool(named) or (insulin_names.strength(text) or 100) > 100


def read_each(
    format_name: str,
    documents: Sequence[Document],
    options: Options,
    read: Callable[[Document, SourceLog], None],
) -> list[SourceLog]:
    """One log a document. One whose dates are ambiguous takes the order that the others show."""
    logs, waiting = [], []
    for document in documents:
        log = SourceLog(document.name, options, format=format_name)
        try:
            read(document, log)
            logs.append(log)
        except InputError as error:
            if error.reason != "ambiguous_date_order":
                raise
            waiting.append(document)
    orders = {log.date_order for log in logs if log.date_order}
    for document in waiting:
        order = next(iter(orders)) if len(orders) == 1 else None
        logs.append(SourceLog(document.name, options, format=format_name, date_order=order))
        read(document, logs[-1])
    return logs
