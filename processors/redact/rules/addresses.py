"""Addresses that lead to a person: e-mail, IP and home folder."""

import re
from ipaddress import AddressValueError, IPv6Address

from ..rule import AT_CUT, CUT_MARK, QUOTE, Match, Rule, after, before, utf8
from .values import vocabulary

# Latin, Greek and Cyrillic. Other scripts touch an address with no space between.
_LETTER = r"[\xc3-\xc5\xce-\xd3][\x80-\xbf]"
_LOCAL_PART = rf"(?<![0-9A-Za-z])(?:[0-9A-Za-z]|{_LETTER})(?:[\w.+-]|{_LETTER}|'(?<=\b[OoDd]')){{0,63}}+"
_LABEL = rf"(?:[0-9A-Za-z-]|{_LETTER}){{1,63}}+"
_DOMAIN = (
    rf"(?:{_LABEL}\.){{1,8}}(?:xn--[a-z0-9]{{2,20}}|[a-z]{{2,24}}+|[A-Z]{{2,24}}+|Com|Org|Net|{utf8('рф')})"
    rf"(?![A-Za-z]|_[0-9A-Za-z])(?:\.[a-z](?={CUT_MARK}))?"
)
_CUT_DOMAIN = rf"[A-Za-z][0-9A-Za-z-]{{0,62}}+(?:\.[A-Za-z]?)??{AT_CUT}|(?={CUT_MARK})"
_NOT_DOMAINS = vocabulary(
    "png jpg jpeg gif svg webp avif ico pdf js mjs cjs jsx ts tsx css scss json yaml yml toml xml html txt "
    "log lock map "
    "tgz gz zip tar exe dll patch diff service socket timer target mount slice scope conf utf rb go mod sum"
)
_NOT_HOSTS = vocabulary("latest next beta alpha canary stable main master head dev rc lts localhost")
_URL_USER = re.compile(rb"://(?:[^\s/:]*:(?!\d+[?#])[^\s/]*)?\Z")
_MATRIX_PRODUCT = re.compile(rb"(?:[A-Za-z]|self|np)\.(?!info\Z|test\Z|example\Z)[a-z]{4,}")


def _is_email(match: Match) -> bool:
    local, _, domain = match[0].partition(b"@")
    top = domain.rpartition(b".")[2]
    if top in _NOT_DOMAINS or local in (b"git", b"hg") or re.match(rb"v?\d+\.(?:\d|x\Z)", domain):
        return False
    if _MATRIX_PRODUCT.fullmatch(domain):
        return False
    if domain.startswith((b"openssh.co", b"libssh.org")):  # The names of SSH's algorithms.
        return False
    following = after(match, 64)
    if following.startswith((b"()", b":~", b":/")):
        return False
    # In a URL it is a user and a host, unless a password and the real host follow.
    return not _URL_USER.search(before(match, 64)) or bool(re.match(rb":[^\s/]+@", following))


def _is_cut_email(match: Match) -> bool:
    local, _, domain = match[0].partition(b"@")
    if len(local) < 3 or b".." in local:
        return False
    if domain.lower() in _NOT_HOSTS or before(match, 1) in (b"/", b"@"):
        return False
    return match.end() < len(match.string) or b"." in local or b"." in domain


_VERSION_BEFORE = re.compile(
    rb"(?i:(?<![a-z])(?:v|ver|rev|release|build|firmware|kernel|section|sec|chapter|clause|oid\w*|rfc ?\d+)"
    rb"|version\w*|identifier|\xc2\xa7)"
    rb"[%b\s:=.,(]{0,5}\Z|(?:[=~<>!]=|\^) ?\Z|(?<![\w/.-])[A-Z][A-Za-z]+/\Z" % QUOTE.encode()
)
_NETWORK_WORD = re.compile(
    rb"(?:(?i:(?<![a-z])(?:ips?|ipv4|dns|ping|client|peer|remote|inet|from|blocked|banned|src|dst)|host|addr(?:ess)?|server|forwarded.for"
    rb"|connect\w* to)|[a-z]I[Pp])(?:[^A-Za-z]|is){0,12}\Z|://\Z|\b(?:ssh|scp|curl|nc|dig|nslookup|traceroute) "
)
_AFTER_AN_ADDRESS = re.compile(rb":\d\d|/32| - - | port ")
_DOTTED_PORT = r"\.[\w-]{1,15}+(?: > [0-9a-z]|: (?:Flags|UDP|tcp|\d+[ +])| +(?:ESTABLISHED|[A-Z]+_(?:WAIT|SENT)))"
"""As tcpdump and BSD's netstat write a port."""
_RESOLVERS = vocabulary("1.1.1.1 8.8.8.8 8.8.4.4 9.9.9.9")


