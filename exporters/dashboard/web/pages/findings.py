"""The page of leaked credentials and risky tool calls."""

from ... import queries, questions
from ..visit import Values, Visit
from . import rows


def findings(visit: Visit) -> Values:
    wanted, window = questions.findings(visit.text("kind"), visit.text("rule")), visit.window(rows.ROWS)
    selection = visit.calls(visit.text("since"))
    found = queries.findings.latest(visit.db, selection, wanted, window.offset, window.size + 1)
    return {"page": window.cut(found), "rules": queries.findings.counts(visit.db, selection)}
