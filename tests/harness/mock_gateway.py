"""A test in the gateway's place, in a copy of the installation. common/channel.h has the messages."""

import fcntl
import json
import os
import secrets
import shutil
import socket
from pathlib import Path
from typing import Any

from harness.world import BIN, PATIENCE_S, Run, Session, World

Json = dict[str, Any]

# Hands its stderr, channel and settings to the test, and then only waits to be killed.
PROGRAM = """#!/usr/bin/python3 -IS
import json, os, signal, socket
files = [os.path.realpath(f"/proc/self/fd/{{fd}}") for fd in os.listdir("/proc/self/fd")]
facts = {{"pid": os.getpid(), "environment": open("/proc/self/environ").read(), "files": files}}
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as test:
    test.connect({address!r})
    socket.send_fds(test, [json.dumps(facts).encode()], [2, 3, 4])
os.close(3)
signal.pause()
"""
KNOCK = "bash -c 'echo >/dev/udp/127.0.0.53/53'"


def copy_installation(folder: Path) -> Path:
    shutil.copytree(BIN, folder)
    shutil.copytree(BIN / "../libexec/stint", folder, dirs_exist_ok=True)
    return folder


class Channel:
    """One gateway's end of the channel, and what that gateway was started with."""

    def __init__(self, server: socket.socket) -> None:
        with server.accept()[0] as mock:
            facts, (stderr, channel, settings), _, _ = socket.recv_fds(mock, 65536, 3)
        self.facts: Json = json.loads(facts)
        self.stderr_flags = os.O_ACCMODE & fcntl.fcntl(stderr, fcntl.F_GETFL)
        os.close(stderr)
        with open(settings) as file:
            self.settings = file.read()
        with socket.socket(fileno=channel) as link:
            link.settimeout(PATIENCE_S)
            self.stream = link.makefile("rw")

    def send(self, line: str) -> None:
        print(line, file=self.stream, flush=True)

    def next(self) -> Json | None:
        """None once the broker has hung up."""
        line = self.stream.readline()
        return json.loads(line) if line else None

    def ask(self, op: str, **fields: Any) -> Json:
        self.send(json.dumps({"id": 1, "op": op, **fields}))
        reply = self.next()
        assert reply
        return reply


class MockedRun:
    """A live run whose gateway is the test. `gateway` is the latest."""

    def __init__(self, world: World, installation: Path, **options: Any) -> None:
        self.server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        address = f"\0stint-test-{secrets.token_hex(8)}"
        self.server.bind(address)
        self.server.listen()
        self.server.settimeout(PATIENCE_S)
        world.write(installation / "stint-gateway", PROGRAM.format(address=address), 0o755)
        self.session = Session(world, world.spawn(installation / "stint", "run", "--", "sh", **options))
        self.session.sh(KNOCK, check=True)
        self.gateway = Channel(self.server)

    def await_next_gateway(self) -> None:
        """The knock is never read, so the broker starts one at once."""
        self.gateway.stream.close()
        self.gateway = Channel(self.server)

    def end(self) -> Run:
        """Hangs up once the broker has, as a gateway does."""
        self.session.send("exit")
        while self.gateway.next():
            pass
        self.gateway.stream.close()
        self.server.close()
        return self.session.end()
