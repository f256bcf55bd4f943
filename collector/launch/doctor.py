"""The checks of `agentcol doctor`, along the way that telemetry takes: client, collector, backend."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from urllib.parse import urlsplit

import aiohttp
import msgspec

from ..cli.terminal import ago, plural
from ..network.endpoint import is_loopback
from ..receivers.otlp.config import STATUS_PATH
from ..receivers.otlp.status import PROBE_SECONDS, Backend, Status
from .client import TOKEN_VARIABLE, Check, Client, Connection, Diagnosis, clients, same_collector

_TIMEOUT = aiohttp.ClientTimeout(total=PROBE_SECONDS + 5, connect=3)
_RESTART = "Restart the collector, to run the installed release."
_RIGHT_ADDRESS = "Give the address of agentcol's OTLP/HTTP receiver with --endpoint."


class _NoStatusError(Exception):
    def __init__(self, subject: str, found: str, remedy: str) -> None:
        self.subject = subject
        self.check = Check(found, remedy)


async def examine(connection: Connection) -> list[tuple[str, Check]]:
    """Each check with its subject."""
    diagnoses = {client: client.diagnose(connection.endpoint) for client in clients().values()}
    tokens = {
        client: diagnosis.connection.token
        for client, diagnosis in diagnoses.items()
        if diagnosis and diagnosis.connection and same_collector(diagnosis.connection.endpoint, connection.endpoint)
    }
    # After `setup --install`, the token need not be in the shell any more.
    token = connection.token or next(filter(None, tokens.values()), "")
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        try:
            status = await _ask(session, replace(connection, token=token))
        except _NoStatusError as error:
            status, checks = None, [(error.subject, error.check)]
        else:
            checks = list(_of_collector(connection.endpoint, token, status))
        for client, diagnosis in diagnoses.items():
            if status and diagnosis and tokens.get(client, token) != token:
                diagnosis.faults.extend(await _token_faults(session, client, replace(connection, token=tokens[client])))
            checks += [(client.agent, check) for check in _of_client(client, diagnosis, status)]
    if status:
        others = sorted(status.sources.keys() - {client.agent for client in diagnoses})
        checks += [(source, Check(_last_sent(status, source))) for source in others]
        has_had_data = status.sources or any(each.sent or each.queued for each in status.backends)
        if not has_had_data and not any(diagnoses.values()):
            remedy = "Run `agentcol setup claude-code --install`, or start an agent with `agentcol exec -- COMMAND`."
            checks.append(("agents", Check("none is set up, and none has sent since the collector started", remedy)))
    return checks


async def _ask(session: aiohttp.ClientSession, connection: Connection) -> Status:
    endpoint = connection.endpoint
    try:
        async with session.post(endpoint + STATUS_PATH, headers=connection.headers, allow_redirects=False) as reply:
            code, body = reply.status, await reply.read()
    except aiohttp.ClientSSLError:
        remedy = "Use http:// for a plain port, or name the certificate's authority in SSL_CERT_FILE."
        raise _NoStatusError("collector", f"TLS with {endpoint} fails", remedy) from None
    except (aiohttp.ClientError, TimeoutError, ValueError):
        is_local = is_loopback(urlsplit(endpoint).hostname or "")
        remedy = "Start it with `agentcol run`, or at each login with `agentcol service install`."
        raise _NoStatusError(
            "collector", f"none answers at {endpoint}", remedy if is_local else _RIGHT_ADDRESS
        ) from None
    if code == 401:
        found = "the collector refuses it" if connection.token else "the collector wants one"
        raise _NoStatusError("token", found, f"Put its token in {TOKEN_VARIABLE}, and run `agentcol setup` again.")
    try:
        return msgspec.json.decode(body, type=Status)
    except (ValueError, RecursionError):
        found = f"what answers at {endpoint} is not this release of agentcol (status {code})"
        raise _NoStatusError("collector", found, _RESTART if b"/v1/events" in body else _RIGHT_ADDRESS) from None


async def _token_faults(session: aiohttp.ClientSession, client: Client, connection: Connection) -> list[Check]:
    try:
        await _ask(session, connection)
    except _NoStatusError:
        remedy = f"Run `agentcol setup {client.agent} --install` with the right one in {TOKEN_VARIABLE}."
        return [Check("its settings lack the collector's token", remedy)]
    return []


def _of_collector(endpoint: str, token: str, status: Status) -> Iterator[tuple[str, Check]]:
    is_current = status.release == version("agentcol") or not is_loopback(urlsplit(endpoint).hostname or "")
    yield "collector", Check(f"agentcol {status.release} answers at {endpoint}", "" if is_current else _RESTART)
    yield "token", Check("accepted" if token else "none is needed")
    yield from (("backend", _of_backend(backend)) for backend in status.backends)


def _of_backend(backend: Backend) -> Check:
    name = f"{backend.id} ({backend.address})" if backend.address else backend.id
    queue = f"; {plural(backend.queued, 'item')} queued" if backend.queued else ""
    if backend.failure:
        remedy = "Check that it is up, and this exporter's address and credentials in the collector's configuration."
        return Check(f"{name}: {backend.failure}{queue}", remedy)
    sent = f"last took data {ago(time.time() - backend.sent)}" if backend.sent else "has had no data yet"
    return Check(f"{name} {sent}{queue}")


def _of_client(client: Client, diagnosis: Diagnosis | None, status: Status | None) -> Iterator[Check]:
    sent = f"; {_last_sent(status, client.agent)}" if status else ""
    if diagnosis is None:
        if any(map(shutil.which, client.programs)) or (status and client.agent in status.sources):
            yield Check(f"not set up, so it is seen only under `agentcol exec`{sent}")
    elif diagnosis.faults:
        yield from diagnosis.faults
        if status:
            yield Check(_last_sent(status, client.agent))
    else:
        yield Check(f"set up to send to this collector{sent}")


def _last_sent(status: Status, source: str) -> str:
    sent = status.sources.get(source)
    return f"last sent {ago(time.time() - sent)}" if sent else "has sent nothing since the collector started"
