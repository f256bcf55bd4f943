"""Which attributes and names are known to hold no content."""

import re
from enum import Enum
from functools import lru_cache

from ...collector.agents import names
from ...collector.model.attributes import Attributes
from .config import is_essential
from .reasoning import NOT_STORED

# What health reads, the words of its own records, and who ran the agent.
_KNOWN_KEYS = frozenset({names.WAIT_REASON, names.WAIT_OWNER, names.OUTCOME_EVIDENCE, *names.WHO})
_KNOWN_PREFIXES = ("agent.health.", "agent.finding.", "vcs.")

# The rest is judged by the words of the key, so that it holds for keys that no adapter has seen.
_NAMED_THINGS = (
    "agent|app|client|collection|command|environment|evaluation|event|function|hook|host|method|model|module|node|operation"
    "|plugin|prompt|protocol|provider|scope|sdk|server|service|skill|subagent|system|thread|tool|workflow"
)
_LABEL_KEY = re.compile(
    r"(?:^|_)(?:ids?|uuid|hash|fingerprint|type|kind|class|category|role|version|model|provider|system|tier|speed|effort"
    r"|status|state|outcome|decision|level|mode|policy|phase|stage|source|origin|initiator|trigger|channel|op|operation"
    r"|method|route|scheme|transport|protocol|api|modality|language|timestamp|time|namespace|team|tenant|env|environment"
    r"|region|entrypoint|hook_event|score_label|(?:finish|stop)_reasons?|(?:server|peer)_address"
    rf"|(?:{_NAMED_THINGS})_name)$"
)
_MEASURE_KEY = re.compile(
    r"(?:^|_)(?:tokens?|token_count_\w+|count|length|size|bytes|ms|duration|cost|usd|attempt|sequence|port"
    r"|(?:status|exit|error)_code)$"
)
# In `tool.arguments.order_id` or `output.status`, the last word is the content's own.
_INSIDE_CONTENT = re.compile(
    r"(?:^|[.:])(?:[a-z]+_)*(?:args|arguments|param(?:eter)?s|inputs?|outputs?|results?|variables?|body|payload|data"
    r"|content|messages|documents|records|state)[.:](?!(?:mime_)?type$)",
    re.IGNORECASE,
)
_BETWEEN_WORDS = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
_LABEL = re.compile(r"[\w.:/@#+\[\]{}<>-]{0,128}", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?", re.ASCII)
_NO_CONTENT = re.compile(r"true|false|\[[a-z][a-z0-9_]*:[0-9a-f]{8}\]|", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]{2,8}|(?i:step|turn|event)|.*(?:[A-Za-z][._/][A-Za-z]|[a-z][A-Z]).*")
_LONGEST_KEY = 200


class _Holds(Enum):
    ANYTHING_SAFE = 1
    LABEL = 2
    MEASURE = 3
    UNKNOWN = 4
    CONTENT = 5


def is_safe(key: str, attributes: Attributes) -> bool:
    """Numbers and flags are safe outside content. Text is safe only as one word, under a key that names a label."""
    holds = _holds(key) if len(key) <= _LONGEST_KEY else _Holds.CONTENT
    if holds is _Holds.ANYTHING_SAFE or holds is _Holds.CONTENT:
        return holds is _Holds.ANYTHING_SAFE
    value = attributes.get(key)
    if isinstance(value, str):
        form = {_Holds.LABEL: _LABEL, _Holds.MEASURE: _NUMBER}.get(holds, _NO_CONTENT)
        return bool(form.fullmatch(value) or _NO_CONTENT.fullmatch(value))
    if isinstance(value, list):
        return holds is _Holds.LABEL and all(isinstance(item, str) and _LABEL.fullmatch(item) for item in value)
    return value is None or isinstance(value, int | float)


def safe_name(name: str, attributes: Attributes) -> str:
    """A span's or an event's name, up to its first word that could be content. Safe attributes' values are none."""
    if _LABEL.fullmatch(name):
        return name
    known = {word for key in attributes if is_safe(key, attributes) for word in attributes.text(key).split()}
    words = name.split()
    for position, word in enumerate(words):
        is_code = position == 0 and _LABEL.fullmatch(word) and _CODE.fullmatch(word)
        if not (is_code or word in known or (len(word) < 4 and word.isdigit())):
            return " ".join([*words[:position], NOT_STORED])
    return name


@lru_cache(maxsize=8192)
def _holds(key: str) -> _Holds:
    if is_essential(key) or key in _KNOWN_KEYS or key.startswith(_KNOWN_PREFIXES):
        return _Holds.ANYTHING_SAFE
    if _INSIDE_CONTENT.search(key):
        return _Holds.CONTENT
    words = _BETWEEN_WORDS.sub("_", key).lower()
    if _MEASURE_KEY.search(words):
        return _Holds.MEASURE
    return _Holds.LABEL if _LABEL_KEY.search(words) else _Holds.UNKNOWN
