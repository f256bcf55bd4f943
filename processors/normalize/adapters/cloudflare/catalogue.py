"""What each type of event means. One that is not listed is contact, and an error if its payload has one.

A row under `TYPE/VARIANT` comes before that of the type. The variant is the payload's `status` or `reason`, or `turn`
for the task or fiber in which the SDK runs a turn.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_DEBUG as DEBUG
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR as ERROR
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO as INFO
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_WARN as WARN
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from .....collector.agents.facts import Dependency
from .....collector.model.attributes import Value
from ...values import as_text, first


class Move(Enum):
    START = auto()
    CONTINUE = auto()
    """A start, unless a turn is open."""
    END = auto()
    SKIP = auto()
    """An end that does not count as the agent saying that it has finished."""
    FAIL = auto()


@dataclass(frozen=True, slots=True)
class Job:
    """Work beside the turns, which gets a span of its own. `id` and `name` are fields of the payload."""

    label: str
    id: str = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class Row:
    severity: SeverityNumber.ValueType = INFO
    turn: Move | None = None
    job: tuple[Move, Job] | None = None
    error: str = ""
    """The `error.type`, where the event's type says no better."""
    wait: Dependency | None = None
    resume: bool = False
    about: tuple[str, ...] = ()
    """The fields by which a wait and its resume find each other. A resume without any ends every wait."""
    progress: bool = False
    exit: bool = False


_FIBER = Job("fiber", "fiberId", "fiberName")
_TASK = Job("task", "runId", "definition")
_FIBER_RECOVERY = Job("recovery fiber", "fiberId", "fiberName")
_CHAT_RECOVERY = Job("recovery chat", "incidentId")
_SUBAGENT_RECOVERY = Job("recovery subagents")
_RUN, _WORKFLOW, _PAUSE = ("runId",), ("workflowId",), ("executionId", "toolCallId")
# No field is common to the events of one server, so a sign-in to any ends the wait.
_ANY_SERVER = ("",)

