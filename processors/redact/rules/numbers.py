"""Numbers that belong to a person: cards, accounts, and the ids of the United States and Japan."""

import re

from ..rule import AT_CUT, CUT_MARK, QUOTE, Match, Rule, after, before, in_any_spelling, utf8
from .digits import CUT_TRIGGER, DASH, END, LABEL_GAP, START, digits_of, stands_alone, with_each

_ISSUER = r"(?=4|5[0-8]|2[2-7]|3[04-9]|6[0-5])"
_ISSUED = re.compile(
    rb"4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]\d\d|220[0-4]|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}"
    rb"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?|35(?:2[89]|[3-8]\d)\d{12}|6(?:011|[2-5]\d\d)\d{12}(?:\d{3})?"
)
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")
_CARD_SEPARATORS = (" ", "  ", " - ", "-", ".", "+")
_RARELY_BARE = (b"50", b"56", b"57", b"58", b"63", b"220")
_PAYMENT_WORD = re.compile(rf"(?i:card|visa|amex|\bpan\b|\bcc\b|\bcc_)|{utf8('カード')}".encode())
_CARD_WORDS = "card|cc|maestro|mastercard|visa|amex|jcb|unionpay|diners|tarjeta|carte|kreditkarte"
_OTHER_NUMBERS = (
    "u?id|ts|time|timestamp|seed|size|bytes|nonce|offset|inode|order|tracking|imei|ns|nano|micro|span|trace|row|job"
    "|snowflake|checksum|hash|crc|cursor|seq|sequence|serial|version|revision|generation|count|duration|elapsed"
    "|took|build|ticket|epoch"
)
_BEFORE_ANOTHER_NUMBER = re.compile(
    rf"(?:(?:(?i:(?<![a-z])(?:{_OTHER_NUMBERS})s?)|[a-z](?:I[dD]s?|Time|Nano|At|_at))[{QUOTE}\s:=#\[_-]{{1,5}}"
    r"|/[a-z]+s/)\Z".encode()
)
_AFTER_ANOTHER_NUMBER = re.compile(rb" ?(?:[num]s|bytes|rows|ticks|cycles)\b|\.(?:png|jpe?g|json|log|tmp)\b")


_NUMBER_BEFORE = re.compile(rb"(?:(?<![\d/:-])\d{1,4}(?:\.\d+)?[ ,]|\bd=.[Mm] ?|(?:points|viewBox)=.)\Z")
_NUMBER_AFTER = re.compile(rb"[ ,]-?\d+(?:\.\d+)?(?:[ ,]-?\d|[A-Za-z\"\x01])")


def _passes_luhn(digits: bytes) -> bool:
    return (sum(digits[-1::-2]) + sum(digits[-2::-2].translate(_DOUBLED)) - len(digits) * ord("0")) % 10 == 0


def _is_in_a_run(match: Match) -> bool:
    """Four numbers among others, as in an SVG path. An expiry date and a security code are no run."""
    if b" " not in match[0]:
        return False
    following = after(match, 24)
    is_expiry = re.match(rb" (?:0\d|1[0-2]) ?(?:20)?\d\d\b", following)
    return bool(_NUMBER_BEFORE.search(before(match, 16)) or (_NUMBER_AFTER.match(following) and not is_expiry))


def _is_card(match: Match) -> bool:
    digits = digits_of(match[0])
    if not _ISSUED.fullmatch(digits) or not _passes_luhn(digits):
        return False
    lead = before(match, 24)
    if _is_in_a_run(match) and not _PAYMENT_WORD.search(lead):
        return False
    if match[0] != digits or _PAYMENT_WORD.search(lead + after(match, 16)):
        return True
    # One number in ten passes the check. Without a card's spacing or name, it must be common and called nothing else.
    if len(digits) not in (14, 15, 16) or digits.startswith(_RARELY_BARE):
        return False
    return not _BEFORE_ANOTHER_NUMBER.search(lead) and not _AFTER_ANOTHER_NUMBER.match(after(match, 8))


