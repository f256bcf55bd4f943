"""Which of Claude Code's settings are in effect, and what in them keeps telemetry from a collector."""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .....collector.launch import variables
from .....collector.launch.client import Check, Connection, LaunchError, same_collector
from .....collector.launch.settings_file import Table
from .hook_settings import EVENTS, all_hooks, http_endpoint, is_own
from .settings import BETA_ENDPOINT, ENABLE, SESSION_ID, UserSettings

SOURCES = ("user", "project", "local")

_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
# A project's files cannot choose where telemetry goes.
_FROM_A_PROJECT = (variables.RESOURCE, SESSION_ID)
_INSTALL = "Run `agentcol setup claude-code --install`."
_ASK = "Ask your administrator to use what `agentcol setup claude-code --managed` prints."


class Layer(NamedTuple):
    origin: str
    settings: Table
    is_managed: bool = False

    @property
    def remedy(self) -> str:
        if self.is_managed:
            return _ASK
        return _INSTALL if self.origin in ("the environment", str(UserSettings().path)) else "Take it out there."


class Effective:
    def __init__(self, sources: Collection[str] = SOURCES, flag: Table | None = None) -> None:
        self.unreadable: list[str] = []
        self.layers = [Layer("the environment", {"env": dict(os.environ)})]
        """The weakest first. Managed settings that come from a server or a device profile cannot be seen."""
        if "user" in sources:
            self._add(UserSettings().path)
        for source, name in (("project", "settings.json"), ("local", "settings.local.json")):
            path = Path(".claude", name)
            if source in sources and os.path.realpath(path) != os.path.realpath(UserSettings().path):
                self._add(path, only=_FROM_A_PROJECT)
        self.layers.append(Layer("--settings", flag or {}))
        managed = Path(os.environ.get("AGENTCOL_CLAUDE_MANAGED_DIR") or _MANAGED)
        for path in (managed / "managed-settings.json", *sorted(managed.glob("managed-settings.d/*.json"))):
            self._add(path, is_managed=True)

    def _add(self, path: Path, only: Collection[str] | None = None, *, is_managed: bool = False) -> None:
        try:
            settings = UserSettings().read(path)
        except LaunchError as error:
            self.unreadable.append(str(error))
            return
        if only is not None:
            settings["env"] = {key: value for key, value in settings.get("env", {}).items() if key in only}
        self.layers.append(Layer(str(path), settings, is_managed))

    def setter(self, *keys: str) -> Layer:
        """The layer that decides the first of these variables that has a value."""
        key = next((key for key in keys if self.variable(key)), keys[-1])
        return next((each for each in reversed(self.layers) if key in each.settings.get("env", {})), self.layers[0])

    def variable(self, key: str) -> str:
        values = (each.settings["env"][key] for each in reversed(self.layers) if key in each.settings.get("env", {}))
        return str(next(values, "")).strip()

    def is_on(self, key: str, *, default: bool = False) -> bool:
        return self.variable(key).lower() in ("1", "true", "yes", "on") if self.variable(key) else default

    def hooks(self) -> Iterator[tuple[Layer, str, dict[str, Any]]]:
        """Those that run, each with its event."""
        for layer in self.layers:
            if layer.is_managed or not self._blocks_hooks():
                yield from ((layer, event, hook) for event, hook in all_hooks(layer.settings))

    def connection(self) -> Connection:
        """Where its log events go."""
        headers = variables.parse_pairs(self.variable(variables.HEADERS))
        value = next((value for key, value in headers.items() if key.lower() == "authorization"), "")
        return Connection(self._destination("LOGS")[0], token=value.removeprefix("Bearer "))

    def uses_grpc(self, signal: str = "LOGS") -> bool:
        return (self.variable(_protocol(signal)) or self.variable(variables.PROTOCOL)) == "grpc"

    def faults(self, endpoint: str) -> Iterator[Check]:
        """What keeps its OTLP from that collector, or from being joined there."""
        if not self.is_on(ENABLE):
            yield Check(f"{ENABLE} is not 1", self.setter(ENABLE).remedy)
        astray: dict[tuple[str, str, str], list[str]] = {}
        for signal in variables.SIGNALS:
            if found := self._astray(signal, endpoint):
                where, layer = found
                astray.setdefault((where, layer.origin, layer.remedy), []).append(signal.lower())
        for (where, origin, remedy), signals in astray.items():
            yield Check(f"{origin} sends {', '.join(signals)} {where}", remedy)
        if not self._destination("LOGS")[0]:
            layer = self._destination("LOGS")[1]
            yield Check(f"{layer.origin} gives log events no OTLP exporter and endpoint", layer.remedy)
        if not self.is_on(SESSION_ID, default=True):
            layer = self.setter(SESSION_ID)
            yield Check(f"{layer.origin} turns {SESSION_ID} off, so calls cannot be joined to their run", layer.remedy)

    def hook_faults(self) -> Iterator[Check]:
        own = [(layer, event, hook) for layer, event, hook in self.hooks() if is_own(hook)]
        if missing := [event for event in EVENTS if event not in {event for _, event, _ in own}]:
            blocker = self._blocks_hooks()
            which = "hooks" if len(missing) == len(EVENTS) else f"hooks for {', '.join(missing)}"
            found = f"{blocker.origin} turns agentcol's hooks off" if blocker else f"it has no {which}"
            remedy = _INSTALL if blocker is None else _ASK if blocker.is_managed else "Take `disableAllHooks` out."
            yield Check(f"{found}, so waits and the end of a turn are not seen", remedy)
        if {bool(http_endpoint(hook)) for *_, hook in own} == {True, False}:
            layer = next(layer for layer, _, hook in own if http_endpoint(hook))
            yield Check(f"the HTTP hooks in {layer.origin} send each event a second time", layer.remedy)

    def _blocks_hooks(self) -> Layer | None:
        """The layer that lets only managed hooks run."""
        for key in ("disableAllHooks", "allowManagedHooksOnly"):
            layer = next((each for each in reversed(self.layers) if key in each.settings), None)
            if layer and layer.settings[key] and (layer.is_managed or key == "disableAllHooks"):
                return layer
        return None

    def _astray(self, signal: str, endpoint: str) -> tuple[str, Layer] | None:
        destination, layer = self._destination(signal)
        if self.uses_grpc(signal):
            if same_collector(destination, endpoint):
                return "by gRPC to the collector's HTTP port", self.setter(_protocol(signal), variables.PROTOCOL)
            # Only at its usual ports is a collector's gRPC address known from its HTTP address.
            endpoint = endpoint.replace(":4318", ":4317")
        is_astray = destination and not same_collector(destination, endpoint)
        return (f"to {destination}, past this collector", layer) if is_astray else None

    def _destination(self, signal: str) -> tuple[str, Layer]:
        exporter = f"OTEL_{signal}_EXPORTER"
        if signal != "METRICS" and self.is_on("ENABLE_BETA_TRACING_DETAILED") and self.variable(BETA_ENDPOINT):
            return self.variable(BETA_ENDPOINT), self.setter(BETA_ENDPOINT)
        if "otlp" not in self.variable(exporter):
            return "", self.setter(exporter)
        own = f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"
        endpoint = self.variable(own).removesuffix(f"/v1/{signal.lower()}") or self.variable(variables.ENDPOINT)
        return endpoint.rstrip("/"), self.setter(own, variables.ENDPOINT)


def _protocol(signal: str) -> str:
    return f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL"
