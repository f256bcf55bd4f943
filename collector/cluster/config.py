"""`service.cluster`."""

import re
from typing import Annotated

from ..config.types import doc
from ..network.kafka import KafkaConnection, check_brokers


class ClusterConfig(KafkaConnection, frozen=True, kw_only=True):
    name: Annotated[str, doc("The start of the names of its topics and consumer groups.")] = "agentcol"
    partitions: Annotated[int, doc("The most members that can share the work. It cannot be changed.", ge=1)] = 24
    replication_factor: Annotated[int | None, doc("Of the topics that it creates. Unset, the brokers decide.")] = None

    def __post_init__(self) -> None:
        check_brokers(self)
        if not re.fullmatch(r"[\w.-]{1,200}", self.name, re.ASCII):
            raise ValueError("`name` may have only letters, digits, `.`, `_` and `-`, as a topic's name does")
