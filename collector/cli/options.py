"""What several commands share."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import click

from ..config.load import ConfigError, load
from ..config.model import Configuration
from ..config.parts import Part, storage, whole
from ..plugins.registry import Group
from ..runtime.storage.paths import data_dir

F = TypeVar("F", bound=Callable[..., Any])


def described_config_option(help: str) -> Callable[[F], F]:
    return click.option("--config", "-c", "config_path", type=click.Path(path_type=Path), metavar="FILE", help=help)


def config_option(command: F) -> F:
    return described_config_option("The configuration file. Without one, the default configuration is used.")(command)


def load_or_exit(
    path: Path | None, needs: Collection[Group] = (), *, thorough: bool = False, part: Part = whole
) -> Configuration:
    """Print the configuration's warnings, or print its errors and exit with code 2."""
    try:
        configuration = load(path, needs, thorough=thorough, part=part)
    except ConfigError as error:
        click.echo("\n".join(error.problems + error.warnings), err=True)
        raise click.exceptions.Exit(2) from None
    for warning in configuration.warnings:
        click.echo(warning, err=True)
    return configuration


def data_dir_of(config_path: Path | None) -> Path:
    """Where the collector that runs with this configuration keeps its state."""
    return load_or_exit(config_path, part=storage).data_dir if config_path else data_dir()
