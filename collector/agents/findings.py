"""The `agent.finding` event: what `findings` writes, and the dashboard and `webhook` read."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

import msgspec

from ..model.attributes import Value, stringify
from ..model.records import EventRecord
from . import names

SCOPE = "agentcol.findings"
PREFIX = f"{names.FINDING_EVENT}."


class FindingKind(StrEnum):
    SECRET = "secret"
    ACTION = "action"


class Place(StrEnum):
    """Where a secret was seen."""

    PROMPT = "prompt"
    FILE = "file"
    COMMAND = "command"
    TOOL = "tool"
    REPLY = "reply"


class Approval(StrEnum):
    APPROVED = "approved"
    DENIED = "denied"
    UNANSWERED = "unanswered"
    NONE = "none"


_PLACES: dict[str, str] = {
    Place.PROMPT: "in a prompt",
    Place.FILE: "in a file",
    Place.COMMAND: "in a command or its output",
    Place.TOOL: "in a tool call",
    Place.REPLY: "in a reply",
}
_APPROVALS: dict[str, str] = {
    Approval.APPROVED: "approved",
    Approval.DENIED: "denied",
    Approval.UNANSWERED: "asked for, with no answer reported",
    Approval.NONE: "no approval reported",
}


class Finding(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Each field is stored and sent under the name of its attribute. None holds content."""

    id: str = msgspec.field(name=PREFIX + "id", default="")
    kind: FindingKind = msgspec.field(name=PREFIX + "kind")
    rule: str = msgspec.field(name=PREFIX + "rule")
    tag: str = msgspec.field(name=PREFIX + "tag", default="")
    place: str = msgspec.field(name=PREFIX + "place", default="")
    approval: str = msgspec.field(name=PREFIX + "approval", default="")
    approver: str = msgspec.field(name=PREFIX + "approver", default="")
    """`user` if the run's user was asked. It holds no id, which a gateway would have to stamp anew."""
    imported: bool = msgspec.field(name=PREFIX + "imported", default=False)
    agent: str = msgspec.field(name=names.AGENT_NAME, default="")
    run: str = msgspec.field(name=names.RUN_ID, default="")
    session: str = msgspec.field(name=names.CONVERSATION_ID, default="")
    tool: str = msgspec.field(name=names.TOOL_NAME, default="")
    call: str = msgspec.field(name=names.TOOL_CALL_ID, default="")
    user: str = msgspec.field(name=names.USER_ID, default="")
    team: str = msgspec.field(name=names.TEAM, default="")
    host: str = msgspec.field(name=names.HOST, default="")
    repo: str = msgspec.field(name=names.REPOSITORY, default="")

    def attributes(self) -> dict[str, Value]:
        return msgspec.to_builtins(self)

    def detail(self, user: str = "") -> str:
        """`user` is what to call the run's user."""
        if self.kind is FindingKind.SECRET:
            return f"{self.tag} {_PLACES.get(self.place, '')}".strip()
        by = f" by {user or self.user or 'the user'}" if self.approver else ""
        return _APPROVALS.get(self.approval, self.approval) + by

    def summary(self, user: str = "") -> str:
        if self.kind is FindingKind.SECRET:
            return f"A credential ({self.rule}) was seen, {self.detail()}. Rotate it."
        what = f"A call of {self.tool}" if self.tool else "The run"
        return f"{what} matched the rule {self.rule} ({self.detail(user)})."


def findings_in(events: Iterable[EventRecord]) -> Iterator[tuple[EventRecord, Finding]]:
    """Of a kind that this release knows."""
    for event in events:
        if event.message.event_name == names.FINDING_EVENT:
            values = {key: stringify(event.lookup(key)) for key in Finding.__struct_encode_fields__}
            if values[PREFIX + "id"] and values[PREFIX + "kind"] in tuple(FindingKind):
                imported = {PREFIX + "imported": event.attributes.flag(PREFIX + "imported") is True}
                yield event, msgspec.convert(values | imported, Finding)
