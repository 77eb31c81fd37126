"""Servers that want a long-lived secret: a model's API, and a registry for the real npm."""

import base64
import hashlib
import io
import json
import socket
import ssl
import tarfile
import threading

from .web import Listener, Seen, echo
from .wire import Request, Response, json_response, read_request, serialise


class Service(Listener):
    """Serves `answer` over TLS. `requests` has each head that arrived."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__(self._serve)
        self.requests: list[Seen] = []
        self._tls = tls

    def answer(self, request: Request) -> Response:
        raise NotImplementedError

    def _serve(self, plain: socket.socket) -> None:
        with self._tls.wrap_socket(plain.dup(), server_side=True) as sock, sock.makefile("rb") as stream:
            while True:
                request = read_request(stream)
                self.requests.append(Seen(request.method, request.target, request.headers))
                request.body = iter([b"".join(request.body)])
                if request.headers.get("Upgrade") == "websocket":
                    key = request.headers["x-api-key"].encode()
                    sock.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                                 b"Upgrade: websocket\r\n\r\nhello %b." % key)
                    echo(stream, sock)
                    return
                for piece in serialise(self.answer(request)):
                    sock.sendall(piece)


class Model(Service):
    """/stream sends one event, and another only after a request for /more. Other paths echo the key."""

    def __init__(self, tls: ssl.SSLContext) -> None:
        super().__init__(tls)
        self._more = threading.Event()

    def answer(self, request: Request) -> Response:
        if request.target == "/more":
            self._more.set()
        if request.target != "/stream":
            return json_response(200, {"key": request.headers["x-api-key"]})
        events = (b"data: %d\n\n" % n for n in (1, 2) if n == 1 or self._more.wait(60))
        return Response(200, events, {"Content-Type": "text/event-stream"})


class Registry(Service):
    """Has the package `tiny`. Any token may publish; with `token`, reading needs that one."""

    def __init__(self, tls: ssl.SSLContext, host: str, token: str | None = None) -> None:
        super().__init__(tls)
        self.published: list[str] = []
        self._token = token
        manifest: dict[str, object] = {"name": "tiny", "version": "1.0.0"}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            entry = tarfile.TarInfo("package/package.json")
            entry.size = len(json.dumps(manifest))
            archive.addfile(entry, io.BytesIO(json.dumps(manifest).encode()))
        self._tarball = packed.getvalue()
        dist = {"tarball": f"https://{host}/tiny/-/tiny-1.0.0.tgz",
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(self._tarball).digest()).decode()}
        manifest["dist"] = dist
        self._listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}

    def answer(self, request: Request) -> Response:
        login = request.headers.get("Authorization")
        if request.method == "POST" and request.target == "/-/npm/v1/security/advisories/bulk":
            return json_response(200, {})
        if request.method == "PUT" and login:
            self.published.append(request.target)
            return json_response(201, {"ok": True})
        if request.method != "GET" or (self._token and login != f"Bearer {self._token}"):
            return json_response(401, {"error": "sign in"})
        if request.target.endswith(".tgz"):
            return Response(200, self._tarball)
        return json_response(200, self._listing) if request.target == "/tiny" else json_response(404, {})
