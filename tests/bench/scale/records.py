"""A log of 10,000,000 records, in runs of 1,000, rotated as it is by default."""

import hashlib
import shutil
import time
from collections.abc import Iterator

from bench.scale.growth import STINT, Growth, usage_of
from harness import World
from harness.chain import FIRST_PREV, folder
from standins.forge import Forge

RECORDS = 10_000_000
IN_A_RUN = 1000
ROTATE_SIZE = 64 << 20


def one_run() -> Iterator[str]:
    """What follows each record's stamps."""
    yield '"run.start","user":"dev","host":"box","workspace":"/src/api","command":["make"],"repos":[]'
    for number in range(IN_A_RUN - 3):
        argv = f'["cc","-O2","-c","src/file{number}.c"]'
        yield f'"exec","program":"/usr/bin/cc","argv":{argv},"cwd":"/src/api","pid":{number + 2},"ppid":1'
    yield '"deny","what":"connect","target":"example.com:443","rule":"network.allow"'
    yield '"run.end","status":0'


def write_log(world: World, count: int) -> str:
    """Returns the last run's id. harness.chain would take three times as long."""
    shutil.rmtree(world.state, ignore_errors=True)
    folder(world).mkdir(parents=True)
    bodies = [body.encode() for body in one_run()]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()).encode()
    stamped = b'{"v":1,"seq":%d,"time":"%b","prev":"%b","run":"%016x","event":%b}'
    prev = FIRST_PREV.encode()
    for first in range(1, count, IN_A_RUN):
        if world.log_file.exists() and world.log_file.stat().st_size >= ROTATE_SIZE:
            world.log_file.rename(folder(world) / f"{first - 1:020}.jsonl")
        lines = []
        for seq, body in enumerate(bodies, first):
            lines.append(stamped % (seq, now, prev, first, body))
            prev = hashlib.sha256(lines[-1]).hexdigest().encode()
        with world.log_file.open("ab") as log:
            log.write(b"\n".join(lines) + b"\n")
    return f"{first:016x}"


def run(world: World, forge: Forge) -> None:
    growth = Growth(RECORDS, "records")
    for size in growth.sizes:
        last = write_log(world, size)
        world.stint("log", "checkpoint", check=True)
        growth.add("stint log verify", usage_of(world, STINT, "log", "verify"))
        growth.add("stint report RUN", usage_of(world, STINT, "report", last))
        growth.add("stint log --run RUN", usage_of(world, STINT, "log", "--run", last))
        growth.add("stint log --event deny", usage_of(world, STINT, "log", "--event", "deny"))
        growth.add("a run of true", usage_of(world, STINT, "run", "--", "true", rounds=9))
    growth.print()
