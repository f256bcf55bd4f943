"""The commands that a shell script would run. Nothing is expanded, so `$HOME` stays as it is written."""

import re
import shlex
from collections.abc import Sequence
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

LONGEST = 64 * 1024
_DEEPEST = 4
_MOST_HEREDOCS = 48
_MOST_PIPES = 2000
"""The grammar takes quadratic time over one long pipeline."""
_MOST_IN_A_PIPE = 16
# The grammar's scanner hands characters to C's `isdigit`, which is defined only for bytes.
_AS_ASCII = bytes(range(128)) + b"x" * 128

_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh", "ash", "fish"))
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php|pwsh")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--command")
_DURATION = re.compile(r"[\d.]+[smhd]?")
# Programs that run the rest of their arguments, each with its options that take a value.
_WRAPPERS = {
    "sudo": ("-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"),
    "doas": ("-u", "-C"),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "nice": ("-n",),
    "ionice": ("-c", "-n"),
    "timeout": ("-k", "-s", "--signal", "--kill-after"),
    "xargs": ("-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"),
    "npx": ("-p", "--package"),
    **dict.fromkeys(("command", "builtin", "exec", "nohup", "setsid", "stdbuf", "time", "busybox"), ()),
}


class TooLargeError(Exception):
    pass


class Command(NamedTuple):
    program: str
    """Without its folder, and without `sudo`, `env` and the like before it."""
    arguments: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    """The files after `<`."""
    runs_output_of: tuple[str, ...] = ()
    """The programs whose output it runs as code."""


class _Place(NamedTuple):
    node: Node
    redirects: Sequence[Node] = ()
    piped_from: int | None = None
    """Where its pipeline begins in the list of commands, if it reads from a pipe."""


def commands(script: str, depth: int = 0) -> list[Command]:
    """In the order written, with those in substitutions and in the scripts given to a shell. Raises `TooLargeError`."""
    source = script.encode(errors="replace")
    is_intricate = source.count(b"<<") > _MOST_HEREDOCS or source.count(b"|") > _MOST_PIPES
    if len(source) > LONGEST or depth > _DEEPEST or is_intricate:
        raise TooLargeError
    return _Script(source, depth).read()


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


