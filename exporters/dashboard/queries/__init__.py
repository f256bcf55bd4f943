"""Reading the dashboard's file, for its pages, the commands and the JSON API."""

from . import findings, listings, report, runs, search, spans, traces, usage

__all__ = ["findings", "listings", "report", "runs", "search", "spans", "traces", "usage"]
