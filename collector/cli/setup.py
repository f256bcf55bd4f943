"""`agentcol setup`."""

import os

import click

from ..launch.client import TOKEN_VARIABLE, Client, Connection
from ..plugins.registry import Group, available
from .endpoint import endpoint_option


@click.command()
@click.argument("client", type=click.Choice(sorted(available(Group.CLIENTS)), case_sensitive=False))
@endpoint_option
def setup(client: str, endpoint: str) -> None:
    """Print the settings that point an agent at the collector.

    For those who start the agent themselves, and not through `agentcol exec`. It changes no file.
    A token in AGENTCOL_TOKEN is included.
    """
    chosen: Client = available(Group.CLIENTS)[client].load()()
    settings = chosen.setup(Connection(endpoint, token=os.environ.get(TOKEN_VARIABLE, "")))
    click.echo(settings.text)
    click.echo(f"\n{settings.advice}", err=True)
