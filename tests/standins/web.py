"""Servers on loopback for the gateway to reach: one for HTTP, with awkward replies, and one for streams."""

import contextlib
import hashlib
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from io import BufferedIOBase
from typing import TypeVar

from .wire import BadRequest, Request, read_request

Self = TypeVar("Self", bound="Listener")

# Replies by path, exactly as they are sent. The connection is closed after each.
LAST_REPLIES = {
    "/until-close": b"HTTP/1.0 200 OK\r\n\r\nall of it",
    "/cut-short": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "/two-lengths": b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "/two-replies": b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\none"
    b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray",
    "/not-http": b"SSH-2.0-dummy\r\n",
    "/nothing": b"",
    "/too-large": b"HTTP/1.1 413 Too Large\r\nContent-Length: 9\r\n\r\ntoo large",
}
REPLIES = {
    "/chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"3;note=x\r\nin \r\n6\r\npieces\r\n0\r\nX-Trailer: late\r\n\r\n",
    "/not-modified": b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n",
    "/missing": b"HTTP/1.1 404 Not Found\r\nContent-Length: 12\r\n\r\nno such page",
}


class Listener:
    """Calls `serve` in a thread for each connection, for as long as a `with` block lasts."""

    def __init__(self, serve: Callable[[socket.socket], None]) -> None:
        def handle(sock: socket.socket, *_: object) -> None:
            self.peers.append(sock.getpeername())
            with contextlib.suppress(OSError, BadRequest):
                serve(sock)

        class Server(socketserver.ThreadingTCPServer):
            daemon_threads = True
            request_queue_size = 1024

        self.peers: list[object] = []
        self._server = Server(("127.0.0.1", 0), handle)  # type: ignore[arg-type]
        self.port: int = self._server.socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self: Self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def pieces(stream: BufferedIOBase) -> Iterator[bytes]:
    while piece := stream.read1(256 * 1024):
        yield piece


def echo(stream: BufferedIOBase, sock: socket.socket) -> None:
    """Sends back what comes, and then "bye", which only reaches a client whose half-close was kept."""
    for piece in pieces(stream):
        sock.sendall(piece)
    sock.sendall(b"bye")


class Echo(Listener):
    """Speaks first, as many databases do, and then echoes."""

    def __init__(self) -> None:
        super().__init__(self._serve)

    @staticmethod
    def _serve(sock: socket.socket) -> None:
        sock.sendall(b"hello")
        with sock.makefile("rb") as stream:
            echo(stream, sock)


@dataclass
class Seen:
    method: str
    target: str
    headers: Message


class Web(Listener):
    """Answers with its name, or as the path asks. `requests` has each head that arrived.

    /digest gives the body's SHA-256, /zeros/N gives N zero bytes, and /socket upgrades to an echo.
    """

    def __init__(self, name: str = "web", tls: ssl.SSLContext | None = None) -> None:
        super().__init__(self._serve)
        self.requests: list[Seen] = []
        self._name = name
        self._tls = tls

    def _serve(self, plain: socket.socket) -> None:
        sock = self._tls.wrap_socket(plain.dup(), server_side=True) if self._tls else plain.dup()
        with sock, sock.makefile("rb") as stream:
            while True:
                request = read_request(stream)
                self.requests.append(Seen(request.method, request.target, request.headers))
                if request.target in LAST_REPLIES:
                    sock.sendall(LAST_REPLIES[request.target])
                    return
                if request.target == "/socket":
                    sock.sendall(b"HTTP/1.1 101 Switching Protocols\r\n"
                                 b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello")
                    echo(stream, sock)
                    return
                self._answer(sock, request)
                if request.headers.get("Connection") == "close":
                    return

    def _answer(self, sock: socket.socket, request: Request) -> None:
        if request.headers.get("Expect") == "100-continue":
            sock.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        digest = hashlib.sha256()
        for piece in request.body:
            digest.update(piece)

        if request.target in REPLIES:
            sock.sendall(REPLIES[request.target])
            return
        if request.target.startswith("/zeros/"):
            body = bytes(int(request.target.removeprefix("/zeros/")))
        else:
            body = (digest.hexdigest() if request.target == "/digest" else self._name).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
        sock.sendall(head if request.method == "HEAD" else head + body)
