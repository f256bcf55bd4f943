"""All that users may rely on, as pairs such as `("command exec", "--check")`. As a program, it pins a new release's.

A file in tests/promised/ has a line `subject: item item …` for each subject, with what that release added.
"""

import dis
import enum
import importlib
import inspect
import json
import math
import re
import typing
from collections import defaultdict
from contextlib import suppress
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import click
import grpc
import msgspec

from agentcol.collector import names
from agentcol.collector.config.built_in import BUILT_IN
from agentcol.collector.config.model import ServiceConfig
from agentcol.collector.config.shapes import SEQUENCES, alternatives, choices
from agentcol.collector.config.types import Settings
from support.collector import InProcess
from support.dashboard import Visitor, configuration, finished
from support.loopback import ask

ROOT = Path(__file__).parents[2]
PROMISED = ROOT / "tests" / "promised"
_POINTS = [point for point in distribution("agentcol").entry_points if point.group.startswith("agentcol.")]
_SECTIONS = ("receivers", "processors", "exporters", "extensions")
_BASE_CLASSES = {
    "collector.components": "Processor RecordProcessor Exporter Receiver Extension",
    "collector.launch.client": "Client",
    "collector.transcripts.reader": "Reader",
    "processors.normalize.adapter": "Adapter",
}
_OTLP_PATHS = ("/v1/traces", "/v1/logs", "/v1/metrics", "/v1/events", "/api/public/otel/v1/traces", "/agentcol/status")
_OTLP_SERVICES = ("trace.v1.TraceService", "logs.v1.LogsService", "metrics.v1.MetricsService")
_OWN_PREFIXES = ("agent.", "agentcol.")


def commands():
    for point in _POINTS:
        yield f"entry point {point.group}", point.name
        if point.group == "agentcol.commands":
            yield from _command(f"command {point.name}", point.load())


def variables():
    for path in (path for folder in ("collector", "processors", "exporters") for path in (ROOT / folder).rglob("*.py")):
        yield from (("variable", name) for name in re.findall(r'"(AGENTCOL_\w+)"', path.read_text("utf-8")))


def _command(subject, command):
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            yield subject, "ARGUMENTS" if parameter.nargs == -1 else "ARGUMENT"
            continue
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield subject, flag if parameter.is_flag else f"{flag}="
        yield from ((subject, f"{parameter.opts[0]}={choice}") for choice in getattr(parameter.type, "choices", ()))
        yield from [(subject, f"${parameter.envvar}")] if parameter.envvar else ()
    for name, inner in getattr(command, "commands", {}).items():
        yield subject, name
        yield from _command(f"{subject} {name}", inner)


def configuration_keys():
    configs = {"service": ServiceConfig}
    for point in _POINTS:
        if (section := point.group.removeprefix("agentcol.")) in _SECTIONS:
            configs[f"{section}.{point.name}"] = point.load().Config
    configs |= {f"{section}.{name}": each.config for section in BUILT_IN for name, each in BUILT_IN[section].items()}
    for path, config in configs.items():
        yield from _keys(path, msgspec.inspect.type_info(config))


def _keys(path, expected):
    """A key with a fixed set of values has them as its items."""
    for option in alternatives(expected):
        if isinstance(option, msgspec.inspect.StructType):
            for field in option.fields:
                yield f"key {path}", field.encode_name
                yield from _keys(f"{path}.{field.encode_name}", field.type)
        elif isinstance(option, SEQUENCES):
            yield from _keys(path, option.item_type)
        elif isinstance(option, msgspec.inspect.DictType):
            yield from _keys(f"{path}.*", option.value_type)
        yield from ((f"choice {path}", json.dumps(choice).strip('"') or '""') for choice in choices(option))


def routes():
    """A running collector is asked for each."""
    with TemporaryDirectory() as folder, InProcess(configuration(), Path(folder), grpc=True) as collector:
        for path in _OTLP_PATHS:
            if ask(collector.addresses["http"], "POST", path, b"{}").status != 404:
                yield "route otlp/http", path
        with grpc.insecure_channel(collector.addresses["grpc"]) as channel:
            for service in _OTLP_SERVICES:
                with suppress(grpc.RpcError):
                    channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")(b"", timeout=30)
                    yield "route otlp/grpc", service
        yield from _dashboard_routes(Visitor(collector))


