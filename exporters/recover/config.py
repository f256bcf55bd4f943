"""The settings of `recover`."""

from typing import Annotated, Literal

import msgspec

from ...collector.actions.commands import check_command
from ...collector.actions.templates import check_url
from ...collector.agents.health.record import Response
from ...collector.config.types import Duration, Secret, Settings, doc
from ...collector.delivery.client import Headers, plain_headers
from ...collector.model.times import HOUR, MINUTE
from ..health_reports import HealthExporterConfig

_IDS = "`{run}`, `{conversation}` and `{agent}` stand for the run's ids."


class HttpAction(Settings, frozen=True):
    url: Annotated[str, doc(f"Where to send the health record, as JSON. {_IDS}")]
    method: Annotated[Literal["POST", "PUT", "PATCH", "DELETE"], doc("The request's method.")] = "POST"
    headers: Annotated[Headers, doc("Request headers.")] = msgspec.field(default_factory=dict[str, Secret])

    def __post_init__(self) -> None:
        check_url(self.url)
        plain_headers(self.headers)


class Action(Settings, frozen=True):
    command: Annotated[tuple[str, ...], doc("A program and its arguments. No shell reads them.")] = ()
    env: Annotated[dict[str, Secret], doc("The command's variables, beside `PATH`, `HOME` and `AGENTCOL_*`.")] = (
        msgspec.field(default_factory=dict[str, Secret])
    )
    cwd: Annotated[str, doc(f"The command's folder; by default the collector's. {_IDS}")] = ""
    http: Annotated[HttpAction | None, doc("An HTTP call, in place of a command.")] = None
    timeout: Annotated[Duration, doc("An action that takes longer is stopped.")] = Duration(5 * MINUTE)
    reversible: Annotated[bool, doc("Only a reversible action runs without `agentcol approve`.")] = False

    def __post_init__(self) -> None:
        check_command(self.command)
        if bool(self.command) == bool(self.http):
            raise ValueError("expected exactly one of `command` and `http`")
        if not self.timeout:
            raise ValueError("`timeout` must be longer than 0s")


class RecoverConfig(HealthExporterConfig, frozen=True, kw_only=True):
    retry_once: Annotated[Action | None, doc("The action for a run that repeats itself or makes no progress.")] = None
    reopen: Annotated[Action | None, doc("The action for a false success.")] = None
    max_run_age: Annotated[Duration, doc("An older run is left alone.")] = Duration(4 * HOUR)
    max_run_cost: Annotated[float, doc("A run that has cost more dollars is left alone.", ge=0)] = 20.0
    allow_low_confidence: Annotated[bool, doc("Act also where progress is only inferred from tool calls.")] = False

    def __post_init__(self) -> None:
        if not (self.retry_once or self.reopen):
            raise ValueError("expected an action under `retry_once` or `reopen`")

    def action_for(self, response: Response) -> Action | None:
        return {Response.RETRY_ONCE: self.retry_once, Response.REOPEN: self.reopen}.get(response)
