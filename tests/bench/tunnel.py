"""curl to nginx through the gateway's tunnel, through sandbox-runtime's, and directly."""

import os
import time
from dataclasses import dataclass

from bench import nginx, sandbox_runtime
from bench.measure import interleaved, rounds_or, verdict
from harness import World
from harness.world import Session
from standins.forge import Forge

ROUNDS = rounds_or(5)
LARGE = int(os.environ.get("STINT_BENCH_MIB", "512")) << 20
SMALL = 1024
# With a proxy, each connection is a CONNECT. Neither sandbox's own variables would send loopback that way.
CURL = "curl -sS --fail --proxytunnel --noproxy '' --cacert ca.pem -o /dev/null -w '%{size_download}\\n'"


@dataclass(frozen=True)
class Fetch:
    """One curl in a shell that is running already, so that no sandbox's start is counted."""

    shell: Session
    arguments: str
    size: int

    def seconds(self) -> float:
        start = time.perf_counter()
        output = self.shell.sh(f"{CURL} {self.arguments} >sizes && cat sizes", check=True).stdout
        elapsed = time.perf_counter() - start
        if sum(map(int, output.split())) != self.size:
            raise RuntimeError(f"curl {self.arguments} did not get {self.size} bytes")
        return elapsed


def small(url: str, count: int, connection: str) -> tuple[str, int]:
    return f"-H 'Connection: {connection}' '{url}/small?[1-{count}]'", count * SMALL


def serve_files(world: World, forge: Forge) -> nginx.Nginx:
    world.write("files/small", b"x" * SMALL)
    os.truncate(world.write("files/large", b""), LARGE)
    world.write(world.workspace / "ca.pem", forge.authority.pem)
    chain = world.write("nginx/chain.pem", "".join(forge.authority.issue("127.0.0.1")))
    return nginx.start(world, chain, chain, f"root {world.home}/files; sendfile on;")


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    server = serve_files(world, forge)
    ports = [server.tls_port, server.plain_port]
    world.policy(network={"allow": [f"127.0.0.1:{port}" for port in ports]})
    shells = {
        "direct": Session(world, world.spawn("sh")),
        "stint": world.session(),
        "sandbox-runtime": Session(world, world.spawn(*sandbox_runtime.wrapper(world, ports), "sh")),
    }
    secure, plain = f"https://127.0.0.1:{server.tls_port}", f"http://127.0.0.1:{server.plain_port}"
    jobs = {
        f"{LARGE >> 20} MiB, with TLS": (f"{secure}/large", LARGE),
        f"{LARGE >> 20} MiB, with no cipher": (f"{plain}/large", LARGE),
        "1,000 requests for 1 KiB on one connection, with TLS": small(secure, 1000, "keep-alive"),
        "1,000, each on a new connection, with no cipher": small(plain, 1000, "close"),
        "100, each on a new connection, with TLS": small(secure, 100, "close"),
    }
    # This starts the gateway, and brings the file into the page cache.
    for shell in shells.values():
        Fetch(shell, f"{plain}/large", LARGE).seconds()
    for job, (arguments, size) in jobs.items():
        print(f"  {job}:")
        fetches = {name: Fetch(shell, arguments, size) for name, shell in shells.items()}
        direct, stint, peer = interleaved(fetches, ROUNDS, warm_up=0).values()
        verdict("stint's speed / sandbox-runtime's", peer / stint, bar=1, at_least=True)
        verdict("stint's speed / direct", direct / stint, goal=0.9, at_least=True)
    for shell in shells.values():
        shell.end()
