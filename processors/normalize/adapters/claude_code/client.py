"""Turning Claude Code's telemetry and hooks on."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from .....collector.launch import variables
from .....collector.launch.client import (
    Check,
    Client,
    Connection,
    Diagnosis,
    Launch,
    LaunchError,
    Setup,
    same_collector,
)
from .....collector.launch.settings_file import Table
from .effective import SOURCES, Effective
from .hook_settings import EVENTS, add_hooks, command_hook, hook_for, http_endpoint, is_own
from .settings import ENABLE, UserSettings, parse, telemetry

_FLAG = "--settings"
_CONTENT_ADVICE = (
    'To record content too, set these to "1" under `env`: OTEL_LOG_USER_PROMPTS (prompts and replies),\n'
    "OTEL_LOG_TOOL_DETAILS, OTEL_LOG_TOOL_CONTENT."
)


class ClaudeCodeClient(Client):
    agent = "claude-code"
    programs = ("claude",)
    can_be_sent_back = True

    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        arguments, given = _take_option(launch.command[1:], _FLAG)
        chosen = _take_option(arguments, "--setting-sources")[1]
        sources = SOURCES if chosen is None else [each.strip() for each in chosen.split(",")]
        # The client takes the flag once, so the user's own value is merged into ours.
        settings = _read_settings(given) if given else {}
        theirs = Effective(sources, settings)
        resource = variables.resource_in({variables.RESOURCE: theirs.variable(variables.RESOURCE)})
        connection = replace(connection, resource={**connection.resource, **resource})
        # The `env` of the user's settings files wins over the process's, and that of this flag over theirs.
        env = launch.variables | variables.run_variables(connection, os.environ) | telemetry(connection)
        settings["env"] = settings.get("env", {}) | env
        if connection.token:
            settings["otelHeadersHelper"] = ""  # Its headers would win over ours.
        hooked = {e for _, e, hook in theirs.hooks() if same_collector(http_endpoint(hook), connection.endpoint)}
        # `SessionStart` ties the session to the run, which managed resource attributes and those hooks do not name.
        events = [each for each in ("SessionStart", *EVENTS) if each not in hooked]
        add_hooks(settings, {event: hook_for(connection, event) for event in events})
        path = scratch / "settings.json"
        path.write_text(json.dumps(settings))
        # Only managed settings can still be in the way.
        warnings = tuple(check.found for check in Effective(sources, settings).faults(connection.endpoint))
        # In the process's environment an empty value is not the same as none to every program that the agent runs.
        exported = {key: value for key, value in env.items() if value}
        return Launch([launch.command[0], _FLAG, str(path), *arguments], exported, warnings)

    def setup(self, connection: Connection) -> Setup:
        advice = f"Merge this into ~/.claude/settings.json, or let --install do it.\n{_CONTENT_ADVICE}"
        return Setup(_printed(connection, partial(hook_for, connection)), advice)

    def managed_setup(self, connection: Connection) -> Setup:
        return Setup(
            _printed(connection, command_hook),
            "Merge this into /etc/claude-code/managed-settings.json, or on macOS into the file of that name in\n"
            "/Library/Application Support/ClaudeCode. Every user can read it, and its hooks need curl.\n"
            f"Leave {variables.RESOURCE} out: it would replace the repository that `agentcol exec` adds.\n"
            f"{_CONTENT_ADVICE}",
        )

    def managed_endpoint(self) -> str:
        settings = Effective()
        is_managed = settings.setter(variables.ENDPOINT).is_managed and not settings.uses_grpc()
        return settings.connection().endpoint if is_managed else ""

    def settings_file(self) -> UserSettings:
        return UserSettings()

    def diagnose(self, endpoint: str) -> Diagnosis | None:
        settings = Effective()
        hooks = [hook for *_, hook in settings.hooks() if is_own(hook)]
        checks = [Check(problem, "Mend that file.") for problem in settings.unreadable]
        if not (settings.is_on(ENABLE) or hooks):
            return Diagnosis(None, checks) if checks else None
        checks += [*settings.faults(endpoint), *settings.hook_faults()]
        if not all(map(http_endpoint, hooks)) and not shutil.which("curl"):
            checks.append(Check("its hooks need curl", "Install curl."))
        return Diagnosis(settings.connection(), checks)


def _printed(connection: Connection, hook: Callable[[str], Table]) -> str:
    settings = {"env": telemetry(connection)}
    add_hooks(settings, {event: hook(event) for event in EVENTS})
    return json.dumps(settings, indent=2)


def _take_option(arguments: list[str], name: str) -> tuple[list[str], str | None]:
    """The other arguments, and the option's value."""
    for position, argument in enumerate(arguments):
        if argument == "--":
            break
        if argument.startswith(f"{name}="):
            return arguments[:position] + arguments[position + 1 :], argument.partition("=")[2]
        if argument == name and position + 1 < len(arguments):
            return arguments[:position] + arguments[position + 2 :], arguments[position + 1]
    return arguments, None


def _read_settings(given: str) -> Table:
    try:
        return parse(given if given.lstrip().startswith("{") else Path(given).read_text("utf-8-sig"))
    except OSError as error:
        raise LaunchError(f"cannot read the file of claude's {_FLAG}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise LaunchError(f"claude's {_FLAG} is not a JSON object of settings: {error}") from None
