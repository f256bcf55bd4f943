"""Reading the dashboard's file, for its pages, the commands and the JSON API."""

from . import report, runs, search, spans, traces, usage

__all__ = ["report", "runs", "search", "spans", "traces", "usage"]
