"""A company's proxy. It knows names that no DNS does, and relays to those alone."""

import base64
import contextlib
import socket
import threading
import urllib.parse
from collections.abc import Mapping
from io import BufferedIOBase

from .web import Listener, Seen, pieces
from .wire import Request, read_request


def _pump(source: BufferedIOBase, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for piece in pieces(source):
            sink.sendall(piece)
        sink.shutdown(socket.SHUT_WR)


class UpstreamProxy(Listener):
    """`routes` maps "HOST:PORT" to a port on loopback. `login` is "USER:PASSWORD", if one is needed.

    Like Squid, it takes no CONNECT to port 80, and its error pages quote the request.
    """

    def __init__(self, routes: Mapping[str, int], login: str | None = None) -> None:
        super().__init__(self._serve)
        self.requests: list[Seen] = []
        self.authorization = f"Basic {base64.b64encode(login.encode()).decode()}" if login else None
        self._routes = routes

    def _serve(self, sock: socket.socket) -> None:
        with sock.makefile("rb") as stream:
            request = read_request(stream)
            self.requests.append(Seen(request.method, request.target, request.headers))
            tunnel = request.method == "CONNECT"
            url = urllib.parse.urlsplit(f"//{request.target}" if tunnel else request.target)
            port = self._routes.get(f"{url.hostname}:{url.port or 80}")
            if request.headers.get("Proxy-Authorization") != self.authorization:
                self._refuse(sock, 407, request)
            elif port is None or (tunnel and url.port == 80):
                self._refuse(sock, 403, request)
            else:
                self._relay(sock, stream, port, None if tunnel else self._for_origin(request, url.path))

    @staticmethod
    def _for_origin(request: Request, path: str) -> bytes:
        kept = [f"{name}: {value}" for name, value in request.headers.items()
                if name.lower() not in ("proxy-authorization", "connection")]
        return "\r\n".join([f"{request.method} {path} HTTP/1.1", *kept, "Connection: close", "", ""]).encode()

    @staticmethod
    def _relay(sock: socket.socket, stream: BufferedIOBase, port: int, head: bytes | None) -> None:
        with socket.create_connection(("127.0.0.1", port)) as server, server.makefile("rb") as replies:
            if head:
                server.sendall(head)
            else:
                sock.sendall(b"HTTP/1.0 200 Connection established\r\n\r\n")
            outward = threading.Thread(target=_pump, args=(stream, server), daemon=True)
            outward.start()
            _pump(replies, sock)
            outward.join()

    @staticmethod
    def _refuse(sock: socket.socket, status: int, request: Request) -> None:
        page = f"Refused:\n{request.method} {request.target}\n{request.headers}".encode()
        sock.sendall(b"HTTP/1.1 %d Refused\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s"
                     % (status, len(page), page))
