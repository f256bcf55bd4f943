"""`agentcol setup`."""

import click

from ..launch.client import Client, Connection, LaunchError, client_for, clients
from ..launch.settings_file import SettingsFile
from .endpoint import endpoint_option, given_token


def _client(name: str) -> Client:
    known = clients()
    if client := known.get(name.lower()) or client_for(name.lower()):
        return client
    raise ValueError(f"expected one of {', '.join(known)}")


@click.command()
@click.argument("client", type=_client)
@endpoint_option
@click.option("--install", is_flag=True, help="Merge the settings into the user's file, and keep a backup of it.")
@click.option("--uninstall", is_flag=True, help="Take them out again, and put back what they replaced.")
@click.option("--managed", is_flag=True, help="Print the form that an administrator gives every user of a machine.")
def setup(client: Client, endpoint: str, install: bool, uninstall: bool, managed: bool) -> None:
    """Print or install the settings that point an agent at the collector.

    For those who start the agent themselves, and not through `agentcol exec`. CLIENT is a runtime or its program,
    such as claude-code, claude, codex or gemini. A token in AGENTCOL_TOKEN is included.
    """
    if install + uninstall + managed > 1:
        raise click.UsageError("give only one of --install, --uninstall and --managed")
    connection = Connection(endpoint, token=given_token())
    try:
        if install:
            _install(client, connection)
        elif uninstall:
            file = _file_of(client)
            click.echo(f"Took agentcol out of {file.path}." if file.uninstall() else f"agentcol is not in {file.path}.")
        elif settings := client.managed_setup(connection) if managed else client.setup(connection):
            click.echo(settings.text)
            click.echo(f"\n{settings.advice}", err=True)
        else:
            raise click.UsageError(f"agentcol has no managed settings for {client.agent}")
    except LaunchError as error:
        raise click.ClickException(str(error)) from None


def _install(client: Client, connection: Connection) -> None:
    file = _file_of(client)
    if file.install(connection):
        click.echo(f"{client.agent} now sends to {connection.endpoint}, from its next start.")
        click.echo(f"Changed {file.path}; the backup is {file.backup}.")
    else:
        click.echo(f"{file.path} already sends to {connection.endpoint}.")
    if diagnosis := client.diagnose(connection.endpoint):
        for fault in diagnosis.faults:
            click.echo(f"warning: {fault.found}. {fault.remedy}", err=True)


def _file_of(client: Client) -> SettingsFile:
    if file := client.settings_file():
        return file
    raise click.UsageError(f"agentcol cannot edit the settings of {client.agent}; without the flag it prints them")
