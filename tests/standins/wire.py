"""HTTP/1.1 messages as a server reads and writes them, with bodies streamed and framing checked."""

import http.client
import io
import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

PIECE = 256 * 1024
MAX_LINE = 16 * 1024


class BadRequest(Exception):
    """The client broke the protocol, which ends its connection."""


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: Iterator[bytes]


@dataclass
class Response:
    """A body that is a generator is sent in chunks."""

    status: int
    body: bytes | Generator[bytes, None, None] = b""
    headers: dict[str, str] = field(default_factory=dict)


def json_response(status: int, document: Any, headers: dict[str, str] | None = None) -> Response:
    content_type = {"Content-Type": "application/json; charset=utf-8"}
    return Response(status, json.dumps(document).encode(), content_type | (headers or {}))


def text_response(status: int, text: str, headers: dict[str, str] | None = None) -> Response:
    return Response(status, f"{text}\n".encode(), {"Content-Type": "text/plain"} | (headers or {}))


def _line(stream: io.BufferedIOBase) -> bytes:
    line = stream.readline(MAX_LINE)
    if not line:
        raise ConnectionAbortedError("the client has gone")
    if not line.endswith(b"\r\n"):
        raise BadRequest("a line is too long, or does not end in CRLF")
    return line[:-2]


def _sized_body(stream: io.BufferedIOBase, size: int) -> Iterator[bytes]:
    while size:
        piece = stream.read1(min(size, PIECE))
        if not piece:
            raise ConnectionAbortedError("the body was cut short")
        size -= len(piece)
        yield piece


def _chunked_body(stream: io.BufferedIOBase) -> Iterator[bytes]:
    while True:
        head = re.fullmatch(rb"([0-9A-Fa-f]{1,15})(;.*)?", _line(stream))
        if not head:
            raise BadRequest("bad chunk size")
        size = int(head[1], 16)
        if size == 0:
            break
        yield from _sized_body(stream, size)
        if _line(stream):
            raise BadRequest("a chunk is longer than its size")
    while _line(stream):
        pass


def _body(stream: io.BufferedIOBase, headers: Message) -> Iterator[bytes]:
    codings = [coding.lower() for coding in headers.get_all("Transfer-Encoding", [])]
    lengths: list[str] = headers.get_all("Content-Length", [])
    if len(codings) + len(lengths) > 1:
        raise BadRequest("ambiguous framing")
    if codings == ["chunked"]:
        return _chunked_body(stream)
    if codings or (lengths and not re.fullmatch(r"[0-9]{1,18}", lengths[0])):
        raise BadRequest("unknown framing")
    return _sized_body(stream, int(lengths[0]) if lengths else 0)


def read_request(stream: io.BufferedIOBase) -> Request:
    """Reads a head. The body must be read to its end before the next request."""
    start = re.fullmatch(rb"([A-Z]+) ([!-~]+) HTTP/1\.[01]", _line(stream))
    if not start:
        raise BadRequest("bad request line")
    try:
        headers = http.client.parse_headers(stream)
    except http.client.HTTPException as error:
        raise BadRequest("the head is too large") from error
    if headers.defects:
        raise BadRequest("bad header line")
    return Request(start[1].decode(), start[2].decode(), headers, _body(stream, headers))


def serialise(response: Response, *, head_only: bool = False) -> Iterator[bytes]:
    headers = dict(response.headers)
    if not isinstance(response.body, bytes):
        headers["Transfer-Encoding"] = "chunked"
    elif response.status not in (204, 304):
        headers["Content-Length"] = str(len(response.body))
    lines = [f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    head = "\r\n".join([*lines, "", ""]).encode("latin-1")

    if head_only:
        yield head
    elif isinstance(response.body, bytes):
        yield head + response.body
    else:
        yield head
        for piece in filter(None, response.body):
            yield b"%x\r\n%b\r\n" % (len(piece), piece)
        yield b"0\r\n\r\n"
