"""A person's data as a zip of files that the commands read."""

import io
import json
import shlex
import zipfile
from dataclasses import asdict

import tomli_w

from dosefit.app.clinic import SETTINGS, Clinic, assumed_file
from dosefit.app.store import Person
from dosefit.core.options import FLAGS
from dosefit.readers.sources import is_data

_README = """# {name}

Unpack this zip, and in its folder run:

    dosefit {command}

- `typed-diary.csv` has the typed entries, and `files` the imported ones.
- A file whose name ends in `.kept` is as it came, but is not read: it was removed in the app, or
  `as-read.csv` stands for it. A table of several people is not included.
- `injections-as-prescribed.csv`, if it is there, stands for injections that were never logged.
- `prescription.toml` is what today's advice is worked out from.
- `decisions.jsonl` has each decision, with the advice behind it.
"""


def export(clinic: Clinic, person: Person) -> bytes:
    read = clinic.files(person)
    # A folder's files are read only by their suffix, and an upload by its content.
    members = {path + ".txt" * (not is_data(path)): file.content for path, file in read.items()}
    for one in clinic.store.imports(person.id):
        originals = [] if one.of_several_people else clinic.store.originals(one.id)
        for place, file in enumerate(originals, 1):
            if read.get(path := f"files/{one.id}-{place}/{file.name}") != file:
                members[f"{path}.kept"] = file.content
    visit = clinic.visit(person)
    if visit.assumed:
        members.update([assumed_file(visit.assumed, person)])
    members["prescription.toml"] = tomli_w.dumps(visit.advised_from.to_keys()).encode()
    lines = []
    for decision in map(asdict, reversed(visit.decisions)):
        parts = {
            key: json.loads(decision[key] or "null")
            for key in ("advised_from", "advice", "decided")
        }
        lines.append(json.dumps({"format_version": 1} | decision | parts) + "\n")
    members["decisions.jsonl"] = "".join(lines).encode()
    members["README.md"] = _README.format(name=person.name, command=_command(person)).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return packed.getvalue()


def _command(person: Person) -> str:
    options = [("units", person.unit), ("timezone", person.timezone)]
    if person.diabetes_type == 2:
        name, own = "dose", [("prescription", "prescription.toml")]
    else:
        name, own = "settings", [(key, person.review_options.get(key, "")) for key in SETTINGS]
        own += [("exclude", days) for days in person.review_options.get("exclude", ())]
    given = [part for key, value in own + options if value for part in (FLAGS[key], str(value))]
    return shlex.join([name, ".", *given])
