"""100 runs at once, in one checkout and on one log. Each fetches, then starts 20 programs."""

from bench.scale.growth import METER, STINT, Growth, metered, status_mib, usage_of
from harness import World
from harness.processes import descendants
from standins.forge import Forge

RUNS = 100
SCRIPT = "git ls-remote origin >/dev/null; echo $?; cat; for n in $(seq 20); do /bin/true; done"


def measure(growth: Growth, world: World, count: int) -> None:
    meter = world.spawn(*METER, str(count), STINT, "run", "--quiet", "--", "sh", "-c", SCRIPT)
    assert meter.stdout
    if any(meter.stdout.readline() != "0\n" for _ in range(count)):
        raise RuntimeError(f"a run could not fetch: {world.finish(meter).stderr}")
    # The programs' own pages are shared, and count for none of them.
    held = sum(status_mib(pid, "RssAnon") for pid in descendants(meter.pid))
    listing = usage_of(world, STINT, "ps", rounds=3)
    done = world.finish(meter)
    if done.returncode != 0:
        raise RuntimeError(f"a run failed: {done.stderr}")
    growth.add("all the runs, with their commands", metered(done.stderr)._replace(peak_mib=held))
    growth.add("stint ps", listing)


def run(world: World, forge: Forge) -> None:
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    # This makes the gateway's CA.
    world.sh(SCRIPT, check=True)
    growth = Growth(RUNS, "runs")
    for size in growth.sizes:
        measure(growth, world, size)
    growth.print()
    world.stint("log", "verify", check=True)
    if {len(world.log(event)) for event in ("issue", "revoke", "run.end")} != {1 + sum(growth.sizes)}:
        raise RuntimeError("not every run has its records")
