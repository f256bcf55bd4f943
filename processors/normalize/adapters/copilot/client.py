"""Turning Copilot CLI's telemetry on. Only its environment can do that."""

from .....collector.launch.client import Client, Connection, Setup
from .....collector.launch.variables import exporter_variables, format_exports


class CopilotClient(Client):
    agent = "copilot-cli"
    programs = ("copilot",)

    def environment(self, connection: Connection) -> dict[str, str]:
        # Without the second, a COPILOT_OTEL_FILE_EXPORTER_PATH of the user's would get the telemetry instead.
        return {"COPILOT_OTEL_ENABLED": "true", "COPILOT_OTEL_EXPORTER_TYPE": "otlp-http"}

    def setup(self, connection: Connection) -> Setup:
        return Setup(
            format_exports(self.environment(connection) | exporter_variables(connection)),
            "Add this to your shell's profile. Other programs that use OpenTelemetry will then send to agentcol too.\n"
            "To record content, also set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true.",
        )
