"""Finds the descriptions of the built-in runtimes: each YAML file among the adapters is one mapping."""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from .....collector.config.convert import Converter
from .....collector.config.document import parse
from .....collector.config.problems import Problems
from .config import RuntimeMapping

_ADAPTERS = Path(__file__).parents[1]


@cache
def descriptions() -> list[tuple[RuntimeMapping, ModuleType | None]]:
    """Each with the module of the same name beside it, which has the code for what is not a table."""
    paths = sorted((*_ADAPTERS.glob("*.yaml"), *_ADAPTERS.glob("*/*.yaml")))
    return [(_read(path), _module(path.with_suffix(".py"))) for path in paths]


def _read(path: Path) -> RuntimeMapping:
    problems = Problems(path.name)
    mapping = Converter(problems).struct(parse(path.read_bytes(), problems), RuntimeMapping, "")
    problems.raise_errors()
    assert mapping is not None
    return mapping


def _module(path: Path) -> ModuleType | None:
    name = ".".join(path.relative_to(_ADAPTERS).with_suffix("").parts)
    return import_module(f"..{name}", __package__) if path.exists() else None
