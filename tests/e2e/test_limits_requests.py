"""Limits that a sandbox, or a caller of the service, meets: each is reached, and then far exceeded."""

import contextlib
import json
import ssl
from urllib.parse import urlencode

import pytest

from harness.limits import CAPPED, GIB, KIB, MIB, Limit, inside
from harness.service import FORM, exchange_form
from standins.forge import faults
from standins.web import Listener

CURL = "curl -sS --fail-with-body"
CALL = f'{CURL} -H "Authorization: token $GH_ENTERPRISE_TOKEN" https://forge.test/api'
PRELUDE = """
import os, resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
proxy = ("127.0.0.1", int(os.environ["HTTP_PROXY"].rstrip("/").rpartition(":")[2]))

def send(sock, message):
    try:
        sock.sendall(message)
    except ConnectionError:
        pass
    sys.exit(sock.recv(4096).decode())
"""


def python(world, script):
    world.write(world.workspace / "client.py", PRELUDE + script)
    return inside(world, "python3 client.py")


def lines(size):
    """The end of a message in git's credential protocol, of that size."""
    whole, rest = divmod(size - 4, 1000)
    return ("x=" + "a" * 997 + "\n") * whole + "x=" + "a" * rest + "\n\n"


def helper(world, rest):
    start = "protocol=https\nhost=forge.test\npath=acme/api\n"
    return inside(world, "git-credential-stint get >/dev/null", input=start + rest(len(start)))


def helper_line(world, size):
    return helper(world, lambda _: "x=" + "a" * (size - 3) + "\n\n")


def helper_request(world, size):
    return helper(world, lambda used: lines(size - used))


def broker_request(world, size):
    start = "version=1\nop=git.get\nprotocol=https\nhost=forge.test\npath=acme/api\n"
    world.write(world.workspace / "message", start + lines(size - len(start)))
    connect = 'sock = socket.socket(socket.AF_UNIX); sock.connect(os.environ["STINT_SOCKET"])'
    return python(world, connect + '; send(sock, open("message", "rb").read())')


def note(world, size):
    return inside(world, f"yes | head -c {size} | stint note")


