"""Claude Code's transcripts: `projects/FOLDER/SESSION.jsonl`, and `SESSION/subagents/agent-ID.jsonl` beside it.

Only the lines of type `user` and `assistant` are read. The others repeat them, or are the client's own bookkeeping.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from .....collector.agents import names
from .....collector.agents.conventions import UNKNOWN_ERROR
from .....collector.agents.names import Operation
from .....collector.model.attributes import Value, stringify
from .....collector.transcripts.reader import Line, Node, Reader, Turn, time_of
from ... import messages
from ...values import as_count, as_list, as_object, as_payload, as_text, dig
from .session import BYPASS_MODE

_NAME = "claude-code"
_OPENING_TYPES = ("summary", "file-history-snapshot")
_NO_MODEL = "<synthetic>"
"""The model of a reply that the client made up, such as the text of an API error."""
_INTERRUPTED = "[Request interrupted by user"
_PROVIDERS = {"msg_bdrk_": "aws.bedrock", "msg_vrtx_": "gcp.vertex_ai"}


class ClaudeCodeTranscripts(Reader):
    name = _NAME

    def folders(self, environ: Mapping[str, str], home: Path) -> list[Path]:
        if chosen := environ.get("CLAUDE_CONFIG_DIR"):
            return [Path(chosen) / "projects"]
        return [home / ".claude" / "projects", home / ".config" / "claude" / "projects"]

    def recognizes(self, line: Line) -> bool:
        if line.get("type") in _OPENING_TYPES:
            return "leafUuid" in line or "messageId" in line
        # Many logs have a `sessionId` and a `type`. Qwen Code's lines look alike too, but its messages have `parts`.
        is_entry = "parentUuid" in line or (line.get("type") in ("user", "assistant") and "message" in line)
        return "sessionId" in line and is_entry and "parts" not in as_object(line.get("message"))

    def companions(self, path: Path) -> list[Path]:
        return sorted((path.parent / path.stem / "subagents").rglob("agent-*.jsonl"))

    def turns(self, lines: Iterable[Line], path: Path, read: Callable[[Path], Iterator[Line]]) -> Iterator[Turn]:
        subagents = [
            _Subagent(
                file.stem.removeprefix("agent-"), as_object(next(read(file.with_suffix(".meta.json")), None)), turn
            )
            for file in self.companions(path)
            for turn in _turns(read(file), {})
        ]
        callers: dict[str, str] = {}
        for turn in _turns(lines, callers):
            subagents = _attach(turn.root, subagents, callers)
            yield turn
        yield from (subagent.turn for subagent in subagents)


@dataclass(slots=True)
class _Subagent:
    id: str
    meta: Line
    turn: Turn


def _attach(root: Node, subagents: list[_Subagent], callers: Mapping[str, str]) -> list[_Subagent]:
    """Put subagents under the tool calls that started them, and return those that are not this turn's."""
    for call in (child for child in root.children if child.operation is Operation.EXECUTE_TOOL):
        started = [each for each in subagents if call.id == (each.meta.get("toolUseId") or callers.get(each.id))]
        subagents = [each for each in subagents if all(each is not other for other in started)]
        for subagent in started:
            node, name = subagent.turn.root, as_text(subagent.meta.get("agentType")) or "subagent"
            for each in (node, *node.children):
                each.attributes[names.AGENT_NAME] = name
            call.children.append(node)
            subagents = _attach(node, subagents, callers)
    return subagents


def _turns(lines: Iterable[Line], callers: dict[str, str]) -> Iterator[Turn]:
    """`callers` is filled with the tool call that started each subagent. A prompt that no call follows is no turn."""
    # Older clients wrote a subagent's lines among the session's.
    conversations: dict[tuple[bool, str], _Conversation] = {}
    seen: set[str] = set()
    for line in lines:
        id = as_text(line.get("uuid"))
        if line.get("type") not in ("user", "assistant") or (id and id in seen):
            continue
        seen.add(id)
        key = (line.get("isSidechain") is True, as_text(line.get("agentId")))
        conversation = conversations.get(key) or conversations.setdefault(key, _Conversation(callers))
        yield from conversation.add(line)
    for conversation in conversations.values():
        yield from conversation.close()


