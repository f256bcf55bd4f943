"""Phone numbers: with a country code, in a few unmistakable national forms, and in any form beside a cue."""

import re
from contextlib import suppress

from ..rule import AT_CUT, CUT_MARK, Match, Rule, before, in_any_spelling, utf8
from .digits import CUT_TRIGGER, DASH, END, LABEL_GAP, START, digits_of, stands_alone, with_each

_PHONE_WORDS = ("電話", "携帯", "連絡先")
_PHONE_LABELS = "tel|telefono?|mobile|fax|whatsapp|(?:call|text|reach) (?:me|us|him|her|them) (?:at|on)"
_PHONE_WORD = re.compile(
    rf"(?i:phone|\btel\b|mobile|\bcell\b|\bcall|\bfax|contact|reach)|{utf8(*_PHONE_WORDS)}".encode()
)
_DIGIT = rf"(?:(?:[ ./+-]|[ +-]?\(|\)[ +-]?|{utf8('ー')})?\d)"
_COUNTRY = (
    r"(?:2[07]|2[1-69]\d|3[0-469]|3[578]\d|4[013-9]|42[013]|5[1-8]|5[09]\d|6[0-6]|6[7-9]\d|8[1246]|85[0-6]|88[06]"
    r"|9[0-58]|9[679]\d)"
)


def _is_international(match: Match) -> bool:
    number = match[0]
    if number.count(b".") == 1 and number[1:].replace(b".", b"").isdigit():
        return bool(_PHONE_WORD.search(before(match, 40)))  # Or else it is a decimal.
    groups = re.findall(rb"\d+", number)
    if len(groups) == 1:
        return len(number) > 10 and not number.endswith(b"000000")
    return sum(len(group) == 1 for group in groups) <= 2 and not re.match(rb"\+\d{4}[-/]\d\d[-/]\d\d", number)


def _is_north_american(match: Match) -> bool:
    if match[0].replace(b" ", b"").replace(b"+", b"").isdigit():
        return bool(_PHONE_WORD.search(before(match, 40)))
    return stands_alone(match)


def _is_japanese(match: Match) -> bool:
    digits = digits_of(match[0])
    if len(digits) != (11 if re.match(rb"0[25789]0", digits) else 10):
        return False
    return stands_alone(match) and not re.fullmatch(rb"\d\d-\d\d-\d{4}", match[0])


def _is_labelled_phone(match: Match) -> bool:
    number = match["value"]
    return 7 <= len(digits_of(number)) <= 15 and not re.match(
        rb"\d{4}[-/]\d\d[-/]\d\d|\d+[./]\d+\Z|\d{1,3}(\.\d{1,3}){3}\Z", number
    )


_VERBS = (
    r"call(?:s|ed|ing)?|ring|dial|text(?:s|ed)?|messages?|sms|answer(?:s|ing)?|reach(?:ed|able)?|contact(?:ed)?|phoned?"
    r"|mobile|cell|voicemail|hotline|anrufen|erreichbar|appele[rz]|joindre|llam[ae]r?(?:me)?|ligue|chiama(?:mi|re)?"
)
_PLACES = "desk|office|home|work|direct"
_OTHER_NUMBER = re.compile(
    rb"(?i:order|ticket|invoice|account|booking|reservation|flight|tracking|ref|case|serial|port|line|code|id\b|pid|size)"
)
_NO_PHONE = re.compile(
    rb"\d\d?[-./]\d\d?[-./](?:\d\d){1,2}(?: .*)?|(?:19|20)\d\d[-./ ].*|\d{1,3}(?:[ .]000)+|.*\b\d[ .]\d\b.*"
)
_LARGE_COUNTRIES = ("US", "GB", "DE", "FR", "ES", "IT", "BR", "MX", "IN", "CN", "JP", "KR", "AU")


def _is_cued_phone(match: Match) -> bool:
    """After a word that is often about something else, a number must be grouped like a phone's, or be a real one."""
    number = match["value"]
    if not _is_labelled_phone(match) or _OTHER_NUMBER.search(match["between"] or b"") or _NO_PHONE.fullmatch(number):
        return False
    if not number.isdigit():
        return True
    is_direct = re.search(rb"(?:\b(?:at|on|to|me|us|my \w+)|\A) \Z", match["between"] or b" ")
    return bool(is_direct) and len(number) >= 9 and _can_be_dialled(number.decode())


def _can_be_dialled(digits: str) -> bool:
    import phonenumbers  # Only now, so that the start is no slower.

    for country in _LARGE_COUNTRIES:
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(digits, country)
            written = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
            if digits_of(written.encode()) == digits.encode() and phonenumbers.is_valid_number(number):
                return not re.fullmatch(r"1[5-9]\d{8}", digits)  # A time in seconds.
    return False


