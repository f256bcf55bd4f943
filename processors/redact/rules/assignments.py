"""Secrets that are known by the name they are given: in configuration, code, queries, options and prose."""

import re
from functools import partial

from ..rule import OPENS, QUOTE, Match, Rule, after, before
from ..view import HIDDEN
from .secret_names import PASSWORD_ENDINGS, QUALIFIER, SECRET_ENDINGS, Certainty, judge_name
from .values import is_login, is_name, is_opaque, is_placeholder, looks_random, vocabulary, words

# A string ends at its own quote or at one of an outer string, and also where the sender cut it.
_QUOTED = (
    rf"[bru]?(?=.{OPENS})"
    r"(?:\"(?P<value0>[^\"\n]++)|\x01(?P<value1>[^\"\x01\n]++)|\x02(?P<value2>[^\"\x01\x02\n]++)"
    r"|\x03(?P<value3>[^\"\x01-\x03\n]++)|'(?P<value4>[^'\n]++)|`(?P<value5>[^`\n]++))"
)
_BARE_LETTER = rf"[^\s{QUOTE}\\,;&<>()\[\]{{}}\x00\x80-\xff]|[\xc3-\xc5][\x80-\xbf]"
# Punctuation belongs to a value only if the value goes on after it, and not with the next name.
_BARE = rf"(?P<value>(?![=:])(?:{_BARE_LETTER}|[,;&<>()\[\]{{}}\\](?![\w.-]{{1,40}}[=:]|/)(?=[\w!@#$%^*+-]))++)"
VALUE = f"(?:{_QUOTED}|{_BARE})"
_TYPE = r"(?:(?:Optional\[|Final\[|&)?(?:str|[sS]tring|SecretStr)\]?(?: \| None)?)"
_OWNER = r"(?: (?:for|of|on)(?: [\w@.'-]{1,24}){1,4}?)?"
_PROMPTS_DEFAULT = r"(?: \[[^\]\n]{1,24}\](?=:))?"
_SIGN = (
    rf"{_PROMPTS_DEFAULT}(?P<sign>[{QUOTE}]?\]?(?:\*\*)?[ \t]{{0,24}}+(?:: ?{_TYPE} ?=|:=|=>|[:=]|\|\|?|\?\?)"
    rf"(?:\*\*)?[ \t]{{0,24}}+"
    rf"(?:\[\s{{0,24}}(?=[{QUOTE}])|\r?\n {{0,16}}+(?=\S++(?:\s|\Z))(?![\w.-]++[:=(]))?"
    rf"|[{QUOTE}]?,?\s{{1,24}}+[{QUOTE}]?value[{QUOTE}]?[:=] ?|[{QUOTE}],[{QUOTE}]value[{QUOTE}]:"
    rf"(?:\{{[{QUOTE}]stringValue[{QUOTE}]:)?"
    rf"|[{QUOTE}]: ?\{{[^{{}}]{{0,80}}?[{QUOTE}]value[{QUOTE}]: ?| for(?: [\w@.'-]{{1,24}}){{1,3}}: "
    rf"|[{QUOTE}], ?(?=b?[{QUOTE}])|[{QUOTE}] content="
    rf"|\((?=[{QUOTE}])|>|{_OWNER} (?:is|was|to|is now|is set to|provided):? "
    r"| {1,4})"
)
_NAME_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_CODE = re.compile(rb"[*&!@-]?[A-Za-z_$][\w$]*(?:(?:\??\.#?|->|::)[A-Za-z_$][\w$]*)*(?:\?\.|[!?:.])?")
_CALL = re.compile(rb"[*&!]?[A-Za-z_$][\w$.:]*[(\[<{]")
_PUBLIC = re.compile(
    rb"(?:pk_(?:live|test)_|pk-|ssh-|toolu_|call_|req_|msg_)|.*\.[a-z]{2,4}\Z|\d{4}-\d\d-\d\d|\*?[a-z]\w+\.[A-Za-z]{4}"
)
_QUOTES = b"\"'`\x01\x02\x03"
_AFTER_A_STRING = re.compile(rb"[,)\]};]| ?\+ ?[\w(]| [%+.]| (?:in|or|and|if) |\.\w+\(|:?\s*\Z")
_SHORT_NAME = re.compile(rb"(?:[A-Za-z_]{1,16}\.)+[A-Za-z_]{1,24}|[a-z]{1,8}(?:Key|Token|Secret|Pass|Pwd|Password)")
_SETTING = re.compile(rb"[\w$]*+[./_-][\w./-]*+|\w*_\w*")
_PATH_OR_KEY = re.compile(rb"(?:\$\w+)?(?:/[a-z][a-z0-9_.-]*)+(?:/\d+(?:/[a-z]\w*)*)?/?|[a-z_]+(?:\.[a-z_]+)+")
_VERSION = re.compile(rb"[~^]?\d+(?:\.\d+)+|0x[0-9A-Fa-f]{1,4}")
_CAMEL_WORD = re.compile(rb"(?:(?<![A-Za-z0-9])|[A-Z])[a-z]{2,}")
_TYPE_NAME = re.compile(
    rb"(?:Str|String|Type|Field|Hash|Input|Text|Bytes|Ref|Func|Callback|Schema|Options|Incomplete)\Z"
)
_SETTER = re.compile(rb"(?i:header|\.set\w*|\.put|define|getenv|environ\.get|\benv|\.fetch)\(.\Z")
_LINE_END = re.compile(rb'["\x01\x02]|[ \t]*+(?:[\r\n]|\Z)|[ \t]++#')
_PAIR = re.compile(rb"[(\[]b?.\Z")
_DEFAULT_PASSWORDS = vocabulary("admin root guest toor")
_DEFINITION = re.compile(rb"(?:\bENV|#define|\bsetx|\bsetenv|\bset -g?x) +\Z")
_NAME_WORDS = vocabulary("password passwd pass pwd pw secret token key auth credentials self this config args env")


