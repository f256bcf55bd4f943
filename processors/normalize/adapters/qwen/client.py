"""Turning Qwen Code's telemetry on. It ignores the standard variables until its own have enabled it."""

import json
import os
from pathlib import Path

from .....collector.launch.client import Client, Connection, Diagnosis, Setup
from .....collector.launch.settings_file import Section, Table
from .....collector.launch.variables import ENDPOINT, HEADERS, SIGNALS, exporter_variables, format_exports, parse_pairs

_PER_SIGNAL = {signal: f"otlp{signal.title()}Endpoint" for signal in SIGNALS}


class QwenClient(Client):
    agent = "qwen-code"
    programs = ("qwen",)

    def environment(self, connection: Connection) -> dict[str, str]:
        # These win over every settings file. With a file to write to, it would send nothing.
        values = {"ENABLED": "true", "TARGET": "local", "OTLP_PROTOCOL": "http", "OUTFILE": ""}
        values["OTLP_ENDPOINT"] = connection.endpoint
        values |= {f"OTLP_{signal}_ENDPOINT": f"{connection.endpoint}/v1/{signal.lower()}" for signal in SIGNALS}
        return {f"QWEN_TELEMETRY_{name}": value for name, value in values.items()}

    def setup(self, connection: Connection) -> Setup:
        advice = (
            "Merge this into ~/.qwen/settings.json, or let --install do it.\n"
            'Prompts and tool arguments are sent unless you add `"logPrompts": false`.\n'
            'For replies and results too, add `"includeSensitiveSpanAttributes": true`.'
        )
        if header := exporter_variables(connection).get(HEADERS):
            advice += (
                f"\nIt has no setting for the token. Add to your shell's profile:\n{format_exports({HEADERS: header})}"
            )
        return Setup(json.dumps({"telemetry": _Settings().values(connection)}, indent=2), advice)

    def settings_file(self) -> Section:
        return _Settings()

    def diagnose(self, endpoint: str) -> Diagnosis | None:
        return _Settings().diagnose(self.agent, endpoint)


class _Settings(Section):
    name = "telemetry"
    keys = ("enabled", "target", "otlpProtocol", "otlpEndpoint", "outfile", *_PER_SIGNAL.values())

    def __init__(self) -> None:
        super().__init__(Path(os.environ.get("QWEN_HOME") or Path.home() / ".qwen", "settings.json"))

    def values(self, connection: Connection) -> Table:
        return {"enabled": True, "target": "local", "otlpProtocol": "http", "otlpEndpoint": connection.endpoint}

    def destinations(self, section: Table) -> list[Connection]:
        def chosen(key: str, variable: str, standard: str = "") -> str:
            return os.environ.get(f"QWEN_TELEMETRY_{variable}", os.environ.get(standard) or str(section.get(key, "")))

        if chosen("enabled", "ENABLED").lower() not in ("true", "1"):
            return []
        endpoint = chosen("outfile", "OUTFILE") or chosen("otlpEndpoint", "OTLP_ENDPOINT", ENDPOINT)
        token = parse_pairs(os.environ.get(HEADERS, "")).get("Authorization", "").removeprefix("Bearer ")
        others = (chosen(key, f"OTLP_{signal}_ENDPOINT") for signal, key in _PER_SIGNAL.items())
        return [Connection(each.partition("/v1/")[0], token=token) for each in (endpoint, *filter(None, others))]
