"""The page of leaked credentials and risky tool calls."""

from .....collector.agents.findings import FindingKind
from ... import queries
from ..visit import Values, Visit, bad_parameter
from . import rows


def findings(visit: Visit) -> Values:
    kind, window = visit.text("kind").strip().lower(), visit.window(rows.ROWS)
    if kind and kind not in list(FindingKind):
        raise bad_parameter("kind", f"expected one of {', '.join(FindingKind)}")
    selection = visit.calls(visit.text("since"))
    found = queries.findings.latest(visit.db, selection, kind, visit.text("rule"), window.offset, window.size + 1)
    return {"page": window.cut(found), "rules": queries.findings.counts(visit.db, selection)}
