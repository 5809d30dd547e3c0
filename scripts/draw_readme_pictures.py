"""Rebuild docs/images/: a visit in the app, and the sheet that it prints. Needs Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"
APP = [sys.executable, "-m", "dosefit", "app", "--no-browser", "--today", "2026-03-20T11:00"]


def draw(address: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1250}, locale="en-GB")
        page.goto(address)
        page.get_by_role("button", name="Add simulated people").click()
        page.get_by_role("link", name="Simulated D").click(timeout=120_000)
        page.locator(".plot .scatterlayer").first.wait_for()
        page.screenshot(path=IMAGES / "app.png")
        page.get_by_role("button", name="Accept the advice").click()
        page.get_by_role("link", name="Open the sheet to print").click()
        page.locator(".paper").screenshot(path=IMAGES / "sheet.png")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*APP, "--data", f"{folder}/a"], stdout=subprocess.PIPE, text=True) as app,
    ):
        try:
            draw(app.stdout.readline())
        finally:
            app.terminate()
