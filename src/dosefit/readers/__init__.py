"""Reading one person's files, in any known format, into a Record; and writing the plain table."""

from dosefit.readers.frames import from_frame, to_frame, write_table
from dosefit.readers.reading import read
from dosefit.readers.sources import source_name

__all__ = ["from_frame", "read", "source_name", "to_frame", "write_table"]
