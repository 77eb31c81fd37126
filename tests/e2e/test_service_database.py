"""Replicas that share a real PostgreSQL."""

import http.client
import itertools
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import wait_until
from harness.postgres import Postgres
from harness.service import Replica
from harness.store import sha256
from standins.forge import faults
from standins.server import Server
from standins.wire import Response


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture
def site(site, postgres):
    site.use_database(postgres.create())
    yield site
    if not postgres.process:
        postgres.start()


def start_two(site):
    site.start()
    return site.replica()


def verify_export(site):
    exported = site.world.stint("admin", "export", check=True).stdout
    return site.world.stint("log", "verify", "-", input=exported)


def is_ready(replica):
    return replica.request("GET", "/readyz").status == 200


def test_replicas_share_leases(site, forge):
    other = start_two(site)
    token = site.borrow()
    assert site.borrow(at=other) is token and site.borrow("bob", at=other) is not token
    assert site.give_back(token, at=other).status == 200 and token.revoked
    assert site.borrow() is not token
    dump = site.database.dump()
    assert sha256(forge.tokens[1].value) in dump
    assert not any(token.value[-40:] in dump for token in forge.tokens)
    assert not site.world.log_file.exists()


def test_replicas_share_limits(site, forge):
    site.limits(requests=4, app_mints=2)
    other = start_two(site)
    assert [site.ask(at=at).status for at in (site, other) * 3] == [200] * 4 + [429] * 2
    assert site.ask("bob", at=other).status == 200
    assert site.ask("carol").status == 429


def test_an_operators_word_holds_on_every_replica_at_once(site):
    other = start_two(site)
    token = site.borrow()
    site.admin("freeze", at=other)
    assert site.ask().status == 400
    site.admin("thaw", at=other)
    assert site.borrow() is token
    assert [lease["token_sha256"] for lease in site.admin("leases", at=other)] == [sha256(token.value)]
    site.admin("block", at=other, caller="alice")
    assert site.ask().status == 400
    assert site.revocation(token)["reason"] == "blocked"
    assert [record["action"] for record in site.log("operator")] == ["freeze", "thaw", "block"]


def test_one_log_that_can_be_read_verified_and_explained(site):
    other = start_two(site)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: site.borrow(at=at), [site, other] * 10))
    assert len({record["run"] for record in site.log("lend")}) == 2
    assert len(site.log("issue") + site.log("lend")) == 20
    assert verify_export(site).returncode == 0

    refused = site.ask("bob", "other/repo", at=other)
    site.refusal(refused)
    assert "other/repo" in site.world.stint("explain", refused.headers["X-Request-Id"]).stdout
    exported = site.world.stint("admin", "export", "--after", "1").stdout
    assert [json.loads(line) for line in exported.splitlines()] == site.log()[1:]
    assert "acme/api" in site.world.stint("log", "--file", "-", input=exported, check=True).stdout

    site.database.sql("UPDATE stint_log SET line = replace(line, 'alice', 'alicia')")
    assert verify_export(site).returncode == 1


def test_text_from_callers_stays_text(site):
    site.start()
    name = "x'); DROP TABLE stint_log; -- \\ $1 \"\u00e9\U0001f600"
    token = site.borrow(name)
    assert site.borrow(name, at=site.replica()) is token
    site.admin("block", caller=name, reason=name)
    assert site.revocation(token)["requester"]["subject"] == name
    assert verify_export(site).returncode == 0


