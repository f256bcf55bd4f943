"""What agentcol puts in Claude Code's settings. The quirks were seen with 2.1.358."""

import os
from pathlib import Path
from typing import Any

import msgspec

from .....collector.launch import variables
from .....collector.launch.client import ENDPOINT_VARIABLE, TOKEN_VARIABLE, Connection
from .....collector.launch.settings_file import SettingsFile, Table, json_object, restore
from .....collector.runtime.storage.paths import user_path
from .hook_settings import EVENTS, add_hooks, hook_for, http_endpoint, own_hooks, remove_hooks

ENABLE = "CLAUDE_CODE_ENABLE_TELEMETRY"
SPANS = "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA"
SESSION_ID = "OTEL_METRICS_INCLUDE_SESSION_ID"
"""Despite its name, `false` takes the session's id from events and spans too."""
BETA_ENDPOINT = "BETA_TRACING_ENDPOINT"
"""With detailed tracing on, events and spans go there instead."""


class _Group(msgspec.Struct):
    hooks: list[dict[str, Any]] = []


class _Mergeable(msgspec.Struct):
    env: dict[str, Any] = {}
    hooks: dict[str, list[_Group]] = {}


def parse(text: str) -> Table:
    """Raises `ValueError`."""
    settings = json_object(text)
    msgspec.convert(settings, _Mergeable)
    return settings


def switches(connection: Connection) -> dict[str, str]:
    """The variables that turn its telemetry on."""
    delays = variables.export_delays(connection, "OTEL_LOGS_EXPORT_INTERVAL", "OTEL_TRACES_EXPORT_INTERVAL")
    return {ENABLE: "1", SPANS: "1", SESSION_ID: "true", **delays}


def telemetry(connection: Connection) -> dict[str, str]:
    """The `env` that sends everything to one collector. An empty value unsets what another file or the shell set."""
    env = switches(connection) | {ENDPOINT_VARIABLE: connection.endpoint} | variables.exporter_variables(connection)
    if connection.token:
        env[TOKEN_VARIABLE] = connection.token
        # The client does not decode a header's value. A comma cannot be written plainly, so the collector decodes.
        if "," not in connection.token:
            env[variables.HEADERS] = f"Authorization=Bearer {connection.token}"
    return env | dict.fromkeys((*variables.PER_SIGNAL, BETA_ENDPOINT), "")


class UserSettings(SettingsFile):
    def __init__(self) -> None:
        super().__init__(Path(os.environ.get("CLAUDE_CONFIG_DIR") or user_path("~/.claude"), "settings.json"))

    def parse(self, text: str) -> Table:
        return parse(text)

    def is_installed(self, settings: Table) -> bool:
        return _connection_in(settings) is not None

    def add(self, settings: Table, connection: Connection) -> None:
        if self.is_installed(settings):
            self._remove_variables(settings, self.read(self.backup))
        settings["env"] = settings.get("env", {}) | telemetry(connection)
        hooks = {event: hook_for(connection, event) for event in EVENTS}
        # Hooks that are right already keep their place among the user's own.
        if sorted(own_hooks(settings), key=lambda each: each[0]) != sorted(hooks.items()):
            remove_hooks(settings)
            add_hooks(settings, hooks)

    def remove(self, settings: Table, original: Table) -> None:
        self._remove_variables(settings, original)
        remove_hooks(settings)
        restore(settings, original, "hooks", ())

    def _remove_variables(self, settings: Table, original: Table) -> None:
        connection = _connection_in(settings)
        assert connection is not None
        ours, env = telemetry(connection), settings.get("env", {})
        # What release 0.1.0 printed has the header in its encoded form.
        written = ours.items() | variables.exporter_variables(connection).items()
        keys = [key for key, value in written if env.get(key) == value]
        restore(settings, {} if self.is_installed(original) else original, "env", keys)


def _connection_in(settings: Table) -> Connection | None:
    env = settings.get("env", {})
    if ENDPOINT_VARIABLE in env and own_hooks(settings):
        return Connection(str(env[ENDPOINT_VARIABLE]), token=str(env.get(TOKEN_VARIABLE, "")))
    for _, hook in own_hooks(settings):
        if http_endpoint(hook) == env.get(variables.ENDPOINT):
            header = variables.parse_pairs(str(env.get(variables.HEADERS, ""))).get("Authorization", "")
            return Connection(http_endpoint(hook), token=header.removeprefix("Bearer "))
    return None
