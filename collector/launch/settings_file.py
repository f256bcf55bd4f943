"""Merging agentcol's settings into a client's own file, and taking them out again."""

import json
import os
import stat
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from .client import Check, Connection, Diagnosis, LaunchError, same_collector

Table: TypeAlias = dict[str, Any]

PRIVATE = 0o600


class SettingsFile(ABC):
    """It is JSON, unless `parse` and `format` are overridden. Every method that reads it raises `LaunchError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.backup = path.with_name(f"{path.name}.before-agentcol")
        """The file as it was before the first `install`. It is empty if there was none."""

    @abstractmethod
    def add(self, settings: Table, connection: Connection) -> None:
        """Put agentcol's settings in, in place of any that are there."""

    @abstractmethod
    def remove(self, settings: Table, original: Table) -> None:
        """Take them out. `original` has the values that they replaced."""

    def is_installed(self, settings: Table) -> bool:
        return self.backup.exists()

    def parse(self, text: str) -> Table:
        """Raises `ValueError`."""
        return json_object(text)

    def format(self, settings: Table) -> str:
        return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"

    def read(self, path: Path | None = None) -> Table:
        path = path or self.path
        try:
            return self.parse(_content(path).decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise LaunchError(f"cannot read {path}: {error}") from None

    def install(self, connection: Connection) -> bool:
        """Returns whether that changed anything."""
        before, settings = self.read(), self.read()
        self.add(settings, connection)
        if settings == before:
            return False
        content = self._encode(settings)
        if not (self.backup.exists() and self.is_installed(before)):
            write_file(self.backup, _content(self.path), PRIVATE)
        write_file(self.path, content, PRIVATE if connection.token else None)
        return True

    def uninstall(self) -> bool:
        """Returns whether there was anything to take out. What the user has changed since the install stays."""
        settings, original = self.read(), self.read(self.backup)
        if not self.is_installed(settings):
            return False
        self.remove(settings, original)
        content = _content(self.backup) if settings == original else self._encode(settings)
        if content or self.path.is_symlink():
            write_file(self.path, content or self._encode(settings))
        else:
            self.path.unlink(missing_ok=True)
        self.backup.unlink(missing_ok=True)
        return True

    def _encode(self, settings: Table) -> bytes:
        # A lone surrogate goes back to the JSON escape that it was read from.
        return self.format(settings).encode(errors="backslashreplace")


class Section(SettingsFile):
    """A file in which agentcol sets some keys of one section."""

    name: ClassVar[str]
    keys: ClassVar[tuple[str, ...]]
    """Those that it sets, and those that would be in their way."""

    @abstractmethod
    def values(self, connection: Connection) -> Table: ...

    @abstractmethod
    def destinations(self, section: Table) -> list[Connection]:
        """Where the client sends to with these settings."""

    def read(self, path: Path | None = None) -> Table:
        settings = super().read(path)
        if not isinstance(settings.get(self.name, {}), dict):
            raise LaunchError(f"cannot read {path or self.path}: `{self.name}` is not a section of settings")
        return settings

    def add(self, settings: Table, connection: Connection) -> None:
        settings.setdefault(self.name, {})
        section, values = settings[self.name], self.values(connection)
        for key in self.keys:
            if section.get(key) != values.get(key):
                section.pop(key, None)
                section.update({key: values[key]} if key in values else {})

    def remove(self, settings: Table, original: Table) -> None:
        restore(settings, original, self.name, self.keys)

    def diagnose(self, agent: str, endpoint: str) -> Diagnosis | None:
        try:
            destinations = self.destinations(self.read().get(self.name, {}))
        except LaunchError as error:
            return Diagnosis(None, [Check(str(error), "Mend that file.")])
        astray = {
            each.endpoint or "its default address"
            for each in destinations
            if not same_collector(each.endpoint, endpoint)
        }
        remedy = f"Run `agentcol setup {agent} --install`."
        faults = [Check(f"it sends to {other}, past this collector", remedy) for other in sorted(astray)]
        return Diagnosis(destinations[0], faults) if destinations else None


def json_object(text: str) -> Table:
    """An empty text is an empty object. Raises `ValueError`."""
    if text.strip() and not text.lstrip().startswith("{"):
        raise ValueError("expected a JSON object")
    return json.loads(text.strip() or "{}")


def restore(settings: Table, original: Mapping[str, Any], section: str, keys: Collection[str]) -> None:
    """Give these keys of a section the values that they had. A section that was made for them goes too."""
    table, before = settings.get(section, {}), original.get(section, {})
    for key in keys:
        if key in before:
            table[key] = before[key]
        else:
            table.pop(key, None)
    if not table and section not in original:
        settings.pop(section, None)


def write_file(path: Path, content: bytes, mode: int | None = None) -> None:
    """All at once, and through a link. Without a `mode`, a file keeps its own. Raises `LaunchError`."""
    target = path.resolve()
    try:
        if mode is None:
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else PRIVATE
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.chmod(mode)
            draft.replace(target)
    except OSError as error:
        raise LaunchError(f"cannot write {path}: {error.strerror}") from None


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise LaunchError(f"cannot read {path}: {error.strerror}") from None
