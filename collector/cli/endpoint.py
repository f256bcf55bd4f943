"""The address and the token of the commands that point an agent at a collector."""

import os
from urllib.parse import urlsplit

import click

from ..launch.client import DEFAULT_ENDPOINT, ENDPOINT_VARIABLE, TOKEN_VARIABLE


def given_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise click.UsageError(f"{TOKEN_VARIABLE} must be one line of printable ASCII")
    return token


def _address(text: str) -> str:
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError(f"expected the collector's HTTP address, such as {DEFAULT_ENDPOINT}")
    if parts.query or parts.fragment or parts.username or " " in url:
        raise ValueError("expected an address without a query, a space or a password")
    return url.rstrip("/")


endpoint_option = click.option(
    "--endpoint",
    type=_address,
    default=DEFAULT_ENDPOINT,
    envvar=ENDPOINT_VARIABLE,
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The collector's HTTP address.",
)
