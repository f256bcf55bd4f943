"""Street addresses in prose, by their shape: a street with its number, then a unit, a town and a postcode.

A street is known by its street word. One without counts if a unit or a postcode follows it, or words such as
"lives at" come before it.
"""

import re
from collections.abc import Iterator

from ..rule import Candidate, Rule, in_characters, lazy, spellings
from .dates import MONTHS
from .words import CAPITAL, FUNCTION_WORDS, HANGUL, IDEOGRAPH, KATAKANA, LETTER, PARTICLES, THINGS, word_set

# After the name, with the number first: 221B Baker Street.
_ENGLISH = "street|avenue|boulevard|road|blvd|ave|crescent|parkway|pkwy|highway|hwy"
_ENGLISH_IF_CAPITALIZED = (
    "St|Str|Rd|Drive|Dr|Lane|Ln|Court|Ct|Place|Pl|Way|Close|Square|Sq|Terrace|Circle|Cir|Trail|Plaza|Alley|Gardens|"
    "Grove|Mews|Parade|Quay|Wharf|Turnpike|Pike|Freeway|Expressway|Esplanade|Heights|Broadway|Marg|Nagar"
)
# Before the name, with the number at either end: 12 rue de la Paix, Via Roma 5.
_LEADING = (
    "callejón|pasaje|glorieta|rambla|ronda|calzada|rodovia|"
    "rue|avenue|boulevard|chemin|impasse|allée|quai|calle|avenida|avda|paseo|carrera|carretera|camino|rua|rúa|"
    "travessa|alameda|praça|estrada|viale|piazza|piazzale|piazzetta|corso|vicolo|strada|ulica|aleja|ulice|trg|jalan|"
    "улица|проспект|переулок|οδός|đường"
)
_LEADING_IF_CAPITALIZED = "Via|Plaza|Place|Largo|Route|Cours|Carrer"
_LEADING_SHORT = r"(?:ul|al|pl|av|bd|jl|str|ул|пр|пер|бул|наб)\.|c/"
# The end of the name, with the number last: Hauptstraße 5, Kossuth utca 12.
_ENDINGS = (
    "straße|strasse|gasse|platz|allee|weg|damm|ufer|straat|laan|dreef|singel|steeg|plein|gracht|kade|dijk|gatan|vägen|gränd|gata|gaten|"
    "veien|vegen|vej|gade|stræde|katu|ntie|kuja|braut|vegur|stræti"
)
_TRAILING = r"utca|útja|út|tér|körút|u\.|caddesi|cad\.|sokak|sk\.|ulica|cesta|iela|tänav"
_HOMES = "apt|apartment|suite|flat"
_UNITS = f"{_HOMES}|ste|unit|floor|fl|room|rm|building|bldg|piso|apto|appt|wohnung|lok|кв|к|стр"
_CUES = (
    r"(?:live[sd]?|living|resides?|residing|located|situated|staying|based) (?:at|on|in)"
    r"|(?:meet(?: me| you| us)?|(?:office|house|home|shop|store|restaurant) is|(?:drops?|picks?) \w+ (?:off|up)) at"
    r"|(?:ship|deliver|send|sent|mail|post|taxi|ride|cab)(?:s|ed|ped)?(?: \w+){0,3} to|corner of"
    r"|address(?:es)?(?: \w+){0,3}(?: is| are| to| with|:|\?)"
)

_NUMBER = r"(?!(?:19|20)\d\d-\d{4})\d{1,5}+(?:[A-Za-z]| bis)?(?:[-/]\d{1,4}+[A-Za-z]?)?(?![\w%]|[.:,]\d)"
_CAPITALIZED = rf"(?:[dl]['\u2019])?{CAPITAL}(?:{LETTER}|['\u2019-](?={LETTER}))*+"
_PARTICLE = f"(?:{PARTICLES.replace(' ', '|')}|y|e|nad|am|an|im|upon|sur)"
_ORDINAL = r"\d{1,3}(?:st|nd|rd|th)"
_WORD = rf"(?!(?i:{_HOMES})\.? #?\d)(?:{_CAPITALIZED}|(?:{CAPITAL}|St|Dr|Mt|Jr)\.|{_ORDINAL})"
_NAME = rf"(?:{_PARTICLE} ){{0,2}}{_WORD}(?: (?:{_PARTICLE} ){{0,2}}{_WORD}){{0,4}}"
_SMALL_WORD = rf"(?:{LETTER}(?:{LETTER}|['\u2019-])*+|{_ORDINAL})"
_ANY_NAME = rf"{_SMALL_WORD}(?: {_SMALL_WORD}){{0,3}}"
_THEN_NUMBER = rf"(?!, \d{{5}}),? (?:(?i:no|nr|nº|n°|д)\.?:? ?|#)?{_NUMBER}"
_UNIT = rf"(?:(?i:{_UNITS})\b\.? ?#?|#)(?:[A-Z]?\d{{1,5}}[A-Za-z]?|[A-Z])\b|\d\d?(?:st|nd|rd|th) (?i:floor)"
_START = r"(?<![\w$#/.=+-])(?<!\d[:,])"
_LEAD = rf"(?:(?:{_UNIT}),? )?(?:\d{{1,5}} (?=\d))?"
_CAPITALS = _ENGLISH_IF_CAPITALIZED.upper()

