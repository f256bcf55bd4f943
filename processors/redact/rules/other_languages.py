"""Passwords whose label or value is in another language than English."""

import re
from itertools import pairwise
from urllib.parse import quote

from ..rule import QUOTE, Match, Rule, in_any_spelling, spellings, utf8
from .values import is_placeholder

_UNSPACED = "パスワード, 暗証番号, トークン, シークレット, APIキー, 密码, 密碼, 口令, 密钥, 비밀번호, 암호"
_SPACED = (
    "contraseña, contrasena, senha, palavra-passe, mot de passe, mdp, kennwort, wachtwoord, lösenord, passord, "
    "adgangskode, salasana, hasło, haslo, heslo, jelszó, parola, şifre, kata sandi, mật khẩu, пароль, κωδικός, "
    "סיסמה, كلمة المرور, पासवर्ड, รหัสผ่าน, "
    "токен, секрет, api-ключ, api-schlüssel, jeton, clé api, clave api, chave api, 令牌, 토큰"
)
_UNSPACED_WORDS, _SPACED_WORDS = _UNSPACED.split(", "), _SPACED.split(", ")
_SPACED_WORD = utf8(*(case(word) for word in _SPACED_WORDS for case in (str.lower, str.capitalize, str.upper)))
_OTHER_LETTER = r"[\xc3-\xdf][\x80-\xbf]|[\xe0\xe1\xea-\xed][\x80-\xbf]{2}"
_JAPANESE = r"(?:\xe3[\x81-\x83]|[\xe4-\xe9][\x80-\xbf])[\x80-\xbf]"
_COUNTED = re.compile("(?i)токен|jeton|令牌|토큰|parola")
"""Also a model's token, or just a word."""
_CALL = re.compile(rb"[\w.]+[(\[]")


def _is_after_a_foreign_word(match: Match) -> bool:
    value = match["value"]
    return not is_placeholder(value) and not (value.isdigit() and match[0].startswith("トークン".encode()))


def _is_given_in_another_language(match: Match) -> bool:
    """A plain word after the label is as likely the start of a sentence, or a translation."""
    value = match["value"]
    if value.isdigit() and _COUNTED.match(match[0].decode(errors="replace")):
        return False
    text = value.decode(errors="replace").rstrip(".!?")
    return (
        not is_placeholder(value)
        and not _CALL.match(value)
        and bool(re.search(r"\d|\w[!@#$%^&*]|\w-\w+-\w", text) or _has_hump(text))
    )


def _has_hump(text: str) -> bool:
    return not text.isascii() and any(first.islower() and second.isupper() for first, second in pairwise(text))


RULES = (
    Rule(
        "password",
        (*spellings(*_UNSPACED_WORDS), *spellings(*map(quote, _UNSPACED_WORDS))),
        rf"(?:{utf8(*_UNSPACED_WORDS)})(?:[ :={QUOTE}]|{utf8('は', 'を', '是', '为', '는', '「', '『')}){{1,6}}+"
        r"(?P<value>[!#-&(-_a-~]{4,}+)",
        _is_after_a_foreign_word,
        reach=24,
        context=40,
    ),
    Rule(
        "password",
        (r"pass(?:word|wd|phrase) ?[:=] *(?:[\xe3-\xe9]|\\+u[3-9])", in_any_spelling("パスワード")),
        rf"(?:[Pp](?i:ass(?:word|wd|phrase))|{utf8('パスワード')})(?: ?[:=] {{0,4}}(?:{utf8('「')})?|{utf8('は「')})"
        rf"(?P<value>{_JAPANESE}(?:{_JAPANESE}|[\w!@#$%^*+-]){{2,63}}+)(?= ?[\r\n{QUOTE}]|{utf8('」')}|\Z)",
        lambda match: not is_placeholder(match["value"]),
        reach=32,
        context=40,
    ),
    Rule(
        "password",
        (
            *spellings(*(word for word in _SPACED_WORDS if word != "mdp")),
            "mdp ?[:=]",
            r"pass(?:wor[dt]|wd|phrase)[\\\"'\x01-\x03 ]*[:=][\\\"'\x01-\x03 ]*(?:[\xc3-\xed]|\\u)"
            r"|passwort (?:ist|lautet)",
        ),
        rf"(?:(?<![A-Za-z])(?:{_SPACED_WORD}|[Pp]asswort)|(?:{utf8(*_UNSPACED_WORDS)}|[Pp](?i:ass(?:word|wd|phrase)))"
        rf"(?:{utf8('是', 'は')})?(?=[ :={QUOTE}]{{1,6}}[\xc3-\xed]))[{QUOTE}]?"
        rf"(?: ?[:=]| (?:es|est|ist|lautet|is|to|{utf8('é', 'è', '—')}|-):? | ) {{0,4}}[{QUOTE}]?"
        rf"(?P<value>(?:[!#-&(-+\--:=?-_a-~]|{_OTHER_LETTER}|{_JAPANESE}){{5,}}+)",
        _is_given_in_another_language,
        reach=48,
        context=64,
    ),
)
