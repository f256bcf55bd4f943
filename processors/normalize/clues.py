"""Reads a span in a dialect that nothing describes, from the words in its keys.

Tracing libraries say the same few things under prefixes of their own: `acme.span.kind`, `acme:input`.
A span is taken for a call only on two such signs, and what stands under a conventional key is never overruled.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

from ...collector.agents import names
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, Value, as_number
from ...collector.model.records import SpanRecord
from .key_cache import KeyCache
from .token_counts import meaning_of, read_usage
from .values import as_text, unquoted, words_of

_LONGEST_KEY = 128


class Clue(StrEnum):
    KIND = auto()
    MODEL = auto()
    TOOL = auto()
    AGENT = auto()
    CONVERSATION = auto()
    REQUEST = auto()
    RESPONSE = auto()
    USAGE = auto()
    COUNT = auto()
    ERROR = auto()


# The last words of a key.
_ENDINGS = {
    words_of(ending): clue
    for clue, endings in {
        Clue.KIND: "span.kind span.type observation.type run.type step.type operation.type request.type subtype",
        Clue.MODEL: "model model.name model.id",
        Clue.TOOL: "tool.name",
        Clue.AGENT: "agent.name",
        Clue.CONVERSATION: "conversation.id session.id thread.id",
        Clue.REQUEST: "input inputs input.value prompt llm.request args arguments",
        Clue.RESPONSE: "output outputs output.value completion llm.response tool.response result",
        Clue.USAGE: "usage usage.details usage.metadata",
        Clue.ERROR: "error failed",
    }.items()
    for ending in endings.split()
}
# The span is an HTTP request, a query or a message.
OTHER_CONVENTIONS = frozenset(
    (
        *("http.request.method", "http.method", "db.system", "db.system.name"),
        *("rpc.system", "rpc.system.name", "messaging.system", "messaging.operation"),
    )
)
# `thread.id` is the operating system's.
_READ_AS_THEY_ARE = frozenset((*names.CONTENT, *names.USAGE, "thread.id"))
_OF_SOMETHING_ELSE = frozenset(("mcp", "db", "device", "process", "cost", "system", "variable", "aggregated", "parent"))
_OPERATIONS = {
    words_of(spelling): operation
    for operation, spellings in {
        Operation.CHAT: (
            "chat llm llm.call llm.request model model.call chat.model chat.completion chat.completions generation "
            "inference completion acompletion responses aresponses messages"
        ),
        Operation.TEXT_COMPLETION: "text.completion atext.completion",
        Operation.GENERATE_CONTENT: "generate.content agenerate.content",
        Operation.EMBEDDINGS: "embeddings embedding aembedding embed embedder",
        Operation.EXECUTE_TOOL: "execute.tool tool tool.call tool.use tool.execution call.tool run.tool function.call",
        Operation.INVOKE_AGENT: "invoke.agent agent agent.run run.agent agent.invoke agent.turn",
        Operation.INVOKE_WORKFLOW: "invoke.workflow workflow workflow.run run.workflow flow",
    }.items()
    for spelling in spellings.split()
}
_SIGNS: dict[str, tuple[Clue, ...]] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, (Clue.MODEL, Clue.USAGE, Clue.COUNT, Clue.REQUEST)),
    Operation.EXECUTE_TOOL: (Clue.TOOL, Clue.REQUEST, Clue.RESPONSE),
    Operation.INVOKE_AGENT: (Clue.AGENT, Clue.REQUEST, Clue.RESPONSE),
    Operation.INVOKE_WORKFLOW: (Clue.REQUEST, Clue.RESPONSE),
}


@dataclass(frozen=True, slots=True)
class Clues:
    """Which keys of one span may say what."""

    name: str
    attributes: Attributes
    keys: dict[Clue, list[str]]

    @classmethod
    def of(cls, span: SpanRecord) -> "Clues":
        keys: dict[Clue, list[str]] = {}
        for key in _CLUES.among(span.attributes):
            if clue := _CLUES[key]:
                keys.setdefault(clue, []).append(key)
        return cls(span.message.name, span.attributes, keys)

    def operation(self) -> str:
        """What the span's kind says, if another key bears it out. Else a model and token counts make a model call."""
        for key in self.keys.get(Clue.KIND, ()):
            operation = operation_named(self._text(key))
            if any(sign in self.keys for sign in _SIGNS.get(operation, ())):
                return operation
        # Haystack has the kind in both the span's name and its keys: `haystack.agent.step.llm.input`.
        for key in self.keys.get(Clue.REQUEST, ()):
            word = words_of(key)[-2:][0]
            if word in ("llm", "tool", "agent") and word in words_of(self.name[:_LONGEST_KEY])[-2:]:
                return operation_named(word)
        return Operation.CHAT if Clue.KIND not in self.keys and Clue.MODEL in self.keys and self.usage() else ""

    def is_step(self) -> bool:
        """No call, but a traced function in a conversation, which the calls within it belong to."""
        return self.keys.keys() >= {Clue.KIND, Clue.CONVERSATION, Clue.REQUEST}

    def has_failed(self) -> bool:
        return any(self.attributes.flag(key) for key in self.keys.get(Clue.ERROR, ()))

    def text(self, clue: Clue) -> str:
        return next((text for key in self.keys.get(clue, ()) if (text := self._text(key))), "")

    def holder(self, clue: Clue, operation: str) -> str:
        """The first key with content. A model call's span may also hold the tool call that it asked for."""
        keys = (key for key in self.keys.get(clue, ()) if operation == Operation.EXECUTE_TOOL or "tool" not in key)
        return next((key for key in keys if as_number(self.attributes.get(key)) is None), "")

    def usage(self) -> dict[str, Value]:
        keys = self.keys.get(Clue.COUNT)
        counts = read_usage({key: self.attributes.get(key) for key in keys}) if keys else {}
        for key in self.keys.get(Clue.USAGE, ()):
            counts = read_usage(self.attributes.get(key)) | counts
        return counts

    def _text(self, key: str) -> str:
        return as_text(unquoted(self.attributes.text(key)))


def operation_named(spelling: str) -> str:
    """The operation that a word such as `LLM`, `tool_call` or `acompletion` stands for, or nothing."""
    return _OPERATIONS.get(words_of(spelling[:_LONGEST_KEY]), "")


def _clue_of(key: str) -> Clue | None:
    words = words_of(key) if len(key) <= _LONGEST_KEY else ()
    if key in _READ_AS_THEY_ARE or not _OF_SOMETHING_ELSE.isdisjoint(words) or words[:2] == ("user", "agent"):
        return None
    if not {"token", "tokens"}.isdisjoint(words) and meaning_of(key):
        return Clue.COUNT
    return _ENDINGS.get(words[-2:]) or _ENDINGS.get(words[-1:])


_CLUES = KeyCache(_clue_of)
