"""What the pages tell a newcomer: how to connect an agent, and how to have its content recorded."""

import re
import shlex
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

from yarl import URL

from ....collector.launch.client import DEFAULT_ENDPOINT, TOKEN_VARIABLE
from ....collector.network.bearer_token import BearerTokenConfig
from ....collector.plugins.components import Context, Receiver
from ....collector.plugins.registry import Group, available
from ....collector.plugins.stats import Stat
from ....collector.receivers.otlp.config import OtlpReceiverConfig

_EVERY_ADDRESS = ("0.0.0.0", "::")
_ANY_RUNTIME = "Turn on the recording of content in the agent's telemetry settings."
_HELLO = '{"agent": "hello", "type": "progress", "value": 1}'


class Guide(NamedTuple):
    listening: list[str]
    url: str
    """Of OTLP/HTTP, as the visitor reaches it. Empty if no receiver serves that."""
    token: BearerTokenConfig | None
    """How that receiver wants a token. The token itself is never shown."""
    clients: list[str]
    accepted: float

    @classmethod
    def of(cls, context: Context, visited_host: str) -> "Guide":
        listening: list[str] = []
        url, token = "", None
        for receiver in context.receivers.values():
            listening += receiver.describe()
            if not url and (found := re.search(r"https?://\S+", " ".join(receiver.describe()))):
                bound = URL(found[0])
                url = str(bound.with_host(visited_host) if bound.host in _EVERY_ADDRESS else bound)
                token = _token(receiver, context)
        return cls(listening, url, token, sorted(available(Group.CLIENTS)), context.stats.total(Stat.ACCEPTED))

    def command(self, start: str, end: str = "") -> str:
        option = "" if self.url == DEFAULT_ENDPOINT else f" --endpoint {shlex.quote(self.url)}"
        return f"agentcol {start}{option} {end}".strip()

    @property
    def environment(self) -> str:
        lines = [f"OTEL_EXPORTER_OTLP_ENDPOINT={shlex.quote(self.url)}", "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"]
        if self.token:
            lines.append(f'OTEL_EXPORTER_OTLP_HEADERS="{self.token.header}={quote(self._scheme)}${TOKEN_VARIABLE}"')
        return "\n".join(f"export {line}" for line in lines)

    @property
    def curl(self) -> str:
        header = [f'-H "{self.token.header}: {self._scheme}${TOKEN_VARIABLE}"'] if self.token else []
        return " \\\n  ".join((f"curl {shlex.quote(self.url + '/v1/events')}", *header, f"-d '{_HELLO}'"))

    @property
    def _scheme(self) -> str:
        return f"{self.token.scheme} ".lstrip() if self.token else ""


def _token(receiver: Receiver[Any], context: Context) -> BearerTokenConfig | None:
    http = receiver.config.protocols.http if isinstance(receiver.config, OtlpReceiverConfig) else None
    config = context.extensions[http.auth.authenticator].config if http and http.auth else None
    return config if isinstance(config, BearerTokenConfig) else None


def content_advice(source: str, part: str = "") -> str:
    """How to have a runtime send content, or why it cannot. The parts are those of `Adapter.missing_parts`."""
    advice = _advice()
    return advice.get(f"{source} {part}") or advice.get(source) or _ANY_RUNTIME


def advice_on(parts: Collection[str], sources: Collection[str]) -> list[str]:
    """Where even the messages are missing, a runtime's general advice covers the rest."""
    wanted = [""] if "messages" in parts else parts
    return list(dict.fromkeys(content_advice(source, part) for source in sorted(sources) for part in wanted))


def special_advice(source: str, part: str) -> str:
    """Empty unless the runtime's usual switches leave this part out."""
    return _advice().get(f"{source} {part}", "")


@cache
def _advice() -> Mapping[str, str]:
    """Only its adapter knows a runtime's switches."""
    return {name: text for point in available(Group.ADAPTERS).values() for name, text in point.load().advice().items()}