_IBAN_LENGTHS = {
    country.encode(): length
    for length, countries in {
        15: "NO",
        16: "BE",
        18: "DK FI FK FO GL NL SD",
        19: "MK SI",
        20: "AT BA EE KZ LT LU MN XK",
        21: "CH HR LI LV",
        22: "BG BH CR DE GB GE IE ME RS VA",
        23: "AE GI IL IQ OM SO TL",
        24: "AD CZ ES MD PK RO SA SE SK TN VG",
        25: "LY PT ST",
        26: "IS TR",
        27: "BI DJ FR GR IT MC MR SM",
        28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
        29: "BR EG PS QA UA",
        30: "JO KW MU YE",
        31: "MT SC",
        32: "LC",
        33: "RU",
    }.items()
    for country in countries.split()
}
_IBAN = "|".join(
    f"(?:{'|'.join(country.decode() for country, its in _IBAN_LENGTHS.items() if its == length)})"
    rf"\d\d(?:[ +-]?[A-Z0-9]){{{length - 4}}}"
    for length in sorted(set(_IBAN_LENGTHS.values()))
)
_LETTER_VALUES = {ord(letter): str(int(letter, 36)) for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"}


def _is_iban(match: Match) -> bool:
    account = match[0].translate(None, b" +-").decode().upper()
    return int((account[4:] + account[:4]).translate(_LETTER_VALUES)) % 97 == 1


def _is_my_number(match: Match) -> bool:
    digits = [digit - ord("0") for digit in digits_of(match["value"])]
    weights = (6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2)
    remainder = sum(digit * weight for digit, weight in zip(digits, weights, strict=False)) % 11
    return digits[11] == (0 if remainder <= 1 else 11 - remainder)


_MY_NUMBER_WORDS = ("マイナンバー", "個人番号")


def _is_cut_card(match: Match) -> bool:
    return not after(match, 1).isdigit() and not re.search(rb"\d \Z", before(match, 2))


RULES = (
    Rule(
        "card",
        (
            "[^0-9][2-6][0-9]{12}",
            *with_each(_CARD_SEPARATORS, "[2-6][0-9]{3}_[0-9]{4}(?:_[0-9]{4}|[0-9]{2})_[0-9]"),
        ),
        rf"{START}{_ISSUER}(?:\d{{13,19}}{END}|\d{{4}}({'|'.join(map(re.escape, _CARD_SEPARATORS))})"
        rf"(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}})"
        rf"(?![0-9A-Za-z]|-[0-9A-Za-z]{{4}}))",
        _is_card,
        reach=24,
        context=24,
    ),
    Rule(
        "card",
        with_each(" -", "[2-6][0-9]{3}_[0-9]{4}_[0-9]{4}_[0-9]{4}_[0-9]{3}"),
        rf"{START}{_ISSUER}\d{{4}}([ -])(?:\d{{4}}\1){{3}}\d{{3}}{END}",
        _is_card,
        reach=24,
    ),
    Rule(
        "card",
        (*with_each(" -", "[2-6][0-9]{3}_[0-9]{4}_[0-9]"), CUT_TRIGGER),
        rf"{START}(?=4|5[1-5]|3[457]|6[025]|2[2-7])"
        rf"(?:\d{{4}}([ -])\d{{4}}\1(?:\d{{4}}\1\d{{0,3}}|\d{{1,4}}){AT_CUT}"
        rf"|\d{{4}}[ -]?(?:\d{{6}}[ -]\d{{1,4}}|\d{{3,11}})(?= ?{CUT_MARK}))",
        _is_cut_card,
        reach=40,
    ),
    Rule(
        "card",
        (rf"(?:{_CARD_WORDS})[^0-9]{{1,24}}[0-9]{{4}}[ -]?[0-9]{{4}}",),  # Of any issuer.
        rf"(?<![A-Za-z])(?i:{_CARD_WORDS})(?![a-z])(?![^0-9]{{0,16}}(?i:id\b|order|time|ref))[^0-9\n]{{1,24}}+"
        rf"(?<![A-Za-z_])(?P<value>\d(?:[ -]?\d){{11,18}}){END}",
        lambda match: _passes_luhn(digits_of(match["value"])),
    ),
    Rule(
        "card",
        (r"cv[vc]2?[^a-z0-9]",),
        rf"(?<![A-Za-z])(?i:cv[vc]2?){LABEL_GAP}(?P<value>\d{{3,4}}){END}",
        reach=8,
    ),
    Rule(
        "iban",
        (
            *with_each(" +-", "[a-z]{2}[0-9]{2}_(?-i:[A-Z0-9]{4})_[0-9]{3}"),
            r"(?-i:[A-Z]{2}[0-9]{2}[A-Z0-9]{4}[0-9]{3})",
            # Of those in small letters, most. A trigger for all would slow the scan by a third.
            r"[a-z][0-9]{13}",
            r"iban[^0-9]{1,16}[0-9]",
        ),
        rf"(?=[A-Za-z]{{2}}\d\d)(?:(?<![0-9A-Za-z])|(?<=IBAN))(?i:{_IBAN})(?![0-9A-Za-z])",
        _is_iban,
        reach=24,
    ),
    Rule(
        "iban",
        (CUT_TRIGGER,),
        rf"(?<![0-9A-Za-z])[A-Z]{{2}}\d\d ?[A-Z0-9]{{4}}(?: ?\d){{2,24}}(?= ?{CUT_MARK})",
        lambda match: match[0][:2] in _IBAN_LENGTHS,
        reach=64,
    ),
    Rule(
        "ssn",
        (r"[0-9]{3}-[0-9]{2}-[0-9]{4}", CUT_TRIGGER),
        rf"{START}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?:(?!0000)\d{{4}}{END}|\d{{1,3}}(?={CUT_MARK}))",
        stands_alone,
        reach=32,
    ),
    Rule(
        "ssn",
        (r"ssn[^a-z]", "social[ _-]?security"),
        rf"(?:S(?:sn|SN)|(?i:(?<![a-z])ssn|social[ _-]?security)){LABEL_GAP}"
        rf"(?P<value>\d{{3}}[ .-]?\d\d[ .-]?\d{{4}}){END}",
        reach=20,
    ),
    Rule(
        "my_number",
        (in_any_spelling(*_MY_NUMBER_WORDS), "(?:my|individual)[ _-]?number"),
        rf"(?:{utf8(*_MY_NUMBER_WORDS)}|(?i:(?:my|individual)[ _-]?number))[^0-9]{{0,60}}+"
        rf"(?P<value>\d{{4}}(?: |{DASH})?\d{{4}}(?: |{DASH})?\d{{4}})(?![0-9])",
        _is_my_number,
        reach=24,
        context=48,
    ),
)
