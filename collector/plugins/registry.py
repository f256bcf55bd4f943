"""Finding components through entry points. One is imported only when it is used."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from importlib.metadata import EntryPoint, entry_points


class Group(StrEnum):
    RECEIVERS = "receivers"
    PROCESSORS = "processors"
    EXPORTERS = "exporters"
    EXTENSIONS = "extensions"
    ADAPTERS = "adapters"
    CLIENTS = "clients"
    TRANSCRIPTS = "transcripts"
    COMMANDS = "commands"


# Listing the installed packages is slow, so it is done once for all groups.
_installed = cache(entry_points)


@cache
def available(group: Group) -> Mapping[str, EntryPoint]:
    return {point.name: point for point in _installed().select(group=f"agentcol.{group}")}
