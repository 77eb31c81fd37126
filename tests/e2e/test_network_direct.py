"""Clients that ignore the proxy variables, and ports that are forwarded in either direction."""

import socket

import pytest

from harness import BIN
from standins.web import Echo, Web

DIRECT_CURL = ("curl", "-sS", "--noproxy", "*")

# Prints what HOST PORT says to "ping" and a half-close, or the kind of failure.
PING = """
import socket, sys
try:
    with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as sock:
        greeting = sock.recv(5)
        sock.sendall(b"ping")
        sock.shutdown(socket.SHUT_WR)
        print((greeting + sock.makefile("rb").read()).decode())
except OSError as error:
    print(type(error).__name__)
"""

# Prints the code and the number of answers for each NAME/TYPE.
ASK_DNS = """
import socket, sys
for name, kind in (argument.split("/") for argument in sys.argv[1:]):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        question = labels + bytes([0, 0, int(kind), 0, 1])
        sock.sendto(b"id" + bytes([1, 0, 0, 1]) + bytes(6) + question, ("127.0.0.53", 53))
        reply = sock.recv(512)
    print(reply[3] & 15, reply[7])
"""

# Serves one client at ADDRESS PORT, with what it sent in upper case.
SHOUT = """
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
with socket.create_server((sys.argv[1], int(sys.argv[2])), family=family) as server:
    print("listening", flush=True)
    with server.accept()[0] as sock:
        sock.sendall(sock.makefile("rb").read().upper())
    sys.stdin.read()
"""


@pytest.fixture
def echo():
    with Echo() as server:
        yield server


@pytest.fixture
def free_port():
    """A port that is held, so nobody else is given it, and that a listener can still take."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def ping(world, host, port, *flags):
    return world.run("python3", "-c", PING, host, str(port), flags=flags).stdout.strip()


def test_each_allowed_name_leads_to_its_own_server(world):
    with Web("one") as one, Web("two") as two:
        moved = {"one.web.test:80": one.address, "two.web.test:80": two.address}
        world.policy(network={"allow": ["*.web.test"], "connect_to": moved})
        urls = "http://one.web.test/", "http://two.web.test/", "http://one.web.test/"
        assert world.run(*DIRECT_CURL, *urls).stdout == "onetwoone"


def test_a_database_client_reaches_its_allowed_port(world, echo):
    world.policy(network={"connect_to": {"db.test:5432": echo.address}})
    assert ping(world, "db.test", 5432) == "gaierror"
    assert ping(world, "db.test", 5432, "--allow", "db.test:5432") == "hellopingbye"


def test_a_name_that_resolves_is_still_held_to_its_ports(world, echo):
    moved = {f"db.test:{port}": echo.address for port in (80, 443, 5432)}
    world.policy(network={"allow": ["db.test:5432"], "connect_to": moved})
    assert ping(world, "db.test", 443) == "ConnectionResetError"
    assert "refused a connection to db.test:80" in world.run(*DIRECT_CURL, "http://db.test/").stdout
    assert not echo.peers
    assert [record["target"] for record in world.log("deny")] == ["db.test:443", "db.test:80"]


def test_dns_answers_from_the_rules_and_logs_other_names(world):
    questions = {"web.test/1": "0 1", "web.test/28": "0 0", "web.test/16": "0 0",
                 "loot.web.test/1": "3 0", "loot.web.test/28": "3 0", "\x1b[2J.test/1": "3 0"}
    result = world.run("python3", "-c", ASK_DNS, *questions, flags=["--allow", "web.test"])
    assert result.stdout.splitlines() == list(questions.values())
    denied = [(record["what"], record["target"], record["allowable"]) for record in world.log("deny")]
    assert denied == [("resolve", "loot.web.test", True), ("resolve", "??2j.test", False)]
    assert not world.log("egress")


def test_the_hosts_loopback_needs_a_host_port(world, echo):
    assert ping(world, "127.0.0.1", echo.port) == "ConnectionRefusedError"
    assert not echo.peers
    for host in ("127.0.0.1", "localhost"):
        assert ping(world, host, echo.port, "--host-port", str(echo.port)) == "hellopingbye"


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "[::1]"])
def test_explain_knows_a_host_port_by_each_name_that_the_gateway_does(world, host):
    world.policy(sandbox={"host_ports": [5432]})
    assert "sandbox.host_ports" in world.stint("explain", f"{host}:5432").stdout
    assert "--host-port 5433" in world.stint("explain", f"{host}:5433").stdout


def test_a_host_port_is_also_served_through_the_proxy(world):
    with Web() as web, Web() as other:
        urls = f"http://localhost:{web.port}/", f"http://{web.address}/", f"http://{other.address}/"
        result = world.run("curl", "-sS", "--noproxy", "", *urls, flags=["--host-port", str(web.port)])
    assert result.stdout.startswith("webwebstint: refused")
    assert not other.peers


def start_server(world, address, port, *flags):
    run = world.spawn(BIN / "stint", "run", *flags, "--", "python3", "-c", SHOUT, address, str(port))
    assert run.stdout.readline() == "listening\n"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_server_inside_is_reached_only_if_it_is_published(world, free_port, address):
    start_server(world, address, free_port)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", free_port))

    start_server(world, address, free_port, "--publish", str(free_port))
    with socket.create_connection(("127.0.0.1", free_port)) as sock:
        sock.sendall(b"ping")
        sock.shutdown(socket.SHUT_WR)
        assert sock.makefile("rb").read() == b"PING"


def test_a_published_port_with_no_server_resets_its_visitor(world, free_port):
    world.session(["--publish", str(free_port)])
    with pytest.raises(ConnectionResetError), socket.create_connection(("127.0.0.1", free_port)) as sock:
        sock.recv(1)


def test_the_proxy_variables_are_set_in_every_spelling(world):
    variables = dict(line.split("=", 1) for line in world.run("env").stdout.splitlines())
    assert len({variables[name] for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY")}) == 1
    assert variables["NODE_USE_ENV_PROXY"] == "1"


FETCH_JAVA = """class Fetch {
    public static void main(String[] urls) throws Exception {
        new java.net.URL(urls[0]).openStream().transferTo(System.out);
    }
}
"""


@pytest.mark.plain_only
def test_the_jvm_reaches_an_allowed_host_and_no_other(world):
    (world.workspace / "Fetch.java").write_text(FETCH_JAVA)
    fetch = "java", "Fetch.java", "http://web.test/"
    with Web("one") as web:
        world.policy(network={"connect_to": {"web.test:80": web.address}})
        assert world.run(*fetch, flags=["--allow", "web.test"]).stdout == "one"
        assert "UnknownHostException" in world.run(*fetch).stderr
