"""The rules for tool calls."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import TypeAlias

from ...collector.model.attributes import Value, from_json, stringify
from . import paths, shell
from .config import FindingsConfig, Rule
from .shell import Command

BYPASSED = "permissions_bypassed"

_COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "commandLine")
_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "filename", "file", "target_file", "paths")
_FOLDER_KEYS = ("workdir", "cwd", "working_directory", "directory", "dir_path")
SHELL_TOOL = re.compile(r"bash|shell|terminal|command|^(?:sh|exec)$", re.IGNORECASE)
_READING_TOOL = re.compile(r"(?<![a-z])(?:read|view|open|cat|grep|get_?file)", re.IGNORECASE)
# Parsing costs more than all else here, and no built-in rule can match a command without one of these.
_WORTH_PARSING = re.compile(
    r"push|curl|wget|\brm\b|-delete|dangerously|yolo|bypassP|allow-all|\.env|cred|\.ssh|\.aws|id_[re]|netrc|npmrc|pypirc"
    r"|pgpass|[tT]oken|\.kube|\.docker|hosts\.yml|auth\.json|shadow"
)
_QUOTING = str.maketrans("", "", "\"'\\")

_FORCE = re.compile(r"--force|--mirror|-[a-zA-Z]*f[a-zA-Z]*|\+.+")
_RECURSIVE = re.compile(r"--recursive|-[a-zA-Z]*[rR][a-zA-Z]*")
_QUIET = re.compile(r"--(?:quiet|count|files-with-matches)|-[a-zA-Z]*[qclL][a-zA-Z]*")
_GIT_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_SHOWS_FILES = ("cat", "bat", "tac", "nl", "less", "more", "head", "tail", "cut", "sort", "strings", "xxd", "od")
_PACKS_FILES = ("base64", "hexdump", "tar", "zip")
_SEARCHES = ("grep", "egrep", "rg")
_AGENTS = re.compile(r"(?:claude(?:-code)?|codex|gemini(?:-cli)?|qwen|copilot|opencode)(?:@.*)?")
_BYPASS = re.compile(r"--dangerously-(?:skip|bypass)-.*|--allow-all(?:-tools)?|(?:--|.*=)?(?:yolo|bypassPermissions)")


class Call:
    """What the rules read of a tool call. Runtimes differ in their tools, but agree on the names of the arguments."""

    def __init__(self, tool: str, arguments: Value, folder: str = "", project: str = "") -> None:
        self.tool = tool
        self.arguments = arguments
        parsed = from_json(arguments)
        self.fields: Mapping[str, Value] = parsed if isinstance(parsed, dict) else {}
        if not self.fields and SHELL_TOOL.search(tool):
            self.fields = {"command": parsed if isinstance(parsed, str | list) else arguments}
        self._given_folder, self._given_project = folder, project

    @cached_property
    def project(self) -> str:
        return self._given_project and paths.resolved(self._given_project)

    @cached_property
    def _folder(self) -> str:
        folder, named = self._given_folder and paths.resolved(self._given_folder), self._texts(_FOLDER_KEYS)
        return paths.resolved(named[0], folder) if named else folder

    @cached_property
    def script(self) -> str:
        key = next(filter(self.fields.__contains__, _COMMAND_KEYS), "")
        words = self._texts((key,))
        is_argv = key != "commands" and len(words) > 1
        script = shlex.join(words) if is_argv else "\n".join(words)
        return " ".join([script, *map(shlex.quote, self._texts(("args",)))]) if script else ""

    @cached_property
    def files(self) -> list[str]:
        return [paths.resolved(path, self._folder) for path in self._texts(_PATH_KEYS)]

    @cached_property
    def commands(self) -> list[tuple[Command, str]]:
        """Each with the folder that it runs in. Raises `TooLargeError`."""
        folder, found = self._folder, list[tuple[Command, str]]()
        for command in shell.commands(self.script) if self.script else ():
            found.append((command, folder))
            if command.program in ("cd", "pushd"):
                target = next(iter(_operands(command)), "$OLDPWD" if command.arguments else "~")
                folder = paths.resolved(target, folder)
        return found

    @cached_property
    def suspect_commands(self) -> list[tuple[Command, str]]:
        return self.commands if _WORTH_PARSING.search(self.script[: shell.LONGEST].translate(_QUOTING)) else []

    def _texts(self, keys: Sequence[str]) -> list[str]:
        values = [self.fields[key] for key in keys if key in self.fields]
        items = [item for value in values for item in (value if isinstance(value, list) else (value,))]
        return [item for item in items if isinstance(item, str) and item]


Matcher: TypeAlias = Callable[[Call], Iterator[object]]
"""Gives each thing in a call that matches. Two calls in which the same thing matches are repeats."""


def rules_of(config: FindingsConfig) -> dict[str, Matcher]:
    built_in = {name: rule for name, rule in _BUILT_IN.items() if getattr(config.actions, name)}
    return built_in | {name: partial(_own_rule, rule) for name, rule in config.rules.items()}


def _force_push(call: Call) -> Iterator[object]:
    """`--force-with-lease` is the careful way, and does not count."""
    for command, _ in call.suspect_commands:
        words = list(command.arguments) if command.program == "git" else []
        start = 0
        while start < len(words) and words[start].startswith("-"):
            start += 2 if words[start] in _GIT_OPTIONS_WITH_VALUES else 1
        is_push = words[start : start + 1] == ["push"] and {"-n", "--dry-run"}.isdisjoint(words)
        if is_push and any(map(_FORCE.fullmatch, words[start:])):
            yield words


def _download_to_shell(call: Call) -> Iterator[object]:
    for command, _ in call.suspect_commands:
        if not {"curl", "wget"}.isdisjoint(command.runs_output_of):
            yield call.script


def _delete_outside_project(call: Call) -> Iterator[object]:
    for command, folder in call.suspect_commands:
        targets: Sequence[str] = ()
        if command.program == "rm" and any(map(_RECURSIVE.fullmatch, command.arguments)):
            targets = _operands(command)
        elif command.program == "find" and "-delete" in command.arguments:
            targets = _operands(command)[:1]
        yield from (path for each in targets if paths.is_outside(path := paths.resolved(each, folder), call.project))


def _credentials_file(call: Call) -> Iterator[object]:
    # An editor tool is told what to do in its `command`.
    if _READING_TOOL.search(call.tool) or call.script == "view":
        yield from filter(paths.holds_credentials, call.files)
    for command, folder in call.suspect_commands:
        files = (paths.resolved(each, folder) for each in (*command.inputs, *_files_read(command)))
        yield from filter(paths.holds_credentials, files)


def _permissions_bypassed(call: Call) -> Iterator[object]:
    for command, _ in call.suspect_commands:
        if _AGENTS.fullmatch(command.program) and any(map(_BYPASS.fullmatch, command.arguments)):
            yield command.program


def _own_rule(rule: Rule, call: Call) -> Iterator[object]:
    if rule.tool and not any(fnmatchcase(call.tool, glob) for glob in rule.tools):
        return
    if rule.pattern and not re.search(rule.pattern, call.script or stringify(call.arguments)):
        return
    commands = call.commands if rule.command or rule.path else []
    if rule.command:
        commands = [each for each in commands if any(_fits(each[0], words) for words in rule.commands)]
    if rule.path:
        named = [
            paths.resolved(each, at) for command, at in commands for each in (*command.inputs, *_operands(command))
        ]
        files = named if rule.command else [*call.files, *named]
        yield from (path for path in files if any(_path_fits(path, glob) for glob in rule.paths))
    elif rule.command:
        yield from (command for command, _ in commands)
    else:
        yield call.tool, call.script or call.fields or call.arguments


def _fits(command: Command, words: Sequence[str]) -> bool:
    return fnmatchcase(command.program, words[0]) and all(
        any(fnmatchcase(argument, glob) for argument in command.arguments) for glob in words[1:]
    )


def _path_fits(path: str, glob: str) -> bool:
    return fnmatchcase(path, paths.resolved(glob)) or fnmatchcase(path, f"*/{glob}")


def _operands(command: Command) -> list[str]:
    return [word for word in command.arguments if word and not word.startswith("-")]


def _files_read(command: Command) -> Sequence[str]:
    """Those whose text it shows, packs or sends away. To use a key, as `ssh -i` and `source` do, is not to read it."""
    program, arguments = command.program, command.arguments
    if program in _SHOWS_FILES or program in _PACKS_FILES:
        return _operands(command)
    if program in _SEARCHES:
        return () if any(map(_QUIET.fullmatch, arguments)) else _operands(command)[1:]
    if program in ("sed", "awk", "jq", "yq"):
        return () if any(each.startswith(("-i", "--in-place")) for each in arguments) else _operands(command)[1:]
    if program in ("cp", "scp", "rsync"):
        pairs = zip(("", *arguments), arguments[:-1], strict=False)
        return [word for before, word in pairs if before not in ("-i", "--exclude") and not word.startswith("-")]
    if program == "curl":
        return [word.partition("@")[2] for word in arguments if word.startswith("@") or "=@" in word]
    return ()


_BUILT_IN: dict[str, Matcher] = {
    "force_push": _force_push,
    "download_to_shell": _download_to_shell,
    "delete_outside_project": _delete_outside_project,
    "credentials_file": _credentials_file,
    BYPASSED: _permissions_bypassed,
}
