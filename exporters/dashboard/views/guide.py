"""What the pages tell a newcomer: how to connect an agent, and how to have its content recorded."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ....collector.launch.client import DEFAULT_ENDPOINT
from ....collector.plugins.components import Context
from ....collector.plugins.registry import Group, available
from ....collector.plugins.stats import Stat


class Guide(NamedTuple):
    listening: list[str]
    url: str
    """Of OTLP/HTTP, as this machine reaches it. Empty if no receiver serves that."""
    clients: list[str]
    accepted: float

    @classmethod
    def of(cls, context: Context) -> "Guide":
        listening = [line for receiver in context.receivers.values() for line in receiver.describe()]
        url = re.search(r"https?://\S+", " ".join(listening))
        local = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//127.0.0.1:", url[0]) if url else ""
        return cls(listening, local, sorted(available(Group.CLIENTS)), context.stats.total(Stat.ACCEPTED))

    @property
    def endpoint_option(self) -> str:
        return "" if self.url == DEFAULT_ENDPOINT else f" --endpoint {self.url}"


def content_advice(sources: Collection[str]) -> list[str]:
    """Only its adapter knows a runtime's switches."""
    advice = {
        name: text for point in available(Group.ADAPTERS).values() for name, text in point.load().advice().items()
    }
    return list(dict.fromkeys(filter(None, map(advice.get, sorted(sources)))))
