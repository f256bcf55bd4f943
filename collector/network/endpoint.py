"""An address to listen on."""

import ipaddress
import os
import re
import socket
from typing import Self

from ..config.types import Scalar
from ..plugins.components import StartError


def is_loopback(host: str) -> bool:
    """No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Endpoint(Scalar):
    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]*)):([0-9]{1,5})", text.strip())
        if match is None or int(match[3]) > 65535:
            raise ValueError("expected HOST:PORT without a scheme or path, such as 127.0.0.1:4318 or [::1]:4318")
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def of(cls, listener: socket.socket) -> Self:
        return cls(*listener.getsockname()[:2])

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    @property
    def is_every_address(self) -> bool:
        return self.host in ("", "0.0.0.0", "::")

    def listen(self) -> socket.socket:
        """As in the Collector, a name means its IPv4 address if it has one, and no host means every address."""
        try:
            host = self.host or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
            found = socket.getaddrinfo(host, self.port, type=socket.SOCK_STREAM)
            family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
            return socket.create_server(address, family=family, backlog=1024, dualstack_ipv6=host == "::")
        except (socket.gaierror, ValueError):
            raise StartError(f"cannot listen on {self}: the host is unknown") from None
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise StartError(f"cannot listen on {self}: {cause}; free it, or set another `endpoint`") from None
