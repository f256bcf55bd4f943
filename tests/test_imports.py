"""The architecture's rules about who may know of whom."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [path for folder in ("collector", "processors", "exporters") for path in (ROOT / folder).rglob("*.py")]


def imports(path):
    """Each imported name in full, and whether the import was relative."""
    package = ".".join(("agentcol", *path.relative_to(ROOT).parent.parts))
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


@cache
def own_imports():
    """From where to where, as (layer, component), and whether relative."""
    found = [
        (path.relative_to(ROOT), tuple(name.split(".")[1:3]), relative)
        for path in SOURCES
        for name, relative in imports(path)
        if name.startswith("agentcol.")
    ]
    assert len(found) > 100
    return found


def test_the_core_imports_no_component_and_no_component_imports_another():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"].values()
    components = {tuple(re.split("[.:]", value)[1:3]) for group in groups for value in group.values()}

    def is_allowed(source, target):
        """Components of one kind may share a module that is no component itself."""
        return target[0] == "collector" or target == source or (target[0] == source[0] and target not in components)

    crossing = [
        f"{path} imports {'.'.join(target)}"
        for path, target, _ in own_imports()
        if not is_allowed(path.with_suffix("").parts[:2], target)
    ]
    assert crossing == []


def test_imports_inside_the_source_are_relative():
    assert [str(path) for path, _, relative in own_imports() if not relative] == []


def test_the_documented_import_paths_are_for_plug_ins_alone():
    documented = {path.stem for path in (ROOT / "collector").glob("*.py")}
    assert [str(path) for path, (layer, name), _ in own_imports() if layer == "collector" and name in documented] == []


def test_a_component_is_imported_only_when_it_is_used():
    program = """
import sys
from agentcol.collector.config.load import loads
loads("processors: {identity: , redact: }\\nservice: {pipelines: {all: {processors: [identity]}}}")
print(*sys.modules)
"""
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    components = [name for name in modules if name.startswith(("agentcol.processors.", "agentcol.exporters."))]
    assert components == ["agentcol.processors.identity"]
    assert not {"aiohttp", "grpc", "genai_prices", "hyperscan", "jinja2", "rich"} & set(modules)
