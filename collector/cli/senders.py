"""`agentcol senders`: the holders of a gateway's named tokens."""

import time
from pathlib import Path

import click

from ..model.attributes import to_json
from ..model.times import SECOND, format_time
from ..network.senders import Sender, stored_senders
from ..plugins.components import StartError
from .options import config_option, data_dir_of
from .terminal import ago, plural, printable, table


@click.command()
@config_option
@click.option("--silent", is_flag=True, help="List only those that went silent, and exit with 1 if there are any.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array, for scripts.")
def senders(config_path: Path | None, silent: bool, as_json: bool) -> None:
    """List a gateway's named senders, and when each last sent."""
    data_dir = data_dir_of(config_path)
    known = senders_in(data_dir)
    if not known:
        raise click.ClickException(
            f"no gateway with named tokens has run on {data_dir}; a line of its tokens' file is `TOKEN name=NAME`"
        )
    shown = [sender for sender in known if sender.is_silent or not silent]
    click.echo(to_json(list(map(_as_object, shown))) if as_json else "\n".join(senders_page(known, shown)))
    if silent and shown:
        raise click.exceptions.Exit(1)


def senders_in(data_dir: Path) -> list[Sender]:
    try:
        return stored_senders(data_dir, time.time())
    except StartError as error:
        raise click.ClickException(str(error)) from None


def real_names_of(config_path: Path | None) -> dict[str, str]:
    """By `user.id`. Someone who may not read the tokens gets none, and a warning."""
    try:
        return {sender.user: sender.name for sender in stored_senders(data_dir_of(config_path), time.time())}
    except StartError as error:
        click.echo(f"warning: showing pseudonyms: {error}", err=True)
        return {}


def senders_page(known: list[Sender], shown: list[Sender]) -> list[str]:
    rows = [
        (
            printable(sender.name, 40),
            "silent" if sender.is_silent else "new" if sender.sent is None else "active",
            "never" if sender.sent is None else ago(time.time() - sender.sent),
            sender.user,
            printable(" ".join(f"{key}={value}" for key, value in sender.attributes.items())),
        )
        for sender in shown
    ]
    total = f"{plural(len(known), 'sender')}, {sum(sender.is_silent for sender in known)} silent."
    return [*table(("SENDER", "STATE", "LAST SENT", "USER", "ATTRIBUTES"), rows), "", total] if rows else [total]


def _as_object(sender: Sender) -> dict[str, object]:
    return {
        "name": sender.name,
        "user": sender.user,
        "attributes": sender.attributes,
        "last_sent": sender.sent and format_time(int(sender.sent) * SECOND),
        "silent": sender.is_silent,
    }