_ROWS: dict[str, Row] = {
    # Think also reports `completed` after a failure (`cloudflare-agents/think-failures.events`). The failure wins.
    "chat:turn:start": Row(turn=Move.START),
    "chat:turn:finish": Row(turn=Move.END),
    "chat:turn:finish/skipped": Row(turn=Move.SKIP),
    "chat:turn:finish/aborted": Row(WARN, Move.FAIL, error="aborted"),
    "chat:turn:finish/error": Row(ERROR, Move.FAIL),
    "chat:request:failed": Row(ERROR, Move.FAIL),
    "chat:stream:stalled": Row(ERROR, Move.FAIL, error="stalled"),
    "submission:error": Row(ERROR, Move.FAIL),
    "submission:status/error": Row(ERROR),
    # AIChatAgent. The turn that follows an approval or a recovery has a task, but no request.
    "message:request": Row(turn=Move.START),
    "message:response": Row(turn=Move.END),
    "message:error": Row(ERROR, Move.FAIL),
    "message:cancel": Row(WARN, Move.FAIL, error="aborted"),
    "task:accepted/turn": Row(DEBUG, Move.CONTINUE),
    "fiber:run:started/turn": Row(DEBUG, Move.CONTINUE),
    "task:attempt:interrupted/turn": Row(ERROR, Move.FAIL, error="interrupted"),
    "fiber:run:interrupted/turn": Row(ERROR, Move.FAIL, error="interrupted"),
    # Recoveries
    "chat:recovery:detected": Row(WARN, job=(Move.START, _CHAT_RECOVERY)),
    "chat:recovery:attempt": Row(WARN, Move.FAIL, error="interrupted"),
    "chat:recovery:completed": Row(job=(Move.END, _CHAT_RECOVERY)),
    "chat:recovery:skipped": Row(WARN, job=(Move.END, _CHAT_RECOVERY)),
    "chat:recovery:failed": Row(ERROR, Move.FAIL, (Move.FAIL, _CHAT_RECOVERY)),
    "chat:recovery:exhausted": Row(ERROR, Move.FAIL, (Move.FAIL, _CHAT_RECOVERY)),
    "fiber:recovery:detected": Row(WARN, job=(Move.START, _FIBER_RECOVERY)),
    "fiber:recovery:handled": Row(job=(Move.END, _FIBER_RECOVERY)),
    "fiber:recovery:skipped": Row(WARN, job=(Move.END, _FIBER_RECOVERY)),
    "fiber:recovery:failed": Row(ERROR, job=(Move.FAIL, _FIBER_RECOVERY)),
    "agent_tool:recovery:complete": Row(job=(Move.END, _SUBAGENT_RECOVERY)),
    "agent_tool:recovery:failed": Row(ERROR, job=(Move.FAIL, _SUBAGENT_RECOVERY)),
    "agent_tool:recovery:reattach": Row(wait=Dependency.SUBAGENT, about=_RUN),
    "agent_tool:recovery:row": Row(resume=True, about=_RUN),
    "agent_tool:recovery:deadline": Row(ERROR, resume=True, about=_RUN),
    # Fibers and tasks
    "fiber:run:started": Row(job=(Move.START, _FIBER)),
    "fiber:run:completed": Row(job=(Move.END, _FIBER), progress=True),
    "fiber:run:failed": Row(ERROR, job=(Move.FAIL, _FIBER)),
    "fiber:run:interrupted": Row(ERROR, job=(Move.FAIL, _FIBER), error="interrupted"),
    "task:attempt:started": Row(job=(Move.START, _TASK), resume=True, about=_RUN),
    "task:step:completed": Row(progress=True),
    "task:waiting": Row(wait=Dependency.SLEEP, about=_RUN),
    "task:waiting/retry": Row(WARN, wait=Dependency.SLEEP, about=_RUN),
    "task:completed": Row(job=(Move.END, _TASK), resume=True, about=_RUN, progress=True),
    "task:failed": Row(ERROR, job=(Move.FAIL, _TASK), resume=True, about=_RUN),
    "task:cancelled": Row(WARN, job=(Move.FAIL, _TASK), error="aborted", resume=True, about=_RUN),
    "task:deleted": Row(DEBUG, resume=True, about=_RUN),
    # Waits for a person. No event begins the wait for a tool's or a workflow's approval.
    **dict.fromkeys(("tool:approval", "tool:result"), Row(resume=True, about=("toolCallId",))),
    "action:pause:created": Row(wait=Dependency.APPROVAL, about=_PAUSE),
    **dict.fromkeys(("action:pause:approved", "action:pause:rejected"), Row(resume=True, about=_PAUSE)),
    "workflow:paused": Row(wait=Dependency.PAUSED, about=_WORKFLOW),
    **{
        f"workflow:{what}": Row(resume=True, about=_WORKFLOW)
        for what in ("resumed", "approved", "rejected", "terminated")
    },
    "workflow:restarted": Row(WARN, resume=True, about=_WORKFLOW),
    "mcp:client:authorize": Row(wait=Dependency.SIGN_IN, about=_ANY_SERVER),
    **dict.fromkeys(("mcp:client:discover", "mcp:client:close"), Row(resume=True, about=_ANY_SERVER)),
    "message:clear": Row(resume=True),
    "destroy": Row(resume=True, exit=True),
    # A stored or delivered message is not progress: every turn ends with one, even a turn that looped.
    **dict.fromkeys(("action:ledger:settled", "email:send", "email:reply"), Row(progress=True)),
    # Failures beside a turn
    **dict.fromkeys(
        (
            *("rpc:error", "schedule:error", "queue:error", "session:error", "pi:wake_error", "stream:errored"),
            *("notice:failed", "action:ledger:conflict", "action:ledger:serialize_failed", "alarm:memory_limit_reset"),
            *("agent_tool:detached:delivery_failed", "task:attempt:interrupted"),
        ),
        Row(ERROR),
    ),
    # Retries and warnings
    **dict.fromkeys(
        (
            *("schedule:retry", "queue:retry", "task:step:retry", "action:ledger:reclaimed", "fiber:recovery:attempt"),
            *("chat:recovery:scheduled", "agent_tool:recovery:begin", "chat:transcript:repaired"),
            *("chat:onstart:degraded", "schedule:duplicate_warning", "agent_tool:detached:live_count_warning"),
            *("session:migration:incomplete", "job:backlog_warning", "job:slow_dispatch"),
        ),
        Row(WARN),
    ),
    # Housekeeping
    **dict.fromkeys(
        (
            *("action:ledger:swept", "action:pause:swept", "chat:hydration:windowed", "chat:media:evicted"),
            "stream:deleted",
        ),
        Row(DEBUG),
    ),
}
_CONTACT, _FAILURE = Row(), Row(ERROR)
_INTERNAL = "__cf_internal_"


def row_of(kind: str, payload: Mapping[str, Value]) -> Row:
    row = _ROWS.get(kind, _FAILURE if payload.get("error") else _CONTACT)
    name = as_text(first(payload, "definition", "fiberName"))
    if not name.startswith(_INTERNAL):
        return _ROWS.get(f"{kind}/{as_text(first(payload, 'status', 'reason'))}", row)
    # The SDK's own tasks and fibers only repeat the turn.
    quiet = Row(row.severity if row.severity > INFO else DEBUG)
    return _ROWS.get(f"{kind}/turn", quiet) if name.startswith(f"{_INTERNAL}chat_turn") else quiet
