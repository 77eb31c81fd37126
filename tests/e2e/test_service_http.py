"""The service's HTTPS: TLS, the open routes, and requests that are slow, huge or malformed."""

import contextlib
import json
import re
import select
import socket
import ssl
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import wait_until
from harness.service import DESCRIBED, DESCRIPTION_FILE, FORM, Service
from harness.tools import SANITIZED
from standins import pki
from standins.openapi import follow

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: sts.test\r\n\r\n"
POST = b"POST /v1/token HTTP/1.1\r\nHost: sts.test\r\nContent-Type: " + FORM.encode() + b"\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), pki.Authority()) as service:
        service.settings(request_timeout="10m")
        service.start()
        yield service


def rest_of(sock):
    """Everything up to the end of the connection."""
    received = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while piece := sock.recv(65536):
            received += piece
    return received


def statuses(received):
    return [int(code) for code in re.findall(rb"^HTTP/1.1 (\d+)", received, re.M)]


REFUSED = {
    "not HTTP": (b"\x16\x03\x01\x00\x00\r\n\r\n", 400),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
    "bare line feeds": (b"GET /healthz HTTP/1.1\nHost: x\n\n", 400),
    "a folded header": (POST + b"X: a\r\n b\r\n\r\n", 400),
    "a NUL in a header": (POST + b"X: a\0b\r\n\r\n", 400),
    "two lengths": (POST + b"Content-Length: 0\r\nContent-Length: 40\r\n\r\n", 400),
    "a length and chunks": (POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
    "a negative length": (POST + b"Content-Length: -1\r\n\r\n", 400),
    "a bad chunk": (CHUNKED + b"zz\r\n", 400),
    "a huge length, before any body": (POST + b"Content-Length: 99999999999\r\n\r\n", 413),
    "huge chunks": (CHUNKED + b"fffff\r\n" + b"x" * 40000, 413),
    "chunks that are all framing": (CHUNKED + (b"1;" + b"x" * 1000 + b"\r\nx\r\n") * 120, 413),
    "a huge header": (POST + b"X: " + b"x" * 40000, 431),
    "a huge target": (b"GET /" + b"x" * 40000, 431),
    "too many headers": (POST + b"X: x\r\n" * 300 + b"\r\n", 431),
    "blank lines without end": (b"\r\n" * 20000, 431),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_bad_request_is_refused_and_nothing_after_it_is_read(running, kind):
    request, status = REFUSED[kind]
    with running.dial() as sock:
        sock.sendall(request + HEALTH * (status == 400))
        received = rest_of(sock)
    assert statuses(received) == [status]
    assert json.loads(received.partition(b"\r\n\r\n")[2])["request_id"].startswith("req_")


def test_unknown_routes_methods_and_bodies(running):
    for path in ["/", "/healthz/", "//healthz", "/v1/../healthz", "/HEALTHZ", "/healthzx", "/sts/exchange"]:
        assert running.request("GET", path).status == 404
    wrong = running.request("GET", "/v1/token")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
    connection = running.connect()
    for kind, body, status in [
        ("text/xml", "<x/>", 415),
        ("application/json", "[", 400),
        (FORM, "a=%z", 400),
    ]:
        connection.request("POST", "/v1/token", body, {"Content-Type": kind})
        with connection.getresponse() as reply:
            assert reply.status == status and reply.headers["Cache-Control"] == "no-store" and reply.read()
    connection.close()


def test_pipelined_chunked_and_piecemeal_requests(running):
    chunks = CHUNKED + b"b\r\ngrant_type=\r\n1\r\nx\r\n0\r\n\r\n"
    with running.dial() as sock:
        for byte in chunks:
            sock.sendall(bytes([byte]))
        sock.sendall(HEALTH * 200 + HEALTH.replace(b"GET", b"HEAD") + b"GET /readyz HTTP/1.0\r\n\r\n")
        received = rest_of(sock)
    assert statuses(received) == [400, *[200] * 200, 405, 200]
    assert b"unsupported_grant_type" in received and b"another method" not in received


def test_a_client_that_expects_100_continue_gets_it(running):
    with running.dial() as sock:
        sock.sendall(POST + b"Content-Length: 1\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n")
        assert statuses(sock.recv(100)) == [100]
        sock.sendall(b"x")
        assert statuses(rest_of(sock)) == [400]


def test_plaintext_gets_no_answer(running):
    with socket.create_connection(("127.0.0.1", running.port), 60) as sock:
        sock.sendall(HEALTH)
        assert b"HTTP" not in rest_of(sock)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_only_recent_tls_is_spoken(running):
    def client(version, ciphers):
        context = running.authority.client_context()
        context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        return context

    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        assert running.request("GET", "/healthz", tls=client(version, "ALL")).status == 200
    for version, ciphers in [
        (ssl.TLSVersion.TLSv1_1, "ALL"),
        (ssl.TLSVersion.TLSv1_2, "ECDHE-ECDSA-AES128-SHA"),
    ]:
        with pytest.raises(ssl.SSLError, match="ALERT"):
            running.dial(client(version, ciphers))


def test_behind_a_proxy_is_plain_and_records_the_proxys_client(service):
    def recorded_peer():
        service.start()
        forwarded = {"X-Forwarded-For": "203.0.113.9, 198.51.100.7"}
        peer = service.refusal(service.request("GET", "/v1/loans", headers=forwarded))["peer"]
        service.stop()
        return peer

    assert recorded_peer() == "127.0.0.1"
    service.settings(tls=None, behind_proxy=True)
    service.tls = None
    assert recorded_peer() == "198.51.100.7" and "listening on http://" in service.said()


def test_the_deadline_is_for_the_whole_request(service):
    service.settings(request_timeout="1s", tls=None, behind_proxy=True)
    service.tls = None
    service.start()

    def dribble(start):
        with service.dial() as sock, contextlib.suppress(ConnectionError):
            sock.sendall(start)
            while not select.select([sock], [], [], 0.1)[0]:
                sock.sendall(b"x")
            return statuses(rest_of(sock))

    # A client that is too slow even to begin is only closed.
    assert wait_until(lambda: dribble(POST + b"X: ")) == [408]
    assert wait_until(lambda: dribble(POST + b"Content-Length: 30000\r\n\r\n")) == [408]
    service.settings(request_timeout=None)
    service.reload()
    assert service.metric("stint_connections_slow_total") >= 2


def test_a_handshake_that_never_ends_is_closed(service):
    service.settings(request_timeout="1s")
    service.start()
    with socket.create_connection(("127.0.0.1", service.port), 60) as sock:
        sock.sendall(b"\x16\x03\x01\x02\x00")
        assert rest_of(sock) == b""


def test_a_client_that_never_reads_is_closed(service):
    service.settings(request_timeout="1s", tls=None, behind_proxy=True)
    service.tls = None
    service.start()
    with service.dial() as sock, pytest.raises(ConnectionError):
        while True:
            sock.sendall(HEALTH.replace(b"healthz", b"metrics") * 1000)


def test_held_connections_shut_nobody_out_and_take_bounded_memory(service):
    service.settings(connections=20, request_timeout="10m")
    service.start()

    def resident_kib():
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[0])

    assert service.request("GET", "/healthz").status == 200
    before = resident_kib()
    with contextlib.ExitStack() as held:
        socks = [None] * 200
        for number in range(len(socks)):
            socks[number] = held.enter_context(service.dial())
            socks[number].sendall(
                POST + b"X: " + b"x" * 30000 + b"\r\nContent-Length: 32000\r\n\r\n" + bytes(31000)
            )
        assert service.metric("stint_connections_open") <= 20
        assert service.metric("stint_connections_evicted_total") >= 180 and rest_of(socks[0]) == b""
        # The sanitizers keep what is freed.
        assert SANITIZED or resident_kib() - before < 8000


def test_a_low_limit_on_open_files_lowers_the_cap(service):
    service.start("prlimit", "--nofile=64")
    assert "room for only 32 connections" in service.said()
    with contextlib.ExitStack() as held:
        for _ in range(80):
            held.enter_context(socket.create_connection(("127.0.0.1", service.port), 60))
        assert service.loans(service.issuer.token()).status == 200


def test_health_readiness_and_discovery(service):
    service.settings(login={"issuer": service.issuer.url, "client_id": "stint-cli"})
    service.start()
    assert [service.request("GET", path).body for path in ("/healthz", "/readyz")] == [b"ok\n", b"ready\n"]
    assert service.request("GET", "/.well-known/stint").json() == {
        "v": 1,
        "audience": "sts.test",
        "login": {
            "issuer": service.issuer.url,
            "client_id": "stint-cli",
            "scopes": ["openid", "offline_access"],
        },
    }


def test_metrics_are_read_by_prometheus_and_name_no_caller(service, forge):
    forge.add_repo("acme/api")
    service.start()
    assert [service.exchange(token).status for token in (service.issuer.token(), "bad", "bad")] == [
        200,
        400,
        400,
    ]
    service.request("GET", "/acme")
    text = service.request("GET", "/metrics").body.decode()
    families = {family.name: family for family in text_string_to_metric_families(text)}
    replies = {
        (s.labels["route"], s.labels["code"]): s.value for s in families["stint_http_requests"].samples
    }
    assert replies == {("/v1/token", "200"): 1, ("/v1/token", "400"): 2, ("none", "404"): 1}
    buckets = [s.value for s in families["stint_http_request_duration_seconds"].samples if "le" in s.labels]
    assert buckets == sorted(buckets) and buckets[-1] == 4
    assert families["stint_issuer_key_fetches"].samples[0].value == 1
    assert all(family.type != "unknown" for family in families.values()) and "acme" not in text


def test_every_route_in_the_openapi_file_is_served(service):
    document = DESCRIPTION_FILE.read_text()
    assert all(follow(json.loads(document), name) for name in re.findall(r'"\$ref": "(.*?)"', document))
    service.settings(octo_sts=True)
    service.start()
    for path, operations in DESCRIBED.items():
        for method in operations:
            assert service.request(method.upper(), path).status not in (404, 405), path
