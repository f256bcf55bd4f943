"""Turning Codex's telemetry on. It takes no exporter from the environment, so that is set by `-c`."""

import os
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from .....collector.agents import names
from .....collector.launch.client import Client, Connection, Diagnosis, Launch, LaunchError, Setup
from .....collector.launch.settings_file import Section, Table
from .....collector.launch.variables import RESOURCE, parse_pairs
from .....collector.runtime.storage.paths import user_path
from ...values import as_object, as_text, dig

_EXPORTERS = {"exporter": "logs", "trace_exporter": "traces", "metrics_exporter": "metrics"}
_DETECTED = (names.REPOSITORY, names.REPOSITORY_URL, names.BRANCH)


class CodexClient(Client):
    agent = "codex"
    programs = ("codex",)

    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        # Anyone can read a command line. The token is in OTEL_EXPORTER_OTLP_HEADERS, which the exporters do read.
        settings = _Settings().values(Connection(connection.endpoint))
        program, *arguments = launch.command
        if "--ignore-user-config" not in arguments:
            _refuse_grpc()
        # The user's own flags come later, and so win.
        flags = [argument for key, value in settings.items() for argument in ("-c", f"otel.{key}={value.as_string()}")]
        return Launch([program, *flags, *arguments], launch.variables | _unescaped(launch.variables))

    def setup(self, connection: Connection) -> Setup:
        lines = [f"{key} = {value.as_string()}" for key, value in _Settings().values(connection).items()]
        return Setup(
            "\n".join(["[otel]", *lines]),
            "Put this in ~/.codex/config.toml, or let --install do it.\n"
            "To record prompts too, add `log_user_prompt = true`. Tool arguments and output are sent either way.",
        )

    def settings_file(self) -> Section:
        return _Settings()

    def diagnose(self, endpoint: str) -> Diagnosis | None:
        return _Settings().diagnose(self.agent, endpoint)


class _Settings(Section):
    name = "otel"
    keys = tuple(_EXPORTERS)

    def __init__(self) -> None:
        super().__init__(Path(os.environ.get("CODEX_HOME") or user_path("~/.codex"), "config.toml"))

    def parse(self, text: str) -> Table:
        return tomlkit.parse(text)

    def format(self, settings: Table) -> str:
        return tomlkit.dumps(settings)  # pyright: ignore[reportUnknownMemberType]

    def values(self, connection: Connection) -> dict[str, InlineTable]:
        headers = {"headers": connection.headers} if connection.token else {}
        return {
            key: _inline(
                {"otlp-http": {"endpoint": f"{connection.endpoint}/v1/{signal}", "protocol": "binary", **headers}}
            )
            for key, signal in _EXPORTERS.items()
        }

    def destinations(self, section: Table) -> list[Connection]:
        return [
            Connection(
                as_text(dig(exporter, "endpoint")).removesuffix(f"/v1/{signal}"),
                token=as_text(dig(exporter, "headers", "Authorization")).removeprefix("Bearer "),
            )
            for key, signal in _EXPORTERS.items()
            for exporter in as_object(section.get(key)).values()
        ]


def _inline(values: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    for key, value in values.items():
        table[key] = value
    return table


def _unescaped(variables: dict[str, str]) -> dict[str, str]:
    """Codex takes resource attributes as they are written, so `job%207` would be another run than `job 7`."""
    pairs = parse_pairs(variables.get(RESOURCE, ""))
    # A branch may have a comma too, and that is no reason not to run.
    kept = {key: value for key, value in pairs.items() if "," not in value or key not in _DETECTED}
    if any("," in value for value in kept.values()):
        raise LaunchError("codex cannot send a comma in --agent, --run or OTEL_RESOURCE_ATTRIBUTES")
    return {RESOURCE: ",".join(f"{key}={value}" for key, value in kept.items())}


def _refuse_grpc() -> None:
    """Codex merges a flag's table into the file's, and then refuses to start with two kinds of exporter in one."""
    file = _Settings()
    try:
        settings = file.read()
    except LaunchError:
        return  # Codex says what is wrong with it.
    for key in _EXPORTERS:
        if dig(settings, "otel", key, "otlp-grpc") is not None:
            raise LaunchError(
                f"`otel.{key}` in {file.path} is `otlp-grpc`, which codex lets no flag replace; "
                "take it out, or run `agentcol setup codex --install`"
            )
