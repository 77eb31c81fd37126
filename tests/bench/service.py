"""Exchanges at `stint serve` under wrk, beside nginx. STINT_BENCH_SECONDS sets a round's length."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from bench import nginx
from bench.measure import rounds_or, verdict
from bench.transfer import peak_mb, processor_seconds
from harness import World
from harness.service import FORM, Service, exchange_form
from standins.forge import Forge

SECONDS = int(os.environ.get("STINT_BENCH_SECONDS", "4"))
ROUNDS = rounds_or(3)
CONNECTIONS = 64
MINTERS = 8
CALLERS = 100
# More than the service's cache holds, so that in turn each is verified anew.
UNCACHED_TOKENS = 4000

SCRIPT = """
local requests, at = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format("POST", "/v1/token", {["Content-Type"] = "%s"}, body)
  end
end
function request()
  at = at %% #requests + 1
  return requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99), e.connect + e.read + e.write + e.status)
end
"""

# The claims of a job at GitHub Actions, so that tokens have their usual size.
JOB = {
    **dict.fromkeys(
        ["workflow_ref", "job_workflow_ref"], "acme/api/.github/workflows/ci.yml@refs/heads/main"
    ),
    **dict.fromkeys(["sha", "workflow_sha", "job_workflow_sha"], "0" * 40),
    **dict.fromkeys(
        ["actor_id", "repository_id", "repository_owner_id", "run_number", "run_attempt"], "1234567"
    ),
    **{
        "actor": "dev",
        "event_name": "push",
        "ref": "refs/heads/main",
        "ref_protected": "true",
        "ref_type": "branch",
    },
    **{"repository_owner": "acme", "repository_visibility": "private", "runner_environment": "github-hosted"},
}


@dataclass
class Load:
    name: str
    port: int
    pid: int
    bodies: Path
    connections: int = CONNECTIONS


@dataclass
class Result:
    count: int
    rate: float
    p99_ms: float
    processor_us: float


def measure(world: World, load: Load) -> Result:
    script = world.write("exchange.lua", SCRIPT % FORM)
    before = processor_seconds(load.pid)
    options = ["-t1", f"-c{load.connections}", f"-d{SECONDS}", "--timeout=60s", "-s", str(script)]
    done = world.outside("wrk", *options, f"https://127.0.0.1:{load.port}", "--", load.bodies, check=True)
    count, duration_us, p99_us, errors = map(float, done.stdout.splitlines()[-1].split())
    if errors or not count:
        raise RuntimeError(f"{load.name}: not every request was granted:\n{done.stdout}")
    used = processor_seconds(load.pid) - before
    return Result(int(count), count / duration_us * 1e6, p99_us / 1000, used / count * 1e6)


def start_nginx(world: World, service: Service, reply: str, bodies: Path) -> Load:
    location = f"default_type application/json; return 200 '{reply}';"
    server = nginx.start(world, service.certificate_file, service.tls_key_file, location)
    return Load("nginx, a static reply", server.tls_port, server.pid, bodies)


def report(name: str, results: list[Result]) -> float:
    rates = [result.rate for result in results]
    print(
        f"  {name:<38} {statistics.median(rates):7.0f} /s ({min(rates):.0f} to {max(rates):.0f}), "
        f"p99 {statistics.median(result.p99_ms for result in results):6.1f} ms, "
        f"{statistics.median(result.processor_us for result in results):5.0f} us of processor each"
    )
    return statistics.median(rates)


def count_records(service: Service) -> int:
    """Of tokens that were released, in the log and in its rotated files."""
    total = 0
    for path in service.world.state.rglob("*.jsonl"):
        with path.open("rb") as file:
            total += sum(b'"event":"lend"' in line or b'"event":"issue"' in line for line in file)
    return total


def compare(world: World, service: Service) -> None:
    key = service.issuer.add_key("RS256")
    tokens = [
        service.issuer.token(key, **JOB, run_id=str(number % CALLERS), exp=2**32)
        for number in range(UNCACHED_TOKENS)
    ]

    def bodies(name: str, some: list[str], **parameters: str) -> Path:
        return world.write(
            name, "".join(urlencode(exchange_form(token, **parameters)) + "\n" for token in some)
        )

    service.start()
    assert service.process
    port, pid = service.port, service.process.pid
    reply = [service.exchange(token) for token in tokens[:CALLERS]][-1].body.decode().strip()
    held = Load("stint, a held lease", port, pid, bodies("held", tokens[:CALLERS]))
    peer = start_nginx(world, service, reply, held.bodies)
    uncached = Load("stint, the same, each token a new one", port, pid, bodies("new", tokens))
    fresh = Load(
        "stint, fresh mints from the stand-in", port, pid, bodies("fresh", tokens, fresh="true"), MINTERS
    )

    results: dict[str, list[Result]] = {load.name: [] for load in (peer, held, uncached, fresh)}
    for number in range(ROUNDS):
        for load in (peer, held) if number % 2 else (held, peer):
            results[load.name].append(measure(world, load))
    held_mb = peak_mb(pid)
    for load in (uncached, fresh):
        results[load.name] = [measure(world, load) for _ in range(ROUNDS)]

    print(
        f"  {CALLERS} callers, {CONNECTIONS} connections ({MINTERS} to mint), {ROUNDS} rounds of {SECONDS} s"
    )
    rates = {name: report(name, values) for name, values in results.items()}
    verdict("a held lease / nginx", rates[held.name] / rates[peer.name], bar=0.25, goal=0.5, at_least=True)
    print(
        f"  peak memory: {held_mb:.1f} MB with held leases, {peak_mb(pid):.1f} MB in all; "
        f"nginx {peak_mb(peer.pid):.1f} MB"
    )
    service.stop()
    replies = sum(result.count for load in (held, uncached, fresh) for result in results[load.name])
    records = count_records(service)
    print(f"  {replies} replies, {records} records")
    if records < replies:
        raise RuntimeError("some tokens were released without a record")


def run(world: World, forge: Forge) -> None:
    forge.add_repo("acme/api")
    with Service(world.root / "service", forge.authority) as service:
        service.use_forge(forge, repos=["${claims.repository}"], ttl="55m")
        service.settings(limits=dict.fromkeys(["requests", "mints", "app_mints"], 10**9))
        compare(world, service)