def _is_public_ipv4(match: Match) -> bool:
    a, b, c, d = map(int, match[0].split(b"."))
    if max(b, c, d) > 255 or a in (0, 10, 127) or a >= 224 or (a, b) in ((192, 168), (169, 254)):
        return False
    if (a == 172 and 16 <= b < 32) or (a == 100 and 64 <= b < 128) or (a == 198 and b in (18, 19)):
        return False
    lead = before(match, 32).lstrip(b"0123456789. ,\n")  # In a list of addresses, that leaves nothing to search.
    if (d == 0 and (c == 0 or after(match, 1) == b"/")) or (lead and _VERSION_BEFORE.search(lead[-24:])):
        return False
    if a < 32 and b < 32 and c < 32 and match[0] not in _RESOLVERS:  # As likely a version or a section's number.
        return bool(_NETWORK_WORD.search(lead) or _AFTER_AN_ADDRESS.match(after(match, 6)))
    return True


def _is_public_ipv6(match: Match) -> bool:
    try:
        address = IPv6Address(match[0].decode())
    except AddressValueError:
        return False
    return int(address) & (2**64 - 1) != 0 and len(match[0]) > 10


_NOBODY = vocabulary(
    "user username user_name yourname your_name your-name yourusername your_username your-username youruser "
    "you me name "
    "shared public default all guest linuxbrew runner runneradmin ubuntu node app vscode jovyan ec2-user"
)
_NAME = (
    r"(?:\w|[\xc3-\xe1\xe3-\xed][\x80-\xbf]{1,2}+)(?:[\w-]|[.+~](?=\w)|[\xc3-\xe1\xe3-\xed][\x80-\xbf]{1,2}+){0,63}+"
)
_ASCII_NAME = r"\w(?:[\w-]|\.(?=\w)|[\xc3-\xc5][\x80-\xbf]){0,63}+"
_SPACED_NAME = rf"{_NAME}(?: {_NAME}){{1,2}}"
_MOUNT = re.compile(
    rb"(?:(?<![\w.~/}):\]-])|file://|://file|[-+]{3} [ab]|(?<![\w/])[A-Za-z]:|:(?<!/:)|\s-[A-Za-z]"
    rb"|/(?:mnt/[a-z]|cygdrive/[a-z]|var|usr|export|Data|host|host_mnt|@fs)|(?<![\w.-])/[a-z]|\$[\\/][\w.-]+|///?)\Z"
)
_PAGE = re.compile(rb".*\.(?:html?|php|aspx?|jsx?|tsx?|vue|css|json|md|png|svg|txt|py)\Z|\d+\Z|index\Z")
_ROUTE = re.compile(rb"(?:GET|POST|PUT|PATCH|DELETE|HEAD|href=.|\bto=.|[Rr]oute\(.|\.(?:get|post)\(.) ?\Z")


def _is_somebody(match: Match) -> bool:
    name = match["value"]
    return name.lower() not in _NOBODY and name not in (b"All Users", b"Default User") and not _PAGE.match(name)


def _is_home(match: Match) -> bool:
    """A home folder begins its path; `https://example.com/home/news` and `src/home/view` only resemble one."""
    lead = before(match, 24)
    begins_path = lead[-1:] in b' \n="\x01' or bool(_MOUNT.search(lead))
    return begins_path and _is_somebody(match) and not _ROUTE.search(lead[-10:])


