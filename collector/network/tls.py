"""TLS for receivers and exporters, under the Collector's keys. Errors name a key, and never show what it holds."""

import os
import ssl
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Literal, TypeAlias

from ..config.types import Duration, Secret, Settings, doc, ignored
from ..plugins.components import StartError
from ..runtime.storage.paths import user_path

# YAML reads an unquoted 1.3 as a number.
Version: TypeAlias = Literal["1.2", "1.3"] | float

_VERSIONS = {"1.2": ssl.TLSVersion.TLSv1_2, "1.3": ssl.TLSVersion.TLSv1_3}
_LIBRARY_CHOOSES = ignored("the TLS library chooses the ciphers and curves")


class _Tls(Settings, frozen=True):
    cert_file: Annotated[str, doc("A PEM file with the certificate to present, then its chain.")] = ""
    key_file: Annotated[str, doc("A PEM file with that certificate's private key, not encrypted.")] = ""
    cert_pem: Annotated[Secret | None, doc("The certificate itself, in place of `cert_file`.")] = None
    key_pem: Annotated[Secret | None, doc("The private key itself, in place of `key_file`.")] = None
    min_version: Annotated[Version, doc("The oldest TLS version allowed over HTTP. gRPC allows 1.2 and 1.3.")] = "1.2"
    max_version: Annotated[Version, doc("The newest TLS version allowed over HTTP.")] = "1.3"
    reload_interval: Annotated[Duration, doc("How often the files are read again. `0` is never.")] = Duration(0)
    cipher_suites: Annotated[tuple[str, ...] | None, _LIBRARY_CHOOSES] = None
    include_insecure_cipher_suites: Annotated[bool | None, _LIBRARY_CHOOSES] = None
    curve_preferences: Annotated[tuple[str, ...] | None, _LIBRARY_CHOOSES] = None

    def __post_init__(self) -> None:
        if (self.cert_file and self.cert_pem) or (self.key_file and self.key_pem):
            raise ValueError("give a certificate or key either as `_file` or as `_pem`, not both")
        if bool(self.cert_file or self.cert_pem) != bool(self.key_file or self.key_pem):
            raise ValueError("a certificate and its key go together: set both `cert_file` and `key_file`")
        oldest, newest = str(self.min_version), str(self.max_version)
        if not {oldest, newest} <= _VERSIONS.keys() or oldest > newest:
            raise ValueError("`min_version` and `max_version` are 1.2 or 1.3, and in that order")

    @property
    def is_version_limited(self) -> bool:
        """gRPC's Python library has no way to choose versions."""
        return (str(self.min_version), str(self.max_version)) != ("1.2", "1.3")

    def certificate(self) -> bytes | None:
        return _pem("cert_file", self.cert_file, self.cert_pem)

    def key(self) -> bytes | None:
        return _pem("key_file", self.key_file, self.key_pem)

    def _complete(self, context: ssl.SSLContext) -> ssl.SSLContext:
        context.minimum_version = _VERSIONS[str(self.min_version)]
        context.maximum_version = _VERSIONS[str(self.max_version)]
        if (certificate := self.certificate()) is not None:
            with _as_path(certificate) as certificate_path, _as_path(self.key() or b"") as key_path:
                try:
                    context.load_cert_chain(certificate_path, key_path, password="")
                except OSError:
                    raise StartError("tls: expected a PEM certificate, and its own key without a password") from None
        return context


class ServerTls(_Tls, frozen=True):
    client_ca_file: Annotated[str, doc("Mutual TLS: clients need a certificate signed by one in this PEM file.")] = ""
    ca_file: Annotated[str | None, ignored("on a server, `client_ca_file` is what checks the clients")] = None
    client_ca_file_reload: Annotated[bool, doc("Without a `reload_interval`, read the files each second.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.cert_file or self.cert_pem):
            raise ValueError("a server needs `cert_file` and `key_file`; leave `tls` out to serve without it")

    @property
    def reload_seconds(self) -> float:
        return self.reload_interval.seconds or float(self.client_ca_file_reload)

    def client_authorities(self) -> bytes | None:
        return _pem("client_ca_file", self.client_ca_file)

    def context(self) -> ssl.SSLContext:
        """Raises `StartError`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if (authorities := self.client_authorities()) is not None:
            _trust(context, "client_ca_file", authorities)
            context.verify_mode = ssl.CERT_REQUIRED
        return self._complete(context)


class ClientTls(_Tls, frozen=True):
    insecure: Annotated[bool, doc("Over gRPC, connect without TLS. Over HTTP the URL's scheme decides.")] = False
    insecure_skip_verify: Annotated[bool, doc("Over HTTP, accept any certificate from the server.")] = False
    ca_file: Annotated[str, doc("A PEM file with the authorities to trust, in place of the system's.")] = ""
    ca_pem: Annotated[Secret | None, doc("The authorities themselves, in place of `ca_file`.")] = None
    include_system_ca_certs_pool: Annotated[bool, doc("Over HTTP, trust the system's authorities as well.")] = False
    server_name_override: Annotated[str, doc("The name to expect in the server's certificate.")] = ""

    def authorities(self) -> bytes | None:
        return _pem("ca_file", self.ca_file, self.ca_pem)

    def context(self) -> ssl.SSLContext:
        """Raises `StartError`. The caller passes `server_name_override` on when it connects."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if (authorities := self.authorities()) is not None:
            _trust(context, "ca_file", authorities)
        if authorities is None or self.include_system_ca_certs_pool:
            context.load_default_certs()
        if self.insecure_skip_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return self._complete(context)


def _pem(key: str, file: str, text: Secret | None = None) -> bytes | None:
    if not file:
        return None if text is None else text.reveal().encode()
    try:
        return user_path(file).read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        # The path is left out, since people paste the key itself there.
        raise StartError(f"tls: cannot read `{key}`: {error.strerror}") from None


def _trust(context: ssl.SSLContext, key: str, authorities: bytes) -> None:
    try:
        context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
    except (OSError, ValueError):
        raise StartError(f"tls: `{key}` holds no PEM certificate") from None


@contextmanager
def _as_path(data: bytes) -> Generator[str]:
    """`ssl` loads keys from paths only. A pipe keeps them off the disk."""
    reader, writer = os.pipe()
    try:
        os.set_blocking(writer, False)
        os.write(writer, data)
        os.close(writer)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
