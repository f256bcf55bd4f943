"""Reads what Codex's shell tools return. `success` only says that the command started (`codex/edit-content`)."""

import re
from dataclasses import dataclass

from .....collector.model.attributes import from_json
from ...values import as_object, as_text, dig

_SHELLS = frozenset(("exec_command", "write_stdin", "shell", "shell_command", "local_shell", "apply_patch"))
SCRIPTS = frozenset(("exec", "wait"))
"""The tools that run the model's script, which calls the other tools."""

_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^(?:Process|Script) running with ", re.MULTILINE)
# A script prints a command's result as JSON (`codex/edit-default`).
_PRINTED_EXIT = re.compile(r'"wall_time_seconds":[^,]{1,40},"exit_code":(-?\d{1,10})')
_PRINTED_RUNNING = re.compile(r'"wall_time_seconds":[^,]{1,40},"session_id":')
_PRINTED_NOISE = re.compile(r'"(?:chunk_id|wall_time_seconds)":[^,]{1,40},')


@dataclass(frozen=True, slots=True)
class Output:
    gist: str | None
    """The output without what changes on each call. None while the command runs, as polling it is not a loop."""
    exit_code: int = 0
    script_failed: bool = False


def read_output(tool: str, text: str) -> Output:
    if text.startswith('{"output":') and tool in _SHELLS:
        older = as_object(from_json(text))
        code = dig(older, "metadata", "exit_code")
        return Output(as_text(older.get("output")) or text, code if isinstance(code, int) else 0)
    # Only the heading is written by Codex. The rest is the command's output, which could imitate it.
    heading, found, body = text.partition("\nOutput:\n")
    if not found or not (tool in _SHELLS or tool in SCRIPTS or heading.startswith("Wall time")):
        return Output(text)
    if _RUNNING.search(heading):
        return Output(None)
    if tool not in SCRIPTS:
        exited = _EXIT.search(heading)
        return Output(body, int(exited[1]) if exited else 0)
    gist = None if _PRINTED_RUNNING.search(body) else _PRINTED_NOISE.sub("", body)
    code = next((int(exited[1]) for exited in _PRINTED_EXIT.finditer(body) if int(exited[1])), 0)
    return Output(gist, code, heading.startswith("Script failed"))
