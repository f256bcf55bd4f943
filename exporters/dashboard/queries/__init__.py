"""Reading the dashboard's file, for its pages, the commands and the JSON API."""

from . import listings, report, runs, search, spans, traces, usage

__all__ = ["listings", "report", "runs", "search", "spans", "traces", "usage"]
