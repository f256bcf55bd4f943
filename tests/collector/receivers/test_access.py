import secrets
import ssl
import time

import grpc
import pytest
import trustme

from agentcol.collector.config.load import ConfigError
from agentcol.collector.config.types import Secret
from agentcol.collector.network import bearer_token
from agentcol.collector.network.endpoint import Endpoint
from agentcol.collector.network.tls import ClientTls
from agentcol.collector.plugins.components import StartError
from support.backend import eventually
from support.receiving import serving, traces

TOKEN, OTHER = secrets.token_hex(8), secrets.token_hex(8)
AUTH = {"auth": {"authenticator": "bearertokenauth"}}


def statuses(served, headers=None, tls=None):
    """Whether each protocol takes a request."""
    try:
        over_http = served.post("/v1/events", b"{}", headers, tls=tls and tls.context()).status
    except OSError:
        over_http = "failed"
    credentials = tls and grpc.ssl_channel_credentials(tls.authorities(), tls.key(), tls.certificate())
    try:
        served.export(
            traces("a"), credentials, metadata=[(key.lower(), value) for key, value in (headers or {}).items()]
        )
    except grpc.RpcError as error:
        return over_http, error.code().name
    return over_http, "OK"


def identity(authority, folder, name):
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
    issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return {"cert_file": str(folder / f"{name}.crt"), "key_file": str(folder / f"{name}.key")}


def trusting(authority, **settings):
    return ClientTls(ca_pem=Secret(authority.cert_pem.bytes().decode()), **settings)


def test_only_a_known_token_is_admitted(caplog):
    with serving(AUTH, AUTH, {"bearertokenauth": {"tokens": [TOKEN, "second"]}}) as served:
        for wrong in ("", f"Bearer {OTHER}", f"Bearer {TOKEN[:-1]}", TOKEN, f"Basic {TOKEN}", "Bearer"):
            assert statuses(served, {"Authorization": wrong} if wrong else {}) == (401, "UNAUTHENTICATED")
        assert served.post("/v1/events", b"{}", {"Authorization": "Bearer é"}).status == 401
        assert not served.kept
        for right in (f"Bearer {TOKEN}", "bearer second"):
            assert statuses(served, {"Authorization": right}) == (200, "OK")
        assert served.post("/", method="GET").status == 200
        assert OTHER not in caplog.text and TOKEN not in caplog.text + repr(served.receiver.config)


def test_a_token_in_another_header_is_what_an_exporter_would_send():
    with serving(AUTH, AUTH, {"bearertokenauth": {"token": TOKEN, "header": "X-Key", "scheme": ""}}) as served:
        headers = served.receiver.context.extensions["bearertokenauth"].headers()
        assert headers == {"x-key": TOKEN}
        assert statuses(served, headers) == (200, "OK")


def test_a_header_that_the_sender_did_not_decode_is_taken():
    with serving(AUTH, AUTH, {"bearertokenauth": {"token": "a+b/c="}}) as served:
        assert statuses(served, {"Authorization": "Bearer%20a%2Bb%2Fc%3D"}) == (200, "OK")
        assert statuses(served, {"Authorization": "Bearer%20a"}) == (401, "UNAUTHENTICATED")


def test_a_tokens_file_is_followed_and_a_broken_one_keeps_the_last(tmp_path, monkeypatch):
    monkeypatch.setattr(bearer_token, "_RELOAD_SECONDS", 1e-9)
    file = tmp_path / "tokens"
    file.write_bytes(f"\ufeff# the laptops\r\n\r\n{TOKEN} # since July\r\n".encode())
    with serving(AUTH, AUTH, {"bearertokenauth": {"filename": str(file)}}) as served:
        assert statuses(served, {"Authorization": f"Bearer {TOKEN}"}) == (200, "OK")
        file.write_text(OTHER)
        assert statuses(served, {"Authorization": f"Bearer {TOKEN}"}) == (401, "UNAUTHENTICATED")
        file.write_text("")
        assert statuses(served, {"Authorization": f"Bearer {OTHER}"}) == (200, "OK")
        assert "stays in use" in served.problems


@pytest.mark.parametrize("settings", [None, {"token": ""}, {"token": "a\nb"}, {"token": "a", "tokens": ["b"]}])
def test_a_missing_token_never_means_an_open_door(settings):
    with pytest.raises(ConfigError, match="token"), serving(AUTH, extensions={"bearertokenauth": settings}):
        pass


def test_an_authenticator_that_is_not_there_stops_the_start():
    with pytest.raises((ConfigError, StartError), match="bearertokenauth"), serving(AUTH):
        pass


