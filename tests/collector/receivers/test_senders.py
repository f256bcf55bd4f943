"""Named tokens: what they stamp, and the list of their holders."""

import json
import re

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from agentcol.collector.agents import names
from agentcol.collector.cli.senders import real_names_of
from agentcol.collector.model.attributes import Attributes
from agentcol.collector.model.records import Signal
from agentcol.collector.network.senders import real_names
from agentcol.collector.network.tokens import Token, read_tokens
from agentcol.collector.plugins.components import StartError
from support.receiving import traces
from support.settings import agentcol

TOKENS = 'mara-token name="Mara Quill" team=data  # since July\nben-token name=Ben team=web\nplain-token the CI\'s\n'
CLAIMS = {"team": "boss", "user.id": "someone-else", "user.email": "else@corp.io"}
MARA = {"authorization": "Bearer mara-token"}


def pairs(values):
    return [{"key": key, "value": {"string_value": value}} for key, value in values.items()]


@pytest.fixture
def gateway(collect, backend, tmp_path, monkeypatch):
    def start(silent_after="72h"):
        server = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
        return collect(
            {
                "extensions": {"bearertokenauth": {"filename": str(tmp_path / "tokens"), "silent_after": silent_after}},
                "receivers": {"otlp": {"protocols": {"http": server, "grpc": dict(server)}}},
                "processors": {"normalize": None, "identity": {"user": {"from": ["user.email"]}}, "redact": None},
                "exporters": {"otlp_http": {"endpoint": backend.url}},
            }
        )

    (tmp_path / "tokens").write_text(TOKENS)
    monkeypatch.setenv("AGENTCOL_DATA_DIR", str(tmp_path / "data"))
    return start


def test_a_token_s_attributes_replace_the_claims_on_every_way_in(gateway, backend, tmp_path):
    collector = gateway()
    request = traces("turn", attributes=pairs(CLAIMS | {names.OPERATION: "invoke_agent"}))
    request.resource_spans[0].resource.MergeFrom(type(request.resource_spans[0].resource)(attributes=pairs(CLAIMS)))
    points = [{"asInt": 1, "attributes": pairs({"team": team})} for team in ("a", "b")]
    metrics = {"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "m", "sum": {"dataPoints": points}}]}]}]}
    for path, body in [
        ("/v1/traces", request.SerializeToString()),
        ("/v1/metrics", json.dumps(metrics)),
        ("/v1/events?resource.team=boss", '{"type": "done", "agent": "bot"}'),
        ("/v1/events?resource.user.id=boss", '{"hook_event_name": "Stop", "session_id": "s"}'),
    ]:
        assert collector.post(path, body, headers=MARA).status == 200
    with grpc.insecure_channel(collector.addresses["grpc"], [("grpc.enable_http_proxy", 0)]) as channel:
        TraceServiceStub(channel).Export(request, metadata=list(MARA.items()), timeout=20)
    known = real_names(collector.collector.extensions)
    collector.stop()

    records = [record for signal in Signal for record in backend.records(signal)]
    series = [Attributes(point.attributes) for point in backend.metrics[0].points]
    places = [*series, *(each.attributes for each in backend.spans + backend.events)]
    places += [record.resource.attributes for record in records]
    assert len(records) == 5
    assert {(known[each.text(names.USER_ID)], each.text(names.TEAM)) for each in places} == {("Mara Quill", "data")}
    assert series[0].items() != series[1].items()
    assert real_names_of(None) == known
    kept = [str(each.items()).encode() for each in places]
    kept += [path.read_bytes() for path in (tmp_path / "data").iterdir() if path.is_file()]
    assert [secret for secret in (b"Mara", b"mara-token") if secret in b"".join(kept)] == []


def test_a_token_without_attributes_stamps_nothing(gateway, backend):
    collector = gateway()
    body = traces("a", attributes=pairs({"team": "own"})).SerializeToString()
    collector.post("/v1/traces", body, headers={"authorization": "Bearer plain-token"})
    collector.stop()
    assert (backend.spans[0].attributes.items(), len(backend.spans[0].resource.attributes)) == ([("team", "own")], 0)


def test_those_that_went_silent_are_listed_across_restarts(gateway, tmp_path):
    collector = gateway()
    assert "This gateway is running" in agentcol("status").stdout
    collector.post("/v1/traces", traces("a").SerializeToString(), headers=MARA)
    collector.post("/v1/traces", b"", "application/x-protobuf", {"authorization": "Bearer ben-token"})
    collector.stop()
    assert re.search(r"Ben +new +never .*\nMara Quill +active +\d+s ago .* team=data", agentcol("senders").stdout)
    assert agentcol("senders", "--silent").exit_code == 0

    roster = tmp_path / "data/senders-bearertokenauth.json"
    stored = json.loads(roster.read_text())
    for entry in stored["entries"].values():
        entry["listed"] -= 4 * 86400
    roster.write_text(json.dumps(stored))
    gateway().stop()
    silent = agentcol("senders", "--silent", "--json")
    assert (silent.exit_code, [(each["name"], each["last_sent"]) for each in json.loads(silent.stdout)]) == (
        1,
        [("Ben", None)],
    )
    gateway("1ms").stop()
    assert "2 senders, 2 silent." in agentcol("status").stdout


def test_status_does_not_advise_starting_a_collector_that_runs(gateway, tmp_path):
    (tmp_path / "tokens").write_text("plain-token")
    gateway()
    assert ("is running" in agentcol("status").stdout, "agentcol run" in agentcol("status").stdout) == (True, False)
    assert "no gateway with named tokens" in agentcol("senders").stderr


def test_a_file_is_read_as_people_write_it(tmp_path):
    text = "\ufeffa==\tName='Zoë #1'  team=d # x=y\r\n\r\n b name=O'Neil\r\nc # owner=ben\r\nc\r\n"
    (tmp_path / "tokens").write_bytes(text.encode())
    assert read_tokens(tmp_path / "tokens") == [Token("a==", "Zoë #1", {"team": "d"}), Token("b", "O'Neil"), Token("c")]


@pytest.mark.parametrize(
    "line", ["t name=Mara Quill", 't name="Mara', "t Mara team=a", "t team=", "t name = Mara", "first name=Mara"]
)
def test_an_ambiguous_line_is_named_and_not_quoted(tmp_path, line):
    (tmp_path / "tokens").write_text(f"first\n{line}")
    with pytest.raises(StartError, match=r"^line 2 of the token's file: ") as raised:
        read_tokens(tmp_path / "tokens")
    assert "Mara" not in str(raised.value)
