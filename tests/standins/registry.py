"""A package registry for npm, pip and cargo, with one small package for each."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from collections.abc import Mapping

from .pki import Authority
from .server import Server
from .wire import Request, Response, json_response, text_response

HOST = "registry.test"
URL = f"https://{HOST}"


def _tarball(top: str, files: Mapping[str, str]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def _npm() -> dict[str, Response]:
    manifest = {"name": "greet", "version": "1.0.0", "scripts": {"postinstall": "echo built >built"}}
    data = _tarball("package", {"package.json": json.dumps(manifest), "index.js": "module.exports = 'hello'"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
    version: dict[str, object] = {**manifest}
    version |= {"dist": {"tarball": f"{URL}/npm/greet.tgz", "integrity": integrity}}
    index = {"name": "greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"/npm/greet": json_response(200, index), "/npm/greet.tgz": Response(200, data)}


def _pip() -> dict[str, Response]:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as wheel:
        wheel.writestr("greet.py", "WORD = 'hello'\n")
        wheel.writestr("greet-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n")
        wheel.writestr(
            "greet-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("greet-1.0.dist-info/RECORD", "")
    name = "greet-1.0-py3-none-any.whl"
    page = f'<!DOCTYPE html><a href="/pip/{name}">{name}</a>'.encode()
    return {
        "/pip/greet/": Response(200, page, {"Content-Type": "text/html"}),
        f"/pip/{name}": Response(200, out.getvalue()),
    }


def _cargo() -> dict[str, Response]:
    data = _tarball(
        "greet-1.0.0",
        {
            "Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\n',
            "src/lib.rs": 'pub const WORD: &str = "hello";',
        },
    )
    entry = {
        "name": "greet",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(data).hexdigest(),
    }
    return {
        "/cargo/config.json": json_response(200, {"dl": f"{URL}/cargo/dl"}),
        "/cargo/gr/ee/greet": json_response(200, entry),
        "/cargo/dl/greet/1.0.0/download": Response(200, data),
    }


class Registry:
    """`requests` has each request, with its body read."""

    def __init__(self, authority: Authority) -> None:
        self.requests: list[Request] = []
        self._pages = _npm() | _pip() | _cargo()
        self._server = Server(authority.server_context(HOST), [HOST], self._answer)
        self.connect_to = {f"{HOST}:443": f"127.0.0.1:{self._server.port}"}

    def __enter__(self) -> "Registry":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def _answer(self, request: Request) -> Response:
        for _ in request.body:
            pass
        self.requests.append(request)
        if request.method in ("POST", "PUT"):
            return json_response(200, {})
        return self._pages.get(request.target) or text_response(404, "no such package")
