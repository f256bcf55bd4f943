"""The page about the collector itself."""

from .....collector.network.senders import live_senders
from .....collector.plugins.stats import Stat
from ... import queries
from ...store.retention import used_bytes
from ...views import pipeline as counters
from ...views.guide import Guide
from ..visit import Values, Visit


def pipeline(visit: Visit) -> Values:
    stats = visit.context.stats
    return {
        "accepted": counters.counts(stats, Stat.ACCEPTED, "receiver", "signal"),
        "refused": counters.counts(stats, Stat.REFUSED, "receiver", "reason"),
        "redacted": counters.counts(stats, Stat.REDACTIONS, "kind"),
        "not_understood": counters.counts(stats, Stat.NOT_UNDERSTOOD, "scope", "signal"),
        "cut": counters.counts(stats, Stat.TRUNCATED, "signal"),
        "dropped": counters.counts(stats, Stat.DROPPED, "component", "signal", "reason"),
        "sources": counters.sources(stats, queries.usage.sources(visit.db)),
        "senders": live_senders(visit.context.extensions),
        "deliveries": counters.deliveries(stats),
        "problems": counters.problems(stats),
        "holdings": queries.usage.holdings(visit.db),
        "used_bytes": used_bytes(visit.db),
        "guide": Guide.of(visit.context, visit.host),
    }