_street = lazy(
    r"(?i:(?:(?:psc|unit|cmr) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [^\n,]{2,24}?)[\s,]{1,3}[adf]po,? a[aep] \d{5})"
    rf"|{_START}{_LEAD}(?:"
    rf"{_NUMBER},? (?:(?P<name0>{_NAME}) (?:(?i:{_ENGLISH})|(?P<doubtful>{_ENGLISH_IF_CAPITALIZED}|{_CAPITALS}))"
    rf"|(?P<name1>{_ANY_NAME}) (?i:{_ENGLISH}|st|rd|lane|drive)|Broadway)\b"
    r"(?: (?:[NS][EW]?|[EW]|North|South|East|West)\b)?"
    rf"|(?P<first>{_NUMBER},? )?(?:(?:(?i:{_LEADING})\.?|{_LEADING_IF_CAPITALIZED}) |(?i:{_LEADING_SHORT}) ?)"
    rf"(?:(?P<name2>{_NAME})(?:{_THEN_NUMBER}|(?(first)|(?!)))"
    rf"|(?P<name3>{_ANY_NAME}?)(?:{_THEN_NUMBER}|(?(first)(?=[,.\n]|\Z)|(?!))))"
    rf"|(?:{_NUMBER} )?(?:(?:{_CAPITALIZED}[ -]){{1,2}}(?i:{_ENDINGS}|str\.)"
    rf"|{LETTER}(?:{LETTER}|-){{2,40}}?(?:{_ENDINGS}|str\.)"
    rf"|(?:{_NAME}|{LETTER}++)(?: {LETTER}++)? (?i:{_TRAILING})){_THEN_NUMBER}"
    rf"|(?:{_NUMBER} )?(?i:p\.? ?o\.? box|post office box|postbox|postfach|postbus|apartado|caixa postal) \d{{1,6}}\b"
    rf"|(?P<plain>(?:{_NUMBER} |(?![a-z]))(?P<name4>{_NAME}),? {_NUMBER}|(?:{_NUMBER}|(?:{_UNIT}),?) (?P<name5>{_NAME})"
    rf"|{_NUMBER} (?P<name6>{_ANY_NAME})(?: {_NUMBER})?(?=,?\s{{1,2}}(?:{_HOMES})\b)))"
)
_SEPARATOR = r"(?:\.?[ ]?(?:,|\r?\n[>?#*/|]{0,4})[\s,]{0,8}+|\.? (?:- )?)"
_POSTCODE = (
    r"(?:\d{5}(?:-\d{3,4})?|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}|\d{6}"
    r"|\d{2}-\d{3}|\d{3} \d\d|\d{4}(?:-\d{3})?)(?![\w%]|[-.:/]\d)"
)
POSTCODE = rf"(?i:{_POSTCODE})|\d{{3}}-\d{{4}}"
_unit = lazy(rf"{_SEPARATOR}(?:{_UNIT})")
_next_part = lazy(
    rf"(?P<separator>{_SEPARATOR})(?:(?P<postcode>{_POSTCODE})|(?P<unit>{_UNIT})"
    rf"|(?P<word>\(?{_SMALL_WORD}\)?)(?![\w@/=]|[.:]\w| ?:))"
)
_TOWN = rf"{CAPITAL}{LETTER}[a-z\u00df-\u017f\u0430-\u044f]"
_LONG_POSTCODE = (
    r"\d{5,6}(?:-\d{3,4})?|\d{3} \d\d|\d\d-\d{3}|\d{4}-\d{3}|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d"
    r"|(?:NSW|VIC|QLD|WA|SA|TAS|ACT|NT),? \d{4}"
)
"""Four digits alone are as often a year or a flight."""
_town_and_postcode = lazy(
    rf"(?s)[,\n] ?(?:(?:{_LONG_POSTCODE}|(?!19|20)\d{{4}}|\d{{4}} ?[A-Z]{{2}}),? (?:{_PARTICLE} )?{_TOWN}"
    rf"|{_TOWN}.*\b(?:{_LONG_POSTCODE})\b)"
)
_cross_street = lazy(rf"\.? (?:and|&) {_NAME}")
_cue = lazy(rf"(?i:\b(?:{_CUES}))\s{{1,3}}(?:it is |it's )?\Z")