def _dashboard_routes(visitor):
    from agentcol.exporters.dashboard.web import api, pages

    yield from (("route dashboard", path) for path in pages.PAGES if "No such page" not in visitor.request(path).text)
    risky = {"type": "tool", "tool": "Bash", "arguments": {"command": "git push --force origin main"}}
    visitor.send([finished()[0], finished()[0] | risky, *finished()[1:]])
    for name, (_, parameters) in api._ROUTES.items():
        path = api.PREFIX + name
        visitor.awaits(path, '"cost_usd"' if name != "findings" else '"rule"')
        yield from ((f"route {path} answers", key) for key in visitor.request(path).json[0])
        for parameter in (*parameters, *api._COMMON):
            if visitor.request(f"{path}?{parameter}=").status == 200:
                yield f"route {path} takes", parameter


def emitted_names(*, only_own=False):
    """What the code declares, and what the golden files have: with `only_own`, less what their recordings brought."""
    from agentcol.collector.agents.findings import Finding
    from agentcol.collector.agents.health.record import HealthRecord
    from agentcol.collector.runtime.telemetry.instruments import register
    from agentcol.processors.metrics.instruments import INSTRUMENTS
    from support import golden

    yield from declared_names([HealthRecord, Finding], INSTRUMENTS, register)
    for case in golden.cases():
        yield from names_in(golden.path_of(case).read_text("utf-8"), golden.inputs_of(case) if only_own else ())


def declared_names(records, instruments, register):
    for constant, value in vars(names).items():
        if constant.isupper() and isinstance(value, str) and constant != "CONVENTIONS_VERSION":
            yield "names", f"{constant}={value}"
    for field in (field for record in records for field in msgspec.inspect.type_info(record).fields):
        yield _grouped("attribute", field.encode_name)
        values = (choice for option in alternatives(field.type) for choice in choices(option))
        yield from ((f"value {field.encode_name}", value) for value in values)
    register(meter := mock.Mock(), None)
    yield from (_grouped("metric", call.args[0]) for call in meter.method_calls)
    yield from (_grouped("metric", instrument.name) for instrument in instruments.values())


def names_in(golden_text, inputs):
    given = set(re.findall(r'"([\w.]+)"', "".join(path.read_text("utf-8") for path in inputs)))
    labels = re.findall(r'"([\w.]+)": ', "".join(re.findall(r"^(?:  series|from) .*", golden_text, re.MULTILINE)))
    found = {
        "attribute": {*re.findall(r"^ {4,}([\w.]+): ", golden_text, re.MULTILINE), *labels},
        "event": set(re.findall(r"^event ([\w.]+) ", golden_text, re.MULTILINE)),
        "metric": set(re.findall(r"^metric ([\w.]+) ", golden_text, re.MULTILINE)),
    }
    for kind, emitted in found.items():
        yield from (_grouped(kind, name) for name in emitted if name.startswith(_OWN_PREFIXES) or name not in given)


def _grouped(kind, name):
    prefix, _, last = name.rpartition(".")
    return f"{kind} {prefix}.*" if prefix else kind, last


