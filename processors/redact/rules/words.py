"""The words of names and places, and the everyday words that they are told from."""

from collections.abc import Callable


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _cased(is_wanted: Callable[[str], bool]) -> str:
    """Of the Latin, Greek and Cyrillic letters."""
    return "".join(filter(is_wanted, map(chr, (*range(0x41, 0x250), *range(0x370, 0x530), *range(0x1E00, 0x1F00)))))


CAPITAL = f"[{_cased(str.isupper)}]"
LETTER = r"[^\W\d_]"
IDEOGRAPH = r"\u3005\u3400-\u9fff"
KATAKANA = r"\u30a1-\u30fc"
HIRAGANA = r"\u3041-\u3096"
HANGUL = r"\uac00-\ud7a3"
PARTICLES = "de del della delle dei degli di da das do dos du des la las le les los el al van von der den ter ten bin"

FUNCTION_WORDS = word_set(
    "a an the this that these those my your his her our their its i you he she it we they me him us them is are was "
    "were be been am has have had do does did will would can could should shall must not no yes and or but if then "
    "so as at by for from in into of off on onto out to up with without about after before when where which who what "
    "how why please thanks thank hello hi dear there here also just now all any each every some more other same"
)
PLACEHOLDERS = word_set(
    "string str text varchar char int integer number bool boolean any object optional required nullable none null nil "
    "undefined nan true false unknown missing empty blank invalid redacted hidden anonymous default example sample "
    "placeholder value field input label column first last given family middle full name names surname na tbd todo "
    "user test asc desc enter type self data foo bar baz"
)
THINGS = word_set(
    "agent assistant bot tool service server client api app application system project product plan package module "
    "file folder function class method model test tests suite build deploy release run job task step stage workflow "
    "pipeline check setup install update create delete get set list search read write edit upload download send add "
    "remove fix config configuration settings default main new old admin administrator user users guest customer "
    "account support sales team group department office store shop hotel restaurant cafe bank company inc llc ltd "
    "corp corporation gmbh co foundation university institute school hospital center centre airport airlines "
    "international software technologies solutions labs studio cloud data database table report document page line "
    "lines column row item items order invoice ticket flight booking reservation payment total price status error "
    "warning version section chapter figure issue request response event message note phone mobile fax email tel "
    "address date time id number code type key token network web disk hard flash usb google windows linux python java "
    "node docker github django sphinx claude gemini codex copilot chatgpt premium basic standard pro plus enterprise "
    "economy business gate terminal seat room port level option case rule phase part byte bytes bit bits am pm utc gmt "
    "monday tuesday wednesday thursday friday saturday sunday today tomorrow"
)
