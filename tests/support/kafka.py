"""A real Kafka broker: one KRaft node on loopback, with the default limit on a message's size."""

import socket
import subprocess
from pathlib import Path

from support.backend import eventually

JARS = Path(__file__).parents[2] / ".tools" / "kafka"
PASSWORD = "a test password"
_JAVA = ("java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{JARS}/*")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Broker:
    """With `pem`, a file that has a key and its certificate, `secure_address` takes TLS and the user `agentcol`."""

    def __init__(self, directory, pem=None):
        self._port, secure, controller = free_port(), free_port(), free_port()
        self.address, self.secure_address = f"127.0.0.1:{self._port}", f"127.0.0.1:{secure}"
        self._properties, self._log = directory / "server.properties", directory / "broker.log"
        listeners = f"PLAINTEXT://{self.address}" + (f",SASL_SSL://{self.secure_address}" if pem else "")
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_agentcol="{PASSWORD}";'
        secured = {
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": pem,
        }
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "log.dirs": directory / "logs",
            "group.initial.rebalance.delay.ms": 0,
            **dict.fromkeys(("offsets.topic.num.partitions", "transaction.state.log.num.partitions"), 2),
            **dict.fromkeys(("offsets.topic.replication.factor", "transaction.state.log.replication.factor"), 1),
            "transaction.state.log.min.isr": 1,
            **(secured if pem else {}),
        }
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        formatting = ("kafka.tools.StorageTool", "format", "-t", "YWdlbnRjb2wtdGVzdC0wMQ", "-c", self._properties)
        subprocess.run([*_JAVA, *formatting], check=True, capture_output=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen([*_JAVA, "kafka.Kafka", self._properties], stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self._listens(), 180)
        assert self.process.poll() is None, self._log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
