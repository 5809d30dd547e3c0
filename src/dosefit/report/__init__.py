"""Results as one offline HTML page, in a file or in a notebook."""

from dosefit.report.page import notebook_html, write_report, write_sheet
from dosefit.report.sections import overview_table

__all__ = ["notebook_html", "overview_table", "write_report", "write_sheet"]
