"""Holding a replay to its recording's truth file."""

import json
from collections import Counter

from agentcol.collector.agents import names

CALLS = (*names.MODEL_OPERATIONS, "execute_tool")


def truth_of(recording):
    """The ledger beside `NAME.jsonl` or `NAME.FORMAT.jsonl`."""
    candidates = (recording.with_suffix(".truth.json"), recording.with_suffix("").with_suffix(".truth.json"))
    return json.loads(next(path for path in candidates if path.exists()).read_text())


def totals(output):
    """What the spans add up to, under the truth file's names."""
    models, tools = output.of(*names.MODEL_OPERATIONS), output.of("execute_tool")
    return {
        "input_tokens_total_including_cache": output.total(names.INPUT_TOKENS),
        "output_tokens": output.total(names.OUTPUT_TOKENS),
        "cache_read_tokens": output.total(names.CACHE_READ_TOKENS),
        "model_calls": len(models),
        "model_errors": sum(span.failed for span in models),
        "tool_calls": len(tools),
        "tool_errors": sum(span.failed for span in tools),
        "tools": Counter(span.get(names.TOOL_NAME) for span in tools),
        "conversation_ids": {s[names.CONVERSATION_ID] for s in output.spans if names.CONVERSATION_ID in s},
    }


def assert_totals(output, truth, **instead):
    """`instead` gives what the format can show where that is not the truth."""
    found = totals(output)
    expected = {key: value for key, value in (truth | instead).items() if key in found}
    for key, collect in (("tools", Counter), ("conversation_ids", set)):
        if key in expected:
            expected[key] = collect(expected[key])
    assert {key: found[key] for key in expected} == expected


def assert_private(output, truth):
    text = json.dumps([json.loads(line) for line in output.text.splitlines()], ensure_ascii=False)
    assert [value for value in truth["must_not_leak"] if value in text] == []
    assert [value for value in truth["must_survive"] if value not in text] == []


def final_records(output):
    """The last health record of each run, in the order in which they began."""
    last = {(record[names.AGENT_NAME], record[names.RUN_ID]): record for record in output.health}
    replaced = set()
    for record in output.health:
        if "agent.health.replaces.run" in record:  # A run may get an earlier name back.
            replaced.add((record.get("agent.health.replaces.agent"), record["agent.health.replaces.run"]))
            replaced.discard((record[names.AGENT_NAME], record[names.RUN_ID]))
    return [record for run, record in last.items() if run not in replaced]


def final_states(output):
    return [(record["agent.health.state"], record["agent.health.reason"]) for record in final_records(output)]


def verdicts(output):
    """Each run's states with their reasons, in order."""
    return [(record["agent.health.state"], record["agent.health.reason"]) for record in output.health]


def turn_of(output, span):
    while span and span.operation != "invoke_agent":
        span = output.parent(span)
    return span
