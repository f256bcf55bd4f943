"""`agentcol doctor`."""

import asyncio
from pathlib import Path

import click
from click.core import ParameterSource

from ..launch.client import Connection
from ..network.endpoint import Endpoint
from ..receivers.otlp.config import OtlpReceiverConfig
from .endpoint import endpoint_option, given_token
from .options import described_config_option, load_or_exit
from .terminal import plural, printable


@click.command()
@endpoint_option
@described_config_option("Check this configuration too, and take the collector's address from it.")
@click.pass_context
def doctor(context: click.Context, endpoint: str, config_path: Path | None) -> None:
    """Check the collector, its token, its backends and each agent's settings.

    It changes nothing, says what to do about each problem, and exits with 1 if there is one.
    """
    from ..launch.doctor import examine

    configured = config_path and _address_in(config_path)
    if configured and context.get_parameter_source("endpoint") is not ParameterSource.COMMANDLINE:
        endpoint = configured
    checks = asyncio.run(examine(Connection(endpoint, token=given_token())))
    width = max(len(subject) for subject, _ in checks)
    for subject, check in checks:
        mark = click.style("PROBLEM", fg="red") if check.remedy else click.style("ok     ", fg="green")
        click.echo(f"{mark}  {printable(subject):{width}}  {printable(check.found, 1000)}")
        if check.remedy:
            click.echo(f"{'':{width + 11}}{check.remedy}")
    if problems := sum(bool(check.remedy) for _, check in checks):
        click.echo(f"\n{plural(problems, 'problem')}.")
        context.exit(1)


def _address_in(config_path: Path) -> str:
    for spec in load_or_exit(config_path).receivers.values():
        if isinstance(spec.config, OtlpReceiverConfig) and (http := spec.config.protocols.http):
            host = "127.0.0.1" if http.endpoint.is_every_address else http.endpoint.host
            return f"{'https' if http.tls else 'http'}://{Endpoint(host, http.endpoint.port)}"
    return ""
