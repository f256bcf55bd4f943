import pytest

from agentcol.collector.config.load import ConfigError
from agentcol.collector.plugins.stats import Stat
from support.otlp_values import gauge, log, span
from support.replay import replay

MIXED = [
    span("GET /healthz", {"id": "a", "code": 200}),
    span("GET /cart", {"id": "b", "code": 500}, resource={"env": "test"}),
    log("app.noise", {"id": "c"}),
    log("", {"id": "d", "event.name": "noise", "env": "prod"}, resource={"env": "test"}),
    gauge("load", {"id": "e", "code": 200}, {"id": "f"}),
]


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ("{name: GET /healthz}", "bcdef"),
        ("{name: ['*noise', load]}", "ab"),
        ("{match: {code: '2??'}}", "bcdf"),
        ("{match: {env: test}}", "acdef"),
        ("{name: GET *, match: {code: 500}}", "acdef"),
        ("{match: {code: '*'}, signals: traces}", "cdef"),
        ("{signals: metrics}, {match: {id: a}}", "bcd"),
    ],
)
def test_what_fits_a_rule_is_dropped_and_counted(rules, kept):
    output = replay(MIXED, config=f"processors:\n  drop:\n    rules: [{rules}]")
    assert "".join(item["id"] for item in output.spans + output.events + output.metrics) == kept
    assert output.stats.total(Stat.DROPPED, component="drop", reason="filtered") == 6 - len(kept)


def test_an_empty_rule_is_refused():
    with pytest.raises(ConfigError, match="would drop everything"):
        replay([], config="processors: {drop: {rules: [{}]}}")