def _is_secret(kind: str, match: Match) -> bool:
    value = match[match.lastgroup or 0]
    if len(value) < 4 and (kind != "password" or len(value) < 3 or not value.isalnum()):
        return False
    if HIDDEN in value:  # It was judged when it was whole.
        return False
    preceding = before(match, 48)
    lead = preceding.rstrip(_NAME_BYTES)
    name = preceding[len(lead) :] + match["name"]
    sign = match["sign"].strip(_QUOTES + b"]*")
    if lead.endswith(b" ") and name.lower() in (b"key", b"token"):  # "the API key is"
        name = b" ".join([*lead.split()[-1:], name])
    named, certainty = judge_name(name)
    if not certainty or (named == "password") != (kind == "password"):
        return False
    quoted = match.lastgroup != "value"
    if not _is_assignment(match, lead, name, sign):
        return False
    if _is_after_a_string(match, value) if quoted else _is_code(match, name, sign):
        return False
    if is_placeholder(value) or _VERSION.fullmatch(value) or _echoes(name, value):
        return False
    if certainty is Certainty.SLIGHT:
        in_url = lead.endswith((b"?", b"&")) or name.isupper()
        return _is_surely_random(name, value, in_url)
    if certainty is Certainty.LIKELY and not (name.isupper() and b"_" in name) and not lead.endswith((b"?", b"&")):
        return looks_random(value, 8) or (kind == "password" and _has_more_than_letters(value) and len(value) > 5)
    return kind == "password" or (len(value) >= (8 if value.isdigit() else 6) and b" " not in value)


def _is_surely_random(name: bytes, value: bytes, in_url: bool) -> bool:
    """Under a name that mostly means something else."""
    if name == b"auth" and is_login(value):
        return True
    if not looks_random(value, 20) or _PUBLIC.match(value):
        return False
    return in_url or (is_opaque(value) and not (name.lower() == b"key" and re.fullmatch(rb"[0-9a-f]+", value)))


def _echoes(name: bytes, value: bytes) -> bool:
    """A constant that holds the name of a setting or a file: `URLPassword = "url.password"`."""
    if len(value) > 100 or not _SETTING.fullmatch(value):
        return False
    if not value.islower():
        return len(words(name)) > 1 and set(words(name)) < set(words(value)) and b"-" in value
    shared = set(words(name)) & set(words(value))
    if _PATH_OR_KEY.fullmatch(value):
        return bool(shared) or b"/" in value
    return b"_" in value and len(shared - _NAME_WORDS - {b"api", b"access"}) > 1


def _has_more_than_letters(value: bytes) -> bool:
    return bool(re.search(rb"[A-Za-z].*[0-9!@#$%^&*]|[0-9!@#$%^&*].*[A-Za-z]", value[:64]))


