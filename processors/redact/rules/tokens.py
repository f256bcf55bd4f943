"""Credentials that are known by their own shape."""

import re
from base64 import b64decode

from ..rule import AT_CUT, QUOTE, Match, Rule, before
from ..view import QUOTES
from .values import is_login, is_placeholder, looks_random

# The vendor, the prefix, what follows it, and the least length of that.
_VENDOR_KEYS = (
    ("AWS", "(?:AKIA|ASIA|ABIA|ACCA)", "[A-Z0-9]", 16),
    ("AWS", "ABSKQmVk", r"[\w+/=-]", 40),
    ("GitHub", "gh[pousr]_", "[A-Za-z0-9]", 30),
    ("GitHub", "github_pat_", r"\w", 30),
    ("GitLab", "gl(?:pat|dt|rt|ptt|cbt|oas|soat|ft|agent|imt)-", r"[\w-]", 20),
    ("Anthropic", "sk-ant-", r"[\w-]", 16),
    ("OpenRouter", "sk-or-", r"[\w-]", 16),
    ("Langfuse", "sk-lf-", r"[\w-]", 16),
    ("OpenAI", "sk-(?:proj|svcacct|admin|None)-", r"[\w-]", 16),
    ("OpenAI", "sk-", "[A-Za-z0-9]", 20),
    ("Google", "AIza", r"[\w-]", 30),
    ("Google", r"(?:GOCSPX-|ya29\.)", r"[\w-]", 20),
    ("Google", "1//0", r"[\w-]", 40),
    ("Slack", "(?:xox[abcdeprs]|xapp)-", "[A-Za-z0-9-]", 16),
    ("Stripe", "[sr]k_(?:live|test)_", "[A-Za-z0-9]", 16),
    ("Stripe", "whsec_", "[A-Za-z0-9+/]", 24),
    ("npm", "npm_", "[A-Za-z0-9]", 32),
    ("PyPI", "pypi-Ag", r"[\w-]", 30),
    ("Hugging Face", "hf_", "[A-Za-z0-9]", 30),
    ("Groq", "gsk_", "[A-Za-z0-9]", 40),
    ("xAI", "xai-", "[A-Za-z0-9]", 40),
    ("Perplexity", "pplx-", "[A-Za-z0-9]", 40),
    ("LangSmith", "lsv2_(?:pt|sk)_", r"\w", 30),
    ("DigitalOcean", "dop_v1_", r"[\w-]", 24),
    ("Shopify", "shpat_", r"[\w-]", 24),
    ("Docker", "dckr_pat_", r"[\w-]", 24),
    ("SendGrid", r"SG\.", r"[\w-]", 22),
    ("Replicate", "r8_", r"[\w-]", 30),
    ("Linear", "lin_api_", r"[\w-]", 30),
    ("Notion", "ntn_", r"[\w-]", 30),
    ("Supabase", "(?:sbp|sb_secret)_", r"[\w-]", 30),
    ("Pinecone", "pcsk_", r"[\w-]", 30),
    ("Grafana", "glsa_", r"[\w-]", 30),
    ("Tavily", "tvly-", r"[\w-]", 22),
    ("NVIDIA", "nvapi-", r"[\w-]", 22),
    ("Tailscale", "tskey-", r"[\w-]", 22),
    ("Postman", "PMAK-", r"[\w-]", 22),
    ("Square", "sq0(?:atp|csp)-", r"[\w-]", 22),
    ("Databricks", "dapi", "[0-9a-f]", 32),
    ("HashiCorp Vault", r"hv[sb]\.", r"[\w-]", 24),
    ("Doppler", r"dp\.(?:pt|st\.[a-z]{2,12})\.", r"[\w-]", 24),
    ("Atlassian", "ATATT3", r"[\w+/=-]", 40),
    ("Sentry", "sntry[su]_", r"[\w+/=-]", 40),
    ("age", "AGE-SECRET-KEY-1", "[A-Z0-9]", 40),
)
_LEAST_OF_A_CUT_KEY = 6
_VENDOR_KEY = "|".join(
    rf"{prefix}(?:{letter}{{{length},}}+|{letter}{{{_LEAST_OF_A_CUT_KEY},}}+{AT_CUT})"
    for _, prefix, letter, length in _VENDOR_KEYS
)
# A string inside JSON, or a line, may have been cut without a mark.
_SHORT_KEY = "(?P<short>{})(?=[\r\n{}])".format(
    "|".join(f"{prefix}{letter}{{10,}}+" for _, prefix, letter, _ in _VENDOR_KEYS), QUOTE
)


