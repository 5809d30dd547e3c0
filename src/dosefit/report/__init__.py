"""A result becomes a `Section`, which the terminal, the page and the notebook all show.

To add a report, give `answers/` a module that is named after the result's `kind`. Its figures are
plain dicts from `drawing.plot`, made through `View.draw`, which skips them for the terminal.
"""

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
