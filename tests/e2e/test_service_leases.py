"""The service's leases, in local files: who gets which token, its records, and its end."""

import base64
import fcntl
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.service import Service
from harness.store import sha256
from standins.cloud.fixtures import Lending
from standins.cloud.gitlab import HOST as GITLAB
from standins.forge import faults


@pytest.fixture
def journal(site):
    return site.world.state / "service" / "journal.jsonl"


def test_a_held_lease_is_lent_again_and_each_time_is_on_record(site, forge):
    site.start()
    first, again = site.ask(), site.ask()
    [token] = forge.tokens
    assert first.json()["access_token"] == again.json()["access_token"] == token.value
    [issue], [lend] = site.log("issue"), site.log("lend")
    for record, reply in (issue, first), (lend, again):
        assert record["request"] == reply.headers["X-Request-Id"]
        assert record["requester"]["subject"] == "alice"
        assert (record["repo"], record["token_sha256"]) == ("acme/api", sha256(token.value))
    assert issue["permissions"] == {"contents": "write"}
    site.stop()
    site.world.stint("log", "verify", check=True)
    assert token.value not in site.world.log_file.read_text()


def test_callers_never_share_a_token(site, forge):
    site.start()
    tokens = [
        site.borrow(),
        site.borrow("bob"),
        site.borrow(claims={"run_id": "2"}),
        site.borrow(repo="acme/web"),
        site.borrow(scope="contents:read"),
    ]
    assert tokens == forge.tokens


def test_a_token_that_the_issuer_repeats_goes_to_no_second_caller(site, forge):
    site.start()
    token = site.borrow()
    forge.queue("mint", faults.edit(lambda reply: reply.update(token=token.value)))
    refused = site.ask("bob")
    assert refused.status == 502 and "never share" in site.refusal(refused)["reason"]
    assert site.borrow() is token and not token.revoked


def test_a_fresh_token_is_minted_each_time_and_never_lent_again(site, forge):
    site.start()
    tokens = [site.borrow(fresh="true"), site.borrow(fresh="true"), site.borrow(), site.borrow(fresh="true")]
    assert tokens == forge.tokens
    assert site.borrow() is tokens[2]


def test_requests_during_a_mint_share_it_and_hold_up_no_other_caller(site, forge):
    site.start()
    gate = faults.Gate()
    forge.queue("mint", gate)
    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(site.borrow) for _ in range(4)]
        assert gate.reached.wait(60)
        other = site.borrow("bob")
        gate.open()
        shared = {future.result() for future in waiting}
    assert len(shared) == 1 and other not in shared and len(forge.tokens) == 2


def test_a_lease_is_revoked_when_its_time_is_up(site, forge):
    site.use_forge(forge, ttl="1s")
    site.start()
    token = site.borrow()
    record = site.revocation(token)
    assert (record["reason"], record["requester"]["subject"]) == ("ttl", "alice")
    assert token.revoked_at - token.minted_at > 1.99
    assert site.borrow() is not token


def test_its_holder_can_revoke_a_token(site):
    site.start()
    token, other = site.borrow(), site.borrow("bob")
    reply = site.give_back(token)
    assert reply.status == 200 and token.revoked and not other.revoked
    [record] = site.log("revoke")
    assert (record["reason"], record["request"]) == ("caller", reply.headers["X-Request-Id"])
    assert site.give_back(token).status == 200 and len(site.log("revoke")) == 1
    assert site.borrow() is not token


def test_a_failed_revocation_is_reported_and_the_token_is_lent_no_more(site, forge):
    site.start()
    token = site.borrow()
    forge.always("revoke", faults.status(500))
    assert site.give_back(token).status == 503
    assert "valid_until" in site.revocation(token, "failed")
    assert site.borrow() is not token
    forge.clear_faults()
    assert site.give_back(token).status == 200 and token.revoked


def test_a_token_wider_than_the_request_is_revoked_and_not_lent(site, forge):
    site.start()
    forge.queue("mint", faults.wider(repositories=["acme/web"]))
    refused = site.ask()
    assert refused.status == 502 and "wider" in site.refusal(refused)["reason"]
    assert site.revocation(forge.tokens[0])["reason"] == "never lent"
    assert site.log("issue") == []


def test_nothing_is_lent_while_the_log_cannot_be_written(site, forge):
    site.start()
    held = site.borrow("bob")
    gate = faults.Gate()
    forge.queue("mint", gate)
    with ThreadPoolExecutor(1) as pool:
        minting = pool.submit(site.ask)
        assert gate.reached.wait(60)
        site.world.log_file.chmod(0o400)
        gate.open()
        assert minting.result().status == 503
    forge.wait_for(lambda: forge.tokens[1].revoked)
    assert site.ask("bob").status == site.request("GET", "/readyz").status == 503

    site.world.log_file.chmod(0o600)
    assert site.revocation(forge.tokens[1])["reason"] == "never lent"
    assert site.borrow("bob") is held
    assert len(site.log("issue")) == 1 and site.log("service.recovered")


