"""Reading one person's files, in any known format, into a Record; and writing the plain table."""

from dosefit.core.addresses import source_name
from dosefit.readers.frames import to_frame, write_table
from dosefit.readers.people import read_each_person, read_people
from dosefit.readers.reading import from_frame, read

__all__ = [
    "from_frame",
    "read",
    "read_each_person",
    "read_people",
    "source_name",
    "to_frame",
    "write_table",
]
