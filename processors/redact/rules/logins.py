"""Credentials that are known by their place: in a URL, a form, a connection string or a command's arguments."""

import re
from functools import partial

from ..rule import OPENS, QUOTE, Match, Rule, before
from .assignments import VALUE
from .secret_names import Certainty, judge_name
from .values import is_name, is_placeholder, looks_random

_OPTIONS = r"(?:[^\n|;]{0,80}? )"
_TYPING = "(?:fill|type|send_?[Kk]eys)"
_ANY_QUOTE = r"[\\\"'\x01-\x03]"


def _is_given(match: Match) -> bool:
    return not is_placeholder(match[match.lastgroup or 0])


def _is_url_password(match: Match) -> bool:
    return _is_given(match) and not re.match(rb"\d{1,5}[/?#]", match["value"])


def _is_login_option(match: Match) -> bool:
    """To some commands, `-u` gives a user and a group."""
    is_group = match["value"].isdigit() or re.search(rb"docker|podman|chown", before(match, 64))
    return _is_given(match) and not is_group


def _is_secret_field(kind: str, match: Match) -> bool:
    named, certainty = judge_name(match["name"])
    return certainty >= Certainty.LIKELY and (named == "password") == (kind == "password") and _is_given(match)


RULES = (
    *(
        Rule(
            kind,
            (r"form-data; ?name=",),
            rf"form-data; ?name=[{QUOTE}]?(?P<name>[\w.\[\]-]{{1,40}}+)[{QUOTE}]?\r?\n"
            r"(?:[Cc]ontent-[^\n]{1,48}+\n){0,2}\r?\n(?P<value>[^\r\n\"\x01]++)",
            partial(_is_secret_field, kind),
            reach=20,
            verbatim=True,
        )
        for kind in ("password", "secret")
    ),
    Rule(
        "password",
        (rf"password[^\n(]{{0,12}}\)\.{_TYPING}\(", rf"\.{_TYPING}\([^\n,(]{{0,32}}password"),  # Into a browser.
        rf"(?:\.{_TYPING}\([^\n,(]{{0,32}}[Pp]assword[^\n,()]{{1,12}}, ?|[Pp]assword[^\n(]{{0,12}}\)\.{_TYPING}\()"
        rf"(?=[{QUOTE}]){VALUE}",
        _is_given,
        reach=56,
    ),
    Rule(
        "secret",
        ("secret set ",),
        rf"secret set {_OPTIONS}??(?:--body|-b|--value)[ =]{VALUE}",
        _is_given,
        reach=12,
    ),
    Rule(
        "password",
        (r":\\*/\\*/[^\s/:]*:[^\s@]+@",),
        rf"://[^\s/:?#{QUOTE}]{{0,64}}+:(?P<value>[^\s/{QUOTE}]{{1,256}}"
        rf"(?=@[\w\[$%{{<])|[^\s@{QUOTE}]{{1,128}}+(?=@\w))",
        _is_url_password,
        reach=200,
        verbatim=True,
    ),
    Rule(
        "password",
        (r"@(?:tcp|unix)\(",),
        rf":(?P<value>[^\s:{QUOTE}]{{1,64}})@(?:tcp|unix)\(",
        _is_given,
        reach=72,
        verbatim=True,
    ),
    Rule(
        "secret",
        (r":\\*/\\*/[\w-]{16,}@",),
        r"://(?P<value>[\w-]{16,128}+)@",
        lambda match: looks_random(match["value"], 16),
        reach=136,
    ),
    Rule(
        "secret",
        (r"(?:(?:[?&]|u0026)code|connect\.sid|, ?signature)=[\w%./-]{16}", "x-honeycomb-team"),
        rf"(?:[?&]code=|connect\.sid=|, ?Signature=|(?i:x-honeycomb-team)[{QUOTE}]?[=:] ?[{QUOTE}]?)"
        r"(?P<value>[\w%.:/+-]{16,}+)",
        lambda match: len(match["value"]) >= 32 or looks_random(match["value"], 16),
        reach=32,
        verbatim=True,
    ),
    Rule(
        "password",
        (rf" (?:-u|--user|--proxy-user)[ =]{_ANY_QUOTE}*[\w.@-]+:",),
        rf" (?:-u|--user|--proxy-user)[ =][{QUOTE}]?[\w.@-]{{1,64}}+:(?P<value>[^\s{QUOTE}]{{3,}}+)",
        _is_login_option,
        reach=80,
        context=64,
        verbatim=True,
    ),
    Rule(
        "password",
        (
            "(?:mysql(?:dump|admin)?|mariadb|sshpass|redis-cli|mongosh|(?:docker|podman|az|oc) login) -",
            r"(?:mysql(?:dump|admin)?|mariadb|mongosh|(?:docker|podman|oc) login) [^ ]+ -",
            "identified by ",
            "ldap(?:search|add|modify) ",
            "ConvertTo-SecureString ",
        ),
        rf"(?:(?:mysql(?:dump|admin)?|mariadb) {_OPTIONS}?-p|(?:sshpass|mongosh|(?:docker|podman|az|oc) login) "
        rf"{_OPTIONS}??-p ?|redis-cli {_OPTIONS}?-a |ldap(?:search|add|modify) {_OPTIONS}?-w "
        rf"|(?i:identified by|ConvertTo-SecureString(?: -String)?) "
        rf"(?!`)(?=[{QUOTE}])){VALUE}",
        _is_given,
        reach=96,
        verbatim=True,
    ),
    Rule(
        "password",
        (r"\| ?sudo -S",),
        rf"echo [{QUOTE}]?(?P<value>[^\s{QUOTE}]{{3,64}}+)[{QUOTE}]? ?\| ?sudo -S",
        _is_given,
        reach=88,
    ),
    Rule(
        "password",
        (rf"(?:auth ?= ?|auth|\.login)\({_ANY_QUOTE}",),
        rf"(?:auth ?= ?|(?:Basic|Digest)Auth|\.login)\([{QUOTE}][^\s{QUOTE}]{{1,64}}+[{QUOTE}], ?[{QUOTE}]"
        rf"{OPENS}(?P<value>[^\n{QUOTE}]{{3,}}+)",
        lambda match: _is_given(match) and not (match["value"].isalpha() and is_name(match["value"])),
        reach=24,
    ),
    Rule(
        "password",
        (r"pin(?: ?code| number)?(?:[^a-z0-9]|is){1,8}[0-9]{4}",),
        rf"(?<![A-Za-z])(?i:pin(?: code| number)?)[{QUOTE}]?(?: is| ?[:=]) ?[{QUOTE}]?"
        r"(?P<value>\d{4,8})(?![\w-]|\.\d)",
        reach=32,
    ),
)
