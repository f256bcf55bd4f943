"""The templates, and what they may call. All that they print is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..status import Status
from ..views import formats, guide, health, text, usage, waterfall
from . import links

_GLOBALS: dict[str, Any] = {
    "links": links,
    "health": health,
    "content_advice": guide.content_advice,
    "special_advice": guide.special_advice,
    "label_of": waterfall.label,
    "KEYS": usage.KEYS,
    "OF_TOOLS": usage.OF_TOOLS,
    "zip": zip,
    "STATES": {status.value: status.label for status in Status},
}
_FILTERS: dict[str, Any] = {
    function.__name__: function
    for function in (
        *(formats.number, formats.compact, formats.cost, formats.size, formats.plural),
        *(formats.short_id, formats.short_name),
        *(formats.duration, formats.period, formats.ago, formats.clock, formats.local),
        *(text.marked, text.highlighted, text.prose, text.line, text.readable, text.gist),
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
