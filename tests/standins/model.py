"""A stand-in for the three model APIs. It has the agent run one shell command, and then ends the turn."""

import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from email.message import Message
from typing import Any

from .pki import Authority
from .server import Server
from .wire import Request, Response, json_response

HOSTS = ("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
DONE = "All done."
Json = dict[str, Any]


@dataclass
class Call:
    path: str
    headers: Message
    text: str


def _events(events: Iterable[Json]) -> Response:
    def body() -> Generator[bytes, None, None]:
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n".encode()

    return Response(200, body(), {"Content-Type": "text/event-stream"})


def _anthropic(request: Json, command: str | None) -> Response:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": DONE}
    if command and any(tool.get("name") == "Bash" for tool in request.get("tools", [])):
        block = {"type": "tool_use", "id": "toolu_standin", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "usage": usage,
    }
    if not request.get("stream"):
        return json_response(
            200, {**message, "content": [{"type": "text", "text": DONE}], "stop_reason": "end_turn"}
        )
    stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return _events(
        [
            {"type": "message_start", "message": {**message, "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        ]
    )


def _openai(command: str | None) -> Response:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    if command:
        item = {
            "type": "function_call",
            "call_id": "call_standin",
            "name": "exec_command",
            "arguments": json.dumps({"cmd": command, "yield_time_ms": 30000}),
        }
    return _events(
        [
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        ]
    )


def _gemini(path: str, command: str | None) -> Response:
    part: Json = {"text": DONE}
    if command and "stream" in path:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "totalTokens": 1,
    }
    return _events([reply]) if "stream" in path else json_response(200, reply)


class Model:
    """It refuses any key but `key`. `calls` has each request that it accepted."""

    def __init__(self, authority: Authority, key: str) -> None:
        self.key = key
        self.command: str | None = None
        self.calls: list[Call] = []
        self._server = Server(authority.server_context(*HOSTS), HOSTS, self._answer)
        self.connect_to = {f"{host}:443": f"127.0.0.1:{self._server.port}" for host in HOSTS}
        self.proxy_url = f"http://127.0.0.1:{self._server.proxy_port}"

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
        if self._server.crashes:
            raise AssertionError(self._server.crashes[0])

    def _answer(self, request: Request) -> Response:
        text = b"".join(request.body).decode(errors="replace")
        keys = [request.headers.get(name, "") for name in ("x-api-key", "x-goog-api-key", "authorization")]
        if self.key not in keys and f"Bearer {self.key}" not in keys:
            return json_response(401, {"error": {"type": "authentication_error", "message": "wrong key"}})
        if request.method != "POST":
            # 426 makes a client that prefers WebSockets fall back to plain requests.
            return json_response(
                426 if "Upgrade" in request.headers else 404, {"error": {"message": "not served"}}
            )

        self.calls.append(Call(request.target, request.headers, text))
        answered = any(
            mark in text for mark in ('"tool_result"', '"function_call_output"', '"functionResponse"')
        )
        command = None if answered else self.command
        path = request.target.partition("?")[0]
        if path == "/v1/messages":
            return _anthropic(json.loads(text), command)
        if path == "/v1/responses":
            return _openai(command)
        if path.startswith("/v1beta/models/"):
            return _gemini(path, command)
        return json_response(404, {"error": {"message": "not served"}})
