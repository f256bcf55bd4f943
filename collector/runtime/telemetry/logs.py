"""The collector's own log."""

import logging

from ...model.attributes import to_json
from ...model.times import SECOND, format_time
from .config import LogsConfig


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = format_time(int(record.created * SECOND))
        return to_json({"ts": time, "level": record.levelname.lower(), "msg": record.getMessage()})


def configure_logs(config: LogsConfig) -> None:
    logging.getLogger("agentcol").setLevel(config.level.upper())
    if config.encoding == "json":
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JsonFormatter())