RULES = (
    Rule(
        "phone",
        (rf"\+[1-9][0-9 ./()+{utf8('ー')}-]{{6}}",),
        rf"(?<![0-9A-Za-z+)\]])\+(?:(?:1(?=\D{{0,2}}[2-9])|7){_DIGIT}{{10}}|(?:33|34|48|61)(?: ?\(0\))?{_DIGIT}{{9}}"
        rf"|(?:44|81|91)(?: ?\(0\)|[ -]0)?{_DIGIT}{{9,10}}|{_COUNTRY}(?: ?\(0\))?{_DIGIT}{{7,11}}"
        rf"|[1-9]\d{{0,2}}[ -]{_DIGIT}{{5,9}}{AT_CUT})(?![0-9A-Za-z]|[.:][0-9])",
        _is_international,
        reach=28,
        context=40,
    ),
    Rule(
        "phone",
        (*with_each((*" .-)", ") ", ")+", ")-"), "[2-9][0-9]{2}_[0-9]{3}[ .+-][0-9]{4}"), CUT_TRIGGER),
        rf"{START}(?:1[ .-])?(?:\([2-9]\d\d\)[ +-]?\d{{3}}[ .+-]|[2-9]\d\d(?:-\d{{3}}-|\.\d{{3}}\.| \d{{3}}[ -]))"
        rf"(?:\d{{4}}(?![0-9A-WYZa-wyz]|[-.][0-9])|\d{{1,3}}(?={CUT_MARK}))",
        _is_north_american,
        reach=32,
        context=40,
    ),
    Rule(
        "phone",
        (
            # With the 0 that begins the number, these would slow the whole scan by half.
            *(f"[0-9]{{2}}-[0-9]{{{length}}}-[0-9]{{3}}" for length in range(1, 5)),
            r"[0-9]\([0-9]{1,4}\)[0-9]{4}",
            r"\(0[1-9][0-9]{0,3}\) ?[0-9]",
            rf"[0-9]{utf8('ー')}[0-9]",
            *with_each(("070", "080", "090"), "_[ .]?[0-9]{4}[ .]?[0-9]{4}"),
            *with_each(("03", "06"), "_ [0-9]{4} [0-9]{4}"),
        ),
        rf"{START}(?:(?:0[1-9]\d{{0,3}}(?:{DASH}\d{{1,4}}{DASH}|\(\d{{1,4}}\))"
        rf"|\(0[1-9]\d{{0,3}}\) ?\d{{1,4}}{DASH})\d{{4}}"
        rf"|0120{DASH}\d{{3}}{DASH}\d{{3}}|0[789]0([ .]?)[1-9]\d{{3}}\1\d{{4}}"
        rf"|(?<!\d )0[36] [1-9]\d{{3}} \d{{4}}(?! \d)){END}",
        _is_japanese,
        reach=24,
    ),
    Rule(
        "phone",
        ("020 [0-9]{4} [0-9]{4}", "07[0-9]{3} [0-9]{6}"),  # British.
        rf"{START}(?<!\d )0(?:20 [378]\d{{3}} |7[1-9]\d\d \d\d)\d{{4}}{END}(?! \d)",
        reach=16,
    ),
    Rule(
        "phone",
        (
            rf"(?:phone|{_PHONE_LABELS})(?:[ _-]?n[a-z]+\.?)?(?:[^a-z0-9]|is){{1,12}}[0-9]",
            in_any_spelling(*_PHONE_WORDS),
        ),
        rf"(?:(?i:phone|(?<![a-z])(?:{_PHONE_LABELS})\.?)|{utf8(*_PHONE_WORDS)}){LABEL_GAP}"
        rf"(?P<value>(?:(?<=\()|\+)?\d{_DIGIT}{{6,14}})(?![0-9A-Za-z]|[-.:][0-9])",
        _is_labelled_phone,
        reach=32,
        context=16,
    ),
    Rule(
        "phone",
        (
            r"(?: (?:at|on|to|me|us|is|au|al|unter)|call|dial|ring|text|cell|contact|hotline|registered)"
            r":? \(?[0-9][0-9 ().-]{6}",
            rf"(?:{_PLACES}): ?\(?[0-9][0-9 ().-]{{6}}",
        ),
        rf"(?<![A-Za-z_.])(?i:(?:{_VERBS})[?,:]?(?P<between> (?:[a-z']{{1,12}}[,:]? ){{0,4}})|(?:{_PLACES}): ?)"
        rf"(?P<value>\(?\d{_DIGIT}{{6,14}})"
        rf"(?![0-9A-WYZa-wyz%]|[-.:,/][0-9]| (?:[kmgn]?[bs]|bytes|times|tokens|rows)\b)",
        _is_cued_phone,
        reach=80,
    ),
    Rule(
        "phone",
        (rf"[0-9]{{2}}[ -]\(?(?:{_PLACES}|mobile|cell|fax)",),
        rf"{START}(?P<value>\(?\d{_DIGIT}{{6,14}})"
        rf"(?=(?i: \((?:{_PLACES}|mobile|cell|fax)\)|[ -](?:office|mobile|cell|fax)\b(?! ?\w)))",
        _is_labelled_phone,
        reach=40,
    ),
)
