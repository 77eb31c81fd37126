"""The memory (PSS) of all the processes of an idle run, beside those of sandbox-runtime."""

import re
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from bench import sandbox_runtime
from bench.measure import rounds_or, verdict
from bench.tunnel import CURL, serve_files
from harness import BIN, World
from harness.processes import descendants, descendants_named
from harness.tools import BWRAP
from harness.world import Session
from standins.forge import Forge

ROUNDS = rounds_or(5)
SETTLE_S = 1
# The kernel shows the PSS of an undumpable process only to the owner of its user namespace.
OWNED = [BWRAP, "--unshare-user", "--die-with-parent", "--dev-bind", "/", "/"]
STAGES = ["Before any connection", "After the network has been used"]

Sizes = dict[str, float]


def idle_sizes(shell: Session) -> Sizes:
    """Megabytes, summed over every process but the namespace's holder. The idle shell counts on each side."""
    time.sleep(SETTLE_S)
    texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in descendants(shell.process.pid)]
    return {
        kind: sum(map(int, re.findall(rf"^{kind}: +(\d+) kB", "".join(texts), re.M))) * 1024 / 1e6
        for kind in ("Pss", "Rss")
    } | {"processes": len(texts)}


def observe(world: World, wrapper: Sequence[str | Path], work: str, starts: str | None) -> list[Sizes]:
    """One for each of STAGES. Only one sandbox is alive at a time, so that none shares the other's pages."""
    shell = Session(world, world.spawn(*OWNED, *wrapper, "sh"))
    before = idle_sizes(shell)
    shell.sh(work, check=True)
    after = idle_sizes(shell)
    if starts and not descendants_named(shell.process.pid, starts):
        raise RuntimeError(f"{starts} is not running")
    shell.end()
    return [before, after]


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    port = serve_files(world, forge).tls_port
    world.policy(network={"allow": [f"127.0.0.1:{port}"]})
    request = f"{CURL} https://127.0.0.1:{port}/small"
    sides: dict[str, tuple[Sequence[str | Path], str, str | None]] = {
        "sandbox-runtime": (sandbox_runtime.wrapper(world, [port]), request, None),
        # The fetch has the broker mint a token, and the gateway end TLS.
        "stint run": ([BIN / "stint", "run", "--"], f"{request} && git fetch", "stint-gateway"),
    }
    seen: dict[str, list[list[Sizes]]] = {name: [] for name in sides}
    for number in range(ROUNDS):
        for name in sides if number % 2 else reversed(sides):
            seen[name].append(observe(world, *sides[name]))

    for index, stage in enumerate(STAGES):
        print(f"  {stage}:")
        pss = {}
        for name, rounds in seen.items():
            pss[name], rss, count = (
                statistics.median(sizes[index][kind] for sizes in rounds)
                for kind in ("Pss", "Rss", "processes")
            )
            print(f"  {name:<28} {pss[name]:8.1f} MB   ({count:g} processes; RSS {rss:.1f}; {ROUNDS} rounds)")
        verdict("stint run / sandbox-runtime", pss["stint run"] / pss["sandbox-runtime"], bar=0.25, goal=0.1)