def _is_assignment(match: Match, lead: bytes, name: bytes, sign: bytes) -> bool:
    """Whether what stands between a name and a value gives the one to the other."""
    value = match[match.lastgroup or 0]
    if sign == b">":
        return lead.endswith(b"<") and after(match, 2) == b"</"
    if sign == b"(":
        return words(name.rpartition(b".")[2])[:1] in ([b"set"], [b"with"]) and len(words(name)) > 1
    if sign.strip() == b",":
        is_pair = bool(_PAIR.search(lead)) and looks_random(value, 12) and after(match, 2)[1:] in (b")", b"]")
        return name.startswith(b"--") or is_pair or (bool(_SETTER.search(lead)) and not is_name(value))
    if sign.strip() in (b"|", b"||", b"??") or b"\n" in sign.removesuffix(b" ").rstrip(b" ")[-1:]:
        # A default, a table's next cell or the next line, which are mostly something else.
        return looks_random(value, 8) and not _PATH_OR_KEY.match(value) and b"." not in value
    if b"=" in sign or b"value" in sign:
        return not (sign == b"= " and re.match(rb"[A-Z_]+=", value))
    if sign.strip().startswith(b":"):
        is_path = lead.endswith((b"/", b":")) and sign == b":" and not name.startswith(b"_")
        is_path = is_path or (lead.endswith(b"::") and name.isalpha() and not name.isupper())  # `AWS::AppSync::ApiKey`
        return not is_path and not re.search(rb"\? .?\Z", lead)
    if name.startswith((b"--", b"-storepass", b"-keypass", b"requirepass")) and not sign.strip():
        return not value.startswith(b"-") and not (value.isalpha() and (value.isupper() or len(value) < 8))
    return bool(_DEFINITION.search(lead) and name.isupper()) or _is_given_in_prose(match, lead, name, sign)


def _is_given_in_prose(match: Match, lead: bytes, name: bytes, sign: bytes) -> bool:
    """In a sentence, the word after the name is mostly just a word."""
    value = match[match.lastgroup or 0]
    if re.match(rb"-|[a-z_.-]+=[^=]", value):
        return False
    is_quoted = match.lastgroup not in ("value", "value5") and after(match, 1) not in (b"", b"\n")
    if is_quoted and (sign.strip() or name == b"PASSWORD"):
        return not value.startswith((b" ", b",", b")", b":", b"}", b"]"))
    value = value.rstrip(b".!?:")
    if judge_name(name)[0] == "password" and (sign.strip() or re.search(rb"login \S+\s+\Z|(?:with|and) \Z", lead)):
        return (
            len(value) > 5
            and (value.isdigit() or _has_more_than_letters(value))
            and not re.match(rb"(?i:\d+-[a-z]+\Z|1password|argon2|pbkdf2|sha-?\d|utf|base\d)", value)
        )
    return looks_random(value, 16) and not _PUBLIC.match(value)


def _is_after_a_string(match: Match, value: bytes) -> bool:
    """In `prompt("Password: ", out)`, the quote after the name closes a string."""
    return match["sign"][0] not in _QUOTES and bool(_AFTER_A_STRING.match(value))


def _is_code(match: Match, name: bytes, sign: bytes) -> bool:
    """Whether a value without quotes is an expression or a plain word."""
    value = match["value"]
    following = after(match, 2)
    if call := _CALL.match(value + following):
        called = call[0][:-1].lstrip(b"*&!")
        if b"." in called or is_name(called) or (called.isalpha() and sign != b"=") or following.startswith(b"("):
            return True
    if sign == b" := " or (sign != b"=" and value.startswith((b"(", b"[", b"{", b"/", b"&", b"<"))):
        return True
    if not _CODE.fullmatch(value):
        return value.isdigit() and len(value) < 4
    bare = value.strip(b"*&!@-?:.$")
    if not is_name(bare):
        return sign != b"=" and bool(_SHORT_NAME.fullmatch(bare) or _is_camel_case(bare))
    return _is_variable(match, name, sign, bare)


def _is_variable(match: Match, name: bytes, sign: bytes, bare: bytes) -> bool:
    """Whether a value that is made of words names something, going by what stands round it."""
    following = after(match, 2)
    if sign == b" = " and following.startswith(b";"):
        return True
    if sign.strip() == b":" and following.startswith(b",") and not bare.islower() and not bare.istitle():
        return True
    if _is_a_chosen_phrase(name, match["value"]) and _ends_line(match):
        return False
    has_digit = bool(re.search(rb"\d", bare))
    if sign == b"=" and (name.isupper() or name.startswith(b"-")) and following[:1] not in (b",", b")"):
        return False
    if has_digit and b"." not in bare:
        return bare[:-1].lower() in _NAME_WORDS and following[:1] in (b",", b")")
    if b"." in bare or not _NAME_WORDS.isdisjoint(words(bare)) or len(bare) < 6:
        return True
    if sign == b"=":
        return following[:1] in (b",", b")")
    return not (sign.startswith(b":") and bare.islower() and _ends_line(match) and match["sign"] == sign)


