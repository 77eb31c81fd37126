"""What operators can do, by the routes and by `stint admin`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.store import sha256
from standins.forge import faults

ACTIONS = "leases blocks approvals status revoke block unblock freeze thaw approve deny".split()


@pytest.fixture
def lent(site):
    site.start()
    return [site.borrow("alice"), site.borrow("alice", "acme/web"), site.borrow("bob")]


@pytest.fixture
def admin(site, world):
    """`stint admin` on an operator's machine, which holds none of the service's keys."""

    def run(*words, by="root"):
        identity = world.write("identity", site.issuer.token(sub=by), 0o600)
        world.policy(
            providers={"org": {"type": "remote", "url": site.url, "identity": f"file:{identity}"}},
            network={"ca_file": site.ca_file, "connect_to": site.connect_to},
        )
        return world.stint("admin", *words)

    return run


def hashes(tokens):
    return sorted(sha256(token.value) for token in tokens)


def listed(site, **filters):
    return [lease["token_sha256"] for lease in site.admin("leases", **filters)]


def test_only_operators_may_operate(site, lent):
    for action in ACTIONS:
        assert site.operate(action, by="alice").status == 403
    assert site.request("POST", "/v1/admin/freeze").status == 401
    assert site.log("operator") == [] and site.borrow() is lent[0]


def test_leases_are_listed_without_their_tokens(site, lent):
    assert listed(site) == hashes(lent)
    assert listed(site, caller="alice") == hashes(lent[:2])
    assert listed(site, caller="alice", repo="forge.test/acme/w*") == hashes(lent[1:2])
    assert listed(site, caller="ali") == listed(site, issuer="https://other.test") == []
    assert not any(token.value.encode() in site.operate("leases").body for token in lent)


@pytest.mark.parametrize(
    "by, ended", [("caller", [0, 1]), ("repo", [0, 2]), ("token", [1]), ("all", [0, 1, 2])]
)
def test_revoking(site, lent, by, ended):
    value = {"caller": "alice", "repo": "Acme/API", "token": sha256(lent[1].value)[:12], "all": True}[by]
    assert site.admin("revoke", reason="drill", **{by: value}) == {"revoking": len(ended), "not_revocable": 0}
    for index in ended:
        assert site.revocation(lent[index])["reason"] == "operator"
    assert listed(site) == hashes(token for token in lent if not token.revoked)
    assert [index for index, token in enumerate(lent) if token.revoked] == ended
    [record] = site.log("operator")
    assert (record["action"], record[by], record["reason"]) == ("revoke", value, "drill")
    assert record["requester"]["subject"] == "root"


def test_more_leases_than_are_revoked_at_once_all_end(site, forge):
    site.start()
    tokens = [site.borrow(fresh="true") for _ in range(40)]
    site.admin("revoke", all=True)
    wait_until(lambda: len(site.log("revoke")) >= 40)
    assert all(token.revoked for token in tokens)


def test_unclear_arguments_change_nothing(site, lent):
    for action, arguments in [
        ("revoke", {}),
        ("revoke", {"all": True, "caller": "alice"}),
        ("revoke", {"all": "false"}),
        ("revoke", {"repo": "acme/api", "calller": "alice"}),
        ("revoke", {"caller": ""}),
        ("revoke", {"caller": ["alice"]}),
        ("revoke", {"token": "a"}),
        ("revoke", {"token": lent[0].value}),
        ("revoke", {"repo": "acme"}),
        ("block", {"caller": "alice", "repo": "acme/api"}),
        ("block", {"issuer": site.issuer.url}),
        ("block", {"caller": "root"}),
        ("unblock", {"caller": "alice"}),
        ("freeze", {"reason": "two\nlines"}),
        ("approve", {"id": "0123456789ab"}),
    ]:
        reply = site.operate(action, **arguments)
        assert reply.status == 400 and lent[0].value.encode() not in reply.body, (action, arguments)
    assert site.log("operator") == [] and site.borrow() is lent[0]


@pytest.mark.parametrize("what", [{"caller": "alice"}, {"repo": "acme/w*"}])
def test_a_block_revokes_and_refuses_until_it_is_lifted(site, lent, what):
    site.admin("block", reason="laptop lost", **what)
    assert site.revocation(lent[1])["reason"] == "blocked"
    refused = site.ask("alice", "acme/web")
    assert refused.status == 400 and b"laptop" not in refused.body
    assert "blocked by root" in site.refusal(refused)["reason"]
    assert site.borrow("bob") is lent[2]
    [block] = site.admin("blocks")
    assert what.items() <= block.items()
    site.admin("unblock", **what)
    assert site.ask("alice", "acme/web").status == 200
    assert [record["action"] for record in site.log("operator")] == ["block", "unblock"]


def test_a_blocked_caller_is_not_told_what_it_could_borrow(site):
    site.start()
    site.admin("block", caller="alice")
    refused = site.loans(site.issuer.token(sub="alice"))
    assert refused.status == 403 and "blocked" in site.refusal(refused)["reason"]
    assert site.loans(site.issuer.token(sub="bob")).json()["loans"]


def test_a_block_with_an_issuer_spares_a_namesake(site):
    site.start()
    site.admin("block", caller="alice", issuer="https://other.test")
    assert site.ask().status == 200
    site.admin("block", caller="alice", issuer=site.issuer.url)
    assert site.ask().status == 400


def test_a_blocked_operator_cannot_lift_the_block(site):
    site.start()
    assert site.operate("status", by="root2").status == 200
    site.admin("block", caller="root2")
    assert site.operate("unblock", by="root2", caller="root2").status == 403


def test_a_freeze_stops_all_issuance_even_of_a_mint_under_way(site, lent, forge):
    gate = faults.Gate()
    forge.queue("mint", gate)
    with ThreadPoolExecutor(1) as pool:
        minting = pool.submit(site.ask, "carol")
        assert gate.reached.wait(60)
        site.admin("freeze")
        gate.open()
        assert minting.result().status == 400
    assert site.revocation(forge.tokens[3])["reason"] == "never lent"
    assert site.ask().status == 400 and not lent[0].revoked
    assert site.admin("status")["frozen"]["by"]["subject"] == "root"
    assert b"stint_frozen 1" in site.request("GET", "/metrics").body
    site.admin("thaw")
    assert site.borrow() is lent[0]


def test_the_command_lists_blocks_and_freezes(site, lent, admin):
    short = sha256(lent[2].value)[:12]
    assert f"{short}  bob  acme/api from github: contents write  until 20" in admin("leases").stdout
    assert len(json.loads(admin("leases", "--caller", "alice", "--json").stdout)["leases"]) == 2
    assert "revoking 1 lease;" in admin("revoke", "--token", short).stdout
    site.revocation(lent[2])
    assert "revoking 2 leases;" in admin("block", "--caller", "alice", "--reason", "left \u202eus").stdout
    blocks = admin("blocks").stdout
    assert "caller alice of any issuer  by root since" in blocks and "\u202e" not in blocks
    assert admin("unblock", "--caller", "alice").returncode == admin("freeze").returncode == 0
    assert admin("status").stdout.startswith("FROZEN  by root")
    assert admin("thaw").returncode == 0 and admin("status").stdout.startswith("issuing")


def test_the_command_reads_every_page(site, admin):
    site.start()
    site.admin_repeatedly("block", [{"caller": f"leaver {number}"} for number in range(201)])
    assert len(site.admin("blocks")) == 200
    assert len(set(admin("blocks").stdout.splitlines())) == 201


def test_the_command_says_what_is_wrong(site, admin):
    site.start()
    for words, by, status, said in [
        (["freeze"], "alice", 1, "service.operators must name you"),
        (["revoke"], "root", 1, "or else all"),
        (["revoke", "--caller", "a", "--caller", "b"], "root", 2, "once"),
        (["approve"], "root", 2, "one request's id"),
        ([], "root", 2, "name an action"),
    ]:
        done = admin(*words, by=by)
        assert (done.returncode, done.stdout) == (status, "") and said in done.stderr
    done = site.world.stint("admin", "status")
    assert done.returncode == 1 and "type remote" in done.stderr


def test_the_local_log_can_be_exported_too(site, lent):
    site.stop()
    lines = site.world.log_file.read_text().splitlines(keepends=True)
    assert site.world.stint("admin", "export").stdout == "".join(lines)
    assert site.world.stint("admin", "export", "--after", "2").stdout == "".join(lines[2:])


def pending(reply):
    return (reply.status, reply.json().get("error")) == (400, "authorization_pending")


def test_a_mint_waits_for_an_operator_whose_yes_serves_once(site, forge):
    site.world.policy(approve={"confirm": ["mint"], "timeout": "1h"})
    site.start()
    assert pending(site.ask()) and pending(site.ask()) and forge.tokens == []
    [question] = site.admin("approvals")
    assert (question["requester"]["subject"], question["permissions"]) == ("alice", {"contents": "write"})
    site.admin("approve", id=question["id"])
    assert pending(site.ask("bob")) and pending(site.ask(repo="acme/web"))
    token = site.borrow()
    assert site.borrow() is token
    [record] = site.log("approval")
    assert (record["decision"], record["operator"]["subject"]) == ("allow", "root")
    assert site.log("issue")[0]["approval"] == record["id"] == question["id"]
    site.give_back(token)
    assert pending(site.ask())


def test_a_no_is_a_no_and_nobody_approves_their_own_request(site, forge):
    site.world.policy(approve={"confirm": ["mint"], "timeout": "1h"})
    site.start()
    assert pending(site.ask("root"))
    [question] = site.admin("approvals")
    assert b"your own" in site.operate("approve", id=question["id"]).body
    site.admin("deny", id=question["id"], by="root2")
    assert site.operate("approve", id=question["id"], by="root3").status == 400
    assert site.ask("root").json()["error"] == "invalid_target" and forge.tokens == []


def test_no_answer_is_a_no(site, forge):
    site.world.policy(approve={"confirm": ["mint"], "timeout": "1s"})
    site.start()
    assert pending(site.ask())
    [record] = wait_until(lambda: site.log("approval"))
    assert (record["decision"], record["by"]) == ("deny", "timeout")
    assert site.ask().json()["error"] == "invalid_target" and forge.tokens == []


def test_the_command_answers_approvals(site, admin):
    site.world.policy(approve={"confirm": ["mint"], "timeout": "1h"})
    site.start()
    assert pending(site.ask())
    question, caller, *_ = admin("approvals").stdout.split()
    assert caller == "alice" and admin("approve", question).stdout == "approved\n"
    assert site.ask().status == 200