def test_a_replica_killed_under_load_released_nothing_unrecorded_and_another_revokes(site, forge):
    site.use_forge(forge, ttl="2s")
    site.limits(mints=10000, app_mints=10000, requests=10000)
    survivor = start_two(site)
    released = []
    killing = threading.Event()

    def load(caller):
        for turn in itertools.count():
            try:
                reply = site.ask(caller, fresh="true" if turn % 2 else None)
            except (OSError, http.client.HTTPException):
                assert killing.is_set()
                return
            assert reply.status == 200
            released.append((reply.headers["X-Request-Id"], reply.json()["access_token"]))

    with ThreadPoolExecutor(4) as pool:
        loads = [pool.submit(load, f"job {number}") for number in range(4)]
        try:
            wait_until(lambda: len(released) >= 40 or any(each.done() for each in loads))
        finally:
            killing.set()
            site.kill()
        for each in loads:
            each.result()

    recorded = {(r["request"], r["token_sha256"]) for r in site.log("issue") + site.log("lend")}
    assert {(request, sha256(token)) for request, token in released} <= recorded
    out = [token for token in forge.tokens if token.value in dict(released).values()]
    forge.wait_for(lambda: all(token.revoked for token in out), 60)
    wait_until(lambda: site.admin("leases", at=survivor) == [])
    [dead_run] = {record["run"] for record in site.log("issue")}
    assert {record["reason"] for record in site.log("revoke")} == {"ttl"}
    assert {record["run"] for record in site.log("revoke")} - {dead_run}
    assert all(token.revoked_at - token.minted_at >= 3.9 for token in out)
    assert verify_export(site).returncode == 0


def test_with_the_database_away_it_refuses_still_revokes_and_recovers_by_itself(site, forge, postgres):
    site.world.policy(grants=[site.grant(repos=["acme/web"], ttl="2s"), site.grant()])
    site.start()
    held = site.borrow()
    gate = faults.Gate()
    forge.queue("mint", gate)
    with ThreadPoolExecutor(1) as pool:
        minting = pool.submit(site.ask, "bob")
        assert gate.reached.wait(60)
        brief = site.borrow(repo="acme/web")
        postgres.stop()
        gate.open()
        assert minting.result().status == 503
    unlent = forge.tokens[2]
    refused = site.ask()
    assert refused.status == 503 and int(refused.headers["Retry-After"]) > 0
    assert not is_ready(site) and site.request("GET", "/healthz").status == 200
    forge.wait_for(lambda: brief.revoked and unlent.revoked, 60)
    late = site.replica()
    assert site.ask(at=late).status == 503 and "cannot use the database" in late.said()

    postgres.start()
    wait_until(lambda: is_ready(site) and is_ready(late))
    assert site.borrow() is site.borrow(at=late) is held and len(forge.tokens) == 3
    assert [site.revocation(token)["reason"] for token in (brief, unlent)] == ["ttl", "never lent"]
    assert len(site.log("issue")) == 2 and verify_export(site).returncode == 0


def test_a_database_that_hangs_does_not_hold_up_the_event_loop(site):
    site.start()
    token = site.borrow()
    holder = site.world.spawn(*site.database.shell())
    holder.stdin.write("BEGIN; LOCK stint_head; SELECT 'locked';\n")
    holder.stdin.flush()
    assert holder.stdout.readline() == "locked\n"
    wait_until(lambda: site.database.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert site.request("GET", "/healthz").status == 200
    assert site.database.sql("SELECT 1 FROM pg_locks WHERE NOT granted")
    site.world.finish(holder)
    wait_until(lambda: is_ready(site))
    assert site.borrow() is token


def test_old_removals_are_purged_and_a_replica_that_missed_them_reads_everything_again(site):
    other = start_two(site)
    site.admin("freeze")
    assert site.ask(at=other).status == 400
    # As if a thaw had been that many changes ago, with the next change the one that purges.
    site.database.sql(
        "UPDATE stint_head SET version = 20999; UPDATE stint_rows SET value = NULL WHERE kind = 'freeze'"
    )
    assert site.ask(at=other).status == 200
    assert site.database.sql("SELECT key FROM stint_rows WHERE kind = 'freeze'") == []


def test_the_schema_is_made_once_and_a_later_one_is_refused(site):
    together = [Replica(site.world, site.authority) for _ in range(3)]
    site.replicas += together
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Replica.start, together))
    assert all(is_ready(replica) for replica in together)
    assert site.database.sql("SELECT version FROM stint_migrations") == ["1"]
    site.database.sql("INSERT INTO stint_migrations (version) VALUES (99)")
    for command in ["serve"], ["admin", "export"]:
        done = site.world.stint(*command)
        assert done.returncode == 1 and "has schema 99" in done.stderr