@dataclass(slots=True)
class _Conversation:
    callers: dict[str, str]
    turn: Turn | None = None
    time: int = 0
    """Of the latest line, which is when the next model call begins at the earliest."""
    replies: dict[str, tuple[Node, list[Value]]] = field(default_factory=dict[str, tuple[Node, list[Value]]])
    tools: dict[str, Node] = field(default_factory=dict[str, Node])

    def add(self, line: Line) -> Iterator[Turn]:
        time, content = time_of(line) or self.time, dig(line, "message", "content")
        blocks = [as_object(block) for block in as_list(content)] or [{"type": "text", "text": as_text(content)}]
        results = [block for block in blocks if block.get("type") == "tool_result"]
        if line.get("type") == "assistant":
            self._reply(line, blocks, time)
        elif results:
            self._results(line, results, time)
        elif not (line.get("isMeta") or line.get("isCompactSummary") or _text(blocks).startswith(_INTERRUPTED)):
            yield from self.close()
            self._open(line, time).attributes[names.INPUT_MESSAGES] = messages.input_messages(_text(blocks))
        self.time = time

    def close(self) -> Iterator[Turn]:
        turn, replies = self.turn, list(self.replies.values())
        self.turn, self.replies, self.tools = None, {}, {}
        if turn is None or not replies:
            return
        for node, blocks in replies:
            reason = "".join(map(as_text, as_list(node.attributes.get(names.FINISH_REASONS))))
            reply: Value = {"role": "assistant", "content": blocks}
            node.attributes[names.OUTPUT_MESSAGES] = None if node.error else messages.output_messages(reply, reason)
        last, blocks = replies[-1]
        turn.root.error, turn.root.error_message = last.error, last.error_message
        if not last.error and (answer := _text(map(as_object, blocks))):
            turn.root.attributes[names.OUTPUT_MESSAGES] = messages.output_messages(answer, "stop")
        yield turn

    def _open(self, line: Line, time: int) -> Node:
        # Only a repository has a branch. The folder's path would name its user, so only its last part is kept.
        branch = as_text(line.get("gitBranch"))
        resource: dict[str, Value] = {
            names.SERVICE_NAME: _NAME,
            "service.version": as_text(line.get("version")),
            names.REPOSITORY: branch and PureWindowsPath(as_text(line.get("cwd"))).name,
            names.BRANCH: branch,
        }
        root = Node(Operation.INVOKE_AGENT, as_text(line.get("uuid")) or str(time), time, time)
        if line.get("permissionMode") == BYPASS_MODE:
            root.attributes[names.PERMISSIONS_BYPASSED] = True
        self.turn = Turn(as_text(line.get("sessionId")), root, resource)
        return root

    def _reply(self, line: Line, blocks: list[Line], time: int) -> None:
        """A reply has a line for each block. Each repeats the usage, which in older clients grows up to the last."""
        message, failed = as_object(line.get("message")), line.get("isApiErrorMessage") is True
        if message.get("model") == _NO_MODEL and not failed:
            return
        root = self.turn.root if self.turn else self._open(line, time)
        id = as_text(message.get("id")) or as_text(line.get("uuid")) or str(time)
        if id not in self.replies:
            self.replies[id] = Node(Operation.CHAT, id, min(self.time or time, time), time), []
            root.children.append(self.replies[id][0])
        node, said = self.replies[id]
        node.end = time
        said += (block for block in blocks if block not in said)
        described = _model_call(line, message)
        if (as_count(described[names.OUTPUT_TOKENS]) or 0) >= (as_count(node.attributes.get(names.OUTPUT_TOKENS)) or 0):
            node.attributes |= {key: value for key, value in described.items() if value is not None}
        if failed:
            node.error = stringify(line.get("apiErrorStatus") or line.get("error")) or UNKNOWN_ERROR
            node.error_message = _text(blocks)
        for block in blocks:
            if block.get("type") == "tool_use" and (call := as_text(block.get("id"))) not in self.tools:
                name, arguments = as_text(block.get("name")), as_payload(block.get("input"))
                attributes: dict[str, Value] = {names.TOOL_NAME: name, names.TOOL_CALL_ID: call}
                self.tools[call] = Node(Operation.EXECUTE_TOOL, call, time, time, attributes)
                self.tools[call].attributes[names.TOOL_ARGUMENTS] = arguments
                root.children.append(self.tools[call])

    def _results(self, line: Line, results: list[Line], time: int) -> None:
        for result in results:
            if tool := self.tools.get(as_text(result.get("tool_use_id"))):
                content = result.get("content")
                text = as_text(content) or _text(map(as_object, as_list(content)))
                tool.end, tool.attributes[names.TOOL_RESULT] = time, text
                if result.get("is_error") is True:
                    tool.error = "nonzero_exit" if text.startswith("Exit code ") else UNKNOWN_ERROR
                    tool.error_message = text.partition("\n")[0]
                if subagent := as_text(dig(line, "toolUseResult", "agentId")):
                    self.callers[subagent] = tool.id


def _model_call(line: Line, message: Line) -> dict[str, Value]:
    usage, id, reason = as_object(message.get("usage")), as_text(message.get("id")), as_text(message.get("stop_reason"))
    uncached, read, created = (
        as_count(usage.get(key)) for key in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    )
    model = as_text(message.get("model")).removeprefix(_NO_MODEL)
    return {
        names.PROVIDER: next((name for prefix, name in _PROVIDERS.items() if id.startswith(prefix)), "anthropic"),
        names.REQUEST_MODEL: as_text(line.get("requestedModel")) or model or None,
        names.RESPONSE_MODEL: model or None,
        names.RESPONSE_ID: as_text(line.get("requestId")) or None,
        names.FINISH_REASONS: [reason] if reason else None,
        names.INPUT_TOKENS: None if uncached is None else uncached + (read or 0) + (created or 0),
        names.OUTPUT_TOKENS: as_count(usage.get("output_tokens")),
        names.CACHE_READ_TOKENS: read,
        names.CACHE_CREATION_TOKENS: created,
        names.CACHE_CREATION_1H_TOKENS: as_count(dig(usage, "cache_creation", "ephemeral_1h_input_tokens")) or None,
        names.REASONING_TOKENS: as_count(dig(usage, "output_tokens_details", "thinking_tokens")),
        names.SERVICE_TIER: "fast" if usage.get("speed") == "fast" else None,
        names.COST: line.get("costUSD"),
    }


def _text(blocks: Iterable[Line]) -> str:
    """Images are left out."""
    return "\n".join(as_text(block.get("text")) for block in blocks if block.get("type") == "text")
