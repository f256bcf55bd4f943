"""Nothing that a release promised is gone: commands, flags, keys, routes, emitted names and the Python interface.

`PYTHONPATH=tests .venv/bin/python -m support.surface` writes the file of a new release in tests/promised/. Never edit
that of a released one: if a test here fails, the change needs the old name to go on working.
"""

from importlib.metadata import version

import click
import pytest

from support import surface

RELEASES = {path.stem: surface.read(path) for path in sorted(surface.PROMISED.glob("*.txt"))}
PROMISED = set().union(*RELEASES.values())


def python_interface():
    """What a release documented, whatever today's manual imports."""
    for subject, name in PROMISED:
        if subject.startswith("python ") and ":" not in subject:
            yield from surface.interface_of(subject.removeprefix("python "), name)


PARTS = {
    surface.commands: ("command", "entry"),
    surface.variables: ("variable",),
    surface.configuration_keys: ("key", "choice"),
    surface.routes: ("route",),
    surface.emitted_names: ("attribute", "event", "metric", "names", "value"),
    python_interface: ("python",),
}


def gone(part):
    return surface.missing({pair for pair in PROMISED if pair[0].split()[0] in PARTS[part]}, set(part()))


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_all_that_a_release_promised_is_still_there(part):
    assert gone(part) == []


def test_this_release_is_pinned_and_every_line_is_checked():
    assert version("agentcol") in RELEASES
    assert {subject.split()[0] for subject, _ in PROMISED} == {kind for kinds in PARTS.values() for kind in kinds}


def test_a_removed_flag_is_noticed_and_a_new_one_is_not(monkeypatch):
    from agentcol.collector.cli.run import run

    others = [parameter for parameter in run.params if parameter.name != "ephemeral"]
    monkeypatch.setattr(run, "params", [*others, click.Option(["--new"])])
    assert gone(surface.commands) == [("command run", "--ephemeral")]


def test_a_changed_signature_is_noticed_and_a_new_option_is_not(monkeypatch):
    from agentcol.collector.state import State

    monkeypatch.setattr(State, "delete", lambda self, key, quietly=False: None)
    assert gone(python_interface) == []
    monkeypatch.setattr(State, "delete", lambda self, key, why: None)
    assert gone(python_interface) == [("python agentcol.collector.state:State.delete()", "needs:1")]
