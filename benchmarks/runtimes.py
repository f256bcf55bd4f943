"""What descriptions cost `normalize`, and how far the general path gets without them.

python benchmarks/runtimes.py    takes about a minute; exits 1 if twenty more runtimes add 5% or more
"""

import gc
import random
import sys
import time
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from msgspec.structs import replace

from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.model.otlp import json, protobuf
from agentcol.collector.plugins.components import Context
from agentcol.collector.plugins.stats import Stats
from agentcol.processors.normalize.adapters.mapping import adapter
from agentcol.processors.normalize.adapters.mapping.built_in import descriptions
from agentcol.processors.normalize.config import NormalizeConfig
from agentcol.processors.normalize.processor import Normalize
from support.frameworks import FRAMEWORKS, path_of, shortfalls
from support.replay import RECORDINGS, otlp_requests, replay

MORE, ROUNDS, MOST_ADDED = 20, 100, 0.05
TRAFFIC = (
    "claude-code/subagent",
    "ai-sdk/v7-subagent",
    "openinference/openai-agents-doubled",
    "frameworks/langfuse/basic",
)


def normalizer(mappings):
    """A user's mappings are asked before all adapters, so they cost the most."""
    return Normalize(NormalizeConfig(mappings=tuple(mappings)), Context("normalize", Stats(), Hasher(b"key")))


def seconds(normalize, signal, data):
    batch = protobuf.decode(signal, data)
    began = time.process_time()
    normalize.process(batch, None)
    return time.process_time() - began


def added_cost():
    """For each setting, the sum of each request's least CPU time, over rounds in a random order."""
    requests = [
        (signal, protobuf.encode(signal, json.decode(signal, line).of_signal(signal)))
        for name in TRAFFIC
        for signal, line in otlp_requests(RECORDINGS / f"{name}.jsonl")
    ]
    built_in = descriptions()
    copies = [replace(built_in[n % len(built_in)][0], name=f"more-{n}") for n in range(MORE)]
    settings = {
        "the built-in runtimes": [],
        f"{MORE} more, each known by its scope": [replace(each, match={"$scope": (each.name,)}) for each in copies],
        f"{MORE} more, each known by an attribute": [replace(each, match={each.name: ("*",)}) for each in copies],
        f"{MORE} more, each known by its service": [
            replace(each, match={"service.name": (each.name,)}) for each in copies
        ],
    }
    processors = {label: normalizer(more) for label, more in settings.items()}
    gc.disable()
    times = {(label, request): [] for label in processors for request in requests}
    for _ in range(ROUNDS):
        for label, request in random.sample(list(times), len(times)):
            times[label, request].append(seconds(processors[label], *request))
        gc.collect()
    least = [sum(min(times[label, request]) for request in requests) for label in processors]
    for label, taken in zip(settings, least, strict=True):
        print(f"{label}: {taken * 1000:.2f} ms of CPU, {taken / least[0] - 1:+.1%}")
    return max(least) / least[0] - 1


def general_path():
    """Pydantic AI, which drives the MCP recording, keeps its description: it is no new runtime."""
    kept = [each for each in descriptions() if each[0].name == "pydantic-ai"]
    with patch.object(adapter, "descriptions", lambda: kept):
        outputs = {name: replay(path_of(name)) for name in FRAMEWORKS}
    wrong = {name: shortfalls(name, output) for name, output in outputs.items()}
    for name, keys in wrong.items():
        print(f"{name}: {', '.join(keys) or 'right'}")
    counted = sum({"input_tokens_total_including_cache", "output_tokens"}.isdisjoint(keys) for keys in wrong.values())
    right = sum(not keys for keys in wrong.values())
    print(f"Without descriptions, {right} of {len(wrong)} recordings are right; {counted} have the right tokens.")


if __name__ == "__main__":
    general_path()
    sys.exit(added_cost() >= MOST_ADDED)