def test_tls(tmp_path):
    authority = trustme.CA()
    tls = {"tls": identity(authority, tmp_path, "server")}
    with serving(tls, tls) as served:
        assert statuses(served, tls=trusting(authority)) == (200, "OK")
        assert statuses(served, tls=trusting(trustme.CA())) == ("failed", "UNAVAILABLE")
        assert statuses(served) == ("failed", "UNAVAILABLE")
        eventually(lambda: "the TLS handshake failed (http request)" in served.problems)
        assert served.post("/v1/events", b"{}", tls=ClientTls(insecure_skip_verify=True).context()).status == 200


def test_mutual_tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = {"tls": identity(authority, tmp_path, "server") | {"client_ca_file": str(tmp_path / "ca.pem")}}
    with serving(tls, tls) as served:
        assert statuses(served, tls=trusting(authority)) == ("failed", "UNAVAILABLE")
        stranger = trusting(authority, **identity(trustme.CA(), tmp_path, "stranger"))
        assert statuses(served, tls=stranger) == ("failed", "UNAVAILABLE")
        assert not served.kept
        assert statuses(served, tls=trusting(authority, **identity(authority, tmp_path, "client"))) == (200, "OK")


def test_a_renewed_certificate_is_taken_up(tmp_path):
    tls = {"tls": identity(trustme.CA(), tmp_path, "server") | {"reload_interval": "1ms"}}
    with serving(tls, tls) as served:
        identity(renewed := trustme.CA(), tmp_path, "server")
        time.sleep(0.002)
        assert statuses(served, tls=trusting(renewed)) == (200, "OK")


def test_the_oldest_version_is_held_or_refused(tmp_path):
    authority = trustme.CA()
    tls = {"tls": identity(authority, tmp_path, "server") | {"min_version": 1.3}}
    with serving(tls) as served, pytest.raises((ssl.SSLError, ConnectionError)):
        served.post("/v1/events", b"{}", tls=trusting(authority, max_version="1.2").context())
    with pytest.raises(ConfigError, match="gRPC always allows"), serving(grpc=tls):
        pass


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_wrong_files_are_named_by_their_key(tmp_path, protocol):
    good, other = identity(trustme.CA(), tmp_path, "a"), identity(trustme.CA(), tmp_path, "b")
    for change, message in [
        ({"key_file": str(tmp_path / "none")}, "cannot read `key_file`: No such file"),
        ({"key_file": other["key_file"]}, "its own key"),
        ({"client_ca_file": good["key_file"]}, "`client_ca_file` holds no PEM certificate"),
    ]:
        with pytest.raises(StartError, match=message), serving(**{protocol: {"tls": good | change}}):
            pass


@pytest.mark.parametrize("origin", ["https://page.example", "null", "http://rebound.example:4318"])
def test_a_web_page_is_refused(origin):
    with serving(http={}) as served:
        for method in ("POST", "OPTIONS"):
            reply = served.post("/v1/events", b"{}", {"Origin": origin, "Host": "rebound.example:4318"}, method)
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (403, None)
        assert not served.kept


def test_cors_lets_the_named_pages_in():
    cors = {"cors": {"allowed_origins": ["https://*.app.example", "http://[::1]:3000"], "max_age": 60}}
    with serving(cors | AUTH, extensions={"bearertokenauth": {"token": TOKEN}}) as served:
        page = {"Origin": "https://eu.app.example"}
        preflight = served.post("/v1/traces", headers=page, method="OPTIONS")
        assert (preflight.status, preflight.headers["Access-Control-Max-Age"]) == (204, "60")
        assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
        assert served.post("/v1/events", b"{}", page).status == 401
        for origin, status in [(page["Origin"], 200), ("http://[::1]:3000", 200), ("https://eu.app.example.org", 403)]:
            reply = served.post("/v1/events", b"{}", {"Origin": origin, "Authorization": f"Bearer {TOKEN}"})
            assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (
                status,
                origin if status == 200 else None,
            )


def test_listening_beyond_loopback_without_a_guard_is_warned_of(monkeypatch):
    assert [Endpoint(host, 1).is_loopback for host in ("127.0.0.2", "::1", "0.0.0.0", "::")] == [
        True,
        True,
        False,
        False,
    ]
    with serving({}, {}) as served:
        assert not served.problems
    monkeypatch.setattr(Endpoint, "is_loopback", False)
    with serving(AUTH, {}, {"bearertokenauth": {"token": TOKEN}}) as served:
        assert (
            served.problems
            == f"anyone who reaches {served.grpc} can send to it; set `auth` or `tls.client_ca_file` on `grpc`"
        )
