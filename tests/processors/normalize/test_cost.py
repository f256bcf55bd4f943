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
from agentcol.processors.normalize.cost.rates import cost
from agentcol.processors.normalize.cost.table import PriceTable
from support.agent_spans import NOW, chat, request
from support.replay import RECORDINGS, complete, replay

FAULTS = RECORDINGS.parent / "faults/runtimes"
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
    counts = {
        (names.INPUT_TOKENS, "input_tokens"): input_tokens,
        (names.OUTPUT_TOKENS, "output_tokens"): 100,
        (names.CACHE_READ_TOKENS, "cache_read_tokens"): 1000,
        (names.CACHE_CREATION_TOKENS, "cache_write_tokens"): 500,
        (names.CACHE_CREATION_1H_TOKENS, "cache_write_1h_tokens"): 200,
        (names.REASONING_TOKENS, "output_reasoning_tokens"): 40,
    }
    usage = {ours: count for (ours, _), count in counts.items()}
    theirs = genai_prices.Usage(**{key: count for (_, key), count in counts.items()})
    table, compared = PriceTable(), 0
    for provider in (each for each in providers if each.id != "openrouter"):  # Its thousand would take seconds.
        for model in provider.models:
            if rates := table.rates(provider.id, (model.id.lower(),), usage, NOW, ""):
                price = genai_prices.calc_price(theirs, model.id, provider_id=provider.id, genai_request_timestamp=WHEN)
                assert cost(usage, rates) == pytest.approx(float(price.total_price)), (provider.id, model.id)
                compared += 1
    assert compared > 500


def test_published_prices_change_only_on_the_minute():
    """The table looks a price up once for each minute."""
    listed = (model.prices for provider in providers for model in provider.models if isinstance(model.prices, list))
    hours = [each.constraint for prices in listed for each in prices if hasattr(each.constraint, "start_time")]
    assert {time.second for each in hours for time in (each.start_time, each.end_time)} == {0}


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


@pytest.mark.parametrize(
    ("fault", "right"),
    [("conventions-reported-cost", 0.75), ("one-hour-cache-write", 0.60153), ("audio-tokens", 0.16125)],
)
def test_the_cost_of_a_small_input(fault, right):
    assert replay(FAULTS / f"{fault}.jsonl").total(names.COST) == pytest.approx(right)


def priced(more, model="gpt-4o", provider="openai"):
    attributes = {names.REQUEST_MODEL: model, names.PROVIDER: provider, **USAGE, **more}
    [span] = replay([request(chat(1, attributes))], config="processors: {normalize: }").spans
    return span


@pytest.mark.parametrize(
    "spelling",
    [
        *({key: 0.25} for key in ("gen_ai.usage.cost", "gen_ai.usage.total_cost", "gen_ai.cost.total_cost", "cost")),
        *({key: "0.25"} for key in ("llm.cost.total", "litellm.cost.total", "acme.costUSD", "acme.total_cost_usd")),
        {"gen_ai.usage.input_cost": 0.2, "gen_ai.usage.output_cost": 0.05},
        {"gen_ai.cost.input_cost": 0.1, "gen_ai.cost.total_cost": 0.25, "gen_ai.cost.original_cost": 0.3},
        {"langfuse.observation.cost_details": '{"input": 0.2, "output": 0.05}'},
        {"mlflow.llm.cost": '{"input_cost": 0.1, "total_cost": 0.25}'},
        {"ai.response.providerMetadata": '{"openrouter": {"usage": {"cost": 0.25}}}'},
        {"ai.response.providerMetadata": '{"gateway": {"cost": "0.25"}}'},
    ],
    ids=str,
)
def test_a_reported_cost_is_taken_under_any_spelling(spelling):
    span = priced(spelling)
    assert (span[names.COST], names.COST_ESTIMATED in span) == (0.25, False)


@pytest.mark.parametrize(
    "other",
    [
        *({"gen_ai.usage.cost": value} for value in (0, -1, "NaN", "free", True)),
        {"gen_ai.usage.cost": 40, "gen_ai.usage.cost.currency": "JPY"},
        {"github.copilot.cost": 1.0},
        {"acme.session.total_cost": 12.5},
        {"acme.input_cost_usd": 0.1},
    ],
    ids=str,
)
def test_what_is_not_the_call_s_cost_in_dollars_is_passed_over(other):
    assert priced(other)[names.COST] == published("gpt-4o", "openai")


@pytest.mark.parametrize(
    "spelling",
    [
        {names.AUDIO_INPUT_TOKENS: 1200, names.AUDIO_OUTPUT_TOKENS: 80, names.AUDIO_CACHE_READ_TOKENS: 200},
        {
            f"gen_ai.usage.details.{key}_tokens": count
            for key, count in {"input_audio": 1200, "output_audio": 80, "cache_audio_read": 200}.items()
        },
        {
            "usage": '{"input_token_details": {"audio_tokens": 1200, "cached_tokens_details": {"audio_tokens": 200}},'
            ' "output_token_details": {"audio_tokens": 80}}'
        },
        {
            "acme.usageMetadata": json.dumps(
                {
                    f"{key}TokensDetails": [
                        {"modality": "TEXT", "tokenCount": 9},
                        {"modality": "AUDIO", "tokenCount": n},
                    ]
                    for key, n in {"prompt": 1200, "candidates": 80, "cache": 200}.items()
                }
            )
        },
    ],
)
def test_audio_has_its_own_rates(spelling):
    text, audio = 1000 * 4 + 800 * 0.4 + 20 * 16, 1000 * 32 + 200 * 0.4 + 80 * 64
    assert priced(spelling, "gpt-realtime")[names.COST] == pytest.approx((text + audio) / 1e6)


@pytest.mark.parametrize(
    ("model", "provider", "spelling", "context"),
    [
        ("gpt-5", "openai", {"llm.openai.service_tier": "priority"}, {"service_tier": "priority"}),
        ("gpt-5", "openai", {"openai.request.service_tier": "flex"}, {"service_tier": "flex"}),
        ("gpt-5", "openai", {"openai.request.service_tier": "flex", "openai.response.service_tier": "default"}, None),
        ("claude-sonnet-4-5", "anthropic", {"acme.usage": '{"service_tier": "batch"}'}, {"processing": "batch"}),
        ("claude-opus-4-8", "anthropic", {"speed": "fast", "service_tier": "standard"}, {"speed": "fast"}),
    ],
)
def test_the_tier_that_served_the_call_sets_its_price(model, provider, spelling, context):
    charged = priced(spelling, model, provider)[names.COST]
    assert charged == published(model, provider, price_context=context)
    assert (charged != cost_of(model, provider)) == bool(context)


def test_the_user_s_price_may_be_for_one_tier_and_for_the_one_hour_cache():
    config = with_prices(
        {"model": "*", "service_tier": "flex", "input": 1, "output": 0},
        {"model": "*", "input": 0, "output": 0, "cache_write": 1, "cache_write_1h": 10},
    )
    assert cost_of("m", None, config, service_tier="flex") == pytest.approx(3000 / 1e6)
    assert cost_of("m", None, config, cache_creation_1h_tokens=100) == pytest.approx((400 + 1000) / 1e6)


def test_a_count_that_is_smaller_than_its_parts_gets_them_added():
    span = priced({names.INPUT_TOKENS: 10, names.REASONING_TOKENS: 300})
    assert (span[names.INPUT_TOKENS], span[names.OUTPUT_TOKENS]) == (1510, 400)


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
