"""Receivers for the forwarded log: an HTTPS collector, a plain socket, and a real rsyslogd."""

import contextlib
import json
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import pki
from .server import Server
from .wire import Request, Response

HOST = "collector.test"
TOKEN = "dummy-collector-token"


class Collector:
    """Answers with each of `statuses` in turn, then with `status`. While `awake` is clear it is silent."""

    def __init__(self, folder: Path) -> None:
        authority = pki.Authority()
        self.ca_file = folder / "collector-ca.pem"
        self.ca_file.write_text(authority.pem)
        self.url = f"https://{HOST}/ingest/dummy-path"
        self.status = 204
        self.statuses: list[int] = []
        self.awake = threading.Event()
        self.awake.set()
        self.requests: list[Request] = []
        self.bodies: list[bytes] = []
        self._server = Server(authority.server_context(HOST), [HOST], self._handle)
        self.connect_to = {f"{HOST}:443": f"127.0.0.1:{self._server.port}"}

    def close(self) -> None:
        self.awake.set()
        self._server.close()

    def _handle(self, request: Request) -> Response:
        body = b"".join(request.body)
        self.requests.append(request)
        self.awake.wait()
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return Response(401)
        status = self.statuses.pop(0) if self.statuses else self.status
        if status // 100 == 2:
            self.bodies.append(body)
        return Response(status, headers={"Location": "/elsewhere"})

    def text(self) -> str:
        return b"".join(self.bodies).decode()

    def records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.text().split("\n")[:-1]]


@contextlib.contextmanager
def datagrams(path: Path) -> Iterator[list[bytes]]:
    """Listens for as long as the block lasts. After it, the list has all that was sent."""
    received: list[bytes] = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
        sock.bind(str(path))
        thread = threading.Thread(target=lambda: received.extend(iter(lambda: sock.recv(1 << 20), b"")))
        thread.start()
        try:
            yield received
        finally:
            sock.shutdown(socket.SHUT_RD)
            thread.join()
            path.unlink()


@contextlib.contextmanager
def rsyslogd(path: Path, output: Path) -> Iterator[None]:
    """Listens on `path` alone, and writes each message as FACILITY.SEVERITY PROGRAM TEXT."""
    settings = path.with_suffix(".conf")
    settings.write_text(
        f"""
        global(processInternalMessages="on" workDirectory="{path.parent}")
        module(load="imuxsock" SysSock.Use="off")
        input(type="imuxsock" Socket="{path}")
        template(name="plain" type="string" string="%pri-text% %programname%%msg%\\n")
        if $programname == "stint" then action(type="omfile" file="{output}" template="plain")
        """
    )
    with subprocess.Popen(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", str(settings)]) as daemon:
        try:
            while not path.exists():
                if daemon.poll() is not None:
                    raise RuntimeError("rsyslogd did not start")
                time.sleep(0.01)
            yield
        finally:
            daemon.kill()
    path.unlink(missing_ok=True)
