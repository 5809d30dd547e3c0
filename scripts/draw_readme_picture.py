"""Rebuild docs/images/dose-report.png: the top of the example's dose report. Needs Chromium."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

import dosefit

ROOT = Path(__file__).parents[1]
EXAMPLE = "examples/type2-pen.csv"
WIDTH_PX = 900


def main() -> None:
    record = replace(dosefit.read(ROOT / EXAMPLE), source=EXAMPLE)
    last_day = record.clock.to_datetime(record.span_min[1]).date()
    result = dosefit.estimate_dose(record, weight_kg=112, inject_at="22:00", today=last_day)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "report.html"
        dosefit.write_report(report, result)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": WIDTH_PX, "height": 1500}, device_scale_factor=1.25
        )
        page.goto(report.as_uri())
        box = page.locator("figure").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH_PX, "height": box["y"] + box["height"] + 10}
        page.screenshot(path=ROOT / "docs" / "images" / "dose-report.png", clip=top)


if __name__ == "__main__":
    main()