_IN_NO_PLACE = (FUNCTION_WORDS | THINGS | {month for month in MONTHS if month.isascii()}) - word_set(
    "new old main center centre port university school bank airport do mar"
)
_IN_NO_STREET = _IN_NO_PLACE - word_set("a am an")
_MEASURES = word_set("km mile miles minute minutes min hour hours day days year years lane way tb gb mb kb th nd")
_MOST_PARTS = 12


def address_end(text: str, street_end: int, *, in_small_letters: bool = False) -> int:
    """Follows an address past its street. Words count once a postcode or the end of their clause confirms them."""
    end = position = street_end
    is_set_apart = has_postcode = False
    for _ in range(_MOST_PARTS):
        if not (part := _next_part().match(text, position)):
            break
        separator, word = part["separator"], (part["word"] or "").strip("()")
        if word and (not _is_of_a_place(word, in_small_letters) or (separator == ". " and end == position)):
            break
        if part["postcode"] and (has_postcode or "\n\n" in separator):
            break
        if word and has_postcode and "\n" in separator and end == position:
            break
        position = part.end()
        is_set_apart = is_set_apart or separator != " " or not word
        has_postcode = has_postcode or bool(part["postcode"])
        is_whole_line = "\n" not in text[end:position] or text[position : position + 1] in '\n,"\x01\x02'
        is_whole_line = is_whole_line and "\n\n" not in text[end:position]
        if not word or (is_set_apart and is_whole_line and (in_small_letters or word[0].isupper())):
            end = position
    return end


def _is_of_a_place(word: str, in_small_letters: bool) -> bool:
    if len(word) == 2 and word.isupper():  # IN, OR and ME are states.
        return True
    return word.lower() not in _IN_NO_PLACE and (in_small_letters or word[0].isupper() or len(word) <= 3)


def _is_address(match: re.Match[str], end: int) -> bool:
    text = match.string
    name = next(filter(None, match.group(*(f"name{n}" for n in range(7)))), "")
    words = name.lower().split()
    is_everyday = not _IN_NO_STREET.isdisjoint(words) or not _MEASURES.isdisjoint(words)
    if re.search(r"(?i:copyright|\(c\)|©)\W*\Z", text[max(0, match.start() - 16) : match.start()]):
        return False
    has_town = bool(_town_and_postcode().search(text, match.end(), end))
    if not match["plain"]:
        is_sure = match["name0"] and not match["doubtful"]
        return bool(is_sure or not is_everyday or has_town)
    if is_everyday or len(name) < 4:
        return False
    if (unit := _unit().match(text, match.end())) and re.search(f"(?i){_HOMES}", unit[0]):
        return True
    return not name.isupper() and (has_town or bool(_cue().search(text[max(0, match.start() - 64) : match.start()])))


def _read_streets(text: str, start: int, stop: int) -> Iterator[Candidate]:
    for first in _could_begin().finditer(text, start, stop + 64):
        if first.start() >= stop:
            break
        if first.start() >= start and (match := _street().match(text, first.start())):
            end = address_end(text, match.end(), in_small_letters=match[0].islower())
            if _is_address(match, end):
                if text.endswith("corner of ", 0, match.start()) and (cross := _cross_street().match(text, end)):
                    end = cross.end()
                yield match.start(), end, "address"
                start = end


_could_begin = lazy(rf"(?<!\w)(?=\D{{0,64}}+\d)(?!(?i:{'|'.join(sorted(FUNCTION_WORDS - {'a', 'an', 'am'}))}) )\w")


def has_street(value: str) -> bool:
    return any(_read_streets(value, 0, len(value))) or bool(_east_asian().search(value))


def street_of(address: str) -> str:
    """What an address is known by, so that it has one tag with or without its unit and town."""
    street = next((match for match in _street().finditer(address[:120]) if not match["plain"]), None)
    return street[0] if street else address


