import base64
import json
import re
from dataclasses import dataclass
from html import unescape
from pathlib import Path

import numpy as np
import pytest

from dosefit import read, write_report

EXAMPLES = Path(__file__).parents[2] / "examples"


def _decoded(value):
    if "bdata" in value:
        return np.frombuffer(base64.b64decode(value["bdata"]), value["dtype"])
    return value


@dataclass
class Page:
    """A written report, read back without a browser."""

    path: Path

    @property
    def html(self):
        return self.path.read_text(encoding="utf-8")

    @property
    def text(self):
        body = self.html.partition("<body>")[2].rpartition("</main>")[0]
        body = re.sub(r"<script.*?</script>", "", body)
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())

    @property
    def figures(self):
        found = re.findall(r'aria-label="([^"]*)".*\n.*"application/json">(.*)</script>', self.html)
        return {unescape(title): json.loads(plot, object_hook=_decoded) for title, plot in found}

    def trace(self, title, name):
        return next(trace for trace in self.figures[title]["data"] if trace.get("name") == name)


@pytest.fixture
def page(tmp_path):
    """Where a command can write its report."""
    return Page(tmp_path / "report.html")


@pytest.fixture
def report(page):
    def write(people, **options):
        write_report(page.path, people, **options)
        return page

    return write


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def type2():
    return read(EXAMPLES / "type2-pump.csv")
