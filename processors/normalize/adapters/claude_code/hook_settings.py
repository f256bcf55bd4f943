"""The hooks that agentcol puts in Claude Code's settings."""

import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from .....collector.launch.client import Connection
from .....collector.plugins.replies import LONGEST_WAIT_SECONDS

# `PreToolUse` would delay each call and report nothing new.
EVENTS = (
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "StopFailure",
    "Interrupt",
    "Elicitation",
    "ElicitationResult",
    "SessionEnd",
)

_SECONDS = 5
_URL = "${AGENTCOL_EVENTS_URL:-$AGENTCOL_ENDPOINT/v1/events}"
_ANSWERED = "Stop"
"""The one hook whose answer is read, since a contract's `steer` may send the agent back. It waits for the check."""


def command_hook(event: str) -> dict[str, Any]:
    """An HTTP hook shows an error at each call while the collector is down; this one stays quiet.

    It is the same text on every machine, and Claude Code runs equal commands once, so `exec`, `setup` and managed
    settings never double it. The token goes through a pipe, since anyone can read a command line.
    """
    # While the check runs the collector sends white space, so one that hangs is noticed within seconds.
    limit = "-f --speed-limit 1 --speed-time 5" if event == _ANSWERED else "--max-time 4"
    quiet = "2>/dev/null" if event == _ANSWERED else ">/dev/null 2>&1"
    command = (
        f"""{{ printf 'Authorization: Bearer %s' "$AGENTCOL_TOKEN" | curl -q -s --connect-timeout 1 {limit}"""
        ' --noproxy "localhost,127.0.0.1,::1,$no_proxy,$NO_PROXY" -H @/dev/fd/3 --data-binary @-'
        f' "{_URL}" 3<&0 <&4; }} 4<&0 {quiet} || true'
    )
    return {"type": "command", "command": command, "timeout": _timeout(event)}


def hook_for(connection: Connection, event: str) -> dict[str, Any]:
    """The best that works on this machine."""
    if shutil.which("curl"):
        return command_hook(event)
    hook = {"type": "http", "url": connection.events_url, "timeout": _timeout(event)}
    return hook | ({"headers": connection.headers} if connection.token else {})


def _timeout(event: str) -> int:
    return LONGEST_WAIT_SECONDS if event == _ANSWERED else _SECONDS


def add_hooks(settings: dict[str, Any], hooks: Mapping[str, Mapping[str, Any]]) -> None:
    """`hooks` has one for each event."""
    for event, hook in hooks.items():
        settings.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})


def all_hooks(settings: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its event."""
    for event, groups in settings.get("hooks", {}).items():
        yield from ((event, hook) for group in groups for hook in group.get("hooks", ()))


def own_hooks(settings: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    return [(event, hook) for event, hook in all_hooks(settings) if is_own(hook)]


def remove_hooks(settings: dict[str, Any]) -> None:
    for event in {event for event, _ in own_hooks(settings)}:
        groups = settings["hooks"][event]
        for group in [group for group in groups if any(map(is_own, group.get("hooks", ())))]:
            group["hooks"] = [hook for hook in group["hooks"] if not is_own(hook)]
            if not group["hooks"]:
                groups.remove(group)
        if not groups:
            del settings["hooks"][event]


def http_endpoint(hook: Mapping[str, Any]) -> str:
    """The collector of an HTTP hook, such as release 0.1.0 printed. Empty for any other hook."""
    path = str(hook.get("url", "")).partition("?")[0]
    return path.removesuffix("/v1/events") if path.endswith("/v1/events") else ""


def is_own(hook: Mapping[str, Any]) -> bool:
    """Other services have a `/v1/events` too, so an HTTP hook must be just as agentcol writes it."""
    if http_endpoint(hook):
        has_our_timeout = hook.get("timeout") in (_SECONDS, LONGEST_WAIT_SECONDS)
        return has_our_timeout and hook.keys() <= {"type", "url", "timeout", "headers"}
    return _URL in str(hook.get("command", ""))