def test_a_locked_log_holds_up_lending_and_nothing_else(site):
    site.start()
    held = site.borrow()
    with ThreadPoolExecutor(1) as pool, site.world.log_file.open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        lending = pool.submit(site.borrow)
        wait_until(lambda: len(os.listdir(f"/proc/{site.process.pid}/task")) > 1, "a thread that waits")
        assert site.request("GET", "/healthz").status == 200
        assert not lending.done()
    assert lending.result() is held and len(site.log("lend")) == 1


def test_the_issue_record_is_synced_before_the_reply(site, tmp_path):
    """With every sync failing, a mint is refused."""
    site.start()
    site.borrow("bob")
    site.stop()
    trace = tmp_path / "trace"
    failing = ["-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO"]
    site.start("strace", "-Dfqq", "-o", trace, *failing, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert site.ask().status == 503
    assert "cannot write the log" in site.said() and "Input/output error" in site.said()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_leases_blocks_and_the_freeze_survive_a_restart(site, end):
    site.start()
    token = site.borrow()
    site.admin("block", caller="mallory")
    site.admin("freeze")
    getattr(site, end)()
    site.start()
    assert "frozen" in site.refusal(site.ask())["reason"]
    site.admin("thaw")
    assert "blocked" in site.refusal(site.ask("mallory"))["reason"]
    assert site.borrow() is token
    assert site.give_back(token).status == 200 and token.revoked


def test_a_lease_that_came_due_while_the_service_was_down_is_revoked_at_its_start(site, forge):
    site.use_forge(forge, ttl="1s")
    site.start()
    forge.always("revoke", faults.stall())
    token = site.borrow()
    site.kill()
    forge.clear_faults()
    site.start()
    assert site.revocation(token)["reason"] == "ttl"


def test_a_reload_keeps_leases_even_of_a_provider_that_it_removes(site, forge):
    site.start()
    token = site.borrow()
    site.world.policy(grants=[site.grant(repos=["other/*"]), site.grant()])
    assert "reloaded" in site.reload()
    assert site.borrow() is token

    site.world.policy(grants=[site.grant(permissions={"contents": "read"})])
    assert "reloaded" in site.reload()
    assert site.borrow().permissions["contents"] == "read"

    policy = site.policy()
    policy["providers"] = {"renamed": policy["providers"]["github"]}
    policy["grants"] = [site.grant(provider="renamed")]
    site.world.write(site.world.policy_file, json.dumps(policy))
    assert "reloaded" in site.reload()
    assert site.give_back(token).status == 200 and token.revoked


def test_a_reload_with_a_bad_app_key_or_another_state_folder_changes_nothing(site, forge):
    site.start()
    site.world.key_file.write_text("not a key")
    assert "kept the old" in site.reload()
    site.world.key_file.write_text(forge.key_pem)
    site.settings(state=site.world.home / "elsewhere")
    assert "takes a restart" in site.reload()
    assert site.ask().status == 200


def test_no_file_holds_a_token_in_the_clear(site, journal):
    site.start()
    token = site.borrow()
    site.stop()
    assert sha256(token.value) in journal.read_text()
    for file in site.world.root.rglob("*"):
        assert not file.is_file() or token.value[-40:].encode() not in file.read_bytes()
    changes = [change for line in journal.open() for change in json.loads(line)["changes"]]
    [row] = [row for table, _, row in changes if table == "leases"]
    assert token.value[-40:].encode() not in base64.b64decode(row["sealed"].split(".")[2])
    assert journal.stat().st_mode & 0o077 == journal.with_name("seal.key").stat().st_mode & 0o077 == 0


def test_a_new_seal_key_takes_over_the_leases_of_the_old_one(site, journal):
    old, new = site.new_key(), site.new_key()
    site.settings(seal_keys=[old])
    site.start()
    token = site.borrow()
    site.settings(seal_keys=[new, old])
    assert "reloaded" in site.reload()
    site.stop()
    site.settings(seal_keys=[new])
    site.start()
    assert site.borrow() is token

    site.stop()
    site.settings(seal_keys=[old])
    site.start()
    assert site.borrow() is not token
    assert site.give_back(token).status == 503
    assert "service.seal_keys" in site.revocation(token, "failed")["error"]


def test_an_edited_journal_gives_nobody_anothers_token(site, journal):
    site.start()
    alices, bobs = site.borrow(), site.borrow("bob")
    site.stop()
    entries = [json.loads(line) for line in journal.open()]
    for table, _, row in (change for entry in entries for change in entry["changes"]):
        if table == "held":
            row["token"] = sha256(alices.value)
    journal.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    site.start()
    assert site.borrow() is alices
    assert site.borrow("bob") not in (alices, bobs)


def test_a_torn_journal_is_mended_and_a_damaged_one_stops_the_start(site, journal):
    site.start()
    token = site.borrow()
    site.stop()
    with journal.open("a") as file:
        file.write('{"v":1,"changes":[["lea')
    site.start()
    assert site.borrow() is token
    site.stop()
    journal.write_text("rubbish\n" + journal.read_text())
    done = site.world.stint("serve")
    assert done.returncode == 1 and "journal.jsonl:1 is damaged" in done.stderr


def test_the_journal_does_not_grow_for_ever(site, journal):
    site.start()
    token = site.borrow()
    site.admin_repeatedly("freeze", [{"reason": "x" * 1000}] * 300)
    site.admin("thaw")
    assert journal.stat().st_size < 300 * 1000
    site.kill()
    site.start()
    assert site.borrow() is token


def test_two_processes_cannot_keep_their_state_in_one_folder(site):
    site.start()
    done = site.world.stint("serve")
    assert done.returncode == 1 and "another `stint serve`" in done.stderr


def test_a_short_seal_key_is_refused_and_not_shown(site):
    site.settings(seal_keys=[f"file:{site.world.write('short', 'dummy-secret', 0o600)}"])
    done = site.world.stint("serve")
    assert done.returncode == 1 and "seal_keys[0]" in done.stderr and "dummy-secret" not in done.stderr


def test_leases_of_other_providers_over_a_restart(tmp_path, clouds):
    """GitLab revokes with its long-lived token, and AWS not at all."""
    with Service(tmp_path, clouds.authority) as service:
        lending = Lending(service.world, clouds)
        service.reach(service.issuer.connect_to)
        service.settings(operators=[service.anyone])
        lending.aws(who=service.anyone)
        clouds.gitlab.add_project("acme/api")
        source = service.world.write("keys/gitlab", clouds.gitlab.personal.value)
        grant = {"who": service.anyone, "repos": [f"{GITLAB}/acme/*"]}
        lending.add("lab", {"type": "gitlab", "host": GITLAB, "token": f"file:{source}"}, grant)
        service.start()
        identity = service.issuer.token()
        session = service.exchange(identity, audience="dev").json()["parts"]
        assert service.exchange(identity, resource=f"https://{GITLAB}/acme/api").status == 200
        service.kill()
        stored = (service.world.state / "service" / "journal.jsonl").read_text()
        assert clouds.gitlab.personal.value not in stored and session["SecretAccessKey"] not in stored

        service.start()
        assert service.exchange(identity, audience="dev").json()["parts"] == session
        ended = service.request("POST", "/v1/admin/revoke", body={"all": True}, bearer=identity)
        assert ended.json() == {"revoking": 1, "not_revocable": 1}
        wait_until(lambda: service.log("revoke"))
        assert clouds.gitlab.tokens[0].revoked and not clouds.gitlab.personal.revoked
        [left] = service.request("GET", "/v1/admin/leases", bearer=identity).json()["leases"]
        assert (left["provider"], left["revocable"], left["ending"]) == ("dev", False, "operator")
        assert service.exchange(identity, audience="dev").json()["parts"] != session


def test_a_holder_waits_for_a_revocation_that_is_under_way(site, forge):
    site.start()
    token = site.borrow()
    gate = faults.Gate()
    forge.queue("revoke", gate)
    site.admin("revoke", all=True)
    assert gate.reached.wait(60)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(lambda: (site.give_back(token).status, token.revoked))
        site.borrow("bob")
        gate.open()
        assert waiting.result() == (200, True)
    assert [record["reason"] for record in site.log("revoke")] == ["operator"]


WANTED = {"contents": "write", "workflows": "write", "administration": "write"}


@pytest.fixture
def people(site, forge):
    site.use_forge(forge, permissions=WANTED)
    site.settings(issuers=[{"url": site.issuer.url, "github_login_claim": "login"}])
    site.start()
    return site


@pytest.mark.parametrize(
    "role, left",
    [
        ("admin", WANTED),
        ("maintain", {"contents": "write", "workflows": "write"}),
        ("triage", {"contents": "read"}),
    ],
)
def test_a_persons_own_permission_caps_the_token(people, forge, role, left):
    people.api.roles["octocat"] = role
    token = people.borrow(claims={"login": "octocat"})
    assert token.permissions == {"metadata": "read", **left}
    [issue] = people.log("issue")
    assert issue["permissions"] == left
    for wider in forge.tokens[:-1]:
        assert people.revocation(wider)["reason"] == "never lent"
    again = people.ask(claims={"login": "octocat"}).json()
    assert (again["access_token"], again["rules"]["permissions"]) == (token.value, left)


@pytest.mark.parametrize("login", ["outsider", "nobody", "../../admin", "octocat/permission?"])
def test_a_person_without_access_gets_nothing(people, forge, login):
    people.api.roles.update(outsider="none", octocat="admin")
    assert people.ask(claims={"login": login}).status in (400, 502)
    assert people.log("issue") == []
    wait_until(lambda: all(token.revoked for token in forge.tokens))


def test_nothing_is_lent_if_a_persons_permission_cannot_be_learnt(people, forge):
    people.api.roles["octocat"] = "admin"
    forge.queue("permission", faults.status(500))
    assert people.ask(claims={"login": "octocat"}).status == 502
    assert people.revocation(forge.tokens[0])["reason"] == "never lent"
    assert people.ask(claims={"login": "octocat"}).status == 200
