"""Which calls a question is about. Reports, searches and pages all choose them this way."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ....collector.model.times import HOUR, LATEST_TIME
from ..store.schema import stored_name

OF_ORIGIN = ("agent", "user", "team", "host", "repo", "source")
OF_SUBJECT = ("model", "tool", "mcp_server", "subagent", "kind")
OF_SESSION = ("session", "run")
NAMES = (*OF_ORIGIN, *OF_SUBJECT, *OF_SESSION)
"""What calls can be grouped and filtered by, besides time. `kind` is `model` or `tool`."""

LONGEST_DAY = 26 * HOUR
TOTAL_OVERLAPS = f"t.day > :since - {LONGEST_DAY} AND t.day < :until AND t.last >= :since AND t.first < :until"
"""The total `t` may have calls between `:since` and `:until`."""


@dataclass(frozen=True, slots=True)
class Selection:
    since: int = 0
    until: int = LATEST_TIME + 1
    """A call counts at the time it ended: from `since`, and before `until`."""
    names: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """For some of `NAMES`, the values of which a call must have one."""
    failed: bool = False

    def uses(self, names: Iterable[str]) -> bool:
        return any(name in self.names for name in names)

    def conditions(self, columns: Mapping[str, str] | None = None) -> str:
        """On the names, which are columns of those very names unless `columns` has others."""
        tests = (
            f"{(columns or {}).get(name, name)} IN (SELECT value FROM json_each(:{name}))"
            for name in NAMES
            if name in self.names
        )
        return " AND ".join(tests) or "1"

    @property
    def values(self) -> dict[str, object]:
        """The parameters of `conditions` and of `TOTAL_OVERLAPS`."""
        lists = {name: json.dumps(list(map(stored_name, values))) for name, values in self.names.items()}
        return {"since": self.since, "until": self.until, **lists}
