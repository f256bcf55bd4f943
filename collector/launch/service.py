"""Starting the collector at login. It is the user's own service, so that `status` and probes run as that person."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .client import LaunchError
from .settings_file import PRIVATE, write_file

_STOP_SECONDS = 15
_UNIT = """\
# Written by `agentcol service install`. Variables of your own go in ~/.config/agentcol/environment.
[Unit]
Description=agentcol, an OpenTelemetry collector for AI agents

[Service]
Type=exec
ExecStart={command}
WorkingDirectory=-{folder}
EnvironmentFile=%E/agentcol/service.env
EnvironmentFile=-%E/agentcol/environment
Restart=on-failure
RestartSec=2
# A wrong configuration stays wrong.
RestartPreventExitStatus=2
# The collector ends its own probes as it drains.
KillMode=mixed
TimeoutStopSec={seconds}
NoNewPrivileges=yes
UMask=0077

[Install]
WantedBy=default.target
"""


class Program(NamedTuple):
    command: Sequence[str]
    folder: Path
    variables: Mapping[str, str]
    """They may hold secrets, so they go in a private file."""


class Manager(ABC):
    """Its methods raise `LaunchError`."""

    path: Path
    variables_path: Path
    log: str
    """Where to find the collector's log."""

    @abstractmethod
    def write(self, program: Program) -> None: ...

    @abstractmethod
    def start(self) -> None:
        """Now and at each login. One that runs already is started again."""

    @abstractmethod
    def remove(self) -> None: ...


class Systemd(Manager):
    log = "`journalctl --user -u agentcol`"

    def __init__(self) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self.path = folder / "systemd/user/agentcol.service"
        self.variables_path = folder / "agentcol/service.env"

    def write(self, program: Program) -> None:
        if not all(word.isprintable() for word in (*program.command, str(program.folder))):
            raise LaunchError("a path or an argument of the service has a line break or a control character")
        lines = (f"{name}={_quoted(value, '`$')}\n" for name, value in program.variables.items())
        write_file(self.variables_path, os.fsencode("".join(lines)), PRIVATE)
        program_path, *arguments = program.command
        words = [program_path, *(each.replace("$", "$$") for each in arguments)]
        command = " ".join(word if re.fullmatch(r"[\w/.:-]+", word) else _quoted(word) for word in words)
        escaped = {"command": command.replace("%", "%%"), "folder": str(program.folder).replace("%", "%%")}
        write_file(self.path, _UNIT.format(**escaped, seconds=_STOP_SECONDS).encode(), PRIVATE)

    def start(self) -> None:
        for action in (["daemon-reload"], ["enable", "agentcol"], ["restart", "agentcol"]):
            _run("systemctl", "--user", *action)

    def remove(self) -> None:
        try:
            _run("systemctl", "--user", "disable", "--now", "agentcol")
        finally:
            self.path.unlink()
            self.variables_path.unlink(missing_ok=True)
        _run("systemctl", "--user", "daemon-reload")


class Launchd(Manager):
    def __init__(self) -> None:
        self.path = self.variables_path = Path.home() / "Library/LaunchAgents/agentcol.plist"
        self.log = str(Path.home() / "Library/Logs/agentcol.log")
        self._domain = f"gui/{os.getuid()}"

    def write(self, program: Program) -> None:
        agent = {
            "Label": "agentcol",
            "ProgramArguments": list(program.command),
            "WorkingDirectory": str(program.folder),
            "EnvironmentVariables": dict(program.variables),
            "StandardErrorPath": self.log,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ExitTimeOut": _STOP_SECONDS,
        }
        try:
            write_file(self.path, plistlib.dumps(agent), PRIVATE)
        except ValueError:
            raise LaunchError("a path or a variable of the service has a control character") from None

    def start(self) -> None:
        self._unload()
        _run("launchctl", "bootstrap", self._domain, str(self.path))

    def remove(self) -> None:
        self._unload()
        self.path.unlink()

    def _unload(self) -> None:
        # It fails if the agent is not loaded.
        with suppress(LaunchError):
            _run("launchctl", "bootout", f"{self._domain}/agentcol")


def manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _quoted(text: str, special: str = "") -> str:
    return '"' + re.sub(rf'["\\{special}]', r"\\\g<0>", text) + '"'


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except OSError as error:
        raise LaunchError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise LaunchError(f"`{shlex.join(command)}` failed: {done.stderr.strip() or done.returncode}")
