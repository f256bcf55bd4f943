"""Says whose each record is: `gen_ai.agent.name`, `gen_ai.agent.id`, `gen_ai.conversation.id`, and `user.id`."""

from typing import Annotated, Literal

import msgspec

from ..collector.agents import names
from ..collector.agents.conventions import name_span
from ..collector.config.types import Settings, doc
from ..collector.model.batch import Batch
from ..collector.model.records import MetricRecord, Record, Resource, SpanRecord
from ..collector.plugins.components import Context, RecordProcessor

_FROM = doc("Attributes of the record or its resource. The first that has a value wins over what the runtime says.")


class Rule(Settings, frozen=True):
    sources: Annotated[tuple[str, ...], _FROM] = msgspec.field(default=(), name="from")
    default: Annotated[str | None, doc("For a record that has no value, and no ancestor with one.")] = None


class UserRule(Settings, frozen=True):
    sources: Annotated[tuple[str, ...], _FROM] = msgspec.field(default=(), name="from")
    form: Annotated[
        Literal["pseudonym", "plain"], doc("`pseudonym` writes a keyed hash. A `plain` value is still redacted.")
    ] = msgspec.field(default="pseudonym", name="as")


class IdentityConfig(Settings, frozen=True):
    name: Annotated[Rule, doc("`gen_ai.agent.name`, the logical agent. The last fallback is `service.name`.")] = Rule()
    id: Annotated[Rule, doc("`gen_ai.agent.id`, a stable instance of it.")] = Rule()
    conversation: Annotated[Rule, doc("`gen_ai.conversation.id`, and `session.id` beside it.")] = Rule()
    run: Annotated[Rule, doc("`agentcol.run.id`, the task whose health is judged.")] = Rule()
    user: Annotated[UserRule, doc("`user.id`.")] = UserRule()


class Identity(RecordProcessor[IdentityConfig]):
    """Maps each runtime's identity, and the user's own attributes, to `gen_ai.agent.*`."""

    Config = IdentityConfig
    thread_safe = True

    def __init__(self, config: IdentityConfig, context: Context) -> None:
        super().__init__(config, context)
        self._rules = {
            names.AGENT_NAME: config.name,
            names.AGENT_ID: config.id,
            names.CONVERSATION_ID: config.conversation,
            names.RUN_ID: config.run,
        }

    def process_record(self, record: Record, batch: Batch) -> None:
        if isinstance(record, MetricRecord):
            return
        attributes = record.attributes
        if not record.source and names.OPERATION not in attributes:
            return
        for key, rule in self._rules.items():
            if rule.sources and (value := _first_value(record, rule.sources)):
                attributes[key] = value
            elif key not in attributes and (value := _fallback(record.resource, key, rule)):
                attributes[key] = value
                record.fallbacks += (key,)
        if user := _first_value(record, self.config.user.sources):
            attributes[names.USER_ID] = self._user_id(user)
        attributes.fill({names.SESSION_ID: attributes.text(names.CONVERSATION_ID)})
        if isinstance(record, SpanRecord):
            name_span(record)

    def _user_id(self, user: str) -> str:
        if self.config.user.form == "plain" or user.startswith("[user:"):
            return user
        return self.context.hasher.pseudonym("user", user)


def _first_value(record: Record, keys: tuple[str, ...]) -> str:
    for key in keys:
        value = record.lookup(key)
        if isinstance(value, str | int) and value != "":
            return str(value)
    return ""


def _fallback(resource: Resource, key: str, rule: Rule) -> str | None:
    given = resource.attributes.text(key) or rule.default
    if given or key != names.AGENT_NAME:
        return given
    return resource.attributes.text(names.SERVICE_NAME) or "unknown_service"