RULES = (
    Rule(
        "email",
        (
            r"(?:[0-9a-mo-z_\x80-\xbf+-]|[^\\]n|(?-i:N))@[a-z\\\x80-\xd3]",  # Not a decorator after an escaped newline.
            r"@[0-9][0-9.]*[a-z-]",
            r"\w@\s*(?:\\+n)*(?:\.\.\.|\xe2\x80\xa6|[\[(<]truncated)",
        ),
        rf"{_LOCAL_PART}@(?:{_DOMAIN}|(?P<cut>{_CUT_DOMAIN}))",
        lambda match: _is_email(match) and (match["cut"] is None or _is_cut_email(match)),
        reach=96,
        context=48,
    ),
    Rule(
        "ip",
        (r"[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]",),
        r"(?<![0-9A-Za-z])(?<![0-9A-Za-z]\.)[1-9]\d{0,2}(?:\.(?:0|[1-9]\d{0,2})){3}"
        rf"(?:(?![0-9A-Za-z_]|\.[0-9A-Za-z]|[-+][a-z])|(?={_DOTTED_PORT}))",
        _is_public_ipv4,
        reach=16,
        context=32,
    ),
    Rule(
        "ip",
        (r"[23][0-9a-f]{3}:(?:[0-9a-f]{1,4}:[0-9a-f]{1,4}:[0-9a-f]{1,4}:|(?:[0-9a-f]{1,4}:){0,2}:[0-9a-f])",),
        r"(?<![0-9A-Za-z])(?<![^A-Za-z][0-9a-fA-F]{4}:)[23][0-9a-fA-F]{3}(?:::?[0-9a-fA-F]{1,4}){2,7}+(?![0-9A-Za-z])",
        _is_public_ipv6,
        reach=24,
    ),
    Rule(
        "ip",  # Outside the range that is in use today, and so only in full and beside a word that names it.
        (r"(?:address|ip|ipv6)[^0-9]{1,12}[0-9a-f]{1,4}:[0-9a-f]{1,4}:[0-9a-f]{1,4}:",),
        r"(?i:address|\bip|ipv6)(?: is)?\W{1,4}"
        r"(?P<value>(?![fF]|0+:)(?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4})(?![\w:])",
        lambda match: len(match["value"]) > 24,  # A hardware address has pairs.
        reach=40,
    ),
    Rule(
        "username",
        (r"/(?:home|(?-i:Users))\\*/",),
        rf"/(?:home|Users)/(?P<value>(?<=s/)(?=[A-Z][^\s/]{{0,32}} [A-Z\xc3]){_SPACED_NAME}(?=/)"
        rf"|{_NAME}(?=/)|{_ASCII_NAME})",
        _is_home,
        reach=8,
        context=32,
    ),
    Rule(
        "username",
        (r"\\(?:users|home|Documents and Settings)\\", ":/users/"),
        rf"(?:(?<=[A-Za-z][:$])(?:\\\\?Users\\\\?|/users/|\\Documents and Settings\\)|(?<![\w.])\\Users\\"
        r"|\\\\?wsl[$.\w]{1,10}\\[\w.-]{1,24}\\home\\)"
        rf"(?P<value>{_SPACED_NAME}(?=[\\/])|{_NAME}(?: [A-Z]\w*+){{0,2}}(?=[\\/{QUOTE}\x08-\r])|{_ASCII_NAME}"
        r"(?: [A-Z][a-z]+(?=[\r\n]|\Z))?)",
        _is_somebody,
        reach=48,
    ),
    Rule(
        "username",
        (r"-(?:home|(?-i:Users))-[a-z0-9]",),
        rf"(?:(?<![^/\\\s{QUOTE}=])-?|(?<=\b[A-Za-z]-)|(?<=-mnt-[a-z]))-(?:home|Users)-(?P<value>\w{{1,64}}+)",
        lambda match: _is_somebody(match) and (not match[0].startswith(b"--") or before(match, 1) == b"/"),
        reach=10,
    ),
)
