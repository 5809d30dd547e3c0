"""Reading one person's files, in any known format, into a Record; and writing the plain table."""

from dosefit.addresses import source_name
from dosefit.readers.frames import from_frame, to_frame, write_table
from dosefit.readers.reading import read

__all__ = ["from_frame", "read", "source_name", "to_frame", "write_table"]