def _vendor(key: str) -> str:
    return next((vendor for vendor, prefix, _, _ in _VENDOR_KEYS if re.match(prefix, key)), "")


def _is_vendor_key(match: Match) -> bool:
    key = match[0]
    if match["short"] and not (key.startswith(b"AKIA") or looks_random(re.split(rb"[_.-]", key)[-1], 10)):
        return False
    if key.startswith((b"AKIA", b"ASIA", b"ABIA", b"ACCA")):
        # Base64 is full of capitals.
        return len(key) <= 20 and not re.search(rb"X{8}", key) and (len(key) == 20 or key.startswith(b"AKIA"))
    if key.startswith(b"SG."):
        return key.count(b".") == 2
    tail = re.split(rb"[_-]", key, maxsplit=1)[-1]
    # Names in code are written in one case, or in words.
    if re.search(rb"(?i:x{8})|0{16}", key) or (is_placeholder(tail) and not looks_random(key[4:], 20)):
        return False
    return bool(_MIXED.search(key[4:]))


_MIXED = re.compile(rb"\d|[a-z][A-Z]{2}|[A-Z][a-z]?[A-Z]|(.)\1\1")
_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-{4,5}"
_BASE64 = "[A-Za-z0-9+/=]"
_KEY_BODY = (
    # A line may have anything before it: a number, a file's name, a logger's time.
    rf"(?:[\s\S]{{0,88}}?(?<!{_BASE64})"
    rf"(?:{_BASE64}{{40,}}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\n{QUOTE}]{{1,80}}+))*+"
    rf"(?:[\s\S]{{0,88}}?-{{4,5}} ?END{_KEY_LABEL}|\s{{0,16}}+{_BASE64}++(?=[\r\n{QUOTE}]|{AT_CUT}))?"
)


def _has_key_material(match: Match) -> bool:
    return any(not run.isalpha() or _MIXED.search(run) for run in re.findall(rb"[A-Za-z0-9+/]{16,}", match[0])[:4])


def _is_credential(match: Match) -> bool:
    value = match["value"]
    if is_placeholder(value):
        return False
    if match[0][:5].lower() == b"basic" and is_login(value):
        return True
    in_header = b"authorization" in before(match, 32).lower()
    if match[0][:6].lower() != b"bearer" and not in_header:
        return False
    return looks_random(value, 8 if in_header else 12) or (in_header and bool(re.search(rb"\d|.{20}", value)))


def _is_cookie(match: Match) -> bool:
    values = [pair.partition(b"=")[2].strip(QUOTES) for pair in match["value"].split(b";")]
    return any(value and not is_placeholder(value) for value in values[:8])


_COOKIE_PAIR = rf"[\w.%$-]{{1,64}}+=(?:[{QUOTE}][\w%.+/=|-]++[{QUOTE}]|[^\s;,\\{QUOTE}]*+)"
_COOKIE_ATTRIBUTE = r"(?i:path|domain|expires|max-age|samesite|priority)="
PASSWORD_HASH = r"\$(?:2[abxy]|[156y]|apr1|argon2i?d?)(?:\$[\w./=,+]{1,40}+){1,3}?\$[\w./+]{22,}+"

