"""The life cycle that all servers share."""

import signal
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Self

import requests

from sandbox.errors import SandboxError, log_tail
from sandbox.ports import is_free
from sandbox.process import Command, Process

START_TIMEOUT = 360


class Service(ABC):
    """Something that runs for the length of a `with` block."""

    @abstractmethod
    def start(self) -> None:
        """Return once it is ready for use. After `stop` or `kill`, bring it back on the same port and data."""

    @abstractmethod
    def stop(self) -> None:
        """Shut down in good order. Does nothing if it is not running."""

    @abstractmethod
    def kill(self) -> None:
        """End with SIGKILL, as a crash would."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Service):
    """A service that is one process."""

    stop_signal = signal.SIGTERM

    def __init__(self, name: str, log: Path, *ports: int) -> None:
        self.name = name
        self.log = log.absolute()
        self._ports = ports
        self._process: Process | None = None

    @abstractmethod
    def prepare(self) -> Command:
        """Install and set up whatever is missing, and return the command that runs the server in the foreground."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @property
    def pid(self) -> int | None:
        """None unless it runs."""
        return self._process.pid if self._process and self._process.exit_code is None else None

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """Start without waiting, so that several servers can boot side by side."""
        if self.pid is not None:
            return
        self.kill()
        for port in self._ports:
            if not is_free(port):
                raise SandboxError(f"{self.name} cannot start: port {port} is in use. Stop what listens there.")
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._process = Process(self.prepare(), self.log)

    def wait_until_ready(self, timeout: float = START_TIMEOUT) -> None:
        deadline = time.monotonic() + timeout
        try:
            while not self.is_ready():
                if self.pid is None:
                    raise SandboxError(f"{self.name} exited while starting. {log_tail(self.log)}")
                if time.monotonic() > deadline:
                    raise SandboxError(f"{self.name} was not ready after {timeout:.0f} s. {log_tail(self.log)}")
                time.sleep(0.2)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        if self._process:
            self._process.stop(ask_with=self.stop_signal)

    def kill(self) -> None:
        if self._process:
            self._process.kill()


def start_together(*servers: Server) -> None:
    """Boot servers side by side. If one fails, none is left running."""
    try:
        for server in servers:
            server.launch()
        for server in servers:
            server.wait_until_ready()
    except BaseException:
        for server in servers:
            server.kill()
        raise


def local_session() -> requests.Session:
    """An HTTP session that ignores proxy settings, which would send loopback requests elsewhere."""
    session = requests.Session()
    session.trust_env = False
    return session


def probe(url: str) -> dict[str, Any]:
    """The JSON object at a URL, or an empty one if it is not being served yet."""
    try:
        with local_session() as session:
            response = session.get(url, headers={"Accept": "application/json"}, timeout=5)
        return dict(response.json()) if response.ok else {}
    except requests.RequestException:
        return {}
