"""A session's trajectory: the steps of each run. Its model calls are only in the history that a run ends with."""

from .....collector.agents import names
from .....collector.agents.facts import Kind, Part, Role
from .....collector.model.attributes import Value
from .....collector.model.records import RawRecord, Record
from .....collector.model.times import MILLISECOND
from ... import messages
from ...adapter import Adapter, Arrival, BadRecordError
from ...values import as_count, as_list, as_object, as_text, dig
from .runlog import Line, RunLog, time_of, time_within, usage_of

_SMALL_FIELDS = ("trigger", "messageChannel", "status", "aborted", "timedOut", "fallbackStepFinalOutcome")


def recognizes(raw: RawRecord) -> bool:
    return dig(raw.value, "traceSchema") == "openclaw-trajectory"


def read(raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record]:
    line = as_object(raw.value)
    kind, session, data = as_text(line.get("type")), as_text(line.get("sessionId")), as_object(line.get("data"))
    if not kind or not session:
        raise BadRecordError(f"`{'sessionId' if kind else 'type'}` is missing")
    time = time_of(line, "ts")
    # `agent:NAME:…`. The rest names the person or the chat, and is left out.
    scheme, _, rest = as_text(line.get("sessionKey")).partition(":")
    log = RunLog(raw, adapter, arrival, session, rest.partition(":")[0] if scheme == "agent" else "")
    match kind:
        case "prompt.submitted":
            instructions = messages.system_instructions(as_text(data.get("systemPrompt")))
            prompt = as_text(data.get("prompt"))
            log.prompt(prompt, time, Role.ADDS, Part.REPORT, {names.SYSTEM_INSTRUCTIONS: instructions})
        case "tool.call":
            log.tool_call(data.get("toolCallId"), data.get("name"), data.get("args"), time)
        case "tool.result":
            result, failed = as_object(data.get("result")), data.get("success") is False
            log.tool_result(data.get("toolCallId"), data.get("name"), result, time, failed=failed)
        case "model.completed":
            _read_history(log, data, time)
        case _:
            _read_step(log, kind, data, time)
    return log.finish()


def _read_step(log: RunLog, kind: str, data: Line, time: int) -> None:
    small = {f"openclaw.{key}": data[key] for key in _SMALL_FIELDS if isinstance(data.get(key), str | bool)}
    event = log.event(kind, time, small)
    exhausted = data.get("fallbackStepFinalOutcome") == "chain_exhausted"
    if kind == "session.ended" or exhausted:
        # It says `success` even when the model call failed (`openclaw/2026.4.27-tools.trajectory`).
        fact = event.add(Kind.TURN_END, id=log.key(kind, time), role=Role.ADDS, outcome_implied=True)
        fact.failed = exhausted or data.get("status") == "error" or data.get("timedOut") is True
        fact.inferred = data.get("aborted") is True


def _read_history(log: RunLog, data: Line, time: int) -> None:
    """A message has one time: a model call's start or a tool's end. The next message's time serves as the other."""
    usage = usage_of(as_object(data.get("usage")))
    own = _of_last_run(data.get("messagesSnapshot"), as_count(usage[names.OUTPUT_TOKENS]) or 0)
    if not own:
        totals = {
            names.TOTAL_INPUT_TOKENS: usage[names.INPUT_TOKENS],
            names.TOTAL_OUTPUT_TOKENS: usage[names.OUTPUT_TOKENS],
        }
        log.event("model.completed", time, totals)
    for message, following in zip(own, [*own[1:], None], strict=False):
        began = time_within(message, time)
        if message.get("role") == "toolResult":
            log.result_message(message, began)
        elif message.get("role") == "assistant":
            end = time if following is None else time_within(following, time)
            running = as_count(following and dig(following.get("details"), "durationMs")) or 0
            log.reply(message, max(began, end - running * MILLISECOND))


def _of_last_run(snapshot: Value, output_tokens: int) -> list[Line]:
    """The last run's messages: those after a prompt that add up to the run's usage. Empty if the history was cut."""
    own: list[Line] = []
    for message in map(as_object, reversed(as_list(snapshot))):
        if "role" not in message or (message["role"] == "user" and output_tokens <= 0):
            break
        output_tokens -= as_count(dig(message.get("usage"), "output")) or 0
        own.append(message)
    return own[::-1]
