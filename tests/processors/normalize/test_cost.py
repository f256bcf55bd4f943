import json
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from agentcol.collector.agents import names
from agentcol.collector.config.load import loads
from agentcol.collector.config.problems import ConfigError
from agentcol.processors.normalize.cost.rates import Usage
from agentcol.processors.normalize.cost.table import PriceTable
from support.agent_spans import NOW, chat, request
from support.replay import RECORDINGS, complete, replay

WHEN = datetime.fromtimestamp(NOW // 10**9, UTC)
USAGE = {
    names.INPUT_TOKENS: 3000,
    names.CACHE_READ_TOKENS: 1000,
    names.CACHE_CREATION_TOKENS: 500,
    names.OUTPUT_TOKENS: 100,
}


def with_prices(*prices):
    return "processors: " + json.dumps({"normalize": {"prices": prices}, "assemble": {}})


def cost_of(model, provider=None, config="processors: {normalize: }", **more):
    attributes = {names.REQUEST_MODEL: model, names.PROVIDER: provider, **USAGE, **more}
    [span] = replay([request(chat(1, attributes))], config=config).spans
    assert (names.COST_ESTIMATED in span) == (names.COST in span and names.COST not in more)
    return span.get(names.COST)


def published(model, provider, **options):
    usage = genai_prices.Usage(input_tokens=3000, cache_read_tokens=1000, cache_write_tokens=500, output_tokens=100)
    price = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=WHEN, **options)
    return pytest.approx(float(price.total_price))


def test_cached_tokens_have_their_own_rates():
    assert cost_of("claude-sonnet-4-5", "anthropic") == pytest.approx((1500 * 3 + 1000 * 0.3 + 500 * 3.75 + 1500) / 1e6)


@pytest.mark.parametrize("input_tokens", [3000, 900_000])
def test_the_sum_is_the_library_s_for_every_model_that_is_priced_by_tokens(input_tokens):
    usage = Usage(input_tokens, 100, 1000, 500, 40)
    theirs = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=100,
        cache_read_tokens=1000,
        cache_write_tokens=500,
        output_reasoning_tokens=40,
    )
    table, compared = PriceTable(), 0
    for provider in (each for each in providers if each.id != "openrouter"):  # Its thousand would take seconds.
        for model in provider.models:
            if rates := table.rates(provider.id, (model.id.lower(),), usage, NOW, ""):
                price = genai_prices.calc_price(theirs, model.id, provider_id=provider.id, genai_request_timestamp=WHEN)
                assert rates.cost(usage) == pytest.approx(float(price.total_price)), (provider.id, model.id)
                compared += 1
    assert compared > 500


@pytest.mark.parametrize(
    ("model", "provider", "seller"),
    [
        ("gpt-4o", None, "openai"),
        ("GPT-4o", "azure.ai.openai", "azure"),
        ("gemini-2.5-flash", "gcp.gen_ai", "google"),
        ("gemini-2.5-flash", "vertex_ai", "google"),
        ("grok-3", "xai", "x-ai"),
        ("mistral-large-latest", "mistral_ai", "mistral"),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "aws.bedrock", "aws"),
    ],
)
def test_each_conventional_provider_is_found(model, provider, seller):
    assert cost_of(model, provider) == published(model, seller)


def test_the_model_that_answered_comes_before_the_one_that_was_asked_for():
    assert cost_of("gpt-4o", "openai", **{names.RESPONSE_MODEL: "gpt-4o-mini"}) == published("gpt-4o-mini", "openai")
    assert cost_of("gpt-4o", "openai", **{names.RESPONSE_MODEL: "deployment-7"}) == published("gpt-4o", "openai")


def test_a_service_tier_has_its_own_price():
    model = "gpt-5"
    flexible = cost_of(model, "openai", **{"openai.response.service_tier": "flex"})
    assert flexible == published(model, "openai", price_context={"service_tier": "flex"})
    assert flexible < cost_of(model, "openai")


@pytest.mark.parametrize(
    ("model", "provider"),
    [("our-own-model", None), ("gpt-4o", "ollama"), ("whisper-1", "openai"), ("gpt-4o" * 99, None)],
)
def test_without_a_known_price_there_is_no_cost(model, provider):
    assert cost_of(model, provider) is None


def test_a_call_without_usage_has_no_cost():
    assert cost_of("gpt-4o", **dict.fromkeys(USAGE)) is None


def test_the_user_s_first_matching_price_wins():
    config = with_prices(
        {"model": "gpt-4o", "provider": "azure.*", "input": 0, "output": 0},
        {"model": "GPT-4*", "input": 2, "output": 10, "cache_read": 0.5},
        {"model": "big[1m]", "input": 1, "output": 1, "cache_write": 3},
    )
    assert cost_of("gpt-4o", "azure.ai.openai", config) == 0
    assert cost_of("gpt-4o", "openai", config) == pytest.approx((2000 * 2 + 1000 * 0.5 + 100 * 10) / 1e6)
    assert cost_of("big[1m]", "ollama", config) == pytest.approx((2500 + 500 * 3 + 100) / 1e6)
    assert cost_of("gpt-5", "openai", config) == published("gpt-5", "openai")


def test_a_reported_cost_stays():
    config = with_prices({"model": "*", "input": 1000, "output": 1000})
    assert cost_of("gpt-4o", "openai", config, **{names.COST: 0.25}) == 0.25


def test_a_cost_that_an_event_reports_replaces_the_estimate_on_its_span():
    output = replay(
        RECORDINGS / "claude-code/detailed-traces.jsonl",
        config=with_prices({"model": "*", "input": 9e3, "output": 9e3}),
    )
    reported = sum(event["cost_usd"] for event in output.events if event.name == "api_request")
    assert output.total(names.COST) == pytest.approx(reported)
    assert not any(names.COST_ESTIMATED in span for span in output.spans)


def test_the_user_s_price_replaces_a_library_s_own_estimate():
    output = replay(
        RECORDINGS / "pydantic-ai/openai.jsonl", config=with_prices({"model": "*", "input": 1, "output": 1})
    )
    assert output.total(names.COST) == pytest.approx((5575 + 181) / 1e6)


@pytest.mark.parametrize("rate", ["-1", ".inf", ".nan", "cheap"])
def test_a_price_must_be_an_amount(rate):
    with pytest.raises(ConfigError):
        loads(
            complete(f"processors: {{normalize: {{prices: [{{model: m, input: 1, output: 1, cache_read: {rate}}}]}}}}")
        )


def test_the_table_is_loaded_when_it_is_first_needed_and_opens_no_socket():
    program = f"""
import sys
sys.path.append({str(RECORDINGS.parent)!r})
sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
from support.replay import RECORDINGS, replay
for name in ("claude-code/edit-default", "openinference/langgraph"):
    output = replay(RECORDINGS / f"{{name}}.jsonl", config="processors: {{normalize: , assemble: }}")
    print(output.total({names.COST!r}) > 0, "genai_prices" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["True False", "True True"]
