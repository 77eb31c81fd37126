"""What a run can reach through the proxy, what it is told otherwise, and what is logged.

Refused names have a connect_to as well, so only the rule stands between them and a server that would answer.
"""

import ctypes
import os
import socket
import struct

import pytest

from harness import BIN
from harness.tools import BWRAP
from standins.pki import Authority
from standins.web import Web

CURL = ("curl", "-sS")
IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20


def reach(world, url, *flags):
    """Whether the web server's answer arrives through the proxy."""
    return world.run(*CURL, "--noproxy", "", url, flags=flags).stdout == "web"


@pytest.mark.parametrize("rules", [{}, {"allow": []}], ids=["unset", "empty"])
def test_without_a_rule_nothing_is_allowed(world, web, rules):
    world.policy(network={"connect_to": {"web.test:80": web.address}, **rules})
    assert not reach(world, "http://web.test/")
    assert not web.peers
    assert reach(world, "http://web.test/", "--allow", "web.test")


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("trusted.test", "trusted.test:80", "nottrusted.test:80"),
        ("trusted.test", "trusted.test:80", "trusted.test.evil.test:80"),
        ("trusted.test", "trusted.test:443", "trusted.test:8080"),
        ("trusted.test:8080", "trusted.test:8080", "trusted.test:80"),
        ("*.trusted.test", "a.b.trusted.test:80", "trusted.test:80"),
    ],
)
def test_a_rule_covers_whole_labels_and_its_own_ports(world, web, pattern, allowed, refused):
    world.policy(network={"allow": [pattern], "connect_to": {allowed: web.address, refused: web.address}})
    assert not reach(world, f"http://{refused}/")
    assert not web.peers
    assert reach(world, f"http://{allowed.upper()}/")


def test_a_refusal_says_what_why_and_what_to_do(world, web):
    world.policy(owner="team@example.com", network={"connect_to": {"web.test:8080": web.address}})
    reply = world.run(*CURL, "-i", "http://web.test:8080/").stdout
    assert reply.startswith("HTTP/1.1 403 ")
    for words in (
        "Content-Type: text/plain",
        "refused a connection to web.test:8080",
        "rule network.allow",
        "`stint allow web.test:8080`",
        "`--allow web.test:8080`",
        "team@example.com",
    ):
        assert words in reply


def test_tls_passes_end_to_end_and_a_private_ca_is_trusted_inside(world, tmp_path):
    authority = Authority()
    ca_file = tmp_path / "private-ca.pem"
    ca_file.write_text(authority.pem)
    fetch = "import urllib.request as r; print(r.urlopen('https://web.test/').read().decode())"
    with Web(tls=authority.server_context("web.test")) as web:
        network = {"allow": ["web.test"], "connect_to": {"web.test:443": web.address}}
        world.policy(network=network)
        assert "certificate" in world.run(*CURL, "https://web.test/").stderr
        world.policy(network={**network, "ca_file": str(ca_file)})
        assert reach(world, "https://web.test/")
        assert world.run("python3", "-c", fetch).stdout == "web\n"


def test_an_allowed_name_does_not_lead_to_loopback(world, web):
    name = f"localhost:{web.port}"
    reply = world.run(*CURL, "--noproxy", "", f"http://{name}/", flags=["--allow", name]).stdout
    assert f"--host-port {web.port}" in reply
    assert not web.peers
    assert [record["rule"] for record in world.log("deny")] == ["builtin.loopback"]
    assert not world.log("egress")
    assert reach(world, f"http://{web.address}/", "--allow", web.address)


def test_allow_any_opens_the_web_ports_alone(world, web):
    moved = {"web.test:80": web.address, "web.test:8080": web.address}
    world.policy(network={"allow_any": True, "connect_to": moved})
    assert not reach(world, "http://web.test:8080/")
    assert not reach(world, f"http://{web.address}/")
    assert not web.peers
    assert reach(world, "http://web.test/")


def test_connect_to_may_name_a_host(world, web):
    world.policy(network={"allow": ["web.test"], "connect_to": {"web.test:80": f"localhost:{web.port}"}})
    assert reach(world, "http://web.test/")


def test_a_name_is_looked_up_once_for_a_connection(world, web):
    """A second look-up could give another address than the one that was judged."""
    world.policy(network={"allow": ["web.test"], "connect_to": {"web.test:80": f"localhost:{web.port}"}})
    hosts = world.write("hosts", "127.0.0.1 localhost\n")
    with_hosts = BWRAP, "--dev-bind", "/", "/", "--bind", hosts, "/etc/hosts"
    libc = ctypes.CDLL(None)

    def reads_of_hosts(*command):
        with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
            # The closes keep the kernel from merging the opens.
            assert libc.inotify_add_watch(events.fileno(), bytes(hosts), IN_OPEN | IN_CLOSE_NOWRITE) > 0
            world.outside(*with_hosts, *command, check=True)
            return [mask for _, mask, _, _ in struct.iter_unpack("iIII", events.read(4096) or b"")].count(
                IN_OPEN
            )

    run = BIN / "stint", "run", "curl", "-sf"
    assert reads_of_hosts("getent", "ahosts", "localhost") == 1
    assert reads_of_hosts(*run, "http://web.test/") - reads_of_hosts(*run, "--version") == 1


def test_a_server_that_is_down_is_told_from_a_refusal(world):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{deaf.getsockname()[1]}"
        reply = world.run(*CURL, "-i", "--noproxy", "", f"http://{target}/", flags=["--allow", target]).stdout
    assert reply.startswith("HTTP/1.1 502 ")
    assert f"{target} is allowed, but it could not be reached: Connection refused" in reply
    assert not world.log("deny")


def test_each_target_is_logged_once(world, web):
    moved = {"web.test:80": web.address, "other.test:80": web.address}
    world.policy(network={"allow": ["web.test"], "connect_to": moved})
    world.run(*CURL, *["http://web.test/", "http://other.test/"] * 3)
    assert len(web.requests) == 3
    [egress, _] = world.log("egress")
    assert (egress["target"], egress["rule"], egress["decision"]) == ("web.test:80", "network.allow", "allow")
    [deny] = world.log("deny")
    assert (deny["what"], deny["target"], deny["allowable"]) == ("connect", "other.test:80", True)


def test_a_flood_of_refusals_is_counted_and_hides_no_connection(world, web):
    moved = {f"n{i}.test:80": web.address for i in range(301)}
    world.policy(network={"allow": ["n300.test"], "connect_to": moved})
    world.run(*CURL, "http://n[0-300].test/")
    *named, rest = world.log("deny")
    assert len(named) == 256
    assert (rest["what"], rest["count"]) == ("unrecorded", 300 - 256)
    assert [record["target"] for record in world.log("egress")] == ["n300.test:80"] * 2