class _Script:
    def __init__(self, source: bytes, depth: int) -> None:
        self._source = source
        self._depth = depth
        self._found: list[Command] = []
        self._printed: dict[int, str] = {}
        """What `echo` or `cat` writes, by its place among the commands."""

    def read(self) -> list[Command]:
        tree = Parser(_language()).parse(self._source.translate(_AS_ASCII))
        pending = [_Place(tree.root_node)]
        while pending:
            pending += reversed(self._visit(pending.pop()))
        return self._found

    def _visit(self, place: _Place) -> list[_Place]:
        """Returns the places below it."""
        node, redirects, piped_from = place
        below = [_Place(child, (), piped_from) for child in node.named_children]
        if not below:
            return below
        match node.type:
            case "command":
                self._add(node, [*node.children_by_field_name("redirect"), *redirects], piped_from)
                return [each._replace(piped_from=None) for each in below]
            case "redirected_statement":
                below[0] = below[0]._replace(redirects=[*(each.node for each in below[1:]), *redirects])
                return below
            case "pipeline":
                # After a here-document, the grammar begins a pipeline at the `|`, without the command before it.
                is_continued = not node.children[0].is_named
                start = max(len(self._found) - is_continued, 0) if piped_from is None else piped_from
                first = 0 if is_continued else 1
                below[first:] = [each._replace(piped_from=start) for each in below[first:]]
            case _:
                pass
        below[-1] = below[-1]._replace(redirects=redirects)
        return below

    def _add(self, node: Node, redirects: Sequence[Node], piped_from: int | None) -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = _unwrapped([self._word(part) for part in parts])
        if not words:
            return
        inputs, text = self._input(redirects)
        command = Command(_program(words[0]), tuple(words[1:]), inputs)
        position, script, sources = len(self._found), _script_of(command), self._substituted(words[0])
        if command.program in ("echo", "printf", "cat"):
            self._printed[position] = text or " ".join(dropwhile(lambda word: word.startswith("-"), words[1:]))
        if (file := _file_run_by(command)) == "-":
            piped = range(position if piped_from is None else piped_from, position)[-_MOST_IN_A_PIPE:]
            sources += [self._found[each].program for each in piped]
            sources += [program for each in inputs for program in self._substituted(each)]
            if command.program in _SHELLS:
                script = text or (self._printed.get(position - 1, "") if piped else "")
        elif file:
            sources += self._substituted(file)
        self._found.append(command._replace(runs_output_of=tuple(sources)))
        if script:
            self._found += commands(script, self._depth + 1)

    def _substituted(self, word: str) -> list[str]:
        """The programs in a word that is one substitution."""
        inner = word[2:-1] if word.startswith(("$(", "<(")) else word[1:-1] if word.startswith("`") else ""
        return [each.program for each in commands(inner, self._depth + 1)] if inner else []

    def _input(self, redirects: Sequence[Node]) -> tuple[tuple[str, ...], str]:
        """The files that it reads, and the text of a here-document or here-string."""
        files: list[str] = []
        text = ""
        for redirect in redirects:
            parts = redirect.named_children
            if redirect.type == "heredoc_redirect":
                text = "".join(self._text(part) for part in parts if part.type == "heredoc_body")
            elif redirect.type == "herestring_redirect" and parts:
                text = self._word(parts[-1])
            elif parts and any(part.type == "<" for part in redirect.children):
                files.append(self._word(parts[-1]))
        return tuple(files), text

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _word(self, node: Node) -> str:
        """Without its quotes."""
        text = self._text(node)
        match node.type:
            case "command_name" | "concatenation":
                return "".join(map(self._word, node.children))
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return text[2:-1].replace("\\n", "\n")
            case "string":
                return re.sub(r'\\([\\"$`])', r"\1", text[1:-1])
            case "word":
                return re.sub(r"\\(.)", r"\1", text)
            case _:
                return text


def _program(word: str) -> str:
    return word.rpartition("/")[2]


def _unwrapped(words: list[str]) -> list[str]:
    start = 0
    while start < len(words) and (with_values := _WRAPPERS.get(wrapper := _program(words[start]))) is not None:
        start += 1
        while start < len(words) and (
            words[start].startswith("-") or _ASSIGNMENT.match(words[start]) or _DURATION.fullmatch(words[start])
        ):
            if wrapper == "command" and words[start] in ("-v", "-V"):  # It only looks the name up.
                return []
            start += 2 if words[start] in with_values else 1
    return words[start:]


def _script_of(command: Command) -> str:
    """The script among its arguments."""
    program, arguments = command.program, command.arguments
    if program == "eval":
        return " ".join(arguments)
    for position, argument in enumerate(arguments):
        rest = arguments[position + 1 :] if argument.startswith("-") else ()
        if (program in _SHELLS or program == "su") and _SCRIPT_OPTION.fullmatch(argument):
            return next((each for each in rest if not each.startswith("-")), "")
        if program == "find" and argument in ("-exec", "-execdir"):
            return shlex.join(rest)
    return ""


def _file_run_by(command: Command) -> str:
    """The file that a shell or an interpreter runs, which is `-` for its input. Empty for any other command."""
    is_shell = command.program in _SHELLS
    if not (is_shell or command.program in ("source", ".") or _INTERPRETER.fullmatch(command.program)):
        return ""
    for argument in command.arguments:
        if argument in ("-", "/dev/stdin") or (is_shell and argument == "-s"):
            break
        if _SCRIPT_OPTION.fullmatch(argument) or (argument == "-n" if is_shell else argument.startswith("-m")):
            return ""
        if not argument.startswith("-") and argument != "pipefail":
            return argument
    return "-"
