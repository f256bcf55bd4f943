"""`agentcol validate`."""

from pathlib import Path

import click

from ..plugins.registry import Group
from .options import config_option, load_or_exit


@click.command()
@config_option
def validate(config_path: Path | None) -> None:
    """Check a configuration without starting anything."""
    load_or_exit(config_path, [Group.RECEIVERS, Group.EXPORTERS], thorough=True)
    click.echo(f"{config_path or 'The default configuration'} is valid.")
