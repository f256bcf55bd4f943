"""Who may see the pages."""

import hmac
import socket
from ipaddress import ip_address

from yarl import URL

from ..config import DashboardConfig


class Access:
    def __init__(self, config: DashboardConfig) -> None:
        self._is_local = config.endpoint.is_loopback
        own = () if config.endpoint.is_loopback else (config.endpoint.host, socket.gethostname())
        self._names = {host_of(name) for name in ("localhost", *own, *config.allowed_hosts)} - {""}
        self._token = config.token.reveal().strip() if config.token else ""

    def knows(self, host_header: str) -> bool:
        """A foreign name that points here is how a web page would read ours. The port may be a tunnel's."""
        host = host_of(host_header)
        try:
            return host in self._names or ip_address(host).is_loopback or not self._is_local
        except ValueError:
            return False

    @property
    def cookie(self) -> str:
        """Browsers send a cookie to every port of a host, so it is not the token itself."""
        return hmac.new(self._token.encode(), b"agentcol dashboard", "sha256").hexdigest()

    def is_token(self, offered: str) -> bool:
        return _same(offered.strip(), self._token)

    def admits(self, authorization: str, cookie: str) -> bool:
        scheme, _, offered = authorization.partition(" ")
        return not self._token or _same(cookie, self.cookie) or (scheme.lower() == "bearer" and self.is_token(offered))


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())


def host_of(authority: str) -> str:
    try:
        url = URL(f"//{authority}")
        return "" if url.user or url.raw_path_qs.strip("/") else (url.host or "").rstrip(".")
    except ValueError:
        return ""
