"""`agentcol run`."""

import asyncio
import logging
import os
import signal
from pathlib import Path

import click

from ..config.model import Configuration
from ..config.types import Duration
from ..plugins.components import StartError
from ..plugins.registry import Group
from .memory import keep_small, tune_for_batches
from .options import config_option, load_or_exit

log = logging.getLogger("agentcol")


@click.command()
@config_option
@click.option("--to", metavar="URL", help="Also send to this OTLP backend: http(s)://, or grpc(s):// for gRPC.")
@click.option(
    "--ephemeral",
    is_flag=True,
    help="For a collector that ends with its job: on SIGTERM, close the turns and write final health records."
    " The exit code is 1 if anything stays undelivered.",
)
@click.option(
    "--drain-timeout",
    type=Duration.parse,
    metavar="DURATION",
    help="How long to go on delivering after SIGTERM.  [default: 5s; with --ephemeral, 25s]",
)
def run(config_path: Path | None, to: str | None, ephemeral: bool, drain_timeout: Duration | None) -> None:
    """Receive telemetry, process it and send it on."""
    from ..delivery.target import with_target
    from ..runtime.telemetry.logs import configure_logs

    tune_for_batches()
    # gRPC's own log is noise beside ours, and may quote a peer.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    configuration = load_or_exit(config_path, [Group.RECEIVERS] if to else [Group.RECEIVERS, Group.EXPORTERS])
    configure_logs(configuration.service.telemetry.logs)
    if to is not None:
        try:
            configuration = with_target(configuration, to, os.environ)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--to") from None
    try:
        delivered = asyncio.run(_serve(configuration, ephemeral, drain_timeout))
    except StartError as error:
        raise click.ClickException(str(error)) from None
    if ephemeral and not delivered:
        raise click.exceptions.Exit(1)


async def _serve(configuration: Configuration, ephemeral: bool, drain_timeout: Duration | None) -> bool:
    from ..runtime.running import Collector
    from .summary import closing, opening

    collector = Collector(configuration, ephemeral=ephemeral)
    stopping = asyncio.Event()
    # A closed terminal must not leave a probe running. Under nohup the signal stays ignored.
    hangup = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else (signal.SIGHUP,)
    for number in (signal.SIGTERM, signal.SIGINT, *hangup):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: collector.hurry() if stopping.is_set() else stopping.set()
        )
    await collector.start()
    as_json = configuration.service.telemetry.logs.encoding == "json"
    for line in (*opening(collector), "agentcol is ready."):
        log.info(line) if as_json else click.echo(line, err=True)
    tidying = asyncio.create_task(keep_small())
    await stopping.wait()
    tidying.cancel()
    log.info("stopping; a second signal ends the wait for backends")
    undelivered = await collector.stop(None if drain_timeout is None else drain_timeout.seconds)
    for line in closing(undelivered, ephemeral=ephemeral):
        log.warning(line)
    return not undelivered
