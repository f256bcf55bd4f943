"""The lines of the traces: one a span, in columns, under the conversation that they belong to."""

from collections.abc import Iterable, Iterator, Sequence

from click import style
from rich.cells import cell_len

from ...agents import names
from ...agents.names import MODEL_OPERATIONS, Operation
from ...model.times import format_time
from ..terminal import dollars, duration, printable
from .calls import Call, Usage, trees

_Tree = list[tuple[str, Call]]

_COLORS: dict[str, str] = {
    **dict.fromkeys(MODEL_OPERATIONS, "cyan"),
    Operation.EXECUTE_TOOL: "green",
    Operation.TOOL_APPROVAL: "yellow",
    names.HEALTH_EVENT: "magenta",
}
_LEAST_NOTE = 24


def trace_lines(traces: Iterable[list[Call]], width: int) -> Iterator[str]:
    conversations: dict[str, list[_Tree]] = {}
    for tree in sorted((tree for trace in traces for tree in trees(trace)), key=lambda tree: tree[0][1].start):
        conversations.setdefault(_title(tree), []).append(tree)
    for title, forest in conversations.items():
        yield style(title, bold=True, underline=True)
        table = [_rows(tree) for tree in forest]
        widths = [max(map(cell_len, column)) for column in zip(*(row for rows in table for row in rows), strict=True)]
        for tree, rows in zip(forest, table, strict=True):
            first_branch, first = tree[0]
            missing = "  (their parent span never came)" if first_branch else ""
            yield ""
            yield style(f"{clock(first.start)}{missing}", dim=True)
            for (branch, call), row in zip(tree, rows, strict=True):
                yield _line(branch, call, row, widths, width)
        yield ""


def clock(time: int) -> str:
    return f"{format_time(time)[:19].replace('T', ' ')} UTC"


def _title(tree: _Tree) -> str:
    agent = next((call.agent for _, call in tree if call.agent), "unnamed")
    conversation = next((call.conversation for _, call in tree if call.conversation), "")
    return f"{agent}, conversation {conversation}" if conversation else agent


def _rows(tree: _Tree) -> list[list[str]]:
    """A root shows the usage of all that is under it."""
    return [
        _cells(branch, call, call.usage if branch else Usage.total([each for _, each in tree])) for branch, call in tree
    ]


def _cells(branch: str, call: Call, usage: Usage) -> list[str]:
    counted = usage.input or usage.output
    return [
        branch + call.name,
        "" if call.name == names.HEALTH_EVENT else duration(call.end - call.start),
        f"{usage.input:,} in" if counted else "",
        f"{usage.output:,} out" if counted else "",
        "" if usage.cost is None else dollars(usage.cost),
    ]


def _line(branch: str, call: Call, row: Sequence[str], widths: Sequence[int], width: int) -> str:
    label, *figures = row
    gap = " " * (widths[0] - cell_len(label))
    columns = [f"  {figure:>{size}}" for figure, size in zip(figures, widths[1:], strict=True) if size]
    # A note begins where the figures end, so that a tool call's has the room of the usage that it lacks.
    numbers = "".join(columns).rstrip()
    room = max(width - widths[0] - len(numbers) - 2, _LEAST_NOTE)
    is_turn = call.operation == Operation.INVOKE_AGENT
    color = "red" if call.error else _COLORS.get(call.operation or call.name)
    name = style(call.name, fg=color, bold=is_turn or None, dim=not (color or call.operation) or None)
    remarks = _remarks(call, room)
    return f"{style(branch, dim=True)}{name}{gap if numbers or remarks else ''}{numbers}{remarks}"


def _remarks(call: Call, room: int) -> str:
    remarks = ""
    if call.error:
        error = printable(f"✗ {call.error}", max(room - 2 - cell_len(call.note), room * 2 // 3))
        remarks = "  " + style(error, fg="red")
        room -= cell_len(error) + 2
    if call.note and room > 4:
        is_health = call.name == names.HEALTH_EVENT
        remarks += "  " + style(printable(call.note, room), fg="magenta" if is_health else None, dim=not is_health)
    return remarks
