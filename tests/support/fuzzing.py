"""What must hold for any input to the decoders. Each function raises where it does not."""

import io
import json
from contextlib import suppress
from functools import cache

from google.protobuf.message import DecodeError

from agentcol.collector.config.load import load
from agentcol.collector.model.framing import json_text
from agentcol.collector.model.framing.framer import read_values
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf, salvage
from agentcol.collector.model.otlp.cut_protobuf import cut_protobuf
from agentcol.collector.model.otlp.json_lenient import read_request
from agentcol.collector.model.otlp.json_schema import parse_regular
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.replay import Replay, Source, Until


def otlp_json_holds(data):
    for signal, layout in protobuf.LAYOUTS.items():
        try:
            batch = otlp_json.decode(signal, data)
        except DecodeError as error:
            str(error).encode()
            continue
        assert_can_be_sent(signal, batch)
        if (fast := parse_regular(layout.request, data)) is not None:
            slow, rejections = read_request(layout.request, json_text.parse(data))
            assert rejections or otlp_json.encode(slow) == otlp_json.encode(fast)


def otlp_protobuf_holds(data):
    for signal in Signal:
        with suppress(DecodeError):
            list(cut_protobuf(signal, data))
        try:
            batch = salvage.decode(signal, data)
        except DecodeError:
            continue
        assert_can_be_sent(signal, batch)


def events_hold(data):
    """Also through the default processors, which must not fail on what the decoder lets in."""
    for batch in read_values(io.BytesIO(data), arrived=int):
        for raw in batch.raw:
            json.dumps(raw.value, ensure_ascii=False).encode()
            assert not json_text.too_deep(raw.value)
    stats = Stats()
    for batch in Replay(configuration(), stats, lambda *_: None).run([Source("fuzz", io.BytesIO(data))], Until()):
        for signal in Signal:
            protobuf.decode(signal, protobuf.encode(signal, batch.of_signal(signal)))
    assert not [problem.message for problem in stats.problems() if "failed with" in problem.message]


def assert_can_be_sent(signal, batch):
    request = protobuf.LAYOUTS[signal].request.FromString(protobuf.encode(signal, batch.of_signal(signal)))
    again = otlp_json.decode(signal, otlp_json.encode(request))
    assert len(again.of_signal(signal)) + len(again.rejections) >= len(batch.of_signal(signal))
    "".join(map(str, batch.rejections)).encode()


@cache
def configuration():
    return load(None)


TARGETS = {"otlp-json": otlp_json_holds, "otlp-protobuf": otlp_protobuf_holds, "events": events_hold}