def signed_commit(world, size):
    key = world.home / "key"
    if not key.exists():
        world.outside("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, check=True)
    world.policy(signing={"format": "ssh", "key": key})
    return inside(world, "git commit -q --allow-empty -F -", input="x" * size)


def answer_any_head(sock):
    with sock.makefile("rb") as stream:
        while stream.readline().strip():
            pass
    sock.sendall(b"HTTP/1.1 204 Arrived\r\n\r\n")


def head(world, more):
    start = "GET http://web.test/ HTTP/1.1\r\nHost: web.test\r\n"
    world.write(world.workspace / "head", start + more(len(start) + 2) + "\r\n")
    with Listener(answer_any_head) as web:
        world.policy(network={"allow": ["web.test"], "connect_to": {"web.test:80": web.address}})
        return python(world, 'send(socket.create_connection(proxy), open("head", "rb").read())')


def head_size(world, size):
    return head(world, lambda used: "X: " + "x" * (size - used - 5) + "\r\n")


def head_fields(world, count):
    return head(world, lambda _: "X: x\r\n" * (count - 1))


def connections(world, count):
    """Asks on the last one, or on the first that is too many."""
    script = f"""
held = [socket.create_connection(proxy) for _ in range(min({count}, 2049))]
asking = held[-1]
for _ in range({count} - len(held)):
    try:
        held.append(socket.create_connection(proxy))
    except ConnectionResetError:
        pass  # Those far over the limit are reset, at times before connect returns.
send(asking, b"GET http://other.test/ HTTP/1.1\\r\\n\\r\\n")
"""
    return python(world, script)


def names(world, count):
    world.policy(network={"allow": ["*.web.test"]})
    script = f"""
sock = socket.socket(type=socket.SOCK_DGRAM)
sock.connect(("127.0.0.53", 53))
for number in range({count}):
    sock.send(b"id\\1\\0\\0\\1" + bytes(6) + b"\\6%06d\\3web\\4test\\0\\0\\1\\0\\1" % number)
    code = sock.recv(512)[3] & 15
sys.exit({{0: None, 2: "SERVFAIL"}}[code])
"""
    return python(world, script)


def url(world, size):
    path = "/api/v3/repos/acme/api?"
    return inside(world, f"{CALL}{path.removeprefix('/api')}{'x' * (size - len(path))}")


def graphql(world, query, size=0):
    """The forge's own opinion of the query does not matter."""
    world.write(world.workspace / "body", json.dumps({"query": query}).ljust(size))
    return inside(world, f"{CALL}/graphql --json @body")


def body_size(world, size):
    return graphql(world, "{ __typename }", size)


def graphql_tokens(world, count):
    return graphql(world, "{ __typename " + "@a " * ((count - 3) // 2) + "}")


def graphql_depth(world, levels):
    return graphql(world, "{ a " * levels + "}" * levels)


def graphql_fields(world, count):
    """Each fragment is the next one twice over."""
    last = count.bit_length() - 1
    fragments = [f"fragment f{n} on Query {{ a {{ ...f{n + 1} }} b {{ ...f{n + 1} }} }}" for n in range(last)]
    return graphql(world, f"{{ ...f0 }} {' '.join(fragments)} fragment f{last} on Query {{ a }}")


def graphql_mutations(world, count):
    one = 'createIssue(input: {repositoryId: "x", title: "x"}) { clientMutationId }'
    return graphql(world, "mutation { " + " ".join(f"m{n}: {one}" for n in range(count)) + " }")


def pushed_refs(world, count):
    """Not by git, whose own time for this grows with the square."""
    start = f"{'0' * 40} {world.git('rev-parse', 'HEAD')} refs/heads/{'long' * 50}"
    commands = (f"{start}{number}" for number in range(count))
    world.write(world.workspace / "body", "".join(f"{len(each) + 4:04x}{each}" for each in commands) + "0000")
    route = "https://forge.test/acme/api.git/git-receive-pack"
    return inside(world, f"{CURL} -u x:$GH_ENTERPRISE_TOKEN {route} --data-binary @body")


def ref_name(world, size):
    name = ("refs/heads" + "/abcdefghi" * size)[: size - 1] + "z"
    return inside(world, f"git push -q origin HEAD:{name}")


LONG_HEAD = "its head is over 64 KiB or has over 256 fields; send fewer or shorter ones"
WITH_TOKENS = {
    "a line for the helper": Limit(
        helper_line, 65535, 200_000, "is longer than 65535 bytes; check the remote's"
    ),
    "its request": Limit(helper_request, 256 * KIB, 16 * MIB, "it is over 256 KiB; check the remote's URL"),
    "the broker's": Limit(broker_request, 256 * KIB, 16 * MIB, "over 256 KiB; send less", passed="status=ok"),
    "a note": Limit(note, 64 * MIB, 8 * GIB, "the input is over 64 MiB; send less"),
    "a commit to sign": Limit(signed_commit, 31_700, 4 * MIB, "32000 bytes cannot be signed; shorten its"),
    "a head's size": Limit(head_size, 64 * KIB, 16 * MIB, LONG_HEAD, passed="204 Arrived"),
    "a head's fields": Limit(head_fields, 256, 1_000_000, LONG_HEAD, passed="204 Arrived"),
    "connections": Limit(
        connections, 2048, 4000, "2048 connections open, which is its limit. Close some", passed="403"
    ),
    "names": Limit(names, 16_384, 17_000, "SERVFAIL"),
}
JUDGED = {
    "a URL": Limit(url, 16 * KIB - 100, 60 * KIB, "longer than 16 KiB; ask for less at a time"),
    "a body": Limit(body_size, MIB, 16 * MIB, "one uncompressed JSON object of at most 1024 KiB"),
    "GraphQL's tokens": Limit(graphql_tokens, 32_768, 500_000, "over 32768 tokens; split it"),
    "its levels": Limit(graphql_depth, 48, 10_000, "nests over 48 deep; mend or flatten it"),
    "its fields": Limit(graphql_fields, 2048, 1 << 22, "over 16384 fields and values; split it"),
    "its mutations": Limit(graphql_mutations, 16, 500, "over 16 mutations; send fewer at a time"),
    "refs in a push": Limit(pushed_refs, 1024, 30_000, "over 1024 refs; push fewer at a time", "error: 418"),
    "a ref's name": Limit(ref_name, 255, 3000, "longer than 255 bytes; push it under another", "HTTP 418"),
}


@pytest.mark.parametrize("name", WITH_TOKENS)
def test_a_limit_of_a_run(world, repo, name):
    WITH_TOKENS[name].check(world)


@pytest.mark.parametrize("name", JUDGED)
def test_a_limit_of_the_forges_rules(world, forge, name):
    world.use_forge(forge, deliver=None, permissions={"contents": "write", "issues": "write"})
    world.checkout(forge)
    # A push that gets this far has passed, and the forge would take long to make its refs.
    forge.always("git-receive-pack", faults.status(418))
    JUDGED[name].check(world)


def post(service, body, more=lambda used: ""):
    start = f"POST /v1/token HTTP/1.1\r\nHost: sts.test\r\nContent-Type: {FORM}\r\n"
    start += f"Content-Length: {len(body)}\r\n"
    with service.dial() as sock:
        # The refusal may come, and the connection end, before all of it is sent.
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            sock.sendall(f"{start}{more(len(start) + 2)}\r\n{body}".encode())
        return sock.recv(65536).decode()


def form(service, **claims):
    return urlencode(exchange_form(service.issuer.token(**claims)))


def service_head(service, size):
    return post(service, form(service), lambda used: "X: " + "x" * (size - used - 5) + "\r\n")


def service_body(service, size):
    return post(service, (form(service) + "&x=").ljust(size, "x"))


def parameters(service, count):
    return post(service, form(service) + "".join(f"&x{n}" for n in range(count - 4)))


def token_size(service, size):
    """A caller is told only that its identity was refused. The log has the reason."""
    token = service.issuer.token(filler="x" * ((size - len(service.issuer.token())) * 3 // 4 - 20))
    reply = service.exchange(token)
    return "200 OK" if reply.status == 200 else service.refusal(reply)["reason"]


SERVED = {
    "a head": Limit(service_head, 32 * KIB, 60 * KIB, "head is over 32 KiB; send fewer or", "200 OK"),
    "a body": Limit(service_body, 32 * KIB, MIB, "body is over 32 KiB; send only the", "200 OK"),
    "parameters": Limit(parameters, 64, 4000, "of at most 64 parameters", "200 OK"),
    "a token": Limit(token_size, 16 * KIB, 31 * KIB, "the token is longer than 16384 bytes", "200 OK"),
}


@pytest.mark.parametrize("name", SERVED)
def test_a_limit_of_the_service(service, forge, name):
    forge.add_repo("acme/api")
    service.start(*CAPPED)
    SERVED[name].check(service)
