"""Codex's session files: `sessions/YEAR/MONTH/DAY/rollout-….jsonl`, one for each thread, a subagent's too."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path, PureWindowsPath

from .....collector.agents import names
from .....collector.agents.conventions import UNKNOWN_ERROR
from .....collector.agents.names import Operation
from .....collector.model.attributes import Value
from .....collector.model.times import SECOND
from .....collector.transcripts.reader import Line, Node, Reader, Turn, time_of
from ... import messages
from ...values import as_count, as_list, as_object, as_payload, as_text, dig, first
from .output import read_output

_NAME = "codex"
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The input count includes cached tokens, and the output count reasoning.
_USAGE = {
    names.INPUT_TOKENS: "input_tokens",
    names.OUTPUT_TOKENS: "output_tokens",
    names.CACHE_READ_TOKENS: "cached_input_tokens",
    names.CACHE_CREATION_TOKENS: "cache_write_input_tokens",
    names.REASONING_TOKENS: "reasoning_output_tokens",
}
_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")
"""The start of a version 7 UUID, which is the time when it was made."""


class CodexSessions(Reader):
    name = _NAME

    def folders(self, environ: Mapping[str, str], home: Path) -> list[Path]:
        root = Path(environ.get("CODEX_HOME") or home / ".codex")
        return [root / "sessions", root / "archived_sessions"]

    def recognizes(self, line: Line) -> bool:
        return line.get("type") == "session_meta" and "id" in as_object(line.get("payload"))

    def turns(self, lines: Iterable[Line], path: Path, read: Callable[[Path], Iterator[Line]]) -> Iterator[Turn]:
        lines = iter(lines)
        opening = next(filter(self.recognizes, lines))
        thread = _Thread(as_object(opening.get("payload")))
        for line, is_copied in _with_copies_marked(opening, lines):
            yield from thread.add(line, is_copied=is_copied)
        yield from thread.close()


def _with_copies_marked(opening: Line, lines: Iterator[Line]) -> Iterator[tuple[Line, bool]]:
    """A fork's or a subagent's file may begin with its parent's history, usage and all, under new timestamps.

    The copy starts with the parent's own `session_meta`. It ends at the first turn whose id is younger than the
    thread's; where ids hold no time, at the first pause.
    """
    meta, second = as_object(opening.get("payload")), next(lines, None)
    if second is None:
        return
    is_copied = second.get("type") == "session_meta" and dig(second, "payload", "id") != meta.get("id")
    born, latest, has_ids = _TIME_ORDERED_ID.match(as_text(meta.get("id"))), time_of(second), False
    for line in chain([second], lines):
        if is_copied:
            turn = _TIME_ORDERED_ID.match(as_text(dig(line, "payload", "turn_id")))
            if born and turn:
                is_copied, has_ids = turn[0] < born[0], True
            elif not has_ids:
                is_copied, latest = time_of(line) - latest < SECOND, time_of(line)
        yield line, is_copied


class _Thread:
    def __init__(self, meta: Line) -> None:
        self._session = as_text(meta.get("id"))
        repository = as_text(dig(meta, "git", "repository_url")) or (meta.get("git") and as_text(meta.get("cwd")))
        self._resource: dict[str, Value] = {
            names.SERVICE_NAME: as_text(meta.get("originator")) or _NAME,
            "service.version": as_text(meta.get("cli_version")),
            names.REPOSITORY: PureWindowsPath(as_text(repository)).name.removesuffix(".git"),
            names.BRANCH: as_text(dig(meta, "git", "branch")),
        }
        self._model = ""
        self._total: Value = None
        self._time = 0
        self._turns = 0
        self._root: Node | None = None
        self._has_records = False
        self._asked = self._answered = 0
        """When the model last got input, and when it last gave output."""
        self._said: list[Value] = []
        self._tools: dict[str, Node] = {}

    def add(self, line: Line, *, is_copied: bool) -> Iterator[Turn]:
        payload = as_object(line.get("payload"))
        kind = as_text(payload.get("type") if line.get("type") in ("event_msg", "response_item") else line.get("type"))
        self._time = time_of(line) or self._time
        if kind == "turn_context":
            self._model = as_text(payload.get("model")) or self._model
        elif kind == "token_count":
            self._count(as_object(payload.get("info")), is_copied=is_copied)
        elif is_copied:
            return
        elif kind == "token_usage_record":
            self._model_call(as_object(payload.get("usage")), as_text(payload.get("model")))
            self._has_records = True
        elif line.get("type") == "response_item":
            self._item(kind, payload)
        else:
            yield from self._event(kind, payload)

    def close(self) -> Iterator[Turn]:
        root, self._root, self._has_records, self._said, self._tools = self._root, None, False, [], {}
        if root and root.children:
            yield Turn(self._session, root, self._resource)

    def _turn(self) -> Node:
        if self._root is None:
            self._turns += 1
            self._root = Node(Operation.INVOKE_AGENT, str(self._turns), self._time, self._time)
            self._asked = self._time
        return self._root

    def _event(self, kind: str, payload: Line) -> Iterator[Turn]:
        item = as_object(payload.get("item"))
        if kind in ("task_started", "turn_started"):
            yield from self.close()
        elif kind == "user_message" or (kind == "item_completed" and item.get("type") == "UserMessage"):
            # Older clients do not write where a turn starts or ends.
            if self._root and self._root.children:
                yield from self.close()
            prompt = as_text(payload.get("message")) or _text(item.get("content"))
            self._turn().attributes[names.INPUT_MESSAGES] = messages.input_messages(prompt)
        elif kind in ("task_complete", "turn_complete") and (root := self._root):
            root.end = self._time
            root.attributes[names.OUTPUT_MESSAGES] = messages.output_messages(payload.get("last_agent_message"), "stop")
            if error := as_object(payload.get("error")):
                call = self._add_call({})
                root.error = call.error = UNKNOWN_ERROR
                root.error_message = call.error_message = as_text(error.get("message"))
            yield from self.close()

    def _item(self, kind: str, item: Line) -> None:
        id = as_text(item.get("call_id"))
        if kind in _CALLS:
            name, arguments = as_text(item.get("name")) or "local_shell", first(item, "arguments", "input", "action")
            attributes = {names.TOOL_NAME: name, names.TOOL_CALL_ID: id, names.TOOL_ARGUMENTS: as_payload(arguments)}
            self._tools[id] = Node(Operation.EXECUTE_TOOL, id, self._time, self._time, {**attributes})
            if (namespace := as_text(item.get("namespace"))).startswith("mcp__"):
                self._tools[id].attributes[names.MCP_SERVER] = namespace.removeprefix("mcp__").removesuffix("__")
            self._turn().children.append(self._tools[id])
            self._said.append({"type": "tool_call", "id": id, "name": name, "arguments": arguments})
            self._answered = self._time
        elif kind in _OUTPUTS and (tool := self._tools.get(id)):
            text = as_text(item.get("output")) or _text(item.get("output"))
            output = read_output(as_text(tool.attributes[names.TOOL_NAME]), text)
            tool.end, tool.attributes[names.TOOL_RESULT] = self._time, text
            tool.error = "nonzero_exit" if output.exit_code else UNKNOWN_ERROR if output.script_failed else ""
        elif kind == "message" and item.get("role") == "assistant":
            self._said.append({"type": "text", "content": _text(item.get("content"))})
            self._answered = self._time

    def _count(self, info: Line, *, is_copied: bool) -> None:
        """It is repeated whenever the rate limits change. Newer clients write a `token_usage_record` before it."""
        total, usage = info.get("total_token_usage"), as_object(info.get("last_token_usage"))
        is_new = total is None or total != self._total
        self._total = total or self._total
        if self._has_records:
            self._asked = self._time
        elif is_new and not is_copied and (usage.get("input_tokens") or usage.get("output_tokens")):
            self._model_call(usage, "")

    def _model_call(self, usage: Line, model: str) -> None:
        said: Value = {"role": "assistant", "parts": self._said}
        call = self._add_call({name: as_count(usage.get(key)) for name, key in _USAGE.items()})
        call.attributes[names.REQUEST_MODEL] = model or self._model or None
        if self._said:
            call.end = self._answered
            call.attributes[names.OUTPUT_MESSAGES] = messages.output_messages(said)
        self._said, self._asked = [], self._time

    def _add_call(self, usage: Mapping[str, Value]) -> Node:
        root = self._turn()
        attributes = {names.PROVIDER: "openai", names.REQUEST_MODEL: self._model or None, **usage}
        id = f"{self._session} {root.id} {len(root.children)}"
        root.children.append(call := Node(Operation.CHAT, id, self._asked, self._time, attributes))
        return call


def _text(content: Value) -> str:
    return "\n".join(filter(None, (as_text(dig(part, "text")) for part in as_list(content))))
