"""Opaque streams through CONNECT, the limit on connections, and the process that serves them."""

import re
import socket
import struct
from pathlib import Path

import pytest

from harness.processes import descendants_named
from standins.web import Echo, Listener

PRELUDE = """
import os, resource, socket, threading
from concurrent.futures import ThreadPoolExecutor
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

def proxy():
    port = int(os.environ["HTTP_PROXY"].rstrip("/").rpartition(":")[2])
    return socket.create_connection(("127.0.0.1", port))

def tunnel(early=b""):
    sock = proxy()
    sock.sendall(b"CONNECT echo.test:443 HTTP/1.1\\r\\n\\r\\n" + early)
    head = b""
    while not head.endswith(b"\\r\\n\\r\\n"):
        head += sock.recv(1) or b" closed\\r\\n\\r\\n"
    if not head.startswith(b"HTTP/1.1 200 "):
        raise ConnectionError(head.decode() + sock.makefile().read())
    return sock

def rest(sock):
    sock.shutdown(socket.SHUT_WR)
    return sock.makefile("rb").read()
"""


def run_against(world, server, script):
    with server:
        world.policy(network={"allow": ["echo.test"], "connect_to": {"echo.test:443": server.address}})
        result = world.run("python3", "-c", PRELUDE + script)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_early_bytes_and_a_half_close_both_arrive(world):
    assert run_against(world, Echo(), "print(rest(tunnel(b'early')).decode())") == "helloearlybye"


def test_urgent_data_does_not_stall_a_stream(world):
    script = """
sock = tunnel()
sock.send(b"a!", socket.MSG_OOB)
sock.sendall(b"b")
print(rest(sock).decode())
"""
    assert run_against(world, Echo(), script) == "helloabbye"


def test_a_reset_is_not_turned_into_a_clean_end(world):
    def reset(sock):
        sock.recv(1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.close()

    script = """
sock = tunnel()
sock.sendall(b"x")
try:
    print(sock.recv(1))
except ConnectionResetError:
    print("reset")
"""
    assert run_against(world, Listener(reset), script) == "reset"


@pytest.mark.parametrize("stalled", [0, 24], ids=["alone", "beside-stalled-ones"])
def test_a_large_stream_arrives_unchanged(world, stalled):
    script = f"""
# These never read, so each soon holds one of the gateway's few pipes.
for _ in range({stalled}):
    threading.Thread(target=tunnel().sendall, args=(bytes(64 << 20),), daemon=True).start()
data = os.urandom(32 << 20)
sock = tunnel()
with ThreadPoolExecutor() as pool:
    back = pool.submit(sock.makefile("rb").read)
    sock.sendall(data)
    sock.shutdown(socket.SHUT_WR)
    print(back.result() == b"hello" + data + b"bye")
"""
    assert run_against(world, Echo(), script) == "True"


def test_hundreds_of_tunnels_keep_their_bytes_apart(world):
    script = """
socks = [tunnel(b"%d" % n) for n in range(400)]
print(all(rest(sock) == b"hello%dbye" % n for n, sock in enumerate(socks)))
"""
    assert run_against(world, Echo(), script) == "True"


def test_a_client_over_the_limit_is_told_so_and_the_others_go_on(world):
    script = """
held = []
try:
    while len(held) < 3000:
        held += [proxy() for _ in range(15)]
        held.append(last := tunnel())
except ConnectionError as error:
    print(error)
print(rest(last).decode())
"""
    output = run_against(world, Echo(), script)
    assert output.startswith("HTTP/1.1 503 ")
    assert "connections open, which is its limit" in output
    assert output.endswith("hellobye")


def test_the_running_gateway_is_confined(world):
    session = world.session()
    assert "stint: the request is malformed" in session.sh('curl -sS -X "?" http://a.test/').stdout
    [gateway] = descendants_named(session.process.pid, "stint-gateway")
    [broker] = descendants_named(session.process.pid, "stint-broker")

    def status(pid, field):
        return int(re.search(rf"^{field}:\s(\w+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1], 16)

    assert status(gateway, "Seccomp_filters") == status(broker, "Seccomp_filters") + 1
    assert (status(gateway, "NoNewPrivs"), status(gateway, "CapPrm")) == (1, 0)
    # The kernel gives root the entries of a process that cannot be dumped or traced.
    assert Path(f"/proc/{gateway}/status").stat().st_uid == 0
