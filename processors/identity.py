"""Says whose each record is: `gen_ai.agent.name`, `gen_ai.agent.id`, `gen_ai.conversation.id`, and `user.id`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec

from ..collector.agents import names
from ..collector.agents.conventions import name_span
from ..collector.agents.stamps import stamp_of
from ..collector.config.types import Settings, doc
from ..collector.model.attributes import Attributes
from ..collector.model.batch import Batch
from ..collector.model.records import MetricRecord, Record, Resource, SpanRecord
from ..collector.plugins.components import Context, Processor, RecordProcessor

_FROM = doc("Attributes of the record or its resource. The first that has a value wins over what the runtime says.")


class Rule(Settings, frozen=True):
    sources: Annotated[tuple[str, ...], _FROM] = msgspec.field(default=(), name="from")
    default: Annotated[str | None, doc("For a record that has no value, and no ancestor with one.")] = None


class UserRule(Settings, frozen=True):
    sources: Annotated[tuple[str, ...], _FROM] = msgspec.field(default=(), name="from")
    form: Annotated[
        Literal["pseudonym", "plain"], doc("`pseudonym` writes a keyed hash. `redact` leaves a `plain` value as it is.")
    ] = msgspec.field(default="pseudonym", name="as")


class IdentityConfig(Settings, frozen=True):
    name: Annotated[Rule, doc("`gen_ai.agent.name`, the logical agent. The last fallback is `service.name`.")] = Rule()
    id: Annotated[Rule, doc("`gen_ai.agent.id`, a stable instance of it.")] = Rule()
    conversation: Annotated[Rule, doc("`gen_ai.conversation.id`, and `session.id` beside it.")] = Rule()
    run: Annotated[Rule, doc("`agentcol.run.id`, the task whose health is judged.")] = Rule()
    user: Annotated[UserRule, doc("`user.id`.")] = UserRule()
    team: Annotated[Rule, doc("`team`.")] = Rule()


class Identity(RecordProcessor[IdentityConfig]):
    """Maps each runtime's identity, and the user's own attributes, to `gen_ai.agent.*`."""

    Config = IdentityConfig
    thread_safe = True

    def __init__(self, config: IdentityConfig, context: Context) -> None:
        super().__init__(config, context)
        rules = {
            names.AGENT_NAME: config.name,
            names.AGENT_ID: config.id,
            names.CONVERSATION_ID: config.conversation,
            names.RUN_ID: config.run,
        }
        self._rules = [(key, rule.sources, rule.default) for key, rule in rules.items()]
        self._has_rules_for_who = bool(config.user.sources or config.team.sources or config.team.default)

    def placed_before(self, later: Sequence[Processor[Any]]) -> None:
        if self.config.user.form == "plain":
            for processor in later:
                processor.leave_plain(names.USER_ID)

    def process_record(self, record: Record, batch: Batch) -> None:
        attributes = record.attributes
        keys = attributes.keys()
        if not record.source and names.OPERATION not in keys:
            return
        if isinstance(record, MetricRecord):
            for point in record.points if self._has_rules_for_who else ():
                self._say_who(Attributes(point.attributes), record, is_point=True)
            return
        resource = record.resource.attributes
        # One key at a time, since a rule's `from` may name an earlier key that has only its fallback.
        for key, sources, default in self._rules:
            if sources and (value := _first_value(attributes, record.resource, sources)):
                attributes[key] = value
            elif key not in keys and (value := resource.text(key) or default or _last_resort(resource, key)):
                attributes[key] = value
                record.fallbacks += (key,)
        if self._has_rules_for_who or names.STAMPED in resource:
            self._say_who(attributes, record)
        if names.SESSION_ID not in keys and (conversation := attributes.text(names.CONVERSATION_ID)):
            attributes[names.SESSION_ID] = conversation
        if isinstance(record, SpanRecord):
            name_span(record)

    def _say_who(self, attributes: Attributes, record: Record, *, is_point: bool = False) -> None:
        user, team, resource = self.config.user, self.config.team, record.resource
        # A series gets no user that it did not have, which would multiply it.
        if user.sources and (names.USER_ID in attributes or not is_point):
            found = _first_value(attributes, resource, (*user.sources, names.USER_ID))
            attributes.update({names.USER_ID: found and self._user_id(found)})
        if user.sources and (raw := _first_value(resource.attributes, resource, (names.USER_ID,))):
            resource.attributes[names.USER_ID] = self._user_id(raw)
        if team.sources or team.default:
            attributes.update(
                {names.TEAM: _first_value(attributes, resource, (*team.sources, names.TEAM)) or team.default}
            )
        if names.STAMPED in resource.attributes:
            attributes.update(stamp_of(record))

    def _user_id(self, user: str) -> str:
        if self.config.user.form == "plain" or user.startswith("[user:"):
            return user
        return self.context.hasher.pseudonym("user", user)


def _first_value(attributes: Attributes, resource: Resource, keys: tuple[str, ...]) -> str:
    for key in keys:
        value = (attributes if key in attributes else resource.attributes).get(key)
        if isinstance(value, str | int) and value != "":
            return str(value)
    return ""


def _last_resort(resource: Attributes, key: str) -> str:
    return (resource.text(names.SERVICE_NAME) or "unknown_service") if key == names.AGENT_NAME else ""
