"""Claude Code's hooks: its only live sign of a permission prompt, a question, and the end of a turn or session.

A hook carries full content whatever the user's privacy settings say, so by default only its structure is taken.
"""

import re
from collections.abc import Callable, Mapping

from .....collector.agents import names
from .....collector.agents.facts import Dependency, Kind, Part, Role
from .....collector.agents.health.results import comparable
from .....collector.model.attributes import Value
from .....collector.model.records import RawRecord, Record, ReturnAddress
from .....collector.model.times import parse_time
from ... import messages
from ...adapter import Adapter, Arrival, BadRecordError, required
from ...values import as_count, as_list, as_object, as_payload, as_text
from .session import BYPASS_MODE, SERVICE, ClaudeCodeRecord

# Fields that hold names and ids, and never what a person or the model wrote.
_STRUCTURE = {
    "hook_event_name": "hook_event",
    "session_id": "session.id",
    "prompt_id": "prompt.id",
    "tool_name": names.TOOL_NAME,
    "tool_use_id": names.TOOL_CALL_ID,
    **{same: same for same in ("agent_id", "permission_mode", "notification_type", "source", "trigger", "reason")},
}
_NOT_IN_A_FOLDERS_NAME = re.compile("[^A-Za-z0-9]")
_ELICITATION = "MCP elicitation"
_UNFINISHED = ("pending", "running")
_ENDLESS_TASKS = ("shell", "monitor")
"""Such as a development server, which is meant to outlast the task."""


def read_hook(raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record] | None:
    value = as_object(raw.value)
    # A hook has no time of its own, so whoever saves one for `replay` wraps it with the time that it came.
    payload = as_object(value.get("payload")) if "received_unix_nano" in value else value
    name = as_text(payload.get("hook_event_name"))
    if not name:
        return None
    if not as_text(payload.get("session_id")):
        raise BadRecordError("`session_id` is missing")
    time = raw.arrived if payload is value else required("received_unix_nano", value["received_unix_nano"], parse_time)
    event = arrival.new_event(f"claude_code.hook.{name}", time, raw, service=SERVICE, scope="agentcol.hooks")
    _Hook(event, payload, adapter, raw.return_address if payload is value else None).normalize(name)
    return [event]


