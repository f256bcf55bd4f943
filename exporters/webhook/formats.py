"""A notice in the form that a chat service accepts. Its text comes from agents, so it must not link or call anyone."""

import html
import re
from enum import StrEnum
from urllib.parse import urlsplit

import msgspec

_DISCORD_LENGTH = 2000
"""In UTF-16 code units."""
_NO_PREVIEWS = 1 << 2
_MARKDOWN = re.compile(r"[\\`*_~|\[\]<>#]")


class Format(StrEnum):
    AUTO = "auto"
    JSON = "json"
    SLACK = "slack"
    DISCORD = "discord"
    TEAMS = "teams"
    GOOGLE_CHAT = "google_chat"


_DOMAINS = {
    "discord.com": Format.DISCORD,
    "discordapp.com": Format.DISCORD,
    "chat.googleapis.com": Format.GOOGLE_CHAT,
    "logic.azure.com": Format.TEAMS,
    "api.powerplatform.com": Format.TEAMS,
}


def format_for(url: str) -> Format:
    """Slack reads `text` from the whole record. So does Discord, at an address that ends in `/slack`."""
    parts = urlsplit(url)
    if parts.path.rstrip("/").endswith("/slack"):
        return Format.JSON
    found = (format for domain, format in _DOMAINS.items() if f".{parts.hostname}".endswith(f".{domain}"))
    return next(found, Format.JSON)


def convert(body: bytes, format: Format) -> bytes:
    """`body` is the notice as JSON. Its `text` is escaped as Slack wants it."""
    notice = msgspec.json.decode(body)
    text = html.unescape(notice["text"])
    match format:
        case Format.SLACK:
            return msgspec.json.encode({"text": notice["text"]})
        case Format.DISCORD:
            units = _MARKDOWN.sub(r"\\\g<0>", text).encode("utf-16-le")
            content = units[: 2 * _DISCORD_LENGTH].decode("utf-16-le", "ignore")
            return msgspec.json.encode({"content": content, "allowed_mentions": {"parse": []}, "flags": _NO_PREVIEWS})
        case Format.GOOGLE_CHAT:
            # It refuses unknown fields, and has no escape for `<users/all>` or `<url|words>`.
            return msgspec.json.encode({"text": text.translate({ord("<"): "\u2039", ord(">"): "\u203a"})})
        case Format.TEAMS:
            # Unlike a `TextBlock`, a `TextRun` reads no Markdown.
            block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
            card = {"type": "AdaptiveCard", "version": "1.2", "body": [block]}
            attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
            # The record stays beside the card, since a flow on these hosts may be one of the user's own that reads it.
            return msgspec.json.encode({**notice, "type": "message", "attachments": [attachment]})
        case Format.AUTO | Format.JSON:
            return body
