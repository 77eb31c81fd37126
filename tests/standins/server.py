"""An HTTPS server on loopback, with a thread for each connection."""

import contextlib
import socket
import ssl
import threading
import traceback
from collections.abc import Callable, Collection

from .wire import BadRequest, Request, Response, read_request, serialise, text_response

CONNECTION_ERRORS = (ConnectionError, ssl.SSLError)


class Server:
    """Serves `handler` for `hosts` until it is closed.

    TLS starts at once on `port`. On `proxy_port` it starts after a CONNECT to one of the hosts, so that stock
    programs reach those names with nothing but https_proxy. Nothing is ever relayed elsewhere.
    """

    def __init__(
        self, context: ssl.SSLContext, hosts: Collection[str], handler: Callable[[Request], Response]
    ) -> None:
        self.crashes: list[str] = []
        self._context = context
        self._hosts = hosts
        self._handler = handler
        self._lock = threading.Lock()
        self._closed = False
        self._running: dict[threading.Thread, socket.socket] = {}
        self.port = self._listen(self._serve_tls)
        self.proxy_port = self._listen(self._serve_tunnel)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            threads = list(self._running)
            for sock in self._running.values():
                with contextlib.suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)
        for thread in threads:
            thread.join()

    def _spawn(self, sock: socket.socket, work: Callable[[socket.socket], None]) -> None:
        """Runs `work` in a thread that owns `sock`, and that close() wakes by shutting `sock` down."""

        def run() -> None:
            try:
                work(sock)
            except CONNECTION_ERRORS:
                pass
            except Exception as error:
                if not (self._closed and isinstance(error, OSError)):
                    self.crashes.append(traceback.format_exc())
            finally:
                with self._lock:
                    del self._running[thread]
                    sock.close()

        thread = threading.Thread(target=run, daemon=True)
        with self._lock:
            if self._closed:
                sock.close()
                return
            self._running[thread] = sock
            thread.start()

    def _listen(self, serve: Callable[[socket.socket], None]) -> int:
        def accept(listener: socket.socket) -> None:
            while True:
                sock, _ = listener.accept()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._spawn(sock, serve)

        listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        port: int = listener.getsockname()[1]
        self._spawn(listener, accept)
        return port

    def _serve_tunnel(self, sock: socket.socket) -> None:
        with sock.makefile("rb") as stream, contextlib.suppress(BadRequest):
            request = read_request(stream)
            host, _, port = request.target.lower().rpartition(":")
            if request.method == "CONNECT" and host in self._hosts and port == "443":
                sock.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                self._serve_tls(sock)
                return
        self._send(sock, text_response(403, "Only CONNECT to this server's own names is served."))

    def _serve_tls(self, sock: socket.socket) -> None:
        # Wrapping takes the descriptor away from its socket, and close() still needs that one.
        try:
            tls = self._context.wrap_socket(sock.dup(), server_side=True)
        except OSError:
            return
        with tls, tls.makefile("rb") as stream:
            try:
                while self._answer(tls, read_request(stream)):
                    pass
            except BadRequest as error:
                self._send(tls, text_response(400, f"Bad request: {error}", {"Connection": "close"}))

    def _answer(self, tls: socket.socket, request: Request) -> bool:
        """Returns whether the connection stays open."""
        if len(request.headers.get_all("Host", [])) != 1:
            raise BadRequest("exactly one Host header is needed")
        if request.headers.get("Expect", "").lower() == "100-continue":
            tls.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        response = self._handler(request)
        # git reads no answer until it has sent everything.
        for _ in request.body:
            pass
        self._send(tls, response, head_only=request.method == "HEAD")
        wishes = request.headers.get("Connection", ""), response.headers.get("Connection", "")
        return "close" not in map(str.lower, wishes)

    @staticmethod
    def _send(sock: socket.socket, response: Response, *, head_only: bool = False) -> None:
        try:
            for piece in serialise(response, head_only=head_only):
                sock.sendall(piece)
        finally:
            if not isinstance(response.body, bytes):
                response.body.close()