def python_interface():
    """The base classes, what the manual and the examples import, and the types in the signatures of all these."""
    imports = {(f"agentcol.{module}", name) for module, each in _BASE_CLASSES.items() for name in each.split()}
    for path in (*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.py")):
        for module, listed in re.findall(r"^from (agentcol\S+) import (.*)", path.read_text("utf-8"), re.MULTILINE):
            imports |= {
                (module, name) for name in listed.split(", ") if (module, name) != ("agentcol.collector", "names")
            }
    pending, seen = sorted(imports), set(imports)
    while pending:
        module, name = pending.pop()
        yield from interface_of(module, name)
        for cls in _types_used_by(getattr(importlib.import_module(module), name)):
            if (place := (_import_path(cls), cls.__name__)) not in seen:
                seen.add(place)
                pending.append(place)


def interface_of(module, name):
    """Empty if it is gone."""
    try:
        value = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return
    yield f"python {module}", name
    subject = f"python {module}:{name}"
    if not inspect.isclass(value):
        yield from _parameters(subject, value)
    elif issubclass(value, enum.Enum):
        yield from ((subject, member) for member in value.__members__)
    else:
        if not issubclass(value, Settings):  # Only the core builds those, by keyword.
            yield from _parameters(f"{subject}()", value)
        yield f"{subject} subclass", f"needs:{len(getattr(value, '__abstractmethods__', ()))}"
        for member, definition in _members(value).items():
            yield subject, member
            if inspect.isfunction(definition):
                yield from _parameters(f"{subject}.{member}()", definition)


def _members(cls):
    """Its public methods and fields, with those that its constructor sets."""
    members = {}
    for base in (base for base in reversed(cls.__mro__) if base.__module__.startswith("agentcol.")):
        members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            stores = (each.argval for each in dis.get_instructions(constructor) if each.opname == "STORE_ATTR")
            members = dict.fromkeys(stores) | members
    return {name: getattr(each, "__func__", each) for name, each in members.items() if not name.startswith("_")}


def _parameters(subject, function):
    """`batch@1` is a parameter with its position. `needs:2` counts those that have no default."""
    with suppress(ValueError):  # A built-in base class may have no signature.
        parameters = [
            each for each in inspect.signature(function).parameters.values() if each.name not in ("self", "cls")
        ]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        for position, each in enumerate(named, 1):
            yield subject, each.name if each.kind is each.KEYWORD_ONLY else f"{each.name}@{position}"
        yield subject, f"needs:{sum(each.default is each.empty for each in named)}"


def _types_used_by(value):
    pending = [value, *((value.__init__, *_members(value).values()) if inspect.isclass(value) else ())]
    pending = [getattr(each, "fget", None) or getattr(each, "func", each) for each in pending]
    hints = []
    for each in (each for each in pending if inspect.isclass(each) or inspect.isfunction(each)):
        with suppress(NameError):  # A name that is imported for the type checker alone.
            hints += (hint for name, hint in typing.get_type_hints(each).items() if not name.startswith("_"))
    while hints:
        hint = hints.pop()
        hints += hint if isinstance(hint, list) else typing.get_args(hint)
        cls = typing.get_origin(hint) or hint
        if inspect.isclass(cls) and cls.__module__.startswith("agentcol."):
            yield cls


def _import_path(cls):
    """The modules of `agentcol.collector` itself are the documented paths of what they re-export."""
    short = f"agentcol.collector.{cls.__module__.rpartition('.')[2]}"
    with suppress(ImportError):
        if getattr(importlib.import_module(short), cls.__name__, None) is cls:
            return short
    return cls.__module__


def missing(promised, present):
    """To need fewer arguments, or fewer methods of a subclass, breaks nothing."""
    needs = {subject: int(item.removeprefix("needs:")) for subject, item in present if item.startswith("needs:")}
    return sorted(
        (subject, item)
        for subject, item in promised - present
        if not (item.startswith("needs:") and needs.get(subject, math.inf) <= int(item.removeprefix("needs:")))
    )


def read(path):
    lines = (line.partition(": ") for line in path.read_text("utf-8").splitlines())
    return {(subject, item) for subject, _, items in lines for item in items.split()}


def write(path, pairs):
    subjects = defaultdict(list)
    for subject, item in sorted(pairs):
        subjects[subject].append(item)
    path.write_text("".join(f"{subject}: {' '.join(items)}\n" for subject, items in subjects.items()), "utf-8")


if __name__ == "__main__":
    path = PROMISED / f"{version('agentcol')}.txt"
    earlier = {pair for other in PROMISED.glob("*.txt") if other != path for pair in read(other)}
    parts = (commands, variables, configuration_keys, routes, partial(emitted_names, only_own=True), python_interface)
    write(path, {pair for part in parts for pair in part()} - earlier)
