"""Bytes for each host, and floods that must crowd nothing out."""

import os

import pytest

from harness.commands import credential_for
from standins.web import Echo, Web

BULK = "w=$(printf %04000d 0); for n in $(seq 60); do /bin/true $w || break; done"
REQUESTS = """
import os, socket
for _ in range(20100):
    with socket.socket(socket.AF_UNIX) as broker:
        broker.connect(os.environ["STINT_SOCKET"])
        broker.sendall(b"version=1\\nop=nothing\\n\\n")
        broker.recv(1000)
"""


def totals(world):
    records = [record for record in world.log("egress") if "connections" in record]
    assert all(record["seq"] < world.log("run.end")[0]["seq"] for record in records)
    return {record["target"]: record for record in records}


@pytest.mark.parametrize("end", ["s.shutdown(1); s.recv(9)", "os._exit(0)"], ids=["closed", "cut off"])
def test_a_tunnels_bytes_are_counted_each_way(world, end):
    script = f"""
import os, socket
kept = []
for last in (False, True):
    s = socket.create_connection(("echo.test", 443))
    kept.append(s)
    s.sendall(bytes(20000))
    s.makefile("rb").read(len("hello") + 20000)
{end}"""
    with Echo() as echo:
        world.policy(network={"allow": ["echo.test"], "connect_to": {"echo.test:443": echo.address}})
        world.run("python3", "-c", script, check=True)
    total = totals(world)["echo.test:443"]
    assert total["connections"] == 2
    # With the server's greetings, perhaps its farewells, and the ends.
    assert 40000 <= total["bytes_sent"] <= 40002 and 40010 <= total["bytes_received"] <= 40018


def test_each_host_has_its_own_count(world):
    with Web() as web:
        world.policy(
            network={"allow": ["*.test.test"], "connect_to": {f"{n}.test.test:80": web.address for n in "ab"}}
        )
        world.sh(
            "head -c 300000 /dev/zero | curl -sf --data-binary @- a.test.test/digest; curl -s b.test.test",
            check=True,
        )
    upload, visit = (totals(world)[f"{name}.test.test:80"] for name in "ab")
    assert 300000 < upload["bytes_sent"] < 301000 and upload["bytes_received"] < 1000
    assert 0 < visit["bytes_sent"] < 1000


def test_a_judged_hosts_bytes_are_counted(world, forge):
    world.use_forge(forge, deliver="proxy")
    world.checkout(forge)
    world.write(world.workspace / "noise", os.urandom(500_000))
    world.sh(
        """git add noise; git commit -qm noise; git push -q origin HEAD:work
           git clone -qb work $(git remote get-url origin) /tmp/again""",
        check=True,
    )
    total = totals(world)["forge.test:443"]
    assert world.log("push") and 500_000 < total["bytes_sent"] < 600_000
    assert 500_000 < total["bytes_received"] < 600_000


def test_a_flood_of_programs_is_counted_and_crowds_nothing_out(world, repo):
    world.policy(audit={"exec_size": "64KiB"})
    done = world.sh(
        f"{BULK}; {credential_for()} >/dev/null; {credential_for('acme/other')}; /bin/echo late", check=True
    )
    flood = [record for record in world.log("exec") if record["program"] == "/bin/true"]
    (gap,) = world.log("dropped")
    # The helper's second start is dropped too.
    assert (gap["what"], gap["count"]) == ("exec", 60 - len(flood) + 1) and len(flood) < 16
    assert world.log("run.end")[0]["dropped"] == gap["count"] and f"{gap['count']} records" in done.stderr
    assert world.log("exec")[-1]["argv"] == ["/bin/echo", "late"]
    assert len(world.log("issue")) == len(world.log("deny")) == 1
    assert world.log_file.stat().st_size < 80_000


def test_with_require_exec_a_flood_stops_programs(world):
    world.policy(audit={"exec_size": "64KiB", "require_exec": True})
    done = world.sh(BULK)
    assert "/bin/true: Operation not permitted" in done.stderr and "raise audit.exec_size" in done.stderr
    assert world.log("dropped")[0]["count"] == 1


def test_a_flood_of_one_refusal_crowds_out_no_other_and_no_loan(world, repo):
    world.sh(f"python3 -c '{REQUESTS}'; {credential_for('acme/other')}; {credential_for()}", check=True)
    assert [record["what"] for record in world.log("deny")] == ["request"] * 20000 + ["credential"]
    assert len(world.log("issue")) == 1
    assert [(gap["what"], gap["count"]) for gap in world.log("dropped")] == [("deny request", 100)]
    assert world.log("run.end")[0]["dropped"] == 100
