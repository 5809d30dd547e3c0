"""Results as one offline HTML page, in a file or in a notebook."""

from dosefit.report.page import notebook_html, render_html, render_sheet, write_report, write_sheet
from dosefit.report.sections import overview_table, section_of

__all__ = [
    "notebook_html",
    "overview_table",
    "render_html",
    "render_sheet",
    "section_of",
    "write_report",
    "write_sheet",
]
