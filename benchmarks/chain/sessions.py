"""New conversations made from the recordings: fresh ids, times, personal data and pasted text."""

import json
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, cast

import msgspec

from agentcol.collector.model.framing.framer import JSON_KEYS
from agentcol.collector.model.records import Signal

RECORDINGS = Path(__file__).parents[2] / "tests" / "recordings"

_SIGNALS = {JSON_KEYS[signal]: signal for signal in (Signal.TRACES, Signal.LOGS)}
_IDS = re.compile(
    r'(?<=Id":")[0-9a-f]{16,32}(?=")|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'
    r"|(?:toolu|req)_01\w+|call_\d\w+|(?:chatcmpl-|resp_|msg_)mock\d+|ORD-[\d-]*\d"
)
_TIMES = re.compile(r'(?<=UnixNano":")\d+')
# A phrase of the user's prompt or of a tool's result, in each runtime's recordings.
_PASTE_AT = ("Check order", "shipped", "Please refund", "2026-11-01 parcel scan 0037")
_BYTES_BETWEEN_ADDRESSES = 20_000


@dataclass(frozen=True)
class Recording:
    text: str
    truth: dict[str, Any]

    @classmethod
    @cache
    def named(cls, name: str) -> "Recording":
        """Its spans and log events, without its metrics."""
        lines = (RECORDINGS / f"{name}.jsonl").read_text().splitlines()
        text = "\n".join(line for line in lines if next(iter(json.loads(line))) in _SIGNALS)
        # Rotel refuses the short spelling of an empty list.
        text = text.replace('"arrayValue":{}', '"arrayValue":{"values":[]}')
        return cls(text, json.loads((RECORDINGS / f"{name}.truth.json").read_text()))


@dataclass(frozen=True)
class Session:
    requests: list[tuple[Signal, list[dict[str, Any]]]]
    """Each as its client sent it: the OTLP/JSON list of resources."""
    conversations: list[str]
    personal: list[str]
    output_tokens: int


class Author:
    """Writes sessions. The same seed gives the same ones, but for their times."""

    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._lines = cycle(_source_lines())

    def session(
        self, recording: Recording, end: int, *, personal: bool, span_bytes: int = 0, conversation: str = ""
    ) -> Session:
        """A session that ends at `end`. With `span_bytes`, text is pasted in until that is the mean span's size."""
        truth = recording.truth
        named = (old for old in truth["conversation_ids"] if old in recording.text)
        conversations = {old: conversation or self.like(old) for old in named}
        values = {old: self._personal(old) if personal else self._word() for old in truth["must_not_leak"]}
        fresh = {old: self.like(old) for old in sorted(set(_IDS.findall(recording.text)))} | conversations | values
        text = re.sub("|".join(map(re.escape, [*conversations, *values])), lambda old: fresh[old[0]], recording.text)
        text = _IDS.sub(lambda old: fresh.get(old[0], old[0]), text)
        shift = end - max(map(int, _TIMES.findall(text)))
        text = _TIMES.sub(lambda time: str(int(time[0]) + shift), text)
        requests = [msgspec.json.decode(line) for line in text.split("\n")]
        planted = list(values.values()) if personal else []
        if span_bytes:
            size = span_bytes * text.count('"startTimeUnixNano"') // sum(map(text.count, _PASTE_AT))
            pastes = {phrase: self._document(size, planted) for phrase in _PASTE_AT if phrase in text}
            requests = _paste(requests, pastes)
        sent = [(_SIGNALS[key], resources) for request in requests for key, resources in request.items()]
        return Session(sent, list(conversations.values()), planted, truth["output_tokens"])

    def with_fresh_ids(self, text: str) -> str:
        fresh = {old: self.like(old) for old in sorted(set(_IDS.findall(text)))}
        return _IDS.sub(lambda old: fresh[old[0]], text)

    def like(self, old: str) -> str:
        """An id of the same form."""
        if re.fullmatch(r"[0-9a-f-]+", old):
            return "-".join(self._hex(len(part)) for part in old.split("-"))
        if old.startswith("ORD-"):
            return f"ORD-{self._digits(6)}"
        return re.split(r"(?<=[_-])", old)[0] + "x" + self._hex(20)

    def _personal(self, old: str) -> str:
        if "@" in old:
            return self.address()
        if old.startswith("4111"):
            digits = f"4{self._digits(14)}"
            total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(digits))
            return " ".join(re.findall("....", f"{digits}{-total % 10}"))
        if "555-" in old:
            return old[:-4] + self._digits(4)
        if old.startswith("GB"):
            account = self._digits(14)
            return f"GB{98 - int(f'32142829{account}161100') % 97:02}WEST{account}"
        if old.startswith("203.0."):
            return f"203.0.{self._random.randrange(100, 255)}.{self._random.randrange(100, 255)}"
        if re.fullmatch(r"\d{3}-\d\d-\d{4}", old):
            return f"{old[:-4]}1{self._digits(3)}"
        return old[:-16] + self._hex(16)

    def address(self) -> str:
        return f"{self._word()}.{self._word()}@example.com"

    def _document(self, size: int, planted: list[str]) -> str:
        """Code and prose that no earlier document had, with an e-mail address now and then."""
        lines: list[str] = []
        written = 0
        while written < size:
            lines.append(next(self._lines))
            if (written + len(lines[-1])) // _BYTES_BETWEEN_ADDRESSES > written // _BYTES_BETWEEN_ADDRESSES:
                planted.append(self.address())
                written += len(lines[-1])
                lines.append(f"# Ask {planted[-1]} about this.\n")
            written += len(lines[-1])
        return "".join(lines)

    def _word(self) -> str:
        return "".join(self._random.choices("abcdefghijklmnopqrstuvwxyz", k=8))

    def _hex(self, length: int) -> str:
        return self._random.randbytes(length).hex()[:length]

    def _digits(self, length: int) -> str:
        return "".join(self._random.choices("0123456789", k=length))


def _paste(value: Any, pastes: dict[str, str]) -> Any:
    """Put each text after its phrase, at any depth of JSON within JSON."""
    if isinstance(value, dict):
        return {key: _paste(item, pastes) for key, item in cast(dict[str, Any], value).items()}
    if isinstance(value, list):
        return [_paste(item, pastes) for item in cast(list[Any], value)]
    if not isinstance(value, str) or not any(phrase in value for phrase in pastes):
        return value
    try:
        return msgspec.json.encode(_paste(json.loads(value), pastes)).decode()
    except ValueError:
        return re.sub("|".join(pastes), lambda phrase: f"{phrase[0]}\n{pastes[phrase[0]]}", value)


def _source_lines() -> Iterator[str]:
    """Python's own library, which every machine has, stands in for the files that a coding agent reads."""
    library = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "test", "tests", "idle_test", "encodings"}
    for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")], key=lambda path: path.name):
        if left_out.isdisjoint(path.relative_to(library).parts):
            yield from path.read_text(errors="replace").splitlines(keepends=True)
