import json
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path

import pytest

from agentcol.collector.config.load import ConfigError, load, loads
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import SECOND
from agentcol.collector.plugins import registry
from agentcol.collector.plugins.registry import Group

SERVING = (Group.RECEIVERS, Group.EXPORTERS)
PLAIN_COLLECTOR = Path(__file__).with_name("plain-collector.yaml")


def chain(*processors):
    """Its nth processor stands on line n + 5."""
    listed = "".join(f"        - {id}\n" for id in processors)
    defined = json.dumps(dict.fromkeys(processors))
    return f"processors: {defined}\nservice:\n  pipelines:\n    agents:\n      processors:\n{listed}"


def errors(text, needs=()):
    with pytest.raises(ConfigError) as caught:
        loads(text, "c.yaml", needs)
    return caught.value.problems


def test_the_default_configuration_is_clean():
    configuration = load(None, SERVING)
    assert configuration.warnings == []
    assert configuration.pipelines["agents"].signals == tuple(Signal)


def test_a_plain_collector_file_is_taken_unchanged():
    configuration = load(PLAIN_COLLECTOR, SERVING)
    assert [pipeline.signals for pipeline in configuration.pipelines.values()] == [(each,) for each in Signal]
    assert configuration.pipelines["traces"].processors == ("resource",)
    assert list(configuration.extensions) == ["health_check"]
    assert (configuration.data_dir, configuration.fsync) == (Path("/var/lib/otelcol"), True)
    assert configuration.receivers["otlp"].config.max_bytes_in_flight == 100 * 2**20
    batch = configuration.exporters["otlp/jaeger"].config.sending_queue.batch
    assert (batch.flush_timeout, batch.min_size, batch.max_size) == (5 * SECOND, 512, 1024)
    assert configuration.exporters["otlphttp"].config.sending_queue.batch.max_size == 7
    for name in ("batch", "memory_limiter", "file_storage"):
        assert sum(f"`{name}` is built in" in warning for warning in configuration.warnings) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (chain("normalise"), "c.yaml:1: agentcol has no processor `normalise`; did you mean `normalize`?"),
        (chain("tail_sampling"), "c.yaml:1: agentcol has no processor `tail_sampling`; it has: assemble, attributes,"),
        (chain("filter/x"), "c.yaml:1: agentcol has no processor `filter`; the nearest is `drop`"),
        (chain("debug"), "c.yaml:1: agentcol has no processor `debug`; it belongs under `exporters`"),
        (chain("identity") + "        - identity", "c.yaml:7: `identity` is listed twice"),
        (chain("identity") + "        - identiy", "c.yaml:7: `identiy` is not defined under `processors`; did you m"),
        (chain("identity") + "        - drop", "c.yaml:7: `drop` is not defined under `processors`; add a line `drop"),
        (chain("normalize", "health"), "c.yaml:7: `health` needs `assemble` before it"),
        (chain("normalize", "health", "assemble"), "c.yaml:7: `health` needs `assemble` before it"),
        (chain("identity") + "connectors: {count: }", "c.yaml:7: agentcol has no connectors"),
        (chain("identity").replace("processors", "procesors", 1), "c.yaml:1: unknown key `procesors`; did you mean"),
        (chain("identity").replace("service", "services"), "c.yaml:2: unknown key `services`; did you mean"),
        ("receivers: [otlp]\n" + chain("identity"), "c.yaml:1: receivers: expected a mapping"),
        (chain("identity") + "  pseudonym_key: ''", "c.yaml:2: service: `pseudonym_key` is empty"),
        ("exporters: {endpoint: x}\n" + chain("identity"), "c.yaml:1: agentcol has no exporter `endpoint`"),
        (
            "receivers:\n  otlp:\n    protocols:\n      http:\n        auth: {authenticator: bearertokenauth}\n"
            "service: {pipelines: {a: {receivers: otlp}}}",
            "c.yaml:5: the authenticator `bearertokenauth` is not in `service.extensions`",
        ),
        ("service:", "c.yaml:1: service: `pipelines` must be set"),
        ("processors:", "c.yaml:1: service: `pipelines` must be set. A file replaces the whole default"),
    ],
)
def test_one_slip_is_one_error(text, expected):
    (error,) = errors(text)
    assert error.startswith(expected)


