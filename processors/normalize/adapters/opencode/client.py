"""Turning OpenCode's telemetry on. The standard variables alone give no model or tool call."""

import json
import os
from pathlib import Path

from .....collector.launch.client import Client, Connection, Launch, Setup
from .....collector.launch.settings_file import Table, json_object
from .....collector.launch.variables import ENDPOINT, HEADERS, RESOURCE, exporter_variables, format_exports, parse_pairs
from ...values import as_list, as_object

_CONFIG = "OPENCODE_CONFIG_CONTENT"
"""It is merged over the user's configuration files."""
_PLUGIN = Path(__file__).with_name("wait_for_export.js")
_ESCAPES = str.maketrans({"%": "%25", ",": "%2C", "=": "%3D"})
_SEND_SOON = {"OTEL_BSP_SCHEDULE_DELAY": "200"}
# With any plugin, it first waits for an `npm install` of its own. Offline, npm's retries would take over a minute.
# The plugin takes this variable away again, and knows it by the second zero.
_FAIL_SOON = {"npm_config_fetch_retries": "00"}


class OpenCodeClient(Client):
    agent = "opencode"
    programs = ("opencode",)

    def environment(self, connection: Connection) -> dict[str, str]:
        config = _config()
        return {} if config is None else {_CONFIG: json.dumps(config)}

    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        if (config := _config()) is None:
            warning = f"{_CONFIG} is not plain JSON, so set `experimental.openTelemetry` to true in it yourself"
            return Launch(launch.command, launch.variables, (warning,))
        # One of its two exporters does not decode these values, so they are encoded no more than they must be.
        pairs = parse_pairs(launch.variables[RESOURCE]).items()
        more = {RESOURCE: ",".join(f"{key}={value.translate(_ESCAPES)}" for key, value in pairs)}
        if "run" in launch.command[1:]:
            config["plugin"] = [*as_list(config.get("plugin")), _PLUGIN.as_uri()]
            more |= {key: os.environ.get(key, value) for key, value in (_SEND_SOON | _FAIL_SOON).items()}
        return Launch(launch.command, launch.variables | more | {_CONFIG: json.dumps(config)})

    def setup(self, connection: Connection) -> Setup:
        variables = {key: value for key, value in exporter_variables(connection).items() if key in (ENDPOINT, HEADERS)}
        return Setup(
            format_exports(variables | {_CONFIG: json.dumps({"experimental": {"openTelemetry": True}})}),
            "Add this to your shell's profile. Other programs that use OpenTelemetry will then send to agentcol too.\n"
            "OpenCode always sends prompts, replies and tool content: `redact.store` can drop them.\n"
            "`opencode run` exits before it has sent its last calls, unless `agentcol exec` starts it.",
        )


def _config() -> Table | None:
    """The user's own value with telemetry on. None if it cannot be read: OpenCode also takes comments in it."""
    try:
        config = json_object(os.environ.get(_CONFIG, ""))
    except (ValueError, RecursionError):
        return None
    return config | {"experimental": {**as_object(config.get("experimental")), "openTelemetry": True}}
