"""What an attribute's key decides about its value."""

import re
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from .config import RedactConfig, is_essential, wildcards
from .rules.labelled import is_of_a_person, kind_of
from .rules.labels import KINDS, Label, label_of
from .rules.secret_names import Certainty, judge_name
from .rules.values import is_opaque, looks_random

_PERSONAL_NUMBERS = {
    "phone": "phone|mobile|fax|tel",
    "ssn": "ssn|social_?security",
    "my_number": "my_?number",
    "card": "card",
}
_PERSONAL_NUMBER = re.compile(
    "(?:.*[^a-z])?(?:{})(?:.?(?:number|no))?".format(
        "|".join(f"(?P<{kind}>{words})" for kind, words in _PERSONAL_NUMBERS.items())
    )
)
_LABELS = re.compile(r"(?<![a-z])(?:(?P<address>ip|addr|address|host|forwarded.for)|(?P<version>version))\Z")
# The SDK's process detector sends the login name (`gemini-cli/edit-default`).
_LOGIN_KEY = r"process\.(?:owner|(?:real_|saved_)?user\.name)"
_NUMBER = re.compile(r"[\d\s()+.-]{7,32}")
_LONGEST_CACHED = 256


class Action(Enum):
    SCAN = "scan"
    IGNORE = "ignore"
    DROP = "drop"
    HIDE = "hide"
    HIDE_NUMBER = "hide_number"
    """Hide the value if it is a number, however it is written."""
    HIDE_RANDOM = "hide_random"
    """Hide the value if it looks like a key."""
    HIDE_PERSONAL = "hide_personal"
    """Hide the value if it is what the key says."""


class Verdict(NamedTuple):
    action: Action
    kind: str = ""
    label: bytes = b""
    """Read before the value, where that alone is ambiguous: `3.15.22.7` is an address or a version."""
    says: Label | None = None
    of_a_person: bool = False
    """The key's neighbours, or the map that it is in, are about a person."""

    def holds(self, text: str) -> bool:
        """Whether it drops or hides this value."""
        match self.action:
            case Action.HIDE_PERSONAL:
                return bool(self.says and kind_of(self.says, text, of_a_person=self.of_a_person))
            case Action.HIDE_RANDOM:
                return looks_random(text.encode(), 20) and is_opaque(text.encode())
            case Action.HIDE_NUMBER:
                return bool(_NUMBER.fullmatch(text))
            case _:
                return self.action in (Action.HIDE, Action.DROP)


SCAN = Verdict(Action.SCAN)


class KeyPolicy:
    def __init__(self, config: RedactConfig) -> None:
        self._keys = keys = config.keys
        self._kinds = config.kinds
        self._drop = wildcards(keys.drop).fullmatch
        self._pseudonymize = wildcards(keys.pseudonymize).fullmatch
        self._ignore = wildcards(keys.ignore).fullmatch
        self._allow = wildcards(("*",) if keys.allow is None else keys.allow).fullmatch
        self._cached = lru_cache(maxsize=8192)(self._decide)
        self._cached_lists = lru_cache(maxsize=512)(self._decide_list)

    def verdict(self, key: str, parent: str | None = None) -> Verdict:
        """`parent` is the dotted path of the map that a nested key is in."""
        short = len(key) + len(parent or "") < _LONGEST_CACHED
        return self._cached(key, parent) if short else self._decide(key, parent)

    def verdicts(self, keys: tuple[str, ...], parent: str | None) -> Mapping[int, Verdict]:
        """By position, for the keys of a list that decide anything. Records come in few shapes."""
        short = sum(map(len, keys)) + len(parent or "") < 16 * _LONGEST_CACHED
        return self._cached_lists(keys, parent) if short else self._decide_list(keys, parent)

    def _decide_list(self, keys: tuple[str, ...], parent: str | None) -> Mapping[int, Verdict]:
        verdicts = {
            place: verdict for place, key in enumerate(keys) if (verdict := self.verdict(key, parent)) is not SCAN
        }
        if names := [place for place, verdict in verdicts.items() if verdict.says in (Label.NAME, Label.HALF_NAME)]:
            neighbours = (label_of(key[-_LONGEST_CACHED:]) for key in keys if "." not in key or key.startswith("user."))
            if is_of_a_person(neighbours) or label_of((parent or "")[-_LONGEST_CACHED:]) in (Label.ROLE, Label.NAME):
                verdicts |= {place: verdicts[place]._replace(of_a_person=True) for place in names}
            else:
                verdicts = {place: verdict for place, verdict in verdicts.items() if place not in names}
        return verdicts

    def _decide(self, key: str, parent: str | None) -> Verdict:
        if parent is None and is_essential(key):
            if key in self._keys.pseudonymize:
                return Verdict(Action.HIDE, "id")
            return Verdict(Action.IGNORE) if self._ignore(key) else SCAN
        spellings = (key, f"{parent}.{key}") if parent else (key,)
        if any(map(self._drop, spellings)):
            return Verdict(Action.DROP)
        if any(map(self._pseudonymize, spellings)):
            return Verdict(Action.HIDE, "id")
        if parent is None and not self._allow(key):
            return Verdict(Action.DROP)
        if any(map(self._ignore, spellings)):
            return Verdict(Action.IGNORE)
        verdict = self.by_name(spellings[-1])
        return self.by_name(key) if verdict is SCAN and parent else verdict

    def by_name(self, name: str) -> Verdict:
        """What a name says of its value, whatever the user's lists say."""
        verdict = _by_name(name[-_LONGEST_CACHED:])
        if not verdict.kind or self._kinds.is_on(verdict.kind):
            return verdict
        return Verdict(Action.SCAN, label=verdict.label) if verdict.label else SCAN


@lru_cache(maxsize=1024)
def _by_name(key: str) -> Verdict:
    kind, certainty = judge_name(key.encode())
    if certainty:
        return Verdict(Action.HIDE_RANDOM if certainty is Certainty.SLIGHT else Action.HIDE, kind)
    if re.fullmatch(_LOGIN_KEY, key):
        return Verdict(Action.HIDE, "username")
    if key.lower().endswith(("cvv", "cvc")):
        return Verdict(Action.HIDE, "card")
    spelled = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()
    if number := _PERSONAL_NUMBER.fullmatch(spelled):
        return Verdict(Action.HIDE_NUMBER, number.lastgroup or "")
    ambiguous = _LABELS.search(spelled)
    label = f"{ambiguous.lastgroup}: ".encode() if ambiguous else b""
    if (says := label_of(key)) and says in KINDS:
        return Verdict(Action.HIDE_PERSONAL, KINDS[says], label, says)
    return Verdict(Action.SCAN, label=label) if label else SCAN
