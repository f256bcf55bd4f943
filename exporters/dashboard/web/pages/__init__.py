"""What each page shows. A page is a function of a `Visit`, and its name is that of its template.

To add one, write both and list it here.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..visit import Values, Visit
from .collector import pipeline
from .conversations import session, sessions
from .health import overview, run, runs
from .history import agents, findings, search, usage
from .spans import trace, traces


class Page(NamedTuple):
    show: Callable[[Visit], Values]
    tab: str
    """The tab of the menu under which it stands. A tab leads to its first page."""


PAGES = {
    "/": Page(overview, "Overview"),
    "/runs": Page(runs, "Runs"),
    "/run": Page(run, "Runs"),
    "/sessions": Page(sessions, "Sessions"),
    "/session": Page(session, "Sessions"),
    "/traces": Page(traces, "Traces"),
    "/trace": Page(trace, "Traces"),
    "/agents": Page(agents, "Agents"),
    "/usage": Page(usage, "Usage"),
    "/findings": Page(findings, "Findings"),
    "/pipeline": Page(pipeline, "Pipeline"),
    "/search": Page(search, ""),
}
MENU = {page.tab: next(path for path in PAGES if PAGES[path].tab == page.tab) for page in PAGES.values() if page.tab}
