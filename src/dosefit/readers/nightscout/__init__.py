"""Nightscout's exports, and its live sites.

Each module opens with its rules: `json_export` and `csv_export` for entries and treatments,
`profiles` and `basal` for delivered basal, `pens` for injections, and `site` for downloading.
"""
