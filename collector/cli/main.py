"""The `agentcol` command."""

import errno
import logging
import signal
import sys
from typing import Any

import click

from ..config.problems import advice
from ..plugins.registry import Group, available


class _Commands(click.Group):
    """Imports a command only when it is asked for. Click itself ends quietly on a closed pipe."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(available(Group.COMMANDS))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Before the command's module is imported, which would fail.
        if sys.platform == "win32":
            raise click.ClickException("Windows is not supported; agentcol runs on Linux and macOS, and in WSL")
        point = available(Group.COMMANDS).get(cmd_name)
        if point is None and not (ctx.resilient_parsing or cmd_name.startswith("-")):
            ctx.fail(f"no such command{advice(cmd_name, self.list_commands(ctx))}")
        return point.load() if point else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            # A pipe that closed must show now, while click can still handle it.
            if sys.stdout:
                sys.stdout.flush()
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            # Python would try to write the rest once more as it exits.
            sys.stdout = None
            raise click.ClickException(f"cannot write: {error.strerror}") from None
        return result


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="agentcol", message="agentcol %(version)s")
def main() -> None:
    """A sidecar OpenTelemetry collector for AI agents."""
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("agentcol").setLevel(logging.INFO)
