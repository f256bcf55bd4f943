"""Conversations that no collector has seen before: the OTLP recordings, with new ids and moved to the present."""

import hashlib
import json
import re
import secrets
import time
from functools import cache

from agentcol.collector.model.framing.framer import otlp_signals
from support.replay import RECORDINGS
from support.truth import truth_of

_IDS = r'(?<=Id":")[0-9a-f]{16,32}(?=")|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'
_TIMES = re.compile(r'(?<=UnixNano":")\d{19}')


class Conversation:
    def __init__(self, recording):
        self.name = f"{recording.parent.name}/{recording.stem}"
        self.truth = truth_of(recording)
        lines = (json.dumps(json.loads(line), separators=(",", ":")) for line in recording.read_bytes().splitlines())
        named = [re.escape(id) for id in self.truth.get("conversation_ids", ()) if id]
        changing = re.compile(f"({'|'.join([*named, _IDS])})")
        self._requests = [(otlp_signals(line.encode())[0], line) for line in lines]
        self._end = max(int(found) for _, line in self._requests for found in _TIMES.findall(line))
        self._requests = [(signal, changing.split(line)) for signal, line in self._requests]

    def anew(self):
        """Its requests, as (signal, OTLP/JSON). It has just ended."""
        salt, shift = secrets.token_hex(8), time.time_ns() - self._end
        for signal, parts in self._requests:
            text = "".join(_renamed(part, salt) if number % 2 else part for number, part in enumerate(parts))
            yield signal, _TIMES.sub(lambda found: str(int(found[0]) + shift), text).encode()

    def send_to(self, collector):
        for signal, body in self.anew():
            assert collector.post(f"/v1/{signal}", body).status == 200


def _renamed(id, salt):
    """Another id of the same shape."""
    digits = iter(hashlib.shake_128((salt + id).encode()).hexdigest(len(id)))
    return re.sub("[0-9a-f]", lambda _: next(digits), id)


@cache
def conversations():
    paths = [path for path in sorted(RECORDINGS.glob("*/*.jsonl")) if path.with_suffix(".truth.json").exists()]
    return [Conversation(path) for path in paths if path.read_bytes().startswith(b'{"resource')]