def _is_camel_case(value: bytes) -> bool:
    """Mostly words, as in `testEd25519PrivateKey`, and the last of them is about secrets."""
    found = _CAMEL_WORD.findall(value[:200])
    return sum(map(len, found)) > 0.55 * len(value) and found[-1].lower() in _NAME_WORDS and value[:1].islower()


def _ends_line(match: Match) -> bool:
    """But for spaces and a comment. The end of the string round it counts too."""
    return bool(_LINE_END.match(after(match, 48)))


def _is_a_chosen_phrase(name: bytes, value: bytes) -> bool:
    """`password: OpenSesame`. Only the names of types are written alike."""
    is_phrase = re.fullmatch(rb"(?=.{8})(?:[A-Z][a-z]+)+!?", value) and not _TYPE_NAME.search(value)
    is_phrase = is_phrase or value in _DEFAULT_PASSWORDS
    return bool(is_phrase) and judge_name(name)[0] == "password"


def _name(endings: str) -> str:
    """It and each alternative begin with a class of letters, which lets `re` skip ahead quickly."""
    options = re.findall(r"(?:[^|(]|\([^)]*\))+", endings)
    firsts = "".join(option[0] + option[0].upper() for option in options)
    rests = "|".join(f"[{each[1]}{each[1].upper()}](?i:(?<={each[:2]}){each[2:]})" for each in options)
    return f"(?P<name>[{firsts}](?:{rests})(?i:{QUALIFIER}))"


_NO_TEMPLATE = r"[ \t\"'`\\\x01-\x03]*(?:[^ \t\"'`\\\x01-\x03$<{*]|\$[^{(]|\{[^{]|\*[^*]|\*\*[^*])"
"""The start of a value, but not `${`, `{{`, `<` or `***`."""
_SIGN_TRIGGER = (
    rf"{QUALIFIER}[\\\"'`\x01-\x03\]*]*"
    rf"(?:[ \t]*(?:[:=|]|\?\?){_NO_TEMPLATE}|>| content=| \[[\w*]+\]:|(?:\x1b|u001b|x1b|033)\["
    r"|\([\\\"'\x01-\x03]|(?:,|\s|\\n)+[\\\"'\x01-\x03]*value[\\\"'\x01-\x03]*[:=])"
)
_SENTENCE_TRIGGER = (
    r"[\\\"'\x01-\x03,]* (?:(?:for|of|on) [\w@.:' -]+ )?(?:is:? |was |to |is now |is set to |provided: )?"
    r"(?:[\\\"'`\x01-\x03]|[^ \\0-9!@#$%^&*]*[0-9!@#$%^&*]|[a-z]{16})"
)
_LONG = r"[\w+/=.~-]{16}"
_SURE = r"secret|token|credentials?|authorization|sess(?:ion)?id|_pat"
_SURE_KEYS = (
    r"(?:api|secret|access|private|signing|encryption|master|licen[cs]e|auth|account|subscription|app|admin"
    r"|consumer|shared|client)[ _.-]?key"
)
_TRIGGER_OF_KEYS = rf"(?:key|auth|sig|signature)[\\\"'\x01-\x03\] ]*[:=][\\\"'\x01-\x03 ]*{_LONG}"

RULES = (
    Rule(
        "password",
        (
            rf"(?:{PASSWORD_ENDINGS}){_SIGN_TRIGGER}",
            rf"pass(?:word|wd|phrase|code){_SENTENCE_TRIGGER}",
            r"(?:[-_]|store|key|require)pass(?:word|wd|phrase)? ",
        ),
        rf"{_name(PASSWORD_ENDINGS)}{_SIGN}{VALUE}",
        partial(_is_secret, "password"),
        reach=72,
        context=32,
        verbatim=True,
    ),
    Rule(
        "secret",
        (rf"(?:{_SURE}|{_SURE_KEYS}){_SIGN_TRIGGER}", rf"(?:secret|token|key){_SENTENCE_TRIGGER}", _TRIGGER_OF_KEYS),
        rf"{_name(SECRET_ENDINGS)}{_SIGN}{VALUE}",
        partial(_is_secret, "secret"),
        reach=72,
        context=32,
        verbatim=True,
    ),
)
