"""Plain HTTP through the gateway: what ordinary clients need, and what malformed messages cost."""

import ast
import hashlib
import re

import pytest

# Sends each message on a connection of its own to the proxy, half-closes, and prints what came back.
SEND = """
import ast, os, socket, sys
port = int(os.environ["HTTP_PROXY"].rstrip("/").rpartition(":")[2])
for message in ast.literal_eval(sys.argv[1]):
    with socket.create_connection(("127.0.0.1", port)) as sock:
        sock.sendall(message)
        sock.shutdown(socket.SHUT_WR)
        print(sock.makefile("rb").read())
"""

GET = b"GET http://web.test/ HTTP/1.1\r\n"
POST = b"POST http://web.test/ HTTP/1.1\r\n"
TUNNEL = b"CONNECT web.test:80 HTTP/1.1\r\n\r\n"


@pytest.fixture
def web(world, web):
    world.reach({f"{name}:{port}": web.address for name in ("web.test", "evil.test") for port in (80, 443)})
    world.policy(network={"allow": ["web.test"]})
    return web


def send(world, *messages):
    lines = world.run("python3", "-c", SEND, repr(messages)).stdout.splitlines()
    return [ast.literal_eval(line) for line in lines]


def statuses(replies):
    return [[int(status) for status in re.findall(rb"HTTP/1\.1 (\d+) ", reply)] for reply in replies]


def curl(world, *arguments):
    return world.run("curl", "-sS", *arguments)


def test_requests_share_a_connection_whatever_their_replies_framing(world, web):
    paths = "chunked", "not-modified", "missing", "", "until-close", ""
    result = curl(world, "-w", "|%{num_connects} ", *(f"http://web.test/{path}" for path in paths))
    assert result.stdout == "in pieces|1 |0 no such page|0 web|0 all of it|0 web|0 "
    assert len(web.peers) == 2


def test_a_reply_to_head_keeps_its_length_and_has_no_body(world, web):
    [reply] = send(world, b"HEAD http://web.test/ HTTP/1.1\r\n\r\n" + GET + b"\r\n")
    assert reply == b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" * 2 + b"web"


def test_an_old_client_gets_no_chunks(world, web):
    [reply] = send(world, b"GET http://web.test/chunked HTTP/1.0\r\n\r\n")
    assert reply == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nin pieces"


@pytest.mark.parametrize("source", ["-T numbers", "-T - <numbers"], ids=["sized", "chunked"])
def test_a_large_upload_arrives_whole_after_its_go_ahead(world, web, source):
    upload = f"seq 2000000 >numbers; curl -sSi -H 'Expect: 100-continue' {source} http://web.test/digest"
    reply = world.run("sh", "-c", upload).stdout
    assert reply.startswith("HTTP/1.1 100 ") and (world.workspace / "numbers").stat().st_size > 14_000_000
    assert reply.endswith(hashlib.sha256((world.workspace / "numbers").read_bytes()).hexdigest())


def test_a_large_download_arrives_whole(world, web):
    result = curl(world, "-o/dev/null", "-w%{size_download}", "http://web.test/zeros/30000000")
    assert result.stdout == "30000000"


def test_a_websocket_carries_bytes_both_ways(world, web):
    upgrade = b"GET http://web.test/socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    [reply] = send(world, upgrade + b"\x81\0")
    assert reply.startswith(b"HTTP/1.1 101 ")
    assert reply.endswith(b"\r\n\r\nhello\x81\0bye")


def test_every_request_on_a_connection_is_judged(world, web):
    replies = send(world, GET + b"\r\n" + GET + b"\r\nGET http://evil.test/ HTTP/1.1\r\n\r\n")
    assert statuses(replies) == [[200, 200, 403]]
    assert len(web.requests) == 2


def test_the_server_hears_only_the_host_that_was_judged(world, web):
    replies = send(world, GET + b"Host: evil.test\r\nConnection: Host\r\nProxy-Connection: close\r\n\r\n",
                   TUNNEL + b"GET / HTTP/1.1\r\nHost: WEB.test:80\r\n\r\n",
                   TUNNEL + b"GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n",
                   TUNNEL + b"GET / HTTP/1.1\r\nHost: web.test\r\nHost: evil.test\r\n\r\n",
                   TUNNEL + b"GET http://evil.test/ HTTP/1.1\r\nHost: web.test\r\n\r\n")
    assert statuses(replies) == [[200], [200, 200], [200, 421], [200, 400], [200, 400]]
    assert [seen.headers.items() for seen in web.requests] == [[("Host", "web.test")]] * 2


@pytest.mark.parametrize("form", [b"CONNECT %s:443 HTTP/1.1\r\n\r\n", b"GET http://%s/ HTTP/1.1\r\n\r\n"])
def test_a_host_that_could_be_read_two_ways_is_refused(world, web, form):
    hosts = b"evil.test\0.web.test", b"web.test\0.evil.test", b"evil.test%00.web.test", b"web.test@evil.test"
    replies = send(world, *(form % host for host in hosts), form % b"web.test")
    assert statuses(replies) == [[400]] * len(hosts) + [[200]]
    assert [record["target"].partition(":")[0] for record in world.log("egress")] == ["web.test"] * 2


def test_a_malformed_request_costs_one_connection(world, web):
    malformed = {
        POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n": 400,
        POST + b"Content-Length: 0\r\nContent-Length: 5\r\n\r\n": 400,
        POST + b"A: b\nContent-Length: 5\r\n\r\n": 400,
        GET + b"A: " + b"x" * 70000 + b"\r\n\r\n": 431,
        b"GET / HTTP/1.1\r\nHost: web.test\r\n\r\n": 400,
        b"CONNECT web.test HTTP/1.1\r\n\r\n": 400,
        b"\x16\x03\x01": 400,
    }
    replies = send(world, *(message + GET + b"\r\n" for message in malformed), GET + b"\r\n")
    assert statuses(replies) == [[status] for status in malformed.values()] + [[200]]
    assert all(b"\r\n\r\nstint: " in reply for reply in replies[:-1])
    assert len(web.requests) == 1


@pytest.mark.parametrize("path", ["two-lengths", "not-http", "nothing"])
def test_a_malformed_reply_is_not_passed_on(world, web, path):
    assert curl(world, "-i", f"http://web.test/{path}").stdout.startswith("HTTP/1.1 502 ")


def test_a_reply_that_was_cut_short_does_not_look_whole(world, web):
    result = curl(world, "http://web.test/cut-short")
    assert (result.returncode, result.stdout) == (18, "half")


def test_a_stray_reply_answers_no_later_request(world, web):
    assert curl(world, "http://web.test/two-replies", "http://web.test/").stdout == "oneweb"


def test_an_early_reply_reaches_a_client_that_is_still_sending(world, web):
    endless = "-H", "Expect: 100-continue", "-T", "/dev/zero"
    reply = curl(world, "-i", *endless, "http://web.test/too-large").stdout
    assert reply.startswith("HTTP/1.1 413 ")
    assert "Connection: close" in reply
