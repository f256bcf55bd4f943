"""The configuration of `redact`."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, TypeAlias

from ...collector.agents import names
from ...collector.config.types import Settings, doc

IDENTIFIERS = frozenset(
    {names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.SESSION_ID, names.RUN_ID, names.TOOL_CALL_ID}
    | {names.RESPONSE_ID, names.SERVICE_NAME, names.TOOL_NAME, names.WORKFLOW_NAME, names.TASK_NAME}
)
"""Essential keys that do their work as well under a pseudonym."""
_DESCRIPTIONS = frozenset(
    {names.OPERATION, names.PROVIDER, names.REQUEST_MODEL, names.RESPONSE_MODEL, names.FINISH_REASONS}
    | {names.TIME_TO_FIRST_CHUNK, names.ERROR_TYPE, "event.name", "gen_ai.token.type"}
)


def is_essential(key: str) -> bool:
    """Whether later processors or backends need the key, so that no wildcard and no allow list takes it."""
    return key in IDENTIFIERS or key in _DESCRIPTIONS or key.startswith(("agentcol.", "gen_ai.usage."))


def wildcards(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the patterns, in any letter case. `*` stands for any text."""
    expressions: list[str] = []
    for pattern in patterns:
        first, *rest = map(re.escape, pattern.strip().split("*"))
        # An inner piece is taken where it first fits, so that no pattern backtracks.
        inner = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
        expressions.append(f"{first}{inner}.*{rest[-1]}" if rest else first)
    return re.compile("|".join(expressions) or "(?!)", re.IGNORECASE | re.DOTALL)


class Kinds(Settings, frozen=True, kw_only=True):
    person: Annotated[bool, doc("People's names: under a label, after a title, and with `ner` in any prose.")] = True
    address: Annotated[bool, doc("Street addresses and postcodes.")] = True
    birth_date: Annotated[bool, doc("Dates of birth, beside a label.")] = True
    national_id: Annotated[bool, doc("Numbers of passports, driving licences, and identity and tax cards.")] = True
    email: Annotated[bool, doc("E-mail addresses.")] = True
    phone: Annotated[bool, doc("Phone numbers.")] = True
    card: Annotated[bool, doc("Payment card numbers and their security codes.")] = True
    iban: Annotated[bool, doc("International bank account numbers.")] = True
    ssn: Annotated[bool, doc("US Social Security numbers.")] = True
    my_number: Annotated[bool, doc("Japanese individual numbers, after a word that names them.")] = True
    ip: Annotated[bool, doc("Public IPv4 and IPv6 addresses.")] = True
    username: Annotated[bool, doc("The user's name in the path of a home folder.")] = True
    api_key: Annotated[bool, doc("Keys and tokens that are known by their vendor's prefix.")] = True
    jwt: Annotated[bool, doc("JSON Web Tokens.")] = True
    private_key: Annotated[bool, doc("PEM, OpenSSH and PGP private keys.")] = True
    authorization: Annotated[bool, doc("Bearer and basic credentials.")] = True
    cookie: Annotated[bool, doc("The cookies of `Cookie` and `Set-Cookie` headers.")] = True
    password: Annotated[bool, doc("Passwords in URLs and command lines, and values of password-like names.")] = True
    secret: Annotated[bool, doc("Values of names like `secret`, `token` and `api_key`.")] = True

    def is_on(self, kind: str) -> bool:
        return getattr(self, kind)


class Keys(Settings, frozen=True, kw_only=True):
    drop: Annotated[tuple[str, ...], doc("Attributes to remove. `*` stands for any text.")] = ()
    pseudonymize: Annotated[tuple[str, ...], doc("Attributes whose whole value becomes a pseudonym.")] = ()
    ignore: Annotated[tuple[str, ...], doc("Attributes whose value is left as it is.")] = ()
    allow: Annotated[
        tuple[str, ...] | None,
        doc("If set, all other attributes are removed, except those that agentcol needs or pseudonymizes."),
    ] = None

    def __post_init__(self) -> None:
        for key in (*self.drop, *self.pseudonymize):
            if "*" in key or not is_essential(key):
                continue
            if key not in IDENTIFIERS:
                raise ValueError(f"later processors need `{key}` as it is")
            if key in self.drop:
                raise ValueError(f"later processors need `{key}`: list it under `pseudonymize`, not `drop`")


