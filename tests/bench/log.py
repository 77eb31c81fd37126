"""`log verify` and `report` on a million records: memory at two sizes, and time beside sha256sum and jq."""

import shutil
from collections.abc import Iterator
from typing import Any

from bench.measure import Command, interleaved, verdict
from harness import BIN, World
from harness.chain import chained
from standins.forge import Forge

RECORDS = 1_000_000
RUN = "0123456789abcdef"


def one_run(count: int) -> Iterator[dict[str, Any]]:
    """The report's worst case: all records are of its run, and no two are alike."""
    yield {
        "run": RUN,
        "event": "run.start",
        "user": "dev",
        "host": "box",
        "workspace": "/src/api",
        "command": ["make"],
        "repos": [],
    }
    for number in range(count - 2):
        if number % 20:
            argv = ["cc", "-O2", "-c", f"src/file{number}.c"]
            fields = {
                "event": "exec",
                "program": "/usr/bin/cc",
                "argv": argv,
                "cwd": "/src/api",
                "pid": number + 2,
                "ppid": 1,
            }
        elif number % 40:
            fields = {
                "event": "egress",
                "target": f"h{number}.example.org:443",
                "rule": "network.allow",
                "decision": "allow",
            }
        else:
            fields = {
                "event": "deny",
                "what": "connect",
                "target": f"h{number}.example.com:443",
                "rule": "network.allow",
                "reason": "it is not an allowed host and port",
            }
        yield {"run": RUN, **fields}
    yield {"run": RUN, "event": "run.end", "status": 0}


def peak_kib(world: World, argv: list[str]) -> int:
    """By time(1): a child of this process would start from Python's own peak."""
    return int(world.outside("/usr/bin/time", "-f", "%M", *argv, check=True).stderr.split()[-1])


def run(world: World, forge: Forge) -> None:
    world.policy(audit={"rotate_size": "100GiB"})
    ours = {
        "stint log verify": [str(BIN / "stint"), "log", "verify"],
        "stint report": [str(BIN / "stint"), "report", RUN],
    }
    peaks: dict[str, list[int]] = {name: [] for name in ours}
    for count in (RECORDS // 10, RECORDS):
        shutil.rmtree(world.state, ignore_errors=True)
        with world.write(world.log_file, "").open("w") as log:
            log.writelines(chained(one_run(count)))
        world.stint("log", "checkpoint", check=True)
        print(f"  {count:,} records, {world.log_file.stat().st_size / 2**20:.0f} MiB")
        for name, argv in ours.items():
            peaks[name].append(peak_kib(world, argv))
            print(f"    {name:<26} {peaks[name][-1] / 1024:8.1f} MiB at its peak")
    for name, (small, large) in peaks.items():
        verdict(f"{name}, memory for ten times the records", large / small, bar=1.1)

    peers = {
        "sha256sum": ["sha256sum", str(world.log_file)],
        "jq empty": ["jq", "empty", str(world.log_file)],
    }
    commands = {name: Command(argv, world.workspace, world.env) for name, argv in {**ours, **peers}.items()}
    medians = interleaved(commands, rounds=3)
    both = sum(medians[name] for name in peers)
    for name in ours:
        print(f"  {name} / (sha256sum + jq): {medians[name] / both:.2f}x")
