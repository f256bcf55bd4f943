"""The story that Flue is run on, and what it must give, live or recorded."""

import json

from agentcol.collector.agents import names
from support.anthropic_api import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS
from support.truth import assert_totals, final_records, turn_of, verdicts

LOOK_UP, REFUND = ({"tool": tool, "arguments": {"order": "ORD-20481"}} for tool in ("lookup_order", "refund_order"))
AUDIT = {"tool": "task", "arguments": {"agent": "auditor", "prompt": "Audit ORD-20481.", "description": "Audit"}}
PROMPTS = ["I am hana.mori@example.com. Where is ORD-20481?", "Refund it.", "Well?"]
SCRIPT = [LOOK_UP, REFUND, AUDIT, LOOK_UP, "It is sound.", "It has shipped.", *[REFUND] * 6, "I give up.", 400]


def assert_the_story_is_told(output, *, content):
    tokens = {"input_tokens_total_including_cache": INPUT_TOKENS + CACHED_TOKENS, "output_tokens": OUTPUT_TOKENS}
    calls = {"model_calls": 14, "model_errors": 1, "tool_calls": 9, "tool_errors": 7}
    assert_totals(output, calls | {key: 13 * count for key, count in tokens.items()})
    turns, calls = output.of("invoke_agent"), output.of("chat", "execute_tool")
    told = [(turn[names.AGENT_NAME], turn.get(names.AGENT_ID), turn.failed) for turn in turns]
    clerk = ("Clerk", "customer-123")
    assert told == [(*clerk, False), ("auditor", None, False), (*clerk, False), (*clerk, True)]
    assert all(call[names.AGENT_NAME] == turn_of(output, call)[names.AGENT_NAME] for call in calls)
    assert len({span[names.CONVERSATION_ID] for span in turns + calls}) == len(final_records(output)) == 1
    assert "stuck" in dict(verdicts(output))
    assert ("has shipped to [email:" in output.of("execute_tool")[0].get(names.TOOL_RESULT, "")) == content
    assert ("ORD-20481" in json.dumps([span.attributes for span in output.spans])) == content
    assert "hana.mori" not in str([span.message for span in output.spans])