_JAPANESE = rf"[{IDEOGRAPH}{KATAKANA}]"
_CHINESE = rf"(?:(?![在是到至往址])[{IDEOGRAPH}])"
"""But for the words that come before an address."""
_east_asian = lazy(
    rf"(?:〒 ?\d{{3}}-?\d{{4}}\s?)?(?:東京都|北海道|(?:京都|大阪)府|[{IDEOGRAPH}]{{2,3}}県|[{IDEOGRAPH}]{{1,4}}[市区])"
    rf"(?:{_JAPANESE}|[のがつ](?={_JAPANESE})){{1,20}}+ ?\d{{1,4}}"
    rf"(?:(?:丁目|番地?|[-ーの])\d{{1,4}}){{1,3}}(?:号|番地?)?"
    rf"(?: ?{_JAPANESE}{{2,16}} ?\d{{1,4}}(?:号室|階|F)?)?|〒 ?\d{{3}}-?\d{{4}}"
    rf"|(?:{_CHINESE}{{2,3}}[省市区區县縣]){{0,3}}{_CHINESE}{{1,8}}(?:路|街|大道|巷|弄|胡同)(?:[{IDEOGRAPH}\d]段)?"
    r"(?:\d{1,4}[巷弄]){0,2}\d{1,5}[号號](?:院?\d{1,4}(?:号楼|栋|幢|单元|楼|樓|层|室)){0,4}"
    rf"|(?:[{HANGUL}]{{1,8}}[시도] ){{0,2}}(?:[{HANGUL}]{{1,6}}[시군구읍면] ){{1,3}}"
    rf"[{HANGUL}\d]{{1,12}}[로길동] ?\d{{1,4}}"
    r"(?:번?길 ?\d{1,4})?(?:-\d{1,4})?(?:,? \d{1,4}[동층호]){0,3}"
)


def _read_east_asian(text: str, start: int, stop: int) -> Iterator[Candidate]:
    return ((*match.span(), "address") for match in _east_asian().finditer(text, start) if match.start() < stop)


def _triggers(before: str, words: str, after: str) -> list[str]:
    """A word outside ASCII, or a long one, is rare enough to need nothing round it."""
    listed = words.replace("\\", "").split("|")
    rare = [word for word in listed if len(word) > 5 or not word.isascii()]
    common = "|".join(re.escape(word) for word in listed if word not in rare)
    return [*spellings(*rare), f"{before}(?:{common}){after}"]


RULES = (
    Rule(
        "address",
        (
            *_triggers(" ", f"{_ENGLISH}|rd|st", r"[^a-z_0-9]"),
            rf" (?-i:{_ENGLISH_IF_CAPITALIZED}|{_CAPITALS})[^a-z_]",
            r"[0-9] [a-z]+ (?:[a-z]+ )?(?:lane|drive)[^a-z]",
            *_triggers(r"(?:[^a-z]|\\n)", _LEADING, r"\.? "),
            *_triggers(
                r"(?:[^a-z]|\\n)", "ul.|al.|pl.|av.|bd.|jl.|str.|c/|ул.|пр.|пер.|бул.|наб.", r"(?: |(?-i:[A-Z][a-z]+ ))"
            ),
            f"(?-i:{_LEADING_IF_CAPITALIZED}) ",
            *_triggers("", f"{_ENDINGS}|str.|{_TRAILING.replace('|', '| ')}", ",? (?:n[or].? ?)?[0-9]"),
            r"(?:box|postfach|postbus|apartado|postal|po,? a[aep]) [0-9]",
            rf"(?:{_HOMES})\.? #?[0-9]",
            r"(?-i:, [A-Z]{2,3},? [0-9]{4})",
            r"(?-i:[A-Z][0-9][0-9A-Z]? [0-9][A-Z][0-9A-Z])",
            r"(?-i:[a-z\x80-\xbf],? [0-9]+[a-z]?, (?:[0-9][0-9 -]{3}|[A-Z][a-z]{2}))",
            r" (?:at|on|to|is|with) (?-i:[0-9]+[A-Za-z]? (?:[0-9]+ )?[A-Z\xc3-\xd3][a-z\x80-\xd3])",
            *spellings(*(f"{verb} {word} " for verb in ("live", "lives", "lived", "living") for word in ("at", "on"))),
            *spellings("reside at", "resides at", "residing at", "located at", "corner of"),
        ),
        read=in_characters(_read_streets, behind=72, ahead=256),
        reach=96,
        context=64,
        ahead=128,
    ),
    Rule(
        "address",
        (
            *spellings("〒", "丁目", "番地"),
            f"[0-9](?:{'|'.join(spellings('号', '號'))})",
            rf"(?:{'|'.join(spellings('市', '区', '町', '村'))})[\x80-\xff\\u0-9a-f]* ?[0-9]+-[0-9]",
            f"(?:{'|'.join(spellings('로', '길', '동'))}) ?[0-9]",
        ),
        read=in_characters(_read_east_asian, behind=0, ahead=128),
        reach=128,
        context=128,
    ),
)
