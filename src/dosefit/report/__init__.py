"""A result becomes a `Section`, which the terminal, the page and the notebook all show."""

from dosefit.report.page import notebook_html, render_html, render_sheet, write_report, write_sheet
from dosefit.report.sections import section_of

__all__ = [
    "notebook_html",
    "render_html",
    "render_sheet",
    "section_of",
    "write_report",
    "write_sheet",
]
