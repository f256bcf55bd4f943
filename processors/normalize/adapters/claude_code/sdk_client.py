"""Turning the Claude Agent SDK's telemetry on. It starts a Claude Code of its own, in its program's environment."""

from .....collector.launch.client import Client, Connection, Setup
from .....collector.launch.variables import exporter_variables, format_exports
from .settings import switches


class AgentSdkClient(Client):
    agent = "claude-agent-sdk"
    programs = ()  # The program is the user's own, run by `node` or `python`.

    def environment(self, connection: Connection) -> dict[str, str]:
        return switches(connection)

    def setup(self, connection: Connection) -> Setup:
        return Setup(
            format_exports(self.environment(connection) | exporter_variables(connection)),
            "Set these where your program starts. If it gives `query()` an `env`, include `process.env` in that.\n"
            "For content too, set these to 1: OTEL_LOG_USER_PROMPTS, OTEL_LOG_TOOL_DETAILS, OTEL_LOG_TOOL_CONTENT.",
        )
