"""A large push and clone through the gateway's rules, beside direct ones. STINT_BENCH_MIB sets the size."""

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import verdict
from harness import World
from harness.processes import descendants_named
from standins.forge import Forge, Repo, git_http

SIZE_MIB = int(os.environ.get("STINT_BENCH_MIB", "1024"))
ROUNDS = int(os.environ.get("STINT_BENCH_ROUNDS", "7"))
FILE_MIB = 4
GATEWAY_BAR_MB = 32
READY = "clone, pack ready"


def fill(world: World, source: Path) -> None:
    """One commit of random files. No time goes into a search for deltas, which would hide the gateway's."""
    world.git("init", "-q", "--bare", source)
    world.git("-C", source, "config", "pack.window", "0")
    world.git("-C", source, "config", "fastimport.unpackLimit", "0")
    importer = world.spawn("git", "-C", source, "fast-import", "--quiet", "--depth=0", text=False,
                           errors=None,
                           stdout=subprocess.DEVNULL, stderr=None)
    assert importer.stdin
    stream = importer.stdin.fileno()
    with open(stream, "wb", closefd=False) as script:
        script.write(b"commit refs/heads/large\ncommitter T <t@example.test> 0 +0000\ndata 0\n")
        for number in range(SIZE_MIB // FILE_MIB):
            script.write(b"M 100644 inline %d\ndata %d\n%b\n" % (number, FILE_MIB << 20,
                                                                 os.urandom(FILE_MIB << 20)))
    world.finish(importer).check_returncode()


def forget(repo: Repo) -> None:
    repo.git("update-ref", "-d", "refs/heads/large")
    for file in (repo.path / "objects" / "pack").iterdir():
        file.unlink()


@contextlib.contextmanager
def ready_pack(world: World, repo: Repo) -> Iterator[None]:
    """The forge sends a pack that it has made already: a real one does not pack on its client's cores."""
    pack = world.root / "ready.pack"
    if not pack.exists():
        world.outside("sh", "-c", f"git -C {repo.path} pack-objects -q --all --stdout >{pack}", check=True)
    git_http.SETTINGS.append(f"uploadpack.packObjectsHook=cat >/dev/null; cat {pack}; :")
    try:
        yield
    finally:
        git_http.SETTINGS.pop()


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge, deliver=None)
    repo = world.checkout(forge)
    repo.git("config", "receive.unpackLimit", "1")
    repo.git("config", "pack.window", "0")
    scratch = world.root / "scratch"
    fill(world, scratch / "source")
    token = forge.mint(forge.installation("acme"), [repo], {"contents": "write"}).value
    clone = f"git clone -q --bare $URL {scratch}/c"
    scripts = {"push": f"git -C {scratch}/source push -q $URL large", "clone": clone, READY: clone}
    peaks, costs = [], []

    def direct(script: str) -> None:
        url = repo.url.replace("://", f"://x-access-token:{token}@")
        world.outside("sh", "-c", script, env={**forge.client_env, "URL": url}, check=True, timeout=None)

    def wrapped(script: str) -> None:
        session = world.session(flags=["--write", scratch])
        session.sh(f"URL={repo.url}; {script}", check=True)
        (gateway,) = descendants_named(session.process.pid, "stint-gateway")
        peaks.append(peak_mb(gateway))
        costs.append(processor_seconds(gateway))
        session.end()

    def timed(name: str, way: Callable[[str], None]) -> float:
        if name == "push":
            forget(repo)
        shutil.rmtree(scratch / "c", ignore_errors=True)
        with ready_pack(world, repo) if name == READY else contextlib.nullcontext():
            os.sync()
            start = time.perf_counter()
            way(scripts[name])
            return time.perf_counter() - start

    # The two of a pair run back to back, in alternating order, since a machine's speed drifts.
    times: dict[tuple[str, str], list[float]] = {}
    for number in range(ROUNDS):
        for name in scripts:
            for way in (direct, wrapped) if number % 2 else (wrapped, direct):
                times.setdefault((name, way.__name__), []).append(timed(name, way))

    for (name, how), values in sorted(times.items()):
        print(f"  {f'{SIZE_MIB} MiB {name}, {how}':<38} {statistics.median(values):7.2f} s   "
              f"({min(values):.2f} to {max(values):.2f}; {ROUNDS} rounds)")
    for name in scripts:
        ratios = [inside / outside for inside, outside in zip(times[name, "wrapped"], times[name, "direct"])]
        print(f"  {name}, each pair:", *(f"{ratio:.2f}" for ratio in ratios))
        verdict(f"{name}, wrapped / direct", statistics.median(ratios), bar=1.15, goal=1.03)
    print(f"  the gateway's processor time for one transfer: {min(costs):.2f} to {max(costs):.2f} s")
    print(f"  the gateway's peak memory: {max(peaks):.1f} MB; the bar is {GATEWAY_BAR_MB} MB: "
          f"{'met' if max(peaks) <= GATEWAY_BAR_MB else 'NOT MET'}")
