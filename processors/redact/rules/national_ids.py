"""National ids that show what they are by their format and check digits. Others are known only by their label."""

import importlib
import re
from functools import partial

from ..rule import Match, Rule, after, before

# The module of `python-stdnum` that checks it, and its pattern.
_FORMATS = (
    ("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d"),
    ("cl.rut", r"\d\d?\.\d{3}\.\d{3}-[\dkK]"),
    ("cn.ric", r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx]"),
    ("es.dni", r"\d{8}-?[A-HJ-NP-TV-Z]"),
    ("es.nie", r"[XYZ]-?\d{7}-?[A-Z]"),
    ("fi.hetu", r"[0-3]\d[01]\d{3}[-A]\d{3}[\dA-Y]"),
    ("fr.nir", r"[12] \d\d [01]\d \d[\dAB] \d{3} \d{3} \d\d"),
    ("in_.aadhaar", r"[2-9]\d{3} \d{4} \d{4}"),
    ("it.codicefiscale", r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]"),
    ("kr.rrn", r"\d\d[01]\d[0-3]\d-[1-8]\d{6}"),
    ("mx.curp", r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d"),
    ("se.personnummer", r"(?:19|20)?\d\d[01]\d[0-3]\d-\d{4}"),
    ("ch.ssn", r"756\.\d{4}\.\d{4}\.\d\d"),
)
_TRIGGERS = {
    "cn.ric": r"\d(?:19|20)\d{9}[\dXx]",
    "it.codicefiscale": r"\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]",
    "mx.curp": r"\d{6}[HM][A-Z]{5}[A-Z\d]\d",
}
"""Where the pattern is slow to compile, or begins with letters and so keeps the scan from skipping to a digit."""
_IN_A_RUN = re.compile(rb"\b[0-9A-F]*\d[0-9A-F]*\s\Z")
_ANOTHER_NUMBER = re.compile(
    rb"(?i:order|tracking|invoice|ticket|booking|build|ref\w*|sku|serial|_id)\W{0,4}(?:\w+\W{1,4})?\Z"
)


def _is_valid(module: str, match: Match) -> bool:
    lead = before(match, 32)
    is_in_a_run = b" " in match[0] and (_IN_A_RUN.search(lead) or re.match(rb" \d", after(match, 2)))
    if is_in_a_run or _ANOTHER_NUMBER.search(lead):
        return False
    # Imported only now, so that the start is no slower.
    return importlib.import_module(f"stdnum.{module}").is_valid(match[0].decode())


RULES = tuple(
    Rule(
        "national_id",
        (f"(?-i:{_TRIGGERS.get(module, pattern)})",),
        rf"(?<![0-9A-Za-z_/.-]){pattern}(?![0-9A-Za-z_]|[-./][0-9A-Za-z])",
        partial(_is_valid, module),
        reach=24,
        context=32,
    )
    for module, pattern in _FORMATS
)
