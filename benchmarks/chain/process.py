"""A contender as a running process on one core, and what Linux says that it has used."""

import ctypes
import http.client
import os
import re
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .contenders import Contender

_PATIENCE_SECONDS = 120
_QUIET_SECONDS = 0.3
_QUIET_CPU_SECONDS = 0.003


class ContenderError(Exception):
    pass


class Process:
    def __init__(self, contender: Contender, backend: str, directory: Path) -> None:
        self._title = contender.title
        self._log = directory / "log"
        places = _free_addresses() | {"BACKEND": backend, "DIRECTORY": str(directory)}
        command = [part.format(**places) if isinstance(part, str) else part for part in contender.command]
        self.address = places["HTTP"]
        self._connection = http.client.HTTPConnection(places["HTTP"], timeout=_PATIENCE_SECONDS)
        self.started = time.perf_counter()
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(on_one_core(command), env=places, stdout=log, stderr=log)
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock))
        self._clock = clock.value

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        return time.clock_gettime(self._clock)

    def memory(self, field: str) -> int:
        """Resident bytes: `VmRSS` now, `VmHWM` at the most."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024

    def reset_peak(self) -> int:
        """Returns the resident bytes, from which `VmHWM` starts anew."""
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")
        return self.memory("VmRSS")

    def peak_if_running(self) -> int:
        with suppress(OSError, IndexError):
            return self.memory("VmHWM")
        return 0

    def wait_until_ready(self) -> None:
        while self._process.poll() is None and time.perf_counter() < self.started + _PATIENCE_SECONDS:
            with suppress(ConnectionRefusedError):
                self._connection.connect()
                self.post("/v1/traces", b'{"resourceSpans":[]}', "application/json")
                return
            time.sleep(0.002)
        raise self._error("did not start")

    def post(self, path: str, body: bytes, content_type: str) -> None:
        self._connection.request("POST", path, body, {"content-type": content_type})
        response = self._connection.getresponse()
        reply = response.read()
        if response.status != 200:
            raise self._error(f"answered {response.status} {reply[:200]!r}")

    def settle(self) -> None:
        """Wait until it has stopped working."""
        end, before = time.perf_counter() + _PATIENCE_SECONDS, float("-inf")
        while (now := self.cpu_seconds()) - before > _QUIET_CPU_SECONDS and time.perf_counter() < end:
            before = now
            time.sleep(_QUIET_SECONDS)

    def stop(self) -> None:
        self._connection.close()
        self._process.terminate()
        if self._process.wait(_PATIENCE_SECONDS):
            raise self._error(f"exited with {self._process.returncode}")

    def _error(self, what: str) -> ContenderError:
        return ContenderError(f"{self._title} {what}. Its log ends:\n{self._log.read_text()[-2000:]}")


def on_one_core(command: Sequence[str | Path]) -> list[str | Path]:
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command]


def _free_addresses() -> dict[str, str]:
    """Both are held at once, or the system may give one port twice."""
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return {name: f"127.0.0.1:{each.getsockname()[1]}" for name, each in (("HTTP", first), ("GRPC", second))}