RULES = (
    Rule(
        "private_key",
        ("BEGIN[A-Z0-9 ]*PRIVATE KEY",),
        rf"-{{4,5}} ?BEGIN{_KEY_LABEL}{_KEY_BODY}",
        _has_key_material,
        reach=48,
    ),
    Rule(
        "private_key",
        ("END[A-Z0-9 ]*PRIVATE KEY",),
        rf"(?<!{_BASE64})(?:{_BASE64}{{16,}}+\s{{1,16}}+)++(?:{_BASE64}{{1,16}}+\s{{1,16}}+){{0,2}}"
        rf"(?:-{{4,5}} ?END{_KEY_LABEL})?",
        lambda match: match[0].endswith(b"----"),
        reach=3500,
    ),
    Rule(
        "private_key",
        ("(?-i:LS0tLS1CRUdJTi)",),  # A whole PEM file in base64, as Kubernetes holds it.
        rf"LS0tLS1CRUdJTi{_BASE64}{{34,}}+",
        lambda match: b"PRIVATE KEY" in b64decode(match[0][:48].replace(b"=", b"A")),
        reach=16,
    ),
    Rule(
        "private_key",
        ("Private-Lines: ",),
        rf"Private-Lines: \d{{1,3}}\s{{1,16}}+(?P<value>{_BASE64}{{16,}}+(?:\s{{1,16}}+{_BASE64}++(?!-))*+)",
        reach=16,
    ),
    Rule(
        "api_key",
        (r"[0-9]{8}:(?-i:AA)[\w-]{8}",),
        r"(?<!\d)\d{8,10}:AA[\w-]{33}(?![\w-])",
        reach=24,
        vendor=lambda _: "Telegram",
    ),
    Rule(
        "api_key",
        ("(?-i:A[KS]IA[A-Z0-9]{16})",),  # AWS's secret has no prefix, and is known by the id before it.
        rf"A[KS]IA[A-Z0-9]{{16}}[\s,:;|/{QUOTE}]{{1,8}}?(?P<value>[A-Za-z0-9+/]{{40}})(?![\w+/])",
        lambda match: looks_random(match["value"], 40) and not match["value"].islower(),
        reach=24,
        vendor=lambda _: "AWS",
    ),
    Rule(
        "password",
        (r"\$(?:2[abxy]|[156y]|apr1|argon2i?d?)\$[\w./=]{2}",),  # Its hash, from which it can be guessed.
        PASSWORD_HASH,
        reach=16,
    ),
    Rule(
        "api_key",
        tuple(f"(?-i:{prefix}{letter}{{{_LEAST_OF_A_CUT_KEY}}})" for _, prefix, letter, _ in _VENDOR_KEYS),
        rf"(?<![0-9A-Za-z])(?:{_VENDOR_KEY}|{_SHORT_KEY})"
        rf"(?:(?<=[\w-]{{20}})(?:\.[0-9a-z]{{2}}(?=\.))?\.(?=[\w-]*\d)[\w-]{{9,}}+)?(?![a-z])",
        _is_vendor_key,
        reach=24,
        vendor=_vendor,
    ),
    *(
        Rule(
            "api_key",
            (host,),
            rf"{host}/{path}/(?P<value>[\w/-]{{16,}}+)",
            lambda match: b"XXXXXXXX" not in match[0],
            reach=20,
            vendor=lambda _, vendor=vendor: vendor,
        )
        for vendor, host, path in (
            ("Slack", r"hooks\.slack\.com", "(?:services|workflows|triggers)"),
            ("Discord", r"discord(?:app)?\.com", "api/webhooks"),
        )
    ),
    Rule(
        "jwt",
        (r"(?-i:eyJ)[\w-]{8}",),
        r"(?<![0-9A-Za-z])eyJ[\w-]{8,}+(?:\.[\w-]{2,}+|\.(?=\.[\w-]{8})){0,4}",
        lambda match: b"." in match[0] and len(match[0]) > 24,
        reach=12,
    ),
    Rule(
        "authorization",
        (
            r"bearer[ +]+[\w.~+/|:-]{12}",
            r"basic[ +]+(?-i:[a-z]*[A-Z0-9+/])[\w+/]{2}",
            r"authorization[^a-z]+(?:bearer|basic|token|api-?key|bot|key|ssws|oauth|negotiate|ntlm)[ +]+[\w~+/-]",
        ),
        r"(?<![A-Za-z])(?i:bearer|basic|token|api-?key|bot|key|ssws|oauth|negotiate|ntlm)(?: {1,4}|\+)"
        r"(?P<value>[\w~+/-](?:[\w~+/|:-]|\.(?=\w)){5,}+={0,2})",
        _is_credential,
        reach=24,
        context=32,
    ),
    Rule(
        "cookie",
        (r"(?:cookies?[^a-z0-9]+| -b [\\\"'\x01-\x03]+)[\w.%$-]+=",),
        rf"(?: -b [{QUOTE}]|(?i:cookie)(?:[{QUOTE}\]]{{0,2}} ?[:=,] {{0,2}}\[?[{QUOTE}]|: {{0,4}}"
        rf"|(?<=--cookie) [{QUOTE}]?))"
        rf"(?P<value>{_COOKIE_PAIR}(?:; ?(?!{_COOKIE_ATTRIBUTE}){_COOKIE_PAIR})*+)",
        _is_cookie,
        reach=88,
        verbatim=True,
    ),
)
