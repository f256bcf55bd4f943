import pytest
import trustme
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from support.kafka import Broker


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def broker(tmp_path_factory, authority):
    directory = tmp_path_factory.mktemp("kafka")
    pem, certificate = directory / "server.pem", authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    # Kafka reads a key only in this form.
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    pem.write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())
    with Broker(directory, pem) as broker:
        yield broker
