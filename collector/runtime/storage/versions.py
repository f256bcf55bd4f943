"""Every stored format has a version. What a later release wrote is refused, and left as it is."""

import msgspec


class NewerFormatError(Exception):
    pass


class _Versioned(msgspec.Struct):
    version: int


def check_version(name: str, stored: int, known: int) -> None:
    """Raises `NewerFormatError`."""
    if stored > known:
        raise NewerFormatError(
            f"its {name} format is version {stored}, and this release reads up to {known};"
            " run the later release that wrote it, or set another data directory with AGENTCOL_DATA_DIR"
        )


def check_json_version(name: str, text: bytes, known: int) -> None:
    """It reads nothing else, as a later version may have any shape. Raises `NewerFormatError` or `ValueError`."""
    check_version(name, msgspec.json.decode(text, type=_Versioned).version, known)
