"""The configuration of the `filelog` receiver. Keys that the Collector's has too mean the same."""

from typing import Annotated, Literal

from ...config.types import Duration, Settings, doc
from ...model.times import MILLISECOND


class Table(Settings, frozen=True):
    table: Annotated[str, doc("A table that rows are added to. It must have row ids.", min_length=1)]
    column: Annotated[str, doc("The column that holds a row's JSON.", min_length=1)]
    zstd_column: Annotated[str, doc("The column that holds it compressed, where `column` is null.")] = ""
    session_column: Annotated[str, doc("Rows that agree in this column are read as the lines of one file.")] = ""


class FilelogConfig(Settings, frozen=True):
    include: Annotated[tuple[str, ...], doc("Globs of the files to follow. `~` and `**` work.", min_length=1)]
    exclude: Annotated[tuple[str, ...], doc("Globs of files to leave out.")] = ()
    start_at: Annotated[
        Literal["beginning", "end"],
        doc("Where to begin in the files that are there at the first start. Later files are read whole."),
    ] = "end"
    poll_interval: Annotated[Duration, doc("How often to look for new lines.")] = Duration.parse("200ms")
    agent: Annotated[str, doc("The agent of lines that name none, like `?agent=` on `/v1/events`.")] = ""
    run: Annotated[str, doc("The run of lines that name none, like `?run=` on `/v1/events`.")] = ""
    sqlite: Annotated[tuple[Table, ...], doc("The files are SQLite databases: follow these tables in them.")] = ()
    storage: Annotated[str, doc("Accepted for the Collector's sake. Positions are always stored.")] = ""

    def __post_init__(self) -> None:
        if self.poll_interval < MILLISECOND:
            raise ValueError("`poll_interval` must be at least 1ms")

    @property
    def parameters(self) -> dict[str, str]:
        return {key: value for key, value in (("agent", self.agent), ("run", self.run)) if value}