class _Hook(ClaudeCodeRecord):
    def __init__(
        self, record: Record, payload: Mapping[str, Value], adapter: Adapter, return_address: ReturnAddress | None
    ) -> None:
        self.return_address = return_address
        self.payload = payload
        subagent, attributes = self.text("agent_id"), record.attributes
        for field, key in _STRUCTURE.items():
            if (text := payload.get(field)) and isinstance(text, str):
                attributes[key] = text
        if subagent:
            attributes.update({names.AGENT_NAME: self.text("agent_type")})
        super().__init__(record, adapter, self.text("session_id"), self.text("prompt_id"), subagent)

    def normalize(self, name: str) -> None:
        if describe := _HOOKS.get(name):
            describe(self)
        if not self.record.facts:
            self.add(Kind.CONTACT)
        for fact in self.record.facts:
            # Hooks lack the resource attributes by which the user may have named the agent.
            fact.provisional_name = True

    def text(self, field: str) -> str:
        return as_text(self.payload.get(field))

    def add_content(self, content: Mapping[str, Value]) -> None:
        if self.adapter.config.claude_code.hook_content:
            self.attributes.update(content)
        folders = {names.WORKING_DIRECTORY: self.text("cwd"), names.PROJECT_DIRECTORY: self._project()}
        self.record.unstored = {**content, **folders}

    def _project(self) -> str:
        """`cwd` follows the agent's `cd`. The transcript's folder is named after the one that it started in."""
        folder, name = self.text("cwd"), self.text("transcript_path").rpartition("/")[0].rpartition("/")[2]
        start = folder[: len(name)]
        return start if name and _NOT_IN_A_FOLDERS_NAME.sub("-", start) == name else folder

    def prompt(self) -> None:
        self.add_content({names.INPUT_MESSAGES: messages.input_messages(self.text("prompt"))})
        self.add_in_turn(Kind.TURN_START, Role.ADDS)

    def permission_request(self) -> None:
        self.add_content({names.TOOL_ARGUMENTS: as_payload(self.payload.get("tool_input"))})
        self.wait(self.text("tool_name"))

    def tool_used(self) -> None:
        failed = self.text("hook_event_name") == "PostToolUseFailure"
        arguments, result = self.payload.get("tool_input"), self.payload.get("error" if failed else "tool_response")
        self.resume(self.text("tool_name"))
        if self.text("tool_name").startswith("mcp__"):
            self.elicitation_result()
        self.add_content(
            {
                names.TOOL_ARGUMENTS: as_payload(arguments),
                names.TOOL_RESULT: as_payload(result),
                names.ERROR_MESSAGE: self.text("error"),
            }
        )
        if self.text("permission_mode") == BYPASS_MODE:
            self.attributes[names.PERMISSIONS_BYPASSED] = True
        if call_id := self.text("tool_use_id"):
            # It builds a span only if no telemetry reports the call.
            fact = self.add_in_turn(Kind.TOOL, Role.BUILDS, as_count(self.payload.get("duration_ms")))
            fact.keys, fact.brings, fact.awaits, fact.failed = (self.key(call_id),), Part.OUTPUT, Part.REPORT, failed
            # Telemetry leaves every few seconds, by when a fast loop may have run its course.
            fact.tell_at_once = True
            fact.arguments = self.key(arguments)
            fact.result = None if result is None else self.key(comparable(result))

    def stop(self) -> None:
        failed = self.text("hook_event_name") == "StopFailure"
        if failed:
            self.attributes.update({names.ERROR_TYPE: self.text("error")})
        self.add_content({names.OUTPUT_MESSAGES: messages.output_messages(self.text("last_assistant_message"))})
        self.resume()
        # While work goes on in the background, a turn's end says nothing of the task (`faults/health/claude-pending`).
        tasks = map(as_object, as_list(self.payload.get("background_tasks")))
        unfinished = any(task.get("type") not in _ENDLESS_TASKS and task.get("status") in _UNFINISHED for task in tasks)
        end = self.add_in_turn(Kind.TURN_END, Role.ADDS)
        end.failed, end.inferred = failed, unfinished
        if self.return_address and not (failed or unfinished):
            self.return_address.form = _work_on
            self.add(Kind.STOPPING, keys=(self.return_address.ticket,))

    def interrupt(self) -> None:
        """The user pressed Esc, and no `Stop` follows (`faults/health/claude-interrupt`)."""
        self.resume()
        self.add_in_turn(Kind.TURN_END, Role.ADDS).inferred = True

    def elicitation(self) -> None:
        """An MCP server asks the user something in the middle of a tool call (`faults/health/claude-elicitation`)."""
        keys = (self.thread, self.key(self.thread, _ELICITATION))
        self.add(Kind.WAIT, dependency=Dependency.QUESTION, keys=keys)

    def elicitation_result(self) -> None:
        self.resume(_ELICITATION)

    def session_end(self) -> None:
        self.resume()
        self.add(Kind.EXIT, inferred=True)


def _work_on(text: str) -> Value:
    """With 2.1.358, `decision: block` would also show an error, and send the hook's command or URL to the model."""
    return {"hookSpecificOutput": {"hookEventName": "Stop", "additionalContext": text}}


_HOOKS: dict[str, Callable[[_Hook], None]] = {
    "UserPromptSubmit": _Hook.prompt,
    "PermissionRequest": _Hook.permission_request,
    "PostToolUse": _Hook.tool_used,
    "PostToolUseFailure": _Hook.tool_used,
    "Stop": _Hook.stop,
    "StopFailure": _Hook.stop,
    "Interrupt": _Hook.interrupt,
    "Elicitation": _Hook.elicitation,
    "ElicitationResult": _Hook.elicitation_result,
    "SessionEnd": _Hook.session_end,
}
