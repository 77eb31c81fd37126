"""Git's smart HTTP protocol, served by the real upload-pack and receive-pack.

In each exchange one direction carries a pack and is streamed. The other is small and waits in a file, so that
neither end can block the other.
"""

import contextlib
import os
import subprocess
import tempfile
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

from ..wire import PIECE, Response
from . import auth
from .call import Call, Refusal, Route, Site
from .repo import GIT_ENV, Repo
from .state import Token, permits

READ = "git-upload-pack"
WRITE = "git-receive-pack"
SETTINGS = ["uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true", "receive.autogc=false",
            "receive.hideRefs=refs/pull"]


def authorise(call: Call, service: str) -> tuple[Repo, Token | None]:
    token = auth.optional_token(call, schemes=("basic",))
    full_name = f"{call.params['owner']}/{call.params['repo']}".removesuffix(".git")
    repo = call.state.find_repo(full_name) or call.state.find_moved_repo(full_name)
    if repo and not repo.private and service == READ:
        return repo, token
    # A stranger cannot tell a private repository from one that does not exist.
    if token is None:
        raise Refusal(401, "Authentication is required.")
    if repo is None or (repo.private and not token.covers(repo)):
        raise Refusal(404, "Repository not found.")
    if not token.covers(repo):
        raise Refusal(403, f"Permission to {repo.full_name}.git denied to {call.state.app_slug}[bot].")
    if not permits(token.permissions, "contents", "read" if service == READ else "write"):
        raise Refusal(403, "Write access to repository not granted.")
    return repo, token


@contextlib.contextmanager
def _git(
    call: Call, service: str, *arguments: str, stdin: IO[bytes] | int, stdout: IO[bytes] | int,
    hooks: Path = Path(os.devnull),
) -> Iterator["subprocess.Popen[bytes]"]:
    settings = [word for setting in [*SETTINGS, f"core.hooksPath={hooks}"] for word in ("-c", setting)]
    command = ["git", *settings, service.removeprefix("git-"), "--stateless-rpc", *arguments]
    env = GIT_ENV | {"GIT_PROTOCOL": call.headers.get("Git-Protocol", "")}
    with subprocess.Popen(command, stdin=stdin, stdout=stdout, env=env, cwd="/") as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise


def _output(call: Call, service: str, *arguments: str, stdin: IO[bytes] | int) -> Iterator[bytes]:
    with _git(call, service, *arguments, stdin=stdin, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while piece := os.read(process.stdout.fileno(), PIECE):
            yield piece


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        for piece in pieces:
            while piece:
                yield inflater.decompress(piece, PIECE)
                piece = inflater.unconsumed_tail
        yield inflater.flush()
    except zlib.error:
        raise Refusal(400, "The body is not gzip.") from None
    if not inflater.eof:
        raise Refusal(400, "The gzip body is cut short.")


def _request_body(call: Call, service: str) -> Iterator[bytes]:
    encoding = call.headers.get("Content-Encoding")
    if call.headers.get("Content-Type") != f"application/x-{service}-request":
        raise Refusal(415, "Unsupported Content-Type.")
    if encoding not in (None, "gzip", "x-gzip"):
        raise Refusal(415, "Unsupported Content-Encoding.")
    return _inflated(call.stream) if encoding else call.stream


def _reply(content_type: str, body: bytes | Generator[bytes, None, None]) -> Response:
    return Response(200, body, {"Content-Type": f"application/x-{content_type}", "Cache-Control": "no-cache"})


def advertise(call: Call) -> Response:
    service = call.query.get("service", "")
    if service not in (READ, WRITE):
        raise Refusal(403, "Please upgrade your git client: the dumb protocol is not served.")
    repo, _ = authorise(call, service)
    title = f"# service={service}\n".encode()

    def body() -> Generator[bytes, None, None]:
        yield b"%04x%b0000" % (len(title) + 4, title)
        yield from _output(call, service, "--advertise-refs", str(repo.path), stdin=subprocess.DEVNULL)

    return _reply(f"{service}-advertisement", body())


def upload_pack(call: Call) -> Response:
    repo, _ = authorise(call, READ)
    with contextlib.ExitStack() as on_failure:
        wants = on_failure.enter_context(tempfile.TemporaryFile(dir=call.state.folder))
        wants.writelines(_request_body(call, READ))
        wants.seek(0)
        on_failure.pop_all()

    def body() -> Generator[bytes, None, None]:
        with wants:
            yield from _output(call, READ, str(repo.path), stdin=wants)

    return _reply(f"{READ}-result", body())


def receive_pack(call: Call) -> Response:
    repo, token = authorise(call, WRITE)
    assert token
    pieces = _request_body(call, WRITE)
    may_change_workflows = permits(token.permissions, "workflows", "write")
    hooks = Path(os.devnull) if may_change_workflows else Path(__file__).with_name("hooks")
    with tempfile.TemporaryFile(dir=call.state.folder) as report:
        with _git(call, WRITE, str(repo.path), stdin=subprocess.PIPE, stdout=report, hooks=hooks) as process:
            assert process.stdin
            # git stops reading when it dislikes a pack, and its report says why.
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.writelines(pieces)
        report.seek(0)
        return _reply(f"{WRITE}-result", report.read())


ROUTES = [
    Route("git-refs", Site.WEB, "GET", "/{owner}/{repo}/info/refs", advertise),
    Route(READ, Site.WEB, "POST", "/{owner}/{repo}/git-upload-pack", upload_pack),
    Route(WRITE, Site.WEB, "POST", "/{owner}/{repo}/git-receive-pack", receive_pack),
]