def test_bad_settings_stop_the_start_and_show_no_password(site, postgres):
    def refusal():
        done = site.world.stint("serve")
        assert done.returncode == 1 and "dummy" not in done.stderr
        return done.stderr

    for url in "postgresql://stint:dummy%zz@/x", "dummy-password":
        site.world.write("keys/database", url)
        assert "no PostgreSQL URL" in refusal()
    site.use_database(postgres.create("TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'"))
    assert "not UTF8" in refusal()
    site.world.policy(audit={"keep": "30d"})
    assert "need audit.key" in refusal()
    site.settings(seal_keys=None)
    assert "needs service.seal_keys" in refusal()


def test_a_missing_libpq_matters_only_with_a_database(site, tmp_path):
    (tmp_path / "libpq.so.5").write_text("no library")
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    done = site.world.stint("serve", env=env)
    assert done.returncode == 1 and "install libpq5" in done.stderr
    site.settings(database=None)
    site.start(env=env)
    assert site.ask().status == 200


@pytest.fixture
def signed(site):
    pem = ed25519.Ed25519PrivateKey.generate().private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    key = site.world.write("keys/log.pem", pem, 0o600)
    site.world.policy(audit={"key": f"file:{key}"})
    return site


def test_the_log_is_signed_and_old_records_are_removed_on_record(signed):
    signed.world.policy(audit={"keep": "1d"})
    signed.start()
    signed.borrow()
    signed.stop()
    before = signed.log()
    assert before[-1]["event"] == "log.checkpoint" and verify_export(signed).returncode == 0

    signed.database.sql("UPDATE stint_log SET written = written - interval '2 days'")
    signed.start()
    signed.borrow("bob")
    signed.stop()
    assert signed.log()[0]["seq"] == signed.log("log.pruned")[0]["up_to"] + 1 == len(before) + 1
    assert verify_export(signed).returncode == 0
    signed.database.sql(f"DELETE FROM stint_log WHERE seq = {len(before) + 1}")
    assert verify_export(signed).returncode == 1


def test_the_log_reaches_a_syslog_socket(site, postgres):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        path = postgres.folder / "syslog"
        syslog.bind(str(path))
        syslog.settimeout(60)
        site.world.policy(audit={"forward": [{"type": "syslog", "socket": path}]})
        site.start()
        token = site.borrow()
        wait_until(lambda: sha256(token.value).encode() in syslog.recv(65536))
        site.stop()


def test_replicas_forward_each_record_once_and_in_order(site, forge):
    received = []
    statuses = [500]

    def collect(request):
        lines = b"".join(request.body).splitlines()
        if statuses:
            return Response(statuses.pop())
        received.extend(json.loads(line) for line in lines)
        return Response(200)

    collector = Server(forge.authority.server_context("logs.test"), (), collect)
    site.reach({"logs.test:443": f"127.0.0.1:{collector.port}"})
    site.world.policy(audit={"forward": [{"type": "https", "url": "https://logs.test/in"}]})
    try:
        other = start_two(site)
        site.borrow(), site.borrow(at=other)
        wait_until(lambda: any(record["event"] == "lend" for record in received))
        other.stop()
        site.stop()
    finally:
        collector.close()
    assert received == site.log()


def test_an_approval_is_answered_on_any_replica(site):
    site.world.policy(approve={"confirm": ["mint"], "timeout": "1h"})
    other = start_two(site)
    assert site.ask().json()["error"] == site.ask(at=other).json()["error"] == "authorization_pending"
    [question] = site.admin("approvals", at=other)
    site.admin("approve", at=other, id=question["id"])
    assert site.borrow() is site.borrow(at=other)
