"""Turning Gemini CLI's telemetry on."""

import json
import os
import re
from pathlib import Path
from typing import Any

from .....collector.launch.client import Client, Connection, Diagnosis, Launch, LaunchError, Setup
from .....collector.launch.settings_file import Section
from .....collector.launch.variables import ENDPOINT
from .....collector.runtime.storage.paths import user_path
from ...values import as_text, dig

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//.*|/\*(?s:.*?)\*/')
_TRACES = "GEMINI_TELEMETRY_TRACES_ENABLED"


class GeminiClient(Client):
    agent = "gemini-cli"
    programs = ("gemini",)

    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        # These win over every settings file. It reads the token from the standard variable.
        variables = {
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
            "GEMINI_TELEMETRY_OTLP_ENDPOINT": connection.endpoint,
            # With a file to write to, it would send nothing.
            "GEMINI_TELEMETRY_OUTFILE": "",
            _TRACES: os.environ.get(_TRACES, "true"),
        }
        return Launch(launch.command, launch.variables | variables)

    def setup(self, connection: Connection) -> Setup:
        return Setup(
            json.dumps({"telemetry": _Settings().values(connection)}, indent=2),
            "Merge this into ~/.gemini/settings.json, or let --install do it.\n"
            'Prompts, replies and tool content are sent unless you add `"logPrompts": false`.',
        )

    def settings_file(self) -> Section:
        return _Settings()

    def diagnose(self, endpoint: str) -> Diagnosis | None:
        return _Settings().diagnose(self.agent, endpoint)


class _Settings(Section):
    name = "telemetry"
    keys = ("enabled", "target", "otlpProtocol", "otlpEndpoint", "otlpHeaders", "traces", "outfile")

    def __init__(self) -> None:
        super().__init__(Path(os.environ.get("GEMINI_CLI_HOME") or user_path("~"), ".gemini", "settings.json"))

    def parse(self, text: str) -> dict[str, Any]:
        return super().parse(_without_comments(text))

    def format(self, settings: dict[str, Any]) -> str:
        text = self.path.read_text("utf-8-sig") if self.path.exists() else ""
        if _without_comments(text) != text:
            raise LaunchError(f"{self.path} has comments, which an edit would lose; change it by hand")
        return super().format(settings)

    def values(self, connection: Connection) -> dict[str, Any]:
        values = {"enabled": True, "target": "local", "otlpProtocol": "http", "otlpEndpoint": connection.endpoint}
        return values | {"traces": True} | ({"otlpHeaders": connection.headers} if connection.token else {})

    def destinations(self, section: dict[str, Any]) -> list[Connection]:
        def chosen(key: str, variable: str) -> str:
            return os.environ.get(f"GEMINI_TELEMETRY_{variable}", str(section.get(key, "")))

        if chosen("enabled", "ENABLED").lower() not in ("true", "1"):
            return []
        endpoint = (
            chosen("outfile", "OUTFILE")
            or os.environ.get("GEMINI_TELEMETRY_OTLP_ENDPOINT")
            or os.environ.get(ENDPOINT)
            or as_text(section.get("otlpEndpoint"))
        )
        token = as_text(dig(section, "otlpHeaders", "Authorization")).removeprefix("Bearer ")
        return [Connection("Google Cloud" if chosen("target", "TARGET") == "gcp" else endpoint, token=token)]


def _without_comments(text: str) -> str:
    """Gemini CLI allows them in its settings."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text)
