"""Claude Code's hooks and events, with something to find in them."""

from agentcol.collector.agents import names

# Made up, and in pieces, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "Q7R2MXW4ZP5LN3VB"
GITHUB_TOKEN = "ghp_" + "u8Kq2ZxVb7Nw4Rt9LmC3dYf6Hs1JpA5eGo0T"
PROJECT = "/home/dana/shop"
START = 1_790_000_000


def hook(name, at=0, session="s-1", **fields):
    payload = {"hook_event_name": name, "session_id": session, "prompt_id": "p-1", "cwd": PROJECT, **fields}
    return payload if at is None else {"received_unix_nano": (START + at) * 10**9, "payload": payload}


def tool_used(tool, arguments, result="", at=1, id=None, **fields):
    fields |= {"tool_name": tool, "tool_input": arguments, "tool_response": result, "tool_use_id": id or f"call-{at}"}
    return hook("PostToolUse", at, **fields)


def ran(command, **fields):
    return tool_used("Bash", {"command": command}, **fields)


def event(name, at, resource=(), **attributes):
    """One of Claude Code's log events, as an OTLP request."""
    attributes = {"event.name": name, "session.id": "s-1", "prompt.id": "p-1", "user.id": "dana"} | attributes
    record = {"timeUnixNano": str((START + at) * 10**9), "attributes": _pairs(attributes)}
    scope = {"scope": {"name": "com.anthropic.claude_code.events"}, "logRecords": [record]}
    origin = {"attributes": _pairs({"service.name": "claude-code", **dict(resource)})}
    return {"resourceLogs": [{"resource": origin, "scopeLogs": [scope]}]}


def findings(output):
    return [each for each in output.events if each.name == names.FINDING_EVENT]


def fields(output, *keys):
    """Of each finding. A key without a dot is one of `agent.finding.*`."""
    return [tuple(each.get(key if "." in key else f"agent.finding.{key}") for key in keys) for each in findings(output)]


def _pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
