"""`agentcol service`."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import click

from ..launch.client import LaunchError
from ..launch.service import Program, manager
from ..plugins.registry import Group
from .options import config_option, load_or_exit

# A service does not get the shell's environment. Probes need PATH, and exporters the way to their backends.
_KEPT = r"(?i:(?:https?|all|no)_proxy)|PATH|AGENTCOL_DATA_DIR|XDG_DATA_HOME|SSL_CERT_(?:FILE|DIR)"


@click.group()
def service() -> None:
    """Start the collector at login, by systemd or launchd."""


@service.command()
@config_option
@click.option("--to", metavar="URL", help="Also send to this OTLP backend, as `agentcol run` does.")
@click.option("--no-start", is_flag=True, help="Only write the files.")
def install(config_path: Path | None, to: str | None, no_start: bool) -> None:
    """Install the user's service and start it. Run it again after a change.

    The variables that the configuration names are saved with their present values, in a private file.
    """
    from ..delivery.target import with_target

    configuration = load_or_exit(config_path, [Group.RECEIVERS] if to else [Group.RECEIVERS, Group.EXPORTERS])
    command, wanted = [_own_program(), "run"], [_KEPT]
    if config_path:
        command += ["--config", str(config_path.absolute())]
        wanted += re.findall(r"\$\{(?:env:)?(\w+)", config_path.read_text(errors="replace"))
    if to:
        try:
            with_target(configuration, to, os.environ)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--to") from None
        command += ["--to", to]
        wanted.append(r"OTEL_EXPORTER_OTLP_\w+")
    variables = {name: value for name, value in sorted(os.environ.items()) if re.fullmatch("|".join(wanted), name)}
    system = manager()
    try:
        # A configuration's relative paths mean what they mean to `agentcol run` here.
        system.write(Program(command, Path.cwd() if config_path else Path.home(), variables))
        click.echo(f"Wrote {system.path}.")
        click.echo(f"Saved {', '.join(variables) or 'no variables'} in {system.variables_path}.")
        if not no_start:
            system.start()
            click.echo(
                f"It is started, and starts at each login. `agentcol doctor` checks it; its log is {system.log}."
            )
    except LaunchError as error:
        raise click.ClickException(str(error)) from None


@service.command()
def uninstall() -> None:
    """Stop the service and remove it. The data directory stays."""
    system = manager()
    if not system.path.exists():
        click.echo(f"There is no {system.path}.")
        return
    try:
        system.remove()
    except (LaunchError, OSError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Stopped it, and removed {system.path}.")


def _own_program() -> str:
    """As it was started: the link that pipx or uv made outlasts an upgrade."""
    folders = (str(Path(sys.argv[0]).absolute().parent), sysconfig.get_path("scripts"))
    if found := shutil.which("agentcol", path=os.pathsep.join(folders)):
        return found
    raise click.ClickException("cannot find the `agentcol` program to start")
