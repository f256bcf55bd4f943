"""The templates, and what they may call. All that they print is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ....collector.agents import names
from ..status import Status
from ..views import formats, health, messages, text
from . import links

_GLOBALS: dict[str, Any] = {
    "links": links,
    "health": health,
    "messages": messages,
    "names": names,
    "zip": zip,
    "STATES": {status.value: status.label for status in Status},
}
_FILTERS: dict[str, Any] = {
    function.__name__: function
    for function in (
        *(formats.number, formats.compact, formats.dollars, formats.size, formats.plural, formats.short_id),
        *(formats.duration, formats.period, formats.ago, formats.clock, formats.local),
        *(text.marked, text.prose, text.line, text.readable, text.gist),
    )
}

TEMPLATES = Environment(
    loader=PackageLoader(__name__.rpartition(".")[0]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(_GLOBALS)
TEMPLATES.filters.update(_FILTERS)