class Store(Settings, frozen=True, kw_only=True):
    messages: Annotated[bool, doc("Keep prompts, replies and system instructions.")] = True
    tools: Annotated[bool, doc("Keep the arguments, results and definitions of tools.")] = True
    reasoning: Annotated[bool, doc("Keep a model's hidden reasoning.")] = False
    errors: Annotated[bool, doc("Keep status messages, error messages and stack traces.")] = True
    bodies: Annotated[bool, doc("Keep the bodies of log records.")] = True
    keep: Annotated[
        tuple[str, ...], doc("Your own attributes that hold no content, to keep while `messages` or `tools` is off.")
    ] = ()


Content: TypeAlias = Literal["messages", "instructions", "tools", "bodies"]

_MODELS = {
    "dslim/distilbert-NER": ("en",),
    "Davlan/distilbert-base-multilingual-cased-ner-hrl": ("ar", "de", "en", "es", "fr", "it", "lv", "nl", "pt", "zh"),
}


class Ner(Settings, frozen=True, kw_only=True):
    model: Annotated[
        str | None, doc("A model on the Hugging Face Hub, or a folder. By default, the one that suits `languages`.")
    ] = None
    languages: Annotated[tuple[str, ...], doc("The languages of the prose, as two-letter codes.")] = ("en",)
    content: Annotated[
        tuple[Content, ...],
        doc("What it reads: prompts and replies, system instructions, tools' arguments and results, logs' bodies."),
    ] = ("messages",)

    def __post_init__(self) -> None:
        if not self.chosen_model:
            known = ", ".join(max(_MODELS.values(), key=len))
            raise ValueError(f"no default model reads all of these `languages`: choose from {known}, or set `model`")

    @property
    def chosen_model(self) -> str:
        wanted = {language.lower() for language in self.languages}
        return self.model or next((name for name, languages in _MODELS.items() if wanted <= set(languages)), "")


class RedactConfig(Settings, frozen=True, kw_only=True):
    kinds: Annotated[Kinds, doc("The built-in kinds of value to look for.")] = Kinds()
    patterns: Annotated[
        dict[str, str], doc("Your own kinds, each with a regular expression. A group named `value` limits what goes.")
    ] = {}  # noqa: RUF012 - msgspec copies it.
    words: Annotated[
        dict[str, tuple[str, ...]], doc("Your own kinds, each with a list of words or phrases, such as names.")
    ] = {}  # noqa: RUF012
    allow: Annotated[tuple[str, ...], doc("Values that are never redacted. `*` stands for any text.")] = ()
    keys: Annotated[Keys, doc("What to do with attributes, by their keys.")] = Keys()
    store: Annotated[Store, doc("The classes of content to keep.")] = Store()
    ner: Annotated[bool | Ner, doc("Find names and addresses in prose with a model. It needs the extra `ner`.")] = False

    def __post_init__(self) -> None:
        from .rules.own import check_pattern

        for kind in (*self.patterns, *self.words):
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", kind):
                raise ValueError(f"`{kind}` cannot name a kind: use up to 32 small letters, digits and underscores")
        for kind, pattern in self.patterns.items():
            try:
                check_pattern(pattern)
            except ValueError as error:
                raise ValueError(f"the pattern `{kind}` {error}") from None
        for kind, words in self.words.items():
            if not all(0 < len(word.strip()) <= 200 for word in words):
                raise ValueError(f"each word of `{kind}` must have 1 to 200 characters")
