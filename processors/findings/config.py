"""The configuration of `findings`."""

import re
import shlex
from functools import cached_property
from typing import Annotated

import msgspec

from ...collector.config.types import Settings, doc

_NAME = re.compile(r"[\w.-]{1,64}")


class Actions(Settings, frozen=True, kw_only=True):
    force_push: Annotated[bool, doc("`git push` with `--force`, `--mirror` or a `+` before a branch.")] = True
    download_to_shell: Annotated[bool, doc("What `curl` or `wget` fetched is run at once.")] = True
    delete_outside_project: Annotated[bool, doc("`rm -r` or `find -delete` outside the agent's folder.")] = True
    credentials_file: Annotated[bool, doc("Reading a file such as `~/.aws/credentials` or `.env`.")] = True
    permissions_bypassed: Annotated[bool, doc("An agent runs, or starts another, with its prompts turned off.")] = True


class Rule(Settings, frozen=True, kw_only=True, dict=True):
    """All that is set must fit. In a list, any one will do."""

    tool: Annotated[str | tuple[str, ...], doc("The tool's name, as a glob.")] = ()
    command: Annotated[
        str | tuple[str, ...], doc("A program, then arguments that it must have, in any order. Each word is a glob.")
    ] = ()
    path: Annotated[str | tuple[str, ...], doc("A file that the call names, or the end of its path, as a glob.")] = ()
    pattern: Annotated[str, doc("A regular expression to find in the command, or without one in the arguments.")] = ""

    def __post_init__(self) -> None:
        if not (self.tool or self.command or self.path or self.pattern):
            raise ValueError("a rule needs a `tool`, a `command`, a `path` or a `pattern`")
        if not all(self.commands):
            raise ValueError("`command` must begin with a program")
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"`pattern` is not a regular expression: {error}") from None

    @property
    def tools(self) -> tuple[str, ...]:
        return _listed(self.tool)

    @property
    def paths(self) -> tuple[str, ...]:
        return _listed(self.path)

    @cached_property
    def commands(self) -> list[list[str]]:
        try:
            return [shlex.split(command) for command in _listed(self.command)]
        except ValueError:
            raise ValueError("`command` has a quote that is not closed, or ends in a backslash") from None


class FindingsConfig(Settings, frozen=True, kw_only=True):
    secrets: Annotated[bool, doc("Report credentials that reach the model or come from it.")] = True
    actions: Annotated[Actions, doc("The built-in rules for tool calls.")] = Actions()
    rules: Annotated[dict[str, Rule], doc("Your own rules for tool calls, by name.")] = msgspec.field(
        default_factory=dict[str, Rule]
    )

    def __post_init__(self) -> None:
        if not all(map(_NAME.fullmatch, self.rules)):
            raise ValueError("a rule's name is up to 64 letters, digits, `_`, `.` and `-`")


def _listed(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value
