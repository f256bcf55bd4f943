"""`agentcol redact`."""

import re
import secrets
import sys
from collections import Counter
from pathlib import Path
from typing import BinaryIO

import click

from ...collector.cli.options import config_option, load_or_exit
from ...collector.config.parts import processing
from ...collector.model.framing.json_text import other_form
from ...collector.plugins.components import StartError
from .config import RedactConfig

_WIDE_TEXT = re.compile(rb"\xff\xfe|(?:\0\0)?\xfe\xff|(?:[\t-~]\0){4}|(?:\0[\t-~]){4}")


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@config_option
def redact(file: BinaryIO, config_path: Path | None) -> None:
    """Redact plain text by the configured rules.

    Reads FILE or standard input to its end. Writes the text to standard output, and what was found to standard error.
    """
    from .redactor import Redactor

    configuration = load_or_exit(config_path, part=processing)
    used = dict.fromkeys(id for pipeline in configuration.pipelines.values() for id in pipeline.processors)
    configs = [config for id in used if isinstance(config := configuration.processors[id].config, RedactConfig)]
    if not configs:
        raise click.UsageError(f"No pipeline of {config_path} has a `redact` processor.")
    hasher = configuration.service.hasher(secrets.token_hex)

    text = file.read()
    if _WIDE_TEXT.match(text):
        raise click.ClickException(
            "The text is in UTF-16 or UTF-32, in which nothing would be found. Save it as UTF-8."
        )
    if problem := other_form(text):
        raise click.ClickException(f"Nothing would be found: {problem}.")
    found = Counter[str]()
    for config in configs:
        try:
            text, values = Redactor(config, hasher).redact_alone(text)
        except StartError as error:
            raise click.ClickException(str(error)) from None
        found.update(each.kind for each in values)
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()
    counts = ", ".join(f"{count} {kind}" for kind, count in found.most_common())
    click.echo(f"Redacted: {counts or 'nothing'}", err=True)
