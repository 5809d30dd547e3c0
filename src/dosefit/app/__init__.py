"""The local app: a worklist, visits, diaries and type 1 days in a browser (docs/app.md)."""
