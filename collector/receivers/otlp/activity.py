"""Which runs have sent anything, so that `agentcol exec` can warn of a command that sent nothing."""

from collections import OrderedDict
from collections.abc import Iterator

from ...agents import names
from ...model.batch import Batch

SUPERVISOR_HEADER = "Agentcol-Supervisor"
"""On the heartbeats and the exit code that `exec` sends, which are not the command's own telemetry."""
REQUESTS_HEADER = "Agentcol-Run-Requests"
"""On the answers to those: how many other requests have named the run since its first heartbeat."""

_RUNS_KEPT = 4096


class Activity:
    def __init__(self) -> None:
        self._requests: OrderedDict[int, int] = OrderedDict()
        """By the hash of a run's id, which may be long. The run that was asked for last comes last."""

    def of(self, run: str) -> int:
        """From this call on, the run is counted."""
        count = self._requests.setdefault(hash(run), 0)
        self._requests.move_to_end(hash(run))
        if len(self._requests) > _RUNS_KEPT:
            self._requests.popitem(last=False)
        return count

    def note(self, batch: Batch) -> None:
        """From any thread."""
        for key in set(map(hash, _runs(batch))) if self._requests else ():
            if (count := self._requests.get(key)) is not None:
                self._requests[key] = count + 1


def _runs(batch: Batch) -> Iterator[str]:
    for resource in {record.resource for record in batch.records()}:
        yield resource.attributes.text(names.RUN_ID)
    for raw in batch.raw:
        yield raw.parameters.get("run", "")
        if isinstance(raw.value, dict) and isinstance(run := raw.value.get("run"), str):
            yield run
