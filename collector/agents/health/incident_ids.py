"""Incident ids. One carries a keyed check, so a record that arrived as telemetry cannot set off a recovery."""

from hmac import compare_digest

from ..hashing import Hasher

_NAME = 12
_CHECK = 8


def make(hasher: Hasher, *seed: object) -> str:
    name = hasher.key("incident", *seed).hex()[:_NAME]
    return name + _check(hasher, name)


def is_own(hasher: Hasher, incident: str) -> bool:
    return compare_digest(incident[_NAME:].encode(), _check(hasher, incident[:_NAME]).encode())


def _check(hasher: Hasher, name: str) -> str:
    return hasher.key("incident check", name).hex()[:_CHECK]
