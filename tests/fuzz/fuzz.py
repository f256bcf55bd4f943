"""Fuzz one decoder with atheris: `fuzz.py TARGET [libFuzzer's options]`. `make fuzz` runs them all.

The corpus and any failing input are kept under .tools/fuzz/. Once mended, a failure joins the decoder's tests.
"""

import json
import logging
import random
import sys
from pathlib import Path

import atheris

TESTS = Path(__file__).parents[1]
sys.path.insert(0, str(TESTS))

with atheris.instrument_imports(include=["agentcol"]):
    from agentcol.collector.model.framing.framer import otlp_signals
    from agentcol.collector.model.otlp import json as otlp_json
    from agentcol.collector.model.otlp import protobuf
    from support import fuzzing

    # Processors and adapters are imported at their first use, which must fall within this block.
    fuzzing.events_hold(b"{}")

ODD = [None, True, "", "null", "NaN", "\ud800", "\0", "-1", "1e999", -1, 0.5, 2**31, 2**63, 2**64, 10**400, 1e308]
ODD += [float("nan"), float("inf"), [], [None], [[]], {}, {"": {}}, "9999-12-31T23:59:59Z", "ab" * 8, "ab" * 16]


def shortened(value, kept):
    if isinstance(value, dict):
        return {key: shortened(item, 30 if key == "attributes" else 2) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item, 2) for item in value[:kept]]
    return value[:80] if isinstance(value, str) else value


def seeds(target):
    for path in sorted([*TESTS.glob("recordings/*/*.jsonl"), *TESTS.glob("recordings/*/*.ndjson")]):
        lines = [json.dumps(shortened(json.loads(line), 2)).encode() for line in path.read_bytes().splitlines() if line]
        sample = lines[:: len(lines) // 3 + 1]
        if target == "events":
            # A log file's first line tells its format.
            yield from (
                sample if otlp_signals(lines[0]) else (b"\n".join(each) for each in (lines[:8], lines[:1] + lines[-8:]))
            )
            continue
        for line in sample:
            for signal in otlp_signals(line):
                records = otlp_json.decode(signal, line).of_signal(signal)
                yield line if target == "otlp-json" else protobuf.encode(signal, records)


def mutate(data, max_size, seed):
    """Changed bytes are seldom still JSON, so half of the changes put an odd value in a value's place."""
    chance = random.Random(seed)
    try:
        values = [json.loads(line) for line in data.splitlines()]
    except (ValueError, RecursionError):
        values = []
    if not values or chance.random() < 0.5:
        return atheris.Mutate(data, max_size)
    places, pending = [], [values]
    while pending:
        container = pending.pop()
        for key in container if isinstance(container, dict) else range(len(container)):
            places.append((container, key))
            if isinstance(container[key], dict | list):
                pending.append(container[key])
    (container, key), (other, other_key) = chance.choice(places), chance.choice(places)
    container[key] = chance.choice(ODD) if chance.random() < 0.8 else json.loads(json.dumps(other[other_key]))
    return "\n".join(map(json.dumps, values)).encode()[:max_size]


def main():
    program, target, *options = sys.argv
    corpus = TESTS.parent / ".tools" / "fuzz" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    logging.disable()
    arguments = [program, str(corpus), f"-artifact_prefix={corpus}-", "-max_len=16384", "-timeout=20", *options]
    atheris.Setup(arguments, fuzzing.TARGETS[target], custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
