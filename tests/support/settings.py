"""Agents' settings files, and the commands that read them."""

import json

from click.testing import CliRunner

from agentcol.collector.cli.main import main

RELEASED_EVENTS = (
    *("UserPromptSubmit", "PermissionRequest", "PostToolUse", "PostToolUseFailure"),
    *("Stop", "StopFailure", "SessionEnd"),
)


def agentcol(*arguments, **env):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def write_json(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))
    return path


def released_settings(endpoint, **env):
    """What `setup claude-code` of release 0.1.0 printed."""
    hook = {"type": "http", "url": f"{endpoint}/v1/events", "timeout": 5}
    return {
        "env": {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
            **{f"OTEL_{signal}_EXPORTER": "otlp" for signal in ("TRACES", "LOGS", "METRICS")},
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
            **env,
        },
        "hooks": {event: [{"hooks": [hook]}] for event in RELEASED_EVENTS},
    }