def test_a_fault_in_the_service_hides_none_in_a_component():
    found = errors("processors:\n  drop: {rule: }\nservice:\n  pipeline:\n")
    assert [error.split(":")[1] for error in found] == ["2", "4"]


def test_a_thorough_check_reads_unused_components_and_still_leaves_them_out():
    assert loads("exporters: {debug: }\n" + chain("identity"), thorough=True).exporters == {}
    with pytest.raises(ConfigError, match="did you mean `verbosity`"):
        loads("exporters: {debug: {verbose: 1}}\n" + chain("identity"), thorough=True)


def test_a_pipeline_that_is_to_serve_needs_a_way_in_and_out():
    assert errors(chain("identity"), SERVING) == [
        "c.yaml:4: the pipeline `agents` needs at least one of the `receivers`",
        "c.yaml:4: the pipeline `agents` needs at least one of the `exporters`",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (chain("normalize", "assemble", "redact"), "c.yaml:7: warning: `assemble` stores raw data on disk"),
        (chain("normalize", "assemble"), "c.yaml:7: warning: `assemble` stores raw data on disk"),
        (chain("redact", "normalize"), "c.yaml:6: warning: `redact` should come after `normalize`"),
        (chain("truncate", "redact"), "c.yaml:6: warning: `truncate` should come after `redact`"),
        (chain("identity").replace("agents", "Trace"), "c.yaml:4: warning: the pipeline `Trace` takes in all three"),
        ("exporters: {debug: }\n" + chain("identity"), "c.yaml:1: warning: the exporter `debug` is not used"),
        (
            chain("normalize", "redact", "assemble").replace("agents", "traces")
            + "    logs: {processors: [normalize, redact, assemble]}",
            "c.yaml:9: warning: `assemble` cannot join spans and events that take separate pipelines",
        ),
    ],
)
def test_what_is_allowed_but_unwise_is_warned_of(text, expected):
    (warning,) = loads(text, "c.yaml").warnings
    assert warning.startswith(expected)


def test_another_packages_components_are_found_like_our_own(tmp_path, monkeypatch, request):
    (tmp_path / "their_plugin.py").write_text(
        "from agentcol.collector.components import Processor\nclass Mine(Processor): ...\nclass Plain: ..."
    )
    monkeypatch.syspath_prepend(tmp_path)
    values = {"mine": "their_plugin:Mine", "plain": "their_plugin:Plain", "broken": "their_missing_module:X"}
    theirs = [EntryPoint(name, value, "agentcol.processors") for name, value in values.items()]
    monkeypatch.setattr(
        registry, "_installed", lambda: EntryPoints([*entry_points(group="agentcol.processors"), *theirs])
    )
    registry.available.cache_clear()
    request.addfinalizer(registry.available.cache_clear)
    assert loads(chain("mine/a")).processors["mine/a"].factory.__name__ == "Mine"
    assert "`their_plugin:Plain` is not a subclass of `Processor`" in errors(chain("plain"))[0]
    assert "the processor `broken` cannot be loaded: ModuleNotFoundError" in errors(chain("broken"))[0]


def test_a_receivers_key_without_effect_gets_a_warning():
    http = "{include_metadata: true, tls: {cert_file: a, key_file: b, ca_file: c}}"
    service = "service: {pipelines: {a: {receivers: otlp}}}"
    warnings = "\n".join(loads(f"receivers: {{otlp: {{protocols: {{http: {http}}}}}}}\n{service}").warnings)
    assert "`include_metadata` has no effect" in warnings
    assert "`ca_file` has no effect: on a server, `client_ca_file`" in warnings
