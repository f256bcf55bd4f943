"""What `tests/interop/ai_sdk/providers.cjs` must give, live or recorded."""

from agentcol.collector.agents import names

PROVIDERS = ("anthropic", "bedrock", "google", "openai", "xai", "deepseek")


def assert_whole_counts(output):
    calls = {call[names.AGENT_NAME]: call for call in output.of("chat")}
    expected = {f"{provider}-{way}": (3000, 100) for provider in PROVIDERS for way in ("generate", "stream")}
    expected["bedrock-generate"] = (2000, 100)  # Nothing on its span has the 1,000 tokens read from the cache.
    assert {name: (call[names.INPUT_TOKENS], call[names.OUTPUT_TOKENS]) for name, call in calls.items()} == expected
    uncached = {name for name, call in calls.items() if call.get(names.CACHE_READ_TOKENS) != 1000}
    assert uncached == {"bedrock-generate", "openai-generate", "xai-generate"}
    millionths = 1500 * 3 + 1000 * 0.3 + 300 * 3.75 + 200 * 6 + 100 * 15
    assert {calls[f"anthropic-{way}"][names.COST] for way in ("generate", "stream")} == {millionths / 1e6}
    totals = {turn[names.AGENT_NAME]: turn[names.TOTAL_INPUT_TOKENS] for turn in output.of("invoke_agent")}
    assert totals == {name: given for name, (given, _) in expected.items()}
