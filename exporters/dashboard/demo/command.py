"""`agentcol demo`."""

import asyncio
import signal
import time
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec

from ....collector.config.load import loads
from ....collector.config.model import Configuration
from ....collector.model.times import SECOND
from ....collector.network.endpoint import Endpoint
from ....collector.plugins.components import StartError
from ..config import DEFAULT_ENDPOINT
from .script import script


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help="The dashboard's port.  [default: 4319, or else a free one]"
)
def demo(port: int | None) -> None:
    """Show the dashboard with recorded agents.

    They are played as if they ran now, into a collector of its own in a temporary directory: your data and your running
    collector are not touched.
    """
    endpoint = _usual_or_free() if port is None else Endpoint(DEFAULT_ENDPOINT.host, port)
    with TemporaryDirectory(prefix="agentcol-demo-") as directory:
        try:
            asyncio.run(_serve(configuration(endpoint, Path(directory))))
        except StartError as error:
            raise click.ClickException(str(error).replace("`endpoint`", "`--port`")) from None


def configuration(endpoint: Endpoint, data_dir: Path) -> Configuration:
    loaded = loads(files(__name__.rpartition(".")[0]).joinpath("config.yaml").read_bytes())
    spec = loaded.exporters["dashboard"]
    spec = replace(spec, config=msgspec.structs.replace(spec.config, endpoint=endpoint))
    return replace(loaded, exporters={"dashboard": spec}, data_dir=data_dir)


def _usual_or_free() -> Endpoint:
    try:
        DEFAULT_ENDPOINT.listen().close()
    except StartError:
        return Endpoint(DEFAULT_ENDPOINT.host, 0)
    return DEFAULT_ENDPOINT


async def _serve(configuration: Configuration) -> None:
    from ....collector.runtime.running import Collector

    collector = Collector(configuration)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    await collector.start()
    try:
        (destination,) = collector.exporters["dashboard"].describe()
        click.echo(f"Playing recordings {destination}\nNothing is kept. Ctrl-C ends it.", err=True)
        async with asyncio.TaskGroup() as tasks:
            playing = tasks.create_task(_play(f"http://{collector.addresses['http']}/v1/events"))
            await stopping.wait()
            playing.cancel()
    finally:
        await collector.stop(0)


async def _play(url: str) -> None:
    import aiohttp

    async with aiohttp.ClientSession() as session:
        for cue in script(time.time_ns()):
            await asyncio.sleep((cue.time - time.time_ns()) / SECOND)
            async with session.post(url, data=cue.body, headers={"Content-Type": "application/json"}) as response:
                if not response.ok:
                    click.echo(f"A recording was refused: {await response.text()}", err=True)
    click.echo("All recordings have been played. The dashboard stays up.", err=True)
