"""Making one attempt."""

from ...collector.actions import templates
from ...collector.actions.commands import CommandError, run_command
from ...collector.agents.facts import Run
from ...collector.agents.health.words import summary
from ...collector.delivery.client import plain_headers
from ...collector.plugins.components import PermanentError, RetryableError
from ..http_call import call
from .attempts import Attempt
from .config import Action


async def perform(action: Action, attempt: Attempt) -> str | None:
    """Why it failed, if it did. It is never tried again."""
    record = attempt.record
    run = Run(record.agent, record.run, record.agent_id, record.conversation)
    try:
        if http := action.http:
            url, key = templates.fill_url(http.url, run), f"recover.{attempt.incident}"
            await call(http.method, url, plain_headers(http.headers), attempt.body, key, action.timeout)
            return None
        env = {
            **templates.environment(run),
            "AGENTCOL_INCIDENT_ID": attempt.incident,
            "AGENTCOL_STATE": record.state,
            "AGENTCOL_REASON": record.reason,
            "AGENTCOL_SUMMARY": summary(record),
            **{name: value.reveal() for name, value in action.env.items()},
        }
        cwd = templates.fill_path(action.cwd, run) if action.cwd else None
        code, _ = await run_command(action.command, env, cwd, action.timeout)
    except (CommandError, templates.UnusableIdError, RetryableError, PermanentError) as error:
        return str(error)
    return f"exited with code {code}" if code else None
